"""Small saved results of each kind, which every later version must open and answer alike.

`python -m tests.core.saved.write` writes any that are missing. Rewriting one hides a break in the format.
"""

import json
import operator
import pickle
import re
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import confsets as cs
from confsets.core.record import VERSION

FOLDER = Path(__file__).parent
_rng = np.random.default_rng(0)
ROWS = pd.DataFrame(_rng.normal(size=(44, 2)).round(2), columns=["a", "é"], index=np.arange(44)[::-1] * 3)
LABELS = pd.Series(np.where(ROWS["a"] + _rng.normal(size=44) > 0, "high", "low"))
FEATURES = ROWS.assign(kind=pd.Categorical(["u", "v"] * 22))
OLD, NEW = slice(40), slice(40, None)


def distance(points):
    return np.abs(points - np.median(points, axis=0)).sum(axis=1)


def fit(pilot):
    return lambda points: np.abs(points - pilot.mean(axis=0)).sum(axis=1)


def class_distance(X, y):
    return np.column_stack([np.abs(X - X[y == c].sum(axis=0) / len(X)).sum(axis=1) for c in range(2)])


def chance(X):
    return 1 / (1 + np.exp(2 * X["a"].to_numpy()))


def accept(vectors, alpha):
    return 2 * (vectors[:, 0] > vectors[:, 1])


