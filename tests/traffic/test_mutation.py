import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from wardwatch.protocols.applications import APPLICATIONS
from wardwatch.traffic.layers import REASONS


def mutate(folder, rounds, checked):
    command = [sys.executable, "-W", "error", "-m", "tests.traffic.mutation", str(folder), "1", str(rounds)]
    environment = os.environ | ({"NUMBA_BOUNDSCHECK": "1"} if checked else {})  # even "0" would compile all again
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


# With bounds checks, every kernel is compiled a second time.
@pytest.mark.parametrize("checked", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_mutated_captures_never_crash_hang_or_read_out_of_bounds(tmp_path, checked):
    totals = mutate(tmp_path, rounds=60, checked=checked)
    assert totals["trespasses_caught"] == (4 if checked else 0)
    assert totals["decoded"] > 150_000
    assert totals["refused"] > 200
    assert totals["names"] > 200
    assert min(totals[protocol] for protocol in ("DNS", "DHCP", "neighbour discovery")) > 200
    assert {*APPLICATIONS.values()} <= set(totals)
    assert set(REASONS.values()) <= set(totals)
