"""Saved results large enough for every tuning rule to matter, each with its answers for many new points.

`python -m tests.core.saved.large` writes any that are missing. Rewriting one hides a break in the format.
"""

import gzip
import json
import pickle
from functools import partial

import numpy as np
import pandas as pd

import confsets as cs
from confsets.core.record import VERSION
from tests.core.saved.write import FOLDER, accept, class_distance, distance, fit

PLANE, SPACE = ["a", "b"], ["a", "b", "c", "d"]


def table(n, seed):
    """Clustered, skewed, correlated and rounded columns, a category, and three responses."""
    # RandomState, since NumPy promises that its draws never change.
    rng = np.random.RandomState(seed)
    z, side = rng.normal(size=(n, 7)), rng.randint(3, size=n)
    a = z[:, 0] * (0.4 + 0.3 * side) + 3 * side
    columns = {"a": a, "b": np.exp(0.6 * z[:, 1] + 0.1 * a), "c": (z[:, 2] + a).round(1), "d": z[:, 3]}
    response = np.sin(a) + rng.choice([-1, 1], n) * 0.4 * a + (0.2 + 0.1 * side) * z[:, 4]
    return pd.DataFrame(columns).assign(
        y=response,
        spend=np.maximum(a + z[:, 5] - 2, 0),
        kind=pd.Categorical.from_codes(rng.randint(3, size=n), ["u", "v", "w"]),
        label=np.where(z[:, 3] + 0.3 * a + 0.7 * z[:, 6] > 1, "high", "low"),
    )


# Rounded, since the last bit of `exp` depends on the processor, and forests and folds hash their rows.
NEW = table(200, 1).round(10)


def _recipes(n):
    from sklearn.naive_bayes import GaussianNB

    rows = table(n, n)

    def kde(columns=PLANE, **options):
        return partial(cs.kde_prediction_set, rows[columns], **options)

    def scored(score, columns=PLANE, **options):
        return partial(cs.prediction_set, rows[columns], score=score, **options)

    def stream(score, columns=SPACE, **options):
        data = rows[columns], rows["label"]
        return partial(cs.conformal_predict_stream, *data, score=score, alpha=[0.05, 0.2], rng=0, **options)

    def band(columns, response="y", **options):
        return partial(cs.prediction_band, rows[columns], rows[response], **options)

    def intervals(**options):
        columns = [*SPACE, "kind"]
        return partial(cs.prediction_intervals, rows[columns], rows["spend"], NEW[columns], **options)

    mixed = [*SPACE, "kind"]
    return {
        "set_line": kde(["a"], alpha=[0.1, 0.5]),
        "set_plane": kde(),
        "set_space": kde(SPACE, rng=3),
        "set_volume": kde(bandwidth="volume"),
        "set_likelihood": kde(["b"], bandwidth="likelihood"),
        "set_matrix": kde(bandwidth=[[0.3, 0.1], [0.1, 0.2]]),
        "set_matrix_split": kde(bandwidth=[[0.3, 0.1], [0.1, 0.2]], method="split"),
        "set_epanechnikov": kde(["a"], kernel="epanechnikov"),
        **{f"set_{method}": kde(method=method) for method in ("split", "outer", "inner", "plugin")},
        "set_tolerance": kde(["b"], confidence=0.9, bounds=(0, None)),
        **{f"set_{name}": scored(name) for name in ("mean", "knn", "mixture", "kmeans")},
        **{f"set_{name}_split": scored(name, method="split") for name in ("mean", "knn")},
        "set_mixture_space": scored("mixture", SPACE),
        "set_curves": scored("pseudo_density", SPACE),
        "set_curves_split": scored("pseudo_density", SPACE, method="split"),
        "set_function": scored(distance, SPACE),
        "set_fitted": scored(cs.scores.fitted(fit), SPACE),
        "stream_knn_online": stream("knn", mixed, by_class=True),
        "stream_ridge_online": stream("ridge", mixed),
        "stream_knn_whole": stream("knn", scale="all", smooth=True),
        "stream_knn": stream("knn", scale=None, smooth=True),
        "stream_ridge": stream("ridge", scale=None),
        "stream_forest": stream(cs.scores.forest(10), mixed),
        "stream_function": stream(class_distance, scale=None),
        "stream_acceptance": stream(["knn", cs.scores.conjugate()], acceptance=accept, scale=None),
        "state_online": partial(cs.learn, rows[mixed], rows["label"]),
        "state_estimator": partial(
            cs.learn, rows[SPACE], rows["label"], score=cs.scores.estimator(GaussianNB(), folds=2)
        ),
        "drift_online": partial(cs.drift_check, rows[SPACE], rng=0),
        "drift_labelled": partial(cs.drift_check, rows[SPACE], rows["label"], scale=None, rng=0),
        "band_local": band(["a"], alpha=[0.1, 0.3]),
        "band_cells": band(PLANE, cells=4),
        "band_atom": band(["a"], "spend"),
        "band_flat": band(["a"], trend=False),
        "band_marginal": band(["a"], method="marginal"),
        "intervals_lasso": intervals(alpha=[0.1, 0.3]),
        "stream_auto": stream("auto", mixed),
        "regression_line": partial(cs.regression_set, rows[mixed], rows["y"]),
        "regression_plane": partial(cs.regression_set, rows[mixed], rows[["y", "spend"]]),
    }


