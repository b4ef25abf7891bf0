"""Calls that answer at once, and go on as a job."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from wardwatch.console.api.answers import answer, found
from wardwatch.console.context import TheJobs
from wardwatch.console.jobs import Jobs

router = APIRouter(prefix="/jobs")

JobName = Literal["train", "promote", "proposal", "accept"]


@router.get("/{name}")
def job(jobs: TheJobs, name: JobName) -> Response:
    """The latest of this name: running, done with its result, or failed with its message."""
    return answer(found(jobs.status(name), f"job {name} since the console started"))


def started(jobs: Jobs, name: JobName, function: Callable[[], object]) -> Response:
    where = {"Location": f"/api/jobs/{name}"}
    if not jobs.start(name, function):
        raise HTTPException(409, f"the job {name} is still running", where)
    response = answer({"job": where["Location"]}, 202)
    response.headers.update(where)
    return response
