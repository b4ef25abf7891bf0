"""Floods, with the habits of hping3, Mirai and mqtt-malaria."""

import numpy as np

from wardwatch.incidents import NOBODY
from wardwatch.simulation import tcp
from wardwatch.simulation.conversations import open_mqtt
from wardwatch.simulation.datagrams import echo, ping, rate_limited, report, udp
from wardwatch.simulation.messages import mqtt, services, web
from wardwatch.simulation.ward import Actors, Ward, per_second, without
from wardwatch.simulation.wire.addresses import ALL_NODES, GROUP_BIT, Array, Hosts, changed, group, ips, is_v6, on_link
from wardwatch.simulation.wire.packets import (
    ACK,
    FIN,
    LINUX_OPTIONS,
    MORE_FRAGMENTS,
    MSS_OPTION,
    NO_OPTIONS,
    PSH,
    RST,
    SYN,
    UDP,
    URG,
    Packets,
    build,
    where,
)
from wardwatch.simulation.wire.payloads import Padded, Text

_SERVICE_PORTS = (80, 443, 1883, 22, 8080, 104, 2575, 53)


class _Flood:
    """Who floods whom and when. `floor` is the lowest rate that ordinary traffic of this kind does not reach."""

    def __init__(
        self,
        ward: Ward,
        start: float,
        floor: float,
        *,
        top: float = 1e6,
        cost: float = 1,
        forged_floor: float | None = 50,
        v6: bool = True,
        botnet: bool = True,
    ) -> None:
        rng = ward.rng
        self.ward = ward
        attacker, self.victim = ward.pair(ward.broker, v6)
        origin = rng.pick("one", "one", "botnet" if botnet else "one", "forged" if forged_floor else "one")
        self.forged = origin == "forged"
        floor = forged_floor if self.forged and forged_floor else floor
        # Scripts and small devices manage only low rates, which is also where the line to busy traffic must be found.
        self.rate = rng.log(floor, min(top, 20_000 if rng.plain else rng.pick(top, 15 * floor)))
        most = ward.settings.flood_packets / cost
        least = min(most, max(200 / cost**0.5, 8 * floor, self.rate * 0.02))
        self.count = rng.count(least, min(most, self.rate * min(300, 0.9 * ward.room(start))))
        self.times = rng.times(start, self.count, self.rate)
        if origin == "botnet":
            bots = rng.count(3, 200) if on_link(self.victim) and rng.chance(0.7) else 0
            attacker = self._as_victim(ward.outside(bots) if bots else ward.actors(rng.count(2, 6)))
        self.attackers = () if self.forged else ips(attacker)
        self.sources = rng.choices(attacker, self.count)
        if self.forged:
            addresses = self._as_victim(ward.outside(rng.pick(self.count, self.count, rng.count(50, self.count))))
            self.sources = changed(attacker, ip=np.resize(addresses["ip"], self.count), hop=0)
        # A victim that is overwhelmed answers only a part.
        share = 0 if rng.chance(0.35) else min(1, rng.log(2000, 200_000) / self.rate)
        self.answered = rng.chances(share, self.count)
        self.detail = f"{per_second(self.rate)}, {self.count / self.rate:.2g} s, {origin}"

    def _as_victim(self, hosts: Hosts) -> Hosts:
        return self.ward.v6(hosts) if is_v6(self.victim) else hosts

    def sports(self) -> Array:
        rng = self.ward.rng
        rising = (rng.integer(1024, 3000) + np.arange(self.count)) & 0xFFFF
        return rng.pick(rising, rng.integers(1024, 1 << 16, self.count), self.ward.ports().repeat(self.count))

    def route(self, replies: Packets) -> None:
        """Replies to forged addresses leave through the router, whoever sent the flood."""
        if self.forged:
            replies["dst"]["mac"] = self.ward.router["mac"]
            replies["copies"] = on_link(self.victim)

    def actors(self) -> Actors:
        return Actors(self.attackers, ips(self.victim), self.detail)


def _filling(ward: Ward, length: int) -> Padded:
    return ward.rng.pick(Padded(b"", length, "zeros"), Padded(b"", length, "constant"), Padded(b"", length))


