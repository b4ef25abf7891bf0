"""Devices, sensors and their notices."""

from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Query, Response

from wardwatch.console.api.answers import Given, Limit, Time, answer, found
from wardwatch.console.context import TheStore
from wardwatch.incidents import Criticality, moment
from wardwatch.inventory.devices import Device, Link

router = APIRouter()


class DeviceFilters(Given):
    search: str | None = None
    ward: str | None = None
    criticality: Criticality | None = None
    vlan: Annotated[int, Query(ge=0, le=4095)] | None = None
    listed: bool | None = None
    application: str | None = None
    sensor: str | None = None
    order: str = "last_seen"
    offset: Annotated[int, Query(ge=0)] = 0
    limit: Limit = 100


class NoticeFilters(Given):
    since: Time | None = None
    until: Time | None = None
    kind: str | None = None
    sensor: str | None = None
    limit: Limit = 100


@router.get("/devices")
def devices(store: TheStore, filters: Annotated[DeviceFilters, Query()]) -> Response:
    return answer(store.device_page(**dict(filters)))


@router.get("/devices/{id:path}")
def device(store: TheStore, id: str) -> Response:
    """With the services that it uses."""
    one = found(store.device(id), f"device {id}")
    return answer(_dated(one) | {"links": [to._asdict() | _dated(link) for to, link in one.links.items()]})


@router.get("/sensors")
def sensors(store: TheStore) -> Response:
    """Each with its latest heartbeat, if it has sent one."""
    return answer({"sensors": [{"name": name, "health": health} for name, health in store.sensors().items()]})


@router.get("/notices")
def notices(store: TheStore, filters: Annotated[NoticeFilters, Query()]) -> Response:
    """Newest first."""
    return answer({"notices": [vars(each.notice) | {"sensor": each.sensor} for each in store.notices(**dict(filters))]})


def _dated(record: Device | Link) -> dict[str, object]:
    plain = {field.name: getattr(record, field.name) for field in fields(record)}
    return plain | {name: moment(plain[name] * 10**9) for name in ("first_seen", "last_seen")}
