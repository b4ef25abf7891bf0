"""Harmless look-ups and pings whose content keeps changing."""

import struct

import numpy as np

from wardwatch.simulation.messages import names as dns
from wardwatch.simulation.tunnelling import (
    BASE32,
    BASE64,
    DIGITS,
    HEX,
    Answer,
    domain,
    dotted,
    echoes,
    look_up,
    spelled,
    spread,
    text_record,
)
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts
from wardwatch.simulation.wire.packets import join


def _ask(
    ward: Ward, start: float, kind: int, names: list[bytes], answers: list[Answer], hosts: Hosts | None = None
) -> Hosts:
    hosts = ward.actor() if hosts is None else hosts
    times, askers = spread(ward, start, len(names), 10), ward.rng.choices(hosts, len(names))
    look_up(ward, times, askers, ward.resolver, kind, names, answers)
    return hosts


def _hosted(ward: Ward, start: float, count: int, length: int) -> Hosts:
    """Made-up names for the servers of a few networks."""
    rng, ending = ward.rng, ward.rng.pick(b".", b".edge.") + domain(ward.rng)
    alphabet, kind = rng.pick(BASE32, HEX, HEX + b"-", DIGITS), rng.pick(dns.A, dns.A, dns.AAAA, dns.HTTPS)
    networks = [rng.integer(0x2000, 0x2B00).to_bytes(2) for _ in range(rng.pick(rng.count(1, 20), rng.count(20, 200)))]
    each, has_alias, answers = rng.pick(1, 2, 4, 8), rng.chance(0.5), list[Answer]()
    for _ in range(count):
        alias = dns.CNAME, dns.encoded(spelled(rng, BASE32, 12) + ending)
        chosen = [rng.pick(*networks) for _ in range(each * (kind != dns.HTTPS))]
        addresses = [(kind, one + bytes(12 * (kind == dns.AAAA)) + rng.generator.bytes(2)) for one in chosen]
        answers.append([alias] * has_alias + addresses)
    if kind == dns.A:  # a name that is no longer in use may lead nowhere
        answers[1] = rng.pick(answers[1], [(kind, bytes([255] * 4))])
    return _ask(ward, start, kind, [dotted(spelled(rng, alphabet, length)) + ending for _ in answers], answers)


def content_network(ward: Ward, start: float) -> Hosts:
    """A tree cuts at the highest harmless count that it has seen, so the busiest host is common."""
    return _hosted(ward, start, ward.rng.pick(ward.rng.count(150, 1100), 1100), ward.rng.count(8, 46))


def advertising(ward: Ward, start: float) -> Hosts:
    """Longer names, with which a page's view is tracked or timed."""
    rng = ward.rng
    count, length = (
        (rng.count(40, 75), rng.count(46, 72)) if rng.chance(0.7) else (rng.count(10, 16), rng.count(70, 95))
    )
    return _hosted(ward, start, count, length)


def reputation_lookups(ward: Ward, start: float) -> Hosts:
    """One host's anti-virus program asks about files, by a digest or in a code of its own, and gets verdicts."""
    rng, ending = ward.rng, b".av." + domain(ward.rng)
    count, kind = rng.count(100, 2400), rng.pick(dns.A, dns.TXT)
    length, is_digest = rng.count(20, 50), rng.chance(0.15)
    alphabet, length = (HEX, rng.pick(32, 40, 64)) if is_digest else (rng.pick(BASE32, HEX), length)
    known = 1.0 if is_digest else rng.log(0.01, 1 if kind == dns.A else 0.2)
    answers: list[Answer] = [
        [(kind, bytes([127, 0, 0, score])) if kind == dns.A else text_record(b"%d %d" % (seen, score))]
        if is_known
        else None
        for is_known, score, seen in zip(
            rng.chances(known, count), rng.integers(2, 9, count), rng.integers(10**9, 2 * 10**9, count), strict=True
        )
    ]
    return _ask(ward, start, kind, [dotted(spelled(rng, alphabet, length), 32) + ending for _ in answers], answers)


def site_wide_filter(ward: Ward, start: float) -> Hosts:
    """The web filter on many hosts asks its maker about each page, in long names."""
    rng, ending = ward.rng, b".q." + domain(ward.rng)
    count, kind = rng.count(100, 1000), rng.pick(dns.TXT, dns.A)
    verdicts = [[text_record(b"w %d" % n) if kind == dns.TXT else (kind, bytes([127, 0, 1, n]))] for n in range(6)]
    lengths = rng.counts(30, rng.count(60, 180), count).tolist()
    names = [dotted(spelled(rng, BASE32, length)) + ending for length in lengths]
    return _ask(ward, start, kind, names, [rng.pick(*verdicts) for _ in names], ward.crowd(rng.count(5, 20)))


