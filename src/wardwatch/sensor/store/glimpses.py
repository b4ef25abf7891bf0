"""Rows that raised no incident, and the incidents of a model in shadow."""

from wardwatch.sensor.store.database import Database


class Glimpses(Database):
    pass
