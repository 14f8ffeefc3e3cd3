"""The same table gives the same answer, however its rows are sorted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import confsets as cs
from confsets.sklearn import ConformalClassifier, ConformalOutlierDetector, ConformalRegressor

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")


def table(n, seed):
    """Skewed and rounded, so that rows tie in their covariates, and some in every column."""
    rng = np.random.default_rng(seed)
    a = rng.lognormal(0, 0.5, n).round(1)
    b = rng.poisson(3 * a).astype(float)
    kind = pd.Categorical(rng.choice(["u", "v"], n))
    y = (2 * a + (kind == "u") + rng.normal(0, a / 2)).round(1)
    label = np.where(y + rng.normal(size=n) > 3, "high", "low")
    return pd.DataFrame(
        {"a": a, "b": b, "kind": kind, "y": y, "label": label, "who": rng.integers(n // 2, size=n)}
    )


NEW = table(12, 1)
POINTS = ["a", "b"]
X = ["a", "b", "kind"]


def a_set(**options):
    def answer(t):
        keys = [options[key] for key in ("by", "subjects") if key in options]
        s = cs.prediction_set(t[POINTS + keys], **options)
        return np.append(s.pvalues(NEW), s.summary["volume"])

    return answer


def intervals(columns=X, **options):
    def answer(t):
        given = {key: t[value] if key == "subjects" else value for key, value in options.items()}
        return cs.prediction_intervals(t[columns], t["y"], **given).predict(NEW)[["fit", "lower", "upper"]]

    return answer


def classes(**options):
    def answer(t):
        given = {key: t[value] if key == "subjects" else value for key, value in options.items()}
        return cs.classify(t[X], t["label"], NEW, **given).pvalues

    return answer


ANSWERS = {
    "set": a_set(),
    "set, split": a_set(method="split"),
    "set, tolerance": a_set(confidence=0.5),
    "set, groups": a_set(by="kind", score="mean"),
    "set, subjects": a_set(subjects="who"),
    "set, period": a_set(period={"b": 12}, score="mean"),
    "set, one bandwidth": a_set(score=cs.scores.kde("diagonal")),
    "set, outer": a_set(method="outer"),
    **{f"set, {score}": a_set(score=score) for score in ("knn", "mixture", "kmeans", "pseudo_density")},
    "p-values": lambda t: cs.conformal_pvalues(t[POINTS], NEW)["p_value"],
    "p-values, categories": lambda t: cs.conformal_pvalues(t[X], NEW)["p_value"],
    "p-values, one table": lambda t: np.sort(cs.conformal_pvalues(t[POINTS])["p_value"]),
    "anomalies": lambda t: cs.detect_anomalies(t[X], NEW)["p_value"],
    "explain": lambda t: cs.prediction_set(t[POINTS]).explain(NEW[:2])[["p_alone", "p_without"]],
    "intervals": intervals(),
    "intervals, lasso": intervals(model="lasso"),
    "intervals, own model": intervals(POINTS, model=DecisionTreeRegressor(max_depth=3)),
    "intervals, cv+": intervals(POINTS, model=LinearRegression(), method="cv+"),
    "intervals, fitted": intervals(POINTS, fitted=lambda X: 2 * np.asarray(X)[:, 0]),
    "intervals, groups": intervals(by="kind"),
    "intervals, subjects": intervals(subjects="who"),
    "intervals, weights": intervals(weights=lambda X: X["a"]),
    "quantiles": lambda t: cs.prediction_intervals(t[["a"]], t["y"]).quantiles(NEW, [0.1, 0.5])["value"],
    "regression set": lambda t: cs.regression_set(t[X], t["y"]).pvalues(NEW, NEW["y"]),
    "two responses": lambda t: cs.regression_set(t[["a"]], t[["y", "b"]]).pvalues(NEW, NEW[["y", "b"]]),
    "band": lambda t: cs.prediction_band(t[["a"]], t["y"]).pvalues(NEW, NEW["y"]),
    "classify": classes(),
    "classify, knn": classes(score="knn"),
    "classify, subjects": classes(subjects="who"),
    "select": lambda t: cs.select(t[X], t["label"], NEW, fdr=0.3).frame["p_value"],
    "classifier": lambda t: (
        ConformalClassifier(LogisticRegression())
        .fit(t[POINTS], t["label"])
        .predict_result(NEW[POINTS])
        .pvalues
    ),
    "regressor": lambda t: ConformalRegressor().fit(t[POINTS], t["y"]).predict_interval(NEW[POINTS]),
    "detector": lambda t: ConformalOutlierDetector().fit(t[POINTS]).score_samples(NEW[POINTS]),
}


@pytest.mark.parametrize(
    "options",
    [
        {"score": "mean"},
        {"score": "knn"},
        {"score": cs.scores.kde("diagonal")},
        {"score": "kde", "method": "outer"},
    ],
)
def test_a_sampled_volume_does_not_depend_on_the_order(options):
    rows = np.random.default_rng(0).lognormal(size=(400, 3))
    first, second = (cs.prediction_set(data, **options).summary["volume"] for data in (rows, rows[::-1]))
    np.testing.assert_allclose(first, second, rtol=1e-7)


@pytest.mark.parametrize("n", [40, 500])
@pytest.mark.parametrize("name", ANSWERS)
def test_shuffling_the_rows_changes_nothing(name, n):
    rows = table(n, 0)
    in_order = np.asarray(ANSWERS[name](rows.sort_values("y", ignore_index=True)), float)
    shuffled = np.asarray(ANSWERS[name](rows.sample(frac=1, random_state=0)), float)
    assert len(np.unique(in_order)) > 1
    np.testing.assert_allclose(shuffled, in_order, rtol=1e-7)
