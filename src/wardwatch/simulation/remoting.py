"""How Windows hosts use one another, alike for a member, an administrator and an intruder."""

import base64
from collections.abc import Sequence
from uuid import UUID

from wardwatch.protocols import rpc as interfaces
from wardwatch.protocols import smb_events as e
from wardwatch.simulation.messages import der, kerberos, rpc, smb
from wardwatch.simulation.messages.windows import SMB_PORT
from wardwatch.simulation.tcp import Connections, Seconds
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts

MEMBER_SERVICE = (b"ldap", b"controller")
PEER_SERVICE = (str(interfaces.DIRECTORY).upper().encode(), b"controller", b"ward.example")
ACCESS_DENIED = 0xC0000022
_KERBEROS_ID = bytes.fromhex("06092a864886f7120102020100")


def ticket(ward: Ward, service: tuple[bytes, ...]) -> bytes:
    return kerberos.ap_request(service, ward.rng.generator.bytes(ward.rng.count(700, 1000)))


def token(ward: Ward, service: tuple[bytes, ...]) -> bytes:
    """A ticket as GSS-API frames it."""
    return der.element(0x60, _KERBEROS_ID, ticket(ward, service))


def _calls(ward: Ward, opnums: Sequence[int], context: int, is_refused: bool) -> list[tuple[bytes, bytes]]:
    """If so wanted, the last is refused."""

    def stub() -> bytes:
        return ward.rng.generator.bytes(16 * ward.rng.count(2, 40))

    pairs = [
        (rpc.request(call, opnum, stub(), context), rpc.response(call, stub(), context))
        for call, opnum in enumerate(opnums, 2)
    ]
    return [*pairs[:-1], (pairs[-1][0], rpc.fault(len(pairs) + 1, context))] if is_refused else pairs


def call(
    ward: Ward,
    times: Seconds,
    clients: Hosts,
    servers: Hosts,
    *uses: tuple[UUID, Sequence[int]],
    service: tuple[bytes, ...] = (b"host", b"member"),
    is_refused: bool = False,
) -> None:
    """Over TCP: each interface is bound, and then its operations are called."""
    link = Connections(ward, times, clients, servers, 49664 + uses[0][0].int % 16)
    for context, (interface, opnums) in enumerate(uses):
        kind, proof = (interfaces.ALTER_CONTEXT, b"") if context else (interfaces.BIND, ticket(ward, service))
        link.send(rpc.bind(interface, first=context, ticket=proof, kind=kind), rpc.bound(kind=kind))
        for pair in _calls(ward, opnums, context, is_refused and context == len(uses) - 1):
            link.send(*pair, think=0.002)
    link.close()


def use_wmi(ward: Ward, times: Seconds, client: Hosts, servers: Hosts, *opnums: int, is_refused: bool = False) -> None:
    call(ward, times, client, servers, (interfaces.WMI_LOGIN, [6]), (interfaces.WMI, opnums), is_refused=is_refused)


def activate(ward: Ward, times: Seconds, client: Hosts, servers: Hosts, of_class: UUID) -> None:
    link = Connections(ward, times, client, servers, rpc.MAPPER_PORT)
    link.send(rpc.bind(interfaces.OLD_ACTIVATOR), rpc.bound())
    link.send(rpc.request(2, 0, rpc.activation(of_class), is_sealed=False), rpc.response(2, bytes(160)), think=0.05)
    link.close()


def use_winrm(ward: Ward, times: Seconds, clients: Hosts, servers: Hosts, turns: int, path: bytes = b"/wsman") -> None:
    link = Connections(ward, times, clients, servers, 5985)
    start = b"POST %s HTTP/1.1\r\nHost: member:5985\r\nContent-Type: application/soap+xml\r\n" % path
    login = b"Authorization: Kerberos %s\r\n" % base64.b64encode(token(ward, (b"http", b"member")))
    for turn in range(turns):
        body = b"<Envelope>%s</Envelope>" % (b"x" * ward.rng.count(200, 3000))
        rest = b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
        link.send(start + login * (turn == 0) + rest, b"HTTP/1.1 200 \r\n" + rest, think=0.02)
    link.close()


class Session:
    """SMB connections that have logged in, and all do the same."""

    def __init__(self, ward: Ward, times: Seconds, clients: Hosts, servers: Hosts) -> None:
        self._ward, self._smb, self._files = ward, smb.Client(), 0
        self.link = Connections(ward, times, clients, servers, SMB_PORT)
        self._play(self._smb.negotiate(), self._smb.session_setup(token(ward, (b"cifs", b"member"))))

    def _play(self, *exchanges: smb.Exchange) -> "Session":
        for exchange in exchanges:
            self.link.send(*exchange, think=0.001)
        return self

    def _create(self, path: str, access: int, disposition: int = e.OPEN, status: int = e.SUCCESS) -> int:
        self._files += 1
        self._play(self._smb.create(path, self._files, access, disposition, status=status))
        return self._files

    def connect(self, share: str, status: int = e.SUCCESS) -> "Session":
        return self._play(self._smb.tree_connect(rf"\\member\{share}", self._smb.tree + 1, status))

    def read(self, path: str, data: bytes) -> "Session":
        file = self._create(path, smb.READING)
        return self._play(self._smb.read(file, data), self._smb.close(file))

    def write(self, path: str, data: bytes, is_refused: bool = False) -> "Session":
        file = self._create(path, smb.WRITING, e.OVERWRITE_IF, ACCESS_DENIED * is_refused)
        return self if is_refused else self._play(self._smb.write(file, data), self._smb.close(file))

    def call(self, pipe: str, interface: UUID, opnums: Sequence[int], is_refused: bool = False) -> "Session":
        """A client may offer interfaces that it never uses, and may write and read in place of one transaction."""
        rng, client = self._ward.rng, self._smb
        others = [UUID(bytes=rng.generator.bytes(16)) for _ in range(rng.pick(0, 0, 2, 12))]
        pairs = [(rpc.bind(*others, interface), rpc.bound(len(others) + 1))]
        file, transacts = self.connect("IPC$")._create(pipe, smb.READING | smb.WRITING), rng.chance(0.6)
        for request, response in pairs + _calls(self._ward, opnums, len(others), is_refused):
            if transacts:
                self._play(client.ioctl(file, request, response))
            else:
                self._play(client.write(file, request), client.read(file, response))
        return self._play(client.close(file))

    def close(self) -> None:
        self.link.close()
