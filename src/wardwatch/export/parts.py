"""A table's model, taken apart into what an export has to carry."""

from typing import NamedTuple

from wardwatch.errors import InputError
from wardwatch.model.agent import Agent
from wardwatch.model.detector import Feature, Model, Scorer
from wardwatch.model.hybrid import DecisionRule
from wardwatch.model.novelty import Novelty
from wardwatch.training.prediction import SCHEMA, Predictor, named


class Parts(NamedTuple):
    kind: str
    features: tuple[Feature, ...]
    fill: list[float] | None  # stage 1 reads these for missing and infinite values; novelty reads the row as it came
    first: Scorer
    second: DecisionRule | None  # with none, `most_likely` decides
    keeps_history: bool
    time: str | None  # the columns that order the rows and name their devices, where there is a history
    device: str | None
    layout: str | None  # of the known data set that it was trained on

    @property
    def classes(self) -> tuple[str, ...]:
        """The benign one comes first."""
        return self.first.classes

    @property
    def agent(self) -> Agent | None:
        return self.second.agent if self.second else None

    @property
    def envelope(self) -> Novelty | None:
        """Of benign rows, if the agent reads novelty. With a history, each device has one of its own too."""
        return self.second.envelope if self.second and self.agent and not self.second.reads_leaves else None


def parts_of(model: Model) -> Parts:
    """Raises InputError for a model that `wardwatch predict` could not run."""
    if model.schema != SCHEMA:
        raise InputError(
            "only a model that was trained on a table can be exported. This one was trained on captures, "
            "and its inputs come from wardwatch's own packet tracker, which no export holds"
        )
    predictor = Predictor(model)
    time, device = (named(model, key) if predictor.keeps_history else None for key in ("time", "device"))
    stages = predictor.fill, predictor.first, predictor.second, predictor.keeps_history
    return Parts(model.kind, model.features, *stages, time, device, named(model, "layout"))
