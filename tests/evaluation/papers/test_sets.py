import gzip
import shutil

import pytest

from tests.evaluation.papers.layouts import IOMT_CLASSES, cic, ciciot, write_ciciomt, wustl
from wardwatch.errors import InputError
from wardwatch.evaluation.papers.sets import FEWEST_ROWS, find_sets, thinned
from wardwatch.tables.labelled import read_labelled


def names(found):
    return {known.title: sorted(file.name for file in known.files) for known in found}


def test_sets_are_found_by_their_columns_and_other_files_are_ignored(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    wustl().write_parquet(tmp_path / "a/b/anything.parquet")
    ciciot().write_csv(tmp_path / "rows.csv")
    (tmp_path / "other.csv").write_text("x,label\n1,benign\n")
    (tmp_path / "broken.csv").write_bytes(b"\0\0\0\0\0")
    assert names(find_sets(tmp_path)) == {
        "WUSTL-EHMS-2020": ["anything.parquet"],
        "CICIoT2023 (39 columns)": ["rows.csv"],
    }
    assert names(find_sets(tmp_path / "rows.csv")) == {"CICIoT2023 (39 columns)": ["rows.csv"]}


def test_both_sides_of_a_published_split_are_one_set_without_copies_or_idle_recordings(tmp_path):
    write_ciciomt(tmp_path / "train", side="train")
    write_ciciomt(tmp_path / "test")
    shutil.copytree(tmp_path / "test", tmp_path / "z-backup")
    benign = tmp_path / "test/Benign_test.pcap.csv"
    benign.with_suffix(".csv.gz").write_bytes(gzip.compress(benign.read_bytes()))
    cic(60, columns_45=True).write_csv(tmp_path / "Idle.pcap.csv")
    wanted = sorted(f"{name}_{side}.pcap.csv" for name in IOMT_CLASSES for side in ("train", "test"))
    assert names(find_sets(tmp_path)) == {"CICIoMT2024 (45 columns)": wanted}


def test_numbered_parts_are_pooled_but_a_sample_of_them_is_not(tmp_path):
    for part in range(2):
        ciciot(seed=part).write_csv(tmp_path / f"part-0{part}.csv")
    ciciot().head(50).write_csv(tmp_path / "sample.csv")
    wustl().write_csv(tmp_path / "wustl1.csv")
    wustl().head(50).write_csv(tmp_path / "wustl2.csv")
    assert names(find_sets(tmp_path)) == {
        "WUSTL-EHMS-2020": ["wustl1.csv"],
        "CICIoT2023 (39 columns)": ["part-00.csv", "part-01.csv"],
    }


def test_attacks_alone_are_no_set(tmp_path):
    cic(20).write_csv(tmp_path / "Uploading_Attack.pcap.csv")
    with pytest.raises(InputError, match="found none of WUSTL-EHMS-2020"):
        find_sets(tmp_path)
    with pytest.raises(InputError, match="no such file or folder"):
        find_sets(tmp_path / "absent")


def test_a_large_set_is_thinned_but_keeps_its_small_classes_and_says_so(tmp_path):
    write_ciciomt(tmp_path)
    cic(10 * FEWEST_ROWS, columns_45=True).write_csv(tmp_path / "Benign_test.pcap.csv")
    (known,) = find_sets(tmp_path)
    with thinned(known, 0, known.size // 5) as sample:
        table = read_labelled(sample.files)
    assert (table.labels > 0).sum() == 240
    assert (table.labels == 0).sum() == pytest.approx(2000, rel=0.1)
    assert sample.coverage(table) == (
        "CICIoMT2024 (45 columns): only part of the set, 10,240 rows of the published about 8.8 million, in 5 classes "
        f"where it has 19. A random sample of {len(table):,} rows was read."
    )


def test_a_whole_set_is_not_called_a_part(data):
    (known,) = find_sets(data / "wustl-ehms-2020")
    assert known.coverage(read_labelled(known.files)) == "WUSTL-EHMS-2020: 16,318 rows of the published 16,318."
