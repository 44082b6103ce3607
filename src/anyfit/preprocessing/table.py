"""From a frame of mixed columns to a matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from anyfit._backend import HOST, Array, Sparse, is_chunked, to_host
from anyfit._base import Transformer, rules
from anyfit._base.lazy import by_chunk
from anyfit._base.model import describing
from anyfit._inputs.arrays import require_finite, user_device_of
from anyfit._inputs.columns import CATEGORY, DATE, DURATION, EMPTY, NUMBER, Column, read_column
from anyfit._inputs.tables import as_frame, in_fitted_order, is_series

_UNITS = {DATE: " (days since 1970)", DURATION: " (days)"}


@dataclass(frozen=True)
class ColumnPlan:
    """How one column becomes some of the matrix's."""

    kind: str
    #: Whether a last output says that the value is missing.
    flags_missing: bool
    #: What stands in for a missing number.
    fill: float = 0.0
    categories: tuple[str, ...] = ()

    def names(self, name: str) -> list[str]:
        own = [f"{name}={category}" for category in self.categories]
        if self.kind != CATEGORY:
            own = [name + _UNITS.get(self.kind, "")]
        return own + [f"{name} is missing"] * self.flags_missing

    def write(self, column: Column, out: Array) -> None:
        """Into a block of zeros."""
        missing = column.values < 0 if column.kind == CATEGORY else np.isnan(column.values)
        if self.flags_missing:
            out[:, -1] = missing
        if self.kind == CATEGORY and column.kind == CATEGORY:
            places = column.places_among(self.categories)
            rows = np.flatnonzero(places >= 0)
            out[rows, places[rows]] = 1.0
        elif self.kind not in (CATEGORY, EMPTY):
            out[:, 0] = np.where(missing, self.fill, column.values)


