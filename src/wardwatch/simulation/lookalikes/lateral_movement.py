"""Honest use of other Windows hosts, which resembles an intruder's."""

import numpy as np

from wardwatch.protocols import rpc
from wardwatch.simulation import domain, remoting
from wardwatch.simulation.messages.rpc import SHARES, SPOOLER
from wardwatch.simulation.remoting import Session
from wardwatch.simulation.timeline import from_capture_start
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Array, Hosts
from wardwatch.simulation.wire.packets import join


def _visits(ward: Ward, start: float, fewest: int, most: int) -> tuple[Array, Hosts, Hosts]:
    count = ward.rng.count(fewest, most)
    return ward.rng.within(start, ward.rng.log(1, 0.8 * ward.room(start)), count), ward.actor(), ward.routed(count)


def mapped_drives(ward: Ward, start: float) -> Hosts:
    times, member, servers = _visits(ward, start, 3, 10)
    domain.use_drive(ward, times, member, servers)
    return join([member, servers])


def share_browsing(ward: Ward, start: float) -> Hosts:
    """Someone lists the shares of some hosts, or prints on them."""
    times, member, hosts = _visits(ward, start, 3, 11)
    use = ward.rng.pick(("srvsvc", SHARES, [15, 16]), ("spoolss", SPOOLER, [69, 17, 19, 19, 23, 29]))
    Session(ward, times, member, hosts).call(*use).close()
    return join([member, hosts])


def help_desk(ward: Ward, start: float) -> Hosts:
    """A technician reads a log, leaves a note and looks at the services of a few hosts."""
    times, technician, hosts = _visits(ward, start, 2, 5)
    session = Session(ward, times, technician, hosts).connect("C$").read(r"Windows\Temp\setup.log", b"done\r\n" * 90)
    session.write(r"Users\Public\note.txt", b"Mended.\r\n").call("svcctl", rpc.SERVICES, [15, 14, 16, 6, 17]).close()
    return join([technician, hosts])


def software_share(ward: Ward, start: float) -> Hosts:
    """A program is put on an ordinary share, which may be a hidden one."""
    times, member, server = _visits(ward, start, 1, 1)
    session = Session(ward, times, member, server).connect(ward.rng.pick("software", "deploy$", "print$"))
    session.write(ward.rng.pick("setup.exe", r"Windows\System32\driver.dll"), b"MZ" + bytes(9000)).close()
    return join([member, server])


@from_capture_start
def windows_monitoring(ward: Ward, start: float) -> Hosts:
    """It has always polled, by WMI, by WinRM or by asking for the state of services."""
    rng, monitor, hosts = ward.rng, ward.actor(), ward.routed(ward.rng.count(1, 20))
    period = rng.log(max(15, min(ward.settings.duration, 2400) * len(hosts) / 120), 600)
    period = min(period, ward.settings.duration / 4.5)
    rounds = rng.ticks(period * rng.log(0.01, 0.3), ward.settings.duration, period, most=max(5, 150 // len(hosts)))
    times = (rounds[:, None] + np.arange(len(hosts)) * rng.log(0.001, 0.1 / len(hosts)) * period).ravel()
    targets, way = np.tile(hosts, len(rounds)), rng.pick("wmi", "registry", "winrm", "services")
    if way == "services":
        Session(ward, times, monitor, targets).call("svcctl", rpc.SERVICES, [15, 16, 6]).close()
    elif way == "winrm":
        remoting.use_winrm(ward, times, monitor, targets, 2)
    else:
        remoting.use_wmi(ward, times, monitor, targets, 20, 24 if way == "registry" else 20)
    return join([monitor, hosts])


def event_forwarding(ward: Ward, start: float) -> Hosts:
    members, collector = ward.actors(ward.rng.count(1, 6)), ward.routed()
    times = ward.rng.within(start, 0.8 * ward.room(start), ward.rng.count(6, 40))
    remoting.use_winrm(ward, times, np.resize(members, len(times)), collector, 2, b"/wsman/subscriptions/7/1")
    return join([members, collector])


def controller_replication(ward: Ward, start: float) -> Hosts:
    """A controller that serves nobody in view."""
    times, controller, partners = _visits(ward, start, 1, 4)
    domain.replicate(ward, times, controller, partners)
    return join([controller, partners])


LOOKALIKES = (
    mapped_drives,
    share_browsing,
    help_desk,
    software_share,
    windows_monitoring,
    event_forwarding,
    controller_replication,
)
