"""Explanations, panels for pairs of columns, shapes for other libraries, and reference limits."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot
from scipy.special import logsumexp
from scipy.stats import beta, multivariate_normal

import confsets as cs
from confsets.density.adaptive.fit import fit_adaptive
from confsets.density.adaptive.margins import margin_scores
from confsets.sets.explain import column_pvalues
from tests.holding_out import assert_valid, held_out_counts, pilot_of_first_rows
from tests.samples import sample

RNG = np.random.default_rng(0)
BODIES = pd.DataFrame(
    RNG.normal(size=(300, 3)) @ [[10, 11, 0], [0, 4, 0], [0, 0, 8]] + [170, 70, 40],
    columns=["height", "weight", "age"],
)
ASKED = pd.DataFrame([[170, 70, 40], [182, 57, 40], [170, 70, 90]], ["usual", "thin", "old"], BODIES.columns)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def wide(found, name):
    return found.pivot(index="row", columns="column", values=name).loc[ASKED.index, ASKED.columns]


@pytest.mark.parametrize("score", ["kde", "mixture", "knn", cs.scores.kde([3, 3, 4])])
def test_explain_blames_the_right_columns(score):
    s = cs.prediction_set(BODIES, score=score)
    found = s.explain(ASKED[["age", "weight", "height"]])
    assert found.columns.tolist() == ["row", "column", "value", "p_alone", "p_without", "nearest"]
    assert (wide(found, "p_alone") <= 0.05).to_numpy().tolist() == [[0, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert (wide(found, "p_without") > 0.05).to_numpy().tolist() == [[1, 1, 1], [1, 1, 0], [0, 0, 1]]
    nearest = wide(found, "nearest")
    assert nearest.loc["usual"].tolist() == ASKED.loc["usual"].tolist()
    assert s.contains(nearest).all()
    assert not s.contains(nearest + 1e-3 * (ASKED - nearest))[1:].any()


def test_the_nearest_point_is_the_nearest_on_the_outline():
    rows = cs.distributions.banana.rvs(400, random_state=0)
    s, unit = cs.kde_prediction_set(rows), rows.std(axis=0)
    new = rows.mean(axis=0) + unit * np.random.default_rng(1).normal(scale=3, size=(30, 2))
    nearest = s.explain(new).nearest.to_numpy().reshape(-1, 2)
    least = shapely.distance(shapely.transform(s.geometry(), lambda x: x / unit), shapely.points(new / unit))
    np.testing.assert_allclose(np.hypot(*((nearest - new) / unit).T), least, rtol=0.01, atol=0.002)


def test_explain_keeps_to_bounds_and_to_a_constant_column():
    rows = np.column_stack([np.random.default_rng(0).exponential(size=(200, 2)), np.full(200, 7)])
    s = cs.kde_prediction_set(rows, bounds=(0, None))
    nearest = s.explain([[-1, 0.5, 7], [9, -1, 7], [1, 1, 8]]).nearest.to_numpy().reshape(3, 3)
    assert s.contains(nearest).all()
    np.testing.assert_allclose(nearest[[0, 2]], [[0, 0.5, 7], [1, 1, 7]])


def test_explain_on_one_column_with_gaps_and_with_no_rows():
    s = cs.prediction_set(range(1, 40), score="tails", nan_policy="omit")
    found = s.explain([50, np.nan, 20])
    np.testing.assert_allclose(
        found[["row", "p_alone", "nearest"]].T, [[0, 1, 2], [0.05, np.nan, 1], [38, np.nan, 20]]
    )
    assert found.p_without.isna().all()
    assert s.explain([]).empty


def test_explain_for_groups_subjects_and_a_score_that_needs_every_column():
    sex = np.arange(300) % 2
    grouped = cs.kde_prediction_set(BODIES.add(100 * sex, axis=0), by=sex)
    found = grouped.explain(ASKED, by=[0, 1, 0])
    assert found.iloc[3:6, 0].tolist() == [1, 1, 1]
    pd.testing.assert_frame_equal(found.iloc[3:6, 1:], grouped[1].explain(ASKED)[3:6])
    repeated = cs.kde_prediction_set(BODIES, subjects=np.arange(300) // 3)
    assert wide(repeated.explain(ASKED), "p_alone").loc["old", "age"] == pytest.approx(1 / 51)
    own = cs.prediction_set(BODIES, score=cs.scores.fitted(lambda pilot: lambda x: x[:, 2]))
    assert wide(own.explain(ASKED), "nearest").loc["old", "age"] == pytest.approx(50, abs=2)


def test_some_columns_of_repeated_measures_are_fitted_to_one_row_of_each_subject():
    subjects = np.arange(80).repeat(20)
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(80, 3))[subjects] + 0.05 * rng.normal(size=(1600, 3))
    whole = cs.kde_prediction_set(rows, subjects=subjects)
    assert whole._on([0, 1])._ranking.fit.n_fitted == whole._ranking.fit.n_fitted == 40


def naive_margin(fit, points, columns):
    """The log density of some columns, from scipy's normal law for each part."""
    ensemble = fit.ensemble
    terms = []
    for part, mixture in enumerate(ensemble.mixture_of):
        warp = ensemble.warps[ensemble.warp_of[mixture]]
        warped, log_slopes = warp.with_jacobian(fit.standard.varied(points).T)
        law = multivariate_normal(
            ensemble.means[part, columns], ensemble.covariances[part][np.ix_(columns, columns)]
        )
        terms.append(
            np.log(ensemble.weights[part]) + law.logpdf(warped[columns].T) + log_slopes[columns].sum(axis=0)
        )
    return logsumexp(terms, axis=0)