def many_labelled(n):
    """Sharp, additive steps, so that the default score keeps its trees."""
    a, other = np.random.default_rng(2).normal(size=(2, n)).round(2)
    X = pd.DataFrame({"a": a, "é": other, "kind": pd.Categorical(["u", "v"] * (n // 2))})
    return X, np.where((a > 0.3) | (other > 1), "high", "low")


def branches(both):
    """Rows with a curve, two branches and an atom, so that a regression set keeps every stage."""
    a, other, noise = np.random.default_rng(1).normal(size=(3, 400)).round(2)
    X = pd.DataFrame({"a": a, "é": other, "kind": pd.Categorical(["u", "v"] * 200)})
    y = 3 * np.abs(a) + 2 * np.sign(noise) * (other > 0) + noise / 4
    return X, np.column_stack([y, noise]) if both else y.clip(0)


def skewed(n, levels=2):
    """A positive response whose spread grows, on a curve in `a`."""
    rng = np.random.default_rng(3)
    kind = pd.Categorical(np.resize(["u", "v", *map(str, range(levels - 2))], n))
    X = pd.DataFrame({"a": rng.normal(size=n).round(2), "kind": kind})
    return X, np.exp(np.sin(X["a"]) + rng.normal(size=levels)[kind.codes]) + rng.gamma(1, 1 + X["a"].abs())


def awkward(n):
    """Two nearly equal columns, a few codes, and a product."""
    a, other, noise = np.random.default_rng(4).normal(size=(3, n))
    X = pd.DataFrame({"a": a, "é": other, "twin": other + 0.01 * noise})
    y = np.sin(2 * a) + a * other + noise + 0.3 * np.roll(noise, 1)
    X.loc[:8, "a"] = -9999
    return X, y


def growth(X):
    return np.exp(np.asarray(X["a"]))


def two_ends(X):
    return growth(X)[:, None] * [0.5, 2]


SHIFT = np.array([0.5])


def shifted(X):
    """It reads a global array, of which a result takes a copy."""
    return np.asarray(X["a"]) + SHIFT


def slope_model(X, y):
    return partial(along_line, float(np.mean(np.asarray(X["a"]) * np.asarray(y))))


def along_line(slope, X):
    return slope * np.asarray(X["a"])


def of_version_3():
    rows, x, y = ROWS[OLD], ROWS["a"][OLD], ROWS["é"][OLD]
    many, labels = many_labelled(200)
    X, positive = skewed(500)
    twins, response = awkward(600)
    series = rows.set_axis(pd.date_range("2020", periods=len(rows)))
    return {
        "set_large": cs.prediction_set(many[["a", "é"]], method="split"),
        "set_period": cs.prediction_set(rows, period={"a": 8}),
        "set_rowless": cs.without_rows(
            cs.prediction_set(
                many[["a", "é"]], period={"a": 8}, serial=True, bounds=shapely.box(-4, -9, 4, 9)
            )
        ),
        "limits": cs.prediction_intervals(X, positive),
        "limits_rowless": cs.without_rows(cs.prediction_intervals(X, positive, side="upper", confidence=0.9)),
        "limits_levels": cs.prediction_intervals(*skewed(1000, levels=310)),
        "limits_awkward": cs.prediction_intervals(twins, response),
        "limits_quantiles": cs.prediction_intervals(X[:99], positive[:99], fitted=two_ends),
        "limits_folds": cs.prediction_intervals(rows[["a"]], y, model=slope_model, method="cv+"),
        "regression_fitted": cs.regression_set(X[:30], positive[:30], fitted=growth),
        "regression_lambda": cs.regression_set(x.to_frame(), y, fitted=shifted),
        "selection": cs.select(many, labels, FEATURES, fdr=0.3),
        "classifier": cs.classify(twins[9:109], np.where(response[9:109] > 0, "high", "low")),
        "horizons": cs.forecast_intervals(series, horizon=3, alpha=[0.1, 0.3]),
    }


@cache
def results():
    from sklearn.naive_bayes import GaussianNB
    from sklearn.svm import OneClassSVM

    def stream(**options):
        return cs.conformal_predict_stream(FEATURES[OLD], LABELS[OLD], alpha=[0.1, 0.3], rng=0, **options)

    rows, x, y = ROWS[OLD], ROWS["a"][OLD], ROWS["é"][OLD]
    points = {"kde": "kde", "mean": "mean", "knn": "knn", "mixture": "mixture", "kmeans": "kmeans"}
    points |= {"pseudo_density": "pseudo_density", "function": distance, "fitted": cs.scores.fitted(fit)}
    labels = {"knn": "knn", "forest": cs.scores.forest(5), "ridge": "ridge", "function": class_distance}
    families = {name: getattr(cs.distributions, name) for name in cs.distributions.__all__}
    return {
        **of_version_3(),
        **{f"set_{name}": cs.prediction_set(rows, score=score) for name, score in points.items()},
        **{f"stream_{name}": stream(score=score, smooth=True) for name, score in labels.items()},
        "set_subjects": cs.kde_prediction_set(
            rows, alpha=0.2, subjects=np.arange(40) // 2, nan_policy="omit"
        ),
        "grouped": cs.kde_prediction_set(FEATURES[OLD], alpha=0.2, by="kind"),
        "set_tails": cs.prediction_set(x, score="tails"),
        "set_warped": cs.kde_prediction_set(np.exp(rows), bounds=(0, None)),
        "set_curve_rule": cs.prediction_set(rows[:18], score="pseudo_density"),
        "tolerance_region": cs.kde_prediction_set(x, alpha=0.2, confidence=0.8, bounds=(-9, None)),
        "stream_acceptance": stream(score=["knn", cs.scores.conjugate()], acceptance=accept),
        "stream_adapting": stream(fitted=chance, adapt=True, by_class=True, nan_policy="omit"),
        "classified": cs.classify(rows, LABELS[OLD], ROWS[NEW], alpha=0.3, subjects=np.arange(40) // 2),
        "state": cs.learn(FEATURES[OLD], LABELS[OLD]),
        "state_tuned": cs.learn(*many_labelled(130)),
        "state_model": cs.learn(*many_labelled(1540)),
        "set_detector": cs.prediction_set(rows, score=OneClassSVM()),
        "estimator": cs.scores.estimator(GaussianNB(), folds=2),
        "drift": cs.drift_check(rows, rng=0),
        "drift_alarm": cs.drift_check(rows.cumsum(), alpha=0.2, rng=0),
        "forecast": cs.forecast_intervals(y, alpha=[0.1, 0.3]),
        "band": cs.prediction_band(x, y),
        "band_marginal": cs.prediction_band(x, y, method="marginal"),
        "intervals": cs.prediction_intervals(x, y, ROWS["a"][NEW]),
        "intervals_fitted": cs.prediction_intervals(x, y, ROWS["a"][NEW], fitted=operator.neg),
        "regression": cs.regression_set(*branches(False), by="kind"),
        "regression_two": cs.regression_set(*branches(True), bounds=(-9, None)),
        "regression_few": cs.regression_set(x[:11], y[:11]),
        "row": cs.regression_set(FEATURES[OLD][["kind"]], ROWS[OLD]).at(FEATURES[:1]),
        "oracle": cs.oracle_set(cs.distributions.bimodal),
        "study": cs.coverage_study({"kde": cs.kde_prediction_set}, cs.distributions.bimodal, n=20, repeats=2),
        "distributions": families | {"gaussian_mixture": cs.distributions.gaussian_mixture([[0, 1], [2, 3]])},
    }


def answers(name, result):
    """Numbers that need the saved rows, options and seeds, and a fit rebuilt from them."""
    match name.partition("_")[0]:
        case "set":
            found = [result.pvalues(ROWS[NEW]), result.pilot.index]
        case "grouped":
            found = [result.pvalues(FEATURES[NEW]), result.pilot.index]
        case "tolerance" | "oracle":
            found = [result.regions]
        case "stream" | "state":
            state = getattr(result, "state", result)
            later = cs.conformal_predict_stream(FEATURES[NEW], LABELS[NEW], state=state)
            found = [r.steps.select_dtypes("number") for r in (later, result) if hasattr(r, "steps")]
        case "classified":
            found = [result.pvalues, cs.conjugate_predict_stream(ROWS, state=result.state).pvalues]
        case "estimator":
            found = [cs.classify(ROWS[OLD], LABELS[OLD], ROWS[NEW], score=result, alpha=0.2).pvalues]
        case "forecast":
            found = [
                result.summary.drop(columns="horizon"),
                cs.forecast_intervals(ROWS["é"][NEW], state=result.state)
                .intervals.drop(columns="horizon")
                .astype(float),
            ]
        case "drift":
            found = [cs.drift_check(ROWS[NEW], state=result.state).steps]
        case "band":
            found = [result.pvalues(ROWS["a"][NEW], ROWS["é"][NEW])]
        case "intervals":
            found = [result.intervals]
        case "regression":
            found = [result.predict(FEATURES[NEW]).select_dtypes("number"), result.summary["volume"]]
        case "limits":
            found = [result.predict(FEATURES[NEW].assign(twin=ROWS["é"])).select_dtypes("number")]
        case "selection":
            found = [result.predict(FEATURES[OLD]).frame["p_value"]]
        case "classifier":
            found = [result.predict(ROWS[NEW].assign(twin=ROWS["é"])).pvalues]
        case "horizons":
            later = ROWS[NEW].set_axis(pd.date_range("2020-02-10", periods=4))
            found = [
                r.ahead[["lower", "upper"]]
                for r in (result, cs.forecast_intervals(later, state=result.state))
            ]
        case "row":
            found = [result.pvalues(ROWS[NEW]), result.summary]
        case "study":
            found = [result.draws.drop(columns="method")]
        case "distributions":
            found = [family.logpdf(np.ones(family.d)) for family in result.values()]
    return np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in found]).tolist()


def frozen_constants():
    """Every constant of every frozen.py, as text."""
    package = Path(cs.__file__).parent
    constants = {}
    for path in sorted(package.rglob("frozen.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for key, value in vars(import_module(name)).items():
            if key.isupper():
                constants[f"{name}.{key}"] = re.sub(
                    r"\d+\.\d+", _rounded, repr(np.asarray(value, object).tolist())
                )
    return constants


def _rounded(number):
    """A power's last bit may differ between machines."""
    return f"{float(number[0]):.10g}"


def write():
    pinned = FOLDER / "frozen.json"
    released = json.loads(pinned.read_text()) if pinned.exists() else {}
    pinned.write_text(json.dumps(frozen_constants() | released, indent=0) + "\n")
    for name, result in results().items():
        path = FOLDER / f"v{VERSION}" / f"{name}.pickle"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(pickle.dumps(result, protocol=5))
            path.with_suffix(".json").write_text(json.dumps(answers(name, result)) + "\n")


if __name__ == "__main__":
    from tests.core.saved import write as module  # so that the functions are not pickled as __main__'s

    module.write()
