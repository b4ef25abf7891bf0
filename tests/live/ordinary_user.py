"""Listens as the user `nobody`, with the capabilities in a mask, and prints the number of packets or the error.

It gives up root only after its imports, since `nobody` may be unable to read this Python.
"""

import os
import struct
import sys

from tests.live.network import LINK, libc
from wardwatch.errors import InputError
from wardwatch.traffic.live import Interface

NOBODY, KEEP_CAPABILITIES, CAPABILITIES_V3 = 65534, 8, 0x20080522

if __name__ == "__main__":
    rehearsal = Interface(LINK, 1)
    rehearsal.stop()
    list(rehearsal.batches(1 << 20))

    mask = int(sys.argv[1])
    libc("prctl", KEEP_CAPABILITIES, 1, 0, 0, 0)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    libc("capset", struct.pack("Ii", CAPABILITIES_V3, 0), struct.pack("6I", mask, mask, 0, 0, 0, 0))
    try:
        interface = Interface(LINK)
    except InputError as error:
        sys.exit(str(error))
    print("listening", flush=True)
    sys.stdin.read()
    interface.stop()
    print(sum(len(batch.packets) for batch in interface.batches(1 << 20)))
