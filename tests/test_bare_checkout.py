import subprocess
import sys
from pathlib import Path

from tests.optional import NAMES

COLLECT = f"""
import sys
sys.modules.update(dict.fromkeys({NAMES}))
import pytest
sys.exit(pytest.main(["--collect-only", "-qq", "--disable-plugin-autoload", "tests", "gpu_tests"]))
"""


def test_every_file_loads_without_the_optional_packages():
    command, root = [sys.executable, "-c", COLLECT], Path(__file__).parents[1]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert "SKIPPED" not in result.stdout
