"""The adaptive density: its twin, its exact validity, and the small sets that it is there to give."""

import pickle

import numpy as np
import pytest
import shapely
from scipy.stats import chi2, gmean, qmc

import confsets as cs
from confsets.conformal.calibrate import calibrate
from confsets.conformal.scales import rounding_steps
from confsets.core.inputs import read_table
from confsets.density.adaptive.augmented import Augmented
from confsets.density.adaptive.fit import fit_adaptive
from confsets.geometry.measure import measure
from tests import naive_adaptive
from tests.holding_out import assert_valid
from tests.samples import KINDS, sample

DISC = np.pi * chi2.ppf(0.9, 2)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def awkward(kind, n, d):
    if kind in KINDS:
        return sample(kind, n, d)
    rows = np.exp(normal(0, n, d))
    if kind == "constant column":
        rows[:, -1] = 7
    elif kind == "duplicate column":
        rows[:, -1] = 3 * rows[:, 0]
    elif kind == "atom":
        rows[::2, 0] = 0
    elif kind == "codes":
        rows[::9, 0] = -9999
    elif kind == "twins":
        rows[1::2] = rows[: n - 1 : 2]
    return rows


AWKWARD = (*KINDS, "skewed", "constant column", "duplicate column", "atom", "codes", "twins")


def summaries(draw, samples=10, **options):
    found = [cs.kde_prediction_set(draw(seed), **options).summary.iloc[0] for seed in range(samples)]
    return gmean([row.volume for row in found]), np.array([row.components for row in found])


@pytest.mark.parametrize("kind", ["continuous", "tied", "skewed", "atom"])
@pytest.mark.parametrize("d", [1, 3])
def test_the_updates_equal_a_refit(kind, d):
    rows = awkward(kind, 58, d)
    fit = fit_adaptive(rows[:30], 100, 0)
    ranked, new = np.split(fit.standard.varied(rows[30:]), [25])
    new = np.vstack([new, ranked[:1]])
    logs, _ = Augmented(fit.ensemble, ranked.T.copy()).refit(new.T.copy())
    for found, candidate in zip(logs, new, strict=True):
        table = naive_adaptive.held_out(fit.ensemble, np.vstack([ranked, candidate]))
        np.testing.assert_allclose(found, np.log(naive_adaptive.stacked(fit.ensemble, table)), atol=1e-8)


@pytest.mark.parametrize("kind", ["continuous", "skewed"])
def test_the_fixed_density_is_its_formula(kind):
    rows = awkward(kind, 200, 3)
    fit = fit_adaptive(rows, 200, 0)
    points = fit.standard.varied(rows)
    expected = naive_adaptive.density(fit.ensemble, points)
    np.testing.assert_allclose(np.exp(fit.ensemble.log_density(points.T.copy())), expected, rtol=1e-9)


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("d", "method"), [(1, "full"), (2, "full"), (6, "full"), (2, "split")])
def test_held_out_rows(kind, d, method):
    bag, pilot = awkward(kind, 50, d), np.arange(30)
    bounds = np.outer([bag.min(), np.inf], np.ones(d)) if kind == "skewed" else None
    fit = calibrate(read_table(bag[:-1], "data"), cs.scores.kde(), method, pilot, 0, bounds=bounds).fit
    counts, refitted = [], []
    for row in range(30, 50):
        rest = np.delete(bag, row, axis=0)
        if ranker := fit.ranker(rest, 30):
            counts.append(np.add(*ranker.counts(bag[[row]])).item())
            refitted.append(np.add(*ranker._refitted.counts(bag[[row]])).item())
        else:
            scores = fit.scorer(rest[:30]).scores(np.vstack([rest[30:], bag[row]]))
            counts.append((scores >= scores[-1]).sum())
    assert_valid(np.array(counts))
    if kind in ("continuous", "heavy", "skewed", "codes", "duplicate column") and d > 1:
        assert sorted(refitted or counts) == list(range(1, 21))
        assert sum(counts) <= sum(range(1, 21)) + 2
    if kind == "twins":
        assert counts[::2] == counts[1::2]


@pytest.mark.parametrize("n", [60, 1200])
def test_units_and_origin_do_not_matter(n):
    rows, unit, origin = awkward("skewed", n + 40, 3), np.array([1e-8, 3, 1e30]), np.array([0, -1e4, 1e31])
    expected, moved = (cs.conformal_pvalues(x[:n], x[n:]) for x in (rows, origin + unit * rows))
    np.testing.assert_array_equal(moved, expected)


@pytest.mark.parametrize("n", [40, 220, 1200])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_the_outline_follows_the_exact_rule(n, bounds):
    s = cs.kde_prediction_set(np.random.default_rng(0).exponential(size=(n, 2)), bounds=bounds)
    low, high = np.reshape(s.geometry().bounds, (2, 2))
    points = np.random.default_rng(1).uniform(low - 1, high + 1, (5000, 2))
    assert s.geometry().is_valid
    assert (shapely.contains_xy(s.geometry(), *points.T) != s.contains(points)).mean() < 0.001
    assert s.summary.volume.item() == pytest.approx(s.geometry().area)
    assert bounds is None or (low == 0).all()


