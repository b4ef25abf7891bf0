import socket
import tempfile
from pathlib import Path

import pytest

import wardwatch
from tests.live import login_servers
from tests.live.login_servers import ACCOUNTS, PROGRAMS
from tests.live.network import DEVICE, SERVER, wait_for


def recorded(network, path, commands):
    recorder = network.record(path)
    network.device.run("sh", "-c", f"exec >/dev/null 2>&1; {'; '.join(commands)}")
    network.device.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"the end", (SERVER, 4000))
    wait_for(lambda: b"the end" in path.read_bytes())
    recorder.terminate()
    recorder.wait()
    return [one for one in wardwatch.detect(path) if one.family == "brute_force"]


@pytest.fixture
def start(network, program):
    def started(server, *options):
        for name in (*PROGRAMS[server], "tcpdump", "ss", "setpriv"):
            program(name)
        folder = Path(network.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o777)
        return server(network, folder, *options)

    return started


@pytest.mark.parametrize("server", PROGRAMS, ids=lambda server: server.__name__)
def test_a_slip_is_quiet_and_many_wrong_passwords_are_not(network, start, tmp_path, server):
    log_in, (one, other) = start(server), ACCOUNTS.items()
    assert not recorded(
        network, tmp_path / "slips.pcap", [log_in(one[0], "slip"), log_in(one[0], "slap"), log_in(*one)]
    )

    tries = [*(log_in(other[0], f"wrong{number}") for number in range(45)), log_in(*other)]
    (found,) = recorded(network, tmp_path / "tries.pcap", tries)
    assert (found.attacker, found.victim, found.succeeded) == (DEVICE, SERVER, True)
    assert not any(word in repr(found) for word in other)


def test_short_sessions_that_work_inside_tls_are_quiet(network, start, tmp_path):
    log_in = start(login_servers.postgresql, "require")
    assert not recorded(network, tmp_path / "work.pcap", [log_in(*next(iter(ACCOUNTS.items())))] * 30)
