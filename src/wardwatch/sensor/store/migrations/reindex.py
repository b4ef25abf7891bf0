"""Filling the counts and the searched columns from the records that a store already has."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from wardwatch.sensor.events import Incident
from wardwatch.sensor.store import schema
from wardwatch.sensor.store.database import BATCH
from wardwatch.sensor.store.devices import load_device
from wardwatch.sensor.store.directory import address_rows, entry_row, link_rows
from wardwatch.sensor.store.events import name_rows, search_columns
from wardwatch.sensor.store.records import load
from wardwatch.sensor.store.tallies import FACTS, tallied


def reindex(connection: Connection) -> None:
    c, names, facts, last = schema.incidents.c, set[Any](), Counter[tuple[Any, ...]](), ""
    page = select(c.id, schema.details.c.body, *FACTS).join(schema.details).order_by(c.id).limit(BATCH)
    while rows := connection.execute(page.where(c.id > last)).all():
        found = {row.id: load(Incident, row.body) for row in rows}
        changes = [search_columns(incident) | {"which": id} for id, incident in found.items()]
        connection.execute(update(schema.incidents).where(c.id == bindparam("which")), changes)
        names.update(tuple(row.values()) for row in name_rows(found.values()))
        facts.update(tuple(row[2:]) for row in rows)
        last = rows[-1].id
    stored = connection.execute(select(*schema.devices.c["body", "links"]))
    devices = [load_device(body, links) for body, links in stored]
    if devices:
        connection.execute(insert(schema.directory), [entry_row(device) for device in devices])
    for table, values in (
        *((table, {(*place, count) for place, count in counts.items()}) for table, counts in tallied(facts)),
        (schema.party_names, names),
        (schema.device_addresses, {row for device in devices for row in address_rows(device)}),
        (schema.links, {row for device in devices for row in link_rows(device)}),
    ):
        if values:
            connection.execute(insert(table), [dict(zip(table.c.keys(), row, strict=True)) for row in values])
