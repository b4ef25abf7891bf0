"""MQTT, HL7 and DICOM messages, built byte by byte."""

import struct

from tests.frames import Connection

CLIENT, SERVER = "10.0.0.5", "10.0.0.9"
PING = b"\xc0\x00"


def opened(port, **options):
    return Connection(CLIENT, SERVER, port, **options).open()


def string(text):
    return struct.pack("!H", len(text)) + text


def mqtt(first, body=b""):
    length, rest = b"", len(body)
    while rest > 127:
        length, rest = length + bytes([rest & 127 | 128]), rest >> 7
    return bytes([first]) + length + bytes([rest]) + body


def properties(version):
    return b"\x07\x26" + string(b"k") + string(b"v") if version == 5 else b""


def connect(version=4, password=b"secret", client=b"pump", will=False, flags=0xC2):
    header = string(b"MQIsdp" if version == 3 else b"MQTT") + bytes([version, flags | will << 2, 0, 60])
    testament = properties(version) + string(b"gone") + string(b"\x00\xff") if will else b""
    return mqtt(0x10, header + properties(version) + string(client) + testament + string(b"ward") + string(password))


def publish(payload=b"72", version=4, topic=b"bed/4", qos=0):
    return mqtt(0x30 | qos << 1, string(topic) + (b"\x00\x01" if qos else b"") + properties(version) + payload)


def hl7(body=b"PID|1\r", header=b"MSH|^~\\&|A|B|C|D|20240101||ORU^R01|1|P|2.5\r"):
    return b"\x0b" + header + body + b"\x1c\r"


def pdu(kind, body):
    return struct.pack("!BxI", kind, len(body)) + body


def associate(version=1, tail=b""):
    items = b"\x10\x00" + string(b"1.2.840.10008.3.1.1.1") + b"\x50\x00" + string(b"\x51\x00" + string(b"\0\0\x40\0"))
    return pdu(1, struct.pack("!H2x16s16s32x", version, b"PACS".ljust(16), b"CT".ljust(16)) + items + tail)


def p_data(*fragments, context=1):
    return pdu(4, b"".join(struct.pack("!IBB", len(part) + 2, context, 2) + part for part in fragments))
