"""One-sided limits, centiles, tolerance limits and the ends that a response can take."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm
from sklearn.linear_model import LinearRegression

import confsets as cs
from confsets.regression import curves
from confsets.sklearn import ConformalRegressor
from tests import naive_regression
from tests.holding_out import pilot_of_first_rows
from tests.regression.data import covered, swaps

SIDES = ("both", "upper", "lower")


def growth(n, seed=0):
    """A lognormal level whose centre and spread rise with age."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(20, 80, n), "sex": pd.Categorical(rng.choice(["F", "M"], n))})
    return X, pd.Series(true_centile(X, rng.random(n)), name="level")


def true_centile(X, q):
    return np.exp(X["age"] / 50 + 0.3 * (X["sex"] == "M") + (0.2 + X["age"] / 300) * norm.ppf(q)).to_numpy()


@pytest.fixture(scope="module")
def reference():
    return cs.prediction_intervals(*growth(4000), alpha=0.05)


def test_centiles_are_near_the_truth_and_tails_are_equal(reference):
    X, y = growth(8000, 1)
    for q, part in reference.quantiles(X, [0.025, 0.5, 0.975]).groupby("q"):
        assert np.abs(np.log(part["value"] / true_centile(X, q))).mean() < 0.06
    check = cs.coverage_check(reference, X, y)
    np.testing.assert_allclose(check[["below", "above"]], 0.025, atol=0.011)
    lower = reference.predict({"age": [25, 45, 65, 79], "sex": ["F"] * 4})["lower"]
    assert lower.is_monotonic_increasing


def test_cdf_inverts_quantiles_which_never_cross(reference):
    X, y = growth(300, 2)
    qs = [0.01, 0.2, 0.499, 0.5, 0.501, 0.8, 0.99]
    values = reference.quantiles(X, qs)["value"].to_numpy().reshape(len(qs), -1)
    assert (np.diff(values, axis=0) >= 0).all()
    centiles = reference.cdf(X, y)
    for q, value in zip(qs, values, strict=True):
        if q != 0.5:
            beyond = (y > value, centiles >= q - 1e-12) if q > 0.5 else (y < value, centiles <= q + 1e-12)
            np.testing.assert_array_equal(*beyond)


def test_a_row_gets_one_answer_in_any_batch_order_and_unit(reference):
    X, y = growth(4000)
    new = pd.DataFrame({"age": [30, 55, 500], "sex": ["M", "F", "F"]})
    expected = reference.predict(new)
    alone = pd.concat([reference.predict(new[at : at + 1].astype({"age": float})) for at in range(3)])
    pd.testing.assert_frame_equal(alone, expected)
    months = X.assign(age=12 * X["age"])[::-1]
    found = cs.prediction_intervals(months, 1000 * y[::-1], new.assign(age=12 * new["age"]), alpha=0.05)
    np.testing.assert_allclose(found.intervals[["lower", "upper"]] / 1000, expected[["lower", "upper"]], 1e-5)


def test_the_chart_has_labelled_smooth_curves_and_a_panel_for_each_category(reference):
    panels = pickle.loads(pickle.dumps(reference)).plot(along="age", q=[0.03, 0.5, 0.975])
    assert [panel.get_title() for panel in panels] == ["sex = F", "sex = M"]
    assert [text.get_text() for text in panels[0].texts] == ["3rd", "50th", "97.5th"]
    age, median = panels[1].lines[1].get_data()
    np.testing.assert_allclose(
        median, reference.quantiles({"age": age, "sex": ["M"] * len(age)}, 0.5)["value"]
    )
    assert (np.diff(median) > 0).all()


def test_an_early_peak_does_not_make_the_later_curve_wiggle(monkeypatch):
    rng = np.random.default_rng(0)
    age = 20 * rng.random(4000) ** 1.5

    def median(age):
        return 15 + age / 4 + 12 * np.sqrt(age) * np.exp(-2 * age)

    y = median(age) + 0.5 * rng.normal(size=4000)
    r = pickle.loads(pickle.dumps(cs.prediction_intervals(age, y)))
    ages = np.append([0.05, 0.25, 1], np.arange(4, 20, 0.25))
    found = r.quantiles(ages, 0.5)["value"].to_numpy()
    np.testing.assert_allclose(found, median(ages), atol=0.25)  # half the noise
    monkeypatch.setattr(curves, "_MOST_STRETCH", 0.0)
    unstretched = cs.prediction_intervals(age, y).quantiles(ages, 0.5)["value"].to_numpy()
    assert np.abs(np.diff(found[3:], 2)).sum() < 0.75 * np.abs(np.diff(unstretched[3:], 2)).sum()


