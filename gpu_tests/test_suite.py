"""Every test under tests/ that takes a backend, run on CUDA. conftest.py collects these modules."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED_MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "tests").rglob("test_*.py"))
]
