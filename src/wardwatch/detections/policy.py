"""A device leaves its accepted baseline, or breaks a rule of the site."""

from wardwatch.detections.family import Family

FAMILY = Family(
    name="policy",
    signature_id=9_100_008,
    signature="Departure from the accepted baseline or a site rule",
    category="Potential Corporate Privacy Violation",
    severity=2,
    techniques=("T1021", "T1048"),
    basis="history",
    label="Policy breach",
    deed="broke the baseline or a rule with",
    risk="New remote access or a large upload is how ransomware spreads and how patient data leaves.",
    innocent="a vendor's remote service, a new server or a planned migration",
    steps=(
        "Ask the owners of both ends whether this was planned.",
        "If not, block this one conversation at the firewall, and leave the device's clinical traffic alone.",
        "If the source reaches many peers, start the hospital's incident response now. Leave it powered on.",
        "If it was planned, mark it a false alarm and accept the baseline again.",
    ),
    needs_baseline=True,
)
