"""HL7 version 2 over MLLP."""

from wardwatch.simulation.rng import Rng
from wardwatch.simulation.wire.addresses import Array
from wardwatch.simulation.wire.payloads import digits, stamped

PORT = 2575
START, END = b"\x0b", b"\x1c\r"

MSH = b"MSH|^~\\&|SIMULATOR|WARD|GATEWAY|HOSPITAL|20250101120000||%s|MSG9999|P|2.5\r"
ACK = START + MSH % b"ACK" + b"MSA|AA|MSG9999\r" + END


def observations(rng: Rng, count: int) -> tuple[Array, Array]:
    """Results for a synthetic patient id, and their acknowledgements."""
    patient = b"PID|1||SIM-%06d^^^SIMULATOR\rOBR|1|||VITALS\r" % rng.integer(0, 1_000_000)
    values = (b"OBX|%d|NM|8867-4^Rate^LN||%d|/min|||||F\r" % (n + 1, 60 + n) for n in range(rng.count(1, 40)))
    message = START + MSH % b"ORU^R01" + patient + b"".join(values) + END
    ids = digits(rng.integers(0, 10_000, count))
    return (
        stamped(message, (message.index(b"9999"), 4, ids)),
        stamped(ACK, (ACK.index(b"9999"), 4, ids), (ACK.rindex(b"9999"), 4, ids)),
    )
