"""Telling a flow log from other files by its first bytes, with nothing heavy imported."""

import re
import zlib
from io import BufferedReader
from pathlib import Path

_START = re.compile(rb'(\xef\xbb\xbf)?\s*(#separator|#fields|\{\s*")')
_KINDS = {
    "open": re.compile(rb'(#path\s|"_path"\s*:\s*")(conn_long|open_conn)'),  # flows that conn.log will have too
    "conn": re.compile(rb"conn_state"),
    "eve": re.compile(rb'"event_type"'),
    "dns": re.compile(rb'\b(qtype|rcode)(_name)?[\t"\r\n]|\ttrans_id\t.*\bquery\b'),
}
_HEAD_BYTES = 4096


def starts_as_log(file: BufferedReader) -> bool:
    """Of any kind, and so not as a capture. It takes nothing from the file, which may be a pipe."""
    return bool(_START.match(_head(file)))


def log_kind(path: Path) -> str | None:
    """None for Zeek's other logs, and for any other JSON that lies in a folder of data."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = _head(file)
    except OSError:
        return None
    return next((kind for kind, sign in _KINDS.items() if sign.search(head)), None) if _START.match(head) else None


def is_flow_log(path: Path) -> bool:
    """Whether it can be trained and evaluated on, which dns.log cannot."""
    return log_kind(path) not in (None, "dns")


def _head(file: BufferedReader) -> bytes:
    head = file.peek(_HEAD_BYTES)
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES) if head[:1] == b"\x1f" else head
    except zlib.error:
        return b""
