"""The compiled loops that choose a working set and keep its kernel. See `dual`."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit()
def choose(last: Array, rise: Array, fall: Array, size: int) -> Array:
    """See `dual.next_working_set`."""
    chosen, heap = np.empty(size, np.int64), np.empty(size + 1)
    taken, n_kept = np.zeros(len(rise), np.bool_), min(len(last), size * 9 // 16)
    at = n_kept
    for free in (True, False):
        for i in range(len(last) - 1, -1, -1):
            row = last[i]
            if at and (rise[row] == fall[row]) == free:
                at -= 1
                chosen[at], taken[row] = row, True
    at, count = n_kept, (size - n_kept) // 2
    at += _take_worst(rise, 1.0, taken, heap, chosen[at : at + count])
    at += _take_worst(fall, -1.0, taken, heap, chosen[at : at + count])
    return chosen[:at]


@jit(inner=True)
def _take_worst(scores: Array, sign: float, taken: Array, heap: Array, rows: Array) -> int:
    """Fill `rows` with the untaken ones of largest finite `sign * scores`. Returns how many."""
    # The heap has the least at its root, and one more leaf that never rises.
    count = len(rows)
    for i in range(count):
        heap[i] = -np.inf
    heap[count], least = np.inf, -np.inf
    for row in range(len(scores)):
        score = sign * scores[row]
        if score > least and not taken[row]:
            at, child = np.uint64(0), np.uint64(1)
            while child < count:
                child += np.uint64(heap[child + np.uint64(1)] < heap[child])
                if heap[child] >= score:
                    break
                heap[at], rows[at] = heap[child], rows[child]
                at, child = child, child + child + np.uint64(1)
            heap[at], rows[at] = score, row
            least = heap[0]
    n_found = 0
    for i in range(count):
        if heap[i] > -np.inf:
            rows[n_found], taken[rows[i]] = rows[i], True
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
