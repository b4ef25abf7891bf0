import struct
import subprocess

import pytest

from tests import frames as f
from tests.inventory.listening import PUMP, SERVER, Heard, visit

x = bytes.fromhex
SECRET = b"Lovelace"


def item(kind, body):
    return struct.pack("!BBH", kind, 0, len(body)) + body


def association(kind, version, contexts=1):
    body = x("0001 0000") + b"ARCHIVE".ljust(16) + b" CT01".ljust(16) + bytes(32) + item(0x10, b"1.2.840.10008.3.1.1.1")
    body += item(0x20, bytes(60)) * contexts
    body += item(0x50, item(0x51, bytes(4)) + item(0x58, item(0x55, SECRET)) + item(0x55, version))
    return struct.pack("!BBI", kind, 0, len(body)) + body


def test_dicom_gives_titles_and_versions_even_from_a_request_of_many_segments():
    talk, request = f.Connection(PUMP, SERVER, 4242).open(), association(1, b"SCAN_1", contexts=128)
    for at in range(0, len(request), 1448):
        talk.send(request[at : at + 1448])
    image = item(0x50, item(0x55, SECRET))
    heard = Heard(talk.reply(association(2, b"PACS_2")).send(x("0400 00000010") + image).send(image).frames)
    assert heard.at(PUMP).equipment == ("DICOM AE title: CT01", "DICOM implementation: SCAN_1")
    assert heard.at(SERVER).equipment == ("DICOM AE title: ARCHIVE", "DICOM implementation: PACS_2")
    assert [contact.application for contact in heard.contacts] == ["DICOM"]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (b"MSH|^~\\&|PUMP7|", ["PUMP7"]),
        (b"MSH#^~\\&$#PUMP\x7f7#", ["PUMP7"]),
        (b"MSH|^~\\&||", []),
        (b"MSH|^~\\&|X\rPID ", []),
        (b"MSH|^~\\&|" + b"A" * 70, []),
    ],
)
def test_hl7_gives_the_sending_application_and_no_other_field(header, names):
    heard = Heard(visit(say=b"\x0b" + header + SECRET + b"|||||ORU\rPID|1||" + SECRET + b"\r\x1c\r"))
    assert heard.at(PUMP).equipment == tuple(f"HL7 application: {name}" for name in names)
    assert SECRET.decode() not in repr(heard.events)


@pytest.mark.parametrize(
    ("say", "port", "application"),
    [
        (x("1014 0004 4d515454 0402 003c 0008") + SECRET, 4000, "MQTT"),
        (x("00000040 fe534d42") + bytes(60), 4000, "SMB"),
        (x("03000013 0ee0 0000 0000 00 01000800 03000000"), 4000, "RDP"),
        (x("03000016 11e0 0000 0001 00 c0010a c1020100 c2020102"), 102, None),
        (b"SSH-2.0-client\r\n", 4000, "SSH"),
        (b"anything", 445, "SMB"),
        (b"GET /" + SECRET, 4000, None),
    ],
)
def test_applications_are_recognised_and_nothing_is_taken_from_them(say, port, application):
    heard = Heard(visit(say=say, port=port))
    assert [contact.application for contact in heard.contacts] == [application]
    assert SECRET.decode() not in repr(heard.events)


@pytest.mark.parametrize(
    ("message", "is_coap"),
    [
        (x("4102 0001 aa b8") + SECRET + x("ff 01"), True),
        (x("4102 0001 aa b9") + SECRET, False),
        (x("4102 0001 aa b1 61 ff"), False),
        (x("4001 0100 0001 0000 0000 0000 0161 00 0001 0001"), False),
    ],
)
def test_coap_is_recognised_on_any_port(message, is_coap):
    frames = [
        (0, f.udp_frame(PUMP, SERVER, 50000, 7000, message)),
        (0.1, f.udp_frame(SERVER, PUMP, 7000, 50000, b"ok")),
    ]
    heard = Heard(frames)
    assert heard.at(PUMP).applications == ("CoAP",) * is_coap
    assert SECRET.decode() not in repr(heard.events)


def test_host_names_stay_in_the_device():
    mac = f.mac_of(PUMP)
    dhcp = x("01010600") + bytes(24) + f.mac_bytes(mac) + bytes(202) + x("63825363 350101 00 0c08") + SECRET + b"\xff"
    mdns = x("0000 8400 0001 0002 0000 0000") + b"\x0aLovelace-2\x05local\0" + x("0001 0001")
    mdns += b"\x05other\0" + x("0001 8001 00000078 0004 0a000063 c00c 0001 8001 00000078 0004") + f.packed(PUMP)
    frames = [
        (4000, f.udp_frame("0.0.0.0", "255.255.255.255", 68, 67, dhcp, src_mac=mac)),
        (4002, f.udp_frame(PUMP, "224.0.0.251", 5353, 5353, mdns, ttl=255)),
    ]
    heard = Heard(visit("10.0.0.7") + frames + visit(at=4003))
    assert sorted(heard.at(PUMP).host_names) == ["Lovelace", "Lovelace-2"]
    assert [notice.device for notice in heard.notices] == [PUMP]
    assert "Lovelace" not in repr(heard.notices)


def test_ever_new_names_cost_little():
    talks = [visit(at=n / 10, say=b"\x0bMSH|^~\\&|A%d|" % n) for n in range(500)]
    heard = Heard(f.in_order(*talks))
    assert (heard.at(PUMP).equipment[0], len(heard.at(PUMP).equipment)) == ("HL7 application: A0", 8)
    assert heard.observations < 30


def dissected(path, shown, field, *options):
    command = ["tshark", "-n", "-r", path, "-Y", shown, "-T", "fields", "-e", field, *options]
    return {
        line.strip() for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    }


def test_names_in_real_captures_are_those_that_tshark_finds(data, program):
    program("tshark")
    folder = data / "captures/benign"

    def texts(name, field, label=""):
        found = (text for device in Heard(folder / name).devices.values() for text in getattr(device, field))
        return {text.removeprefix(label) for text in found if text.startswith(label)}

    headers = dissected(folder / "ndpi/hl7.pcap", "hl7", "hl7.segment", "-d", "tcp.port==6661,hl7")
    assert texts("ndpi/hl7.pcap", "equipment", "HL7 application: ") == {header.split("|")[2] for header in headers}
    # The sixth frame is a lone segment, which may not rename a device.
    for label, field in (("AE title", "dicom.assoc.ae.calling"), ("implementation", "dicom.userinfo.version")):
        assert texts("ndpi/dicom.pcap", "equipment", f"DICOM {label}: ") == dissected(
            folder / "ndpi/dicom.pcap", f"{field} && frame.number < 6", field
        )
    names = dissected(folder / "ndpi/iphone.pcap", "dhcp.option.hostname", "dhcp.option.hostname")
    assert texts("ndpi/iphone.pcap", "host_names") == names
