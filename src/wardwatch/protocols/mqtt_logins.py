"""The credentials in an MQTT CONNECT and the broker's verdict, read a byte at a time so that any split is the same."""

from wardwatch.bits import Bytes, Record, u8, wide
from wardwatch.jit import inlined, step
from wardwatch.protocols.session import extended, text

# The fields in the order in which they come: the client's, then the broker's.
_TYPE, _LENGTH, _NAME, _VERSION, _FLAGS, _KEEP_ALIVE, _PROPERTIES, _CLIENT_ID = range(8)
_WILL_PROPERTIES, _WILL_TOPIC, _WILL, _USER, _PASSWORD = range(8, 13)
_ANSWER_TYPE, _CHALLENGE, _ANSWER_LENGTH, _ANSWER_FLAGS, _VERDICT, _DONE = range(13, 19)

CONNECT, _CONNACK, _AUTH = 0x10, 0x20, 0xF0
_NAMES = (text(b"MQTT"), text(b"MQIsdp"))
_REFUSALS = (4, 5, 0x86, 0x87)
_IS_VERSION_5, _WAS_CHALLENGED, _HAS_WILL, _HAS_PASSWORD, _HAS_USER = 1, 2, 4, 0x40, 0x80
_IN_BODY = 255
"""In place of the number of a field's length bytes that have been read."""


@inlined
def is_opening(session: Record) -> bool:
    """Whether it is too early to say that this is MQTT."""
    return bool(session.stage <= _NAME)


@inlined
def is_over(session: Record) -> bool:
    return bool(session.stage == _DONE)


@inlined
def miss(session: Record) -> None:
    """Give up on the client's credentials, and wait for the verdict."""
    if session.stage < _ANSWER_TYPE:
        session.stage, session.secret, session.flags = _ANSWER_TYPE, 0, 0


@inlined
def read(session: Record, findings: Record, data: Bytes, from_client: bool) -> None:
    for at in range(len(data)):
        if session.stage == _DONE or (from_client and session.stage >= _ANSWER_TYPE and not _is_proving(session)):
            break
        read_byte(session, findings, u8(data, at), from_client)


@step
def read_byte(session: Record, findings: Record, byte: int, from_client: bool) -> None:
    if not from_client:
        miss(session)
        _read_answer(session, findings, byte)
    elif session.stage < _ANSWER_TYPE:
        _read_connect(session, byte)
    elif _is_proving(session):
        session.secret = extended(session.secret, byte)


@inlined
def _is_enhanced(session: Record) -> bool:
    """Without a password, version 5 has the credentials in its properties and in the answers to challenges."""
    return bool(session.flags & (_IS_VERSION_5 | _HAS_PASSWORD) == _IS_VERSION_5)


@inlined
def _is_proving(session: Record) -> bool:
    return bool(session.flags & _WAS_CHALLENGED and _is_enhanced(session))


@inlined
def _read_connect(session: Record, byte: int) -> None:
    stage = wide(session.stage)
    if stage == _NAME:
        session.secret = session.secret << 8 | byte if session.prefix == _IN_BODY else 0
    elif stage == _VERSION:
        session.flags = _IS_VERSION_5 if byte & 0x7F == 5 else 0
    elif stage == _FLAGS:
        session.flags |= byte & (_HAS_WILL | _HAS_USER | _HAS_PASSWORD)
    elif stage >= _USER or (stage == _PROPERTIES and _is_enhanced(session)):
        session.secret = extended(session.secret, byte)
    is_whole = _ends_field(session, byte)
    is_wrong_name = session.secret not in _NAMES if is_whole else session.left > 6
    if (stage == _TYPE and byte & 0xF0 != CONNECT) or (stage == _NAME and is_wrong_name):
        miss(session)
    elif is_whole:
        session.attempted |= stage == _NAME
        stage += 1
        while not _is_present(stage, wide(session.flags)):
            stage += 1
        session.stage = stage


@inlined
def _is_present(stage: int, flags: int) -> bool:
    needs = _HAS_USER if stage == _USER else _HAS_PASSWORD if stage == _PASSWORD else 0
    needs |= _HAS_WILL if _WILL_PROPERTIES <= stage <= _WILL else 0
    needs |= _IS_VERSION_5 if stage in (_PROPERTIES, _WILL_PROPERTIES) else 0
    return flags & needs == needs


@step
def _ends_field(session: Record, byte: int) -> bool:
    stage, prefix = wide(session.stage), wide(session.prefix)
    if stage in (_TYPE, _VERSION, _FLAGS):
        return True
    if stage in (_LENGTH, _ANSWER_LENGTH):
        return byte < 0x80
    if prefix == _IN_BODY:
        session.left -= 1
    elif stage in (_PROPERTIES, _WILL_PROPERTIES, _CHALLENGE):
        session.left = min(wide(session.left) | (byte & 0x7F) << 7 * prefix, 0xFFFF)
        session.prefix = prefix + 1 if byte & 0x80 and prefix < 3 else _IN_BODY
    else:
        session.left = 0 if stage == _KEEP_ALIVE else wide(session.left) << 8 | byte
        session.prefix = _IN_BODY if prefix else 1
    if session.prefix != _IN_BODY or session.left:
        return False
    session.prefix = 0
    return True


@inlined
def _read_answer(session: Record, findings: Record, byte: int) -> None:
    stage = wide(session.stage)
    if stage == _ANSWER_TYPE:
        session.stage = _ANSWER_LENGTH if byte == _CONNACK else _CHALLENGE if byte == _AUTH else _DONE
        session.flags |= _WAS_CHALLENGED if byte == _AUTH else 0
        session.left = session.prefix = 0
    elif stage == _VERDICT:
        session.attempted = is_refused = byte in _REFUSALS
        findings.accepted += byte == 0
        findings.refusals += is_refused
        session.stage = _DONE
    elif stage == _ANSWER_FLAGS or (stage != _DONE and _ends_field(session, byte)):
        session.stage = _ANSWER_TYPE if stage == _CHALLENGE else stage + 1
