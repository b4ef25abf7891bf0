"""How an HTTP request hides what sent it, or what it carries."""

from wardwatch.bits import Bytes, u8
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import text

_LAST_SEVEN = (1 << 56) - 1
_AGENT, _LANGUAGE = text(b"-agent:"), text(b"nguage:")
_ENGINES = tuple(text(name) for name in (b"rident/", b"e; msie", b"chrome/", b"irefox/", b"safari/"))
_LINE_FEED = 10
_LEAST_TOKEN, _LEAST_BODY = 20, 64


@step
def disguises(request: Bytes) -> tuple[bool, bool]:
    """Whether it poses as a browser, and whether it carries encoded data.

    Every browser says which languages it accepts. A browser's cookies are encoded too, so a header counts only in a
    request that poses. A body counts if it is nothing but Base64.
    """
    window = start = 0
    in_agent = names_browser = has_language = has_token = False
    for at in range(len(request)):
        byte = u8(request, at)
        window = (window << 8 | byte | 0x20) & _LAST_SEVEN
        if byte != _LINE_FEED:
            in_agent |= window == _AGENT
            has_language |= window == _LANGUAGE
            names_browser |= in_agent and window in _ENGINES
        elif at - start > 1:
            has_token = has_token or (not in_agent and _longest_base64(request[start:at]) >= _LEAST_TOKEN)
            start, in_agent = at + 1, False
        else:
            poses, body = names_browser and not has_language, request[at + 1 :]
            return poses, (poses and has_token) or _longest_base64(body) >= max(len(body) - 2, _LEAST_BODY)
    return False, False  # the headers go on in a later segment


@step
def _longest_base64(data: Bytes) -> int:
    """Of the runs of its letters, those count that change case or to a digit far more often than words do."""
    longest = length = changes = earlier = 0
    for at in range(len(data)):
        kind = _kind(u8(data, at))
        length, changes = (length + 1, changes + (kind != earlier)) if kind else (0, 0)
        earlier = kind
        if 5 * changes >= 2 * length:
            longest = max(longest, length)
    return longest


@inlined
def _kind(byte: int) -> int:
    if ord("a") <= byte | 0x20 <= ord("z"):
        return 1 + (byte >= ord("a"))
    return 3 * (ord("/") <= byte <= ord("9") or byte in (0x2B, 0x2D, 0x3D, 0x5F))
