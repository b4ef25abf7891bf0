"""The study of Tarish and others (2026): Nyström kernel detectors and four ways to choose their landmarks."""

from wardwatch.evaluation.papers.nystrom.report import reproduce

__all__ = ["reproduce"]
