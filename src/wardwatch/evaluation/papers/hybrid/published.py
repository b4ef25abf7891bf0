"""What the paper's running text states. Our copy has no tables or figures, so values given only there are absent."""

from wardwatch.evaluation.papers.sets import CICIOMT, CICIOT, ECU, WUSTL

NAMED_FEATURES = ("Header_Length", "rst_count", "Tot size", "IAT", "Protocol Type", "Tot sum")
FEATURES, FOLDS = 10, 5

# By data set and number of classes. The text does not give the number for WUSTL and CICIoT2023, so it is taken as two.
TREE_ACCURACY = {
    (CICIOMT, 2): 0.9903,
    (CICIOMT, 5): 0.9855,
    (CICIOMT, 14): 0.9956,
    (WUSTL, 2): 0.9035,
    (ECU, 2): 0.9900,
    (ECU, 5): 0.9728,
    (CICIOT, 2): 0.9423,
}
HYBRID_ACCURACY = {(CICIOMT, 2): 0.9920, (WUSTL, 2): 0.9640, (ECU, 2): 0.9920, (ECU, 5): 0.9935, (CICIOT, 2): 0.9920}

# On CICIoMT2024, by kind and number of classes. The two ensembles' are given as approximate, and taken as binary.
ACCURACY = {("vote", 2): 0.990, ("xgboost", 2): 0.988} | {
    ("c45", classes): accuracy for (name, classes), accuracy in TREE_ACCURACY.items() if name == CICIOMT
}
MILLISECONDS = {
    "c45": "9.64",
    "mlp1": "25.24",
    "mlp3": "over 600",
    "forest": "over 600",
    "vote": "over 600",
    "hybrid": "23.35",
}

# In an episode of 500 rows of CICIoMT2024.
REWARD = {"agent": "750 to 780", "random": "-268 to -38", "static": "-652", "ceiling": "750 to 780"}
