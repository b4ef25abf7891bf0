import tomllib

import pytest
from pydantic import TypeAdapter, ValidationError

from wardwatch.inventory.rules import Rule


def test_a_toml_table_makes_a_rule():
    table = tomllib.loads('action = "deny"\nsource = "Ward 4.2"\nport = 23\nprotocol = "tcp"')
    assert str(TypeAdapter(Rule).validate_python(table)) == "deny TCP port 23 from Ward 4.2"
    with pytest.raises(ValidationError, match="destination"):
        TypeAdapter(Rule).validate_python(table | {"destination": "internet"})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "needs a source"),
        ({"action": "drop", "port": 1}, "allow or deny"),
        ({"port": 70000}, "from 1 to 65535"),
        ({"application": "HTTP"}, "one of HL7"),
        ({"source": "10.0.0.300"}, "not an IP address"),
        ({"source": "10.0.0.*"}, "not an IP address"),
        ({"source": "02:00:00:00:01"}, "not an IP address"),
        ({"target": "10.0.0.5/24"}, "could mean the host"),
        ({"target": "any"}, "leave the target out"),
    ],
)
def test_a_rule_that_would_not_do_what_it_says_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Rule(**{"action": "deny"} | fields)