def syn_flood(ward: Ward, start: float) -> Actors:
    rng, flood = ward.rng, _Flood(ward, start, 50)
    fields = {
        "sport": flood.sports(),
        "dport": rng.pick(*_SERVICE_PORTS),
        "options": rng.pick(NO_OPTIONS, MSS_OPTION, LINUX_OPTIONS),
        "payload": ward.store(_filling(ward, rng.count(8, 1200) if rng.chance(0.2) else 0), flood.count),
    }
    syns = where(tcp.crafted(ward, flood.times, flood.sources, flood.victim, SYN, **fields), flood.answered)
    listens = rng.chance(0.7)
    replies = tcp.accept(ward, syns) if listens else tcp.reset(ward, syns)
    flood.route(replies)
    if listens and not flood.forged and rng.chance(0.5):
        tcp.reset(ward, replies)["answer"] = False  # the attacker's kernel knows nothing of these connections
    return flood.actors()


def short_flood(ward: Ward, start: float) -> Actors:
    """A burst of SYNs, each from another forged source."""
    rng, attacker, victim = ward.rng, ward.anyone(), ward.actor()
    count, rate = rng.count(100, 400), rng.log(500, 50_000)
    sources = changed(attacker, ip=ward.outside(count)["ip"], hop=0)
    fields = {"sport": ward.ports(count), "dport": rng.pick(*_SERVICE_PORTS)}
    syns = tcp.crafted(ward, rng.times(start, count, rate), sources, victim, SYN, **fields)
    tcp.accept(ward, where(syns, rng.chance(0.6)))["dst"]["mac"] = ward.router["mac"]
    return Actors((), ips(victim), f"{per_second(rate)}, {count} sources")


def few_flows_flood(ward: Ward, start: float) -> Actors:
    """SYNs or datagrams that nobody answers, from a few ports."""
    rng, is_udp = ward.rng, ward.rng.chance(0.45)
    flood = _Flood(ward, start, 1500 if is_udp else 300, top=20_000, forged_floor=None, botnet=False)
    fields = {"sport": rng.choices(ward.ports(rng.count(1, 8)), flood.count), "dport": rng.pick(*_SERVICE_PORTS)}
    if is_udp:
        text = Padded(b"", rng.count(1, 1400), "constant")
        udp(ward, flood.times, flood.sources, flood.victim, rng.count(53, 65_000), text, fields["sport"])
    else:
        tcp.crafted(ward, flood.times, flood.sources, flood.victim, SYN, **fields)
    return flood.actors()


def mac_flood(ward: Ward, start: float) -> Actors:
    """Frames from and to made-up MACs and addresses, which fill a switch's table."""
    rng = ward.rng
    count, rate = rng.pace((4000, 8000), (50, 20_000), ward.room(start))
    src, dst = (
        changed(ward.outside(count), mac=rng.integers(0, 1 << 47, count) & ~GROUP_BIT, hop=0, ttl=64) for _ in range(2)
    )
    tcp.crafted(ward, rng.times(start, count, rate), src, dst, SYN, sport=ward.ports(count), dport=ward.ports(count))
    return Actors((), (NOBODY,), f"{per_second(rate)}, {count} MACs")


def tcp_flood(ward: Ward, start: float) -> Actors:
    rng, flood = ward.rng, _Flood(ward, start, 150)
    flags = rng.pick(ACK, ACK, PSH | ACK, RST, RST | FIN, FIN, 0, FIN | PSH | URG, SYN | FIN, SYN | ACK)
    fields = {
        "sport": flood.sports(),
        "dport": rng.pick(*_SERVICE_PORTS),
        "payload": ward.store(_filling(ward, rng.count(8, 1400) if rng.chance(0.4) else 0), flood.count),
    }
    if rng.chance(0.25):
        fields |= {"seq": rng.integer(0, 1 << 32), "ack": rng.integer(1, 1 << 32) * (flags & ACK > 0)}
    segments = tcp.crafted(ward, flood.times, flood.sources, flood.victim, flags, **fields)
    flood.route(tcp.reset(ward, where(segments, flood.answered)))
    return flood.actors()


