"""What L-BFGS remembers of the curvature: its last moves, and the changes of gradient they made.

The two-loop recursion is two triangular solves. With that triangle's inverse kept up to date, it is
a few products however many pairs there are (Byrd, Nocedal and Schnabel's compact form).
"""

from collections.abc import Callable

from anyfit._backend import Array, Device, combine_rows, times_rows

_SLOTS = 20


class Memory:
    def __init__(self, device: Device, size: int) -> None:
        self.device, self.count = device, 0
        self.moves, self.changes = (
            device.empty((_SLOTS, size), device.xp.float64) for _ in range(2)
        )
        #: Each move times its own change.
        self.bends = device.full((1, _SLOTS), 0.0)
        #: The inverse of the products of each move with its own change and the later ones.
        self.triangle = device.full((_SLOTS, _SLOTS), 0.0)

    def clear(self) -> None:
        self.count = 0

    def add(self, move: Array, change: Array) -> None:
        """The pair takes the oldest one's slot, unless the objective did not curve up along it."""
        device = self.device
        move, change = (device.xp.reshape(part, (-1,)) for part in (move, change))
        if not (bend := float(device.xp.sum(move * change))) > 0:
            return
        slot, used = self.count % _SLOTS, min(self.count + 1, _SLOTS)
        self.moves[slot, :], self.changes[slot, :], self.bends[0, slot] = move, change, bend
        self.triangle[slot, :] = self.triangle[:, slot] = 0.0
        overlaps = times_rows(device, change[None, :], self.moves[:used, :])[0, :]
        self.triangle[:used, slot] = self.triangle[:used, :used] @ overlaps / -bend
        self.triangle[slot, slot] = 1 / bend
        self.count += 1

    def solve(self, inverse: Callable[[Array], Array], gradient: Array) -> Array:
        """The inverse Hessian times a gradient: `inverse`, corrected by all the pairs."""
        if not self.count:
            return inverse(gradient)
        device, reshape, shape = self.device, self.device.xp.reshape, gradient.shape
        last, used = (self.count - 1) % _SLOTS, min(self.count, _SLOTS)
        moves, changes = self.moves[:used, :], self.changes[:used, :]
        triangle, change = self.triangle[:used, :used], reshape(self.changes[last, :], shape)

        shares = times_rows(device, reshape(gradient, (1, -1)), moves) @ triangle.T
        step = inverse(gradient - reshape(combine_rows(device, shares, changes), shape))
        step *= self.bends[0, last] / device.xp.sum(change * inverse(change))
        missed = shares * self.bends[:, :used] - times_rows(device, reshape(step, (1, -1)), changes)
        return step + reshape(combine_rows(device, missed @ triangle, moves), shape)
