"""Learned models. What trains or checks one is imported in its job, since that takes seconds too."""

from fastapi import APIRouter, Response

from wardwatch.console.api.answers import Limit, answer
from wardwatch.console.api.slow import started
from wardwatch.console.context import CurrentUser, TheJobs, TheStore

router = APIRouter(prefix="/models")


@router.get("")
def models(store: TheStore, limit: Limit = 100) -> Response:
    """Newest first, without their reports."""
    listed = [{name: value for name, value in vars(each).items() if name != "report"} for each in store.models(limit)]
    return answer({"models": listed, "history": store.model_history(limit)})


@router.get("/{id}")
def model(store: TheStore, id: int) -> Response:
    """With its report: the guard's checks, and the past incidents that it would have silenced or raised."""
    return answer(store.model(id))


@router.post("/train", status_code=202)
def train(store: TheStore, user: CurrentUser, jobs: TheJobs, base: str | None = None) -> Response:
    def job() -> object:
        from wardwatch.training.learning import train_candidate

        return train_candidate(store, user.name, base)

    return started(jobs, "train", job)


@router.post("/{id}/promote", status_code=202)
def promote(store: TheStore, user: CurrentUser, jobs: TheJobs, id: int) -> Response:
    """The guard is checked again, and the job fails if the model does not pass."""

    def job() -> object:
        from wardwatch.training import learning

        return learning.promote(store, id, user.name)

    store.model(id)
    return started(jobs, "promote", job)


@router.post("/{id}/discard")
def discard(store: TheStore, user: CurrentUser, id: int) -> Response:
    return answer(store.discard_candidate(id, user.name))


@router.post("/rollback")
def roll_back(store: TheStore, user: CurrentUser, base: str | None = None) -> Response:
    """`active` is the model that is in use again, or null for the base."""
    return answer({"active": store.roll_back_model(user.name, base)})
