"""Reading one flow log, from a file or a pipe."""

import gzip
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from io import BufferedReader
from pathlib import Path

import polars as pl

from wardwatch.errors import InputError
from wardwatch.traffic.logs.labels import FAMILY, UNSURE
from wardwatch.traffic.logs.lines import Parser
from wardwatch.traffic.logs.opening import unpacked
from wardwatch.traffic.logs.records import as_records, with_faults
from wardwatch.traffic.logs.sorting import by_start
from wardwatch.traffic.logs.standins import stand_ins
from wardwatch.traffic.packets import Batch

CHUNK_BYTES = 8 << 20
LONGEST_LINE = 16 << 20
_DAMAGED = "damaged lines"


class FlowLog:
    """Zeek's conn.log or Suricata's EVE, gzipped or not, and what reading it has found so far.

    A pipe comes already `opened`; standard input has no path. `only_sure` leaves out the flows whose own label is
    neither benign nor one of the families.
    """

    is_log = True

    def __init__(self, path: Path | None, opened: BufferedReader | None = None, only_sure: bool = False) -> None:
        self.path, self.name, self.is_file = path, str(path or "standard input"), opened is None
        self.position = self.packets = 0
        self.skipped: Counter[str] = Counter()
        self.cut_short = False
        self.damage: str | None = None
        self._opened, self._only_sure = opened, only_sure
        self._first_fault: tuple[int, str] | None = None

    def batches(self, chunk_bytes: int) -> Generator[Batch, None, None]:
        yield from replayed([self])

    def problem(self) -> str | None:
        """After reading: why the results do not stand for the whole log."""
        if self.damage:
            return f"{self.name}: {self.damage}"
        if self._first_fault:
            line, fault = self._first_fault
            more = f", as were {count:,} more" if (count := self.skipped[_DAMAGED] - 1) else ""
            return f"{self.name}, line {line:,}: {fault}; the line was skipped{more}, and the rest were read"
        if not self.packets and self.skipped:
            return f"{self.name}: it holds no flow records; give Zeek's conn.log, or EVE with the type `flow` turned on"
        return None

    def flows(self) -> Iterator[pl.DataFrame]:
        """The sound records, in the log's own order."""
        parser = Parser()
        for text, is_whole in self._texts():
            try:
                parts = [with_faults(part) for part in parser.flows(text)]
            except ValueError as error:
                raise InputError(f"{self.name}: {error}") from error
            if parser.other_events:
                self.skipped["other events"] = parser.other_events
            for part in parts:
                faulty, sound = part.filter(pl.col("fault").is_not_null()), part.filter(pl.col("fault").is_null())
                if len(faulty) and not is_whole:
                    self.cut_short = True
                elif len(faulty):
                    self.skipped[_DAMAGED] += len(faulty)
                    first = faulty["line"][0], faulty["fault"][0]
                    self._first_fault = min(self._first_fault or first, first)
                self.packets += len(sound)
                yield sound.filter(FAMILY != UNSURE) if self._only_sure else sound

    def _texts(self) -> Iterator[tuple[str, bool]]:
        """Runs of whole lines, and then what follows the last line's end."""
        rest = b""
        for chunk in self._chunks():
            lines, found, rest = (rest + chunk).rpartition(b"\n")
            if found:
                yield lines.decode(errors="replace"), True
            rest = rest[:LONGEST_LINE]
        if rest:
            yield rest.decode(errors="replace"), False

    def _chunks(self) -> Iterator[bytes]:
        chunk = bytearray()
        try:
            with self._opened or open(self.name, "rb") as file:  # noqa: PTH123
                stream = unpacked(file)
                # In pieces, since a read that meets damage gives up what it had.
                while piece := stream.read1(1 << 20):
                    chunk += piece
                    if len(chunk) >= CHUNK_BYTES:
                        self.position = file.tell() if self.is_file else 0
                        yield bytes(chunk)
                        chunk.clear()
                self.position = file.tell() if self.is_file else 0
        except EOFError:
            self.cut_short = True
        except (gzip.BadGzipFile, zlib.error) as error:
            self.damage = f"its gzip data is damaged ({error})"
        except OSError as error:
            raise InputError(f"{self.name}: cannot be read: {error.strerror}") from error
        yield bytes(chunk)


def replayed(logs: Sequence[FlowLog]) -> Iterator[Batch]:
    """The stand-in packets of all the logs' records. They are sorted together, since a long flow is logged late."""
    return stand_ins(by_start(as_records(flows) for log in logs for flows in log.flows()))
