"""One host takes control of others. Stubs are sealed and programs are filler, so nothing here could run."""

from collections.abc import Callable

from wardwatch.protocols import rpc
from wardwatch.simulation import remoting
from wardwatch.simulation.messages.rpc import SHARES
from wardwatch.simulation.remoting import Session
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import Array, Hosts, ips

Move = Callable[[Ward, Array, Hosts, Hosts], object]


def _against(fewest: int, most: int, move: Move) -> Callable[[Ward, float], Actors]:
    def attack(ward: Ward, start: float) -> Actors:
        rng, attacker = ward.rng, ward.actor()
        count = rng.count(fewest, most)
        victims = ward.actors(count) if count < 4 and rng.chance(0.7) else ward.routed(count)
        rate = rng.log(count / min(2400, 0.8 * ward.room(start)), 3)
        move(ward, rng.times(start, count, rate), attacker, victims)
        return Actors(ips(attacker), ips(victims), f"{count} host{'s' * (count > 1)}")

    return attack


def _copy(ward: Ward, session: Session) -> Session:
    rng = ward.rng
    share, folder = rng.pick(("ADMIN$", ""), ("C$", "Windows\\Temp\\"), ("c$", "Users\\Public\\"), ("D$", ""))
    extension, start = rng.pick(("exe", b"MZ"), ("dll", b"MZ"), ("dat", b"MZ"), ("bat", b"@rem"), ("ps1", b"#"))
    name = f"{folder}{rng.generator.bytes(4).hex()}.{extension}"
    return session.connect(share).write(name, start + bytes(rng.count(500, 20_000)))


def _service_opnums(ward: Ward) -> list[int]:
    return ward.rng.pick([15, 12, 19], [27, 24, 31], [64, 45, 16, 19], [15, 16, 11, 19], [15, 16, 19])


def copied_service(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    _copy(ward, Session(ward, times, attacker, victims)).call("svcctl", rpc.SERVICES, _service_opnums(ward)).close()


def remote_service(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    uses = rpc.SERVICES, _service_opnums(ward)
    remoting.call(ward, times, attacker, victims, uses, is_refused=ward.rng.chance(0.2))


def remote_task(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    interface, opnums = ward.rng.pick((rpc.TASKS, [0, 1, 12]), (rpc.TASKS, [7, 12]), (rpc.JOBS, [0]))
    if interface == rpc.JOBS or ward.rng.chance(0.4):
        Session(ward, times, attacker, victims).call("atsvc", interface, opnums, ward.rng.chance(0.2)).close()
    else:
        remoting.call(ward, times, attacker, victims, (interface, opnums))


def program_copy(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    _copy(ward, Session(ward, times, attacker, victims)).close()


def wmi_command(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    remoting.use_wmi(ward, times, attacker, victims, *ward.rng.pick([6, 24], [20, 6, 25], [14, 14, 14]))


def dcom_command(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    remoting.activate(ward, times, attacker, victims, ward.rng.pick(*rpc.SHELL_CLASSES))


def winrm_command(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    remoting.use_winrm(ward, times, attacker, victims, ward.rng.count(3, 20))


def directory_copy(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    uses, is_refused = (rpc.DIRECTORY, [0, 16, 12, *[3] * ward.rng.count(1, 60)]), ward.rng.chance(0.2)
    remoting.call(ward, times, attacker, victims, uses, service=remoting.MEMBER_SERVICE, is_refused=is_refused)


def admin_search(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    """It looks for the hosts on which a stolen account is an administrator."""
    session = Session(ward, times, attacker, victims)
    if ward.rng.chance(0.6):
        session.connect(ward.rng.pick("ADMIN$", "C$"), ward.rng.pick(0, remoting.ACCESS_DENIED)).close()
    else:
        session.call("svcctl", rpc.SERVICES, [15]).close()


def share_search(ward: Ward, times: Array, attacker: Hosts, victims: Hosts) -> None:
    Session(ward, times, attacker, victims).call("srvsvc", SHARES, [15]).close()


VARIANTS = {
    move.__name__: _against(fewest, most, move)
    for move, fewest, most in (
        (copied_service, 1, 2),
        (remote_service, 1, 8),
        (remote_task, 1, 8),
        (program_copy, 1, 8),
        (wmi_command, 1, 8),
        (dcom_command, 1, 3),
        (winrm_command, 1, 8),
        (directory_copy, 1, 1),
        (admin_search, 7, 80),
        (share_search, 13, 80),
    )
}
