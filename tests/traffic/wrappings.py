"""Every link type, tag and tunnel that the decoder knows, as literal bytes around an IP datagram."""

import zlib

from tests.frames import IP4, IP6, ethernet, ip_frame, udp_frame

SENDER, RECEIVER, STATION = "0200000000a1", "0200000000b2", "0200000000c3"
OUTER = "192.0.2.1", "192.0.2.2"
x = bytes.fromhex


def kind(ip):
    return IP6 if ip[0] >> 4 == 6 else IP4


def typed(ip):
    return kind(ip).to_bytes(2) + ip


def framed(ip, vlans=()):
    return ethernet(ip, kind(ip), SENDER, RECEIVER, vlans)


def snap(ip):
    return x("aaaa03 000000") + typed(ip)


def ppp(ip):
    return x("0057" if kind(ip) == IP6 else "0021") + ip


def pppoe(ip, vlans=()):
    return ethernet(x("1100 0001") + (len(ip) + 2).to_bytes(2) + ppp(ip), 0x8864, vlans=vlans)


def wifi(ip):
    return x(f"0801 0000 {STATION} {SENDER} {RECEIVER} 0000") + snap(ip)


def checked(frame):
    return frame + zlib.crc32(frame).to_bytes(4, "little")


def gre(header, content):
    return ip_frame(*OUTER, 47, x(header) + content)


def vxlan(frame):
    return udp_frame(*OUTER, 49152, 4789, x("08000000 00002a00") + frame)


def geneve(header, content):
    return udp_frame(*OUTER, 49152, 6081, x(header) + content)


def family(ip, six):
    return six if kind(ip) == IP6 else 2


