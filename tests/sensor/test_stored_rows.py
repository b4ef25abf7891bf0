import numpy as np

from tests import attacks
from tests.frames import in_order, write_pcap
from wardwatch.sensor.stored_rows import POSITIONS, measured, stored_row, whole_rows
from wardwatch.traffic.features import SCHEMA, WIDTH
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.traffic.logs.writing import write_flow_log
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker


def test_a_row_comes_back_whole():
    values = np.arange(WIDTH, dtype=np.float32) % 3
    row = stored_row(values, SCHEMA)
    assert "packets_1s" not in row
    np.testing.assert_array_equal(whole_rows([row | {"of_another_version": 5.0}], SCHEMA), [values])


def test_what_a_flow_log_cannot_show_is_missing_and_not_zero():
    columns = [POSITIONS[name] for name in ("flows_1s", "echoes_1s", "guesses_run")]
    np.testing.assert_array_equal(whole_rows([{"flows_1s": 2.0}], LOG_SCHEMA)[0, columns], [2, 0, np.nan])
    np.testing.assert_array_equal(whole_rows([{"flows_1s": 2.0}], SCHEMA)[0, columns], [2, 0, 0])


def test_no_attack_in_a_flow_log_moves_a_column_that_is_said_to_be_unmeasured(tmp_path):
    capture = write_pcap(tmp_path / "a.pcap", in_order(*(attack() for attack in attacks.BY_FAMILY.values())))
    write_flow_log([capture], tmp_path / "flows.json")
    stream = Stream([tmp_path / "flows.json"])
    moved = np.any([rows.values.any(axis=0) for rows in Tracker(stream.secret).rows(stream)], axis=0)
    assert moved.any()
    assert not moved[~measured(LOG_SCHEMA)].any()
