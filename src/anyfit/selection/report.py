"""The result of `compare`, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple


class Entry(NamedTuple):
    name: str
    #: The mean and the standard deviation of the folds' scores.
    score: float
    spread: float
    #: To fit and score one fold.
    seconds: float
    #: Unfitted.
    pipeline: Any


@dataclass(frozen=True, repr=False)
class Comparison:
    title: str
    scoring: str
    #: Best first.
    entries: list[Entry]
    #: Why each other model was not tried.
    skipped: dict[str, str]
    #: The first entry's pipeline, fitted on all rows.
    best_: Any

    def _cells(self) -> list[list[str]]:
        rows = [
            [e.name, f"{e.score:#.4g}", f"{e.spread:#.2g}", f"{e.seconds:.3f}"]
            for e in self.entries
        ]
        return [["model", self.scoring, "spread", "seconds a fold"], *rows]

    def _notes(self) -> list[str]:
        return [f"Skipped {name}: {reason}." for name, reason in self.skipped.items()]

    def __repr__(self) -> str:
        cells = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells
        ]
        return "\n".join([self.title, *lines, *self._notes()])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *body = self._cells()
        return (
            f"<table><caption>{escape(self.title)}</caption><thead>{row(head, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody></table>"
            + "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        )
