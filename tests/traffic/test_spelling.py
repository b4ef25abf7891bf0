from ipaddress import IPv4Address, IPv6Address

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from wardwatch.packets import ADDRESS
from wardwatch.traffic.spelling import address_lines, time_lines

GROUPS = st.lists(st.sampled_from([0, 0, 1, 0x10, 0xFFFF]) | st.integers(0, 0xFFFF), min_size=8, max_size=8)
IPV6 = GROUPS.map(lambda groups: IPv6Address(np.array(groups, ">u2").tobytes()))


def spelled(addresses):
    halves = np.frombuffer(b"".join(address.packed for address in addresses), ">i8")
    return address_lines(halves.astype(np.int64).view(ADDRESS))


def test_every_octet_in_every_place():
    addresses = [IPv4Address(bytes((i + 77 * place) % 256 for place in range(4))) for i in range(256)]
    assert spelled(IPv6Address(f"::ffff:{one}") for one in addresses).splitlines() == list(map(str, addresses))


@given(st.lists(IPV6))
@example([IPv6Address(2**128 - 1), IPv6Address(0)])
def test_ipv6_addresses_are_spelled_as_python_does(addresses):
    assert spelled(addresses) == "".join(f"{address.ipv4_mapped or address}\n" for address in addresses)


def test_times_are_spelled_as_numpy_does_on_every_day_that_nanoseconds_can_count():
    day = 86400 * 10**9
    midnights = np.arange(-106_750, 106_751) * day
    times = np.concatenate([midnights + np.random.default_rng(0).integers(0, day, len(midnights)), [-1, 0, 2**63 - 1]])
    assert time_lines(times).splitlines() == np.datetime_as_string(times.view("M8[ns]"), timezone="UTC").tolist()
