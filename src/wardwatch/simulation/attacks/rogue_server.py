"""False DHCP servers and IPv6 routers, and attacks that keep hosts from getting an address."""

from collections.abc import Callable

from wardwatch.simulation import leasing
from wardwatch.simulation.datagrams import udp
from wardwatch.simulation.leasing import Lease, Server, true_server
from wardwatch.simulation.messages import configuration as c
from wardwatch.simulation.timeline import from_capture_start
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import (
    ALL_NODES,
    EVERYONE,
    GROUP_BIT,
    Array,
    Hosts,
    changed,
    ips,
    link_local,
    macs,
)
from wardwatch.simulation.wire.packets import join


def rogue_dhcp(ward: Ward, start: float) -> Actors:
    rng, attacker, lawful = ward.rng, ward.actor(), true_server(ward)
    false = rng.pick("router and resolver", "router", "resolver")
    resolver = rng.pick(attacker, attacker, ward.outside()) if "resolver" in false else ward.resolver
    extra = ((c.PROXY_SCRIPT, b"http://wpad/wpad.dat"),) if rng.chance(0.2) else ()
    rogue = Server(attacker, attacker if "router" in false else ward.router, resolver, extra=extra)
    clients, wins = leasing.arrivals(ward, start, 6), rng.pick(0.9, 1.0, 0.5)
    for time, client in clients:
        is_first = rng.chance(wins)
        quick = rogue._replace(delay=lawful.delay * (rng.log(0.05, 0.4) if is_first else rng.log(2, 20)))
        with ward.timeline.aside():
            lease = Lease(ward, time, client)
            (lease.offer if is_first else lease.take)(lawful)
        (lease.take if is_first else lease.offer)(quick)
    victims = ips(*(client for _, client in clients), ward.router, EVERYONE)
    return Actors(macs(attacker), victims, f"{len(clients)} clients, a false {false}")


def rogue_dhcp_v6(ward: Ward, start: float) -> Actors:
    """Windows solicits even on a link that has no IPv6, and there the attacker is the only server."""
    rng, attacker = ward.rng, ward.actor()
    rogue, is_alone = Server(attacker, attacker, attacker, rng.log(5e-4, 0.05)), rng.chance(0.3)
    clients = leasing.arrivals(ward, start, 6)
    for time, client in clients:
        is_taken = is_alone or rng.chance(0.8)
        with ward.timeline.aside():
            transaction = leasing.solicit(ward, time, client)
            if not is_alone:
                leasing.serve_v6(ward, time, client, transaction, true_server(ward), not is_taken)
        leasing.serve_v6(ward, time, client, transaction, rogue, is_taken)
    victims = link_local(join([*(client for _, client in clients), ward.router]))
    return Actors(
        macs(attacker), ips(victims), f"{len(clients)} clients, {'the only' if is_alone else 'a second'} server"
    )


def _advertisement_times(ward: Ward, start: float) -> Array:
    rng, room = ward.rng, ward.room(start)
    return rng.ticks(start, rng.log(5, min(1800, room * 0.8)), rng.log(1, 200), most=300)


@from_capture_start
def rogue_router(ward: Ward, start: float) -> Actors:
    rng, attacker, times = ward.rng, ward.actor(), _advertisement_times(ward, start)
    is_alone = not ward.settings.ipv6 and rng.chance(0.2)
    if not is_alone:
        with ward.timeline.aside():
            leasing.keep_advertising(ward, ward.router, ward.settings.duration)
    own_prefix = rng.pick(b"\x20\x01\x0d\xb8", b"\xfd\x66\x00\x01") + rng.generator.bytes(4)
    prefixes = rng.pick([own_prefix], [own_prefix], [leasing.link_prefix(ward)], [])
    flags, resolver = rng.pick(c.HIGH_PREFERENCE, c.HIGH_PREFERENCE, 0), attacker if rng.chance(0.5) else None
    leasing.advertise(ward, times, attacker, rng.pick(1800, 9000, 300), flags, prefixes, resolver)
    traits = [
        "the only router" if is_alone else "a second router",
        *["preferred"] * bool(flags),
        *["its own prefix"] * (own_prefix in prefixes),
        *["as resolver"] * (resolver is not None),
    ]
    victims = ips(ALL_NODES, link_local(ward.router))
    return Actors(macs(attacker), victims, f"{len(times)} advertisements, {', '.join(traits)}")


@from_capture_start
def router_cancelling(ward: Ward, start: float) -> Actors:
    """Advertisements in the true router's name say that it is no router any more."""
    attacker, times = ward.actor(), _advertisement_times(ward, start)
    with ward.timeline.aside():
        leasing.keep_advertising(ward, ward.router, ward.settings.duration)
    posing = changed(ward.router, mac=attacker["mac"])
    leasing.advertise(ward, times, posing, lifetime=0, prefixes=ward.rng.pick(None, []))
    return Actors(macs(attacker), ips(ALL_NODES, link_local(ward.router)), f"{len(times)} advertisements")


