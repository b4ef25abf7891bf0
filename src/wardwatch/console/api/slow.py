"""Calls that answer at once, and go on as a job."""

from collections.abc import Callable
from typing import Literal
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response

from wardwatch.console.api.answers import Time, answer, found
from wardwatch.console.context import TheJobs
from wardwatch.console.jobs import Job, Jobs

router = APIRouter(prefix="/jobs")

JobName = Literal["learning", "baseline"]


@router.get("/{name}")
def job(jobs: TheJobs, name: JobName, started: Time | None = None) -> Response:
    """Running, done with its result, or failed with its message. Without `started`, the latest of this name."""
    return answer(latest(jobs, name, started))


def latest(jobs: Jobs, name: JobName, started: Time | None = None) -> Job:
    """Given `started`, a caller cannot take someone else's later job for its own."""
    job = found(jobs.status(name), f"{name} job since the console started")
    if started not in (None, job.started):
        raise HTTPException(410, f"a later {name} job has taken this one's place")
    return job


def start(jobs: Jobs, name: JobName, function: Callable[[], object]) -> Response:
    if not jobs.start(name, function):
        raise HTTPException(409, f"a {name} job is still running")
    where = f"/api/jobs/{name}?{urlencode({'started': latest(jobs, name).started.isoformat()})}"
    response = answer({"job": where}, 202)
    response.headers["Location"] = where
    return response
