import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from wardwatch.protocols.applications import APPLICATIONS
from wardwatch.traffic.layers import REASONS

pytestmark = pytest.mark.early


def mutate(folder, rounds, checked):
    command = [sys.executable, "-W", "error", "-m", "tests.traffic.mutation", str(folder), "1", str(rounds)]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": str(int(checked))}
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_mutated_captures_never_crash_hang_or_read_out_of_bounds(tmp_path):
    totals = mutate(tmp_path, rounds=60, checked=True)
    assert totals["trespasses_caught"] == 4
    assert totals["decoded"] > 150_000
    assert totals["refused"] > 200
    assert totals["names"] > 200
    assert {*APPLICATIONS.values()} <= set(totals)
    assert set(REASONS.values()) <= set(totals)


def test_without_the_bounds_check_the_same_trespasses_go_unnoticed(tmp_path):
    assert mutate(tmp_path, rounds=0, checked=False) == {"trespasses_caught": 0}
