"""Choosing the index that finds a page of incidents soonest.

Neither database chooses well alone: a busy device and an idle one, or a common word and a rare one, look alike to it.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, literal_column, or_, select, tuple_, union, union_all

from wardwatch.sensor.store.schema import incidents
from wardwatch.sensor.store.search import Way

GLANCE = 4000  # incidents that are tried in order of time before any index of a search
_MANY = 30_000  # matches, beyond which it is not worth counting

c = incidents.c
Test = ColumnElement[bool]


@dataclass(frozen=True)
class Listing:
    connection: Connection
    facets: list[Test]
    bounds: list[Test]  # of time
    limit: int | None
    oldest_first: bool

    def ids(self, terms: list[list[Way]]) -> list[str]:
        """Of the first incidents that match every term."""
        if not terms:
            return self._run(self._first([*self.facets, *self.bounds]))
        is_plain = len(terms) == 1 and all(way.is_in_order for way in terms[0])
        if not is_plain and (found := self._glance(terms)) is not None:
            return found
        rarest, *others = sorted(terms, key=self._size) if len(terms) > 1 else terms
        tests = [*map(_unindexed, [*self.facets, *map(_any, others)]), *self.bounds]
        # With OR, a database would sort all of a busy party's incidents. Each way's index has them in order.
        each = (select(self._first([way.test, *tests], way.is_in_order).subquery()) for way in rarest)
        page = union(*each).subquery().c
        return self._run(self._ordered(select(page.first_seen, page.id), page.first_seen, page.id))

    def _glance(self, terms: list[list[Way]]) -> list[str] | None:
        """What is common fills a page from the first few thousand, where its index would give every match to sort."""
        tests = [*self.facets, *self.bounds]
        edge = self.connection.execute(self._first(tests).offset(GLANCE).limit(1)).first()
        if edge:
            place = tuple_(c.first_seen, c.id)
            tests.append(place < tuple(edge) if self.oldest_first else place > tuple(edge))
        found = self._run(self._first([*tests, *(_unindexed(_any(term)) for term in terms)]))
        return found if edge is None or len(found) == self.limit else None

    def _size(self, term: list[Way]) -> int:
        matches = union_all(*(select(c.first_seen).where(way.test, *self.bounds) for way in term)).limit(_MANY)
        return self.connection.execute(select(func.count()).select_from(matches.subquery())).scalar_one()

    def _first(self, tests: list[Test], is_in_order: bool = True) -> Select[*tuple[Any, ...]]:
        # Adding nothing keeps a database from walking all incidents in order, in the hope of an early match.
        time = c.first_seen if is_in_order else c.first_seen + literal_column("0")
        return self._ordered(select(c.first_seen, c.id).where(*tests), time, c.id)

    def _ordered(self, query: Select[*tuple[Any, ...]], *by: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        return query.order_by(*(column if self.oldest_first else column.desc() for column in by)).limit(self.limit)

    def _run(self, query: Select[*tuple[Any, ...]]) -> list[str]:
        return [row.id for row in self.connection.execute(query)]


def _any(term: list[Way]) -> Test:
    return or_(*(way.test for way in term))


def _unindexed(test: Test) -> Test:
    """Written so, a test cannot draw a database away from the index that was chosen for it."""
    return test.is_(True)
