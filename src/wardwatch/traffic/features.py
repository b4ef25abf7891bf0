"""The columns of a traffic row, each declared once with its name, unit and wording.

A count is kept at four time scales. The first is the current second. The others fade exponentially, and the longest
also starts afresh when a burst of its kind of evidence has died down, so that an old scan does not haunt a device.
"""

from typing import NamedTuple

SCHEMA = "traffic/1"
"""Changes whenever a column's meaning does, so that models and rows are never mixed up."""

TRAILS = 6
PROBES, LOAD, HOLDING, CLAIMS, LOGINS, FAULTS = range(TRAILS)
"""The kinds of evidence for which the tracker remembers whom it concerned. A family of attack names the one it uses."""
NO_TRAIL = -1

ROLES = ("sender", "receiver")
SENDER, RECEIVER = range(len(ROLES))

SCALES = 4
ONE, TEN, HUNDRED, RUN = range(SCALES)
FADE_SECONDS = (1e-9, 10.0, 100.0, 7200.0)
_SPANS = {"1s": "within one second", "10s": "in about 10 s", "100s": "in about 100 s", "run": "so far"}


class Column(NamedTuple):
    name: str
    unit: str
    wording: str
    trail: int


COLUMNS: list[Column] = []


def _single(name: str, unit: str, wording: str, trail: int = NO_TRAIL) -> int:
    COLUMNS.append(Column(name, unit, wording, trail))
    return len(COLUMNS) - 1


def _scaled(name: str, unit: str, wording: str, trail: int = NO_TRAIL) -> int:
    """Declare a column for each time scale, and return the position of the first."""
    for scale, span in _SPANS.items():
        _single(f"{name}_{scale}", unit, f"{wording} {span}", trail)
    return len(COLUMNS) - SCALES


def at(scales: tuple[int, ...], *counts: int) -> tuple[int, ...]:
    """The columns of some counts at some time scales."""
    return tuple(count + scale for count in counts for scale in scales)


PACKETS = _scaled("packets", "", "packets")
BYTES = _scaled("bytes", "", "bytes")
FLOWS = _scaled("flows", "", "new flows")
SESSIONS = _scaled("sessions", "", "completed TCP handshakes")
SERVED = _scaled("served", "", "flows in which a request was served")
PEERS = _scaled("peers", "", "different hosts at the other end")
SERVICES = _scaled("services", "", "different pairs of host and port")

UNSOLICITED = _scaled("loose", "", "packets outside any working conversation", LOAD)
UNSOLICITED_BYTES = _scaled("loose_bytes", "", "payload bytes outside any working conversation", LOAD)
UNFAMILIAR = _scaled("unfamiliar", "", "unanswered packets from unknown hosts", LOAD)
UNKNOWN_PEERS = _scaled("unknown_peers", "", "different unknown hosts that sent a packet", LOAD)
HALF_OPEN = _scaled("half_open", "", "SYNs whose handshake was not completed", LOAD)
STRAY_TCP = _scaled("stray_tcp", "", "TCP packets that belong to no connection", LOAD)
LONE_DATAGRAMS = _scaled("lone_datagrams", "", "unanswered datagrams", LOAD)
DOUBTFUL = _scaled(
    "doubtful", "", "attempts by unknown hosts that left an answer unheeded, or came from scattered networks,", LOAD
)
ECHOES = _scaled("echoes", "", "pings and unasked ping replies", LOAD)
REPEATS = _scaled("repeats", "", "unanswered datagrams that repeat the one before, or are fragments,", LOAD)
MQTT_CONNECTS = _scaled("mqtt_connects", "", "MQTT CONNECT messages", LOAD)
MQTT_PUBLISHES = _scaled("mqtt_publishes", "", "MQTT PUBLISH messages", LOAD)
MQTT_BYTES = _scaled("mqtt_bytes", "", "bytes sent to an MQTT broker", LOAD)

