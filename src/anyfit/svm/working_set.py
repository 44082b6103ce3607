"""The compiled loops that choose a working set and keep its kernel. See `dual`."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit()
def choose(last: Array, rise: Array, fall: Array, top: float, bottom: float, size: int) -> Array:
    """See `dual.next_working_set`. `top` is the largest rise, and `bottom` the least fall."""
    chosen, scores = np.empty(size, np.int64), np.empty(len(rise))
    at = n_kept = min(len(last), size * 9 // 16)
    for free in (True, False):
        for i in range(len(last) - 1, -1, -1):
            row = last[i]
            if at and (rise[row] == fall[row]) == free:
                at -= 1
                chosen[at] = row
    at, count, gap = n_kept, (size - n_kept) // 2, abs(top - bottom)
    for side, sign, worst in ((rise, 1.0, top), (fall, -1.0, -bottom)):
        for row in range(len(scores)):
            scores[row] = sign * side[row]
        for i in range(at):
            scores[chosen[i]] = -np.inf
        # Rows that are as far from violating as the worst is from optimal would not move.
        at += _take_largest(scores, worst - 2 * gap, worst, chosen[at : at + count])
    return chosen[:at]


@jit(inner=True)
def _take_largest(scores: Array, low: float, high: float, rows: Array) -> int:
    """Fill `rows` with about the largest scores from `low` to `high`. Returns how many it found.

    Bisection finds the threshold, since counting is vectorised and selection is not.
    """
    n_above = 0
    for _ in range(20):
        middle, count = (low + high) / 2, 0
        for row in range(len(scores)):
            count += scores[row] > middle
        if count > len(rows):
            low = middle
        else:
            high, n_above = middle, count
            if 8 * count > 7 * len(rows):
                break
    n_found, n_more = 0, len(rows) - n_above
    for row in range(len(scores)):
        if scores[row] >= low and n_found < len(rows) and (scores[row] > high or n_more):
            n_more -= scores[row] <= high
            rows[n_found] = row
            n_found += 1
    return n_found


@jit()
def admit(working: Array, chosen: Array, n_rows: int) -> Array:
    """Put the chosen rows that `working` lacks in the places of others. Returns those places."""
    wanted, stale = np.zeros(n_rows, np.bool_), np.empty(len(working), np.int64)
    for row in chosen:
        wanted[row] = True
    n_spare = n_new = 0
    for place in range(len(working)):
        if not wanted[working[place]]:
            stale[n_spare] = place
            n_spare += 1
        wanted[working[place]] = False
    for row in chosen:
        if wanted[row]:
            working[stale[n_new]] = row
            n_new += 1
    return stale[:n_new]


@jit()
def replace_rows(K: Array, stale: Array, fresh: Array) -> None:
    """Write `fresh` over the `stale` rows of a symmetric matrix, and over those columns."""
    n, replaced = len(K), np.zeros(len(K), np.bool_)
    for i in range(len(stale)):
        row = stale[i]
        replaced[row] = True
        for k in range(n):
            K[row, k] = fresh[i, k]
    for k in range(n):
        if not replaced[k]:
            for i in range(len(stale)):
                K[k, np.uint64(stale[i])] = fresh[i, k]
