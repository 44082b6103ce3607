"""Which dual problems advance together, and how large their working sets are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from anyfit._backend import HOST, Array, Cost, Device, n_threads

# What a round asks of the device, whatever the number of problems in it.
_ROUND = Cost(launches=20, waits=4)
# The host's seconds for one problem in one round: in all, for each row, and for a block's entry.
_FIXED, _A_ROW, _AN_ENTRY = 80e-6, 15e-9, 0.55e-9


class Batch(NamedTuple):
    #: The positions of its problems.
    numbers: list[int]
    #: The rows of a working set. A problem with no more is solved whole.
    size: int
    #: For the cache of kernel rows.
    n_bytes: float


def working_set_size(device: Device, n_rows: int, together: int) -> int:
    """A set twice as large takes half the rounds, and its block costs four times as much."""
    profile = device.profile
    a_round = profile.seconds(_ROUND) / together + _FIXED + _A_ROW * n_rows
    best = math.sqrt(a_round / (_AN_ENTRY + 2 / profile.bus))
    # Not a power of two, at which a block's column would crowd one set of the processor's cache.
    return int(min(max(best, 512), 2048)) // 32 * 32 + 16


def batches(device: Device, prepared: Array, lengths: Sequence[int], n_bytes: float) -> list[Batch]:
    """Groups of problems of like length, as large as the device's blocks and `n_bytes` allow."""
    item, found = device.xp.finfo(prepared.dtype).bits // 8, []
    n_bytes /= min(len(lengths), n_threads(device))
    waiting = sorted(range(len(lengths)), key=lambda number: -lengths[number])
    while waiting:
        n_rows = max(1, lengths[waiting[0]])
        size = working_set_size(device, n_rows, len(waiting))
        size = n_rows if n_rows <= 2 * size else size
        # Each has a copy of its rows, and room in the cache for a few working sets.
        copy = n_rows * prepared.shape[1] * item
        cache = 0 if size == n_rows else 4 * size * n_rows * item
        blocks = min(device.block_bytes(), HOST.tile_bytes()) // (2 * size**2 * item)
        most = max(1, min(blocks, int(n_bytes // (copy + cache))))
        # The shorter are padded to the longest, and a batch is solved whole or not at all.
        shortest = n_rows // 2 if size == n_rows else max(n_rows // 2, size)
        numbers = waiting[:1] + [k for k in waiting[1:most] if lengths[k] > shortest]
        found.append(Batch(numbers, size, cache and n_bytes - copy * (len(numbers) - 1)))
        waiting = waiting[len(numbers) :]
    # Back in the given order, which gives each thread its share of the long ones.
    return sorted(found)
