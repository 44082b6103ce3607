"""Install nox into .venv and run one of its sessions: `python3 run.py example`, or `test`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

root = Path(__file__).resolve().parent
python = root / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
if not python.exists():
    venv.create(root / ".venv", with_pip=True)
subprocess.run([python, "-m", "pip", "install", "--quiet", "nox>=2025.2"], check=True)
session, *rest = sys.argv[1:] or ["example"]
chosen = [] if session == "test" else ["--session", session]
sys.exit(subprocess.run([python, "-m", "nox", *chosen, "--", *rest], cwd=root).returncode)
