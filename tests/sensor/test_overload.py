"""Floods of forged addresses and MACs hide neither themselves nor anything else."""

import numpy as np
import pytest

from tests import attacks
from tests.attacks import ROUTER, VICTIM
from tests.frames import START, SYN, arp_request, in_order, mac_of, pcap, tcp_frame, udp_frame, write_pcap
from wardwatch import detect, load_model
from wardwatch.incidents import NOBODY, Incident
from wardwatch.sensor.pipeline import Sensor
from wardwatch.traffic.stream import Stream

SRC_MAC, SRC, SRC_PORT, ARP_MAC, ARP_SRC = 6, 26, 34, 22, 28


def write_copies(path, frame, times, fields):
    """`fields` gives, by offset in the frame, a size and each copy's value."""
    copies = np.tile(np.frombuffer(pcap([(0, frame)])[24:], np.uint8), (len(times), 1))
    stamps = np.stack(np.divmod(np.rint(times * 1e6).astype(np.int64) + START * 10**6, 10**6), 1)
    copies[:, :8] = stamps.astype("<u4").view(np.uint8)
    for at, (size, values) in fields.items():
        copies[:, 16 + at : 16 + at + size] = values.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 8 - size :]
    path.write_bytes(pcap([]) + copies.tobytes())
    return path


def pool_flood(path, pool, rate, seconds, at=0, frame=None, varies_ports=True):
    random, count = np.random.default_rng(0), rate * seconds
    sources = np.random.default_rng(1).integers(11 << 24, 100 << 24, pool)
    fields = {SRC: (4, random.choice(sources, count)), 18: (2, np.arange(count))}
    fields |= {SRC_PORT: (2, random.integers(1024, 1 << 16, count))} if varies_ports else {42: (8, np.arange(count))}
    frame = frame or tcp_frame("1.1.1.1", VICTIM, 1, 80, SYN, src_mac=mac_of(ROUTER), ttl=55)
    return write_copies(path, frame, at + np.arange(count) / rate, fields)


@pytest.mark.parametrize("pool", [65_536, 262_144])
def test_other_attacks_are_caught_during_a_flood(tmp_path, pool):
    others = in_order(
        attacks.port_scan(at=5, ports=40, gap=1.2, attacker="10.7.0.1"),
        attacks.port_scan(at=9, ports=40, gap=1.2, attacker="10.7.0.2", victim="10.0.0.8"),
        attacks.ftp_guessing(at=20, attacker="10.7.0.3"),
        attacks.poisoning(at=25),
    )
    captures = write_pcap(tmp_path / "others.pcap", others), pool_flood(tmp_path / "flood.pcap", pool, 15_000, 60)
    sensor = Sensor(Stream(captures), load_model())
    found = [one for one in sensor.events() if isinstance(one, Incident) and one.state == "closed"]
    alone = {(one.family, one.attacker) for one in detect(captures[0])}
    assert len(alone) == 4
    assert {(one.family, one.attacker) for one in found if one.family != "flood"} == alone
    assert [one.victim for one in found if one.family == "flood"] == [VICTIM]
    assert not any(sensor.evictions.values())


@pytest.mark.parametrize("is_udp", [False, True])
def test_a_flood_from_a_small_pool_lasts_as_long_as_it_does_and_is_a_flood_again(tmp_path, is_udp):
    frame = udp_frame("1.1.1.1", VICTIM, 4000, 4000, bytes(16), src_mac=mac_of(ROUTER), ttl=55) if is_udp else None
    floods = (pool_flood(tmp_path / f"{at}.pcap", 4096, 600, 240, at, frame, not is_udp) for at in (0, 3600))
    found = [(one.family, (one.last_seen - one.first_seen).total_seconds() > 235) for one in detect(*floods)]
    assert found == [("flood", True)] * 2


@pytest.mark.parametrize(("count", "mask"), [(5000, 0xFEFFFFFFFFFF), (25_000, 0xFFFFFF)])
def test_a_flood_of_forged_macs_is_reported(tmp_path, count, mask):
    macs = np.tile(np.random.default_rng(0).integers(0, 1 << 48, count) & mask | 2 << 40, 2)
    fields = {SRC_MAC: (6, macs), ARP_MAC: (6, macs), ARP_SRC: (4, (10 << 24) + 256 + np.arange(2 * count) % count)}
    capture = write_copies(tmp_path / "macs.pcap", arp_request(VICTIM, ROUTER), np.arange(2 * count) / 300, fields)
    (flood,) = detect(capture)
    assert (flood.family, flood.sign, flood.attacker, flood.attacker_mac) == ("flood", "forged_macs", NOBODY, None)


def test_thousands_of_real_macs_at_the_start_are_not(tmp_path):
    macs = 0x0009FB << 24 | np.arange(15_000) * 7
    fields = {SRC_MAC: (6, macs), ARP_MAC: (6, macs), ARP_SRC: (4, (10 << 24) + 256 + np.arange(len(macs)))}
    capture = write_copies(tmp_path / "macs.pcap", arp_request(VICTIM, ROUTER), np.arange(len(macs)) / 300, fields)
    assert list(detect(capture)) == []
