"""Port scans and host sweeps, with the habits of nmap, masscan, arp-scan, fping and worms."""

from collections.abc import Callable

import numpy as np

from wardwatch.simulation import tcp
from wardwatch.simulation.datagrams import ping, rate_limited, report, resolve_absent, respond, udp
from wardwatch.simulation.messages import services, ssh, web
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import INTERFACE_ID, Array, Hosts, changed, ips, is_v6, macs, networks, on_link
from wardwatch.simulation.wire.link import resolution
from wardwatch.simulation.wire.packets import (
    ACK,
    FIN,
    LINUX_OPTIONS,
    MSS_OPTION,
    NO_OPTIONS,
    PSH,
    SYN,
    URG,
    join,
    where,
)
from wardwatch.simulation.wire.payloads import Padded, Text

_RATES = (1 / 240, 50_000)
_COMMON_PORTS = np.array(
    [80, 23, 443, 21, 22, 25, 3389, 110, 445, 139, 143, 53, 135, 3306, 8080, 1723, 111, 995, 993, 5900, 1883, 104]
)

# Sends one probe for each time, target and port. The last two say which targets react, and which ports are open.
Probe = Callable[[Ward, Array, Hosts, Hosts, Array, Array, Array], None]


def _crafted(*flag_sets: int) -> Probe:
    def probe(ward: Ward, times: Array, scanner: Hosts, hosts: Hosts, ports: Array, up: Array, is_open: Array) -> None:
        rng = ward.rng
        flags = rng.pick(*flag_sets)
        sport = rng.pick(ward.ports(), ward.ports(), ward.ports(len(times)))
        ttl = np.minimum(scanner["ttl"], rng.integers(37, 60, len(times)) if rng.chance(0.5) else 255)
        options = rng.pick(MSS_OPTION, NO_OPTIONS) if flags == SYN else NO_OPTIONS
        source = changed(scanner, ttl=ttl)
        probes = tcp.crafted(ward, times, source, hosts, flags, sport=sport, dport=ports, options=options)
        tcp.reset(ward, where(probes, up & (~is_open | (flags == ACK))))
        if flags == SYN:
            tcp.reset(ward, tcp.accept(ward, where(probes, is_open)))["answer"] = False

    return probe


def _connect(ward: Ward, times: Array, scanner: Hosts, hosts: Hosts, ports: Array, up: Array, is_open: Array) -> None:
    for which, refused in ((up & ~is_open, True), (~up & ~is_open, False)):
        tcp.fail(ward, times[which], scanner, where(hosts, which), ports[which], refused, ward.rng.pick(0, 0, 1))
    link = tcp.Connections(ward, times[is_open], scanner, where(hosts, is_open), ports[is_open])
    ward.rng.pick(link.abort, link.close)()


def _udp(ward: Ward, times: Array, scanner: Hosts, hosts: Hosts, ports: Array, up: Array, is_open: Array) -> None:
    rng = ward.rng
    is_one_host = np.all(hosts["ip"] == hosts["ip"][:1])
    text = Padded(b"", rng.pick(0, 0, rng.count(1, 32 if is_one_host else 300)), "constant")
    probes = udp(ward, times, scanner, hosts, ports, text, rng.pick(ward.ports(), None))
    respond(ward, probes, Padded(b"", rng.count(20, 200)), is_open & rng.chance(0.5))
    limited = len(times) and is_one_host and rng.chance(0.7)
    report(ward, probes, up & ~is_open & (rate_limited(times) if limited else True))


def _echo(ward: Ward, times: Array, scanner: Hosts, hosts: Hosts, ports: Array, up: Array, is_open: Array) -> None:
    ping(ward, times, scanner, hosts, up, ward.rng.pick(0, 56, 32))


