import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["audit", "t.csv", "--lab"], "--label). See `wardwatch audit --help`"),
        (["evaluate", "t.csv", "--folds", "0"], "--folds"),
        (["predict"], "Missing"),
        (["evalute"], "evaluate"),
    ],
)
def test_bad_usage_is_one_line(wardwatch, arguments, words):
    done = wardwatch(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith("wardwatch: error: ")
    assert words in line


@pytest.mark.parametrize(("arguments", "status"), [([], 2), (["--help"], 0)])
def test_the_help_is_no_error(wardwatch, arguments, status):
    done = wardwatch(*arguments)
    assert (done.returncode, done.stderr) == (status, "")
    assert "evaluate" in done.stdout
