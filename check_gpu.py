"""Check a GPU from a bare checkout, and write a report: `python check_gpu.py --help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().with_name("src")))
    from benchmarks.check.command import main

    sys.exit(main())
