import pytest

from tests import attacks
from tests import frames as f
from tests.flow_logs import as_json, flow


def warned(result):
    return [line for line in result.stderr.splitlines() if "may be missed" in line]


@pytest.mark.parametrize("options", [[], ["--each"]])
def test_detect_says_which_families_a_snap_length_blinds(wardwatch, tmp_path, options):
    whole, cut = (f.write_pcap(tmp_path / f"{snap}.pcap", attacks.ftp_guessing(), snap=snap) for snap in (2000, 54))
    assert warned(wardwatch("detect", whole, *options)) == []
    (line,) = warned(wardwatch("detect", cut, *options))
    assert "100% of payloads are cut short" in line
    assert ("brute_force" in line, "flood" in line, "-s 0" in line) == (True, False, True)


def test_detect_says_what_a_logs_bad_checksums_hide(wardwatch, tmp_path):
    uncounted = [flow(at, history="C", conn_state="OTH", orig_pkts=0, resp_pkts=0) for at in range(30)]
    (tmp_path / "conn.log").write_text(as_json([*uncounted, *(flow(at, history="ShADCadFf") for at in range(10))]))
    (line,) = warned(wardwatch("detect", tmp_path / "conn.log"))
    assert "75% of flow records" in line
    assert ("flood" in line, "spoofing" in line, "Run Zeek with -C" in line) == (True, False, True)