SILENT_HOSTS = _scaled("silent_hosts", "", "hosts tried with no conversation following", PROBES)
NEIGHBOURS = _scaled("neighbours", "", "addresses in one subnet tried one after another in vain", PROBES)
DARK_LOOKUPS = _scaled("dark_lookups", "", "unused addresses looked up by ARP or neighbour discovery", PROBES)
SILENT_SERVICES = _scaled("silent_services", "", "ports or hosts tried with no conversation following", PROBES)
EMPTY_PROBES = _scaled(
    "empty_probes", "", "ports or hosts (web servers aside) probed in vain with an empty packet", PROBES
)
ODD_FLAGS = _scaled("odd_flags", "", "TCP packets with flags that no working stack sends", PROBES)
REJECTIONS = _scaled("rejections", "", "attempts turned away by a reset or an ICMP error", PROBES)

SHORT_SESSIONS = _scaled("short_sessions", "", "short sessions with a login service and no sign of success", LOGINS)
REFUSALS = _scaled("refusals", "", "refused logins", LOGINS)
GUESSES = _scaled("guesses", "", "refused logins that were no repeat of an earlier one", LOGINS)
CREDENTIALS = _scaled("credentials", "", "different credentials offered and not accepted", LOGINS)
ACCEPTED = _scaled("accepted", "", "accepted logins", LOGINS)

MESSAGES = _scaled("messages", "", "MQTT, HL7 and DICOM messages", FAULTS)
BROKEN = _scaled("broken", "", "broken MQTT, HL7 or DICOM messages", FAULTS)

ADDRESSES = _scaled("addresses", "", "different IPv4 addresses claimed by this MAC", CLAIMS)
PUSHED = _scaled("pushed", "", "address claims sent to a host that had not asked", CLAIMS)
PUSHED_ADDRESSES = _scaled("pushed_addresses", "", "different addresses claimed to hosts that had not asked", CLAIMS)
RECLAIMS = _scaled("reclaims", "", "quick repeats of an unasked address claim to one host", CLAIMS)
ANNOUNCEMENTS = _scaled(
    "announcements", "", "persistent broadcast claims to an address that is not this MAC's own", CLAIMS
)
USURPED = _scaled("usurped", "", "claims, sent to one host, to an address that belongs to another MAC", CLAIMS)
FOUGHT = _scaled("fought", "", "claims to an address that its owner went on using", CLAIMS)
OUTLIVED = _scaled("outlived", "", "claims, sent to one host, to an address whose owner stayed on the link", CLAIMS)
RELAYED = _scaled(
    "relayed", "", "packets between two neighbours that passed through this MAC, which is no router,", CLAIMS
)
DIVERTED = _scaled("diverted", "", "times that a host took this MAC for its router after an unasked claim", CLAIMS)

COUNTS = len(COLUMNS)
"""The columns so far are a window's running counts. The rest are worked out from them for each row."""

SILENT_PORTS = _scaled("silent_ports", "", "further ports tried in vain on hosts already tried")
# These two leave out what a port scan, or an outage in which known hosts retry, would account for.
PRESSURE = _scaled("pressure", "", "unanswered packets")
JUNK = _scaled("junk", "", "half-open SYNs, stray TCP packets, and repeated or fragmented datagrams")
STRANGERS = _scaled("strangers", "", "different unknown hosts whose packets went unanswered")
SURPLUS_FLOWS = _scaled("surplus_flows", "", "new flows, beyond one for each host and port and those open or served,")
SURPLUS_SESSIONS = _scaled("surplus_sessions", "", "short TCP connections that did no work, beyond one for each host,")
SURPLUS_CONNECTS = _scaled(
    "surplus_connects", "", "MQTT CONNECT messages with no work following, beyond one for each host,"
)
HELD = _single("held", "", "connections held open to one service that do no work")
STARVED = _single("starved", "", "open connections on which the service has sent nothing")
HELD_FOR = _single("held_for", "s", "the time for which many connections have been held")

WIDTH = len(COLUMNS)
