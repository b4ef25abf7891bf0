"""A real Dask scheduler and its worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time

from distributed import Client

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder):
        self._folder, self.workers, file = folder, [], folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def have(self, count, nanny=False, **environment):
        """Start or end workers until there are so many. They run in a folder of their own, as on another machine."""
        for spare in [worker for worker in self.workers if worker.poll() is None][count:]:
            spare.kill()
            spare.wait()
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = "--nthreads", "1", "--nanny" if nanny else "--no-nanny", "--local-directory", self._folder
        self.workers += [
            self._start("worker", self.address, *options, **environment) for _ in range(count - len(self.workers))
        ]
        with Client(self.address, set_as_default=False) as client:
            until(lambda: len(client.nthreads()) == count)
        return self

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self._folder, env=os.environ | environment, stdout=log, stderr=log)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
