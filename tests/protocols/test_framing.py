from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.frames import ACK, SYN, Connection, tcp_frame
from tests.protocols.messages import (
    CLIENT,
    PING,
    SERVER,
    associate,
    connect,
    hl7,
    mqtt,
    opened,
    p_data,
    pdu,
    properties,
    publish,
    string,
)
from tests.traffic.tracked import Tracked, incidents

BROKEN = {
    "publish before connect": (1883, publish()),
    "second connect": (1883, connect(), connect()),
    "protocol name": (1883, connect().replace(b"MQTT", b"MQXX")),
    "protocol version": (1883, connect(6)),
    "reserved connect flag": (1883, connect(flags=0xC3)),
    "will qos 3": (1883, connect(will=True, flags=0xDA)),
    "bytes after the password": (1883, mqtt(0x10, connect()[2:] + b"x")),
    "five length bytes": (1883, connect(), b"\x30\xff\xff\xff\xff\x01"),
    "qos 3": (1883, connect(), publish(qos=3)),
    "wildcard topic": (1883, connect(), publish(topic=b"bed/#")),
    "null in topic": (1883, connect(), publish(topic=b"a\0b")),
    "empty topic": (1883, connect(), publish(topic=b"")),
    "topic overruns": (1883, connect(), mqtt(0x30, b"\x00\x09bed")),
    "properties overrun": (1883, connect(5), mqtt(0x30, string(b"bed") + b"\x09")),
    "subscribe flags": (1883, connect(), mqtt(0x80, b"\0\1" + string(b"bed") + b"\0")),
    "subscribe qos 3": (1883, connect(), mqtt(0x82, b"\0\1" + string(b"bed") + b"\3")),
    "empty filter": (1883, connect(), mqtt(0x82, b"\0\1" + string(b"") + b"\0")),
    "long acknowledgement": (1883, connect(), mqtt(0x40, b"\0\1\0")),
    "ping with a body": (1883, connect(), mqtt(0xC0, b"x")),
    "reserved type": (1883, connect(), mqtt(0)),
    "auth before version 5": (1883, connect(), mqtt(0xF0)),
    "mqtt on another port": (4000, connect(), publish(qos=3)),
    "no start byte": (2575, hl7()[1:]),
    "no header": (2575, hl7(header=b"")),
    "short header": (2575, hl7(header=b"MSH|^~\\&|A\r")),
    "letter for a separator": (2575, hl7().replace(b"|", b"x")),
    "no end byte": (2575, hl7()[:-2], hl7()),
    "no final return": (2575, hl7()[:-1] + b"x"),
    "hl7 on another port": (4000, hl7(), hl7(header=b"")),
    "data before association": (104, p_data(b"x")),
    "second association": (104, associate(), associate()),
    "dicom version": (104, associate(version=2)),
    "item overruns": (104, associate(tail=b"\x20\x00\x00\x09")),
    "unknown unit": (104, associate(), pdu(9, bytes(4))),
    "even context": (104, associate(), p_data(b"x", context=2)),
    "value overruns": (104, associate(), pdu(4, b"\0\0\0\x09\1\2x")),
    "long release": (104, associate(), pdu(5, bytes(5))),
    "dicom on another port": (4000, associate(), pdu(9, bytes(4))),
}

LAWFUL = {
    "hybrid lower layer": (2575, b"\x0bD21\r" + hl7()[1:-2] + b"00054999\x1c\r", b"\x0bN21\rC00006999\x1c\r"),
    "control characters between blocks": (2575, hl7(), b"\x02", b"\x05\x06", hl7()),
    "white space before xml": (2575, hl7(b'\r\n\t <ORU_R01 xmlns="urn:hl7-org:v2xml"/>', b"")),
    "own delimiters": (2575, hl7(b"PID#1\r", b"MSH#$%*@#######ACK\r")),
    "truncation character": (2575, hl7(header=b"MSH|^~\\&#|A|B|C|D|20240101||ORU^R01|1|P|2.7\r")),
    "empty client id": (1883, mqtt(0x10, string(b"MQTT") + b"\4\2\0\0" + string(b"")), mqtt(0xE0)),
    "password without a name": (1883, mqtt(0x10, string(b"MQTT") + b"\5\x42\0\0\0" + string(b"") + string(b"\xff"))),
    "bridge": (1883, connect().replace(b"MQTT\4", b"MQTT\x84"), publish()),
    "longest password and topic": (1883, connect(password=bytes(65535)), publish(topic=b"t" * 65535)),
    "four length bytes": (1883, connect(), publish(bytes(2**21)), PING),
    "reason codes alone": (1883, connect(5), mqtt(0x50, b"\0\1\x80"), mqtt(0xF0), mqtt(0xE0, b"\4")),
    "subscription options": (1883, connect(5), mqtt(0x82, b"\0\1\2\x0b\1" + string(b"$share/a/#") + b"\x2a")),
    "reserved dicom fields": (104, b"\1\xff" + associate(version=0x8001)[2:], b"\7\xff\0\0\0\4\xff\xff\0\0"),
    "empty fragment": (104, associate(), p_data(b"", b"x", context=255)),
    "release collision": (104, associate(), pdu(5, bytes(4)), pdu(6, bytes(4))),
}
OTHER_OPENINGS = {
    "tls": b"\x16\x03\x01\x00\x02\x01\x00",
    "tls in ssl 2's format": b"\x80\x67\x01\x03\x01\x00\x4e",
    "web": b"GET / HTTP/1.1\r\n\r\n",
    "a load balancer's check": b"OPTIONS / HTTP/1.0\r\n\r\n",
}


