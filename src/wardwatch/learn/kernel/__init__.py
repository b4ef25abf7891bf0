"""Kernel models: `inputs`, `landmarks`, feature `maps` and linear `heads`, put together in `fitting`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wardwatch.learn.kernel.settings import KernelSettings

if TYPE_CHECKING:
    from wardwatch.learn.kernel.classifier import NystromClassifier
    from wardwatch.learn.kernel.fitting import fit_kernel
    from wardwatch.learn.kernel.transformer import NystromTransformer

# These are imported on first use, so that the settings can be had without scikit-learn.
_HOMES = {"NystromClassifier": "classifier", "NystromTransformer": "transformer", "fit_kernel": "fitting"}
__all__ = ["KernelSettings", "NystromClassifier", "NystromTransformer", "fit_kernel"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
