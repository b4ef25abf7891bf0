"""Connections opened and held until a service has none left."""

import numpy as np

from wardwatch.simulation.messages import dicom, hl7, mqtt, web
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import Array, Hosts, ips
from wardwatch.simulation.wire.packets import ACK, Packets, where


class _Holding:
    def __init__(self, ward: Ward, start: float, port: int, usual: Hosts, least: int = 50) -> None:
        rng, room = ward.rng, ward.room(start)
        self.ward = ward
        self.attacker, self.victim = ward.pair(usual)
        count, self.rate = rng.pace((least, 2000), (0.5, 3000), room / 2)
        times = rng.times(start, count, self.rate)
        self.link = Connections(ward, times, self.attacker, self.victim, port)
        self.end = times[-1] + rng.log(min(20, room / 2), min(900, room / 2))

    def keep_alives(self) -> tuple[Array, Array]:
        """The times and connections of the scraps that keep the server waiting."""
        opened, rng = self.link.now, self.ward.rng
        length = self.end - opened.min()
        period = max(rng.log(1, 30), length * len(opened) / 8000)
        rounds = period * np.arange(1, length / period + 1)[:, None]
        # slowloris goes round all its sockets at once; slowhttptest keeps a timer for each.
        times = rounds + (opened.min() + np.arange(len(opened)) * 5e-5 if rng.chance(0.5) else opened)
        due = (times > opened) & (times < self.end)
        return times[due], np.nonzero(due)[1]

    def finish(self) -> Actors:
        self.ward.rng.pick(self.link.close, self.link.abort)(at=self.end + np.arange(len(self.link)) * 5e-5)
        return Actors(ips(self.attacker), ips(self.victim), f"{per_second(self.rate)}, {len(self.link)} connections")


def _web_holding(ward: Ward, start: float) -> _Holding:
    return _Holding(ward, start, ward.rng.pick(80, 80, 8080), ward.gateway)


def slowloris(ward: Ward, start: float) -> Actors:
    holding = _web_holding(ward, start)
    head = web.request(b"/?%d" % ward.rng.count(1, 2000)).removesuffix(b"\r\n")
    for part in ward.rng.pick([head], head.splitlines(keepends=True)):
        holding.link.send(part)
    times, on = holding.keep_alives()
    holding.link.send([b"X-a: %d\r\n" % number for number in ward.rng.integers(1, 5000, len(on))], at=times, on=on)
    return holding.finish()


def slow_post(ward: Ward, start: float) -> Actors:
    holding = _web_holding(ward, start)
    holding.link.send(web.request(b"/form", b"POST", b"Content-Length: 1000000\r\n"))
    times, on = holding.keep_alives()
    holding.link.send(b"a" * ward.rng.count(1, 30), at=times, on=on)
    return holding.finish()


def slow_read(ward: Ward, start: float) -> Actors:
    holding = _web_holding(ward, start)
    window = ward.rng.count(100, 1100)
    opening = holding.link.send(web.request(b"/image"), web.response(5_000_000)._replace(length=window))
    _shut_window(opening)
    times, on = holding.keep_alives()
    # The server asks again and again whether the window has opened, with an empty segment one byte back.
    last_acks = where(opening, ~opening["answer"] & (opening["kind"] == ACK))
    replies, probes = last_acks.take(on), where(opening, opening["answer"] & (opening["kind"] != ACK)).take(on)
    probes["time"], probes["kind"], probes["seq"], probes["payload"] = times, ACK, replies["ack"] - 1, 0
    replies["time"] = times + replies["src"]["delay"]
    ward.add(probes)
    ward.add(replies)
    return holding.finish()


def _shut_window(packets: Packets) -> None:
    packets["window"][~packets["answer"] & (packets["kind"] == ACK)] = 0


def slowite(ward: Ward, start: float) -> Actors:
    """Each connection is a proper MQTT client, so it takes more of them than a gateway holds."""
    holding, version = _Holding(ward, start, mqtt.PORT, ward.broker, least=80), mqtt.draw_version(ward.rng)
    keep_alive = ward.rng.pick(65_535, 65_535, 3600, 600)
    holding.link.send(mqtt.connects(ward.rng, version, len(holding.link), keep_alive), mqtt.connack(version))
    return holding.finish()


def idle_connections(ward: Ward, start: float) -> Actors:
    rng = ward.rng
    port, usual, opening = rng.pick(
        (rng.pick(*dicom.PORTS), ward.archive, dicom.ASSOCIATE[:40]),
        (hl7.PORT, ward.gateway, hl7.START + b"MSH|^~\\&|"),
        (rng.pick(443, 8883), ward.gateway, web.client_hello(rng, 1)[0, :30].tobytes()),
        (mqtt.PORT, ward.broker, mqtt.connect(4, 0)[:6]),
    )
    holding = _Holding(ward, start, port, usual)
    if rng.chance(0.4):
        holding.link.send(opening)
    return holding.finish()


def sudden_holding(ward: Ward, start: float) -> Actors:
    """Hundreds of connections within a second or two, which are then held without a word."""
    rng, (attacker, victim) = ward.rng, ward.pair()
    count, length = rng.count(150, 500), rng.log(10, min(300, ward.room(start) / 2))
    link = Connections(ward, rng.within(start, rng.log(0.1, 2), count), attacker, victim, rng.pick(80, hl7.PORT, 104))
    link.close(at=start + length, by_server=rng.chance(0.3))
    return Actors(ips(attacker), ips(victim), f"{count} connections for {length:.0f} s")


VARIANTS = {
    variant.__name__: variant
    for variant in (slowloris, slow_post, slow_read, slowite, idle_connections, sudden_holding)
}
