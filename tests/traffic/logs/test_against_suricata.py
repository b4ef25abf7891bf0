import subprocess

import polars as pl

from wardwatch import detect
from wardwatch.evaluation.matching import match
from wardwatch.simulation import Settings, simulate
from wardwatch.traffic.logs.log import FlowLog
from wardwatch.traffic.logs.writing import write_flow_log

SETTINGS = "%YAML 1.1\n---\noutputs:\n  - eve-log: {enabled: yes, filename: eve.json, types: [flow]}\n"
SAME = ["src_high", "src_low", "dst_high", "dst_low", "src_port", "dst_port", "protocol", "fwd_packets", "bwd_packets"]


def test_suricata_logs_a_ward_as_training_does(program, tmp_path):
    suricata, capture = program("suricata"), tmp_path / "ward.pcap"
    attacks = simulate(capture, Settings(seed=1, attacks=3, families=("scan", "flood", "slow_dos"))).attacks
    (tmp_path / "suricata.yaml").write_text(SETTINGS)
    options = ["-c", "suricata.yaml", "-r", capture, "-l", ".", "-k", "none", "--runmode", "single", "-S", "/dev/null"]
    subprocess.run([suricata, *options], cwd=tmp_path, check=True, capture_output=True)
    write_flow_log([capture], tmp_path / "ours.json")

    logs = tmp_path / "ours.json", tmp_path / "eve.json"
    ours, theirs = (pl.concat(FlowLog(log).flows()) for log in logs)
    assert len(ours.join(theirs, SAME, "semi")) > 0.95 * max(len(ours), len(theirs))
    for log in logs:
        outcomes, false = match(detect(log), attacks)
        assert ([outcome.caught for outcome in outcomes], false) == ([True] * 3, [])