def test_margins_are_those_of_the_mixture_even_beside_a_wild_cell():
    rng = np.random.default_rng(0)
    rows = np.exp(rng.normal(size=(620, 4)) @ np.triu(np.ones((4, 4))) / 3) + 6 * rng.integers(
        2, size=(620, 1)
    )
    pilot, points = np.split(rows, [600])
    points[0, 1] = -1e15
    fit = fit_adaptive(pilot, 600, 0)
    scores = margin_scores(fit, points)
    for column in range(4):
        for finding, columns in enumerate(([column], np.delete(range(4), column))):
            expected = -naive_margin(fit, points, columns)
            found = scores[:, column, finding]
            np.testing.assert_allclose(found - found[-1], expected - expected[-1], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kind", ["continuous", "tied"])
@pytest.mark.parametrize("method", ["full", "split"])
def test_each_p_value_is_valid_over_every_choice_of_the_new_row(kind, method):
    bag = sample(kind, 41, 3)
    with pilot_of_first_rows():
        n_pilot = len(cs.prediction_set(bag[1:], method=method).pilot)
        found = []
        for row in range(n_pilot, 41):
            s = cs.prediction_set(np.delete(bag, row, axis=0), method=method, alpha=0.05)
            found.append(column_pvalues(s._ranking, bag[[row]], None).ravel())
    for pvalues in np.transpose(found):
        assert_valid((pvalues * len(pvalues)).round())


def test_a_wide_set_is_explained_with_no_further_fit(monkeypatch):
    rows = sample("continuous", 901, 60)
    rows[0, 7] = -9999
    s = cs.prediction_set(rows[1:], method="split")
    monkeypatch.delattr("confsets.sets.explain.rank_rows")
    found = s.explain(rows[:1])
    assert found.p_alone.idxmin() == found.p_without.idxmax() == 7
    assert s.contains([found.nearest]).item()


def test_a_column_outside_its_bounds_is_the_one_to_blame():
    rows = np.random.default_rng(0).exponential(size=(400, 3))
    found = cs.prediction_set(rows, bounds=(0, None)).explain([[1, -1, 1]])
    assert (found.p_alone > 0).tolist() == [True, False, True]
    assert (found.p_without > 0).tolist() == [False, True, False]


def test_too_many_columns_are_refused():
    s = cs.prediction_set(sample("continuous", 30, 51), score="mean")
    with pytest.raises(ValueError, match="at most 50 columns"):
        s.explain(np.zeros((1, 51)))
    with pytest.raises(ValueError, match="name them in columns="):
        s.plot()


def test_a_panel_for_each_pair():
    s = cs.kde_prediction_set(BODIES)
    axes = s.plot(new=ASKED)
    assert [ax.get_xlabel() for ax in axes[1]] + [ax.get_ylabel() for ax in axes[:, 0]] == [
        *("height", "weight", "weight", "age")
    ]
    assert axes[0, 0].get_xlim() == axes[1, 0].get_xlim()
    for ax, pair in ((axes[0, 0], ["height", "weight"]), (axes[1, 1], ["weight", "age"])):
        assert 0.85 < ax.patches[0].get_path().contains_points(BODIES[pair]).mean() < 0.95
        (outside,) = (
            line for line in ax.lines if line.get_label() == "New, outside the 90% set of all 3 columns"
        )
        np.testing.assert_array_equal(outside.get_xydata(), ASKED[pair][1:])
    assert s.plot(columns=["age", "height"]).get_xlabel() == s.plot(columns="age").get_xlabel() == "age"
    with pytest.raises(ValueError, match="columns names 'shoe'"):
        s.plot(columns=["age", "shoe"])
    with pytest.raises(ValueError, match="name two in columns="):
        s.plot(axes[0, 0])


def test_shapes_for_other_libraries():
    s = cs.kde_prediction_set(sample("continuous", 200, 2) * [1, 5], alpha=[0.1, 0.5])
    features = json.loads(json.dumps(s.__geo_interface__))["features"]
    assert [feature["properties"]["alpha"] for feature in features] == [0.1, 0.5]
    for feature, row in zip(features, s.summary.itertuples(), strict=True):
        outline = shapely.geometry.shape(feature["geometry"])
        assert outline.equals(s.geometry(row.alpha))
        assert (outline.area, len(outline.geoms)) == (pytest.approx(row.volume), row.components)
    on_line = cs.kde_prediction_set(range(30))
    assert not hasattr(on_line, "__geo_interface__")
    with pytest.raises(ValueError, match="two columns, not 1"):
        on_line.geometry()
    with pytest.warns(cs.SmallSampleWarning), pytest.raises(ValueError, match="unbounded"):
        cs.kde_prediction_set(np.eye(2)).geometry()


@pytest.mark.parametrize(
    ("side", "n", "ends"), [("upper", 59, [-np.inf, 59]), ("lower", 59, [1, np.inf]), ("both", 93, [1, 93])]
)
def test_wilks_limits(side, n, ends):
    options = {"score": cs.scores.tails(side), "alpha": 0.05, "confidence": 0.95}
    s = cs.prediction_set(range(1, n + 1), **options)
    assert s.regions[["lower", "upper"]].to_numpy().tolist() == [ends]
    assert s.pilot.empty
    assert s.contains([0.99, 1, n, n + 0.01]).tolist() == [side == "upper", True, True, side == "lower"]
    s.plot()
    with pytest.warns(cs.SmallSampleWarning, match=f"at least {n} rows"):
        assert cs.prediction_set(range(1, n), **options).contains([-1e9, 1e9]).all()


def test_two_limits_leave_out_what_the_beta_law_allows():
    lower, upper = cs.prediction_set(range(1, 501), score="tails", confidence=0.9).regions.iloc[0, 2:]
    assert lower == 501 - upper
    assert beta.sf(0.9, 501 - 2 * lower, 2 * lower) >= 0.9 > beta.sf(0.9, 499 - 2 * lower, 2 * lower + 2)


@pytest.mark.parametrize("side", ["both", "upper", "lower"])
@pytest.mark.parametrize("kind", ["continuous", "tied", "duplicates"])
def test_tails_are_valid(side, kind):
    bag, score = sample(kind, 41, 1), cs.scores.tails(side)
    for method in ("full", "split"):
        assert_valid(held_out_counts(bag, score, method))
    draws = np.linspace(0.005, 0.995, 100)
    smoothed = np.concatenate(
        [
            cs.conformal_pvalues(np.delete(bag, row), bag[row].repeat(100), score=score, tau=draws).p_value
            for row in range(41)
        ]
    )
    assert (np.sort(smoothed) >= np.arange(4100) / 4100 - 0.01).all()


def test_tails_keep_to_bounds_and_to_one_column():
    s = cs.prediction_set(range(1, 20), score=cs.scores.tails("upper"), bounds=(0, None))
    assert s.summary.volume.item() == 18
    with pytest.raises(ValueError, match="one column, not 3"):
        cs.prediction_set(BODIES, score="tails")


def test_explaining_a_wide_table_keeps_no_copy_of_it_for_each_column():
    rows = np.random.default_rng(0).normal(size=(2000, 30))
    cs.prediction_set(rows, score="mean").explain(rows[:1])  # so that loading the kernels is not counted
    tracemalloc.start()
    kept = cs.prediction_set(rows, score="mean")
    kept.explain(rows[:1])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 15 * rows.nbytes
