"""The rows of the Nyström paper's WUSTL model, and scikit-learn's pipeline as an oracle."""

import pandas as pd
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def wustl_split(data):
    """11,422 scaled training rows of the best 18 columns and their labels; then the other 4,896."""
    table = pd.read_csv(next((data / "wustl-ehms-2020").glob("*.csv*")), low_memory=False)
    table["Sport"] = pd.to_numeric(table["Sport"], errors="coerce").fillna(0)
    y = table.pop("Label").to_numpy()
    rows = table.select_dtypes("number").to_numpy(float)
    X, test, y, truth = train_test_split(rows, y, test_size=0.3, stratify=y, random_state=42)
    steps = make_pipeline(VarianceThreshold(), SelectKBest(k=18), StandardScaler()).fit(X, y)
    return steps.transform(X), y, steps.transform(test), truth


def reference(X, y, landmarks, gamma=0.1, head=None):
    """Scaling, the map on these landmarks and a linear model, in float64 and solved tightly."""
    scaler = StandardScaler().fit(X)
    mapping = Nystroem(gamma=gamma, n_components=len(landmarks), random_state=0).fit(scaler.transform(landmarks))
    head = head or LogisticRegression(C=100, solver="newton-cholesky", tol=1e-10)
    return make_pipeline(FrozenEstimator(scaler), FrozenEstimator(mapping), head).fit(X, y)
