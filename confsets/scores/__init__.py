"""Nonconformity scores: larger is stranger. Pass one, or its name, as `score=`."""

from importlib import import_module
from typing import Any

__all__ = [
    "conjugate",
    "estimator",
    "fitted",
    "forest",
    "kde",
    "kmeans",
    "knn",
    "mean",
    "mixture",
    "pseudo_density",
    "ridge",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"confsets.scores._{name}"), name)
    raise AttributeError(f"module 'confsets.scores' has no attribute {name!r}")
