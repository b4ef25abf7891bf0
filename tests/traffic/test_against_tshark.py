"""Every public capture, read by the product and by tshark."""

import subprocess
from collections import Counter
from operator import add

from tests.frames import udp_frame, write_pcap
from tests.traffic.reading import flow_table
from tests.traffic.wrappings import WRAPPINGS
from wardwatch.traffic.stream import Stream

FIELDS = """
    frame.encap_type frame.protocols frame.len vlan.id ieee8021ad.id ip.src ip.dst ip.proto ip.id
    ip.frag_offset ip.flags.mf
    ipv6.src ipv6.dst ipv6.nxt ipv6.fraghdr.ident ipv6.fraghdr.offset ipv6.fraghdr.nxt ipv6.hopopts.nxt
    ipv6.routing.nxt ipv6.dstopts.nxt arp.src.proto_ipv4 arp.dst.proto_ipv4 tcp.srcport tcp.dstport udp.srcport
    udp.dstport sctp.srcport sctp.dstport
""".split()  # noqa: SIM905
OPTIONS = ["ip.defragment:FALSE", "ipv6.defragment:FALSE", "tcp.desegment_tcp_streams:FALSE"]
OPTIONS += ["tcp.analyze_sequence_numbers:FALSE"]
OTHER_LINKS = {"fddi", "nflog", "bluetooth"}
TAGGED_ONE_WAY = "fit-iot-cset21"
DIVIDER = "192.0.2.201", "192.0.2.202"


def dissect(paths, folder):
    """Each capture's lines. tshark takes longer to start than to read one, so it gets all in one file."""
    divider = write_pcap(folder / "divider.pcap", [(0, udp_frame(*DIVIDER, 9, 9, b""))])
    joined = folder / "joined.pcapng"
    subprocess.run(["mergecap", "-a", "-w", joined, *(part for path in paths for part in (path, divider))], check=True)
    command = ["tshark", "-n", "-r", joined, "-T", "fields", *(f"-o{o}" for o in OPTIONS), *(f"-e{f}" for f in FIELDS)]
    lines = []
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        if "\t".join(DIVIDER) in line:
            yield lines
            lines = []
        else:
            lines.append(line)


def key(src, dst, src_port, dst_port, protocol, vlan):
    return frozenset([(src, src_port), (dst, dst_port)]), protocol, vlan


def innermost(fields, datagrams):
    """The key of a packet's last IP or ARP header. A header quoted by an ICMP error is content."""

    def take(name):
        return fields[name].pop(0) if fields[name] else ""

    found, vlan, datagram = None, 0, None
    layers = fields["frame.protocols"][0].split(":")
    for layer, following in zip(layers, [*layers[1:], ""], strict=True):
        offset = 0
        if layer in ("vlan", "ieee8021ad"):
            vlan = int(take(f"{layer}.id") or 0)
        elif layer == "arp" and fields["arp.dst.proto_ipv4"]:
            found = [take("arp.src.proto_ipv4"), take("arp.dst.proto_ipv4"), 0, 0, 0x0806, vlan]
        elif layer == "ip" and fields["ip.dst"]:
            found = [take("ip.src"), take("ip.dst"), 0, 0, int(take("ip.proto")), vlan]
            identity, offset, more = take("ip.id"), int(take("ip.frag_offset")), take("ip.flags.mf") in ("1", "True")
            datagram = datagram or ((*found, identity) if offset or more else None)
        elif layer == "ipv6" and fields["ipv6.dst"]:
            found = [take("ipv6.src"), take("ipv6.dst"), 0, 0, int(take("ipv6.nxt")), vlan]
        elif layer.startswith("ipv6.") and fields[f"{layer}.nxt"]:
            found[4] = int(take(f"{layer}.nxt"))
            if layer == "ipv6.fraghdr":
                datagram, offset = (*found, take("ipv6.fraghdr.ident")), int(take("ipv6.fraghdr.offset"))
        elif layer in ("tcp", "udp", "sctp") and fields[f"{layer}.dstport"]:
            found[2:4] = int(take(f"{layer}.srcport")), int(take(f"{layer}.dstport"))
        if offset:
            return datagrams.get(datagram) or key(*found)
        if layer in ("arp", "icmp", "icmpv6", "tcp", "udp", "sctp") and following not in ("vxlan", "geneve"):
            break
    datagrams[datagram] = found and key(*found)
    return datagrams[datagram]


