"""Listing every host that a window's evidence concerned, so that an incident can name them all.

Entries go into one ring, and each points to the one before it in the same trail. A candidate takes with it those that
no earlier candidate has. Under heavy traffic the ring overwrites old entries, which only shortens a list.
"""

from wardwatch.bits import Record, item
from wardwatch.jit import inlined, step
from wardwatch.packets import SECOND, copy_address, same_address
from wardwatch.traffic import table
from wardwatch.traffic.identify import address_key
from wardwatch.traffic.tracking.state import MOST_PEERS, PEER_RING


@inlined
def add(state: Record, trail: Record, address: Record, mac: int, time: int, weight: float) -> None:
    peer = item(state.peer_ring, trail.latest_peer % PEER_RING)
    is_latest = _is_kept(state, trail.latest_peer) and same_address(peer.address, address)
    if is_latest and time - peer.time < SECOND:
        peer.weight += weight
        return
    state.peer_serial += 1
    peer = item(state.peer_ring, state.peer_serial % PEER_RING)
    copy_address(peer.address, address)
    peer.mac, peer.time, peer.weight, peer.previous = mac, time, weight, trail.latest_peer
    trail.latest_peer = state.peer_serial


@inlined
def _is_kept(state: Record, serial: int) -> bool:
    return bool(serial > max(state.peer_serial - PEER_RING, 0))


@step
def hand_over(state: Record, trail: Record, vlan: int) -> None:
    """Newest first. Half of the room is kept for real hosts, since a wide sweep mostly tries unused addresses."""
    serial, first, trail.latest_peer = trail.latest_peer, state.peer_count, 0
    while _is_kept(state, serial) and state.peer_count - first < MOST_PEERS:
        peer = item(state.peer_ring, serial % PEER_RING)
        slot = table.find(state.host_table, address_key(state.secret, peer.address, vlan))
        peer.is_heard = slot != table.NO_SLOT and item(state.hosts, slot).heard != 0
        if peer.is_heard or state.peer_count - first < MOST_PEERS // 2:
            state.peers[state.peer_count] = peer
            state.peer_count += 1
        serial = peer.previous