@pytest.mark.parametrize("n", [220, 1200])
def test_a_bound_adds_nothing_to_the_error_of_the_area(n):
    s = cs.kde_prediction_set(np.random.default_rng(0).exponential(size=(n, 2)), bounds=(0, None))
    volume, error = s.summary.iloc[0][["volume", "volume_error"]]
    box = np.array(s.geometry().bounds[2:]) * 1.01
    counted = s.contains(box * qmc.Sobol(2, seed=0).random_base2(16)).mean() * box.prod()
    assert error < 0.01 * volume
    assert volume == pytest.approx(counted, abs=error + 0.001 * volume)


@pytest.mark.parametrize(("n", "slope"), [(60, -2.2), (1200, 1)])
def test_a_very_skewed_column_and_its_copy_are_outlined(n, slope):
    rows = np.exp(3 * normal(n, n, 1)) * [1, slope]
    s = cs.kde_prediction_set(rows)
    # The row that sets the threshold is on the boundary itself.
    assert (shapely.intersects_xy(s.geometry(), *rows.T) != s.contains(rows)).sum() <= 1 + n // 100
    assert s.summary.volume_error.item() < s.summary.volume.item()


@pytest.mark.parametrize("n", [40, 220, 1200])
def test_a_sampled_volume_agrees_with_a_box(n):
    s = cs.kde_prediction_set(np.exp(normal(0, n, 3) / 3))
    box = s.contains(3.5 * qmc.Sobol(3, seed=0).random_base2(13) - 0.3).mean() * 3.5**3
    assert s.summary.volume.item() == pytest.approx(box, rel=0.08)


def test_a_saved_set_is_not_fitted_again(monkeypatch):
    sets = [cs.kde_prediction_set(awkward("skewed", n, 2), bounds=(0, None)) for n in (220, 1200)]
    monkeypatch.setattr("confsets.density.adaptive.fit.fit_mixtures", None)
    for s in sets:
        opened, new = pickle.loads(pickle.dumps(s)), awkward("skewed", 30, 2)
        assert opened.pvalues(new).equals(s.pvalues(new))
        assert repr(opened) == repr(s)


def test_the_result_says_what_was_fitted():
    s = cs.kde_prediction_set(np.exp(2 * normal(0, 220, 2)))
    assert "with 2 columns warped, fitted to 220 rows, of which 101 gave the starting fit" in repr(s)
    assert s.tuning.share.sum() == pytest.approx(1)
    assert s.tuning.query("chosen").warped.item()
    assert cs.kde_prediction_set(normal(0, 2000, 2) * [1, 50]).bandwidth.tolist() == pytest.approx(
        [1, 50], 0.3
    )


def test_what_the_adaptive_rule_cannot_do_is_refused_and_auto_does_otherwise():
    rows = normal(0, 60, 2)
    for data, options, cause in (
        (rows, {"kernel": "epanechnikov"}, "Gaussian kernel only"),
        (rows, {"method": "outer"}, "method='outer'"),
        (normal(0, 60, 201), {}, "at most 200 columns"),
    ):
        with pytest.raises(ValueError, match=cause):
            cs.kde_prediction_set(data, bandwidth="adaptive", **options)
        auto, diagonal = (
            cs.kde_prediction_set(data, bandwidth=rule, **options) for rule in ("auto", "diagonal")
        )
        assert auto.bandwidth.equals(diagonal.bandwidth)


def test_skewed_reference_values_give_one_piece_of_possible_values():
    """Of the kind of glucose and insulin: correlated, skewed and whole numbers."""

    def draw(seed):
        z = normal(seed, 260, 2) @ [[1, 0.6], [0, 0.8]]
        return np.exp([4.7, 4.6] + z * [0.21, 0.68]).round()

    sets = [cs.kde_prediction_set(draw(seed), alpha=0.05) for seed in range(10)]
    assert sum(len(shapely.get_rings(s.geometry().geoms)) == 1 for s in sets) >= 9
    assert not any(s.contains([[100, -20]]).item() for s in sets)


def test_wild_cells_cost_little():
    def draw(seed):
        rows = normal(seed, 100, 2)
        rows[[3, 4], [0, seed % 2]] = -9999
        return rows

    assert summaries(draw)[0] < 1.5 * DISC


@pytest.mark.parametrize("d", [1, 2])
def test_clusters_far_apart_are_each_fitted(d):
    volume, pieces = summaries(lambda seed: normal(seed, 220, d) + 2000 * (normal(seed + 99, 220, 1) > 0))
    assert volume < 1.25 * 2 * (DISC if d == 2 else 2 * 1.645)
    assert (pieces == 2).all()


def test_correlation_costs_nothing():
    thin = np.sqrt(1 - 0.9999**2)
    assert summaries(lambda seed: normal(seed, 100, 2) @ [[1, 0.9999], [0, thin]])[0] < 1.25 * DISC * thin


