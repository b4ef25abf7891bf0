"""Several honest DHCP servers or routers, and many honest clients, which resemble rogue servers and starvation."""

import numpy as np

from wardwatch.simulation import leasing
from wardwatch.simulation.conversations import come_up
from wardwatch.simulation.datagrams import announce, respond, udp
from wardwatch.simulation.leasing import Lease, Server, at_address, true_server
from wardwatch.simulation.messages import configuration as c
from wardwatch.simulation.timeline import from_capture_start
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import EMBEDDED, EVERYONE, Hosts, changed, link_local, packed
from wardwatch.simulation.wire.packets import REQUEST, join

_SELF_ASSIGNED = 0xA9FE0100  # 169.254.1.0


def _serve_together(ward: Ward, start: float, servers: list[Server], split: bool = False) -> None:
    """Each makes an offer, from a range of its own if the scope is `split`, and the client takes the first."""
    rng = ward.rng
    for time, client in leasing.arrivals(ward, start, 4):
        delayed = [server._replace(delay=rng.log(0.001, 1)) for server in servers]
        first, *others = sorted(delayed, key=lambda server: server.delay)
        lease = Lease(ward, time, client)
        lease.take(first)
        for other in others:
            lease.offer(other, ward.join() if split else client)


def dhcp_pair(ward: Ward, start: float) -> Hosts:
    """A second server hands out the same router and resolver, as a failover partner or from its half of the scope."""
    rng, partner = ward.rng, ward.join()
    servers = [true_server(ward), true_server(ward)._replace(host=partner)]
    _serve_together(ward, start, servers, split=rng.chance(0.5))
    if ward.settings.ipv6:
        client = ward.actor()
        transaction = leasing.solicit(ward, start, client)
        for number, server in enumerate(servers):
            leasing.serve_v6(ward, start + 0.003 * number, client, transaction, server, is_taken=not number)
    return partner


def dhcp_relays(ward: Ward, start: float) -> Hosts:
    """One relay, or two redundant ones, pass on the offers of one or two distant servers."""
    rng = ward.rng
    relays, hosts = join([ward.join(stack=EMBEDDED), ward.router])[: rng.pick(2, 1)], ward.routed(rng.pick(1, 2))
    lawful = true_server(ward)
    servers = [lawful._replace(host=host, relay=relay) for host in hosts[:, None] for relay in relays[:, None]]
    _serve_together(ward, start, servers)
    return relays


def central_dhcp(ward: Ward, start: float) -> Hosts:
    """A server on this link serves other subnets through their relays, and gives each its own router."""
    rng, host = ward.rng, ward.join()
    for _ in range(rng.count(2, 6)):
        subnet = ward.routed(1 + rng.count(1, 60))
        relay, addresses = subnet[:1], subnet["ip"][1:].tolist()
        options, via = Server(host, relay, ward.resolver).options(ward), int(relay["ip"][0])
        macs, numbers = ward.hosts_at(subnet["ip"][1:])["mac"].tolist(), rng.integers(0, 1 << 32, len(addresses))
        clients = list(zip(numbers.tolist(), macs, addresses, strict=True))
        times = rng.within(start, rng.log(5, ward.room(start)), len(clients))
        for step, (asks, replies) in enumerate(((c.DISCOVER, c.OFFER), (c.REQUEST, c.ACK))):
            wanted = [
                {c.WANTED_ADDRESS: packed(ip), c.SERVER_ID: options[c.SERVER_ID]} if step else {} for ip in addresses
            ]
            texts = [c.dhcp(asks, *client[:2], each, relay=via) for client, each in zip(clients, wanted, strict=True)]
            sent = udp(ward, times + 0.05 * step, relay, host, c.SERVER, texts, c.SERVER)
            respond(
                ward, sent, [c.dhcp(replies, number, mac, options, given=ip, relay=via) for number, mac, ip in clients]
            )
    return host


