"""The compiled loops that choose a working set and keep its kernel. See `dual`.

Their callers give them room to work in, since each kind of allocation is slow to compile.
"""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit(inner=False)
def choose(
    last: Array, rise: Array, fall: Array, top: float, bottom: float, scores: Array, chosen: Array
) -> int:
    """Fill `chosen`, and count it. `top` is the largest rise, `bottom` the least fall."""
    size = len(chosen)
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
    return at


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


@jit(inner=False)
def admit(working: Array, chosen: Array, wanted: Array, stale: Array) -> int:
    """Put the chosen rows that `working` lacks in the places of others.

    `wanted` starts all false. Returns the number of those places, which go into `stale`.
    """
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
    return n_new


@jit(inner=False)
def replace_rows(K: Array, stale: Array, fresh: Array, kept: Array) -> None:
    """Write `fresh` over a symmetric matrix's `stale` rows, and those columns of the `kept`."""
    for i in range(len(stale)):
        row = stale[i]
        for k in range(len(K)):
            K[row, k] = fresh[i, k]
    for k in range(len(K)):
        if kept[k]:
            for i in range(len(stale)):
                K[k, np.uint64(stale[i])] = fresh[i, k]
