"""A made-up site, which keeps its devices' links as the inventory does."""

import math
from dataclasses import replace

from wardwatch.detections.policy import FAMILY, Policy
from wardwatch.inventory.baseline import baseline_of, denied_links
from wardwatch.inventory.devices import Contact, Device, Link, Service
from wardwatch.sensor.correlator import Correlator

START = 1_750_000_000
DAY = 86400


class Site:
    def __init__(self, rules=()):
        self.devices, self.now, self.lines, self.policy = {}, START, [], Policy()
        self.policy.rules, self.correlator = rules, Correlator()

    def host(self, number, **fields):
        if number not in self.devices:
            mac, address = f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}", f"10.0.{number >> 8}.{number & 255}"
            self.devices[number] = Device(f"0/{mac}", self.now, self.now, mac, addresses=(address,), **fields)
        return self.devices[number]

    def talk(self, client, server, port, application=None, sent=100, after=1, busiest=0):
        """A number is a device, and a string an address on the internet."""
        self.now += after
        ends = [
            (None, end) if isinstance(end, str) else (self.host(end), self.host(end).addresses[0])
            for end in (client, server)
        ]
        (opener, source), (answerer, target) = ends
        service = Service(answerer.id if answerer else target, "TCP", port)
        if opener:
            link = opener.links.setdefault(service, Link(self.now, self.now))
            link.application, link.busiest = application or link.application, max(link.busiest, busiest)
            opener.last_seen = self.now
        if answerer:
            answerer.serves = (*{*answerer.serves, f"TCP {port}"},)
        contact = Contact(self.now, opener, source, answerer, target, None, service, application, sent, now=self.now)
        self._correlate(self.policy.findings(contact), self.now)

    def _correlate(self, findings, now):
        lines = [line for finding in findings for line in self.correlator.add(finding)]
        self.lines += [replace(one, reason=FAMILY.summary(one)) for one in (*lines, *self.correlator.close_until(now))]

    def upload(self, client, server, megabytes_a_minute, minutes=10):
        size = int(megabytes_a_minute * 1e6)
        for _ in range(minutes):
            self.talk(client, server, 443, sent=size, after=60, busiest=size * min(minutes, 10))

    def accept(self, incidents=()):
        denied = set(denied_links(self.devices.values(), self.policy.rules))
        self.policy.baseline = baseline_of(self.devices.values(), "ana", incidents, denied)
        self.now += 60
        return self.policy.baseline

    def restart(self):
        self.incidents()
        old, self.policy = self.policy, Policy()
        self.correlator = Correlator()
        self.policy.baseline, self.policy.rules = old.baseline, old.rules

    def incidents(self):
        self._correlate(self.policy.findings_until(math.inf), math.inf)
        return [line for line in self.lines if line.state == "closed"]


def learned():
    """Monitor 1 and pump 2 use broker 10, modality 3 uses archive 11, and workstation 4 uses file server 12."""
    site = Site()
    for number in (1, 2):
        site.host(number, applications=("MQTT",), host_names=("Jane-Doe-room",))
        site.talk(number, 10, 1883, "MQTT")
    site.talk(2, "34.1.1.1", 443)
    site.talk(3, 11, 104, "DICOM")
    site.talk(4, 12, 445, "SMB")
    site.talk(4, "35.1.1.1", 443)
    site.upload(12, "36.1.1.1", 50)
    assert not site.lines
    site.accept()
    return site
