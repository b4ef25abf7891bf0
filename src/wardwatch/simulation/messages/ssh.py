"""SSH: the plain key exchange, and the sizes that messages have once they are encrypted."""

from typing import NamedTuple

import numpy as np

from wardwatch.simulation.rng import Rng
from wardwatch.simulation.wire.addresses import Array
from wardwatch.simulation.wire.payloads import Padded, prefixed, stamped

SERVER_BANNERS = (b"SSH-2.0-OpenSSH_9.2p1\r\n", b"SSH-2.0-OpenSSH_7.4\r\n", b"SSH-2.0-dropbear_2020.81\r\n")
CLIENT_BANNERS = (b"SSH-2.0-OpenSSH_9.6\r\n", b"SSH-2.0-libssh_0.10.5\r\n", b"SSH-2.0-paramiko_3.4.0\r\n")

# Plain lengths of messages.
SERVICE, SUCCESS = 17, 1
PROMPT, NO_PROMPT = 32, 17  # of a keyboard-interactive login
KEY_OFFERS = (111, 468)  # Ed25519 and RSA
HOST_KEYS = (84, 595)  # which OpenSSH sends after a success
LOGIN_WITHOUT_PASSWORD = 31  # and the user's name
LOGIN_WITH_PASSWORD = 40  # and the name and the password
FAILURES = tuple(
    6 + len(methods)
    for methods in ("publickey,password", "password", "publickey,gssapi-keyex,gssapi-with-mic,password")
)


class Suite(NamedTuple):
    cipher: bytes
    mac: bytes
    block: int
    tag: int
    pads_length: bool  # whether the length field counts towards the block size
    shows_length: bool

    def sealed(self, lengths: Array | int) -> Padded:
        padded = np.atleast_1d(lengths) + 5 + 4 * self.pads_length
        body = -(-padded // self.block) * self.block - 4 * self.pads_length
        total = 4 + body + self.tag
        if isinstance(lengths, int):
            return Padded(int(body[0]).to_bytes(4) if self.shows_length else b"", int(total[0]))
        return Padded(stamped(bytes(4), (0, 4, body)) if self.shows_length else b"", total)

    def together(self, *lengths: int) -> Padded:
        """Several messages in one segment."""
        return Padded(self.sealed(lengths[0]).head, sum(self.sealed(length).length for length in lengths))


SUITES = (
    Suite(b"chacha20-poly1305@openssh.com", b"hmac-sha2-256", 8, 16, False, False),
    Suite(b"aes256-gcm@openssh.com", b"hmac-sha2-256", 16, 16, False, True),
    Suite(b"aes128-ctr", b"hmac-sha2-256", 16, 32, True, False),
    Suite(b"aes128-ctr", b"hmac-sha2-256-etm@openssh.com", 16, 32, False, True),
    Suite(b"aes128-ctr", b"umac-64-etm@openssh.com", 16, 8, False, True),
    Suite(b"aes128-cbc", b"hmac-sha1", 16, 20, True, False),
    Suite(b"aes256-ctr", b"hmac-sha2-512", 16, 64, True, False),
)


def key_offer(rng: Rng, suite: Suite) -> bytes:
    spares = [other for other in SUITES for _ in range(2)][: rng.count(1, 14)]
    ciphers = b",".join(dict.fromkeys(each.cipher for each in (suite, *spares)))
    macs = b",".join(dict.fromkeys(each.mac for each in (suite, *spares)))
    methods = b"curve25519-sha256,ecdh-sha2-nistp256,diffie-hellman-group14-sha256"
    lists = (methods, b"ssh-ed25519,rsa-sha2-256", ciphers, ciphers, macs, macs, b"none", b"none", b"", b"")
    return _packet(b"\x14" + rng.generator.bytes(16) + _strings(*lists) + bytes(5))


def key_request(rng: Rng) -> bytes:
    return _packet(b"\x1e" + _strings(rng.generator.bytes(32)))


def key_reply(rng: Rng) -> bytes:
    key, signature = (_strings(b"ssh-ed25519", rng.generator.bytes(length)) for length in (32, 64))
    return _packet(b"\x1f" + _strings(key, rng.generator.bytes(32), signature))


def _strings(*strings: bytes) -> bytes:
    return b"".join(prefixed(string, 4) for string in strings)


def _packet(body: bytes) -> bytes:
    padding = 4 + -(len(body) + 9) % 8
    return prefixed(bytes([padding]) + body + bytes(padding), 4)


NEW_KEYS = _packet(b"\x15")
