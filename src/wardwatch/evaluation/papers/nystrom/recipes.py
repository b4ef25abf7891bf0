"""The settings that the study fits, and how large a full run and a quick one are."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from scipy.stats import loguniform
from sklearn.feature_selection import SelectPercentile
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import make_pipeline

from wardwatch.evaluation.competitors import BUILT_IN, Competitor
from wardwatch.learn.anova import anova_scores
from wardwatch.learn.kernel.classifier import NystromClassifier
from wardwatch.learn.kernel.settings import EQUAL, Importance

SEED = 42
PERCENTILE = 50
SWEPT_SEEDS = 3


class Kernel(NamedTuple):
    """Parameters of `NystromClassifier`. The defaults here are the paper's, whatever the product's may be."""

    gamma: float
    n_components: int
    C: float
    head: str = "logistic"
    map: str = "nystrom"
    percentile: int = PERCENTILE
    balance: str = "none"
    landmarks: str = "uniform"
    pool: int | None = None
    importance_weights: Importance = EQUAL
    top_m: bool = False
    kmeans_inits: int = 3
    leverage_ridge: float = 0.1
    squash: bool = False
    clip: bool = False


Recipe = Kernel | str
"""A string is one of the bench's kinds."""


class Plan(NamedTuple):
    seeds: int = 10
    leak_free_seeds: int = 3  # each of which has four or five folds
    evaluations: int = 30
    grid: int = 10
    sweep: tuple[int, ...] = (20, 60, 200, 600, 2000)  # the leak-free side, with all its folds, omits the last
    most_rows: int | None = None  # to train on
    most_components: int | None = None


FULL = Plan()
QUICK = Plan(3, 1, 4, 3, (10, 20, 50), most_rows=800, most_components=50)

FIXED = {"ECU": Kernel(1.0, 100, 1.0, "svm", "fourier"), "WUSTL": Kernel(0.1, 600, 100.0)}
RIVAL_CLASSIFIERS = {
    "Logistic regression": "logistic",
    "Random forest": "forest",
    "XGBoost": "xgboost",
    "RBF SVM": "svm",
    "MLP": "mlp2",
}
IMBALANCE = {
    name: Kernel(0.2863, 600, 0.6701, percentile=60, balance=balance)
    for name, balance in (("Class weights", "weights"), ("SMOTE", "smote"))
}

# The paper prints neither these grids nor this space. Ours hold every value that it reports as chosen.
RESTARTS = tuple(range(1, 11))
RIDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_SPACE = {
    "map": ["nystrom", "fourier"],
    "head": ["logistic", "svm"],
    "gamma": loguniform(0.001, 10),
    "C": loguniform(0.01, 100),
    "n_components": [100, 200, 300, 400, 600],
    "percentile": [30, 40, 50, 60, 70, 80, 90, 100],
}


def strategies(layout: str) -> dict[str, Kernel]:
    """Section 3.6 mentions no class weights, but Table 8's recall is not reached without them."""
    shared = FIXED[layout]._replace(head="logistic", map="nystrom", balance="weights", pool=5000)
    names = {"Uniform": "uniform", "K-means": "kmeans", "Leverage": "leverage", "QI-AWNS": "qi-awns"}
    return {name: shared._replace(landmarks=strategy) for name, strategy in names.items()}


def drawn(count: int, seed: int) -> list[Kernel]:
    """With class weights, which section 4.2 says that the searched settings have."""
    return [Kernel(**settings, balance="weights") for settings in ParameterSampler(_SPACE, count, random_state=seed)]


def weights_text(recipe: Kernel) -> str:
    return ", ".join(f"{weight:g}" for weight in recipe.importance_weights)


def settings_text(recipe: Kernel) -> str:
    features = "Fourier" if recipe.map == "fourier" else "Nyström"
    return (
        f"{features}, {recipe.head}, gamma {recipe.gamma:.3g}, m {recipe.n_components}, C {recipe.C:.3g}, "
        f"{recipe.percentile}% of the inputs"
    )


def competitor_of(recipe: Recipe, plan: Plan) -> Competitor:
    if isinstance(recipe, str):
        kind = BUILT_IN[recipe]
        return replace(kind, build=partial(_rival, kind), most_rows=plan.most_rows or kind.most_rows)
    recipe = recipe._replace(n_components=min(recipe.n_components, plan.most_components or recipe.n_components))
    return Competitor("kernel", partial(_kernel, recipe), most_rows=plan.most_rows)


def _rival(kind: Competitor, seed: int) -> Any:
    return make_pipeline(SelectPercentile(anova_scores, percentile=PERCENTILE), kind.estimator({}, seed))


def _kernel(recipe: Kernel, seed: int) -> Any:
    return NystromClassifier(**recipe._asdict(), random_state=seed)
