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


@pytest.mark.parametrize("server", PROGRAMS, ids=lambda server: server.__name__)
def test_a_slip_is_quiet_and_many_wrong_passwords_are_not(network, program, tmp_path, server):
    for name in (*PROGRAMS[server], "tcpdump", "ss", "setpriv"):
        program(name)
    folder = Path(network.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o777)
    log_in, (one, other) = server(network, folder), ACCOUNTS.items()
    is_hidden = server is login_servers.postgresql_with_tls
    slips = [log_in(one[0], "slip"), log_in(one[0], "slap"), *[log_in(*one)] * (28 if is_hidden else 1)]
    assert not recorded(network, tmp_path / "slips.pcap", slips)

    tries = [*(log_in(other[0], f"wrong{number}") for number in range(28)), log_in(*other)]
    (found,) = recorded(network, tmp_path / "tries.pcap", tries)
    assert (found.attacker, found.victim) == (DEVICE, SERVER)
    assert found.succeeded != is_hidden
    assert not any(word in repr(found) for word in other)
