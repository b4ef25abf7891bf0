import csv
import json

import pytest

import wardwatch
from tests.detections.test_innocent import looked_up
from tests.frames import in_order, udp_frame, write_pcap
from tests.traffic.tracked import incidents
from tests.windows_hosts import CLIENT, SERVER, calls, copy, over_tcp, piped, service, talk, winrm
from wardwatch.detections import lateral_movement
from wardwatch.incidents import NOBODY, Incident
from wardwatch.protocols.rpc import DIRECTORY, JOBS, OLD_ACTIVATOR, SERVICES, SHELL_CLASSES, TASKS, WMI
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.store import Store
from wardwatch.simulation import ATTACKS, LOOKALIKES, Settings, simulate
from wardwatch.simulation.messages import rpc, smb, windows
from wardwatch.simulation.remoting import ACCESS_DENIED, PEER_SERVICE
from wardwatch.times import DAY, HOUR
from wardwatch.traffic.stream import Stream
from wardwatch.training.learning import learned_model, promote, train_candidate

FAMILY, OTHER = "lateral_movement", "10.0.0.77"
HOSTS = [f"10.0.0.{100 + 3 * number}" for number in range(30)]
OPENING = [(0.0, udp_frame("10.0.0.8", "10.0.0.9", 5000, 5000))]
NAME = "planted"


def activation(of_class):
    request = rpc.request(2, 0, rpc.activation(of_class), is_sealed=False)
    return talk([(rpc.bind(OLD_ACTIVATOR), rpc.bound()), (request, b"")], port=135)


def renamed(old, new):
    return [*copy("C$", old, b"text")[:3], smb.Client(message=9).rename(9, new)]


def answered(opnum, stub, result):
    made = rpc.request(2, opnum, stub, is_sealed=False), rpc.response(2, result.to_bytes(4, "little"), is_sealed=False)
    return talk(piped("svcctl", [*calls(SERVICES), made]))


def visits(share, hosts, at=0, gap=7, **where):
    exchanges = [smb.Client().tree_connect(rf"\\{NAME}\{share}")]
    return in_order(*(talk(exchanges, server=host, at=at + gap * n, **where) for n, host in enumerate(hosts)))


def rounds(use, times):
    return in_order(*(use(at=time) for time in times))


def wmi(*opnums):
    return lambda **where: over_tcp(WMI, *opnums, **where)


def one_way(exchanges):
    return talk([(request, b"") for request, _ in exchanges])


def run(path, frames, model=None, learned=None, chunk_bytes=1 << 20):
    sensor = Sensor(Stream([write_pcap(path, frames)], chunk_bytes), model or wardwatch.load_model())
    sensor.restore([], learned or {})
    return [one for one in sensor.events() if isinstance(one, Incident) and one.state == "closed"], sensor


ATTEMPTS = {
    "a new service": (service(), "service", "create a service"),
    "a changed service": (over_tcp(SERVICES, 15, 16, 11), "service", "reconfigure a service"),
    "a service through a pipe": (talk(piped("ntsvcs", calls(SERVICES, 31))), "service", "start a service"),
    "a pipe with no bind": (talk(piped("svcctl", calls(SERVICES, 12)[1:])), "service", "create a service"),
    "a bind with no pipe": (talk(piped("svcctl", calls(SERVICES, 12))[2:]), "service", "create a service"),
    "one direction": (one_way(piped("svcctl", calls(SERVICES, 12))), "service", "create a service"),
    "a task": (over_tcp(TASKS, 0, 1), "task", "register a scheduled task"),
    "a task run": (over_tcp(TASKS, 12), "task", "run a scheduled task"),
    "a job": (talk(piped("atsvc", calls(JOBS, 0))), "task", "register a scheduled task"),
    "a job with no bind": (talk(piped("atsvc", calls(JOBS, 0)[1:])), "task", "register a scheduled task"),
    "a program": (talk(copy("ADMIN$", f"{NAME}.EXE")), "program", "a program (.exe) to"),
    "a disguised program": (talk(copy("d$", f"{NAME}.{NAME}")), "program", "a program to"),
    "a script": (talk(copy("C$", f"{NAME}.ps1", b"# text")), "program", "(.ps1)"),
    "a renamed script": (talk(renamed("a.txt", f"{NAME}.bat")), "program", "(.bat)"),
    "an unseen share": (talk(copy("C$", rf"Windows\Temp\{NAME}")[1:]), "program", "a program to"),
    "a program, in one direction": (one_way(copy("C$", NAME)), "program", "a program to"),
    "a shell object": (activation(SHELL_CLASSES[1]), "dcom", "runs commands"),
    "a WMI method": (over_tcp(WMI, 6, 24), "wmi", "run a WMI method"),
    "a steady WMI shell": (rounds(wmi(24), range(0, 600, 60)), "wmi", "run a WMI method"),
    "a new WMI reader": (OPENING + wmi(20)(at=2 * DAY), "wmi", "queried"),
    "WinRM": (rounds(winrm, [0, 25, 140, 190]), "winrm", "WinRM"),
    "steady WinRM that is new": (OPENING + rounds(winrm, range(HOUR, 2 * HOUR, 300)), "winrm", "WinRM"),
    "replication": (over_tcp(DIRECTORY, 0, 12, 3), "replication", "replicate the directory"),
    "a fault": (talk([*calls(SERVICES), (rpc.request(2, 12, b""), rpc.fault(2))], port=1027), "service", "was refused"),
    "a denied start": (answered(19, bytes(28), 5), "service", "start a service, and was refused."),
    "a start that timed out": (answered(19, bytes(28), 1053), "service", "start a service."),
    "a denied manager": (answered(15, bytes(8) + b"\3\0\0\0", 5), "service", "control a service, and was refused"),
    "a denied service": (answered(16, bytes(8) + b"\x10\0\0\0", 5), "service", "control a service, and was refused"),
    "a denied program": (talk(copy("C$", "a.exe", status=ACCESS_DENIED)), "program", "was refused"),
}


