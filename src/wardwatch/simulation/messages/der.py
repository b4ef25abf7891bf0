"""ASN.1's distinguished encoding (X.690), in which Kerberos and LDAP are written."""


def element(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    size = len(body).to_bytes(max((len(body).bit_length() + 7) // 8, 1))
    return bytes([tag]) + bytes([0x80 | len(size)]) * (len(body) > 127) + size + body


def integer(value: int, tag: int = 0x02) -> bytes:
    return element(tag, value.to_bytes(value.bit_length() // 8 + 1))


def octets(value: bytes) -> bytes:
    return element(0x04, value)


def sequence(*parts: bytes) -> bytes:
    return element(0x30, *parts)


def numbered(fields: dict[int, bytes]) -> bytes:
    """A sequence of fields with explicit tags. An empty one is left out."""
    return sequence(*(element(0xA0 | number, value) for number, value in fields.items() if value))
