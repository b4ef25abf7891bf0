import os
import sys

import pytest

from tests.live.network import Network


@pytest.fixture
def network(program):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("making network namespaces takes root on Linux")
    program("ip")
    with Network() as made:
        yield made
