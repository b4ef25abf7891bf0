"""The values that Tarish and others (2026) print, by their table's number and then by data set."""

from typing import NamedTuple

Values = dict[str, dict[str, float]]
"""Row → measure → value."""

_IN_PERCENT = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "specificity", "gain")


class Printed(NamedTuple):
    measures: tuple[str, ...]
    sets: dict[str, dict[str, tuple[float, ...]]]


def published(table: str, layout: str) -> Values:
    """With percentages as shares. Empty where the paper has no such table for this data set."""
    measures, sets = _TABLES.get(table, Printed((), {}))
    return {
        row: {
            key: value / 100 if key.startswith(_IN_PERCENT) else value
            for key, value in zip(measures, values, strict=True)
        }
        for row, values in sets.get(layout, {}).items()
    }


_TABLES = {
    "3": Printed(
        ("fit_seconds", "microseconds", "rows_a_second", "kilobytes", "megabytes"),
        {
            "ECU": {
                "Uniform": (0.58, 0.23, 4350000, 80.8, 118.9),
                "K-means": (0.8, 0.05, 18900000, 80.8, 119.1),
                "Leverage": (0.54, 0.03, 39700000, 80.8, 118.9),
                "QI-AWNS": (0.99, 0.32, 3110000, 80.8, 118.9),
            },
            "WUSTL": {
                "Uniform": (2.56, 2.38, 420000, 2901.9, 107.4),
                "K-means": (2.31, 0.16, 6310000, 2901.9, 107.4),
                "Leverage": (1.89, 0.59, 1700000, 2901.9, 107.4),
                "QI-AWNS": (2.29, 0.45, 2220000, 2901.9, 107.4),
            },
        },
    ),
    "4": Printed(
        ("accuracy", "accuracy_low", "accuracy_high", "precision", "recall", "f1", "roc_auc"),
        {
            "ECU": {
                "Fixed": (93.27, 92.88, 93.64, 99.98, 91.49, 95.55, 0.9922),
                "Searched": (96.39, 96.09, 96.66, 100.0, 95.42, 97.66, 0.9953),
                "Logistic regression": (91.94, 91.52, 92.35, 98.36, 91.31, 94.71, 0.935),
                "Random forest": (98.29, 98.08, 98.47, 98.57, 99.26, 98.92, 0.9969),
                "XGBoost": (98.27, 98.06, 98.45, 98.57, 99.24, 98.91, 0.9969),
                "RBF SVM": (93.29, 92.9, 93.66, 100.0, 91.5, 95.56, 0.9934),
                "MLP": (98.19, 97.98, 98.38, 98.57, 99.14, 98.86, 0.9965),
            },
        },
    ),
    "5": Printed(
        ("accuracy", "accuracy_low", "accuracy_high", "precision", "recall", "f1", "roc_auc"),
        {
            "WUSTL": {
                "Fixed": (92.89, 91.81, 93.84, 92.9, 46.91, 62.34, 0.8817),
                "Searched": (87.95, 86.6, 89.18, 51.92, 52.77, 52.34, 0.8342),
                "Logistic regression": (87.66, 86.3, 88.91, 50.85, 48.53, 49.67, 0.8088),
                "Random forest": (92.97, 91.89, 93.92, 92.45, 47.88, 63.09, 0.8876),
                "XGBoost": (89.71, 88.44, 90.85, 56.63, 76.55, 65.1, 0.9402),
                "RBF SVM": (89.38, 88.1, 90.54, 58.13, 54.72, 56.38, 0.8474),
                "MLP": (93.5, 92.46, 94.41, 88.54, 55.37, 68.14, 0.899),
            },
        },
    ),
    "6": Printed(
        ("accuracy",),
        {
            "ECU": {
                "Fold 1": (98.08,),
                "Fold 2": (93.44,),
                "Fold 3": (93.39,),
                "Fold 4": (93.54,),
                "Fold 5": (93.41,),
                "Mean": (94.37,),
                "SD": (1.85,),
            },
            "WUSTL": {
                "Fold 1": (93.37,),
                "Fold 2": (93.11,),
                "Fold 3": (92.79,),
                "Fold 4": (93.44,),
                "Fold 5": (92.25,),
                "Mean": (92.99,),
                "SD": (0.44,),
            },
        },
    ),
    "7": Printed(
        ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "mcc"),
        {
            "WUSTL": {
                "Class weights": (84.68, 80.22, 43.51, 74.27, 54.87, 0.488),
                "SMOTE": (84.84, 80.45, 43.87, 74.59, 55.25, 0.4925),
            },
        },
    ),
    "8": Printed(
        ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "specificity", "roc_auc", "pr_auc"),
        {
            "ECU": {
                "Uniform": (93.09, 95.62, 100.0, 91.25, 95.42, 100.0, 0.9902, 0.9971),
                "K-means": (93.12, 95.64, 100.0, 91.29, 95.44, 100.0, 0.9916, 0.9974),
                "Leverage": (93.12, 95.64, 100.0, 91.29, 95.44, 100.0, 0.9915, 0.9973),
                "QI-AWNS": (93.18, 95.68, 100.0, 91.36, 95.48, 100.0, 0.9911, 0.9973),
            },
            "WUSTL": {
                "Uniform": (84.19, 79.1, 42.37, 72.31, 53.43, 85.89, 0.8884, 0.7101),
                "K-means": (84.15, 78.8, 42.23, 71.66, 53.14, 85.94, 0.8902, 0.7158),
                "Leverage": (83.62, 79.06, 41.33, 72.96, 52.77, 85.15, 0.8903, 0.7144),
                "QI-AWNS": (84.11, 78.64, 42.12, 71.34, 52.96, 85.94, 0.8883, 0.7092),
            },
        },
    ),
    "9": Printed(
        ("balanced_accuracy",),
        {
            "ECU": {
                "1, 0, 0, 0": (94.29,),
                "0, 1, 0, 0": (94.16,),
                "0, 0, 1, 0": (95.76,),
                "0, 0, 0, 1": (95.34,),
                "0.25, 0.25, 0.25, 0.25": (95.35,),
                "0.4, 0.4, 0.1, 0.1": (94.29,),
                "0.3, 0.3, 0.2, 0.2": (95.23,),
                "0.5, 0.3, 0.1, 0.1": (94.29,),
                "0.2, 0.2, 0.3, 0.3": (95.34,),
                "0.1, 0.1, 0.4, 0.4": (95.76,),
            },
            "WUSTL": {
                "1, 0, 0, 0": (76.13,),
                "0, 1, 0, 0": (75.8,),
                "0, 0, 1, 0": (75.38,),
                "0, 0, 0, 1": (75.22,),
                "0.25, 0.25, 0.25, 0.25": (75.54,),
                "0.4, 0.4, 0.1, 0.1": (75.85,),
                "0.3, 0.3, 0.2, 0.2": (75.75,),
                "0.5, 0.3, 0.1, 0.1": (76.26,),
                "0.2, 0.2, 0.3, 0.3": (75.94,),
                "0.1, 0.1, 0.4, 0.4": (76.08,),
            },
        },
    ),
    "10": Printed(
        ("balanced_accuracy", "balanced_accuracy_sd", "recall", "recall_sd", "f1", "f1_sd"),
        {
            "ECU": {
                "Uniform": (95.55, 0.45, 91.19, 0.93, 95.38, 0.51),
                "K-means": (95.72, 0.18, 91.48, 0.31, 95.54, 0.17),
                "Leverage": (95.69, 0.15, 91.47, 0.3, 95.53, 0.16),
                "QI-AWNS, A": (94.76, 1.3, 90.66, 1.06, 94.95, 0.78),
                "QI-AWNS, B": (95.74, 0.15, 91.48, 0.31, 95.55, 0.17),
            },
            "WUSTL": {
                "Uniform": (78.11, 0.9, 70.68, 1.35, 52.1, 1.58),
                "K-means": (78.07, 1.04, 70.65, 1.8, 52.01, 1.65),
                "Leverage": (78.07, 1.18, 70.46, 2.06, 52.16, 1.83),
                "QI-AWNS, A": (78.25, 0.91, 71.17, 1.37, 52.08, 1.61),
                "QI-AWNS, B": (78.1, 1.12, 70.68, 1.72, 52.04, 1.78),
            },
        },
    ),
    "11": Printed(
        ("mcnemar", "wilcoxon_A", "holm_A", "wilcoxon_B", "holm_B"),
        {
            "ECU": {
                "Uniform": (0.00012, 0.375, 0.93, 0.022, 0.129),
                "K-means": (0.064, 0.039, 0.234, 0.547, 1.0),
                "Leverage": (0.064, 0.061, 0.303, 0.098, 0.488),
            },
            "WUSTL": {
                "Uniform": (0.868, 0.385, 0.93, 0.826, 1.0),
                "K-means": (1.0, 0.232, 0.93, 0.941, 1.0),
                "Leverage": (0.188, 0.275, 0.93, 0.82, 1.0),
            },
        },
    ),
    "12": Printed(
        ("gain", "gain_low", "gain_high", "wins", "ties", "losses", "rank_biserial"),
        {
            "ECU": {
                "Uniform, A": (-0.8, -1.78, 0.06, 4, 0, 6, -0.35),
                "K-means, A": (-0.96, -1.91, -0.18, 1, 2, 7, -0.83),
                "Leverage, A": (-0.93, -1.79, -0.13, 2, 0, 8, -0.67),
                "Uniform, B": (0.18, 0.03, 0.45, 8, 0, 2, 0.78),
                "K-means, B": (0.02, -0.01, 0.07, 4, 2, 4, 0.28),
                "Leverage, B": (0.05, 0.01, 0.1, 6, 1, 3, 0.64),
            },
            "WUSTL": {
                "Uniform, A": (0.14, -0.08, 0.38, 6, 0, 4, 0.31),
                "K-means, A": (0.18, -0.03, 0.43, 6, 0, 4, 0.46),
                "Leverage, A": (0.18, -0.07, 0.43, 7, 0, 3, 0.42),
                "Uniform, B": (-0.02, -0.28, 0.2, 5, 0, 5, 0.09),
                "K-means, B": (0.02, -0.2, 0.27, 5, 0, 5, -0.02),
                "Leverage, B": (0.03, -0.2, 0.31, 3, 1, 6, -0.11),
            },
        },
    ),
    "13": Printed(
        ("accuracy", "balanced_accuracy", "recall", "f1", "roc_auc", "mcc"),
        {
            "ECU": {
                "Uniform": (93.09, 95.62, 91.25, 95.42, 0.9902, 0.829),
                "Uncertainty only": (90.99, 94.29, 88.58, 93.95, 0.9728, 0.788),
                "Boundary only": (90.94, 94.18, 88.58, 93.92, 0.973, 0.786),
                "Density only": (93.18, 95.68, 91.36, 95.48, 0.9911, 0.831),
                "Minority only": (92.99, 95.3, 91.31, 95.36, 0.9863, 0.825),
                "Tuned weights": (93.18, 95.68, 91.36, 95.48, 0.9911, 0.831),
                "Tuned, top m": (93.12, 95.64, 91.28, 95.44, 0.9918, 0.83),
                "Equal weights": (93.03, 95.23, 91.42, 95.39, 0.9911, 0.825),
            },
            "WUSTL": {
                "Uniform": (84.19, 79.1, 72.31, 53.43, 0.8884, 0.47),
                "Uncertainty only": (84.15, 78.94, 71.99, 53.25, 0.8875, 0.468),
                "Boundary only": (84.15, 79.22, 72.64, 53.48, 0.889, 0.471),
                "Density only": (84.03, 79.43, 73.29, 53.51, 0.8883, 0.472),
                "Minority only": (84.07, 79.45, 73.29, 53.57, 0.8889, 0.473),
                "Tuned weights": (84.11, 78.64, 71.34, 52.96, 0.8883, 0.464),
                "Tuned, top m": (84.15, 79.36, 72.96, 53.59, 0.8875, 0.473),
                "Equal weights": (84.15, 79.92, 74.27, 54.03, 0.8893, 0.479),
            },
        },
    ),
    "14": Printed(
        ("fit_seconds",),
        {
            "ECU": {
                "Fixed, one fit": (15.69,),
                "Search": (105.9,),
                "Final fit": (14.3,),
                "Search and final fit": (120.2,),
            },
            "WUSTL": {
                "Fixed, one fit": (1.07,),
                "Search": (38.4,),
                "Final fit": (0.11,),
                "Search and final fit": (38.5,),
            },
        },
    ),
    "section 6": Printed(
        ("balanced_accuracy",),
        {
            "ECU": {
                "K-means, tuned": (95.7,),
                "Leverage, tuned": (95.64,),
                "QI-AWNS": (95.68,),
            },
            "WUSTL": {
                "K-means, tuned": (79.43,),
                "Leverage, tuned": (79.38,),
                "QI-AWNS": (78.64,),
            },
        },
    ),
}