def pxe_proxy(ward: Ward, start: float) -> Hosts:
    """A boot server makes offers too, but with a file to load and no address."""
    rng, proxy, vendor = ward.rng, ward.join(), {c.VENDOR_CLASS: b"PXEClient"}
    options = vendor | {c.SERVER_ID: packed(int(proxy["ip"][0]))}
    for time, client in leasing.arrivals(ward, start, 4):
        lease = Lease(ward, time, client, ((c.VENDOR_CLASS, b"PXEClient:Arch:00007:UNDI:003016"),))
        ids, ip = (lease.transaction, int(client["mac"][0])), int(client["ip"][0])
        offer = c.dhcp(c.OFFER, *ids, options, broadcast=True)
        udp(ward, time + rng.log(0.001, 0.1), proxy, EVERYONE, c.CLIENT, offer, c.SERVER)
        request = c.dhcp(c.REQUEST, *ids, vendor, held=ip)
        asked = udp(ward, lease.take(true_server(ward)) + 1, client, proxy, c.PXE, request, c.CLIENT)
        respond(ward, asked, c.dhcp(c.ACK, *ids, options | {c.BOOT_FILE: b"boot.efi"}, held=ip))
    return proxy


@from_capture_start
def several_routers(ward: Ward, start: float) -> Hosts:
    others = ward.join(ward.rng.pick(1, 1, 2), EMBEDDED)
    leasing.keep_advertising(ward, ward.router, ward.settings.duration)
    leasing.keep_advertising(ward, others, ward.settings.duration, ward.rng.pick(0, c.LOW_PREFERENCE))
    return link_local(others)


@from_capture_start
def router_shutdown(ward: Ward, start: float) -> Hosts:
    """One of two routers says that it is leaving, and may come back after its maintenance."""
    rng, leaving = ward.rng, ward.join(stack=EMBEDDED)
    leasing.keep_advertising(ward, ward.router, ward.settings.duration)
    leasing.keep_advertising(ward, leaving, start + 2)
    leasing.advertise(ward, start + 2 + rng.log(0.01, 3) * np.arange(rng.integer(1, 4)), leaving, lifetime=0)
    if rng.chance(0.5):
        leasing.advertise(ward, rng.ticks(start + rng.log(30, 600), ward.room(start), rng.log(30, 600)), leaving)
    return link_local(leaving)


def power_cut(ward: Ward, start: float) -> Hosts:
    """The whole ward boots at once. Its DHCP server may take longer, and hosts then keep asking."""
    rng = ward.rng
    hosts = rng.sample(ward.devices, rng.count(30, 200))
    outage = rng.log(20, min(300, ward.room(start) / 2)) if rng.chance(0.5) else 0
    for time, host in zip(rng.within(start, rng.log(2, 90), len(hosts)), hosts.reshape(-1, 1), strict=True):
        tries = time + np.cumsum([0, 4, 8, 16, 32, 64, 64, 64, 64]) + rng.generator.uniform(0, 1, 9)
        unanswered = tries[tries < start + outage]
        text = c.dhcp(c.DISCOVER, rng.integer(0, 1 << 32), int(host["mac"][0]), leasing.client_options(host))
        if len(unanswered):
            leasing.broadcast(ward, unanswered, host, text)
        if len(unanswered) > 3 and rng.chance(0.4):
            address = _SELF_ASSIGNED + rng.integer(0, 0xFE00)
            leasing.probe(ward, unanswered[3] + 1 + np.arange(3), changed(host, ip=address))
        up = come_up(ward, tries[len(unanswered)], host)
        if ward.settings.ipv6:
            leasing.probe(ward, time, link_local(host))
            leasing.serve_v6(ward, up, host, leasing.solicit(ward, up, host), true_server(ward), is_taken=True)
    return hosts


def duplicate_address(ward: Ward, start: float) -> Hosts:
    """A new host tries an address that another really has. It gets another, or is set by hand and tries again."""
    rng, holder, newcomer = ward.rng, ward.actor(), ward.join()
    clashing, way = at_address(newcomer, holder), rng.pick("leased", "by hand", "by hand over IPv6")
    if way == "leased":
        lease = Lease(ward, start, clashing)
        times = np.array([lease.take(true_server(ward)) + 0.05])
        lease.request(true_server(ward), c.DECLINE, wait=0.2)
        come_up(ward, start + 10, newcomer)
    else:
        times = rng.ticks(start, ward.room(start), rng.log(5, 300), most=rng.count(1, 20))
        clashing, holder = (ward.v6(clashing), ward.v6(holder)) if "IPv6" in way else (clashing, holder)
    leasing.probe(ward, times, clashing)
    leasing.defend(ward, times + holder["delay"], clashing, holder)
    if rng.chance(0.3):
        announce(ward, times + 0.01, holder, REQUEST)
    return join([holder, newcomer])


LOOKALIKES = (
    dhcp_pair,
    dhcp_relays,
    central_dhcp,
    pxe_proxy,
    several_routers,
    router_shutdown,
    power_cut,
    duplicate_address,
)
