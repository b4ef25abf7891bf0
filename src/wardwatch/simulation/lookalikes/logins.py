"""Honest logins, and visits to a login service that try none, which resemble guessing."""

from wardwatch.simulation import logins, tcp
from wardwatch.simulation.logins import RIGHT_LOGIN, Attempts, Login, Service
from wardwatch.simulation.messages import ssh
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts
from wardwatch.simulation.wire.packets import join


def _repeat(ward: Ward, start: float, service: Service, accounts: list[Login], accepted: bool) -> Hosts:
    rng, (client, server) = ward.rng, ward.pair()
    count, rate = rng.pace((10, 300), (1 / 60, 2), ward.room(start))
    link = tcp.Connections(ward, rng.times(start, count, rate), client, server, rng.pick(*service.ports))
    service.log_in(link, Attempts([[accounts[number % len(accounts)] for number in range(count)]], accepted))
    link.close()
    return join([client, server])


def login_check(ward: Ward, start: float) -> Hosts:
    """A monitor, or a tunnel that keeps dropping, logs in to SSH and runs nothing."""
    return _repeat(ward, start, logins.SSH_WITHOUT_COMMAND, [RIGHT_LOGIN], True)


def many_accounts(ward: Ward, start: float) -> Hosts:
    """One host opens many mailboxes, or logs in to a broker for many devices."""
    service = ward.rng.pick(logins.POP3, logins.POP3, logins.IMAP, logins.SMTP, logins.MQTT_WEB, logins.MQTT_SCRAM)
    accounts = [(b"ward%d" % number, b"sim-secret-%d" % number) for number in range(ward.rng.count(5, 100))]
    return _repeat(ward, start, service, accounts, True)


def stale_account(ward: Ward, start: float) -> Hosts:
    """One old password for ever, to a mail server, or to a broker in pieces or over WebSocket."""
    service = ward.rng.pick(logins.MQTT_SPLIT, logins.MQTT_WEB, logins.POP3, logins.IMAP, logins.SMTP)
    return _repeat(ward, start, service, [(b"device", b"sim-expired")], False)


def banner_check(ward: Ward, start: float) -> Hosts:
    """A monitor reads a service's greeting and hangs up."""
    rng, (client, server) = ward.rng, ward.pair()
    port, greeting, farewell = rng.pick(
        (22, ssh.SERVER_BANNERS[0], b""),
        (22, ssh.SERVER_BANNERS[1], b"SSH-2.0-check\r\n"),
        (21, b"220 Ready.\r\n", b"QUIT\r\n"),
    )
    link = tcp.Connections(ward, rng.ticks(start, ward.room(start), rng.log(0.5, 60), most=500), client, server, port)
    link.greet(greeting, 0.005)
    if farewell:
        link.send(farewell)
    link.close()
    return join([client, server])


LOOKALIKES = (login_check, many_accounts, stale_account, banner_check)
