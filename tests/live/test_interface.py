import fcntl
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from tests import frames as f
from tests.live.network import DEVICE, DEVICE_MAC, LINK, SERVER, SERVER_MAC, wait_for
from tests.traffic.reading import read
from wardwatch.errors import InputError
from wardwatch.traffic.live import Interface
from wardwatch.traffic.stream import CHUNK_BYTES, Stream

PORT = 4000
NET_RAW = 1 << 13


@pytest.fixture
def listen(network):
    def opened(name=LINK, **options):
        with network.server.inside():
            return network.enter_context(closing(Interface(name, **options)))

    return opened


@pytest.fixture
def send(network):
    """Sends numbered datagrams from the device to the server."""
    network.server.socket(socket.AF_INET, socket.SOCK_DGRAM).bind((SERVER, PORT))
    sender = network.device.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def datagrams(count):
        for number in range(count):
            sender.sendto(b"%d" % number, (SERVER, PORT))

    return datagrams


def rest_of(interface, batches=None):
    interface.stop()
    return sum(len(batch.packets) for batch in batches or interface.batches(CHUNK_BYTES))


def read_until(batches, condition):
    """The number of packets read meanwhile."""
    count = 0
    for batch in islice(batches, 600):
        count += len(batch.packets)
        if condition():
            return count
    raise AssertionError("it never happened")


def test_it_listens_promiscuously_sends_nothing_and_leaves_no_trace(network, listen, send):
    interface = listen()
    assert network.server.link()["promiscuity"] == 1
    send(3)
    interface.stop()
    assert read(interface).payloads == [b"0", b"1", b"2"]
    link = network.server.link()
    assert (link["promiscuity"], link["stats64"]["tx"]["packets"]) == (0, 0)


def test_vlan_tags_are_restored_as_tcpdump_restores_them(network, listen, program, tmp_path):
    program("tcpdump")
    recorder, interface = network.record(tmp_path / "tags.pcap"), listen()
    macs = {"src_mac": DEVICE_MAC, "dst_mac": SERVER_MAC}
    frames = [
        f.udp_frame(DEVICE, SERVER, 5000, PORT, b"tag", vlans=tags, **macs) for tags in ([7], [0xA007], [9, 4094])
    ]
    frames.append(frames[2][:12] + b"\x88\xa8" + frames[2][14:])
    sender = network.device.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    for frame in frames:
        sender.sendto(frame, (LINK, 0))
    wait_for(lambda: (tmp_path / "tags.pcap").stat().st_size == len(f.pcap([(0, frame) for frame in frames])))
    recorder.terminate()
    interface.stop()
    live, recorded = read(interface), read(tmp_path / "tags.pcap")
    assert live.packets["vlan"].tolist() == [7, 7, 9 << 12 | 4094, 9 << 12 | 4094]
    fields = ["vlan", "length", "src_mac", "dst_mac", "digest"]
    assert (live.packets[fields].tolist(), live.payloads) == (recorded.packets[fields].tolist(), recorded.payloads)


def test_forced_drops_are_counted_exactly_and_only_once_reading_has_begun(listen, send):
    interface = listen(ring_megabytes=1)
    send(20_000)
    batches = interface.batches(CHUNK_BYTES)
    early = read_until(batches, lambda: interface.silent_seconds > 0)
    assert (early < 20_000, interface.drops) == (True, 0)
    count = 0
    for _ in range(2):
        before = interface.drops
        send(20_000)
        assert interface.drops > before
        count += read_until(batches, lambda: interface.silent_seconds > 0)
    assert count + rest_of(interface, batches) + interface.drops == 40_000


def test_a_tick_never_comes_before_an_earlier_packet(listen, send):
    interface = listen()
    until, ticks = 0, 0
    for number, batch in enumerate(islice(interface.batches(CHUNK_BYTES), 9)):
        assert (batch.packets["time"] >= until).all()
        until, ticks = max(until, batch.until), ticks + bool(batch.until)
        if number % 3 == 0:
            send(1)
            time.sleep(0.3)  # the reader stalls with a packet in the ring
            assert interface.lag_seconds >= 0.3
    assert (interface.packets, ticks) == (3, 6)


def test_a_link_that_carries_only_other_protocols_still_ticks(network, listen):
    interface = listen()
    sender = network.device.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    sender.sendto(f.ethernet(bytes(46), 0x88B5, DEVICE_MAC, SERVER_MAC), (LINK, 0))
    interface.stop()
    assert [(len(batch.packets), batch.until > 0) for batch in Stream([interface])] == [(0, True)]
    assert interface.skipped == {"not_ip_or_arp": 1}


@pytest.mark.parametrize("host", ["server", "device"])
def test_it_outlives_a_link_that_goes_down(network, listen, send, host):
    interface = listen()
    batches = interface.batches(CHUNK_BYTES)
    getattr(network, host).ip(f"link set {LINK} down")
    read_until(batches, lambda: not interface.is_up)
    getattr(network, host).ip(f"link set {LINK} up")
    read_until(batches, lambda: interface.is_up and network.device.link()["operstate"] == "UP")
    network.device.ip(f"neighbour replace {SERVER} lladdr {SERVER_MAC} dev {LINK}")
    send(5)
    assert rest_of(interface, batches) == 5


