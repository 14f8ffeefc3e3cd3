"""The mixture and k-means scores."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

import confsets as cs
from confsets.density.mixture.ellipsoids import Ellipsoids
from confsets.scores.points.clusters import SETTINGS, _without_strays
from tests import naive_extensions as naive
from tests.holding_out import assert_valid, held_out_counts, pilot_of_first_rows
from tests.samples import KINDS, sample
from validation.other_scores import blobs

both = pytest.mark.parametrize("score", ["mixture", "kmeans"])


def parts(s, alpha=0.1):
    groups = [group for _, group in s.ellipsoids.query("alpha == @alpha").groupby("ellipsoid")]
    return (
        np.array([group["weight"].iloc[0] for group in groups]),
        np.array([group["centre"] for group in groups]),
        np.array([group.filter(like="covariance_") for group in groups]),
        np.array([group["radius"].iloc[0] for group in groups]),
    )


def tilted(n, d, seed=0):
    rng = np.random.default_rng(seed)
    group, shapes = rng.choice(3, n, p=[0.5, 0.3, 0.2]), np.eye(d) + 0.4 * rng.normal(size=(3, d, d))
    return np.einsum("nij,nj->ni", shapes[group], rng.normal(size=(n, d))) + 14 * group[:, None]


def chosen(s):
    return s.tuning.query("chosen").iloc[0, 0]


@both
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["full", "split"])
def test_each_ranked_row_held_out_in_turn(score, kind, method):
    counts = held_out_counts(sample(kind, 30, 2), getattr(cs.scores, score)(), method)
    assert_valid(counts)
    if kind == "continuous":
        assert sorted(counts) == list(range(1, len(counts) + 1))


@pytest.mark.parametrize("d", [1, 2, 4])
def test_mixture_pvalues_rank_the_largest_weighted_density(d):
    data, new = tilted(300, d), tilted(40, d, seed=1)
    s = cs.prediction_set(data, score=cs.scores.mixture(3), alpha=0.02)
    model = parts(s, 0.02)[:3]
    ranked = naive.mixture_scores(np.delete(data, s.pilot.index, axis=0), *model)
    expected = [naive.pvalue(ranked, own) for own in naive.mixture_scores(new, *model)]
    np.testing.assert_allclose(s.pvalues(new), expected)


def test_mixture_agrees_with_scikit_learn():
    s = cs.prediction_set(tilted(3000, 3), score=cs.scores.mixture(3))
    peer = GaussianMixture(3, random_state=0).fit(
        _without_strays(s._space.values[s._ranking.pilot], SETTINGS)
    )
    order = np.argsort(-peer.weights_)
    for ours, theirs in zip(parts(s), (peer.weights_, peer.means_, peer.covariances_), strict=False):
        np.testing.assert_allclose(ours, theirs[order], rtol=0.03, atol=0.02)


def test_kmeans_centres_are_means_and_pvalues_rank_distances():
    data, new = np.split(blobs(4, 440, 3, np.random.default_rng(0)), [400])
    s = cs.prediction_set(data, score=cs.scores.kmeans(4))
    _, centres, covariances, _ = parts(s)
    deviations, pilot = np.sqrt(covariances[0].diagonal()), s.pilot.to_numpy()
    labels = naive.nearest_centre(pilot, centres, deviations)[1]
    np.testing.assert_allclose(centres, [pilot[labels == j].mean(axis=0) for j in range(4)])
    np.testing.assert_allclose(deviations, (pilot - centres[labels]).std(axis=0), rtol=0.01)
    ranked = naive.nearest_centre(np.delete(data, s.pilot.index, axis=0), centres, deviations)[0]
    expected = [naive.pvalue(ranked, own) for own in naive.nearest_centre(new, centres, deviations)[0]]
    np.testing.assert_allclose(s.pvalues(new), expected)


@both
@pytest.mark.parametrize("d", [1, 2, 4])
def test_the_set_is_the_union_of_its_ellipsoids(score, d):
    s = cs.prediction_set(tilted(600, d), score=getattr(cs.scores, score)(3), alpha=[0.1, 0.7])
    new = tilted(200, d, seed=1)
    for alpha, row in zip((0.1, 0.7), s.summary.itertuples(), strict=True):
        _, centres, covariances, radii = parts(s, alpha)
        assert (
            s.contains(new, alpha).tolist() == naive.in_ellipsoids(new, centres, covariances, radii).tolist()
        )
        volume = math.pi ** (d / 2) / math.gamma(d / 2 + 1) * radii**d @ np.sqrt(np.linalg.det(covariances))
        assert row.volume == pytest.approx(volume, rel=1e-3, abs=4 * row.volume_error)
        assert row.components == len(radii)


def test_tuning_counts_an_overlap_once():
    discs = Ellipsoids(np.ones(2) / 2, np.array([[0.0, 0], [1, 0]]), np.ones((2, 2, 1)), np.zeros(2))
    square = np.random.default_rng(0).uniform(-1, 1, (2, 40_000))
    lens = 2 * math.pi / 3 - math.sqrt(3) / 2
    area = math.pi * math.exp(discs.log_volume(1.0, square[:, np.hypot(*square) < 1]))
    assert area == pytest.approx(2 * math.pi - lens, rel=0.01)


@both
@pytest.mark.parametrize(("k", "d"), [(1, 2), (2, 1), (4, 2), (7, 3)])
def test_tuning_counts_blobs(score, k, d):
    s = cs.prediction_set(blobs(k, 200 * k, d, np.random.default_rng(k)), score=score)
    assert chosen(s) == k == s.summary["components"].item()
    assert s.tuning.query("chosen")["volume"].item() == pytest.approx(s.summary["volume"].item(), rel=0.4)


@pytest.mark.parametrize(("k", "n", "d"), [(3, 100, 5), (8, 300, 5), (3, 200, 10)])
def test_a_mixture_counts_blobs_of_few_rows(k, n, d):
    rng = np.random.default_rng(0)
    assert sum(chosen(cs.prediction_set(blobs(k, n, d, rng), score="mixture")) == k for _ in range(10)) >= 9


def test_kmeans_finds_the_one_column_that_matters():
    rows = np.random.default_rng(0).normal(size=(1500, 15))
    rows[:, 6] += 12 * (np.arange(1500) % 4)
    assert chosen(cs.prediction_set(rows, score="kmeans")) == 4


@both
@pytest.mark.parametrize("kind", ["continuous", "tied", "heavy"])
@pytest.mark.parametrize("unit", [[1e-3, 7e4], [1e-300, 1e300]])
def test_units_and_origin_do_not_matter(score, kind, unit):
    data, new = np.split(sample(kind, 240, 2), [200])
    moved = cs.conformal_pvalues((data + 50) * unit, (new + 50) * unit, score=score)
    pd.testing.assert_frame_equal(moved, cs.conformal_pvalues(data, new, score=score))


@both
def test_wild_pilot_rows_get_no_ellipsoid(score):
    data = blobs(2, 400, 2, np.random.default_rng(0))
    with pilot_of_first_rows():
        clean = cs.prediction_set(data, score=score)
        data[clean.pilot.index[:3]] = [[1e9, 0], [-1e200, 1e200], [5, 1e9]]
        s = cs.prediction_set(data, score=score)
    assert chosen(s) == 2
    assert s.summary["volume"].item() == pytest.approx(clean.summary["volume"].item(), rel=0.1)


@both
def test_a_constant_column_must_match(score):
    data = pd.DataFrame({"flat": 0.0, "x": sample("continuous", 100, 1).ravel()})
    s = cs.prediction_set(data, score=score)
    assert s.pvalues([[1e9, 0]]).item() == 1 / (101 - len(s.pilot))
    assert s.pvalues(data).tolist() == s._on([1]).pvalues(data).tolist()
    assert not s.ellipsoids["covariance_flat"].any()
    with pytest.raises(ValueError, match="'flat'"):
        s.summary  # noqa: B018


@both
def test_all_rows_equal(score):
    assert cs.conformal_pvalues(np.ones((19, 2)), [[1, 1], [1, 2]], score=score).p_value.tolist() == [
        1,
        1 / 11,
    ]


@both
@pytest.mark.parametrize("n", [1, 4, 12])
def test_too_few_rows_give_the_whole_space(score, n):
    with pytest.warns(cs.SmallSampleWarning, match="needs at least 13 rows"):
        s = cs.prediction_set(sample("continuous", n, 2), score=score)
    assert s.contains([[1e6, 0]]).item()
    assert s.summary["volume"].item() == s.ellipsoids["radius"].min() == np.inf


@both
def test_more_columns_or_clusters_than_rows(score):
    data = sample("continuous", 30, 50)
    for count in ("volume", 40):
        pvalues = cs.conformal_pvalues(data, data[:1] + 1000, score=getattr(cs.scores, score)(count))
        assert pvalues["p_value"].item() == 1 / 16


@both
def test_rounded_data_gets_no_slivers(score):
    s = cs.prediction_set(np.random.default_rng(0).normal(0, 1.5, 2000).round(), score=score)
    assert s.summary["components"].item() == 1


@both
def test_a_saved_set_gives_the_same_answers(score):
    s = cs.prediction_set(tilted(200, 2), score=score, rng=5)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(s)).ellipsoids, s.ellipsoids)


@pytest.mark.parametrize("count", [0, 2.5, "auto", None, True])
def test_bad_counts_are_named(count):
    with pytest.raises(ValueError, match="components"):
        cs.scores.mixture(count)
    with pytest.raises(ValueError, match="clusters"):
        cs.scores.kmeans(count)


def test_limits_and_other_scores():
    with pytest.raises(ValueError, match="at most 200 columns"):
        cs.prediction_set(np.ones((30, 201)), score="mixture")
    with pytest.raises(ValueError, match="kmeans takes at most 1000"):
        cs.prediction_set(np.ones((30, 1001)), score="kmeans")
    assert cs.prediction_set(range(30), score="mean", method="split").ellipsoids is None