def udp_flood(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    text = _filling(ward, rng.pick(512, 0, rng.count(1, 1400), rng.count(1, 1400)))
    scatters, hops = rng.chance(0.3), rng.chance(0.55)
    # One flow of changing payloads is what a video stream looks like, so only its rate can make it a flood.
    streams = text.fill == "random" and text.length and not scatters and not hops
    flood = _Flood(ward, start, 8000 if streams else 300)
    ports = rng.integers(1, 1 << 16, flood.count) if scatters else rng.pick(80, 53, 5683, rng.count(1024, 65_000))
    sports = rng.integers(1024, 1 << 16, flood.count) if hops else ward.ports()
    datagrams = udp(ward, flood.times, flood.sources, flood.victim, ports, text, sports)
    limited = rate_limited(flood.times) if rng.chance(0.7) else True
    flood.route(report(ward, datagrams, flood.answered & limited))
    return flood.actors()


def fragment_flood(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    pieces, size = rng.count(2, 44), rng.pick(1480, 1480, 8 * rng.count(2, 180))
    flood = _Flood(ward, start, 300, v6=False)
    datagram, piece = np.divmod(np.arange(flood.count), pieces)
    more = (piece < pieces - 1) | rng.chance(0.3)  # datagrams that never end fill the reassembly queue
    fields = {
        "fragment": piece * size // 8 | more * MORE_FRAGMENTS,
        "ip_id": (rng.integer(0, 1 << 16) + datagram) & 0xFFFF,
        "payload": ward.store(Padded(b"", size - 8 * (piece == 0), _filling(ward, 0).fill)),
        "seq": pieces * size - 8,
        "sport": flood.sports()[datagram],
        "dport": rng.count(1024, 65_000),
    }
    ward.add(build(flood.times, flood.sources.take(datagram), flood.victim, UDP, **fields))
    return flood.actors()


def icmp_flood(ward: Ward, start: float) -> Actors:
    flood = _Flood(ward, start, 100)
    size = ward.rng.pick(0, 56, ward.rng.count(8, 1400))
    requests = ping(ward, flood.times, flood.sources, flood.victim, False, size)
    flood.route(echo(ward, where(requests, flood.answered)))
    return flood.actors()


def smurf(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    amplifiers = rng.sample(ward.residents, rng.count(2, 60) if rng.chance(0.75) else 0)
    attacker, victim, crowd = ward.actor(), ward.actor(), rng.pick(ward.broadcast, ward.broadcast, group("224.0.0.1"))
    if rng.chance(0.2):
        victim, crowd, amplifiers = ward.v6(victim), ALL_NODES, ward.v6(amplifiers)
    amplifiers = without(amplifiers, victim)
    rate, most = rng.log(50, 1e5 / (1 + len(amplifiers))), ward.settings.flood_packets / (1 + len(amplifiers))
    count = rng.count(min(150, most), min(most, rate * 0.9 * ward.room(start)))
    forged = changed(victim, mac=attacker["mac"], hop=0)
    requests = ping(ward, rng.times(start, count, rate), forged, crowd, False, rng.pick(0, 56, 1000))
    heard = requests.repeat(len(amplifiers))
    heard["src"], heard["dst"] = victim, np.resize(amplifiers, len(heard))
    echo(ward, heard)["answer"] = False
    return Actors((), ips(victim, crowd), f"{per_second(rate)}, {len(amplifiers)} amplifiers")


def reflection(ward: Ward, start: float) -> Actors:
    """Only the replies reach the ward: the forged requests were sent elsewhere."""
    rng, victim = ward.rng, ward.actor()
    rate = rng.log(100, 1e6)
    most = min(ward.settings.flood_packets, rate * 0.9 * ward.room(start))
    count = rng.count(min(most, max(300, rate * 0.02)), most)
    times, reflectors = rng.times(start, count, rate), rng.choices(ward.outside(rng.count(8, 5000)), count)
    ports = rng.pick(rng.integers(1024, 1 << 16, count), ward.ports(), np.array([80]))
    replies: dict[int, Text] = {
        services.DNS: services.dns(rng, 1, rng.count(10, 80))[1],
        services.NTP: services.NTP_MONITOR_LIST,
        services.SNMP: services.snmp(rng, 1, rng.count(10, 60))[1],
        services.SSDP: services.SSDP_FOUND,
    }
    service, reacts = rng.pick(*replies, 443), rng.chance(0.5)
    if service in replies:
        reflected = udp(ward, times, reflectors, victim, ports, replies[service], service)
        report(ward, reflected, rate_limited(times) & reacts)
    else:
        fields = {"sport": service, "dport": ports, "options": MSS_OPTION}
        tcp.reset(ward, where(tcp.crafted(ward, times, reflectors, victim, SYN | ACK, **fields), reacts))
    return Actors((), ips(victim), f"{per_second(rate)}, from port {service}")


def connection_flood(ward: Ward, start: float) -> Actors:
    rng, flood = ward.rng, _Flood(ward, start, 250, top=20_000, cost=9, forged_floor=None)
    asks = rng.chance(0.5)
    link = tcp.Connections(ward, flood.times, flood.sources, flood.victim, 80 if asks else rng.pick(*_SERVICE_PORTS))
    if asks:
        is_served = rng.chances(rng.log(0.01, 0.4), len(link))  # the server is overwhelmed
        reply = web.response(rng.count(50, 1200))
        link.send(web.request(b"/"), reply, think=rng.log(0.0005, 0.2), on=np.flatnonzero(is_served))
        link.send(web.request(b"/"), on=np.flatnonzero(~is_served))
    rng.pick(link.close, link.abort)()
    return flood.actors()


def mqtt_connect_flood(ward: Ward, start: float) -> Actors:
    rng, flood = ward.rng, _Flood(ward, start, 40, top=20_000, cost=10, forged_floor=None)
    version = mqtt.draw_version(rng)
    link = tcp.Connections(ward, flood.times, flood.sources, flood.victim, mqtt.PORT)
    replies = *[mqtt.connack(version)] * 3, mqtt.unavailable(version), b""
    link.send(mqtt.connects(rng, version, len(link)), rng.pick(*replies))
    ending = rng.pick("disconnect", "close", "abort", "hold")
    if ending == "disconnect":
        link.send(mqtt.DISCONNECT)
    if ending == "abort":
        link.abort()
    else:
        link.close(at=flood.times[-1] if ending == "hold" else start)
    return flood.actors()


def _publishers(ward: Ward, start: float, flood: _Flood, version: int) -> tuple[tcp.Connections, Array]:
    """The flood's connections, and the one that carries each message."""
    count = ward.rng.pick(1, ward.rng.count(1, min(100, flood.count / 20)))
    link = open_mqtt(ward, ward.rng.within(start, 0.01, count), flood.sources[:1], flood.victim, version)
    return link, np.arange(flood.count) % len(link)


def mqtt_publish_flood(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    version, qos, per_segment = mqtt.draw_version(rng), rng.pick(0, 0, 1), rng.pick(1, 1, rng.count(2, 20))
    flood = _Flood(
        ward, start, 400 / per_segment**0.5, top=50_000, cost=2 + per_segment, forged_floor=None, botnet=False
    )
    link, on = _publishers(ward, start, flood, version)
    if flood.rate / len(link) * (flood.sources["delay"].max() + flood.victim["delay"][0]) >= 0.5:
        qos = 0  # waiting for each acknowledgement would hold the rate down
    messages, acks = mqtt.readings(rng, version, flood.count * per_segment, qos)
    acks = acks if isinstance(acks, bytes) else acks.reshape(flood.count, -1)
    link.send(messages.reshape(flood.count, -1), acks, at=flood.times, on=on)
    link.close()
    return flood.actors()._replace(detail=f"{flood.detail}, {per_segment} to a segment")


def mqtt_large_flood(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    version, length = mqtt.draw_version(rng), rng.count(1000, 1_000_000)
    floor = max(3, min(200, 2e6 / length))
    flood = _Flood(ward, start, floor, top=1e8 / length, cost=2 + length / 1000, forged_floor=None, botnet=False)
    link, on = _publishers(ward, start, flood, version)
    link.send(mqtt.blob(version, length), at=flood.times, on=on)
    link.close()
    return flood.actors()._replace(detail=f"{flood.detail}, {length} bytes each")


VARIANTS = {
    variant.__name__: variant
    for variant in (
        syn_flood,
        tcp_flood,
        udp_flood,
        fragment_flood,
        icmp_flood,
        smurf,
        reflection,
        connection_flood,
        mqtt_connect_flood,
        mqtt_publish_flood,
        mqtt_large_flood,
        short_flood,
        few_flows_flood,
        mac_flood,
    )
}
