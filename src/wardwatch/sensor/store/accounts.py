"""Who may use the console."""

from wardwatch.sensor.store.database import Database


class Accounts(Database):
    pass
