import pytest

from tests import frames as f
from tests.traffic.wrappings import OUTER, SENDER, WITH_MAC, WRAPPINGS, framed, gre, vxlan, wifi, x
from wardwatch.packets import GROUP, HEADLESS, LATER_FRAGMENT
from wardwatch.traffic.decode import MAX_HEADERS

A, B, A6, B6 = "10.0.0.5", "10.0.0.9", "2001:db8::5", "2001:db8::9"
SEGMENT = f.tcp(50000, 1883, f.PSH | f.ACK, b"payload", seq=7, ack=9)
DATAGRAM = f.ipv4(A, B, 6, SEGMENT)


def test_a_frame_spelt_out_in_full(decoded):
    reading = decoded(
        x("0200000000b2 0200000000a1 0800")
        + x("4600 0032 1234 4000 3f 06 0000 0a000005 0a000009 01010100")
        + x("c350 075b fffffffe 80000001 6018 ffff 0000 0000 020405b4 c000")
    )
    assert reading.ends() == [(A, B, 6, 50000, 1883)]
    fields = ["src_mac", "dst_mac", "ttl", "seq", "ack", "flags", "size", "length", "marks"]
    assert reading.packets[fields].tolist() == [
        (0x0200000000A1, 0x0200000000B2, 63, 2**32 - 2, 2**31 + 1, 24, 2, 64, 0)
    ]
    assert reading.payloads == [x("c000")]


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_innermost_datagram_describes_the_packet(decoded, name):
    link, wrap = WRAPPINGS[name]
    frames = [wrap(DATAGRAM), wrap(f.ipv6(A6, B6, 6, SEGMENT))]
    reading = decoded(*frames, link=link)
    assert reading.ends() == [(A, B, 6, 50000, 1883), (A6, B6, 6, 50000, 1883)]
    assert reading.payloads == [b"payload"] * 2
    assert reading.packets["length"].tolist() == [len(frame) for frame in frames]
    assert set(reading.packets["vlan"]) == {100 << 12 | 7 if "qinq" in name else 7 if "vlan" in name else 0}
    if name in WITH_MAC:
        assert set(reading.packets["src_mac"]) == {int(SENDER, 16)}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_frame_cut_anywhere_is_counted_and_invents_no_address(decoded, name):
    link, wrap = WRAPPINGS[name]
    frame = wrap(DATAGRAM)
    reading = decoded(*((size, frame[:size], len(frame)) for size in range(len(frame) + 1)), link=link)
    assert len(reading.packets) + reading.stream.skipped.total() == len(frame) + 1
    assert {ends[:2] for ends in reading.ends()} <= {(A, B), OUTER, ("2001:db8::a", "2001:db8::b")}
    assert set(reading.stream.skipped) == {"cut_off_header"}


@pytest.mark.parametrize(
    ("link", "frame", "reason"),
    [
        (10, framed(DATAGRAM), "unsupported_link_type"),
        (1, f.ethernet(bytes(46), 0x88CC), "not_ip_or_arp"),
        (1, f.ethernet(x("424203") + bytes(35), 38), "not_ip_or_arp"),
        (1, f.ethernet(x("1100 0001 0006 c021 09010004"), 0x8864), "not_ip_or_arp"),
        (0, x("07000000") + DATAGRAM, "not_ip_or_arp"),
        (1, framed(DATAGRAM)[:33], "cut_off_header"),
        (1, f.arp_request(A, B)[:41], "cut_off_header"),
        (1, f.ethernet(b"\x44" + DATAGRAM[1:]), "invalid_header"),
        (1, f.ethernet(b"\x55" + DATAGRAM[1:]), "invalid_header"),
        (1, f.ethernet(f.ipv4(A, B, 6, SEGMENT, total=19)), "invalid_header"),
        (1, f.ethernet(DATAGRAM, f.IP6), "invalid_header"),
        (105, x("0841") + wifi(DATAGRAM)[2:], "encrypted_wifi"),
        (105, x("8000") + bytes(40), "wifi_without_data"),
        (105, x("4801") + bytes(22), "wifi_without_data"),
        (1, framed(DATAGRAM, [1] * MAX_HEADERS), "nested_too_deep"),
    ],
)
def test_what_cannot_be_decoded_is_counted_by_reason(decoded, link, frame, reason):
    reading = decoded(frame, frame, link=link)
    assert (reading.stream.packets, reading.stream.skipped, len(reading.packets)) == (2, {reason: 2}, 0)


def test_the_deepest_nesting_allowed_is_decoded(decoded):
    assert decoded(framed(DATAGRAM, [1] * (MAX_HEADERS - 1))).ends() == [(A, B, 6, 50000, 1883)]


def test_a_tunnel_with_unknown_content_is_a_packet_of_its_own(decoded):
    reading = decoded(gre("0000 2000", bytes(30)), vxlan(f.ethernet(bytes(46), 0x88CC)), f.udp_frame(A, B, 9, 4789))
    assert reading.ends() == [(*OUTER, 47, 0, 0), (*OUTER, 17, 49152, 4789), (A, B, 17, 9, 4789)]


