"""The Community ID (version 1, seed 0), by which Zeek, Suricata and Wireshark know the same flow.

The reference package's own tuples check each field several times over, which takes ten times as long.
"""

from base64 import b64encode
from hashlib import sha1
from socket import AF_INET, AF_INET6, inet_pton

from communityid import icmp, icmp6

from wardwatch.packets import ARP, ICMP, ICMPV6, SCTP, TCP, UDP

_AS_PORTS = {ICMP: icmp.get_port_equivalents, ICMPV6: icmp6.get_port_equivalents}


def community_id(protocol: int, src: str, dst: str, src_port: int, dst_port: int) -> str | None:
    """For ICMP, the type and the code stand in for the ports. ARP has no Community ID."""
    if protocol == ARP:
        return None
    is_one_way = False
    if protocol in _AS_PORTS:
        src_port, dst_port, is_one_way = _AS_PORTS[protocol](src_port, dst_port)
    near, far = (_packed(src), src_port), (_packed(dst), dst_port)
    if far < near and not is_one_way:
        near, far = far, near
    ports = (near[1] << 16 | far[1]).to_bytes(4) if protocol in (TCP, UDP, SCTP, ICMP, ICMPV6) else b""
    message = b"\0\0%b%b%c\0%b" % (near[0], far[0], protocol, ports)
    return "1:" + b64encode(sha1(message, usedforsecurity=False).digest()).decode()


def _packed(address: str) -> bytes:
    return inet_pton(AF_INET6 if ":" in address else AF_INET, address)