def mail_checks(ward: Ward, start: float) -> Hosts:
    """A mail server looks up each sender's name, listing, policy and key."""
    rng, host, ending = ward.rng, ward.actor(), b"." + domain(ward.rng)
    senders = [b"%d.%d.%d.%d" % tuple(rng.generator.bytes(4)) for _ in range(rng.count(20, 200))]
    tokens = [spelled(rng, BASE32, rng.count(8, 32)) for _ in senders]
    for kind, names, texts in (
        (dns.PTR, [one + b".in-addr.arpa" for one in senders], [one + ending for one in tokens]),
        (dns.TXT, [one + b".list" + ending for one in senders], [b"Listed, see /query/" + one for one in senders]),
        (dns.TXT, [one + ending for one in tokens], [b"v=spf1 ip4:%s -all" % one for one in senders]),
        (dns.TXT, [one + b"._domainkey" + ending for one in tokens], [spelled(rng, BASE64, 390) for _ in tokens]),
    ):
        answers: list[Answer] = [[text_record(one) if kind == dns.TXT else (kind, dns.encoded(one))] for one in texts]
        _ask(ward, start, kind, names, answers, host)
    return host


def changing_records(ward: Ward, start: float) -> Hosts:
    """A pool of time servers, a version number with the time, and a few signed zones with long records."""
    rng, host, count = ward.rng, ward.actor(), ward.rng.count(10, 60)
    pool: list[Answer] = [[(dns.A, int(ip).to_bytes(4)) for ip in ward.outside(4)["ip"]] for _ in range(3 * count)]
    _ask(ward, start, dns.A, [b"pool." + domain(rng)] * len(pool), pool, host)
    size = rng.count(10, 60)
    versions: list[Answer] = [[text_record(spelled(rng, DIGITS + b":", size))] for _ in range(count)]
    _ask(ward, start, dns.TXT, [b"current." + domain(rng)] * count, versions, host)
    kind, ending, size = rng.pick(dns.DNSKEY, dns.TXT), domain(rng), rng.count(60, 400)
    zones = [b"zone%d.%s" % (number, ending) for number in range(rng.count(4, 9))]
    signed: list[Answer] = [[_record(one, rng.generator.bytes(size)) for one in (kind, dns.RRSIG)] for _ in zones]
    return _ask(ward, start, kind, zones, signed, host)


def _record(kind: int, data: bytes) -> tuple[int, bytes]:
    """A key has its flags and algorithm, and a signature its signer's name, here the root's."""
    if kind == dns.TXT:
        return text_record(data)
    return kind, b"\x01\x00\x03\x08" + data[4:] if kind == dns.DNSKEY else data[:18] + b"\x00" + data[19:]


def _pinged(ward: Ward, start: float, requests: list[bytes], replies: list[bytes]) -> Hosts:
    """Some requests may take a way that the mirror port does not show."""
    rng, (host, target) = ward.rng, ward.pair()
    times, known = spread(ward, start, len(requests), 2), rng.chances(rng.pick(1.0, 0.95, 0.85), len(requests))
    with ward.timeline.recording() as parts:
        echoes(ward, times, host, target, requests, replies)
    parts[0]["copies"] = known
    return join([host, target])


def filled_pings(ward: Ward, start: float) -> Hosts:
    """Each has new random filling or a time stamp. Some hosts cut their replies short."""
    rng, count = ward.rng, ward.rng.count(30, 1500)
    size, is_random, longest = rng.count(32, 1400), rng.chance(0.7), rng.pick(1400, 1400, 68)
    stamps = [struct.pack("<QQ", 1_700_000_000 + number, rng.integer(0, 10**6)) for number in range(count)]
    requests = [rng.generator.bytes(size) if is_random else (one * size)[:size] for one in stamps]
    return _pinged(ward, start, requests, [one[:longest] for one in requests])


def mtu_probes(ward: Ward, start: float) -> Hosts:
    """Sizes that rise in steps, or that close in on the largest that passes, after other programs' fixed texts."""
    rng, sizes = ward.rng, list[int]()
    for _ in range(rng.pick(1, 2, 5, 8)):
        low, high, largest = 64, 1473, rng.integer(500, 1473)
        while high - low > 1:
            sizes.append(size := (low + high) // 2)
            low, high = (size, high) if size <= largest else (low, size)
    if rng.chance(0.3):
        sizes = np.arange(64, 1473, rng.count(2, 50)).tolist()
    monitors = [spelled(rng, BASE64, rng.count(32, 100)) for _ in range(rng.count(1, 8))]
    requests = monitors * 3 + [rng.generator.bytes(size) for size in sizes]
    return _pinged(ward, start, requests, requests)


LOOKALIKES = (
    content_network,
    advertising,
    reputation_lookups,
    site_wide_filter,
    mail_checks,
    changing_records,
    filled_pings,
    mtu_probes,
)