@pytest.mark.parametrize(("frames", "sign", "words"), ATTEMPTS.values(), ids=ATTEMPTS)
def test_an_attempt(frames, sign, words):
    (found,) = incidents(frames)
    assert (found.family, found.sign, found.attacker, found.victim) == (FAMILY, sign, CLIENT, SERVER)
    assert words in found.reason
    assert NAME not in repr(found).lower()


KERBEROS = [(b"\0\0\0\2hi", b"\0\0\0\2ho")]
HARMLESS = {
    "querying services": over_tcp(SERVICES, 15, 14, 16, 6, 17, 0),
    "every right, denied": answered(15, bytes(8) + b"\x3f\0\x0f\0", 5),
    "listing tasks": talk(piped("atsvc", calls(TASKS, 0, 7, 2))),
    "the same numbers in another interface": talk(piped("svcctl", calls(rpc.SPOOLER, 12, 19, 3))),
    "no bind and no pipe": talk(calls(SERVICES, 12, 19, 3)[1:], port=49670),
    "a logon": over_tcp(DIRECTORY, 0, 12, 1),
    "a controller's ticket": over_tcp(DIRECTORY, 0, 3, service=PEER_SERVICE),
    "replication both ways": over_tcp(DIRECTORY, 3) + over_tcp(DIRECTORY, 3, client=SERVER, server=CLIENT, at=900),
    "a notified controller": OPENING
    + over_tcp(DIRECTORY, 2, client=SERVER, server=CLIENT, at=HOUR)
    + over_tcp(DIRECTORY, 3, at=HOUR + 1),
    "a controller that served before": talk(KERBEROS, OTHER, CLIENT, 88) + over_tcp(DIRECTORY, 3, at=HOUR),
    "a controller that serves later": over_tcp(DIRECTORY, 3) + talk(KERBEROS, OTHER, CLIENT, 88, at=600),
    "a program on an ordinary share": talk(copy("apps$", r"Windows\System32\a.exe")),
    "a program on an unknown share": talk(copy("apps", r"tools\a.exe")[1:]),
    "a document on an administrative share": talk(copy("C$", "a.exe.txt", b"text")),
    "a program that is only opened": talk(copy("ADMIN$", "a.exe")[:2]),
    "another DCOM object": activation(WMI),
    "one WMI query": over_tcp(WMI, 20),
    "polling by WMI": rounds(wmi(20, 24), range(100, 2 * HOUR, 600)),
    "polling by WinRM": rounds(winrm, range(0, 200, 30)),
    "event forwarding": winrm(b"/wsman/SubscriptionManager/WEC"),
    "a web page": winrm(b"/newsman.php"),
    "mapped drives": visits("ward", HOSTS[:9]),
    "one host an hour": visits("IPC$", HOSTS, gap=HOUR),
    "polling by SMB": in_order(*(visits("C$", HOSTS[:8], at, gap=1) for at in range(0, 900, 300))),
}


@pytest.mark.parametrize("frames", HARMLESS.values(), ids=HARMLESS)
def test_honest_use(frames):
    assert incidents(frames) == []


@pytest.mark.parametrize(("share", "count"), [("IPC$", 16), ("ADMIN$", 8)])
def test_working_through_many_hosts(share, count):
    (found,) = (one for one in incidents(visits(share, HOSTS[:count])) if one.family != "scan")
    assert (found.sign, found.basis, found.attacker, found.victims) == ("many_hosts", "model", CLIENT, count)
    assert NAME not in repr(found)


def test_encrypted_sessions_count_as_logins():
    sealed = [(windows.smb_sealed(0).head,) * 2] * 3
    frames = in_order(*(talk(sealed, server=host, at=9 * n) for n, host in enumerate(HOSTS[:16])))
    assert [one.victims for one in incidents(frames) if one.family == FAMILY] == [16]