def test_groups_of_several_columns_are_summarised_drawn_and_checked():
    X, y = growth(900)
    X["smokes"] = np.arange(900) % 2 == 0
    r = cs.prediction_intervals(X[:600], y[:600], X[600:], by=["sex", "smokes"], model="lasso")
    assert r.summary[["sex", "smokes"]].values.tolist()[1] == ["F", True] and "sex and smokes" in repr(r)
    assert r.plot(q=0.5)[1].get_title() == "sex = F, smokes = True" and len(r.plot(y_new=y[600:])) == 4
    pd.testing.assert_frame_equal(cs.coverage_check(r, y_new=y[600:]), cs.coverage_check(r, X[600:], y[600:]))
    s = cs.regression_set(X[:600], y[:600], by=["sex", "smokes"], model="lasso")
    assert len(s.summary) == len(s.plot()) == 4


def itself(x):
    return x


def two_quantiles(x):
    return np.column_stack([0.5 * x, 1.5 * x])


def bag(kind, n):
    rng = np.random.default_rng(n)
    x = np.exp(rng.uniform(0, 3, n))
    y = rng.poisson(x).astype(float) if kind == "counts" else x * rng.gamma(3, 1 / 3, n)
    y[-1] = {"one negative": -0.3, "one fraction": 2.5}.get(kind, y[-1])
    return x, np.append(y[:-1].round(), y[-1]) if kind == "one fraction" else y


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(
    ("kind", "n", "options"),
    [
        ("gamma", 19, {"fitted": itself}),
        ("gamma", 19, {"fitted": itself, "width": "constant"}),
        ("gamma", 19, {"fitted": two_quantiles}),
        ("gamma", 59, {"fitted": itself, "pilot_share": 0.68}),
        ("counts", 19, {"fitted": itself}),
        ("one negative", 19, {"fitted": itself}),
        ("one fraction", 19, {"fitted": itself}),
    ],
)
def test_each_ranked_row_held_out_in_turn(side, kind, n, options, monkeypatch):
    x, y = bag(kind, n + 1)
    options = options | {"side": side, "alpha": 0.2}
    pvalues = []
    misses = 0
    # A novel row's answers are widened, so its p-value would be above its rank.
    monkeypatch.setattr("confsets.regression.novelty._TRUSTED_REACH", np.inf)
    with pilot_of_first_rows():
        for known, held in swaps(n, cs.prediction_intervals(x[:n], y[:n], **options).pilot):
            r = cs.prediction_intervals(x[known], y[known], **options)
            pvalues.append(r.pvalues(x[held], y[held]).item())
            misses += not r.contains(x[held], y[held]).item()
    uniform = np.arange(1, 21) / 20
    assert (np.sort(pvalues) >= uniform - 1e-12).all() and misses == (np.array(pvalues) <= 0.2 + 1e-12).sum()
    # Where each candidate chooses the width's power, an interval is a hull, and may hold a little more.
    if "width" in options or "pilot_share" in options or options["fitted"] is two_quantiles:
        np.testing.assert_allclose(np.sort(pvalues), uniform)


def augmented_pvalue(x, y, side):
    """Of the last row, by the definition: the power of least penalised Laplace loss, and then its rank."""

    def loss(power):
        return len(x) * np.log((np.abs(y - x) / x**power).sum()) + power * np.log(x).sum() + 2 * (power > 0)

    residuals = (y - x) / x ** min((0, 0.5, 1), key=loss)
    scores = {"both": np.abs(residuals), "upper": residuals, "lower": -residuals}[side]
    return (scores >= scores[-1]).mean()


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("power", [0.2, 0.75])
def test_ends_around_a_fit_are_those_of_the_candidates_that_the_definition_keeps(side, power):
    rng = np.random.default_rng(1)
    x = np.exp(rng.uniform(0, 2, 24))
    y = x + 3 * x**power * rng.normal(size=24)
    candidates = np.arange(-150, 200, 0.2)
    r = cs.prediction_intervals(x, y, fitted=itself, side=side, alpha=0.2)
    for new in (0.3, 12):
        pvalues = [augmented_pvalue(np.append(x, new), np.append(y, each), side) for each in candidates]
        kept = candidates[np.array(pvalues) > 0.2 + 1e-12]
        ends = r.predict([new])[["lower", "upper"]].to_numpy()[0].clip(-150, 199.8)
        np.testing.assert_allclose(ends, [kept.min(), kept.max()], atol=0.21)