class _Starvation:
    """Requests under many names. They come from as many MACs, or from the attacker's own."""

    def __init__(self, ward: Ward, start: float) -> None:
        rng, self.attacker = ward.rng, ward.actor()
        count, rate = rng.pace((50, 2000), (0.05, 2000), ward.room(start) * 0.9)
        self.times, self.transactions = rng.times(start, count, rate), rng.integers(0, 1 << 32, count).tolist()
        self.ids = (rng.integers(1, 1 << 48, count) & ~GROUP_BIT).tolist()
        self.hides, self.takes = rng.chance(0.5), rng.chance(0.6)
        self.senders = changed(self.attacker, mac=self.ids if self.hides else self.attacker["mac"].repeat(count))
        # The server answers until its pool is used up.
        self.served = min(count, ward.network.num_addresses - 3, rng.count(20, 1000))
        self.detail = f"{per_second(rate)}, {count} clients, {'random MACs' if self.hides else 'one MAC'}"

    def actors(self, *victims: Hosts) -> Actors:
        return Actors(() if self.hides else macs(self.attacker), ips(*victims), self.detail)


def dhcp_starvation(ward: Ward, start: float) -> Actors:
    attack, settings = _Starvation(ward, start), true_server(ward).options(ward)
    by_client_id = not attack.hides and ward.rng.chance(0.5)
    first = int(ward.network.network_address) + 2

    def messages(kind: int, count: int) -> list[bytes]:
        texts = []
        for number, name in enumerate(attack.ids[:count]):
            is_reply, address = kind in (c.OFFER, c.ACK), first + number
            options = {c.CLIENT_ID: b"\x01" + name.to_bytes(6)} if by_client_id else {}
            if kind == c.REQUEST:
                options |= {c.WANTED_ADDRESS: address.to_bytes(4), c.SERVER_ID: settings[c.SERVER_ID]}
            mac, options = (
                int(attack.attacker["mac"][0]) if by_client_id else name,
                options | settings if is_reply else options,
            )
            texts.append(
                c.dhcp(kind, attack.transactions[number], mac, options, given=address * is_reply, broadcast=True)
            )
        return texts

    for step, (asks, replies) in enumerate([(c.DISCOVER, c.OFFER), (c.REQUEST, c.ACK)][: 1 + attack.takes]):
        count, times = attack.served if step else len(attack.ids), attack.times + 0.01 * step
        leasing.broadcast(ward, times[:count], attack.senders[:count], messages(asks, count))
        texts = messages(replies, attack.served)
        udp(ward, times[: attack.served] + 0.005, ward.router, EVERYONE, c.CLIENT, texts, c.SERVER)
    return attack.actors(ward.router, EVERYONE)


def dhcp_v6_starvation(ward: Ward, start: float) -> Actors:
    attack, server = _Starvation(ward, start), link_local(ward.router)
    senders = attack.senders
    senders = changed(link_local(changed(senders, ip=senders["mac"]) if attack.hides else senders), ttl=1, hop=0)
    first, server_id = int(ward.v6(ward.router)["ip"][0]) + (1 << 40), int(server["mac"][0])
    resolvers = ward.v6(ward.resolver)["ip"].tolist()
    addresses = [(first + number) * (number < attack.served) for number in range(len(senders))]
    for step, (asks, replies) in enumerate([(c.SOLICIT, c.ADVERTISE), (c.REQUEST_V6, c.REPLY)][: 1 + attack.takes]):
        count = attack.served if step else len(senders)
        times, clients = attack.times[:count] + 0.01 * step, senders[:count]
        rows = list(zip(attack.transactions, attack.ids, addresses, strict=True))[:count]
        texts = [c.dhcp_v6(asks, number + step, name, server_id * step, ip * step) for number, name, ip in rows]
        udp(ward, times, clients, leasing.DHCP_SERVERS_V6, c.SERVER_V6, texts, c.CLIENT_V6)
        texts = [c.dhcp_v6(replies, number + step, name, server_id, ip, resolvers) for number, name, ip in rows]
        udp(ward, times + 0.005, server, clients, c.CLIENT_V6, texts, c.SERVER_V6)["answer"] = True
    return attack.actors(server, leasing.DHCP_SERVERS_V6)


def _address_denial(v6: bool) -> Callable[[Ward, float], Actors]:
    def deny(ward: Ward, start: float) -> Actors:
        """Whichever address a new host tries, the attacker says that it is taken."""
        rng, attacker, server = ward.rng, ward.actor(), true_server(ward)
        delay, pause, tried = rng.log(2e-4, 0.05), rng.log(1, 3) if v6 else rng.log(10, 15), []
        for time, host in leasing.arrivals(ward, start, 4):
            count = rng.count(3, 12 if v6 else 5)
            if v6:
                addresses = ward.v6(leasing.at_address(host, changed(host, ip=rng.integers(1 << 40, 1 << 56, count))))
            else:
                addresses = leasing.at_address(host, ward.join(count))
            for number, address in enumerate(addresses.reshape(-1, 1)):
                at = time + number * pause + 0.1
                with ward.timeline.aside():
                    if not v6:
                        lease = Lease(ward, at - 0.1, address)
                        lease.take(server)
                        lease.request(server, c.DECLINE, wait=0.2)
                    leasing.probe(ward, at, address)
                leasing.defend(ward, at + delay, address, attacker)
            tried.append(addresses)
        return Actors(macs(attacker), ips(*tried), f"{sum(map(len, tried))} addresses of {len(tried)} hosts")

    return deny


VARIANTS = {
    "rogue_dhcp": rogue_dhcp,
    "rogue_dhcp_v6": rogue_dhcp_v6,
    "rogue_router": rogue_router,
    "router_cancelling": router_cancelling,
    "dhcp_starvation": dhcp_starvation,
    "dhcp_v6_starvation": dhcp_v6_starvation,
    "address_denial": _address_denial(v6=False),
    "address_denial_v6": _address_denial(v6=True),
}
