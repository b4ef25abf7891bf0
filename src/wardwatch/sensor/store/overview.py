"""Counts and searches that stay quick in a large store."""

from wardwatch.sensor.store.database import Database


class Overview(Database):
    pass
