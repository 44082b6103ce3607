"""One factorisation of a least-squares state that serves every ridge penalty."""

from dataclasses import dataclass

from anyfit._backend import Array, Device, clip, eigh, gram_matrix, matmul, row_squares, svd


@dataclass(frozen=True)
class Spectrum:
    """w(alpha) = directions @ (pulls / (squares + alpha)), where X'X = V diag(squares) V'."""

    directions: Array
    squares: Array
    #: V'X'y, with a column for each target.
    pulls: Array

    @classmethod
    def of(cls, device: Device, A: Array, B: Array, least_alpha: float) -> "Spectrum":
        xp, (height, width) = device.xp, A.shape
        if height == 0:
            return cls(
                device.full((width, 1), 0.0), device.full(1, 1.0), device.full((1, B.shape[1]), 0.0)
            )
        squares, vectors = eigh(device, gram_matrix(device, A if height >= width else A.T))
        smallest, largest = float(squares[0]), float(squares[-1])
        if height >= width and smallest + least_alpha > 1e-7 * largest:
            return cls(
                vectors, clip(device, squares, 0.0), matmul(device, matmul(device, A, vectors).T, B)
            )
        if height < width and smallest > 1e-7 * largest:
            roots = xp.sqrt(squares)
            return cls(matmul(device, A.T, vectors / roots), squares, (vectors * roots).T @ B)
        # Squaring has lost the small directions. An SVD, largest columns first, keeps them.
        order = xp.argsort(-row_squares(device, A.T))
        U, values, Vt = svd(device, xp.take(A, order, axis=1))
        return cls(device.take_rows(Vt.T, xp.argsort(order)), values**2, (U * values).T @ B)
