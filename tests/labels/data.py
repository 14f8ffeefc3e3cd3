"""Labelled rows of the kinds that break rank code."""

from functools import partial

import numpy as np

import confsets as cs

RULES = {"conjugate": cs.conjugate_predict_stream, "conformal": cs.conformal_predict_stream}
# For tests that know which rows knn ranks, or compare it with its textbook twin.
KNN = {rule: partial(predict, score="knn") for rule, predict in RULES.items()}
SHAPES = ("continuous", "tied", "heavy-tailed", "far", "separated", "duplicates")


def labelled(shape, n, d=3, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    shares = np.arange(classes, 0, -1) ** 1.5
    y = rng.choice(classes, size=n, p=shares / shares.sum())
    noise = rng.standard_t(1.5, size=(n, d)) if shape == "heavy-tailed" else rng.normal(size=(n, d))
    X = noise + y[:, None] * (20 if shape == "separated" else 0.8)
    if shape == "tied":
        return X.round(), y
    if shape == "duplicates":
        return (X > 0.5).astype(float), y
    return X * 10.0 ** (np.arange(d) % 3) + (1e8 if shape == "far" else 0), y