# Name: the link type, and the function that wraps a datagram. These show the sender's MAC.
WITH_MAC = {
    "ethernet": (1, framed),
    "ethernet with a trailer": (1, lambda ip: framed(ip) + bytes(22)),
    "802.3 snap": (1, lambda ip: ethernet(snap(ip), min(len(ip) + 8, 1500), SENDER)),
    "vlan": (1, lambda ip: framed(ip, [7])),
    "qinq": (1, lambda ip: x(f"{RECEIVER} {SENDER} 88a8 0064 8100 e007") + typed(ip)),
    "qinq 9100": (1, lambda ip: x(f"{RECEIVER} {SENDER} 9100 0064 8100 0007") + typed(ip)),
    "vn-tag": (1, lambda ip: x(f"{RECEIVER} {SENDER} 8926 80050009") + typed(ip)),
    "vn-tag and vlan": (1, lambda ip: x(f"{RECEIVER} {SENDER} 8926 80050009 8100 0007") + typed(ip)),
    "e-tag": (1, lambda ip: x(f"{RECEIVER} {SENDER} 893f 0001 0002 0000") + typed(ip)),
    "e-tag and vlan": (1, lambda ip: x(f"{RECEIVER} {SENDER} 893f 0001 0002 0000 8100 0007") + typed(ip)),
    "pbb": (1, lambda ip: x(f"{STATION} {STATION} 88e7 00012345") + framed(ip)),
    "pbb with qinq": (1, lambda ip: x(f"{STATION} {STATION} 88a8 0064 88e7 00012345") + framed(ip, [7])),
    "sll": (113, lambda ip: x(f"0000 0001 0006 {SENDER} 0000") + typed(ip)),
    "sll vlan": (113, lambda ip: x(f"0000 0001 0006 {SENDER} 0000 8100 0007") + typed(ip)),
    "sll2": (276, lambda ip: typed(ip)[:2] + x(f"0000 00000002 0001 00 06 {SENDER} 0000") + ip),
    "wifi to the access point": (105, wifi),
    "wifi from the access point": (105, lambda ip: x(f"0802 0000 {RECEIVER} {STATION} {SENDER} 0000") + snap(ip)),
    "wifi ad hoc": (105, lambda ip: x(f"0800 0000 {RECEIVER} {SENDER} {STATION} 0000") + snap(ip)),
    "wifi bridge": (105, lambda ip: x(f"0803 0000 {STATION} {STATION} {RECEIVER} 0000 {SENDER}") + snap(ip)),
    "wifi qos": (105, lambda ip: x(f"8801 0000 {STATION} {SENDER} {RECEIVER} 0000 0000") + snap(ip)),
    "wifi qos padded": (105, lambda ip: x(f"8801 0000 {STATION} {SENDER} {RECEIVER} 0000 0000 0000") + snap(ip)),
    "wifi ht": (105, lambda ip: x(f"8881 0000 {STATION} {SENDER} {RECEIVER} 0000 0000 00000000") + snap(ip)),
    "wifi aggregate": (
        105,
        lambda ip: x(f"8801 0000 {STATION * 3} 0000 8000 {RECEIVER} {SENDER} {len(ip) + 8:04x}") + snap(ip),
    ),
    "radiotap with a checksum": (127, lambda ip: x("0000 0900 02000000 10") + checked(wifi(ip))),
    "ppi": (192, lambda ip: x("0000 0800 69000000") + wifi(ip)),
    "prism": (119, lambda ip: x("44000000 90000000") + bytes(136) + wifi(ip)),
    "avs": (163, lambda ip: x("80211001 00000040") + bytes(56) + wifi(ip)),
    "mpls pseudowire": (1, lambda ip: ethernet(x("00010140 00000000") + framed(ip), 0x8847)),
    "gre ethernet": (1, lambda ip: gre("2000 6558 00000001", framed(ip))),
    "erspan I": (1, lambda ip: gre("0000 88be", framed(ip))),
    "erspan II": (1, lambda ip: gre("1000 88be 00000001 10000001 00000000", framed(ip))),
    "erspan III": (1, lambda ip: gre("1000 22eb 00000001 20000001 00000000 00000000", framed(ip))),
    "erspan III with a subheader": (1, lambda ip: gre("0000 22eb 20000001 00000000 00000001" + "00" * 8, framed(ip))),
    "vxlan": (1, lambda ip: vxlan(framed(ip))),
    "vxlan in vxlan": (1, lambda ip: vxlan(vxlan(framed(ip)))),
    "geneve": (1, lambda ip: geneve("0000 6558 00002a00", framed(ip))),
    "geneve with options": (1, lambda ip: geneve("0200 6558 00002a00 01020301 00000000", framed(ip))),
}
WRAPPINGS = WITH_MAC | {
    "raw": (101, lambda ip: ip),
    "raw on openbsd": (14, lambda ip: ip),
    "loopback": (0, lambda ip: family(ip, 30).to_bytes(4, "little") + ip),
    "loopback big-endian": (108, lambda ip: family(ip, 24).to_bytes(4) + ip),
    "mpls": (1, lambda ip: ethernet(x("00010040 00020140") + ip, 0x8847)),
    "pppoe": (1, pppoe),
    "pppoe over qinq": (1, lambda ip: pppoe(ip, [100, 7])),
    "gre": (1, lambda ip: gre("0000", typed(ip))),
    "gre with every field": (1, lambda ip: gre(f"b000 {kind(ip):04x} 00000000 00000001 00000002", ip)),
    "gre ppp": (1, lambda ip: gre("3081 880b 00000001 00000002 00000003 ff03", ppp(ip))),
    "erspan III ip": (1, lambda ip: gre("0000 22eb 20000001 00000000 00000800", ip)),
    "geneve ip": (1, lambda ip: geneve(f"0000 {kind(ip):04x} 00002a00", ip)),
    "ip in ipv4": (1, lambda ip: ip_frame(*OUTER, 41 if kind(ip) == IP6 else 4, ip)),
    "ip in ipv6": (1, lambda ip: ip_frame("2001:db8::a", "2001:db8::b", 41 if kind(ip) == IP6 else 4, ip)),
}
