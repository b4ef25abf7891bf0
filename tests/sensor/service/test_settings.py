from pathlib import Path

import pytest

from wardwatch import InputError
from wardwatch.sensor.service.settings import read_settings


def test_the_shipped_example_is_sound():
    settings = read_settings(Path(__file__).parents[3] / "deploy" / "sensor.toml")
    assert (settings.interface, len(settings.outputs), len(settings.rules)) == ("eth1", 1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('interfase = "eth1"', "interfase: there is no such setting"),
        ("retention_days = 0", "retention_days must be from 1 to 36,500"),
        ('heartbeat_seconds = "soon"', "heartbeat_seconds: Input should be a valid integer"),
        ("interface = eth1", r"line 1, column 13"),
        ('[[outputs]]\nkind = "webhook"\nurl = "ftp://host/secret"', "outputs 1 webhook url: expected an http"),
        ('[[outputs]]\nkind = "file"\npath = "a"\n' * 2, "no two to the same place"),
        ('[[rules]]\naction = "deny"\nprot = 23', "rules 1 prot: there is no such setting"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, text, message):
    (tmp_path / "sensor.toml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        read_settings(tmp_path / "sensor.toml")
    assert "secret" not in str(raised.value)