class TableEncoder(Transformer):
    """Turn a pandas or polars frame into a float64 matrix, keeping each column's unit.

    Numbers and booleans stay as they are, dates become days since 1970, and durations days.
    Categories and text get a column of 0 and 1 for each value; a value not seen in `fit` has 0 in
    all. Text that only spells numbers, or ISO dates, is read as those.

    Parameters
    ----------
    missing : {"fill", "keep"}, default="fill"
        A missing number becomes the median, beside a column that flags it; or stays NaN, for trees.
    categorical : sequence of column names, optional
        Columns to take as categories, whatever they hold.
    max_categories : int, default=64
        Only this many of a column's most frequent values get a column.
    missing_texts : tuple of str
        The texts that mean a missing value.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"mass": [3.0, None, 5.0], "sex": ["f", "m", "f"]})
    >>> encoder = TableEncoder().fit(frame)
    >>> encoder.get_feature_names_out().tolist()
    ['mass', 'mass is missing', 'sex=f', 'sex=m']
    >>> encoder.transform(pd.DataFrame({"sex": ["x"], "mass": [None]}))
    array([[4., 1., 0., 0.]])
    """

    _rules: ClassVar = {
        "missing": rules.one_of("fill", "keep"),
        "categorical": rules.Rule("a list of column names", lambda x: isinstance(x, tuple | list)),
        "max_categories": rules.integer(1),
        "missing_texts": rules.Rule(
            "a tuple of texts",
            lambda texts: (
                isinstance(texts, tuple | list) and all(isinstance(t, str) for t in texts)
            ),
        ),
    }

    _plans: tuple[ColumnPlan, ...]

    def __init__(
        self,
        *,
        missing: str = "fill",
        categorical: Any = (),
        max_categories: int = 64,
        missing_texts: tuple[str, ...] = (
            "",
            "?",
            "NA",
            "N/A",
            "n/a",
            "NaN",
            "nan",
            "null",
            "NULL",
        ),
    ) -> None:
        self.missing = missing
        self.categorical = categorical
        self.max_categories = max_categories
        self.missing_texts = missing_texts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, categories and median. `y` is there for pipelines."""
        self._check_parameters()
        if is_chunked(X):
            self._require_fit_in_parts()
        names, columns = self._read_columns(X, fitted=False)
        if unknown := [name for name in self.categorical if name not in (names or ())]:
            raise ValueError(f"categorical names {unknown}, which X lacks.")
        plans = (
            self._plan(column, name)
            for name, column in zip(names or range(len(columns)), columns, strict=True)
        )
        state = {"_plans": tuple(plans), "_columns": names, "_user_device": HOST}
        return self._adopt(state | describing(len(columns), names))

    @by_chunk
    def transform(self, X: Any) -> Array:
        """The matrix of a frame whose columns have the fitted names, in any order."""
        self._require_fitted()
        names, columns = self._read_columns(X, fitted=True)
        edges = np.cumsum([0, *(len(plan.names("")) for plan in self._plans)])
        shape = len(columns[0].values), int(edges[-1])
        HOST.require_bytes(
            8.0 * shape[0] * shape[1], f"A matrix of shape {shape}", "Lower max_categories."
        )
        out = np.zeros(shape, order="F")
        for j, (plan, column) in enumerate(zip(self._plans, columns, strict=True)):
            kind = NUMBER if column.cannot_mean(plan.categories) else column.kind
            if EMPTY not in (plan.kind, kind) and plan.kind != kind:
                odd = column.non_numbers()
                example = f" such as {odd[0]!r:.40}" if odd else ""
                raise ValueError(
                    f"Column {names[j] if names else j!r} of X held {plan.kind} in fit, and now "
                    f"holds {kind}{example}."
                )
            plan.write(column, out[:, edges[j] : edges[j + 1]])
        return self._output_device(user_device_of(X)).put(out)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as "mass", "mass is missing" and "sex=f"."""
        pairs = zip(self._input_names(input_features), self._plans, strict=True)
        return np.array(
            [name for column, plan in pairs for name in plan.names(column)], dtype=object
        )

    def _category_columns(self) -> list[Any]:
        pairs = zip(self._columns or (), self._plans, strict=False)
        return [name for name, plan in pairs if plan.kind == CATEGORY]

    def _read_columns(self, X: Any, fitted: bool) -> tuple[tuple[Any, ...] | None, list[Column]]:
        frame = (
            None
            if is_series(X)
            else as_frame(in_fitted_order(X, self._columns if fitted else None))
        )
        if frame is None or 0 in frame.shape or (fitted and frame.shape[1] != self.n_features_in_):
            values = self._read(X, fitted=fitted).values
            assert not isinstance(values, Sparse)
            names, columns = None, [Column(NUMBER, x) for x in to_host(values).astype(np.float64).T]
        else:
            names, markers = tuple(frame.columns), frozenset(self.missing_texts)
            kinds = [CATEGORY if name in self.categorical else None for name in names]
            kinds = [plan.kind for plan in self._plans] if fitted else kinds
            columns = [
                read_column(
                    frame.get_column(name), f"Column {name!r} of X", markers, kind == CATEGORY
                )
                for name, kind in zip(names, kinds, strict=True)
            ]
        for j, column in enumerate(columns):
            require_finite(HOST, column.values[:, None], "X", (names[j] if names else j,), True)
        return names, columns

    def _plan(self, column: Column, name: Any) -> ColumnPlan:
        if column.kind != CATEGORY:
            known = column.values[~np.isnan(column.values)]
            if not len(known):
                return ColumnPlan(EMPTY, False)
            if self.missing == "keep":
                return ColumnPlan(column.kind, False, np.nan)
            return ColumnPlan(
                column.kind,
                len(known) < len(column.values),
                float(np.median(known, overwrite_input=True)),
            )
        counts = np.bincount(column.values + 1, minlength=len(column.names) + 1)
        odd = [text for text in column.non_numbers() if not text.isdigit()]
        if not column.declared and len(odd) > 12 and len(column.formatted()) > 0.8 * len(odd):
            raise ValueError(
                f"Column {name!r} of X holds formatted numbers or dates, such as "
                f"{column.formatted()[0]!r}. Convert them, or make the column categorical."
            )
        if not column.declared and 0 < len(odd) <= 3 and len(column.names) - len(odd) > 12:
            raise ValueError(
                f"Column {name!r} of X holds numbers, but also {odd}. Replace those, add them to "
                "missing_texts, or make the column categorical."
            )
        if not column.declared and len(column.names) > max(
            self.max_categories, counts[1:].sum() / 2
        ):
            raise ValueError(
                f"Column {name!r} of X has {len(column.names):,} different texts, so it holds "
                "names, free text, or numbers among which some are not. Drop it, clean it, or "
                "make it categorical."
            )
        frequent = np.sort(np.argsort(-counts[1:], kind="stable")[: self.max_categories])
        return ColumnPlan(
            CATEGORY, bool(counts[0]), categories=tuple(column.names[j] for j in frequent)
        )
