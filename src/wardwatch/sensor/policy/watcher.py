"""From the inventory's contacts to incidents of the family `policy`."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence

from wardwatch.incidents import Incident
from wardwatch.inventory.baseline import Baseline, application_of
from wardwatch.inventory.devices import Contact, Service
from wardwatch.inventory.hosts import host_id
from wardwatch.inventory.rules import Rule, rule_for
from wardwatch.recent import Recent
from wardwatch.sensor.policy.cases import Cases
from wardwatch.sensor.policy.signs import Finding, Uploads, as_learned, first_seen, new_peers, service_text
from wardwatch.times import DAY, WEEK

MAX_REMEMBERED = 100_000
_MAX_WAITING = 10_000
_RECOGNITION_SECONDS = 5


class Policy:
    """Give it contacts in time order. What goes on is reported again weekly or, if a rule denies it, daily."""

    def __init__(self) -> None:
        self.baseline: Baseline | None = None
        self.rules: Sequence[Rule] = ()
        self._cases, self._uploads = Cases(), Uploads()
        self._started: int | None = None
        self._quiet_until = Recent[tuple[str, str, str], int](MAX_REMEMBERED)
        self._waiting: OrderedDict[tuple[str, Service], Contact] = OrderedDict()

    def events(self, contact: Contact) -> Iterator[Incident]:
        if self._started is None:
            self._started = contact.time
        yield from self.close_until(contact.time)
        if self.baseline is None and not self.rules:
            return
        if application := application_of(contact.service, contact.application):
            contact = contact._replace(application=application)
            self._waiting.pop((contact.client_address, contact.service), None)
        elif self._may_be_allowed(contact):
            self._waiting.setdefault((contact.client_address, contact.service), contact)
            return
        yield from self._judge(contact)

    def close_until(self, second: float) -> Iterator[Incident]:
        while self._waiting and next(iter(self._waiting.values())).time + _RECOGNITION_SECONDS < second:
            contact = self._waiting.popitem(last=False)[1]
            yield from self._cases.close_until(contact.time)
            yield from self._judge(contact)
        yield from self._cases.close_until(second)

    def _may_be_allowed(self, contact: Contact) -> bool:
        """A conversation works a moment before its application shows, and a rule may allow that application."""
        return len(self._waiting) < _MAX_WAITING and any(
            rule.action == "allow" and rule.application and rule.matches(contact._replace(application=rule.application))
            for rule in self.rules
        )

    def _judge(self, contact: Contact) -> Iterator[Incident]:
        rule, baseline = rule_for(contact, self.rules), self.baseline
        if rule and rule.action == "deny":
            ends = f"{contact.client_address} connected to {contact.server_address} ({service_text(contact)})"
            reason = f'{ends}, against the site\'s rule "{rule}".'
            yield from self._report(
                contact, Finding(repr(rule), contact.service.server, first_seen(contact), reason), DAY
            )
        elif baseline and not rule:
            contact = as_learned(contact, baseline)
            for finding in new_peers(contact, baseline):
                yield from self._report(contact, finding, WEEK, baseline.until)
            for finding in self._uploads.unusual(contact, baseline):
                yield from self._report(contact, finding, WEEK)

    def _report(
        self, contact: Contact, finding: Finding, period: int, watched_since: int | None = None
    ) -> Iterator[Incident]:
        key = finding.sign, host_id(contact.client, contact.client_address), finding.subject
        if contact.time < self._quiet_until.get(key, 0):
            if finding.sign == "upload":
                self._cases.extend(contact, finding)
            return
        since = min(contact.time, finding.since or contact.time)
        origin = contact.time - (contact.time - since) % period
        self._quiet_until[key] = origin + period
        # The stored inventory tells what began under this baseline but before this run: an earlier run reported it.
        started = (self._started or 0) - _RECOGNITION_SECONDS
        if watched_since is None or since <= watched_since or origin >= started:
            yield from self._cases.add(contact, finding, origin)
