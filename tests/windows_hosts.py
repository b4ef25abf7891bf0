"""Windows hosts' use of one another, as timed frames."""

from itertools import count

from tests.frames import Connection
from wardwatch.protocols import rpc as interfaces
from wardwatch.protocols import smb_events as e
from wardwatch.simulation.messages import kerberos, rpc, smb

CLIENT, SERVER = "10.0.0.66", "10.0.0.30"
PROGRAM = b"MZ" + bytes(300)
_PORTS = count()


def talk(exchanges, client=CLIENT, server=SERVER, port=445, at=0.0, **link):
    connection = Connection(client, server, port, 20_000 + next(_PORTS) % 40_000, at, **link).open()
    for request, response in exchanges:
        for start in range(0, len(request), 1400):
            connection.send(request[start : start + 1400])
        if response:
            connection.reply(response)
    return connection.close().frames


def calls(interface, *opnums, service=(b"ldap", b"dc")):
    bind = rpc.bind(interface, ticket=kerberos.ap_request(service, bytes(200)))
    made = [(rpc.request(n, opnum, bytes(300)), rpc.response(n, bytes(32))) for n, opnum in enumerate(opnums, 2)]
    return [(bind, rpc.bound()), *made]


def over_tcp(interface, *opnums, service=(b"ldap", b"dc"), **where):
    return talk(calls(interface, *opnums, service=service), port=49670, **where)


def piped(pipe, pdus):
    client = smb.Client()
    opening = [client.tree_connect(r"\\host\IPC$"), client.create(pipe, 7, smb.WRITING)]
    return opening + [client.ioctl(7, *pair) for pair in pdus]


def copy(share, path, data=PROGRAM, status=e.SUCCESS):
    client = smb.Client()
    opening = [client.tree_connect(rf"\\host\{share}"), client.create(path, 9, smb.WRITING, e.MAKE, status=status)]
    return opening if status else [*opening, client.write(9, data), client.write(9, data, len(data)), client.close(9)]


def winrm(path=b"/wsman", **where):
    request = b"POST %s HTTP/1.1\r\nContent-Type: application/soap+xml\r\nContent-Length: 0\r\n\r\n" % path
    return talk([(request, b"HTTP/1.1 200 \r\nContent-Length: 0\r\n\r\n")], port=5985, **where)


def service(**where):
    return over_tcp(interfaces.SERVICES, 15, 12, 19, **where)
