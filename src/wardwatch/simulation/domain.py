"""The ward's Windows domain: a controller on the link, and another and a file server on the campus.

Each habit is made for all workstations at once, so that many cost little.
"""

from collections.abc import Callable
from functools import partial

from wardwatch.protocols.rpc import DIRECTORY
from wardwatch.simulation import remoting
from wardwatch.simulation.messages import kerberos, ldap, rpc
from wardwatch.simulation.remoting import Session
from wardwatch.simulation.rng import Rng
from wardwatch.simulation.tcp import Connections, Seconds
from wardwatch.simulation.timeline import Recurring
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import WINDOWS, Array, Hosts
from wardwatch.simulation.wire.packets import join

_TEXT = b"Handover notes for the simulated ward.\r\n"


def start_domain(ward: Ward, workstations: Hosts) -> None:
    ward = ward.branch(Rng(ward.settings.seed, "domain"), ward.unused)
    remote, files = ward.routed(2).reshape(2, 1)
    controllers = join([ward.hosts_at(ward.controller_address, WINDOWS), remote])

    def in_turn(period: float, hosts: Hosts, packets: int, act: Callable[[Array, Array], object]) -> None:
        step = period / ward.settings.activity / len(hosts)
        first = step * ward.rng.generator.random()

        def play(times: Array) -> None:
            act(times, ((times - first) / step + 0.5).astype(int) % len(hosts))

        ward.timeline.recurring.append(Recurring(first, step, packets, play))

    def by_members(act: Callable[[Array, Hosts, Hosts], object]) -> Callable[[Array, Array], object]:
        return lambda times, who: act(times, workstations[who], controllers[who % 2])

    # As in the rest of the routine, each habit recurs within a learning period.
    in_turn(900, workstations, 150, by_members(partial(log_on, ward)))
    in_turn(600, workstations, 35, lambda times, who: use_drive(ward, times, workstations[who], files))
    in_turn(900, controllers, 15, lambda times, who: replicate(ward, times, controllers[who], controllers[1 - who]))


def log_on(ward: Ward, times: Array, members: Hosts, controllers: Hosts) -> None:
    """Tickets, the secure channel, a look-up of the account's name, a search, and group policy."""
    accounts, sealed = [b"staff%d" % (ip & 0xFFFF) for ip in members["ip"].tolist()], ward.rng.generator.bytes
    exchanges: list[Callable[[bytes], tuple[bytes, bytes]]] = [
        lambda name: (kerberos.as_request(name), kerberos.error(kerberos.PREAUTH_REQUIRED)),
        lambda name: (kerberos.as_request(name, sealed(56)), kerberos.as_reply(name, sealed(900))),
        lambda name: (
            kerberos.tgs_request(remoting.MEMBER_SERVICE, sealed(900)),
            kerberos.tgs_reply(name, remoting.MEMBER_SERVICE, sealed(900)),
        ),
    ]
    for exchange in exchanges:
        link = Connections(ward, times, members, controllers, kerberos.PORT)
        requests, replies = ([*map(kerberos.over_tcp, side)] for side in zip(*map(exchange, accounts), strict=True))
        link.send(requests, replies, think=0.002)
        link.close()
        times = link.now + 0.01
    uses = (rpc.NETLOGON, [21, 29]), (DIRECTORY, [0, 12, 1])
    remoting.call(ward, times, members, controllers, *uses, service=remoting.MEMBER_SERVICE)
    link = Connections(ward, times + 0.2, members, controllers, ldap.PORT)
    link.send(ldap.sasl_bind(remoting.token(ward, remoting.MEMBER_SERVICE)), ldap.bind_reply())
    link.send(ldap.search(), ldap.found(ward.rng.count(200, 2500)), think=0.003)
    link.send(ldap.unbind())
    link.close()
    policy = Session(ward, link.now + 0.3, members, controllers).connect("SYSVOL")
    policy.read(r"ward.example\Policies\gpt.ini", b"[General]\r\nVersion=7\r\n")
    policy.read(r"ward.example\scripts\logon.bat", b"@rem maps the drives\r\n").close()


def use_drive(ward: Ward, times: Seconds, members: Hosts, servers: Hosts) -> None:
    rng, session = ward.rng, Session(ward, times, members, servers).connect("ward")
    session.read(rf"notes\{rng.integer(0, 50)}.txt", _TEXT * rng.count(5, 100))
    session.write(rf"notes\{rng.integer(50, 100)}.txt", _TEXT * rng.count(5, 60)).close()


def replicate(ward: Ward, times: Seconds, controllers: Hosts, partners: Hosts) -> None:
    remoting.call(ward, times, controllers, partners, (DIRECTORY, [0, 3, 3]), service=remoting.PEER_SERVICE)
