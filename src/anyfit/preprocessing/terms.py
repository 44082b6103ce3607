"""The terms of a polynomial, in order of total degree, the constant aside."""

import math
from numbers import Integral

import numpy as np

from anyfit._backend import HOST, Array, device_of, put_together
from anyfit._base import rules

TERM_RULES = {
    "degree": rules.number("an integer from 0 to 1000", lambda n: 0 <= n <= 1000, Integral),
    "basis": rules.one_of("total", "tensor"),
}


class Terms:
    """Each term is an earlier one, its parent, times one input."""

    def __init__(
        self, n_inputs: int, degree: int, basis: str, interaction_only: bool = False
    ) -> None:
        self.n_inputs, degree = n_inputs, int(degree)
        highest_power = min(degree, 1) if interaction_only else degree
        highest_total = degree if basis == "total" else highest_power * n_inputs
        if basis == "tensor":
            count = (highest_power + 1) ** min(n_inputs, 1000)
        elif interaction_only:
            count = sum(math.comb(n_inputs, total) for total in range(degree + 1))
        else:
            count = math.comb(n_inputs + degree, degree)
        count = min(count, 10**100)
        HOST.require_bytes(
            64.0 * count, f"Listing {count:.3g} polynomial terms", "Lower degree, or drop columns."
        )

        #: For each total degree: the parents' positions in the level before, and the inputs.
        self.levels: list[tuple[Array, Array]] = []
        last, power = np.zeros(1, np.int64), np.zeros(1, np.int64)
        for _ in range(highest_total):
            first = last + (power == highest_power)
            counts = n_inputs - first
            parents = np.repeat(np.arange(len(last)), counts)
            if not len(parents):
                break
            inputs = np.arange(len(parents)) + (first + counts - np.cumsum(counts))[parents]
            last, power = inputs, np.where(inputs == last[parents], power[parents] + 1, 1)
            self.levels.append((parents, inputs))

    def __len__(self) -> int:
        return sum(len(parents) for parents, _ in self.levels)

    def of(self, X: Array, constant: bool = False) -> Array:
        """The value of every term for each row of X, after a column of ones if `constant`."""
        device = device_of(X)
        # With a row for each input, picking inputs copies whole rows.
        inputs = device.copy(X.T)
        out = device.empty((constant + len(self), X.shape[0]), X.dtype)
        level = device.full((1, X.shape[0]), 1.0, X.dtype)
        start = int(constant)
        if constant:
            out[:1, :] = level
        positions = (
            put_together(device, *(part for level in self.levels for part in level))
            if self.levels
            else []
        )
        for parents, factors in zip(positions[::2], positions[1::2], strict=True):
            level = device.take_rows(level, parents)
            level *= device.take_rows(inputs, factors)
            out[start : start + level.shape[0], :] = level
            start += level.shape[0]
        return out.T

    def powers(self, constant: bool = False) -> Array:
        """The power of each input in each term."""
        HOST.require_bytes(16.0 * len(self) * self.n_inputs, "The table of powers", "Lower degree.")
        levels = [np.zeros((1, self.n_inputs), np.int64)]
        for parents, inputs in self.levels:
            levels.append(levels[-1][parents])
            levels[-1][np.arange(len(inputs)), inputs] += 1
        return np.concatenate(levels)[int(not constant) :]

    def in_raw_inputs(self, slopes: Array, centre: Array, unit: Array) -> tuple[Array, Array]:
        """Rewrite polynomials in (x - centre) / unit, a row of `slopes` each, as ones in x.

        Returns the new slopes and the constants.
        """
        if not centre.any() and (unit == 1).all():
            return slopes, np.zeros(len(slopes))
        powers = self.powers(constant=True)
        position = {term.tobytes(): i for i, term in enumerate(powers)}
        result = np.hstack([np.zeros((len(slopes), 1)), slopes])
        for j in range(self.n_inputs):
            having = np.flatnonzero(powers[:, j])
            lowered = powers[having] - (np.arange(self.n_inputs) == j)
            below = [position[term.tobytes()] for term in lowered]
            # Taylor's series: the k-th derivative along input j, times the shift^k / k!.
            change = result.copy()
            for k in range(1, powers[:, j].max() + 1):
                derivative = np.zeros_like(change)
                derivative[:, below] = change[:, having] * powers[having, j]
                change = derivative * (-centre[j] / unit[j] / k)
                result += change
            result /= unit[j] ** powers[:, j]
        return result[:, 1:], result[:, 0]
