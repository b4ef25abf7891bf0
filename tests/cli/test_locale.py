import os
import subprocess
import sys

import pytest

from tests import attacks
from tests.frames import Connection, in_order, write_pcap


@pytest.mark.parametrize(
    "locale", [{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "ascii"}]
)
def test_ascii_ends_no_command_over_a_name(tmp_path, locale):
    def run(*arguments):
        command = [sys.executable, "-m", "wardwatch", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    talk = Connection("10.0.0.20", "10.0.0.9", 443).open().send(b"x").reply(b"y").wait(20).send(b"x").reply(b"y")
    write_pcap(tmp_path / "réa.pcap", in_order(talk.frames, attacks.port_scan(victim="10.0.0.9")))
    (tmp_path / "matériel.csv").write_text("IP address,Name,Ward\n10.0.0.9,Pompe à perfusion,x;=1+1\n", "utf-8")
    (tmp_path / "sensor.toml").write_text('assets = "matériel.csv"', "utf-8")
    store = "--store", "hôpital.db"
    assert rb"Pompe \xe0 perfusion" in run("detect", "réa.pcap", "--config", "sensor.toml", "--sensor", "Süd", *store)
    assert ",Pompe à perfusion,x;'=1+1,".encode() in run("devices", "Pompe à perfusion", "--csv", *store)
