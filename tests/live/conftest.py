import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.live.network import Network


@pytest.fixture
def network(program):
    program("ip", "ip -json link show lo")
    with ExitStack() as stack:
        try:
            made = stack.enter_context(Network())
            made.server.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
        except (OSError, AttributeError, subprocess.CalledProcessError) as error:
            pytest.skip(f"network namespaces, a veth pair and a packet socket take root on Linux: {error}")
        yield made
