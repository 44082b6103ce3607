"""The history of L-BFGS: its last steps s, and the changes of gradient y that they made.

The two-loop recursion is two triangular solves. With that triangle's inverse kept up to date, it is
a few products however many pairs there are (Byrd, Nocedal and Schnabel's compact form).
"""

from anyfit._backend import Array, Device, combine_rows, dot, times_rows
from anyfit._solvers.preconditioner import Inverse

_SLOTS = 20


class History:
    """Nothing here reads from the device."""

    def __init__(self, device: Device, size: int) -> None:
        self.device, self.count, self.written = device, 0, 0
        self.S, self.Y = (device.empty((_SLOTS, size), device.xp.float64) for _ in range(2))
        #: s.y for each pair.
        self.curvatures = device.full((1, _SLOTS), 0.0)
        #: The inverse of the products of each s with its own y and the later ones.
        self.triangle = device.full((_SLOTS, _SLOTS), 0.0)

    def clear(self) -> None:
        self.count = 0

    def add(self, s: Array, y: Array) -> Array:
        """Put a pair in the oldest one's slot, and return s.y, which must prove positive."""
        device, triangle = self.device, self.triangle
        slot, used = self.count % _SLOTS, min(self.count + 1, _SLOTS)
        self.S[slot, :], self.Y[slot, :] = (device.xp.reshape(part, (-1,)) for part in (s, y))
        overlaps = times_rows(device, self.Y[slot : slot + 1, :], self.S[:used, :])[0, :]
        self.curvatures[0, slot] = overlaps[slot]
        if slot < self.written:
            triangle[slot, :] = triangle[:, slot] = 0.0
        self.written = max(self.written, used)
        column = triangle[:used, :used] @ overlaps
        column[slot] = -1.0
        triangle[:used, slot] = column / -overlaps[slot]
        self.count += 1
        return overlaps[slot]

    def retract(self) -> None:
        """Take back the last pair. The next call must be `add` or `clear`."""
        self.count -= 1

    def solve(self, inverse: Inverse, gradient: Array) -> Array:
        """The inverse Hessian times a gradient: `inverse`, corrected by all the pairs."""
        if not self.count:
            return inverse(gradient[:, None, :])[:, 0, :]
        device, xp, shape = self.device, self.device.xp, gradient.shape
        last, used = (self.count - 1) % _SLOTS, min(self.count, _SLOTS)
        S, Y, triangle = self.S[:used, :], self.Y[:used, :], self.triangle[:used, :used]
        y = xp.reshape(Y[last, :], shape)

        alphas = times_rows(device, xp.reshape(gradient, (1, -1)), S) @ triangle.T
        rest = gradient - xp.reshape(combine_rows(device, alphas, Y), shape)
        both = inverse(xp.stack([rest, y], axis=1))
        step = both[:, 0, :] * (self.curvatures[0, last] / dot(device, y, both[:, 1, :]))
        missed = alphas * self.curvatures[:, :used]
        missed -= times_rows(device, xp.reshape(step, (1, -1)), Y)
        return step + xp.reshape(combine_rows(device, missed @ triangle, S), shape)
