"""Two test hosts: network namespaces joined by a veth pair, with no route out. They end with this process."""

import ctypes
import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

SERVER, DEVICE = "10.77.0.1", "10.77.0.2"
SERVER_MAC, DEVICE_MAC = "02:77:00:00:00:01", "02:77:00:00:00:02"
LINK = "ward0"
ONLY_NET_RAW = ["setpriv", "--bounding-set=-all,+net_raw", "--no-new-privs"]
_NEW_NETWORK = 0x40000000
_OWN = "/proc/thread-self/ns/net"


def libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def _returning():
    with open(_OWN, "rb") as home:  # noqa: PTH123
        try:
            yield
        finally:
            libc("setns", home.fileno(), _NEW_NETWORK)


class Host:
    def __init__(self, stack):
        self._stack = stack
        with _returning():
            libc("unshare", _NEW_NETWORK)
            self._namespace = os.open(_OWN, os.O_RDONLY)
        stack.callback(os.close, self._namespace)
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace}"

    @contextmanager
    def inside(self):
        """The sockets and processes that this thread makes meanwhile belong to the host."""
        with _returning():
            libc("setns", self._namespace, _NEW_NETWORK)
            yield

    def run(self, *command):
        with self.inside():
            return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout

    def start(self, *command, **options):
        with self.inside():
            process = self._stack.enter_context(subprocess.Popen(command, **options))
        self._stack.callback(process.kill)
        return process

    def socket(self, *kind):
        with self.inside():
            return self._stack.enter_context(socket.socket(*kind))

    def ip(self, words):
        return self.run("ip", *words.split())

    def link(self):
        return json.loads(self.ip(f"-json -details -stats link show {LINK}"))[0]

    def await_port(self, port):
        wait_for(lambda: self.run("ss", "-Hltn", f"sport = {port}"))


class Network(ExitStack):
    def __enter__(self):
        with ExitStack() as unfinished:
            unfinished.push(self)
            self.server, self.device = Host(self), Host(self)
            self.join()
            unfinished.pop_all()
        return self

    def join(self):
        """With no IPv6 and no ARP to do, the link carries only what a test sends."""
        self.server.ip(f"link add name {LINK} type veth peer name {LINK} netns {self.device.path}")
        ends = (self.server, SERVER, SERVER_MAC), (self.device, DEVICE, DEVICE_MAC)
        for (host, address, mac), (_, peer, peer_mac) in zip(ends, ends[::-1], strict=True):
            host.ip(f"link set {LINK} address {mac} addrgenmode none")
            host.ip(f"address add {address}/24 dev {LINK}")
            host.ip(f"link set {LINK} up")
            host.ip(f"neighbour add {peer} lladdr {peer_mac} dev {LINK}")
        wait_for(lambda: self.server.link()["operstate"] == self.device.link()["operstate"] == "UP")

    def record(self, path):
        """Start tcpdump at the server's end of the link."""
        command = "tcpdump", "-i", LINK, "-Z", "root", "-U", "--immediate-mode", "--nano", "-B", "65536", "-w", path
        recorder = self.server.start(*command, stderr=subprocess.PIPE)
        if "listening on" not in (said := recorder.stderr.readline().decode()):
            pytest.skip(f"tcpdump cannot record here: {said}")
        return recorder
