"""Saeed and others (2025): six classifiers on CICIoMT2024, and C4.5 under a DQN on each data set."""

from wardwatch.evaluation.papers.hybrid.document import reproduce

__all__ = ["reproduce"]
