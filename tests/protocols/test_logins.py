import pytest

from tests.protocols.messages import CLIENT, SERVER, connect, mqtt, opened, string
from tests.traffic.tracked import Tracked, incidents


def ftp(password, works, **options):
    connection = opened(21, **options).reply(b"220 ready\r\n").send(b"USER ward\r\n").reply(b"331 go on\r\n")
    return connection.send(b"PASS %s\r\n" % password).reply(b"230 in\r\n" if works else b"530 no\r\n")


def telnet(password, works, **options):
    connection = opened(23, **options).reply(b"login: ").send(b"ward\r\n").reply(b"Password: ")
    return connection.send(password + b"\r\n").reply(b"ward:~$ " if works else b"Login incorrect\r\n")


def broker(password, works, **options):
    hello = connect(password=password, client=b"pump%d" % options["client_port"])
    return opened(1883, **options).send(hello).reply(mqtt(0x20, b"\0\0" if works else b"\0\5"))


def ssh(password, works, **options):
    connection = opened(22, **options).reply(b"SSH-2.0-a\r\n").send(b"SSH-2.0-b\r\n")
    connection.send(b"\0\0\0\x0c\x0a\x15" + bytes(10))
    for size in (44, 52, 28, 628, 108) if works else (44, 52, 52):
        connection.send(password.ljust(84)).reply(bytes(size))
    return connection


def logins(service, passwords, works=False, pause=1):
    tries = [service(word, works, client_port=50000 + n, at=n * pause) for n, word in enumerate(passwords)]
    return [frame for connection in tries for frame in connection.close().frames]


@pytest.mark.parametrize("service", [ftp, telnet, broker, ssh])
def test_guessing_is_counted_and_reported(service):
    frames = logins(service, [b"guess%d" % n for n in range(40)])
    tracked = Tracked(frames)
    assert [tracked.total(count) for count in ("refusals", "guesses", "short_sessions", "accepted")] == [40, 40, 40, 0]
    assert [(one.family, one.attacker, one.victim) for one in incidents(frames)] == [("brute_force", CLIENT, SERVER)]


@pytest.mark.parametrize("service", [ftp, telnet, broker, ssh])
def test_accepted_logins_leave_no_evidence(service):
    tracked = Tracked(logins(service, [b"a", b"b", b"c"], works=True))
    assert [tracked.total(count) for count in ("accepted", "refusals", "short_sessions", "credentials")] == [3, 0, 0, 0]


@pytest.mark.parametrize("service", [ftp, telnet, broker])
def test_one_stale_password_is_one_guess(service):
    frames = logins(service, [b"stale"] * 40, pause=5)
    tracked = Tracked(frames)
    assert tracked.total("refusals") == 40
    assert tracked.last("guesses_run", CLIENT) == tracked.last("credentials_run", CLIENT) == 1
    assert incidents(frames) == []


def test_an_ftp_server_that_lacks_tls_has_refused_no_login():
    connection = opened(21).reply(b"220 ready\r\n").send(b"AUTH TLS\r\n").reply(b"530 Please login first.\r\n")
    assert Tracked(connection.frames).total("refusals") == 0
    assert Tracked(connection.send(b"USER a\r\nPASS b\r\n").reply(b"530 no\r\n").frames).total("refusals") == 1


def test_one_barred_ftp_user_is_one_guess():
    def barred(name, works, **options):
        return opened(21, **options).send(b"USER %s\r\n" % name).reply(b"530 no\r\n")

    assert Tracked(logins(barred, [b"root"] * 5)).last("guesses_run", CLIENT) == 1


@pytest.mark.parametrize(
    ("answers", "refusals"),
    [
        ([mqtt(0x20, b"\0\x86\0")], 1),
        ([mqtt(0xF0, b"\x18\0"), mqtt(0x20, b"\0\x87\0")], 1),
        ([mqtt(0x20, b"\0\x86\x85\x01\x1f" + string(b"x" * 130))], 1),
        ([mqtt(0x20, b"\0\x88\0")], 0),
    ],
    ids=["bad password", "after a challenge", "with a long reason", "server unavailable"],
)
def test_refusals_in_mqtt_5(answers, refusals):
    connection = opened(1883).send(connect(5))
    for answer in answers:
        connection.reply(answer)
    assert Tracked(connection.frames).total("refusals") == refusals
