"""Nonconformity scores: larger is stranger. Pass one, or its name, as `score=`."""

from confsets.scores._fitted import fitted
from confsets.scores._kde import kde
from confsets.scores._kmeans import kmeans
from confsets.scores._knn import knn
from confsets.scores._mean import mean
from confsets.scores._mixture import mixture
from confsets.scores._pseudo_density import pseudo_density
from confsets.scores.labels.conjugate import conjugate
from confsets.scores.labels.estimator import estimator
from confsets.scores.labels.forest.score import forest
from confsets.scores.labels.ridge import ridge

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
