"""Every test under tests/ that takes a backend, run on CUDA: one class for each of its files."""

import importlib
import inspect
from pathlib import Path

ROOT = Path(__file__).parents[1]

for path in sorted((ROOT / "tests").rglob("test_*.py")):
    parts = path.relative_to(ROOT).with_suffix("").parts
    tests = {
        name: staticmethod(test)
        for name, test in vars(importlib.import_module(".".join(parts))).items()
        if name.startswith("test_") and "backend" in inspect.signature(test).parameters
    }
    title = "_".join(("Test", *parts[1:]))
    globals()[title] = type(title, (), tests)
