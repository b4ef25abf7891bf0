"""Files that seem to be rewritten under SMB's encryption, by the sizes and directions of its messages.

A read's request and a write's response have fixed sizes, and the last read of a file has an odd one. A file is taken
as rewritten if that is written back with as much added as to the file before. A copy adds nothing, and opens two files.
"""

import numpy as np

from wardwatch.bits import Record, layout, wide
from wardwatch.jit import step

_READ_REQUEST, _READ_RESPONSE, _WRITE_REQUEST, _WRITE_RESPONSE, _CREATE_RESPONSE = 113, 80, 112, 80, 152
_SHORTEST, _PAGE, _MOST_ADDED, _MOST_PADDING = 1024, 4096, 1024, 16

CONNECTION = layout(key=np.int64, is_reading=np.bool_, opened=np.int32, added=np.int64, read=np.int64, written=np.int64)


@step
def rewritten(connection: Record, length: int, is_response: bool) -> int:
    """Follow a message. At a request, returns the size of the file that was rewritten just before it, or 0."""
    if is_response:
        if connection.written:
            connection.written *= length == _WRITE_RESPONSE
        elif connection.is_reading and length >= _SHORTEST:
            connection.read = length - _READ_RESPONSE if (length - _READ_RESPONSE) % _PAGE else 0
        elif length >= _CREATE_RESPONSE:
            connection.opened = min(connection.opened + 1, 2)
        return 0
    size, connection.written = wide(connection.written), 0
    connection.is_reading = abs(length - _READ_REQUEST) < 8
    if connection.read and length >= _SHORTEST and (length - _WRITE_REQUEST) % _PAGE:
        added = length - _WRITE_REQUEST - connection.read
        if 0 < added <= _MOST_ADDED or (added == 0 and connection.opened <= 1):
            connection.written = connection.read if abs(added - connection.added) < _MOST_PADDING else 0
            connection.added = added
        connection.read = connection.opened = 0
    return size
