"""Packages that may be missing. Import them from here, and only the tests that use one skip.

Nothing of theirs may be called while a test file is imported: put such parameters in lambdas.
"""

import importlib
import importlib.util

import pytest

NAMES = (
    *("array_api_strict", "dask", "distributed", "hypothesis", "jax", "matplotlib", "ml_dtypes"),
    *("pandas", "polars", "pyarrow", "xdist"),
)


class Missing:
    """A missing package, or any name in it. Calling it skips the test."""

    def __init__(self, package):
        self.package = package

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *args, **options):
        pytest.skip(f"needs {self.package}")


def optional(name):
    package = name.partition(".")[0]
    return importlib.import_module(name) if importlib.util.find_spec(package) else Missing(package)


def needs(*packages):
    """Mark a test that uses packages only indirectly."""
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


pd, pl, pa = map(optional, ("pandas", "polars", "pyarrow"))

if importlib.util.find_spec("hypothesis"):
    from hypothesis import given, settings, strategies

    seeds = strategies.integers(0, 2**32 - 1)
else:
    # Only seeds are ever drawn, so a few fixed ones keep those tests running.
    seeds = range(3)

    def given(seed):
        return pytest.mark.parametrize("seed", seed)

    def settings(**options):
        return lambda test: test
