"""The number of clusters whose conformal set is smallest."""

import math

import numpy as np
import pandas as pd

from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats
from confsets.core.progress import progress_bar
from confsets.scores.points.clusters.ellipsoids import Ellipsoids
from confsets.scores.points.clusters.fits import KMeans

MOST_CLUSTERS = 30
_FOLDS = 4
_DRAWS = 200
# Volumes level off while clusters are still merged, so the search outlasts a long plateau.
_PATIENCE = 8


def smallest_count(
    fitter: KMeans, columns: Floats, step: Floats, name: str, log_unit: float, rng: np.random.Generator
) -> tuple[Ellipsoids, pd.DataFrame]:
    """The chosen fit and the volumes tried. `log_unit` is the log volume of a standardised unit cube."""
    d, m = columns.shape
    fold = rng.permutation(m) % _FOLDS
    # Held-out rows are spread over their recording step, or rounded data would get a comb of slivers.
    blurred = columns + step[:, None] * rng.uniform(-0.5, 0.5, (d, m))
    splits = [(columns.compress(fold != f, 1), blurred.compress(fold == f, 1)) for f in range(min(_FOLDS, m))]
    ball = rng.normal(size=(d, _DRAWS))
    ball *= ((np.arange(_DRAWS) + 0.5) / _DRAWS) ** (1 / d) / np.linalg.norm(ball, axis=0)
    log_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    models = {}

    def log_volume(k: int) -> float:
        model = models[k] = fitter.fit(k)
        # Rows lie too close to a fit that has seen them, the more so the more clusters it has.
        held_out = np.concatenate(
            [fitter.refit(model, seen).column_scores(unseen) for seen, unseen in splits]
        )
        # One order statistic is noisy, so the threshold is the mean of those for levels around 0.1.
        threshold = np.sort(held_out)[int(0.85 * m) : math.ceil(0.95 * m)].mean()
        advance(1)
        return model.log_volume(threshold, ball) + log_ball + log_unit

    counts = range(1, min(MOST_CLUSTERS, max(1, m // fitter.rows_a_cluster())) + 1)
    # A further cluster must gain more than chance would give it.
    tolerance = 0.02 + 1.5 * math.sqrt(d / m)
    with progress_bar(len(counts), "fit") as advance:
        count, tuning = smallest(name, counts, log_volume, tolerance=tolerance, patience=_PATIENCE)
    return models[count], tuning
