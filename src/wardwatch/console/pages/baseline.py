"""The baseline: what is in force, and a proposal to read and accept."""

from typing import NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from wardwatch.console.context import CurrentUser, TheJobs, TheStore
from wardwatch.console.jobs import Job
from wardwatch.console.pages.frame import Field, back_to, page
from wardwatch.errors import InputError
from wardwatch.inventory.baseline import Baseline
from wardwatch.sensor.acceptance import (
    Summary,
    accept_baseline,
    baseline_status,
    proposed_baseline,
    signed,
    summary_of,
)

router = APIRouter()

_JOB = "baseline review"
_MOST_ENTRIES = 200


class Proposal(NamedTuple):
    baseline: Baseline
    summary: Summary


@router.get("/baseline")
def baseline(request: Request, store: TheStore, jobs: TheJobs) -> HTMLResponse:
    job = jobs.status(_JOB)
    proposal = _proposal_of(job)
    return page(
        request, "baseline.html", job=job, status=baseline_status(store), proposal=proposal and proposal.summary
    )


@router.post("/baseline/propose")
def propose(store: TheStore, user: CurrentUser, jobs: TheJobs) -> RedirectResponse:
    def work() -> Proposal:
        proposed = proposed_baseline(store, user.name)
        return Proposal(proposed, summary_of(store, proposed, _MOST_ENTRIES))

    jobs.start(_JOB, work)
    return back_to("/baseline")


@router.post("/baseline/accept")
def accept(store: TheStore, user: CurrentUser, jobs: TheJobs, made: Field) -> RedirectResponse:
    """It takes in the proposal that was read, and nothing that the devices have done since."""
    job = jobs.status(_JOB)
    proposal = _proposal_of(job)
    if not (job and proposal and made == job.started.isoformat()):
        raise InputError("that proposal has been accepted or replaced: reload the page and read the current one")
    jobs.start(_JOB, lambda: accept_baseline(store, signed(proposal.baseline, user.name)))
    return back_to("/baseline")


def _proposal_of(job: Job | None) -> Proposal | None:
    return job.result if job else None
