"""Each measure's name and wording."""

from typing import Literal, NamedTuple


class Measure(NamedTuple):
    title: str
    meaning: str
    better: Literal["higher", "lower"] = "higher"


_MACRO = "of the attack class; with more classes, the mean over those in the test rows"

MEASURES = {
    "accuracy": Measure(
        "Accuracy", "the share of rows given their own class; Wilson's interval takes rows as independent"
    ),
    "accuracy_resampled": Measure("Accuracy, resampled", "the same, with an interval that allows for dependent rows"),
    "balanced_accuracy": Measure("Balanced accuracy", "the mean of the classes' recalls"),
    "precision": Measure("Precision", _MACRO),
    "recall": Measure("Recall", _MACRO),
    "f1": Measure("F1", _MACRO),
    "specificity": Measure("Specificity", "the share of benign rows left alone"),
    "false_positive_rate": Measure("FPR", "the share of benign rows that raise an alert", "lower"),
    "mcc": Measure("MCC", "Matthews' correlation coefficient"),
    "reward": Measure("Reward", "a row: +2 a hit, +1 a quiet benign row, -3 a miss, -1 a false alarm"),
    "roc_auc": Measure("ROC-AUC", "of any attack against benign"),
    "pr_auc": Measure("PR-AUC", "average precision, of any attack against benign"),
    "log_loss": Measure("Log loss", "in nats", "lower"),
    "focal_loss": Measure("Focal loss", "with gamma 2 and no class weight", "lower"),
    "attacks_caught": Measure("Attacks caught", "the share of attacks with at least one alert"),
    "seconds_to_alert": Measure("Seconds to alert", "the mean wait for a caught attack's first alert", "lower"),
    "rows_to_alert": Measure("Rows to alert", "the mean wait for a caught attack's first alert", "lower"),
    "false_per_device_day": Measure("False a device-day", "false incidents for each day of each device", "lower"),
    "false_per_1000_rows": Measure("False a 1,000 rows", "false incidents for each 1,000 benign rows", "lower"),
}
