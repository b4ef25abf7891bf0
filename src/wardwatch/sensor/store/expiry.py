"""What must be put right when old incidents are deleted."""

import time

from sqlalchemy import ColumnElement, Connection, case, delete, exists, select

from wardwatch.inventory.implicated import Implicated, Mark
from wardwatch.sensor.store.database import BATCH, PAUSE_SECONDS
from wardwatch.sensor.store.devices import Devices
from wardwatch.sensor.store.incidents import read_incidents
from wardwatch.sensor.store.schema import endpoints, incidents, marks, party_names
from wardwatch.sensor.store.tallies import Tallies

c = incidents.c


class Expiry(Devices, Tallies):
    def marks(self) -> list[Mark]:
        """What deleted incidents showed. Their devices' links stay, and must not pass for benign."""
        return [Mark(*row) for row in self._read(select(marks))]

    def _delete_incidents(self, oldest: int, tests: list[ColumnElement[bool]]) -> int:
        # Only the time at which they were stored has an index that is worth taking.
        unindexed = [test.is_(True) for test in tests]
        some = select(c.id).where(c.stored < oldest, *unindexed).order_by(c.stored).limit(BATCH)
        shown, total = None, 0
        while old := [row.id for row in self._read(some)]:  # before the lock, since it passes over all that stay
            shown = shown or Implicated({device.id: device for device in self.devices()})
            with self._writing() as connection:
                ids = connection.scalars(
                    select(c.id).where(c.id.in_(old), (c.stored < oldest).is_(True), *unindexed)
                ).all()
                for stored in read_incidents(connection, ids, evidence=True):
                    shown.add(stored.incident)
                self._mark(connection, shown.take_marks())
                self._expire(connection, c.id.in_(ids))
            total += len(ids)
            if len(old) == BATCH:
                time.sleep(PAUSE_SECONDS)
        return total

    def _mark(self, connection: Connection, found: list[Mark]) -> None:
        if found:
            insert = self._backend.insert(marks)
            new, old = insert.excluded.since, marks.c.since
            earliest = {"since": case((new < old, new), else_=old)}
            upsert = insert.on_conflict_do_update(index_elements=marks.primary_key, set_=earliest)
            connection.execute(upsert, [mark._asdict() for mark in found])

    def _expire(self, connection: Connection, which: ColumnElement[bool]) -> None:
        roles = c.attacker_device, c.victim_device
        parties = {id for row in connection.execute(select(*roles).where(which)) for id in row}
        parties.update(connection.scalars(select(endpoints.c.device).join(incidents).where(which)))
        with self._recounting(connection, which):
            connection.execute(delete(incidents).where(which))
        unused = (~exists().where(role == party_names.c.id) for role in (*roles, endpoints.c.device))
        connection.execute(delete(party_names).where(party_names.c.id.in_(parties), *unused))
