"""Comparing detectors on labelled captures, split by origin and scored by the pipeline that `detect` runs."""

from wardwatch.evaluation.captures.bench import evaluate_captures

__all__ = ["evaluate_captures"]
