"""What one column of a frame holds, whichever way its library has stored it."""

import datetime
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from anyfit._backend import Array
from anyfit._inputs.tables import column_values

NUMBER, DATE, DURATION, CATEGORY, EMPTY = "numbers", "dates", "durations", "categories", "nothing"
_MICROSECONDS_A_DAY = 86_400e6
# "007" is a code, not a number.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?")
# "1,200", "1,5", "$12", "7 %" or "3/4/2020", which mean different things in different countries.
_FORMATTED = re.compile(
    r"[-+]?([$€£¥] ?[-+]?[\d.,]+|[\d.,]+ ?[%$€£]|\d[\d.]*,[\d.,]+)"
    r"|\d\d?[/.-]\d\d?[/.-]\d{2,4}( [\d:]+)?"
)


@dataclass(frozen=True)
class Column:
    kind: str
    #: Floats, with times in days and NaN for missing; or positions in `names`, with -1 for missing.
    values: Array
    names: tuple[str, ...] = ()
    #: Whether its library calls it categorical, and whether its categories were given as text.
    declared: bool = False
    textual: bool = True

    def non_numbers(self) -> list[str]:
        return [name for name in self.names if _measured(name)[0] != NUMBER]

    def formatted(self) -> list[str]:
        return [name for name in self.names if _FORMATTED.fullmatch(name)]

    def cannot_mean(self, categories: Sequence[str]) -> bool:
        """Whether it holds numbers or booleans, and the categories are all words."""
        if self.textual or not any(isinstance(_value_of(name), float) for name in self.names):
            return False
        return bool(categories) and all(isinstance(_value_of(name), str) for name in categories)

    def places_among(self, categories: Sequence[str]) -> Array:
        """Each row's position among some categories, or -1.

        A file that happens to hold only "007" and "010" is read as 7 and 10, and still means those.
        """
        position = {category: j for j, category in enumerate(categories)}
        if not self.textual:
            by_value = {_value_of(category): j for category, j in position.items()}
            position = {
                name: position.get(name, by_value.get(_value_of(name), -1)) for name in self.names
            }
        return np.array([*(position.get(name, -1) for name in self.names), -1])[self.values]


def _value_of(name: str) -> float | str:
    try:
        return float({"true": "1", "false": "0"}.get(name.lower(), name))
    except ValueError:
        return name


def read_column(
    series: Any, subject: str, markers: Collection[str], as_category: bool = False
) -> Column:
    """`markers` are the texts that mean a missing value."""
    dtype = series.dtype
    if series.null_count() == len(series):
        return Column(EMPTY, np.full(len(series), np.nan))
    if not as_category:
        if dtype.is_numeric() or isinstance(dtype, nw.Boolean):
            return Column(NUMBER, column_values(series, subject).astype(np.float64, copy=False))
        if isinstance(dtype, nw.Date | nw.Datetime):
            stamps = series.dt.timestamp("us")
            return Column(DATE, column_values(stamps, subject) / _MICROSECONDS_A_DAY)
    if dtype.is_nested() or isinstance(dtype, nw.Binary):
        raise TypeError(f"{subject} holds {dtype}, which is no number, date or category. Drop it.")
    known = ~np.asarray(series.is_null().to_numpy(), bool)
    cells, codes = (
        (series if known.all() else series.drop_nulls()).to_list(),
        np.full(len(series), -1),
    )
    position: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes[known] = np.fromiter(map(position.__getitem__, cells), np.int64, len(cells))
    except TypeError as error:
        raise TypeError(
            f"{subject} holds values that are no number, date or category. Drop it."
        ) from error
    found = [None if _is_missing(cell, markers) else cell for cell in position]
    if all(cell is None for cell in found):
        return Column(EMPTY, np.full(len(series), np.nan))
    declared = isinstance(dtype, nw.Categorical | nw.Enum)
    if not (as_category or declared):
        measured = [None if cell is None else _measured(cell) for cell in found]
        kinds = {pair[0] for pair in measured if pair is not None}
        if len(kinds) == 1 and CATEGORY not in kinds:
            numbers = [np.nan if pair is None else pair[1] for pair in measured]
            return Column(kinds.pop(), np.array([*numbers, np.nan])[codes])
    spelled = [None if cell is None else _spelled(cell, subject, declared) for cell in found]
    names = sorted({name for name in spelled if name is not None})
    place: dict[str | None, int] = {None: -1, **{name: code for code, name in enumerate(names)}}
    places = np.array([*(place[name] for name in spelled), -1])[codes]
    textual = any(isinstance(cell, str) for cell in found)
    return Column(CATEGORY, places, tuple(names), declared or as_category, textual)


def _is_missing(cell: Any, markers: Collection[str]) -> bool:
    return cell.strip() in markers if isinstance(cell, str) else cell != cell


def _measured(cell: Any) -> tuple[str, float]:
    """The kind and the value of a Python object, or of the text that spells one."""
    if isinstance(cell, str):
        text = cell.strip()
        if _NUMBER.fullmatch(text):
            return NUMBER, float(text)
        if text.lower() in ("true", "false"):
            return NUMBER, float(text.lower() == "true")
        try:
            cell = datetime.datetime.fromisoformat(text) if _DATE.fullmatch(text) else cell
        except ValueError:
            return CATEGORY, np.nan
    if isinstance(cell, datetime.timedelta):
        return DURATION, cell.total_seconds() / 86_400
    if isinstance(cell, datetime.datetime):
        stamp = cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)
        return DATE, stamp.timestamp() / 86_400
    if isinstance(cell, datetime.date):
        return DATE, (cell - datetime.date(1970, 1, 1)).days
    if isinstance(cell, Number | np.bool_) and not isinstance(cell, complex):
        return NUMBER, float(cell)  # type: ignore[arg-type]
    return CATEGORY, np.nan


def _spelled(cell: Any, subject: str, declared: bool) -> str:
    """A category's name. A whole number has one name, though a missing value made it a float."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    if not declared and _measured(cell)[0] == CATEGORY:
        raise TypeError(f"{subject} holds {cell!r:.40}. Convert it to numbers, dates or text.")
    return str(cell)
