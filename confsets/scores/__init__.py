"""Nonconformity scores: larger is stranger. Pass one, or its name, as `score=`."""

from confsets.scores.labels.auto.epochs import auto
from confsets.scores.labels.conjugate import conjugate
from confsets.scores.labels.estimator import estimator
from confsets.scores.labels.forest.out_of_bag import forest
from confsets.scores.labels.ridge.margin import ridge
from confsets.scores.nearest import knn
from confsets.scores.points.clusters import kmeans, mixture
from confsets.scores.points.curves.pseudo_density import pseudo_density
from confsets.scores.points.kde import kde
from confsets.scores.points.mean import mean
from confsets.scores.points.tails import tails
from confsets.scores.points.user import fitted

__all__ = [
    "auto",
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
    "tails",
]