def test_arp_gives_the_claimed_mac_beside_the_sending_one(decoded):
    reading = decoded(f.arp_request(A, B), f.ethernet(f.arp(2, B, A, "02:00:00:00:00:ee"), f.ARP, SENDER))
    assert reading.ends() == [(A, B, 0x0806, 0, 0), (B, A, 0x0806, 0, 0)]
    assert reading.packets[["type", "marks"]].tolist() == [(1, GROUP), (2, 0)]
    assert (reading.payloads[1], reading.packets["src_mac"][1]) == (x("0200000000ee"), int(SENDER, 16))


def test_rarp_counts_as_arp(decoded):
    assert decoded(f.ethernet(f.arp(3, A, B), 0x8035)).ends() == [(A, B, 0x0806, 0, 0)]


def test_an_icmp_error_is_not_the_packet_that_it_quotes(decoded):
    reading = decoded(f.icmp_frame(B, A, 3, 1, DATAGRAM), f.icmp_frame(A6, B6, 128, payload=b"ping"))
    assert reading.ends() == [(B, A, 1, 0, 0), (A6, B6, 58, 0, 0)]
    assert reading.packets[["type", "code"]].tolist() == [(3, 1), (128, 0)]
    assert reading.payloads == [DATAGRAM, b"ping"]


def test_ipv6_extension_headers_are_stepped_over(decoded):
    hop_by_hop, routing = x("2b00 010400000000"), x("2c02 0001 00000000") + bytes(16)
    atomic_fragment, authentication, options = x("3300 0000 00000001"), x("3c04") + bytes(22), x("1100 010400000000")
    chain = hop_by_hop + routing + atomic_fragment + authentication + options
    reading = decoded(f.ip_frame(A6, B6, 0, chain + f.udp(5000, 53, b"query")))
    assert (reading.ends(), reading.payloads) == ([(A6, B6, 17, 5000, 53)], [b"query"])


def test_later_fragments_take_the_ports_of_the_first(decoded):
    whole = f.udp(5000, 53, bytes(40))
    reading = decoded(
        (0, f.ip_frame(A, B, 17, whole[:24], identity=1, more=True)),
        (0, f.ip_frame(A, B, 17, whole[24:], identity=2, offset=24)),
        (0, f.ip_frame(A, B, 17, whole[24:], identity=1, offset=24)),
        (60, f.ip_frame(A, B, 17, whole[24:], identity=1, offset=24)),
    )
    assert [ends[3:] for ends in reading.ends()] == [(5000, 53), (0, 0), (5000, 53), (0, 0)]
    assert reading.packets["marks"].tolist() == [0] + [LATER_FRAGMENT | HEADLESS] * 3


def test_fragments_join_when_an_extension_header_follows_the_fragment_header(decoded):
    first = x("3c00 0001 00000007") + x("1100 010400000000") + f.udp(5000, 53, bytes(8))
    reading = decoded(f.ip_frame(A6, B6, 44, first), f.ip_frame(A6, B6, 44, x("3c00 0018 00000007") + bytes(9)))
    assert reading.ends() == [(A6, B6, 17, 5000, 53)] * 2


def test_fragments_of_a_tunnel_belong_to_the_flow_inside(decoded):
    whole = x("0000 6558") + f.udp_frame(A, "10.0.0.255", 5000, 53, bytes(100))
    reading = decoded(f.ip_frame(*OUTER, 47, whole[:80], more=True), f.ip_frame(*OUTER, 47, whole[80:], offset=80))
    assert reading.ends() == [(A, "10.0.0.255", 17, 5000, 53)] * 2
    assert (reading.packets["marks"] & GROUP).all()


def test_segmentation_offload_takes_the_size_from_the_frame(decoded):
    segment = f.tcp(50000, 104, f.ACK, bytes(70_000))
    reading = decoded(f.ip_frame(A, B, 6, segment, total=0), f.ip_frame(A6, B6, 6, segment, length=0), snap=1000)
    assert reading.packets[["size", "captured"]].tolist() == [(70_000, 946), (70_000, 926)]


def test_a_cut_off_packet_keeps_its_sizes_on_the_wire(decoded):
    reading = decoded(f.tcp_frame(A, B, 50000, 104, f.ACK, b"0123456789"), snap=58)
    assert (reading.packets[["length", "size"]].tolist(), reading.payloads) == ([(64, 10)], [b"0123"])


@pytest.mark.parametrize(
    ("frame", "ports"),
    [
        (framed(DATAGRAM)[:40], (50000, 1883)),
        (f.ip_frame(A, B, 6, SEGMENT[:12] + b"\x40" + SEGMENT[13:]), (50000, 1883)),
        (f.udp_frame(A, B, 5000, 53)[:36], (0, 0)),
        (f.icmp_frame(A, B, 8)[:35], (0, 0)),
    ],
)
def test_a_cut_off_or_impossible_transport_header_is_marked(decoded, frame, ports):
    reading = decoded((0, frame, 100))
    assert (reading.ends()[0][3:], reading.packets[["marks", "flags"]].tolist()) == (ports, [(HEADLESS, 0)])


def test_group_addresses_are_marked_without_a_mac(decoded):
    targets = ["224.0.0.251", "255.255.255.255", B]
    frames = [f.ipv4(A, target, 17, f.udp(1, 2)) for target in targets] + [f.ipv6(A6, "ff02::1", 17, f.udp(1, 2))]
    assert decoded(*frames, link=101).packets["marks"].tolist() == [GROUP, GROUP, 0, GROUP]
