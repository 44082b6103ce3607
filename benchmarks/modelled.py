"""Run the budgeted jobs on a simulated GPU, and print each result beside its budget.

Run it alone: a job takes up to 6 GB of the host's memory, and host code is timed by the real clock.
"""

import argparse
import contextlib
import ctypes
import platform
import sys
import warnings

import simulators
from benchmarks import data
from simulators.jobs import JOBS

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@contextlib.contextmanager
def keeping_freed_memory():
    """As a GPU's allocator does. Returning memory to the system would count as host code."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 17)
        libc.malloc_trim(0)


def putter(backend):
    if backend == "cupy":
        import cupy

        return cupy.asarray
    import torch

    return lambda array: torch.from_numpy(array).cuda()


def prepared(name, put):
    """A job's title and its work."""
    if name != "mnist_softmax":
        return name, JOBS[name].prepare(put)
    try:
        X, y, *_ = data.mnist()
    except FileNotFoundError:
        return f"{name} (synthetic images)", JOBS[name].prepare(put)
    return name, JOBS[name].prepare(put, data=lambda *_: (X, y))


def against(value, limit, unit, digits=0):
    budget = "" if limit is None else f" (OVER {limit})" if value > limit else f" (of {limit})"
    return f"{value:.{digits}f} {unit}{budget}"


def summary(counts, budget, card):
    parts = [
        against(counts.launches, budget.launches, "launches"),
        against(counts.waits, budget.waits, "waits"),
        against(counts.bytes_down / 1e6, budget.megabytes_down, "MB down", 1),
        f"{counts.bytes_up / 1e6:.1f} up, peak {counts.peak_bytes / 1e6:.0f} MB",
    ]
    if hasattr(counts, "seconds"):
        time = against(1e3 * counts.seconds, getattr(budget, card, None), "ms modelled", 1)
        rest = f"{time}: device busy {1e3 * counts.busy:.1f}, host code {1e3 * counts.python:.1f}"
    else:
        rest = (
            f"{counts.serial} elements in one thread block, {counts.sorted} sorted, "
            f"{counts.bytes_packed / 1e6:.0f} MB packed"
        )
    return f"{', '.join(parts)}; {rest}"


def costliest(counts, n_lines):
    if hasattr(counts, "seconds"):
        for where, seconds in counts.seconds_by_line.most_common(n_lines):
            yield f"{1e3 * seconds:9.2f} ms, {counts.launches_by_line[where]:5} launches  {where}"
    else:
        for where, n in counts.launches_by_line.most_common(n_lines):
            yield f"{n:9} launches  {where}"
    for where, n in counts.waits_by_line.most_common(n_lines // 2):
        yield f"{n:9} waits  {where}"


def run(gpu, name, options):
    title, work = prepared(name, putter(options.backend))
    work()  # the first run may compile
    with keeping_freed_memory(), gpu.counting(by_line=options.lines > 0) as counts:
        work()
    print(f"{title:15} {summary(counts, JOBS[name].budget, options.card)}")
    for line in costliest(counts, options.lines):
        print(line)
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.modelled", description=__doc__)
    parser.add_argument("card", choices=simulators.CARDS)
    parser.add_argument("jobs", nargs="*", metavar="job", help=", ".join(JOBS))
    parser.add_argument("--backend", choices=simulators.BACKENDS, default="torch-cuda")
    parser.add_argument("--lines", type=int, default=0, help="show the costliest source lines")
    options = parser.parse_intermixed_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    # These two jobs stop early on purpose.
    warnings.filterwarnings("ignore", "(Perceptron|MLPClassifier)")
    gpu = simulators.install(options.backend, options.card, memory=10e9)
    print(f"A simulated {gpu.card.name}, through {options.backend}. Modelled, not measured.")
    if options.backend == "cupy":
        print("The budgets are PyTorch's. CuPy may take 1.5 times PyTorch's launches and waits.")
    for name in options.jobs or JOBS:
        run(gpu, name, options)


if __name__ == "__main__":
    main()
