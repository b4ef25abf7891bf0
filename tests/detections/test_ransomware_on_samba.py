"""A real server and client, on the loopback of a network namespace of their own, work on throw-away files."""

import gzip
import random
import subprocess

import pytest

from tests.programs import need
from tests.shares import commands, findings
from wardwatch.protocols import smb_events as e

FILES = 30
DIALECTS = {"SMB 1": "-m NT1", "SMB 2": "-m SMB2_10", "SMB 3": "-m SMB3_11", "sealed": "--client-protection=encrypt"}
# Each is a kind of file, and the client's commands for one file.
ATTACKS = {
    "overwritten": ("txt", "get {f} got; put {n}.random {f}"),
    "photos overwritten": ("jpg", "get {f} got; put {n}.random {f}"),
    "overwritten and renamed": ("txt", "get {f} got; put {n}.random {f}; rename {f} {f}.x"),
    "replaced": ("jpg", "get {f} got; put {n}.random {f}.x; del {f}"),
    "replaced under other names": ("txt", "get {f} got; put {n}.random x{n}.x; del {f}"),
    "start overwritten": ("txt", "get {f} got; put {n}.partly {f}"),
}
HARMLESS = {
    "backup": ("txt", "get {f} got"),
    "photos copied": ("jpg", "get {f} got; put got {f}.copy"),
    "photos moved": ("jpg", "get {f} got; put got {f}.old; del {f}"),
    "renamed": ("txt", "get {f} got; rename {f} {f}.old"),
    "saved": ("jpg", "get {f} got; put {n}.edited t.tmp; rename {f} o.tmp; rename t.tmp {f}; del o.tmp"),
    "compressed": ("txt", "get {f} got; put {n}.gz {f}.gz; del {f}"),
}
CASES = [(dialect, work) for dialect in DIALECTS for work in ATTACKS | HARMLESS]
SERVERS = {case: f"127.0.0.{number}" for number, case in enumerate(CASES, 2)}

SETTINGS = """[global]
server min protocol = NT1
client min protocol = NT1
smb ports = 4450
load printers = no
log file = {0}/log
{1}
[ward]
path = {0}/share
read only = no
"""
FOLDERS = ("private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir")
SESSION = """
ip link set lo up
printf 'pw\\npw\\n' | smbpasswd -c smb.conf -s -a root
smbd -F --no-process-group -s smb.conf </dev/null &
tcpdump -i lo -Z root -B 65536 -U -w all.pcap 2>listening &
until grep -q listening listening && ss -ltn | grep -q 4450; do sleep 0.1; done
{}
sleep 1.2; kill $!; wait $!
"""


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    for program in ("smbd", "smbclient", "tcpdump"):
        need(program)
    need("unshare", "unshare --net --pid --fork ip link set lo up")
    folder, rng, originals, calls = tmp_path_factory.mktemp("smb"), random.Random(1), {}, []
    (folder / "smb.conf").write_text(SETTINGS.format(folder, "\n".join(f"{one} = {folder}/state" for one in FOLDERS)))
    (folder / "state").mkdir()
    for n in range(FILES):
        size = 3000 + 1111 * n + 70_000 * (n % 10 == 0)
        text, photo = bytes(rng.choices(b"etaoin shrdlu,\n", k=size)), b"\xff\xd8\xff\xe0" + rng.randbytes(size - 4)
        originals["txt", n], originals["jpg", n] = text, photo
        made = {"random": rng.randbytes(size + 16), "partly": rng.randbytes(512) + text[512:]}
        for ending, content in (
            made | {"gz": gzip.compress(text), "edited": photo[:4] + rng.randbytes(size + rng.randrange(900))}
        ).items():
            (folder / f"{n}.{ending}").write_bytes(content)
    for (dialect, work), server in SERVERS.items():
        kind, steps = (ATTACKS | HARMLESS)[work]
        (folder / "share" / server).mkdir(parents=True)
        for n in range(FILES):
            (folder / "share" / server / f"planted{n}.{kind}").write_bytes(originals[kind, n])
        script = "; ".join(steps.format(n=n, f=f"planted{n}.{kind}") for n in range(FILES))
        calls.append(
            f"smbclient //{server}/ward -s smb.conf -p 4450 -U root%pw {DIALECTS[dialect]} -D {server} -c '{script}'"
        )
    (folder / "session").write_text(SESSION.format("\n".join(calls)))
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "sh", "-e", "session"]
    done = subprocess.run(isolated, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout[-500:] + done.stderr[-500:]
    return folder / "all.pcap"


def test_rewriting_is_found_in_each_dialect_and_nothing_else_is(capture):
    first = {found.victim: found for found in reversed(findings(capture))}
    told = {case: first[server].is_weak for case, server in SERVERS.items() if server in first}
    expected = {(dialect, work): dialect == "sealed" for dialect, work in CASES if work in ATTACKS}
    del expected["sealed", "start overwritten"]  # as much is written as was read, as in a copy
    assert told == expected
    assert all(found.last - found.first < 10e9 and "planted" not in found.reason for found in first.values())

    events = commands(capture)
    for dialect, field, shown in ((1, "smb.file", "smb.cmd in {0x2d,0xa2}"), (2, "smb2.filename", "smb2.cmd==5")):
        requests = f"{shown} && {field.split('.')[0]}.flags.response==0"
        call = [need("tshark"), "-r", capture, "-d", "tcp.port==4450,nbss", "-Y", requests, "-Tfields", "-e", field]
        creates = [
            name for one, name in events if one[["command", "dialect", "is_response"]].item() == (e.CREATE, dialect, 0)
        ]
        assert creates == subprocess.run(call, capture_output=True, text=True, check=True).stdout.splitlines()
