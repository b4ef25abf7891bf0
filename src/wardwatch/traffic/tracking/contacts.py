"""Who has tried whom, when, and whether it ever worked. This is what lets windows count distinct things."""

from wardwatch.bits import Record, item, keyed, wide
from wardwatch.jit import inlined, step
from wardwatch.packets import are_neighbours, copy_address, same_address
from wardwatch.traffic import features as f
from wardwatch.traffic import table
from wardwatch.traffic.tracking.state import MAYBE
from wardwatch.traffic.tracking.windows import NEVER, count_again, fade, note, take_back, withdraw

# What a contact is about, besides a protocol and port.
HOST, LOOKUP, CLAIM, PUSH, UNASKED, ANNOUNCEMENT, OFFER, REFUSAL = range(-8, 0)
ANSWER, SHARED, SOURCE, SIBLING, QUESTION = range(-13, -8)

# Bits of a contact's `marks`. They stand for five adjacent counts, in this order.
SILENT_HOST, NEIGHBOUR, DARK, SILENT_SERVICE, EMPTY = 1, 2, 4, 8, 16
_MARKS = 5
_SITE_ADDRESSES = 8
_STREAK_SECONDS = 12
SOONEST_RETURN, _LATEST_RETURN = 8, 3600  # in seconds. Any sooner is a retry
POLLED = 2
"""After so many returns, a contact is one that its maker wants, and no part of a search."""
_MEMORY_SECONDS = 12 * 3600

CROWD = 8
"""From this many open connections to one service, their packets count as evidence of holding it."""


@inlined
def key_of(state: Record, party: int, other: int, about: int) -> int:
    return keyed(state.secret, keyed(state.secret, party, other), about) | 1


@step
def slot_of(state: Record, party: int, other: int, about: int) -> int:
    """Find or make a contact."""
    key = key_of(state, party, other, about)
    slot = table.find(state.contact_table, key)
    if slot == table.NO_SLOT:
        slot = table.add(state.contact_table, key, state.clock.now)
        contact = item(state.contacts, slot)
        contact.last = contact.held = contact.starved = contact.marks = contact.streak = 0
        contact.worked = False
    else:
        table.holds(state.contact_table, slot, key)
    return slot


@step
def forget_idle(state: Record) -> None:
    """Contacts that worked are safe from a flood of new ones, until they have long been out of use."""
    now = state.clock.now
    while table.is_due(state.contact_table, now):
        slot = table.pop(state.contact_table)
        contact = item(state.contacts, slot)
        if age(state, contact) > _MEMORY_SECONDS and not contact.held:
            table.release(state.contact_table, slot)
        else:
            table.requeue(state.contact_table, slot, now)


@inlined
def contact_of(state: Record, party: int, other: int, about: int) -> Record:
    return item(state.contacts, slot_of(state, party, other, about))


@inlined
def age(state: Record, contact: Record) -> int:
    return min(wide(state.clock.now - contact.last), NEVER) if contact.last else NEVER


@step
def age_of(state: Record, party: int, other: int, about: int) -> int:
    """Without making the contact."""
    slot = table.find(state.contact_table, key_of(state, party, other, about))
    return NEVER if slot == table.NO_SLOT else age(state, item(state.contacts, slot))


@step
def renew(state: Record, party: int, other: int, about: int) -> int:
    """Make a contact now, and return how long ago it was last made."""
    contact = contact_of(state, party, other, about)
    since = age(state, contact)
    contact.last = state.clock.now
    return since


@step
def persist(state: Record, party: int, other: int, about: int) -> int:
    """Make a contact now. Returns how many times in a row it was made before, or -1 for a second time in one second."""
    contact = contact_of(state, party, other, about)
    since = age(state, contact)
    if since == 0:
        return -1
    contact.streak = min(contact.streak + 1, 255) if since <= _STREAK_SECONDS else 0
    contact.last = state.clock.now
    return wide(contact.streak)


@inlined
def host_marks(sender: Record, target: Record, is_web: bool) -> int:
    last = item(sender.probed, is_web)
    near = are_neighbours(last, target) and not same_address(last, target)
    copy_address(last, target)
    if is_web:  # one site has several neighbouring addresses
        sender.web_run = min(sender.web_run + 1, _SITE_ADDRESSES) if near else 0
        near = sender.web_run == _SITE_ADDRESSES
    return SILENT_HOST | NEIGHBOUR if near else SILENT_HOST


@step
def attempt(state: Record, contact: Record, sender: Record, packet: Record, marks: int) -> int:
    """Make a contact now. Until it works, it stands in the counts of its `marks`. Returns its age before."""
    since = counted = age(state, contact)
    contact.last = state.clock.now
    if SOONEST_RETURN <= since < _LATEST_RETURN:
        contact.streak = min(contact.streak + 1, POLLED + 1)
        if contact.marks and contact.streak == POLLED:
            _unmark(contact, sender, since)
        elif contact.marks & SILENT_SERVICE:
            sender.explanation = max(sender.explanation, MAYBE)
    elif since >= _LATEST_RETURN:
        contact.streak = 0
    if not contact.marks and not contact.worked and contact.streak < POLLED:
        contact.marks, counted = marks, NEVER
    for bit in range(_MARKS):
        if contact.marks >> bit & 1:
            count_again(sender, f.SILENT_HOSTS + bit * f.SCALES, counted)
    if contact.marks & SILENT_SERVICE:
        note(state, sender, f.PROBES, packet, False, 1.0 - float(fade(counted, f.SCALES - 1)))
    return since


@step
def succeed(state: Record, slot: int, sender: Record) -> None:
    contact = item(state.contacts, slot)
    table.guard(state.contact_table, slot)
    since = age(state, contact)
    if contact.marks & SILENT_SERVICE and since == 0:
        withdraw(sender, f.PROBES, 1.0)
    _unmark(contact, sender, since)
    contact.worked = True


@step
def _unmark(contact: Record, sender: Record, since: int) -> None:
    for bit in range(_MARKS):
        if contact.marks >> bit & 1:
            take_back(sender, f.SILENT_HOSTS + bit * f.SCALES, since, 1.0)
    contact.marks = 0


@inlined
def has_become_poll(contact: Record, since: int) -> bool:
    """After an attempt that came `since` seconds after the one before."""
    return bool(contact.streak == POLLED and since >= SOONEST_RETURN)
