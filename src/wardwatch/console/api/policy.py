"""Suppressions and the baseline."""

from datetime import UTC, datetime

from fastapi import APIRouter, Response

from wardwatch.console.api.answers import Family, Given, Text, Time, answer, found
from wardwatch.console.api.slow import started
from wardwatch.console.context import CurrentUser, TheJobs, TheStore
from wardwatch.sensor.policy.acceptance import accept_baseline, accepted_baseline, proposed_baseline
from wardwatch.sensor.policy.suppressions import new_suppression

router = APIRouter()


class NewSuppression(Given):
    reason: Text
    expires: Time
    source: Text | None = None
    target: Text | None = None
    family: Family | None = None


@router.get("/suppressions")
def suppressions(store: TheStore) -> Response:
    """Those that nobody has ended, expired or not."""
    return answer({"suppressions": store.suppressions()})


@router.post("/suppressions", status_code=201)
def suppress(store: TheStore, user: CurrentUser, given: NewSuppression) -> Response:
    suppression = new_suppression(**dict(given), owner=user.name, now=datetime.now(UTC))
    store.add_suppression(suppression)
    return answer(suppression, 201)


@router.delete("/suppressions/{id}", status_code=204)
def end_suppression(store: TheStore, user: CurrentUser, id: str) -> None:
    store.end_suppression(id, user.name)


@router.get("/baseline")
def baseline(store: TheStore) -> Response:
    """The accepted one."""
    return answer(found(accepted_baseline(store), "accepted baseline"))


@router.post("/baseline/proposal", status_code=202)
def propose(store: TheStore, user: CurrentUser, jobs: TheJobs) -> Response:
    """The job's result is what accepting would take in now."""
    return started(jobs, "proposal", lambda: proposed_baseline(store, user.name))


@router.post("/baseline/accept", status_code=202)
def accept(store: TheStore, user: CurrentUser, jobs: TheJobs) -> Response:
    return started(jobs, "accept", lambda: accept_baseline(store, proposed_baseline(store, user.name)))
