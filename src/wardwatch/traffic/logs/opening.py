"""Telling a flow log from a capture by its first bytes, with nothing heavy imported."""

import gzip
import re
import zlib
from io import BufferedReader
from pathlib import Path

_START = re.compile(rb'(\xef\xbb\xbf)?\s*(#separator|#fields|\{\s*")')
_HEAD_BYTES = 256


def unpacked(file: BufferedReader) -> BufferedReader | gzip.GzipFile:
    return gzip.GzipFile(fileobj=file) if file.peek(1)[:1] == b"\x1f" else file


def starts_as_log(file: BufferedReader) -> bool:
    """It takes nothing from the file, which may be a pipe."""
    head = file.peek(_HEAD_BYTES)
    if head[:1] == b"\x1f":
        try:
            head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES)
        except zlib.error:
            return False
    return bool(_START.match(head))


def is_flow_log(path: Path) -> bool:
    """Of a regular file."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return starts_as_log(file)
    except OSError:
        return False