def test_it_outlives_an_interface_that_is_made_again(network, listen, send):
    interface = listen()
    batches = interface.batches(CHUNK_BYTES)
    send(2)
    network.server.ip(f"link delete {LINK}")
    assert read_until(batches, lambda: interface.silent_seconds > 0 and interface.packets) == 2
    assert not interface.is_up
    network.join()
    next(batches)
    assert (interface.is_up, network.server.link()["promiscuity"]) == (True, 1)
    send(5)
    assert rest_of(interface, batches) == 5


def test_a_signal_handler_stops_it_though_the_link_stays_busy(listen, send):
    interface = listen()
    previous = signal.signal(signal.SIGUSR1, lambda *_: interface.stop())
    send(10)
    for number, _ in enumerate(interface.batches(CHUNK_BYTES)):
        send(10)
        signal.raise_signal(signal.SIGUSR1)
        assert number < 5
    signal.signal(signal.SIGUSR1, previous)
    assert interface.packets >= 20


def test_a_link_that_shows_one_direction_is_reported(network, listen):
    network.server.ip(f"link add name back type veth peer name back netns {network.device.path}")
    for host, address in ((network.server, SERVER), (network.device, DEVICE)):
        host.ip("link set back addrgenmode none")
        host.ip(f"address add {address} dev back")
        host.ip("link set back up")
        with host.inside():
            Path("/proc/sys/net/ipv4/conf/all/rp_filter").write_text("2")  # a route back by any link will do
    network.server.ip(f"route add {DEVICE} dev back")
    interface, listener, client = listen(), network.server.socket(), network.device.socket()
    listener.bind((SERVER, PORT))
    listener.listen()
    client.settimeout(10)
    client.connect((SERVER, PORT))
    with listener.accept()[0] as server:
        for _ in range(200):
            client.send(b"?")
            server.send(server.recv(1))
            client.recv(1)
        rest_of(interface, stream := Stream([interface]))
    assert [lack.need for lack in stream.lacks] == ["both_directions"]


def test_loopback_shows_each_packet_once(network, listen):
    network.server.ip("link set lo up")
    interface, own = listen("lo"), network.server.socket(socket.AF_INET, socket.SOCK_DGRAM)
    own.bind((SERVER, PORT))
    own.sendto(b"once", (SERVER, PORT))
    assert rest_of(interface) == 1


def test_a_tunnel_is_read_as_bare_ip_and_an_unknown_link_type_is_refused(network, listen):
    make, set_link_type, bare_tunnel, can_bus = 0x400454CA, 0x400454CD, 0x1001, 280
    with network.server.inside(), Path("/dev/net/tun").open("r+b", buffering=0) as tunnel:
        fcntl.ioctl(tunnel, make, struct.pack("16sH22x", b"tun0", bare_tunnel))
        network.server.ip("link set tun0 addrgenmode none")
        network.server.ip("link set tun0 up")
        interface = listen("tun0")
        tunnel.write(f.ipv4(DEVICE, SERVER, 17, f.udp(5000, PORT, b"bare")))
        interface.stop()
        assert read(interface).payloads == [b"bare"]
        network.server.ip("link set tun0 down")
        fcntl.ioctl(tunnel, set_link_type, can_bus)
        with pytest.raises(InputError, match=r"^tun0: its link type \(280\) is not Ethernet"):
            listen("tun0")


@pytest.mark.parametrize(
    ("name", "megabytes", "message"),
    [
        ("eth9", 64, f"^eth9: no such interface; this machine has .*{LINK}"),
        ("any", 64, "^any: it cannot listen promiscuously"),
        (LINK, 0, "from 1 to 2,048 MB, not 0"),
    ],
)
def test_what_cannot_be_watched_is_refused_at_once(listen, name, megabytes, message):
    with pytest.raises(InputError, match=message):
        listen(name, ring_megabytes=megabytes)


def test_other_systems_are_sent_to_a_pipe(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(InputError, match=r"needs Linux.*wardwatch detect -"):
        Interface("en0")


@pytest.mark.parametrize("capabilities", [NET_RAW, 0])
def test_an_ordinary_user_needs_one_capability(network, send, capabilities):
    command = sys.executable, "-m", "tests.live.ordinary_user", str(capabilities)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    user = network.server.start(*command, cwd=Path(__file__).parents[2], text=True, **pipes)
    if user.stdout.readline():
        status = Path(f"/proc/{user.pid}/status").read_text()
        assert "Uid:\t65534\t65534\t65534" in status
        assert f"CapPrm:\t{NET_RAW:016x}" in status
    send(4)
    printed, error = user.communicate()
    if capabilities:
        assert (printed, error) == ("4\n", "")
    else:
        assert error.startswith(f"{LINK}: no permission to listen: it takes the capability CAP_NET_RAW.")
