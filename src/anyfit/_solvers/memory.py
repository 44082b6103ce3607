"""What L-BFGS remembers of the curvature: its last moves, and the changes of gradient they made.

The two-loop recursion is two triangular solves. With that triangle's inverse kept up to date, it is
a few products however many pairs there are (Byrd, Nocedal and Schnabel's compact form).
"""

from collections.abc import Callable

from anyfit._backend import Array, Space

_SLOTS = 20


class Memory:
    def __init__(self, space: Space, size: int) -> None:
        self.space, self.count = space, 0
        self.moves, self.changes = (space.empty((_SLOTS, size), space.xp.float64) for _ in range(2))
        #: Each move times its own change.
        self.bends = space.full((1, _SLOTS), 0.0)
        #: The inverse of the products of each move with its own change and the later ones.
        self.triangle = space.full((_SLOTS, _SLOTS), 0.0)

    def clear(self) -> None:
        self.count = 0

    def add(self, move: Array, change: Array) -> None:
        """The pair takes the oldest one's slot, unless the objective did not curve up along it."""
        space = self.space
        move, change = (space.xp.reshape(part, (-1,)) for part in (move, change))
        if not (bend := float(space.xp.sum(move * change))) > 0:
            return
        slot, used = self.count % _SLOTS, min(self.count + 1, _SLOTS)
        self.moves[slot, :], self.changes[slot, :], self.bends[0, slot] = move, change, bend
        self.triangle[slot, :] = self.triangle[:, slot] = 0.0
        overlaps = space.times_rows(change[None, :], self.moves[:used, :])[0, :]
        self.triangle[:used, slot] = self.triangle[:used, :used] @ overlaps / -bend
        self.triangle[slot, slot] = 1 / bend
        self.count += 1

    def solve(self, inverse: Callable[[Array], Array], gradient: Array) -> Array:
        """The inverse Hessian times a gradient: `inverse`, corrected by all the pairs."""
        if not self.count:
            return inverse(gradient)
        space, reshape, shape = self.space, self.space.xp.reshape, gradient.shape
        last, used = (self.count - 1) % _SLOTS, min(self.count, _SLOTS)
        moves, changes = self.moves[:used, :], self.changes[:used, :]
        triangle, change = self.triangle[:used, :used], reshape(self.changes[last, :], shape)

        shares = space.times_rows(reshape(gradient, (1, -1)), moves) @ triangle.T
        step = inverse(gradient - reshape(space.combine_rows(shares, changes), shape))
        step *= self.bends[0, last] / space.xp.sum(change * inverse(change))
        missed = shares * self.bends[:, :used] - space.times_rows(reshape(step, (1, -1)), changes)
        return step + reshape(space.combine_rows(missed @ triangle, moves), shape)
