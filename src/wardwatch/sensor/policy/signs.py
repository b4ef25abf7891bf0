"""The ways in which a conversation can depart from the baseline."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from wardwatch.inventory.baseline import (
    INTERNET,
    MEDICAL,
    REMOTE_ACCESS,
    Baseline,
    is_medical,
    kind_of,
    maker_of,
    upload_key,
)
from wardwatch.inventory.devices import UPLOAD_SECONDS, Contact, Device
from wardwatch.inventory.hosts import host_id, is_internet
from wardwatch.recent import Recent

LEAST_UPLOAD = 10_000_000
_UPLOAD_FACTOR = 4
_SUSTAINED_SECONDS = 120
_MAX_UPLOADS = 4096


class Finding(NamedTuple):
    sign: str  # a client's findings of one sign make one incident
    subject: str  # what is new. Many clients with one subject share an incident
    since: int | None  # when the inventory first saw it, if it keeps that
    reason: str  # one sentence


def service_text(contact: Contact) -> str:
    _, protocol, port = contact.service
    where = f"{protocol} port {port}" if port else protocol
    return f"{contact.application}, {where}" if contact.application else where


def first_seen(contact: Contact) -> int | None:
    link = contact.client.links.get(contact.service) if contact.client else None
    return link.first_seen if link else None


def as_learned(contact: Contact, baseline: Baseline) -> Contact:
    """A server that was seen only through a router gets another id once its own link is heard."""
    if contact.service.server not in baseline.devices:
        routed = f"{contact.vlan or 0}/{contact.server_address}"
        if routed in baseline.devices:
            return contact._replace(service=contact.service._replace(server=routed))
    return contact


def new_peers(contact: Contact, baseline: Baseline) -> Iterator[Finding]:
    """At most one finding: the sign that says the most."""
    client, server = host_id(contact.client, contact.client_address), contact.service.server
    is_inbound = is_internet(client)
    if is_inbound and (server, f"{contact.service.protocol} {contact.service.port}") in baseline.inbound:
        return
    is_of_medical = contact.client is not None and is_medical(contact.client)
    if contact.application in REMOTE_ACCESS:
        is_file_server = contact.application == "SMB" and server in baseline.file_servers and not is_inbound
        is_routine = is_file_server and _is_file_sharing(client, is_of_medical, baseline)
        if (client, server, contact.application) not in baseline.remote_access and not is_routine:
            reason = f"{_opened(contact)}, which is not among its {contact.application} peers in the accepted baseline."
            yield Finding("remote access", f"{server} {contact.application}", first_seen(contact), reason)
    elif contact.application == "DICOM" and client not in baseline.dicom_hosts:
        past = "used no DICOM in" if client in baseline.devices else "is unknown to"
        reason = (
            f"{contact.client_address} opened a DICOM association with {contact.server_address} "
            f"(TCP port {contact.service.port}), and {past} the accepted baseline."
        )
        yield Finding("DICOM", server, first_seen(contact), reason)
    elif is_inbound:
        if contact.server and is_medical(contact.server):
            reason = f"{_opened(contact)}, a medical device, from the internet. The accepted baseline has no such peer."
            yield Finding("inbound", server, None, reason)
    elif contact.client and is_of_medical and is_internet(server):
        yield from _outbound(contact, contact.client, baseline)


def _is_file_sharing(client: str, is_of_medical: bool, baseline: Baseline) -> bool:
    """A viewing station speaks DICOM, and yet uses the file servers as any workstation does."""
    return not is_of_medical or any(
        (client, server, "SMB") in baseline.remote_access for server in baseline.file_servers
    )


def _opened(contact: Contact) -> str:
    return f"{contact.client_address} connected to {contact.server_address} ({service_text(contact)})"


def _outbound(contact: Contact, device: Device, baseline: Baseline) -> Iterator[Finding]:
    kind, is_known = kind_of(contact.service), device.id in baseline.devices
    is_like_its_kin = any((one, kind) in baseline.clouds for one in (contact.service.server, maker_of(device)))
    if (device.id, kind) in baseline.outbound or (is_like_its_kin and not is_known):
        return
    if (device.id, "web") in baseline.outbound and MEDICAL.isdisjoint(device.applications):
        return  # asset lists hold office computers too
    alike = [
        link.first_seen
        for service, link in device.links.items()
        if kind_of(service) == kind and is_internet(service.server)
    ]
    past = "it has no internet peer of this kind" if is_known else "no medical device has this peer"
    reason = f"The medical device {_opened(contact)} on the internet. In the accepted baseline {past}."
    yield Finding(INTERNET, kind, min(alike, default=None), reason)


class Uploads:
    """What each client has lately sent in bulk, to one server of the site or to the whole internet."""

    def __init__(self) -> None:
        self._recent = Recent[tuple[str, str], deque[tuple[int, int]]](_MAX_UPLOADS)

    def unusual(self, contact: Contact, baseline: Baseline) -> Iterator[Finding]:
        if contact.client is None or contact.sent < LEAST_UPLOAD / 100:
            return
        client, server = contact.client.id, contact.service.server
        peer = INTERNET if is_internet(server) else server
        recent = self._recent[client, peer] = self._recent.get((client, peer), deque())
        earlier = recent.pop()[1] if recent and recent[-1][0] == contact.time else 0
        recent.append((contact.time, earlier + contact.sent))
        while recent[0][0] <= contact.time - UPLOAD_SECONDS:
            recent.popleft()
        sizes, seconds = [size for _, size in recent], contact.time - recent[0][0]
        usual = max(baseline.uploads.get(upload_key(sender, server), 0) for sender in (client, None))
        # One burst with a trickle around it is not sustained.
        is_sustained = seconds >= _SUSTAINED_SECONDS and len(sizes) > 2 and max(sizes) < 0.75 * sum(sizes)
        if is_sustained and sum(sizes) > max(LEAST_UPLOAD, _UPLOAD_FACTOR * usual):
            most = f"{usual / 1e6:,.0f}" if usual else "under 1"
            reason = (
                f"{contact.client_address} sent {sum(sizes) / 1e6:,.0f} MB to {contact.server_address} "
                f"({service_text(contact)}) in about {round(seconds / 60) + 1} minutes. The most that the accepted "
                f"baseline has for {UPLOAD_SECONDS // 60} minutes is {most} MB."
            )
            yield Finding("upload", server, None, reason)
