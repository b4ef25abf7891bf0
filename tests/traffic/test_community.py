import communityid
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wardwatch.packets import ARP
from wardwatch.traffic.community import community_id

ALIKE = st.sampled_from(["10.0.0.5", "200.0.0.5", "2001:db8::5", "2001:db8::8000:0:0:5", "fe80::5", "::"])
ADDRESSES = ALIKE | st.ip_addresses().filter(lambda one: not getattr(one, "ipv4_mapped", None)).map(str)
PORTS = st.integers(0, 65535)


@settings(max_examples=500)
@given(st.sampled_from([6, 17, 132]) | st.integers(0, 255), ADDRESSES, ADDRESSES, PORTS, PORTS)
@example(6, "10.0.0.5", "10.0.0.5", 9, 7)
@example(1, "10.0.0.5", "10.0.0.5", 8, 0)
@example(17, "a00:5::", "10.0.0.5", 7, 9)
def test_ids_agree_with_the_reference_package(protocol, src, dst, src_port, dst_port):
    if protocol in (1, 58):
        src_port, dst_port = src_port & 255, dst_port & 255
    ports = (src_port, dst_port) if protocol in (1, 6, 17, 58, 132) else ()
    wanted = communityid.CommunityID().calc(communityid.FlowTuple(protocol, src, dst, *ports))
    assert community_id(protocol, src, dst, src_port, dst_port) == wanted


def test_arp_has_none():
    assert community_id(ARP, "10.0.0.5", "10.0.0.9", 0, 0) is None
