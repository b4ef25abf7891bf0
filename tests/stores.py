"""Empty stores on both databases. PostgreSQL is a private cluster, reached only by a socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest


class Cluster:
    def __init__(self, programs, folder):
        self.programs, self.folder, self._serials = programs, folder, count()
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("createdb", "--version")  # it comes in another package than the server
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")

    def start(self):
        options = f"-c listen_addresses= -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    @contextmanager
    def outage(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_url(self, *options):
        """Of a new, empty database."""
        name = f"store{next(self._serials)}"
        self._run("createdb", "-h", self.folder, "-U", "postgres", *options, name)
        return f"postgresql://postgres@/{name}?host={self.folder}"

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres():
    """The running cluster. `with postgres.outage():` stops it for a while."""
    pytest.importorskip("psycopg", exc_type=ImportError)
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory(prefix="wardwatch-pg-") as folder:
        try:
            cluster = Cluster(found[-1].parent, Path(folder))
            cluster.start()
        except (OSError, LookupError, subprocess.CalledProcessError) as error:
            pytest.skip(f"PostgreSQL is only partly installed, or may not run here: {error}")
        yield cluster
        cluster.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """Where there is no store yet, on each database in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_url()


@pytest.fixture
def store(store_url):
    from wardwatch.sensor.store import Store

    with Store(store_url) as opened:
        yield opened
