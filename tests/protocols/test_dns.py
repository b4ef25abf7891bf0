import numpy as np
import pytest

from wardwatch.packets import UDP, address_text
from wardwatch.protocols import dns, domains
from wardwatch.protocols.messages import MESSAGE, Messages
from wardwatch.simulation.messages import names


def parsed(data, uncaptured=0):
    records = np.zeros(1, MESSAGE)
    records[["transport", "src_port", "start", "end", "length"]] = UDP, 53, 3, 3 + len(data), len(data) + uncaptured
    return dns.parse(Messages(records, np.frombuffer(bytearray(b"..." + data), np.uint8)))


def asking(name, *answers):
    return names.message(7, names.RESPONSE * bool(answers), [names.question(name, names.TXT)], answers)


@pytest.mark.parametrize(
    ("name", "domain", "lengths", "scope"),
    [
        (b"a.bc.Example.COM", "example.com", (3, 7, 3), domains.PUBLIC),
        (b"www.example.co.uk", "example.co.uk", (3, 7, 4), domains.PUBLIC),
        (b"co.uk", "co.uk", (0, 2, 2), domains.PUBLIC),
        (b"a.b\x1b\xff.org", "b??.org", (1, 3, 3), domains.PUBLIC),
        (b"printer", "printer", (0, 7, 0), domains.LOCAL),
        (b"pump.ward.localdomain", "ward.localdomain", (4, 4, 11), domains.LOCAL),
        (b"4.3.2.10.in-addr.arpa", "in-addr.arpa", (5, 7, 4), domains.REVERSE),
        (b"", "", (0, 0, 0), domains.LOCAL),
    ],
)
def test_parts_of_a_name(name, domain, lengths, scope):
    found = parsed(asking(name))
    (event,) = found.events
    assert (found.domain(event), event["scope"], event["type"]) == (domain, scope, names.TXT)
    assert tuple(event[part]["length"] for part in ("below", "label", "suffix")) == lengths


def test_letters():
    event, other = parsed(asking(b"qx7a.7+.Hospital.org")).events[0], parsed(asking(b"www.hospital.ORG")).events[0]
    assert event["below"].item() == (6, 2, 2, 1, 1, 5, 1, 2)
    assert event["label"].item() == (8, 1, 0, 3, 0, 8, 0, 0)
    assert (event["domain"] == other["domain"], event["host"] == other["host"]) == (True, False)


def test_answers():
    text, signature = names.record(b"a.org", names.TXT, 5, bytes(90)), names.record(b"a.org", 46, 5, bytes(200))
    addresses = [names.record(b"a.org", names.A, 60, bytes([10, 0, 0, last])) for last in (1, 2)]
    found = parsed(asking(b"a.org", *addresses, signature, text))
    assert found.events[["answers", "answer_bytes", "seconds"]].tolist() == [(4, 98, 60)]
    assert [address_text(*one) for one in found.answered["address"].tolist()] == ["10.0.0.1", "10.0.0.2"]
    assert found.events["answer"] == parsed(asking(b"a.org", text, *addresses[::-1])).events["answer"]
    cut = parsed(asking(b"a.org", *addresses, text)[:-50], uncaptured=50)
    assert cut.events[["answer_bytes", "addresses"]].tolist() == [(98, 0)]
