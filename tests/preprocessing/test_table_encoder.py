import datetime
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import anyfit
from tests.optional import pd, pl

CSV = """count,mass,ok,site,zip,day
1,0.5,True,b,007,1970-01-03
NA,1.5,False,a,010,NA
4,2.5,NA,NA,007,1970-01-11
"""
NAMES = [
    *("count", "count is missing", "mass", "ok", "ok is missing", "site=a", "site=b"),
    *("site is missing", "zip=007", "zip=010", "day (days since 1970)", "day is missing"),
]
MATRIX = [
    [1, 0, 0.5, 1, 0, 0, 1, 0, 1, 0, 2, 0],
    [2.5, 1, 1.5, 0, 0, 1, 0, 0, 0, 1, 6, 1],
    [4, 0, 2.5, 0.5, 1, 0, 0, 1, 1, 0, 10, 0],
]


def with_pandas(**options):
    return pd.read_csv(io.StringIO(CSV), dtype={"zip": str}, **options)


def with_polars(**options):
    return pl.read_csv(CSV.encode(), schema_overrides={"zip": pl.String}, **options)


FRAMES = {
    "pandas": with_pandas,
    "dates": lambda: with_pandas(parse_dates=["day"]),
    "zoned": lambda: with_pandas().assign(
        day=lambda f: pd.to_datetime(f.day, utc=True).dt.tz_convert("Asia/Tokyo")
    ),
    "nullable": lambda: with_pandas(dtype_backend="numpy_nullable"),
    "arrow": lambda: with_pandas(dtype_backend="pyarrow"),
    "objects": lambda: with_pandas(parse_dates=["day"]).astype(object),
    "categories": lambda: with_pandas().astype({"site": pd.CategoricalDtype(["z", "b", "a"])}),
    "polars text": with_polars,
    "polars": lambda: with_polars(null_values="NA", try_parse_dates=True).cast(
        {"site": pl.Categorical}
    ),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_way_to_store_a_table_gives_one_matrix(frame):
    encoder = anyfit.TableEncoder().fit(frame())
    assert encoder.get_feature_names_out().tolist() == NAMES
    for other in FRAMES.values():
        assert_array_equal(encoder.transform(other()), MATRIX)


def test_new_rows_with_unseen_missing_and_reordered_values():
    encoder = anyfit.TableEncoder(missing="keep")
    encoder.fit(
        pd.DataFrame(
            {"n": [1, 2], "k": pd.Categorical([5, 7]), "t": [datetime.timedelta(hours=12)] * 2}
        )
    )
    query = pd.DataFrame({"t": [None] * 3, "k": [7.0, 9.0, np.nan], "n": ["3", "?", "1e1"]})
    assert_array_equal(
        encoder.transform(query), [[3, 0, 1, np.nan], [np.nan, 0, 0, np.nan], [10, 0, 0, np.nan]]
    )
    with pytest.raises(ValueError, match=r"Column 'n' of X held numbers .* 'many'"):
        encoder.transform(query.assign(n="many"))


def test_only_frequent_categories_get_a_column():
    encoder = anyfit.TableEncoder(max_categories=2).fit(pd.DataFrame({"c": list("xxxabbbb")}))
    assert encoder.get_feature_names_out().tolist() == ["c=b", "c=x"]


@pytest.mark.parametrize(
    "values",
    [[[1, 2]] * 99, [object()] * 99, [f"id{i}" for i in range(99)], [np.inf] * 99, [1j] * 99],
)
def test_an_unusable_column_is_named(values):
    with pytest.raises((TypeError, ValueError), match="'odd'"):
        anyfit.compare(pd.DataFrame({"x": np.arange(99), "odd": values}), np.arange(99) % 2)


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["007", "010"], [7, 10]),
        (["1.50", "2.00", "x"], [1.5, 2.0]),
        (["false", "true", "z"], [False, True]),
    ],
)
def test_categories_are_known_again_when_a_later_file_parses_as_numbers(fitted, later):
    encoder = anyfit.TableEncoder().fit(pd.DataFrame({"a": fitted}))
    assert_array_equal(encoder.transform(pd.DataFrame({"a": later})), np.eye(2, len(fitted)))


def test_a_stray_word_among_numbers_is_named_and_bins_are_categories():
    with pytest.raises(ValueError, match=r"'a' of X holds numbers, but also \['unknown'\]"):
        anyfit.TableEncoder().fit(pd.DataFrame({"a": [*map(str, range(30)), "unknown"]}))
    binned = anyfit.TableEncoder().fit_transform(pd.DataFrame({"a": pd.cut([1, 4], 2)}))
    assert_array_equal(binned, np.eye(2))


@pytest.mark.parametrize("pattern", ["{},200", "${}", "{},5", "{} %", "3/{}/2020", "{}.03.2020"])
def test_formatted_numbers_and_dates_are_not_taken_for_categories(pattern):
    frame = pd.DataFrame({"a": [pattern.format(i) for i in range(1, 21)] * 5})
    with pytest.raises(ValueError, match="'a' of X holds formatted"):
        anyfit.TableEncoder().fit(frame)
    assert anyfit.TableEncoder(categorical=["a"]).fit_transform(frame).shape == (100, 20)


@pytest.mark.parametrize("values", [[True, False], [0, 1]])
def test_numbers_are_refused_where_words_were_fitted(values):
    encoder = anyfit.TableEncoder().fit(pd.DataFrame({"a": ["yes", "no"]}))
    with pytest.raises(ValueError, match="held categories in fit, and now holds numbers"):
        encoder.transform(pd.DataFrame({"a": values}))
