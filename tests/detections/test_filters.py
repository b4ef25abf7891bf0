"""tshark runs each family's filter on a capture whose frames are known to be the attack's or a bystander's."""

import subprocess
from dataclasses import replace

import pytest

from tests import attacks
from tests.attacks import ATTACKER, VICTIM
from tests.frames import SYN, Connection, icmp_frame, in_order, tcp_frame, write_pcap
from wardwatch import detect
from wardwatch.detections import FAMILIES
from wardwatch.traffic.labels import read_labels

START = 1_700_000_000
V6 = {"attacker": "fd00::66", "victim": "fd00::9"}
CASES = {
    **{family: (family, attack) for family, attack in attacks.BY_FAMILY.items()},
    "sweep": ("scan", attacks.sweep),
    "IPv6": ("scan", lambda at: attacks.port_scan(at, **V6)),
    "forged": ("flood", lambda at: attacks.syn_flood(at, 2, source=lambda n: f"11.0.{n // 250}.{n % 250 + 1}")),
    "pings": ("flood", lambda at: [(at + n / 2000, icmp_frame(ATTACKER, VICTIM, 8, sequence=n)) for n in range(6000)]),
    # These two families have no traffic of their own; they name the parties of any.
    "anomaly": ("anomaly", attacks.broken_mqtt),
    "policy": ("policy", attacks.ftp_guessing),
}


def talk(client, server, port, at):
    return Connection(client, server, port, 50000, at).open().send(b"hello").reply(b"hello").close().frames


@pytest.mark.parametrize("case", CASES)
def test_the_filter_selects_the_attack_and_nothing_else(case, program, tmp_path):
    family, attack = CASES[case]
    hostile = attack(START)
    others = talk("10.0.1.20", "10.0.1.21", 80, START + 1) + talk("10.0.1.22", VICTIM, 443, START - 30)
    others += talk(ATTACKER, VICTIM, 80, START - 600) + talk(ATTACKER, VICTIM, 80, START + 7200)
    frames = in_order(hostile, others)
    capture = write_pcap(tmp_path / "ward.pcap", frames)
    (found,) = (one for one in detect(capture) if one.family == family or family in ("anomaly", "policy"))

    command = [
        program("tshark"),
        "-n",
        "-r",
        capture,
        "-Y",
        FAMILIES[family].display_filter(replace(found, family=family)),
    ]
    numbers = subprocess.run([*command, "-Tfields", "-eframe.number"], capture_output=True, check=True).stdout.split()

    honest_exchange = hostile[1:3] if family == "spoofing" else []  # of the victim and its router
    assert {frames[int(number) - 1] for number in numbers} == set(hostile) - set(honest_exchange)


def test_the_filter_finds_packets_under_a_borrowed_address(program, tmp_path):
    owner, forger = "10.0.0.20", "02:00:00:00:00:99"
    hostile = [(5 + n / 100, tcp_frame(owner, VICTIM, 4000, n + 1, SYN, src_mac=forger)) for n in range(100)]
    frames = talk(owner, VICTIM, 80, 0) + hostile
    (found,) = detect(capture := write_pcap(tmp_path / "ward.pcap", frames))
    command = [
        program("tshark"),
        "-n",
        "-r",
        capture,
        "-Y",
        FAMILIES["scan"].display_filter(found),
        "-Tfields",
        "-eeth.src",
    ]
    assert subprocess.run(command, capture_output=True, check=True, text=True).stdout.split() == [forger] * 100


@pytest.mark.parametrize(
    ("variant", "of_attacker"), [("slowite", "tcp && ip.addr == {}"), ("arp_request", "eth.addr == {}")]
)
def test_the_filter_covers_what_follows_the_last_evidence(variant, of_attacker, wardwatch, program, tmp_path):
    capture = tmp_path / "ward.pcap"
    quiet = ["--attacks=1", "--lookalikes=0", "--devices=3", "--activity=0", "--seed=1"]
    assert wardwatch("simulate", "-o", capture, "--variant", variant, *quiet).returncode == 0
    (attack,) = read_labels(tmp_path / "ward.labels.csv")

    def selected(display):
        command = [program("tshark"), "-n", "-r", capture, "-Y", display, "-Tfields", "-eframe.number"]
        return subprocess.run(command, capture_output=True, check=True).stdout.split()

    hostile = selected(of_attacker.format(attack.attackers[0]))
    assert len(hostile) > 40
    assert {tuple(selected(FAMILIES[found.family].display_filter(found))) for found in detect(capture)} == {
        tuple(hostile)
    }
