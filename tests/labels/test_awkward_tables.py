"""`classify` on tables that are awkward but ordinary, and what it keeps of them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import confsets as cs
from confsets.labels.novelty import Extent
from tests.labels.data import labelled

pytestmark = pytest.mark.filterwarnings("ignore::confsets.SmallSampleWarning")


def refusals(X, y, n):
    return cs.classify(X[:n], y[:n], X[n:]).summary["refusal_rate"][0]


def amounts(rng, is_fraud):
    amount = np.where(is_fraud, rng.lognormal(6, 1.5, len(is_fraud)), rng.lognormal(0, 0.5, len(is_fraud)))
    return np.column_stack([amount, rng.normal(size=len(is_fraud))])


@pytest.mark.parametrize("frauds", [200, 30])
def test_a_learnt_class_is_not_novel_however_far_apart_its_rows_are(frauds):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % (20_000 // frauds) == 0
    X = amounts(rng, y)
    new = np.vstack([amounts(rng, np.ones(500, bool)), [[1e9, 0], [1, -9999]]])

    def model(rows):
        return rows[:, 0] / (rows[:, 0] + 10)

    stream = cs.conjugate_predict_stream(X, y, fitted=model)
    assert stream.steps["novel"][y][10:].mean() < 0.05
    for result in (cs.classify(X, y, new), cs.classify(X, y, new, fitted=model), stream.predict(new)):
        assert result.steps["novel"][:500].mean() < 0.05
        assert result.steps["novel"][500:].all()


@pytest.mark.parametrize("n", [1000, 3000])
def test_twenty_rows_four_deviations_away_are_told_apart(n):
    found = []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(n + 500, 3))
        y = np.arange(n + 500) < 20
        X[y, 0] += 4
        found.append(refusals(X, y, n))
    assert np.mean(found) < 0.05


def test_such_a_class_is_also_decided_on_and_mostly_rightly():
    rates = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(9000, 3))
        y = np.arange(9000) % 150 == 0
        X[y, 0] += 4
        rates.append(cs.evaluate(cs.classify(X[:3000], y[:3000], X[3000:]), y[3000:]).class_summary.iloc[1])
    assert np.mean([rate["refusal_rate"] for rate in rates]) < 0.35
    assert np.mean([rate["precision"] for rate in rates]) > 0.6


@pytest.mark.parametrize("n", [50, 400, 1700])
@pytest.mark.parametrize("spread", [0.02, 1e-6])
def test_collinear_columns_do_as_well_as_their_difference(n, spread):
    start, gap, idle, noise = np.random.default_rng(0).normal(size=(4, n + 300))
    y = np.abs(gap) + 0.1 * noise > 0.67
    timestamps = 1.7e9 + 1e7 * np.column_stack([start, start + spread * gap, idle])
    given = np.column_stack([start, gap, idle])
    if n > 50:
        timestamps[[3, 8], [0, 1]] = given[[3, 8], [0, 1]] = -9999
    assert refusals(timestamps, y, n) < refusals(given, y, n) + (0.15 if n == 50 else 0.03)


def sites(rng, n, ordered=False, unused=1):
    site = rng.integers(3, size=n)
    names = ["a", "b", "c", *(f"new {number}" for number in range(unused))]
    return pd.DataFrame({"x": rng.normal(size=n), "site": pd.Categorical.from_codes(site, names, ordered)})


@pytest.mark.parametrize(("ordered", "unused"), [(False, 1), (True, 1), (False, 1500)])
def test_a_category_with_no_rows_is_as_unsure_as_the_category_makes_it(ordered, unused):
    X = sites(np.random.default_rng(0), 400, ordered, unused)
    # The site decides the label where x is positive, and makes no difference where it is negative.
    y = (X["x"] > 0) & (X["site"] == "c")
    new = pd.DataFrame({"x": [1.0, -1.5, 1.0], "site": ["new 0", "new 0", "c"]})
    result = cs.classify(X, y, new)
    assert result.steps["novel"].tolist() == [True, True, False]
    assert result.steps["size"].tolist() == [2, 1, 1]
    assert result.sets().equals(result.pvalues > 0.1)

    stream = cs.conjugate_predict_stream(new, [True, False, True], state=cs.learn(X, y))
    assert stream.steps["novel"].tolist() == [True, False, False]
    assert stream.steps["refused"][0]
    assert cs.select(X, y, new).frame.query("novel")["p_value"].tolist() == [1, 1]


def test_thousands_of_levels_take_few_columns_and_hide_no_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=2300), "shop": pd.Categorical(rng.integers(5000, size=2300), range(5000))}
    )
    result = cs.classify(X[:2000], X["x"][:2000] > 0, X[2200:])
    assert result.state.X.shape[1] < 150
    assert result.steps["novel"].tolist() == (~X["shop"][2200:].isin(X["shop"][:2000])).tolist()
    assert result.summary["refusal_rate"][0] < 0.1


def chance(rows):
    return 1 / (1 + np.exp(-np.asarray(rows["x"], float)))


DESIGNS = {
    "small": (40, {}),
    "tuned": (300, {"by_class": False}),
    "large": (1600, {}),
    "knn": (300, {"score": "knn"}),
    "fitted": (300, {"fitted": chance}),
    "subjects": (300, {"subjects": "person"}),
    "weights": (300, {"weights": chance}),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_a_row_gets_one_answer_in_any_order_batch_and_dtype(design):
    n, options = DESIGNS[design]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n + 6).round(1),
            "count": rng.poisson(3, n + 6),
            "code": pd.Categorical(rng.integers(1, 4, n + 6), [1, 2, 3, 4]),
        }
    )
    y = X["x"] + rng.normal(size=n + 6) > 0
    X.loc[n, "code"] = 4
    X.loc[n + 1, "count"] = 9999
    old = X[:n].assign(person=np.arange(n) // 3) if design == "subjects" else X[:n]
    new = X[n:]
    expected = cs.classify(old, y[:n], new, **options)

    order = rng.permutation(n)
    classifier = cs.classify(old.iloc[order], y.iloc[order], **options)
    floats = new.astype(float)
    batches = [new, floats, new.astype(object), floats.convert_dtypes(), pl.DataFrame(floats.to_dict("list"))]
    found = [classifier.predict(batch) for batch in batches]
    for result in found:
        np.testing.assert_allclose(result.pvalues, expected.pvalues, rtol=1e-12)
        assert result.steps["novel"].tolist() == expected.steps["novel"].tolist()
    alone = pd.concat([classifier.predict(new.iloc[row]).pvalues for row in range(6)])
    np.testing.assert_array_equal(alone, found[0].pvalues)


def test_a_classifier_estimates_the_precision_that_coverage_hides():
    rng = np.random.default_rng(0)
    y = rng.random(12_000) < 0.1
    X = 1 / (1 + np.exp(-rng.normal(size=12_000) - 2 * y + 1))
    classifier = cs.classify(X[:6000], y[:6000], alpha=0.05, score="probabilities")
    judged = cs.evaluate(classifier.predict(X[6000:]), y[6000:])
    assert classifier.ranked_summary["n"].sum() == 6000
    # Each rate is of at least 300 rows on either side, so a difference has a standard error under 0.04.
    columns = ["refusal_rate", "precision"]
    np.testing.assert_allclose(classifier.ranked_summary[columns], judged.class_summary[columns], atol=0.1)
    for result, rates in ((classifier, classifier.ranked_summary), (judged, judged.class_summary)):
        assert rates["precision"][1] < 0.75
        assert f"{rates['precision'][1]:.1%}" in repr(result)
    assert classifier.plot().collections[0].get_offsets()[1, 0] == classifier.ranked_summary["precision"][1]
    assert cs.coverage_check(classifier, X[6000:], y[6000:]).equals(cs.coverage_check(judged))
    assert "kept" not in dir(judged)


@pytest.mark.parametrize("score", ["auto", "knn", "forest"])
def test_a_small_classifier_prints_under_any_score(score):
    classifier = cs.classify(*labelled("separated", 40), score=score)
    assert classifier.ranked_summary["precision"].tolist() == [1, 1]
    assert "classifier of 2 classes, learnt from 40 rows" in repr(classifier)


def test_a_fitted_model_is_safe_from_its_owner_and_refused_on_its_own_rows():
    X, y = labelled("continuous", 900)
    model = LogisticRegression(max_iter=500).fit(X[:300], y[:300])
    result = cs.classify(X[300:600], y[300:600], X[600:], fitted=model)
    cs.learn(X[600:], y[600:], state=result.state, fitted=model)
    model.fit(X[:300], 1 - y[:300])
    assert result.predict(X[600:]).pvalues.equals(result.pvalues)
    with pytest.raises(ValueError, match="given once"):
        cs.learn(X[600:], y[600:], state=result.state, fitted=model)
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    for function in (cs.classify, cs.select, cs.learn, cs.conjugate_predict_stream):
        with pytest.raises(ValueError, match="trained on these very rows"):
            function(X, y, fitted=forest)


@pytest.mark.parametrize("options", [{}, {"by_class": False, "rule": "conformal"}, {"subjects": "name"}])
def test_a_fitted_classifier_keeps_no_cell_and_can_do_without_its_rows(options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "account": rng.integers(10**9, size=300) * 1.0})
    X["name"] = [f"customer {number // 2}" for number in range(300)]
    y = X["x"] + rng.normal(size=300) > 0
    X.loc[299, "x"] = 50
    result = cs.classify(X[:250], y[:250], X[250:], fitted=chance, alpha=[0.1, 0.2], **options)
    whole = pickle.dumps(result)
    assert b"customer" not in whole
    assert not any(cell.tobytes() in whole for cell in X[["x", "account"]][:250].to_numpy().ravel())

    saved = pickle.dumps(cs.without_rows(result))
    cells = np.append(X[["x", "account"]].to_numpy(), chance(X)[:-1])
    assert not any(cell.tobytes() in saved for cell in cells)
    opened = pickle.loads(saved)
    assert opened.steps.equals(result.steps)
    assert opened.predict(X[250:]).steps.equals(result.steps)
    assert opened.summary.equals(result.summary)
    assert cs.coverage_check(opened, X[250:], y[250:]).equals(cs.coverage_check(result, X[250:], y[250:]))
    with pytest.raises(ValueError, match="only predicts"):
        cs.learn(X[250:], y[250:], state=opened.state)


def test_what_needs_its_rows_says_why():
    X, y = labelled("continuous", 60)
    with pytest.raises(ValueError, match="pass it to classify as fitted="):
        cs.without_rows(cs.classify(X, y))
    with pytest.raises(ValueError, match="give the rows to classify"):
        cs.without_rows(cs.conjugate_predict_stream(y / 2, y, score="probabilities"))


def test_the_extent_ignores_units_gaps_and_wild_cells():
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, size=(3000, 3))
    X[rng.integers(1000, size=9), rng.integers(3, size=9)] = np.nan
    X[5, 0] = -9999
    X[-3:] = [[-9999, 0, 0], [-5000, 0, 0], [np.nan, 100, 0]]
    far = Extent.of(X[:1000]).is_far(X[1000:])
    assert far[-3:].tolist() == [False, True, True]
    assert far.mean() < 0.005
    moved = X * [1e-200, 3, 1e200] + [0, 1e6, 0]
    np.testing.assert_array_equal(Extent.of(moved[:1000]).is_far(moved[1000:]), far)


def test_a_stream_that_goes_on_from_a_table_learns_new_ground():
    X, y = labelled("continuous", 200)
    state = cs.classify(X, y, score="knn").state
    later = cs.conjugate_predict_stream(np.vstack([X[:20] * 1.01, [[1e5] * 3] * 2]), y[:22], state=state)
    assert later.steps["novel"].tolist() == [False] * 20 + [True, False]
