"""Time every model on every shape, and print the ratios to scikit-learn."""

import argparse
import logging
import re
import sys
import warnings

from tqdm import tqdm

from benchmarks.backends import BACKENDS
from benchmarks.sweep import report
from benchmarks.sweep.cells import run
from benchmarks.sweep.models import ENTRIES
from benchmarks.sweep.shapes import SHAPES


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--only", default="", help='a regular expression for "model shape"')
    parser.add_argument("--backend", choices=BACKENDS, default="torch", help="beside NumPy")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    device = BACKENDS[options.backend]()
    chosen = [
        (entry, shape)
        for shape in SHAPES
        for entry in ENTRIES
        if shape not in entry.skip.split() and re.search(options.only, f"{entry.name} {shape}")
    ]
    pairs = [run(entry, shape, device) for entry, shape in tqdm(chosen, unit="model")]
    cells = [cell for pair in pairs for cell in pair]
    tables = report.ratios_table(pairs), report.means_table(cells), report.losses_table(cells)
    print(device.hardware(), *tables, sep="\n\n")
    return int(bool(report.losses(cells)))


if __name__ == "__main__":
    sys.exit(main())