def sent(port, *segments):
    connection = opened(port)
    for segment in segments:
        connection.send(segment)
    return connection.frames


@pytest.mark.parametrize("case", BROKEN.values(), ids=BROKEN)
def test_a_broken_message_is_counted_against_its_sender(case):
    tracked = Tracked(sent(*case))
    assert tracked.total("broken") == 1
    assert tracked.parties("malformed") == {(CLIENT, SERVER)}


@pytest.mark.parametrize("case", LAWFUL.values(), ids=LAWFUL)
def test_a_rare_but_lawful_message_is_not_broken(case):
    port, *messages = case
    segments = [message[at : at + 9000] for message in messages for at in range(0, len(message), 9000)]
    tracked = Tracked(sent(port, *segments))
    assert tracked.total("messages") > 0
    assert tracked.total("broken") == 0


def test_broken_messages_make_one_incident():
    frames = []
    for n in range(40):
        frames += opened(1883, client_port=50000 + n, at=n).send(connect(6)).close().frames
    found = [(one.attacker, one.victim) for one in incidents(frames) if one.family == "malformed"]
    assert found == [(CLIENT, SERVER)]


PAYLOADS = st.binary(max_size=60) | st.builds(
    bytes.__mul__, st.sampled_from([b"\0", b"x", b"0", b"\xff", b'{"hr":72}']), st.integers(0, 300)
)


def mqtt_streams(version):
    extra = properties(version)
    fixed = [PING, mqtt(0x40, b"\0\1"), mqtt(0x62, b"\0\1"), mqtt(0xA2, b"\0\1" + extra + string(b"#"))]
    fixed.append(mqtt(0x82, b"\0\1" + extra + string(b"bed/+") + b"\1" + string(b"#") + b"\2"))
    if version == 3:
        fixed.append(mqtt(0x6A, b"\0\1"))
    if version == 5:
        fixed += [mqtt(0x40, b"\0\1\x10" + extra), mqtt(0xF0, b"\x19" + extra), mqtt(0x30, b"\0\0\3\x23\0\1")]
    topics = st.sampled_from([b"a", "säng/4".encode()])
    messages = st.sampled_from(fixed) | st.builds(publish, PAYLOADS, st.just(version), topics, st.integers(0, 2))
    first = st.builds(connect, st.just(version), PAYLOADS, will=st.booleans())
    return st.tuples(st.just(1883), first, st.lists(messages, min_size=1, max_size=10))


HL7 = st.builds(hl7, st.text("OBX|^12é\r", max_size=90).map(str.encode)) | st.sampled_from(
    [hl7() + b"\n", b"\x0b\xef\xbb\xbf" + hl7()[1:], b"\x0b\x06\x1c\r", hl7(header=b"FHS|^~\\&\r"), hl7(b"<a/>", b"")]
)
DICOM = st.lists(PAYLOADS, min_size=1, max_size=3).map(lambda fragments: p_data(*fragments))
STREAMS = st.one_of(
    *map(mqtt_streams, (3, 4, 5)),
    st.tuples(st.just(2575), HL7, st.lists(HL7, min_size=1, max_size=6)),
    st.tuples(st.just(104), st.just(associate()), st.lists(DICOM, max_size=6).map(lambda d: [*d, pdu(5, bytes(4))])),
)
SIZES = st.lists(st.integers(1, 8) | st.integers(1, 400), min_size=1, max_size=6)


