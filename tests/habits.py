"""Benign habits of one device that the shipped model takes for attacks. `size` scales one occurrence."""

from tests.attacks import ATTACKER as DEVICE
from tests.attacks import ROUTER, ftp_guessing, port_scan, slowloris
from tests.attacks import VICTIM as SERVER
from tests.frames import Connection, arp_reply, arp_request, icmp_frame, in_order, mac_of, udp_frame


def inventory_sweep(size):
    return [(host * 0.05, arp_request(DEVICE, f"10.0.0.{100 + host}")) for host in range(int(100 * size))]


def port_check(size):
    return port_scan(ports=int(80 * size), gap=0.05 / size)


def log_burst(size, device=DEVICE):
    rate = int(1500 * size)
    return [(at / rate, udp_frame(device, SERVER, 40000, 5140, b"status ok")) for at in range(4 * rate)]


def link_test(size):
    rate = int(300 * size)
    return [(at / rate, icmp_frame(DEVICE, SERVER, 8, sequence=at)) for at in range(5 * rate)]


def connection_pool(size):
    return slowloris(connections=int(150 * size))


def old_passwords(size):
    return ftp_guessing(guesses=int(15 * size))


def faulty_firmware(size):
    tries = [Connection(DEVICE, SERVER, 1883, 32000 + at, 3 * at) for at in range(int(10 * size))]
    return in_order(*(one.open().send(b"\x00\x04junk").close().frames for one in tries))


def standby_router(size):
    before = [arp_request(DEVICE, SERVER), arp_request(SERVER, ROUTER), arp_reply(ROUTER, SERVER)]
    claim = arp_reply(ROUTER, SERVER, src_mac=mac_of(DEVICE))
    return [(at / 10, frame) for at, frame in enumerate(before)] + [(10 + 2 * at, claim) for at in range(int(9 * size))]


HABITS = (
    inventory_sweep,
    port_check,
    log_burst,
    link_test,
    connection_pool,
    old_passwords,
    faulty_firmware,
    standby_router,
)
