"""What a row of the table is, the list of all rows, and how figures are printed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial


@dataclass
class Race:
    """One piece of work. `ours` and each peer take no argument and return what `quality` judges."""

    ours: Callable
    peers: dict[str, Callable]
    #: A loss of the result: lower is better.
    quality: Callable
    #: How much higher than a peer's our loss may be, as a fraction, and still count as equal.
    slack: float = 1e-4
    #: The least work that the job implies: operations of a matrix product, by dtype, and bytes.
    operations: dict[str, float] = field(default_factory=dict)
    bytes: float = 0.0
    #: Peers that would run if they were installed.
    missing_peers: tuple[str, ...] = ()
    #: False for slow peers that need no warming up.
    repeat_peers: bool = True
    #: Where no peer is timed: untimed work whose loss ours must match.
    reference: Callable | None = None


@dataclass
class Case:
    name: str
    #: The least ratio of the best peer's time to ours.
    target: float
    #: Where it runs: "cpu" or "gpu".
    device: str
    #: "headline", or "shapes" for the same work on other data.
    suite: str
    #: Takes the backend, and the share of each table's rows to use.
    build: Callable
    #: Our longest time, if there is such a target.
    target_seconds: float = 0.0
    #: Whether PyTorch replays the work as a graph, which CuPy cannot.
    replays: bool = False


CASES: list[Case] = []


def add(
    name,
    target,
    build,
    *args,
    device="cpu",
    suite="headline",
    seconds=0.0,
    replays=False,
    **options,
):
    """Add a row. `build(backend, *args, **options)` returns its `Race`.

    The first argument of a GPU row is a table that can be scaled down, for a rehearsal.
    """

    def scaled(on, scale=1):
        given = args if scale == 1 else (partial(args[0], scale), *args[1:])
        return build(on, *given, **options)

    CASES.append(Case(name, target, device, suite, scaled, seconds, replays))


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def table_of(headings, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])