def _awkward_recipes():
    """Defaults on wild cells, heaps, categories and designs, whose rules the others never reach."""
    rows = table(900, 5)
    rows = rows.assign(d=rows["d"].mask(rows.index % 90 == 0, -9999.0))
    few, many, mixed = rows[:45], table(4000, 6), [*SPACE, "kind"]
    subjects = np.arange(900) // 6
    kde, regression, intervals = cs.kde_prediction_set, cs.regression_set, cs.prediction_intervals
    on_spend = rows[mixed], rows["spend"], NEW[mixed]
    return {
        "set_wild-900": partial(kde, rows[SPACE]),
        "set_heaped-900": partial(kde, rows[["c", "spend"]]),
        "set_bounded-900": partial(kde, rows[["b"]], bounds=(0, None)),
        "set_subjects-900": partial(kde, rows[PLANE], subjects=subjects),
        "set_line-45": partial(kde, few[["b"]]),
        "set_plane-45": partial(kde, few[PLANE]),
        "set_wild-45": partial(kde, few[SPACE]),
        "set_diagonal-45": partial(kde, few[PLANE], bandwidth="diagonal"),
        "set_plane-15": partial(kde, rows[PLANE][:15]),
        "regression_line_trees-4000": partial(regression, many[mixed], many["y"]),
        "regression_line_wild-900": partial(regression, rows[mixed], rows["y"], by="kind"),
        "regression_line_subjects-900": partial(regression, rows[mixed], rows["y"], subjects=subjects),
        "regression_line_weights-900": partial(regression, rows[mixed], rows["y"], weights=tilt),
        "regression_line_fitted-900": partial(regression, rows[mixed], rows["y"], fitted=wave),
        "regression_line-45": partial(regression, few[mixed], few["y"]),
        "regression_plane_trees-4000": partial(regression, many[mixed], many[["y", "spend"]]),
        "regression_space-900": partial(regression, rows[["a", "kind"]], rows[["y", "spend", "b"]]),
        "regression_atom-4000": partial(regression, many[mixed], many["spend"]),
        "predicted_auto-4000": partial(intervals, many[mixed], many["spend"], model="auto"),
        "predicted_lasso-900": partial(intervals, *on_spend, model="lasso"),
        "predicted_fitted-900": partial(intervals, *on_spend, fitted=wave),
        "classified_auto-4000": partial(cs.classify, many[mixed], many["label"], NEW[mixed]),
        "classified_wild-900": partial(cs.classify, rows[mixed], rows["label"], NEW[mixed]),
        "classified_weights-900": partial(cs.classify, rows[mixed], rows["label"], NEW[mixed], weights=tilt),
        "forecast_levels-900": partial(cs.forecast_intervals, rows["y"], alpha=[0.05, 0.2]),
    }


def wave(X):
    return np.sin(X["a"].to_numpy())


def tilt(X):
    return np.exp(0.1 * X["a"].to_numpy())


