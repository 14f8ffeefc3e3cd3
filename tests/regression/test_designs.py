"""Regression on tables that are not a plain sample: groups, subjects and shifted covariates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import confsets as cs
from confsets.regression.model import boosting, lasso
from tests import naive_regression
from tests.regression.data import covered

FUNCTIONS = [cs.prediction_intervals, cs.regression_set]


def sites(sizes, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=sum(sizes)), "site": np.repeat(list("abc")[: len(sizes)], sizes)})
    X = X.sample(frac=1, random_state=seed)
    return X, X["x"] + X["site"].map({"a": 1, "b": 5, "c": 25}) * rng.normal(size=len(X))


def identity(X):
    return X["x"]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("named", [True, False])
def test_each_group_is_ranked_apart(function, named):
    X, y = sites([60, 40, 25])
    result = function(X, y, fitted=identity, by="site" if named else X["site"].to_numpy(), alpha=[0.1, 0.3])
    result = pickle.loads(pickle.dumps(result))
    new = pd.DataFrame({"x": 0.0, "site": ["c", "a", "b"]})
    frame = result.predict(new) if named else result.predict(new, by=["c", "a", "b"])
    name = "site" if named else "group"
    assert frame.columns[0] == name == result.summary.columns[0] and f"within each {name}" in repr(result)
    for (site, alpha), upper in frame.set_index([name, "alpha"])["upper"].items():
        assert upper == pytest.approx(naive_regression.radius((y - X["x"])[X["site"] == site].abs(), alpha))
    assert result.summary[[name, "alpha", "n"]].values.tolist()[1:3] == [["a", 0.3, 60], ["b", 0.1, 40]]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_small_group_keeps_its_rows_and_a_tiny_or_unseen_one_spoils_no_other(function):
    X, y = sites([300, 12, 5])
    with pytest.warns(cs.SmallSampleWarning, match="fewer in site 'c', so"):
        result = function(X, y, by="site", model="lasso")
    assert result.summary["n_ranked"][1] == 9
    with pytest.warns(cs.UnboundedSetWarning, match="no rows with site 'z'"):
        frame = result.predict({"x": [0] * 4, "site": list("zacb")})
    assert np.isfinite(frame.groupby("site")["upper"].max()).tolist() == [True, True, False, False]


def test_two_responses_by_group_with_gaps_plots_and_a_check():
    (X, y), (new, y_new) = sites([150, 150]), sites([200, 200], 1)
    both, asked = (pd.DataFrame({"u": own, "v": own.to_numpy()[::-1]}) for own in (y, y_new))
    X.iloc[0, 1] = new.iloc[1, 1] = None
    s = cs.regression_set(X, both, by="site", nan_policy="omit")
    inside = s.contains(new, asked)
    assert inside.isna().tolist() == [False, True] + [False] * 398
    check = cs.coverage_check(s, new, asked)
    assert check.set_index("site")["coverage"].tolist() == inside.groupby(new["site"]).mean().tolist()
    assert s.at(new.iloc[0]).summary["volume"].item() == s.volume(new[:1]).item()
    assert [panel.get_title().split("\n")[-1] for panel in s.plot()] == ["site = a", "site = b"]
    with pytest.warns(cs.UnboundedSetWarning):
        assert s.volume(new[:1].assign(site="z")).item() == np.inf


def test_groups_get_a_panel_each():
    X, y = sites([15, 15])
    s, r = cs.regression_set(X, y, by="site"), cs.prediction_intervals(X, y, X, by="site")
    for panels in (s.plot(), r.plot(y_new=y)):
        assert [panel.get_title() for panel in panels] == ["site = a", "site = b"]
    assert s.plot(by="b").get_title() == "site = b"


def patients(count, seed):
    rng = np.random.default_rng(seed)
    who = np.arange(count).repeat(rng.integers(1, 12, count))
    x = rng.normal(size=(count, 2))[who] + 0.01 * rng.normal(size=(len(who), 2))
    return pd.DataFrame(x, columns=["x", "z"]).assign(who=who), x[:, 0] + rng.normal(size=count)[who]


def test_subjects_stay_whole_in_the_pilot_and_in_every_fold(monkeypatch):
    X, y = patients(80, 0)
    trained = []

    def train(known, y):
        trained.append(known.index)
        assert known.columns.tolist() == ["x", "z"]
        return LinearRegression().fit(known, y)

    s = cs.regression_set(X, y, model=train, subjects="who")
    assert len(trained) == 4 and "a row of a new subject" in repr(s)
    for rows in trained:
        assert X["who"].isin(X["who"][rows]).sum() == len(rows)
    assert s.summary["n_effective"].item() == pytest.approx(80 - X["who"][s.pilot].nunique())

    def whole(units, count):
        folds = lasso.folds_of(units, count)
        assert all(units[fold.start - 1] != units[fold.start] for fold in folds) and len(set(units)) < 80
        return folds

    monkeypatch.setattr(boosting, "folds_of", whole)
    # Trees could only memorise the subjects, which folds of rows would take for a gain.
    assert cs.regression_set(X, y, subjects="who").summary["model"].item() != "boosted trees"


def weighted_radius(errors, weights, own, alpha):
    order = np.argsort(errors)
    enough = np.cumsum(weights[order]) >= (1 - alpha) * (weights.sum() + own)
    return errors[order][enough.argmax()] if enough.any() else np.inf


@pytest.mark.parametrize("function", FUNCTIONS)
def test_subjects_and_weights_give_the_weighted_quantile(function):
    X, y = patients(22, 1)
    errors, new = np.abs(y - X["x"].to_numpy()), pd.DataFrame({"x": 0.0, "z": [-1, 1, 9]})
    nested = function(X, y, fitted=identity, subjects="who")
    expected = weighted_radius(errors, 1 / np.bincount(X["who"])[X["who"]], 1, 0.1)
    np.testing.assert_allclose(nested.predict(new)["upper"], expected)
    shifted = function(X[["x", "z"]], y, fitted=identity, weights=lambda X: np.exp(X["z"]))
    expected = [weighted_radius(errors, np.exp(X["z"].to_numpy()), np.exp(z), 0.1) for z in new["z"]]
    with pytest.warns(cs.UnboundedSetWarning, match="1 of 3 new row"):
        np.testing.assert_allclose(shifted.predict(new)["upper"], expected)
    assert shifted.summary["n_effective"].item() < len(X) and "true ratio" in repr(shifted)


def test_equal_weights_change_nothing_and_pieces_follow_the_weighted_rule():
    X, y = sites([500])
    X, y, known = X[["x"]], y + 3 * np.sign(y), slice(300)
    plain, equal, shifted = (
        cs.regression_set(X[known], y[known], weights=weights, pilot_share=0.75)
        for weights in (None, lambda X: np.full(len(X), 0.3), lambda X: 1 + (X["x"] > 0))
    )
    pd.testing.assert_frame_equal(equal.predict(X), plain.predict(X))
    assert (covered(shifted.predict(X), y.to_numpy()) == shifted.contains(X, y)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": "site", "weights": identity}, "cannot be combined"),
        ({"weights": np.ones(40)}, "weights must be a function"),
        ({"weights": identity}, "weights returned -"),
        ({"weights": lambda X: 0 * X["x"]}, "0 for every row"),
        ({"by": "town"}, "must name one column"),
        ({"subjects": "site"}, "2 subject"),
        ({"by": [1, 2] * 20, "X_new": [[0, "a"]]}, r"predict\(X_new, by="),
    ],
)
def test_bad_designs(options, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_intervals(*sites([20, 20]), **options)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_small_group_keeps_the_subjects_that_it_needs(function):
    rng = np.random.default_rng(0)
    animal = np.repeat(np.arange(50), rng.integers(2, 12, 50))
    diet = np.repeat([1, 2, 3, 4], [20, 10, 10, 10])[animal]
    X = pd.DataFrame({"x": rng.normal(size=len(animal)), "diet": diet})
    result = function(X, X["x"] + rng.normal(size=50)[animal], by="diet", subjects=animal)
    assert result.summary["n_effective"].tolist() == pytest.approx([9] * 4)
    assert np.isfinite(result.predict(X)[["lower", "upper"]]).all(axis=None)
    assert not set(animal[result.pilot]) & set(np.delete(animal, result.pilot))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_check_keeps_many_numbered_groups_apart(function):
    X, y = sites([480])
    X["site"] = np.arange(480) % 12
    check = cs.coverage_check(function(X[:240], y[:240], by="site"), X[240:], y[240:])
    assert check["site"].tolist() == list(range(12))
    assert check["n"].tolist() == [20] * 12
    s = cs.prediction_set(X[:240], by="site", score="mean")
    assert cs.coverage_check(s, X[240:])["site"].tolist() == list(range(12))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_check_does_not_take_slices_for_unseen_groups(function):
    X, y = sites([60, 60])
    result, new = function(X[["x"]][:80], y[:80], by=X["site"][:80]), X[["x"]][80:]
    for by in ("x", new["x"] > 0):
        with pytest.raises(ValueError, match="give it the column 'site'"):
            cs.coverage_check(result, new, y[80:], by=by)
    assert cs.coverage_check(result, new, y[80:], by=X["site"][80:])["site"].tolist() == ["a", "b"]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_check_knows_the_data_though_its_covariates_have_gaps(function):
    X, y = sites([60])
    X = X[["x"]].mask(X[["x"]] > 1)
    with pytest.warns(UserWarning, match="overstated"):
        cs.coverage_check(function(X, y, nan_policy="omit"), X, y)


def test_a_chart_sets_a_groups_levels_apart():
    X, y = sites([60, 60])
    result = cs.prediction_intervals(X[["x"]][:80], y[:80], alpha=[0.1, 0.2])
    ax = cs.coverage_chart(cs.coverage_check(result, X[80:], y[80:], by="site"))
    places = np.array([bars.lines[0].get_ydata() for bars in ax.containers], float)
    assert len(np.unique(places)) == 4
    assert places.round().tolist() == [[0, 1], [0, 1]]