def test_servers_that_many_use_are_not_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(lateral_movement, "_CLIENTS_OF_A_SERVER", 1)
    found, _ = run(tmp_path / "a.pcap", visits("ward", HOSTS[:16], client=OTHER) + visits("ward", HOSTS[:16], at=200))
    assert [one.attacker for one in found if one.family == FAMILY] == [OTHER]


def test_the_owner_of_a_borrowed_address_is_not_named():
    own = in_order(*(looked_up(SERVER, CLIENT, at) for at in range(3)))
    found = incidents(own + service(at=4, macs=("02:00:00:00:00:99", None)))
    assert [(one.attacker, one.attacker_mac) for one in found if one.family == FAMILY] == [
        (NOBODY, "02:00:00:00:00:99")
    ]


def test_where_batches_end_changes_nothing(tmp_path):
    late = over_tcp(TASKS, 1, at=2200) + winrm(client=OTHER, at=2300)
    frames = in_order(winrm(), visits("C$", HOSTS[:9]), talk(copy("C$", "a.exe"), at=70), over_tcp(DIRECTORY, 3), late)
    whole, small = (run(tmp_path / "a.pcap", frames, chunk_bytes=size)[0] for size in (1 << 20, 2048))
    assert whole == small
    assert sorted(one.sign for one in whole if one.family == FAMILY) == ["replication", "task", "winrm"]


def test_what_is_known_of_hosts_survives_a_restart(tmp_path):
    _, sensor = run(tmp_path / "a.pcap", in_order(HARMLESS["polling by WinRM"], HARMLESS["a controller's ticket"]))
    learned = json.loads(json.dumps(sensor.detections.learned()))
    later = in_order(winrm(), over_tcp(DIRECTORY, 3), winrm(client=OTHER))
    assert [one.attacker for one in run(tmp_path / "b.pcap", later, learned=learned)[0]] == [OTHER]


def test_one_verdict_teaches_a_management_server(tmp_path):
    with Store(tmp_path / "store.db") as store:
        (first,), _ = run(tmp_path / "a.pcap", over_tcp(TASKS, 1, server=OTHER))
        store.add([first], "ward")
        store.add_verdict(first.id, "false_alarm", by="ana")
        model = learned_model(store, promote(store, train_candidate(store, "ana").id, "ana").id)
    work = [frames for frames, _, _ in ATTEMPTS.values() if frames[-1][0] < HOUR]
    frames = in_order(*work, visits("C$", HOSTS[:9]), service(client=OTHER))
    found = {(one.attacker, one.sign) for one in run(tmp_path / "b.pcap", frames, model)[0] if one.family == FAMILY}
    assert found == {(CLIENT, "replication"), (OTHER, "service")}


def test_memory_is_bounded(tmp_path, monkeypatch):
    for name in ("MAX_HOSTS", "MOST_TARGETS", "_MAX_PAIRS", "_MAX_HELD"):
        monkeypatch.setattr(lateral_movement, name, 5)
    for name in ("rpc.MAX_CHANNELS", "smb_administration.MAX_OPEN"):
        monkeypatch.setattr(f"wardwatch.protocols.{name}", 5)
    uses = service, winrm, wmi(20), lambda **where: talk(copy("C$", "a.exe"), **where)
    ends = [{"client": host} for host in HOSTS[:12]] + [{"server": host} for host in HOSTS[:12]]
    found, sensor = run(
        tmp_path / "a.pcap", in_order(*(use(at=n, **one) for use in uses for n, one in enumerate(ends)))
    )
    it = sensor.detections._all[FAMILY]
    tables = [one for part in (it, it._calls, it._smb) for one in vars(part).values() if isinstance(one, dict)]
    assert max(map(len, [*tables, *it._known.values(), it._clients[CLIENT].new])) == 5
    assert any("5 or more hosts" in one.reason for one in found)


def test_the_simulators_attacks_are_found_and_its_look_alikes_are_not(tmp_path):
    alike = tuple(name for name, one in LOOKALIKES.items() if one.__module__.endswith(FAMILY))
    counts = {"attacks": len(ATTACKS[FAMILY]), "lookalikes": 3 * len(alike)}
    result = simulate(tmp_path / "ward.pcap", Settings(devices=30, families=(FAMILY,), variants=alike, **counts))
    found = [one.attacker for one in wardwatch.detect(tmp_path / "ward.pcap") if one.family == FAMILY]
    assert sorted(found) == sorted(attack.attackers[0] for attack in result.attacks)


def test_real_captures(data):
    with (data / "intrusions" / "index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    for row in rows:
        if row["family"] == FAMILY or row["device"] in ("windows_ad", "legacy_smb", "smb_copy"):
            found = [one for one in wardwatch.detect(data / "intrusions" / row["path"]) if one.family == FAMILY]
            assert {one.attacker for one in found} == {row["attacker"]} - {""}, row["path"]
            assert all(one.victim in row["victim"].split(",") for one in found)