def recipes():
    found = {f"{name}-{n}": recipe for n in (250, 900) for name, recipe in _recipes(n).items()}
    # Above these sizes pilots reach their caps, and bands have many cells.
    many, largest = _recipes(9000), ("set_plane", "set_mixture", "band_local", "stream_auto")
    return found | {f"{name}-9000": many[name] for name in largest} | _awkward_recipes()


def answers(name, result):
    kind = name.partition("_")[0]
    found = {
        "set": _of_set,
        "band": _of_band,
        "intervals": _of_intervals,
        "regression": _of_regression,
        "predicted": _of_predicted,
        "classified": _of_classified,
        "forecast": _of_forecast,
        "drift": _of_drift,
    }.get(kind, _of_stream)(name, result)
    return {key: np.ravel(np.asarray(part, dtype=float)).tolist() for key, part in found.items()}


def _of_set(name, result):
    new = NEW[result.pilot.columns]
    found = {"pvalues": result.pvalues(new), "pilot": result.pilot.index, "tuning": result.tuning}
    if result.bandwidth is not None:
        found["bandwidth"] = result.bandwidth
    if new.shape[1] == 1:
        found["regions"] = result.regions
    if result.ellipsoids is not None:
        found["ellipsoids"] = result.ellipsoids.select_dtypes("number")
    if result.curve_pvalues is not None:
        found["curves"] = result.curve_pvalues
    return found


def _of_band(name, result):
    x, y = NEW[PLANE if "cells" in name else ["a"]], NEW["spend" if "atom" in name else "y"]
    found = {"pvalues": result.pvalues(x, y), "pieces": result.predict(x[:40]), "pilot": result.pilot.index}
    return found if "marginal" in name else found | {"cell": result.cell(x)}


def _of_intervals(name, result):
    coefficients = result.coefficients.get("coefficient", [])
    found = {"intervals": result.intervals, "pilot": result.pilot, "coefficients": coefficients}
    return found | {"tuning": result.tuning, "contains": result.contains(NEW["spend"], alpha=0.1)}


def _of_regression(name, result):
    responses = {"line": "y", "atom": "spend", "plane": ["y", "spend"], "space": ["y", "spend", "b"]}
    y = next(NEW[columns] for shape, columns in responses.items() if shape in name)
    return {"pvalues": result.pvalues(NEW, y), "volume": result.volume(NEW[:20])}


def _of_predicted(name, result):
    return {"intervals": result.predict(NEW)[["fit", "lower", "upper"]]}


def _of_classified(name, result):
    later = cs.conjugate_predict_stream(NEW, state=result.state)
    return {"pvalues": result.pvalues, "continued": later.pvalues}


def _of_forecast(name, result):
    later = cs.forecast_intervals(NEW["y"], state=result.state)
    return {"steps": result.intervals[["lower", "upper"]], "continued": later.intervals[["lower", "upper"]]}


def _of_stream(name, result):
    found, has_pvalues = {}, "acceptance" not in name
    if name.startswith("stream"):
        found |= {"sets": result.sets(0.2), "rates": result.summary[["error_rate", "refusal_rate"]]}
        found |= {"pvalues": result.pvalues} if has_pvalues else {}
    if "whole" not in name:  # scale="all" cannot be continued
        new = NEW[: 20 if "estimator" in name or "function" in name else 100]
        later = cs.conformal_predict_stream(new, new["label"], state=getattr(result, "state", result))
        found["continued"] = later.pvalues if has_pvalues else later.sets(0.2)
    return found


def _of_drift(name, result):
    labels = NEW["label"] if "labelled" in name else None
    later = cs.drift_check(NEW[SPACE], labels, state=result.state)
    return {"steps": result.steps[["p_value"]], "continued": later.steps["p_value"]}


def load(path):
    """A stored result and its stored answers."""
    saved, expected = pickle.loads(gzip.decompress(path.read_bytes()))
    return pickle.loads(saved), json.loads(expected)


def write():
    for name, recipe in recipes().items():
        path = FOLDER / f"v{VERSION}" / "large" / f"{name}.gz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            result = recipe()
            pair = pickle.dumps(result, protocol=5), json.dumps(answers(name, result))
            path.write_bytes(gzip.compress(pickle.dumps(pair, protocol=5), mtime=0))


if __name__ == "__main__":
    from tests.core.saved import large as module  # so that the functions are not pickled as __main__'s

    module.write()
