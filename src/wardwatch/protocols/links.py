"""Frames as such. Of these the tracker reports only each new MAC's first, and only where there are very many."""

from wardwatch.packets import NEW_MAC
from wardwatch.protocols.messages import Match, Protocol, one_by_one

NEW_MACS = Protocol("new MAC", (Match(NEW_MAC),), one_by_one(lambda header, data: header.src_mac), per_second=20_000)