def expected(lines):
    """The number of packet records, and each flow's packets and bytes."""
    records, packets, sizes, datagrams = 0, Counter(), Counter(), {}
    for line in lines:
        fields = {name: text.split(",") if text else [] for name, text in zip(FIELDS, line.split("\t"), strict=True)}
        if not fields["frame.encap_type"]:
            continue  # tshark numbers pcapng's custom blocks as if they were packets
        records += 1
        if fields["frame.protocols"][0].split(":")[0] not in OTHER_LINKS and (flow := innermost(fields, datagrams)):
            packets[flow] += 1
            sizes[flow] += int(fields["frame.len"][0])
    return records, {flow: (packets[flow], sizes[flow]) for flow in packets}


def measured(path):
    stream, packets, sizes = Stream([path]), Counter(), Counter()
    for row in flow_table(stream).iter_rows(named=True):
        flow = key(*(row[name] for name in ("src_ip", "dst_ip", "src_port", "dst_port", "protocol", "vlan")))
        packets[flow] += row["fwd_packets"] + row["bwd_packets"]
        sizes[flow] += row["fwd_bytes"] + row["bwd_bytes"]
    assert packets.total() + stream.skipped.total() == stream.packets
    return stream.packets, {flow: (packets[flow], sizes[flow]) for flow in packets}


def without_vlans(flows):
    joined = {}
    for (ends, protocol, _), counts in flows.items():
        joined[ends, protocol] = tuple(map(add, joined.get((ends, protocol), (0, 0)), counts))
    return joined


def test_port_extenders_and_backbones_are_read_as_tshark_reads_them(program, tmp_path):
    program("tshark"), program("mergecap")
    wraps = [wrap for name, (_, wrap) in WRAPPINGS.items() if name.startswith(("vn-tag", "e-tag", "pbb"))]
    frames = [(at, wrap(udp_frame("10.0.0.5", "10.0.0.9", 4000 + at, 9)[14:])) for at, wrap in enumerate(wraps)]
    path = write_pcap(tmp_path / "tagged.pcap", frames)
    (lines,) = dissect([path], tmp_path)
    assert measured(path) == expected(lines)
    assert len(expected(lines)[1]) == 6


def test_packets_and_flows_agree_on_every_public_capture(data, program, tmp_path):
    program("tshark"), program("mergecap")
    paths = sorted(path for path in (data / "captures").rglob("*") if {".pcap", ".pcapng", ".cap"} & set(path.suffixes))
    assert paths
    differences, totals = {}, Counter()
    for path, lines in zip(paths, dissect(paths, tmp_path), strict=True):
        (records, flows), (our_records, our_flows) = expected(lines), measured(path)
        if path.parent.name == TAGGED_ONE_WAY:  # tshark shows each direction under its own VLAN
            # A first DHCP offer may come before any answer has shown this, and keeps its tag.
            assert len(our_flows) - 1 <= len(without_vlans(flows)) < len(flows)
            flows, our_flows = without_vlans(flows), without_vlans(our_flows)
        totals.update(captures=1, packets=records, flows=len(flows))
        if records != our_records or flows != our_flows:
            only = [list(a.items() - b.items())[:3] for a, b in ((flows, our_flows), (our_flows, flows))]
            differences[str(path.relative_to(data))] = records, our_records, *only
    print(dict(totals))
    assert not differences
