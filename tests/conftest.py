import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.stores"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("WARDWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """No test may reach the user's own store or queue."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("WARDWATCH_STORE", raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public data."""
    if not DATA.is_dir():
        pytest.skip("the public data is absent: set WARDWATCH_DATA (see docs/data.md)")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Finds a system program, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def wardwatch():
    """Runs the command as a user would."""

    def run(*arguments, stdin=None):
        command = [sys.executable, "-m", "wardwatch", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, check=False)
        return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())

    return run


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("WARDWATCH_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
