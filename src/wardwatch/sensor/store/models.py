"""Models that were learned from verdicts, and their history."""

from wardwatch.sensor.store.database import Database


class Models(Database):
    pass
