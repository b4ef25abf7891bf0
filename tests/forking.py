"""Runs the command in a new process without waiting for its libraries to load, which is most of a short run.

A server loads the libraries once, and nothing of the package. Each command is a fork of it with its own arguments,
folder, environment and standard streams. A test of what the command imports must start Python itself.
"""

import gc
import json
import os
import runpy
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

# Not Polars, which starts threads as it loads: a fork would lack them.
LIBRARIES = (
    *("numba", "numba.np.arrayobj", "pydantic", "rich.console", "rich.progress", "rich.table", "typer"),
    *("alembic.config", "alembic.command", "sqlalchemy", "scipy.stats", "sklearn.ensemble", "sklearn.neural_network"),
)


class Server:
    """It runs one command at a time."""

    def __enter__(self):
        self._line, theirs = socket.socketpair()
        with theirs:
            # Python decides at its start how to treat each standard stream, so these are pipes as a command's are.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes)
        return self

    def __exit__(self, *_):
        self._line.close()
        self._process.communicate()

    def run(self, arguments, stdin):
        (reading, feed), (stdout, printing), (stderr, warning) = os.pipe(), os.pipe(), os.pipe()
        request = json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n"
        socket.send_fds(self._line, [b"!"], [reading, printing, warning])
        self._line.sendall(request)
        for end in (reading, printing, warning):
            os.close(end)
        with ThreadPoolExecutor() as pool:
            pool.submit(_write, feed, stdin)
            printed, errors = pool.map(_read, (stdout, stderr))
        status = self._line.recv(16)
        assert status, self._process.stderr.read().decode()
        return subprocess.CompletedProcess(["wardwatch", *arguments], int(status), printed, errors)


def _write(end, content):
    with suppress(BrokenPipeError), os.fdopen(end, "wb") as pipe:
        pipe.write(content)


def _read(end):
    with os.fdopen(end, "rb") as pipe:
        return pipe.read().decode()


def _serve(line):
    """Returns only in a fork, with that command's request."""
    while streams := socket.recv_fds(line, 1, 3)[1]:
        with line.makefile() as text:
            request = json.loads(text.readline())
        child = os.fork()
        for number, stream in enumerate(streams):
            if not child:
                os.dup2(stream, number)
            os.close(stream)
        if not child:
            return request
        line.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    for library in LIBRARIES:
        import_module(library)
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=int(sys.argv[1])) as line:
        sys.argv[1:], folder, environment = _serve(line)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)  # as `python -m` does
    import_module("numpy.random").seed()  # or a command that forgot its seed would still repeat itself
    runpy.run_module("wardwatch", run_name="__main__", alter_sys=True)
