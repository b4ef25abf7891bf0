"""Random bytes that stand for data, in DNS look-ups and in pings."""

from collections.abc import Callable, Sequence

import numpy as np

from wardwatch.simulation.messages import names as dns
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.tunnelling import (
    BASE32,
    BASE64,
    DIGITS,
    HEX,
    LETTERS,
    Answer,
    domain,
    dotted,
    echoes,
    look_up,
    spelled,
    spread,
    text_record,
)
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import Hosts, ips

_ALPHABETS = (BASE32, HEX, BASE64, LETTERS, DIGITS, BASE64 + bytes(range(0xBC, 0xFE)))
_DATA_TYPES = (dns.TXT, dns.TXT, dns.NULL, dns.CNAME, dns.MX, dns.SRV, dns.KEY, 65_399)
_LONGEST_DATA = 200


def _carrying(rng: Rng, kind: int, size: int) -> Answer:
    if kind in (dns.A, dns.AAAA):
        width = 4 if kind == dns.A else 16
        return [(kind, rng.generator.bytes(width)) for _ in range(min(-(-size // width), 20))]
    if kind in (dns.CNAME, dns.MX, dns.SRV):
        name = dns.encoded(dotted(spelled(rng, BASE32, min(size, _LONGEST_DATA))) + b".example")
        return [(kind, bytes({dns.MX: 2, dns.SRV: 6}.get(kind, 0)) + name)]
    return [text_record(spelled(rng, BASE64, size)) if kind == dns.TXT else (kind, rng.generator.bytes(size))]


def _encoded(rng: Rng, lengths: Sequence[int]) -> list[bytes]:
    alphabet, is_numbered = rng.pick(*_ALPHABETS), rng.chance(0.3)
    longest = rng.pick(63, 63, rng.count(8, 63))
    return [
        b"%d." % number * is_numbered + dotted(spelled(rng, alphabet, min(length, _LONGEST_DATA - 15)), longest)
        for number, length in enumerate(lengths)
    ]


def _through_dns(
    ward: Ward,
    start: float,
    kind: int,
    below: list[bytes],
    answers: Sequence[Answer],
    has_domain: bool = True,
    infected: int = 1,
) -> Actors:
    """By way of the ward's resolver, whose own queries may be in view, or straight to the attacker's server."""
    rng, hosts, own = ward.rng, ward.actors(infected), ward.outside()
    ending = rng.pick(b".", b".t.") + domain(rng) if has_domain else b""
    names, times = [name + ending for name in below], spread(ward, start, len(below))
    server = rng.pick(ward.resolver, ward.resolver, own) if has_domain else own
    look_up(ward, times, np.resize(hosts, len(names)), server, kind, names, answers)
    if server is not own and rng.chance(0.3):
        with ward.timeline.aside():
            look_up(ward, times + server["delay"] / 2, server, own, kind, names, answers)
    return Actors(ips(hosts), ips(server), f"{len(names)} queries of type {kind}")


def _both_ways(has_domain: bool) -> Callable[[Ward, float], Actors]:
    def tunnel(ward: Ward, start: float) -> Actors:
        """A session: short polls, and full messages when either side has something to send."""
        rng = ward.rng
        count, kind = rng.count(30, 600), rng.pick(*_DATA_TYPES)
        up, down = (
            np.where(rng.chances(rng.log(0.05, 1), count), rng.count(50, most), rng.count(least, 40)).tolist()
            for least, most in ((6, _LONGEST_DATA), (2, 900))
        )
        answers = [_carrying(rng, kind, size) for size in down]
        return _through_dns(ward, start, kind, _encoded(rng, up), answers, has_domain)

    return tunnel


def _upload(is_refused: bool) -> Callable[[Ward, float], Actors]:
    def upload(ward: Ward, start: float) -> Actors:
        """Long names, and answers that say nothing."""
        rng, kind = ward.rng, ward.rng.pick(dns.A, dns.A, dns.AAAA, dns.TXT)
        answer = None if is_refused else rng.pick(_carrying(rng, kind, 2), _carrying(rng, kind, 2), [])
        length = rng.count(52, rng.pick(_LONGEST_DATA, 75))
        infected = rng.pick(1, 1, 2, 3) if length > 100 else 1
        count = infected * rng.count(20 if length > 100 else 100 if length > 75 else 160, 380)
        return _through_dns(ward, start, kind, _encoded(rng, [length] * count), [answer] * count, infected=infected)

    return upload


def dns_trickle(ward: Ward, start: float) -> Actors:
    """Short names, to stay under limits on length."""
    rng, kind = ward.rng, ward.rng.pick(*_DATA_TYPES, dns.A, dns.A, dns.A)
    count = rng.count(1200, 2400) if kind == dns.A else rng.count(80, 800)
    answer = _carrying(rng, kind, rng.count(1, 8))
    return _through_dns(ward, start, kind, _encoded(rng, [rng.count(8, 45)] * count), [answer] * count)


def dns_download(ward: Ward, start: float) -> Actors:
    """Plain names, numbered or all the same, and the data in the answers."""
    rng = ward.rng
    kind, size = rng.pick(*_DATA_TYPES, dns.A, dns.AAAA), rng.count(40, 1000)
    count = rng.count(15 if size > 200 and kind in (dns.TXT, dns.NULL) else 80, 400)
    is_numbered = rng.chance(0.6)
    below = [b"part" + b"%d" % number * is_numbered for number in range(count)]
    return _through_dns(ward, start, kind, below, [_carrying(rng, kind, size) for _ in below])


def _ends(ward: Ward) -> tuple[Hosts, Hosts]:
    host, server = ward.actor(), ward.rng.pick(ward.outside, ward.outside, ward.routed)()
    return (ward.v6(host), ward.v6(server)) if ward.settings.ipv6 and ward.rng.chance(0.3) else (host, server)


def _payloads(rng: Rng, count: int, is_text: bool, is_even: bool) -> list[bytes]:
    header, alphabet = rng.generator.bytes(rng.pick(0, 4, 20)), rng.pick(BASE64, HEX, LETTERS + b"  \n")
    sizes = [rng.count(32, 1400)] * count if is_even else rng.counts(24, rng.count(200, 1400), count).tolist()
    return [header + (spelled(rng, alphabet, size) if is_text else rng.generator.bytes(size)) for size in sizes]


def ping_tunnel(ward: Ward, start: float) -> Actors:
    """The server makes up its replies. Its system may send true echoes besides."""
    rng, (host, server) = ward.rng, _ends(ward)
    count, is_text = rng.count(16, 800), rng.chance(0.3)
    requests, replies = (_payloads(rng, count, is_text, rng.chance(0.3)) for _ in range(2))
    requests = [b""] * count if rng.chance(0.2) else requests
    made_up = echoes(ward, spread(ward, start, count), host, server, requests, *[requests] * rng.chance(0.4), replies)
    made_up["sport"] += rng.chance(0.3)  # with another id, they answer no request
    return Actors(ips(host), ips(server), f"{count} pings")


def ping_upload(ward: Ward, start: float) -> Actors:
    """Text, or encrypted messages of many sizes, which are echoed or not answered."""
    rng, (host, server) = ward.rng, _ends(ward)
    is_text = rng.chance(0.6)
    count = rng.count(16 if is_text else 100, 800)
    requests = _payloads(rng, count, is_text, is_text and rng.chance(0.7))
    echoes(ward, spread(ward, start, count), host, server, requests, *[requests] * rng.chance(0.7))
    return Actors(ips(host), ips(server), f"{count} pings")


VARIANTS = {
    "dns_tunnel": _both_ways(has_domain=True),
    "domainless_tunnel": _both_ways(has_domain=False),
    "dns_upload": _upload(is_refused=False),
    "refused_upload": _upload(is_refused=True),
    **{one.__name__: one for one in (dns_trickle, dns_download, ping_tunnel, ping_upload)},
}