@pytest.mark.parametrize("n", [30, 139, 140])
def test_widths_follow_a_fitted_mean_from_the_fewest_rows(n):
    x, y = bag("gamma", 4000)
    starts = range(0, 5 * n, n)
    top = x > np.quantile(x, 0.8)
    results = [cs.prediction_intervals(x[at : at + n], y[at : at + n], fitted=itself) for at in starts]
    assert np.mean([r.contains(x[top], y[top]).mean() for r in results]) > 0.8
    assert min(r.predict(x)["lower"].min() for r in results) >= 0


def test_two_quantiles_are_calibrated_as_in_the_paper():
    x, y = bag("gamma", 300)
    y = y - 1  # so that no property of the response is used
    errors = np.maximum(0.5 * x - y, y - 1.5 * x)
    expected = two_quantiles(x) + np.array([-1, 1]) * naive_regression.radius(errors, 0.1)
    for model in (two_quantiles, lambda x: (1.5 * x, 0.5 * x)):
        for function in (cs.prediction_intervals, cs.regression_set):
            np.testing.assert_allclose(function(x, y, fitted=model).predict(x)[["lower", "upper"]], expected)
    trained = cs.prediction_intervals(x, y, model=lambda x, y: two_quantiles)
    assert "two quantiles" in repr(trained)


@pytest.mark.parametrize("side", SIDES)
def test_a_tolerance_limit_is_the_order_statistic_of_its_beta_law(side):
    y = np.random.default_rng(0).normal(size=120)
    rank = max(rank for rank in range(1, 20) if beta.sf(0.9, 121 - rank, rank) >= 0.95)
    scores = np.sort({"both": np.abs(y), "upper": y, "lower": -y}[side])
    options = {"fitted": np.zeros_like, "confidence": 0.95}
    r = cs.prediction_intervals(y, y, [0.0], side=side, **options)
    assert np.abs(r.intervals[["lower", "upper"]]).min(axis=None) == pytest.approx(scores[-rank])
    assert "90% in 95% of samples" in repr(r)


def test_a_tolerance_set_leaves_out_fewer_ranked_rows():
    X, y = growth(600)
    s = cs.regression_set(X, y, confidence=0.95)
    n = 600 - len(s.pilot)
    rank = max(rank for rank in range(1, 60) if beta.sf(0.9, n + 1 - rank, rank) >= 0.95)
    assert (~s.contains(X.drop(s.pilot), y.drop(s.pilot))).sum() == rank - 1 < math.floor(0.1 * n) - 3


@pytest.mark.parametrize("options", [{}, {"model": LinearRegression()}, {"fitted": lambda x: x - 1}])
def test_counts_get_whole_ends_that_are_never_negative(options):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 2600)
    y = rng.poisson(x)
    r = cs.prediction_intervals(x[:600], y[:600], x[600:], **options)
    values = np.append(r.intervals[["lower", "upper"]], r.quantiles(x, [0.05, 0.5, 0.9])["value"])
    assert (values == values.round()).all() and values.min() == 0
    assert 0.87 < r.contains(y[600:]).mean() < 0.98
    assert ((r.pvalues(x[600:], y[600:]) > 0.1) == r.contains(x[600:], y[600:])).all()


def test_a_set_of_counts_has_whole_ends_that_are_never_negative():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 1500)
    y = rng.poisson(np.exp(x - 1))
    s = cs.regression_set(x[:1000], y[:1000])
    pieces = s.predict(x[1000:])
    ends = pieces[["lower", "upper"]].to_numpy()
    assert (ends == ends.round()).all() and ends.min() == 0
    for asked in (y[1000:], y[1000:] - 0.5):
        assert (covered(pieces, asked) == s.contains(x[1000:], asked)).all()


def test_a_far_fit_below_zero_keeps_some_width_and_an_unseen_group_has_no_median():
    x, y = bag("gamma", 300)
    ends = cs.prediction_intervals(x, y, [-1000], fitted=itself).intervals
    assert ends["lower"].item() == 0 < ends["upper"].item()
    r = cs.prediction_intervals(x, y, fitted=itself, by=np.arange(300) % 2)
    with pytest.warns(cs.UnboundedSetWarning):
        np.testing.assert_array_equal(
            r.quantiles([1.0], [0.1, 0.5, 0.9], by=7)["value"], [-np.inf, np.nan, np.inf]
        )


