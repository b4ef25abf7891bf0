import pytest

from tests.programs import need


@pytest.mark.parametrize(
    ("name", "script", "trial", "reason"),
    [
        ("absent", None, None, "absent is not installed"),
        ("unlinked", "echo no libpart.so >&2; exit 127", None, "unlinked is only partly installed.*no libpart.so"),
        ("partial", '[ "$1" = --version ]', "partial --tls", "partly installed.*`partial --tls` failed"),
    ],
)
def test_a_program_that_is_absent_or_lacks_a_part_skips(name, script, trial, reason, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    if script:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(pytest.skip.Exception, match=reason):
        need(name, trial)