def test_many_columns_have_no_jump_at_300_rows():
    oracle = np.pi**10 / 3628800 * chi2.ppf(0.9, 20) ** 10
    for n in (300, 301):
        assert summaries(lambda seed, n=n: normal(seed, n, 20), 4)[0] < 1.6 * oracle


def test_a_spike_beside_a_long_tail_is_two_pieces():
    def draw(seed):
        z, coin = normal(seed, 2, 5000)
        return np.where(coin < 0.8416, 1e-4 * z, np.exp(3 + z))

    length, pieces = summaries(draw)
    assert length == pytest.approx(18.5, rel=0.1)
    assert (pieces == 2).sum() >= 9


def test_skewed_columns_give_one_piece_in_either_order():
    for order in (1, -1):
        assert (
            summaries(lambda seed, order=order: np.exp(normal(seed, 1000, 2))[:, ::order], 5)[1] == 1
        ).all()


def test_a_mode_on_a_bound_is_in_the_set():
    draws = np.random.default_rng(0).exponential(size=(20, 200))
    found = [cs.kde_prediction_set(rows, alpha=0.5, bounds=(0, None)).regions for rows in draws]
    assert sum(len(regions) == 1 and regions.lower.item() == 0 for regions in found) >= 18
    assert np.mean([regions.upper.max() for regions in found]) == pytest.approx(np.log(2), rel=0.07)


def test_rare_values_that_the_pilot_lacks_do_not_hide_anomalies():
    found = []
    for seed in range(5):
        rows = np.hstack([normal(seed, 1050, 2), normal(seed + 99, 1050, 12) > 2.9])
        rows[-5:, 0] += 12
        found.append(cs.detect_anomalies(rows[:1000], rows[1000:]).anomaly.to_numpy()[-5:].mean())
    assert np.mean(found) > 0.9


def test_a_constant_column_is_matched_and_a_nearly_constant_one_is_ordered():
    s = cs.kde_prediction_set(np.column_stack([normal(0, 100, 5), np.full(100, 7)]))
    assert s.contains([[0] * 5 + [7], [0] * 5 + [7.001]]).tolist() == [True, False]
    rows = np.append(np.zeros(30), [1, 2, 3, 4, 5, 0, 0, 0, 0])
    ranking = calibrate(read_table(rows, "data"), cs.scores.kde(), "full", np.arange(20), 0)
    assert np.add(*ranking.counts(np.array([[0], [0.5], [4.5], [9]]))).tolist() == [20, 6, 2, 1]
    np.testing.assert_allclose(measure(ranking.ranker.field(2)).intervals, [[-4, 4]], rtol=1e-6)


@pytest.mark.parametrize("kind", ["continuous", "tied", "codes"])
def test_membership_is_the_p_value_above_alpha(kind):
    data, new = np.split(awkward(kind, 3220, 2), [220])
    s = cs.kde_prediction_set(data, alpha=[0.05, 0.25, 0.75])
    for alpha in (0.05, 0.25, 0.75):
        assert s.contains(new, alpha).equals((s.pvalues(new) > alpha).rename("contains"))


def test_membership_is_the_p_value_above_alpha_where_the_refit_disagrees(monkeypatch):
    """The assured count seldom binds, so here it is made to."""
    data, new = np.split(normal(0, 720, 2), [220])
    s = cs.kde_prediction_set(data)
    before = s.contains(new)
    monkeypatch.setattr(type(s._ranking.ranker), "_assured", lambda _, points: 40 * (points[:, 0] > 1))
    assert (s.contains(new) & ~before).any()
    assert s.contains(new).tolist() == (s.pvalues(new) > 0.1).tolist()


def test_heaps_give_the_recording_step_and_atoms_do_not():
    rng = np.random.default_rng(0)
    values = rng.normal(57, 2.2, 3000)
    heaped = np.where(rng.random(3000) < 0.05, values.round(1), values.round())
    steps = rounding_steps(np.column_stack([heaped, values.round(1), values.clip(56.5, 57.5), values]))
    np.testing.assert_allclose(steps, [1, 0.1, 0, 0], atol=0.01)


def test_an_edit_hardly_moves_a_split_set():
    rows = np.asarray(cs.distributions.banana.rvs(400, random_state=0))
    before = cs.prediction_set(rows).geometry().area
    after = [cs.prediction_set(np.delete(rows, row, axis=0)).geometry().area for row in range(7)]
    assert np.median(np.abs(np.divide(after, before) - 1)) < 0.02


def test_logarithms_of_rounded_values_give_no_stripes():
    z = normal(0, 6000, 2) @ [[0.7, 1], [0, 0.3]]
    rows = np.column_stack([np.log(np.exp(z[:, 0]).round(1) + 0.1), z[:, 1]])
    assert cs.prediction_set(rows).summary.components.item() == 1


def test_the_volume_of_a_set_that_absorbs_its_ranked_rows_ignores_their_order():
    rows = cs.distributions.banana.rvs(300, random_state=0)
    forwards, backwards = (cs.prediction_set(each).summary["volume"].item() for each in (rows, rows[::-1]))
    assert forwards == pytest.approx(backwards, rel=1e-10)