def test_an_ordered_response_gets_a_run_of_its_levels():
    X, y = growth(700)
    grades = pd.cut(y, [0, 2, 3, 5, 99], labels=["low", "fair", "good", "high"]).cat.add_categories("never")
    r = cs.prediction_intervals(X[:500], grades[:500], X[500:])
    ends = r.intervals
    assert ends["lower"].dtype == ends["upper"].dtype == r.quantiles(X, 0.5)["value"].dtype == grades.dtype
    inside = (ends["lower"] <= grades[500:]) & (grades[500:] <= ends["upper"])
    assert (
        inside.tolist()
        == r.contains(X[500:], grades[500:].astype(str)).tolist()
        == r.contains(grades[500:]).tolist()
    )
    assert inside.mean() > 0.85 and r.plot(q=0.5)[0].get_yticklabels()[0].get_text() == "low"
    with pytest.raises(ValueError, match="'best', which is not among the levels"):
        r.cdf(X[:1], ["best"])


def test_an_exposure_multiplies_the_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=3000), "years": np.exp(rng.uniform(0, 3, 3000))})
    claims = rng.poisson(X["years"] * (1 + 2 * X["x"]))
    r = cs.prediction_intervals(X[:1000], claims[:1000], exposure="years")
    short, long = r.predict({"x": [0.5, 0.5], "years": [2, 18]}).itertuples()
    assert long.fit == pytest.approx(9 * short.fit) == pytest.approx(36, rel=0.1)
    assert 2 < (long.upper - long.lower) / (short.upper - short.lower) < 5
    # The overall coverage is this one sample's luck. The exposure's part is to spread it evenly.
    assert np.ptp(cs.coverage_check(r, X[1000:], claims[1000:], by="years")["coverage"]) < 0.08
    huge = r.predict({"x": [0.5], "years": [1000]}).iloc[0]
    assert not huge["novel"] and 1700 < huge["lower"] < huge["upper"] < 2300


def test_too_few_rows_give_an_infinite_quantile_and_say_how_many_are_needed():
    y = np.random.default_rng(0).normal(size=30)
    r = cs.prediction_intervals(y, y, fitted=np.zeros_like)
    with pytest.warns(cs.SmallSampleWarning, match="q=0.99 needs at least 99 ranked rows"):
        assert np.isfinite(r.quantiles([0.0], [0.9, 0.99])["value"]).tolist() == [True, False]


@pytest.mark.parametrize("design", ["by", "subjects", "weights"])
def test_quantiles_are_the_weighted_order_statistics_of_each_design(design):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=90), "unit": rng.integers(30, size=90), "half": np.arange(90) % 2})
    y = pd.Series(rng.normal(size=90))
    option = {"by": "half", "subjects": "unit", "weights": lambda X: 1 + X["half"]}[design]
    r = cs.prediction_intervals(X, y, fitted=lambda X: 0 * X["x"], nan_policy="omit", **{design: option})
    weights = {
        "by": 1 - X["half"],
        "subjects": 1 / X.groupby("unit")["x"].transform("size"),
        "weights": 1 + X["half"],
    }[design]
    order = y.sort_values().index
    expected = y[order][weights[order].cumsum() >= 0.8 * (weights.sum() + 1) - 1e-9].iloc[0]
    found = r.quantiles(pd.DataFrame({"x": [0, np.nan], "unit": 0, "half": 0}), 0.8)["value"]
    np.testing.assert_allclose(found, [expected, np.nan])


def test_the_estimator_gives_limits_and_centiles():
    X, y = growth(500)
    options = {"side": "upper", "confidence": 0.9}
    model = ConformalRegressor(**options).fit(X, y)
    r = cs.prediction_intervals(X, y, X, **options)
    np.testing.assert_array_equal(model.predict_interval(X), r.intervals[["lower", "upper"]])
    np.testing.assert_array_equal(model.predict_quantiles(X, [0.9, 0.1])[:, 1], r.quantiles(X, 0.1)["value"])
    np.testing.assert_array_equal(model.predict_cdf(X, y), r.cdf(X, y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"side": "left"}, "side must be one of"),
        ({"confidence": 0.9, "subjects": np.arange(50) // 2}, "cannot go with subjects="),
        ({"confidence": 0.9, "weights": lambda X: X["age"]}, "cannot go with weights="),
        ({"exposure": "years"}, "exposure must name one column"),
        ({"exposure": "age", "model": LinearRegression()}, "exposure= is for the built-in"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(*growth(50), **options)