def segmented(stream, sizes):
    port, first, rest = stream
    data, segments, sizes = first + b"".join(rest), [], cycle(sizes)
    while data:
        size = next(sizes)
        segments.append(data[:size])
        data = data[size:]
    return sent(port, *segments)


@settings(max_examples=150)
@given(STREAMS, SIZES)
def test_every_valid_message_is_read_however_it_is_segmented(stream, sizes):
    tracked = Tracked(segmented(stream, sizes))
    assert (tracked.total("messages"), tracked.total("broken")) == (1 + len(stream[2]), 0)


@settings(max_examples=400)
@given(STREAMS, SIZES, st.just(9999) | st.integers(54, 130), st.data())
def test_no_fault_of_the_capture_makes_a_valid_stream_broken(stream, sizes, snap, data):
    frames = [frame for _, frame in segmented(stream, sizes)]
    for fault in data.draw(st.lists(st.sampled_from(["lose", "repeat", "move", "start late"]), max_size=4)):
        at, to = (data.draw(st.integers(0, len(frames) - 1)) for _ in range(2))
        if fault == "repeat":
            frames.insert(to, frames[at])
        elif fault == "move":
            frames.insert(to, frames.pop(at))
        elif fault == "start late":
            del frames[:at]
        elif len(frames) > 1:
            del frames[at]
    assert Tracked([(n / 30, frame) for n, frame in enumerate(frames)], snap=snap).total("broken") == 0


def test_a_retransmission_with_new_bytes_is_read_once():
    data = connect() + publish() + PING
    frames = [(0, tcp_frame(CLIENT, SERVER, 50000, 1883, SYN))]
    frames += [(1, tcp_frame(CLIENT, SERVER, 50000, 1883, ACK, part, seq=1)) for part in (data[:-5], data)]
    tracked = Tracked(frames)
    assert (tracked.total("messages"), tracked.total("broken")) == (3, 0)


def test_a_late_copy_of_the_syn_does_not_rewind_the_stream():
    frames = sent(1883, connect(), publish())
    tracked = Tracked([*frames, (1, frames[0][1]), (1, frames[3][1])])
    assert (tracked.total("messages"), tracked.total("broken")) == (2, 0)


def test_a_capture_may_hold_only_the_servers_part_of_the_opening():
    frames = sent(1883, connect(), publish())
    assert Tracked([frames[1], frames[4]]).total("broken") == 0


def test_a_connect_may_ride_on_the_syn():
    connection = Connection(CLIENT, SERVER, 1883).segment(SYN, connect()).segment(SYN | ACK, from_client=False)
    tracked = Tracked(connection.send(publish()).frames)
    assert (tracked.total("mqtt_publishes"), tracked.total("broken")) == (1, 0)


def test_a_restarted_device_may_connect_again_from_the_same_port():
    tracked = Tracked(opened(1883).send(connect()).frames + opened(1883, at=40).send(connect()).frames)
    assert [tracked.total(count) for count in ("mqtt_connects", "sessions", "half_open", "broken")] == [2, 2, 0, 0]


def test_a_restarted_device_may_even_choose_the_same_sequence_number():
    before = sent(1883, connect(), publish())
    after = [(time + 40, frame) for time, frame in sent(1883, connect(), *[publish(b"\0" * 30)] * 3)]
    tracked = Tracked(before + after)
    assert [tracked.total(count) for count in ("mqtt_connects", "broken")] == [2, 0]


def test_the_middle_of_a_long_payload_is_not_taken_for_messages():
    assert Tracked(sent(1883, *[b"x" * 122] * 5, b"  ", PING)[3:]).total("broken") == 0


@pytest.mark.parametrize(
    ("port", "valid", "broken"),
    [(1883, publish(), publish(qos=3)), (2575, hl7(), hl7(header=b"")), (104, p_data(b"x"), pdu(9, bytes(4)))],
    ids=["mqtt", "hl7", "dicom"],
)
def test_a_stream_joined_midway_is_judged_once_its_boundaries_are_clear(port, valid, broken):
    assert Tracked(sent(port, *[valid] * 5, broken)[3:]).total("broken") == 1


@pytest.mark.parametrize("port", [1883, 2575, 104])
@pytest.mark.parametrize("opening", OTHER_OPENINGS.values(), ids=OTHER_OPENINGS)
def test_another_protocol_on_a_medical_port_is_not_broken(port, opening):
    assert Tracked(sent(port, opening, bytes(30))).total("broken") == 0
