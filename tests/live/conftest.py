import subprocess

import pytest

from tests.live.network import Network


@pytest.fixture
def network(program):
    program("ip")
    if subprocess.run([program("unshare"), "--net", "true"], check=False, capture_output=True).returncode:
        pytest.skip("making network namespaces takes root on Linux")
    with Network() as made:
        yield made