def _port_scan(probe: Probe) -> Callable[[Ward, float], Actors]:
    def scan(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        scanner, victims = ward.pair(ward.gateway)
        count, rate = rng.pace((15, 65_535), _RATES, ward.room(start))
        if rng.chance(0.15) and count >= 1000 and rate >= count / ward.room(start) * 70:
            count = rng.pick(1000, 1000, 1024, 65_535)
        if count >= 60 and not is_v6(victims) and rng.chance(0.25):
            victims = join([victims, ward.actors(rng.count(1, min(5, count // 15 - 1)))])
        ports = _draw_ports(ward, count // len(victims))
        which = np.arange(len(ports) * len(victims))
        port_of, host_of = np.divmod(which, len(victims)) if rng.chance(0.5) else np.divmod(which, len(ports))[::-1]
        times, hosts, ports = rng.times(start, len(which), rate), victims.take(host_of), ports[port_of]
        filtered = rng.chance(0.35)
        is_open = np.isin(ports, rng.sample(_COMMON_PORTS, rng.integer(0, 6)))
        up = np.full(len(times), not filtered)
        probe(ward, times, scanner, hosts, ports, up, is_open)
        if filtered and rng.chance(0.6):
            times, hosts, ports, up = (where(column, ~is_open) for column in (times, hosts, ports, up))
            probe(ward, times + rng.log(0.1, 1.1), scanner, hosts, ports, up, up)
        return Actors(ips(scanner), ips(victims), f"{per_second(rate)}, {len(which)} ports")

    return scan


def _draw_ports(ward: Ward, count: int) -> Array:
    rng = ward.rng
    order = rng.pick("common", "rising", "shuffled", "anywhere")
    if order == "common":
        others = np.setdiff1d(np.arange(1, min(65_536, count * 10 + 1000)), _COMMON_PORTS, assume_unique=True)
        return np.concatenate([rng.generator.permutation(_COMMON_PORTS), rng.sample(others, count)])[:count]
    if order == "anywhere":
        return 1 + rng.generator.choice(65_535, count, replace=False)
    ports = rng.pick(1, 1, rng.count(1, 65_536 - count - 1)) + np.arange(count)
    return ports if order == "rising" else rng.generator.permutation(ports)


def _link_range(ward: Ward, count: int) -> tuple[Hosts, Array]:
    """Neighbouring addresses on the link, and which of them are in use."""
    size = ward.network.num_addresses - 2
    count = min(count, size)
    first = int(ward.network.network_address) + 1 + ward.rng.pick(0, ward.rng.integer(0, size - count + 1))
    hosts, alive = ward.hosts_at(first + np.arange(count)), np.zeros(count, bool)
    residents = where(ward.residents, (ward.residents["ip"] >= first) & (ward.residents["ip"] < first + count))
    hosts[residents["ip"] - first], alive[residents["ip"] - first] = residents, True
    return hosts, alive


def _sweep(probe: Probe | None, ports: tuple[int, ...] = (0,), v6: bool = False) -> Callable[[Ward, float], Actors]:
    """With no probe, a sweep by ARP or NDP alone."""

    def sweep(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        count, rate = rng.pace((20, 1024), _RATES, ward.room(start))
        if rate * ward.room(start) > 320 and rng.chance(0.5):
            count = 254
        scanner = ward.actor() if probe is None else ward.anyone()
        local = probe is None or not on_link(scanner) or rng.chance(0.45)
        hosts, alive = (
            _link_range(ward, count) if local else (ward.routed(count), rng.chances(rng.log(0.01, 0.5), count))
        )
        if v6:
            scanner, hosts = ward.v6(scanner), ward.v6(hosts)
        victims = networks(hosts)
        order = rng.generator.permutation(len(hosts)) if rng.chance(0.3) else np.arange(len(hosts))
        order = order[(hosts["ip"][order] ^ scanner["ip"]) & INTERFACE_ID != 0]
        hosts, alive, times = hosts.take(order), alive[order], rng.times(start, len(order), rate)
        sent = np.ones(len(hosts), bool)
        if local and on_link(scanner):
            resolve_absent(ward, times[~alive], scanner, where(hosts, ~alive), rng.pick(2, 1, 3))
            ward.add(resolution(times[alive], scanner, where(hosts, alive)))
            sent, times = alive, times + 0.003
        elif local:
            # Dead addresses hide behind the router's own requests, unless the mirror also shows its uplink.
            resolve_absent(ward, times[~alive], scanner, where(hosts, ~alive), rng.pick(1, 3))
            hosts["hop"][~alive] = 0
        if probe is not None:
            times, hosts, up = times[sent], where(hosts, sent), (alive & rng.chances(0.9, len(alive)))[sent]
            for number, port in enumerate(rng.sample(np.array(ports), rng.pick(1, 1, 1, 2, 3))):
                is_open = up & rng.chances(rng.log(0.02, 0.6), len(up))
                probe(ward, times + number * 1e-4, scanner, hosts, np.full(len(up), port), up, is_open)
        return Actors(ips(scanner), victims, f"{per_second(rate)}, {len(order)} addresses")

    return sweep


def worm(ward: Ward, start: float) -> Actors:
    rng, infected = ward.rng, ward.actor()
    count, rate = rng.pace((40, 20_000), (0.05, 10_000), ward.room(start))
    ports = np.full(count, rng.pick(23, 445, 22, 80, 5555, 7547, 37215))
    ports[(ports == 23) & rng.chances(0.1, count)] = 2323  # as Mirai does
    up = rng.chances(rng.log(0.002, 0.15), count)
    probe, times = rng.pick(_crafted(SYN), _connect), rng.times(start, count, rate)
    probe(ward, times, infected, ward.outside(count), ports, up, up & rng.chances(0.2, count))
    return Actors(ips(infected), ("0.0.0.0/0",), f"{per_second(rate)}, {count} addresses")


def _find_ports(ward: Ward, start: float, scanner: Hosts, victim: Hosts) -> tuple[Array, float]:
    """The quick scan that tells a prober which ports are open. Returns those and the time when it is done."""
    rng = ward.rng
    count, rate = rng.pace((15, 1000), (10, 5000), ward.room(start) / 3)
    times, ports = rng.times(start, count, rate), _draw_ports(ward, count)
    is_open = np.arange(count) < rng.count(1, 8)
    _crafted(SYN)(ward, times, scanner, victim.repeat(count), ports, np.ones(count, bool), is_open)
    return ports[is_open], times[-1] + 0.3


def os_probe(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    scanner, victim = ward.pair(v6=False)
    open_ports, start = _find_ports(ward, start, scanner, victim)
    explicit_congestion = 0xC0
    flags = np.array([SYN] * 6 + [SYN | explicit_congestion, 0, SYN | FIN | URG | PSH, ACK, SYN, ACK, FIN | PSH | URG])
    ports = np.array([open_ports[0]] * 10 + [rng.integer(30_000, 45_000)] * 3)
    rounds = rng.pick(1, 2, 5)
    for first in start + 2.2 * np.arange(rounds):
        times = first + 0.1 * np.minimum(np.arange(13), 6) + 0.025 * np.arange(13)
        fields = {"sport": ward.ports(13), "dport": ports, "options": LINUX_OPTIONS}
        probes = tcp.crafted(ward, times, scanner, victim, flags, window=rng.counts(1, 65_000, 13), **fields)
        tcp.reset(ward, tcp.accept(ward, probes[:7]))["answer"] = False
        tcp.reset(ward, probes[9:])
        ping(ward, first + np.array([0.66, 0.69]), scanner, victim, size=120)
        report(ward, udp(ward, first + 0.72, scanner, victim, int(ports[-1]), b"C" * 300), True)
    return Actors(ips(scanner), ips(victim), f"{rounds} rounds")


def version_probe(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    scanner, victim = ward.pair()
    open_ports, start = _find_ports(ward, start, scanner, victim)
    texts = (web.request(b"/"), b"\r\n\r\n", b"HELP\r\n", web.request(b"/", b"OPTIONS"), web.client_hello(rng, 1))
    replies: tuple[Text, ...] = (b"", web.response(150, b"400 Bad Request"), ssh.SERVER_BANNERS[0])
    rounds, patience = rng.count(2, 25), rng.log(0.05, 5)
    for number in range(rounds):
        link = tcp.Connections(ward, start + number * patience, scanner, victim, open_ports)
        reply = rng.pick(*replies)
        link.send(texts[number % len(texts)], reply)
        link.close(wait=0 if reply else patience)
    return Actors(ips(scanner), ips(victim), f"{rounds} probes for each of {len(open_ports)} ports")


def _disguised_ports(ward: Ward, start: float) -> tuple[Array, Array, str]:
    count, rate = ward.rng.pace((40, 2000), (0.1, 2000), ward.room(start))
    return ward.rng.times(start, count, rate), _draw_ports(ward, count), f"{per_second(rate)}, {count} ports"


def _under_other_addresses(has_decoys: bool) -> Callable[[Ward, float], Actors]:
    def scan(ward: Ward, start: float) -> Actors:
        rng, scanner, victim = ward.rng, ward.actor(), ward.actor()
        owners, sport = ward.actors(rng.count(2, 4) if has_decoys else 1), ward.ports()
        with ward.timeline.aside():
            ward.add(resolution(start, join([owners, scanner]), victim))
        times, ports, detail = _disguised_ports(ward, start + 0.1)
        posed_as = join([rng.pick(owners, ward.outside(len(owners))), scanner]) if has_decoys else owners
        for turn, owner in enumerate(posed_as.reshape(-1, 1)):
            source = changed(owner, mac=scanner["mac"], hop=0, ttl=scanner["ttl"])
            probes = tcp.crafted(ward, times + turn * 2e-5, source, victim, SYN, sport=sport, dport=ports)
            tcp.reset(ward, probes)["dst"] = owner
        return Actors(macs(scanner), ips(victim), detail)

    return scan


def translated_scan(ward: Ward, start: float) -> Actors:
    """It is seen both before and after a router that translates addresses."""
    router, victim = ward.join(), ward.actor()
    scanner = ward.hosts_at(ward.routed()["ip"])
    times, ports, detail = _disguised_ports(ward, start)
    far_victim = changed(victim, mac=router["mac"], hop=0)
    inside = tcp.crafted(ward, times, scanner, far_victim, SYN, sport=ward.ports(), dport=ports)
    fields = {"sport": ward.ports(len(times)), "dport": ports, "seq": inside["seq"]}
    with ward.timeline.aside():
        ward.add(resolution(start, router, victim))
    tcp.reset(ward, tcp.crafted(ward, times + 3e-3, changed(router, ttl=scanner["ttl"] - 1), victim, SYN, **fields))
    return Actors(ips(scanner), ips(victim), detail)


_SWEPT_PORTS = tuple(_COMMON_PORTS.tolist())

VARIANTS = {
    "syn_scan": _port_scan(_crafted(SYN)),
    "connect_scan": _port_scan(_connect),
    "ack_scan": _port_scan(_crafted(ACK)),
    "stealth_scan": _port_scan(_crafted(FIN, 0, FIN | PSH | URG)),
    "udp_scan": _port_scan(_udp),
    "os_probe": os_probe,
    "version_probe": version_probe,
    "arp_sweep": _sweep(None),
    "icmp_sweep": _sweep(_echo),
    "ipv6_sweep": _sweep(_echo, v6=True),
    "syn_sweep": _sweep(_crafted(SYN), _SWEPT_PORTS),
    "connect_sweep": _sweep(_connect, _SWEPT_PORTS),
    "ack_sweep": _sweep(_crafted(ACK), (80, 443)),
    "udp_sweep": _sweep(_udp, (40125, services.SNMP, services.NETBIOS, services.DNS, services.SSDP, 5683)),
    "worm": worm,
    "borrowed_address_scan": _under_other_addresses(has_decoys=False),
    "decoy_scan": _under_other_addresses(has_decoys=True),
    "translated_scan": translated_scan,
}
