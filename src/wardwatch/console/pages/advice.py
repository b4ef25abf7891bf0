"""How each family is told to a person, and what that person might do about it. The console itself blocks nothing."""

from typing import NamedTuple


class Advice(NamedTuple):
    label: str
    deed: str  # goes between the attacker and the victim
    risk: str  # to patients
    innocent: str  # what looks the same and is no attack
    steps: tuple[str, ...]


ADVICE = {
    "scan": Advice(
        "Scan",
        "scanned",
        "Some medical devices freeze or restart when they are probed, and a scan often comes before an intrusion.",
        "a vulnerability scanner, an inventory tool or a vendor's service laptop",
        (
            "Ask clinical engineering whether the scanned devices still work and still report.",
            "Find the source's switch port by its MAC, and ask its owner whether the scan was planned.",
            "If it was not, and the source is no medical device, move it to a quarantine VLAN. Leave it powered on.",
            "Look at the source's later incidents and new peers.",
        ),
    ),
    "flood": Advice(
        "Flood",
        "flooded",
        "Vital signs and alarms from the target may arrive late or not at all.",
        "devices that all reconnect after an outage, a switching loop or a load test",
        (
            "Tell the ward's nurse in charge, so that staff can check patients at the bedside.",
            "Trace the traffic to its switch port or uplink. Source addresses in a flood may be forged.",
            "Limit or block it there, and not at the target, whose clinical traffic must go on.",
            "Afterwards, confirm that the target has reconnected and that its alarms arrive.",
        ),
    ),
    "slow_dos": Advice(
        "Slow denial of service",
        "held connections open to",
        "The service may refuse devices that reconnect, while it still looks healthy to those that are connected.",
        "a gateway or client that leaks connections",
        (
            "Check that the service takes new connections. If not, tell the wards that depend on it.",
            "If the source is no clinical gateway, block it from this one service.",
            "Close the held connections. Agree a restart with its clinical owner, since that drops every device.",
            "Set an idle timeout, and a limit on each client's connections.",
        ),
    ),
    "spoofing": Advice(
        "Spoofing",
        "posed as another host towards",
        "Readings and orders that pass through the forger can be read, changed or dropped.",
        "a router's failover, a replaced device or two devices with one address",
        (
            "Ask staff to confirm this device's readings and orders at the bedside.",
            "Find the forger's switch port by its MAC. Do not block the claimed address: it is a real host's.",
            "If no medical device is on that port, shut it. Traffic may pause until ARP and neighbour caches recover.",
            "Change any password that crossed the link unencrypted, and tell the privacy officer if patient data did.",
        ),
    ),
    "brute_force": Advice(
        "Password guessing",
        "guessed passwords on",
        "A guessed login may let someone change settings or messages, and a lockout may shut out real devices.",
        "a device that retries an old password, or a scanner that tests logins",
        (
            "Read the target's own log for a login that succeeded from this source.",
            "If the source is no medical device, block it from this service.",
            "Before locking an account or changing its password, find out which devices share it.",
            "Replace default passwords together with clinical engineering or the vendor.",
        ),
    ),
    "malformed": Advice(
        "Broken messages",
        "sent broken messages to",
        "The receiver may crash, or file a result or an image wrongly.",
        "a faulty interface after an update, or a vendor's test",
        (
            "Check that the receiver is running, and that its queue of results or images moves.",
            "If the sender is a medical device, call clinical engineering. A block stops its good messages too.",
            "Otherwise block it from this service.",
            "Have the messages of this period reviewed, and keep the receiver's log for its vendor.",
        ),
    ),
    "anomaly": Advice(
        "Anomaly",
        "sent unusual traffic to",
        "The cause is unknown. A device that behaves strangely may be faulty as well as attacked.",
        "an update, a backup or a new use of the device",
        (
            "Ask the device's owner what changed at this time.",
            "Read the packets, and compare them with the device's usual peers.",
            "Do not isolate a medical device on this evidence alone. If doubt remains, have it swapped for a spare.",
        ),
    ),
    "policy": Advice(
        "Policy breach",
        "broke the baseline or a rule with",
        "New remote access or a large upload is how ransomware spreads and how patient data leaves.",
        "a vendor's remote service, a new server or a planned migration",
        (
            "Ask the owners of both ends whether this was planned.",
            "If not, block this one conversation at the firewall, and leave the device's clinical traffic alone.",
            "If the source reaches many peers, start the hospital's incident response now. Leave it powered on.",
            "If it was planned, mark it a false alarm and accept the baseline again.",
        ),
    ),
}
