"""Events on disk, in a ring of fixed size, with a place in it for each reader.

The file takes all its room when it is made, so a disk that fills up later cannot stop it. Positions count bytes from
the first ever written, and each record holds its own, so what is left from an earlier lap is never taken for new.
"""

import hashlib
import os
import struct
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wardwatch.errors import InputError

_MAGIC = b"wardwatch queue 1"
_SLOT_BYTES, _START = 64, 4096
_SLOT = struct.Struct("<16s QQ 16s 16x")  # a hash of the reader's name, its place, and a hash of its kind
_ANY_KIND = bytes(16)  # version 0.1.0 wrote none
_RECORD = struct.Struct("<QII")  # its position, its length and its checksum
_SLOTS = range(_SLOT_BYTES, _START, _SLOT_BYTES)
_OLDEST = ""  # a reader that never reads, so its place is that of the oldest record


class Place(NamedTuple):
    position: int
    number: int  # of the records before it


BEGINNING = Place(0, 0)


class Queue:
    """Safe for one writer and a thread for each reader. When it is full, the slowest readers lose their oldest.

    The first word of a reader's name is its kind. A new reader takes over what waited for readers of its kind that
    are gone, since it is most likely one of them with a corrected address. Those in `unrelated` never do.
    """

    def __init__(self, path: Path, size: int, readers: Sequence[str], unrelated: Collection[str] = ()) -> None:
        self.path, self.lost = path, 0
        self._lock = threading.Lock()
        self._file = _opened(path, size)
        self._size = os.fstat(self._file).st_size - _START
        stored = self._stored_places()
        self._head = max((place for place, _ in stored.values()), default=BEGINNING)
        while found := self._record_at(self._head):
            self._head = found[1]
        known = {name: stored.pop(_key(name))[0] for name in (_OLDEST, *readers) if _key(name) in stored}
        self._places = dict.fromkeys((_OLDEST, *readers), self._head) | known
        self.newcomers = set(readers) - known.keys()
        """The readers for which no earlier run has left anything."""
        heirs = self.newcomers - set(unrelated)
        for place, kind in stored.values():
            takers = [name for name in heirs if kind in (_kind(name), _ANY_KIND) and place < self._head]
            self._places |= {name: min(place, self._places[name]) for name in takers}
            self.newcomers -= set(takers)
            if not takers:
                self.lost = max(self.lost, self._head.number - place.number)
        self._save_places()
        os.fsync(self._file)

    def append(self, records: Sequence[bytes]) -> None:
        """Readers see the records only once they would outlast a power cut."""
        head = self._head
        for record in records:
            if (length := _RECORD.size + len(record)) > self._size // 2:
                self.lost += 1
                continue
            if head.position + length - self._head.position > self._size // 2:
                self._publish(head)
            self._make_room(head.position + length - self._size)
            self._write(head.position, _RECORD.pack(head.position, len(record), zlib.crc32(record)) + record)
            head = Place(head.position + length, head.number + 1)
        self._publish(head)

    def read(self, reader: str, most: int, after: Place = BEGINNING) -> list[tuple[bytes, Place]]:
        """A reader's next records, each with the place after it. With `after`, it looks further ahead."""
        with self._lock:
            place, found = max(self._places[reader], after), list[tuple[bytes, Place]]()
            while len(found) < most and place < self._head and (record := self._record_at(place)):
                found.append(record)
                place = record[1]
            if self._places[reader] == place < self._head and not found:  # the disk has damaged it
                self._skip(reader, self._head)
            return found

    def past(self) -> Iterator[bytes]:
        """For the writer: every record that has not been written over, whether or not it was read."""
        place = self._places[_OLDEST]
        while place < self._head and (found := self._record_at(place)):
            record, place = found
            yield record

    def done(self, reader: str, place: Place) -> None:
        with self._lock:
            self._places[reader] = max(self._places[reader], place)
            self._save_places()

    def pass_over(self, reader: str) -> None:
        """Spare a reader all that has been written so far."""
        self.done(reader, self._head)

    def waiting(self, reader: str | None = None) -> int:
        """How many records a reader has yet to take, by default the slowest."""
        places = [place for name, place in self._places.items() if name != _OLDEST and reader in (name, None)]
        return self._head.number - min(places, default=self._head).number

    def close(self) -> None:
        """An empty queue gives its room back."""
        if not self.waiting():
            self.path.unlink(missing_ok=True)
            os.close(self._file)

    def _publish(self, head: Place) -> None:
        os.fsync(self._file)
        self._head = head

    def _make_room(self, oldest: int) -> None:
        with self._lock:
            for reader, place in self._places.items():
                while place.position < oldest:
                    place = found[1] if (found := self._record_at(place)) else self._head
                self._skip(reader, place)

    def _skip(self, reader: str, place: Place) -> None:
        if place > self._places[reader]:
            if reader != _OLDEST:
                self.lost += place.number - self._places[reader].number
            self._places[reader] = place
            self._save_places()

    def _record_at(self, place: Place) -> tuple[bytes, Place] | None:
        position, length, checksum = _RECORD.unpack(self._read(place.position, _RECORD.size))
        if position != place.position or not 0 < length <= self._size // 2:
            return None
        record = self._read(position + _RECORD.size, length)
        after = Place(position + _RECORD.size + length, place.number + 1)
        return (record, after) if zlib.crc32(record) == checksum else None

    def _read(self, position: int, length: int) -> bytes:
        start = position % self._size
        first = os.pread(self._file, min(length, self._size - start), _START + start)
        return first + os.pread(self._file, length - len(first), _START) if len(first) < length else first

    def _write(self, position: int, data: bytes) -> None:
        while data:
            start = position % self._size
            written = os.pwrite(self._file, data[: self._size - start], _START + start)
            position, data = position + written, data[written:]

    def _stored_places(self) -> dict[bytes, tuple[Place, bytes]]:
        header = os.pread(self._file, _START, 0)
        slots = (_SLOT.unpack_from(header, at) for at in _SLOTS)
        return {key: (Place(*place), kind) for key, *place, kind in slots if any(key)}

    def _save_places(self) -> None:
        slots = (_SLOT.pack(_key(name), *place, _kind(name)) for name, place in self._places.items())
        os.pwrite(self._file, b"".join(slots).ljust(_START - _SLOT_BYTES, b"\0"), _SLOT_BYTES)


def _key(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="backslashreplace")).digest()[:16]


def _kind(name: str) -> bytes:
    return _key(name.partition(" ")[0])


def _opened(path: Path, size: int) -> int:
    """A queue that holds events keeps its size."""
    import fcntl

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise InputError(f"{path}: cannot keep the queue of events here: {error.strerror}") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (magic := os.pread(file, len(_MAGIC), 0)) != _MAGIC:
            if magic.startswith(_MAGIC[:-1]):
                os.close(file)
                raise InputError(f"{path}: a newer wardwatch left events in this queue: upgrade, or delete it")
            os.ftruncate(file, 0)
            # Written out, since space that is only reserved can still need more on its first use.
            with open(file, "wb", closefd=False) as filling:
                for start in range(0, _START + size, 2**20):
                    filling.write(bytes(min(2**20, _START + size - start)))
            os.pwrite(file, _MAGIC, 0)
    except BlockingIOError as error:
        os.close(file)
        raise InputError(f"{path}: another sensor of this name is running; give each its own --sensor") from error
    except OSError as error:
        os.close(file)
        path.unlink()
        raise InputError(f"{path}: cannot make a queue of {size / 2**20:g} MB: {error.strerror}") from error
    return file
