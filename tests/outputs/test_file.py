import json
import os
import resource
import subprocess

import pytest

from tests.outputs.samples import numbered, numbers_of, opened
from wardwatch.errors import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "eve.json"


def numbers(path):
    return numbers_of(map(json.loads, path.read_text().splitlines()))


@pytest.mark.parametrize("way", ["create 644", "nocreate", "copytruncate"])
def test_logrotate(way, path, program, tmp_path):
    output = opened(kind="file", path=path)
    output.send(numbered(1, 2))
    assert path.stat().st_mode & 0o027 == 0
    rules = tmp_path / "rules"
    rules.write_text(f"{path} {{\n rotate 2\n {way}\n}}\n")
    rules.chmod(0o644)
    subprocess.run([program("logrotate"), "--force", "--state", tmp_path / "state", rules], check=True)
    output.send(numbered(3))
    assert (numbers(tmp_path / "eve.json.1"), numbers(path)) == ([1, 2], [3])
    assert path.stat().st_mode & 0o007 == 0


def test_a_deleted_file_comes_back(path):
    output = opened(kind="file", path=path)
    output.send(numbered(1))
    path.unlink()
    output.send(numbered(2))
    assert numbers(path) == [2]


def test_a_batch_without_room_leaves_nothing(path):
    output = opened(kind="file", path=path)
    output.send(numbered(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size * 5 // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            output.send(numbered(2, 3))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert numbers(path) == [1]
    output.send(numbered(2, 3))
    assert numbers(path) == [1, 2, 3]


@pytest.mark.parametrize("format", ["eve", "ocsf"])
@pytest.mark.parametrize(("kept", "zeros"), [(1, 0), (300, 0), (300, 50), (0, 50)])
def test_the_half_line_of_a_kill_is_taken_away(format, kept, zeros, path):
    opened(kind="file", path=path, format=format).send(numbered(1))
    whole = path.read_bytes()
    path.write_bytes(whole + whole[:kept] + bytes(zeros))
    opened(kind="file", path=path, format=format).send(numbered(1))
    assert path.read_bytes() == whole * 2


@pytest.mark.parametrize("text", ["my notes", '{"timestamp": "whole"}'])
def test_other_text_is_kept(text, path):
    path.write_text(text)
    opened(kind="file", path=path).send(numbered(1))
    assert path.read_text().splitlines()[0] == text


def test_a_bad_place_is_refused_at_start(path):
    with pytest.raises(InputError, match="cannot write here: No such file"):
        opened(kind="file", path=path / "deeper")
    os.mkfifo(path)
    with pytest.raises(InputError, match="not a regular file"):
        opened(kind="file", path=path)
