"""`wardwatch flows`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

log = logging.getLogger(__name__)


def flows(
    captures: Annotated[list[str], Argument(metavar="CAPTURE...", help="Captures, or - for standard input.")],
    output: Annotated[Path, Option("--output", "-o", help="The .csv or .parquet file to write.")],
    community_id: Annotated[bool, Option("--community-id", help="Add each flow's Community ID.")] = False,
) -> None:
    """Write one row for each two-way flow in captures."""
    from wardwatch.cli.progress import progress_bar
    from wardwatch.traffic.export import tables, with_community_ids, writer_for
    from wardwatch.traffic.meter import Meter
    from wardwatch.traffic.stream import Stream
    from wardwatch.writing import whole_file

    write = writer_for(output)
    stream, meter = Stream(captures, has_time_to_spare=True), Meter()
    stream.refuse_logs()
    with whole_file(output) as scratch, progress_bar("Reading", stream.size) as show:
        found = tables(meter.flows(stream.watched(show)))
        write(map(with_community_ids, found) if community_id else found, scratch)
        if not meter.finished:
            stream.check(allow_empty=True)  # an empty table must not stand for a capture that could not be read

    notes = [f"{number:,} skipped as {reason}" for reason, number in stream.skipped.most_common()]
    totals = ", ".join([f"flows: {meter.finished:,}", f"packets: {stream.packets:,}", *notes])
    log.info("wrote %s (%s)", output, totals)
    if meter.evictions:
        log.warning("too many flows were open at once, so %s were written early", f"{meter.evictions:,}")
    stream.check(allow_empty=True)
