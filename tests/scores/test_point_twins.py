"""Every fast path for points gives the counts of its textbook twin, and a margin of the same sign."""

import numpy as np
import pytest
import shapely

import confsets as cs
from confsets.density import KERNELS, likelihood
from tests import naive_points as naive
from tests.samples import KINDS, sample, with_candidates


def check(score, data, new, twin, n_pilot=0):
    fitted = score.fit(data[:n_pilot], len(data), 0).ranker(data, n_pilot)
    expected = np.array([twin(point) for point in new])
    np.testing.assert_array_equal(np.column_stack(fitted.counts(new)), expected)
    for rank in {1, max(1, len(data) // 10), (len(data) - n_pilot + 1) // 2}:
        field = fitted.field(rank)
        inside = expected.sum(axis=1) > rank
        if field.everything:
            assert inside.all()
        else:
            np.testing.assert_array_equal(field.margin(new) >= 0, inside)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (2, 2), (17, 1), (330, 1), (330, 2), (130, 3), (60, 10)])
def test_fixed_bandwidth(kind, kernel, n, d):
    data, new = with_candidates(kind, n, d, m=5)
    for bandwidth, n_pilot in ((0.02, 0), (0.7, n // 4)):
        ranked = slice(n_pilot, None)
        twin = lambda y: naive.kde_counts(data, y, bandwidth, kernel, ranked)  # noqa: B023, E731
        check(cs.scores.kde(bandwidth, kernel), data, new, twin, n_pilot)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (3, 2), (15, 1), (48, 2), (33, 6), (12, 40)])
def test_likelihood_bandwidth(kind, kernel, n, d):
    data, new = with_candidates(kind, n, d)
    check(cs.scores.kde("likelihood", kernel), data, new, lambda y: naive.likelihood_counts(data, y, kernel))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_matrix_bandwidth(kind, kernel):
    data, new = with_candidates(kind, 70, 3)
    matrix = np.array([[1, 0.6, 0.1], [0.6, 0.5, 0], [0.1, 0, 2]])
    check(cs.scores.kde(matrix, kernel), data, new, lambda y: naive.kde_counts(data, y, matrix, kernel))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("n", "d"), [(20_000, 1), (20_000, 2), (9000, 3), (3000, 7)])
def test_sums_of_many_rows(kind, kernel, n, d):
    data, new = with_candidates(kind, n, d, m=150)
    sums = KERNELS[kernel](data, np.full(d, 0.5))
    found = np.concatenate([sums.at(new), sums.leave_one_out[::40]])
    expected = naive.kernel_sums(data, np.vstack([new, data[::40]]), 0.5, kernel)
    expected[len(new) :] -= 1
    # The twin subtracts an origin first, which costs it digits when clusters are far apart.
    tolerance = 1e-9 if kind == "scattered" else 2e-11
    np.testing.assert_allclose(np.exp(found) if sums.logged else found, expected, rtol=tolerance, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "d", "n_pilot"), [(1, 1, 0), (4, 1, 0), (200, 1, 0), (40, 2, 0), (250, 2, 30), (90, 5, 30)]
)
@pytest.mark.parametrize("name", ["mean", "knn"])
def test_distance_scores(name, kind, n, d, n_pilot):
    data, new = with_candidates(kind, n, d)

    def twin(y):
        points = np.vstack([data, y])
        scale = naive.deviation_and_step(data[:n_pilot] if n_pilot else points)[0] if d > 1 else 1.0
        if name == "mean" and d > 1 and not n_pilot:
            scale = np.abs((points - points[0]) - (points - points[0]).mean(axis=0)).mean(axis=0)
        scores = naive.mean_scores(points, scale) if name == "mean" else naive.knn_scores(points, scale, 5)
        return naive.counts(scores, slice(n_pilot, None))

    check(getattr(cs.scores, name)(), data, new, twin, n_pilot)


@pytest.mark.parametrize("kind", KINDS)
def test_a_function_is_given_the_augmented_sample(kind):
    def from_median(points):
        return np.abs(points - np.median(points, axis=0)).sum(axis=1)

    data, new = with_candidates(kind, 30, 2)
    expected = [sum(naive.counts(from_median(np.vstack([data, y])))) / 31 for y in new]
    assert cs.conformal_pvalues(data, new, score=from_median).p_value.tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2])
def test_the_outline_of_many_rows_follows_the_exact_rule(kind, d):
    data, new = sample(kind, 20_000, d), sample(kind, 3000, d, seed=1)
    fitted = cs.scores.kde(0.3).fit(data[:0], len(data), 0).ranker(data, 0)
    margin = fitted.field(2000).margin(new)
    clear = np.abs(margin) > 1e-6
    assert clear.mean() > 0.9
    np.testing.assert_array_equal((margin >= 0)[clear], (np.add(*fitted.counts(new)) > 2000)[clear])


@pytest.mark.parametrize("kind", ["continuous", "tied", "heavy"])
def test_the_polygons_of_a_very_large_sample_follow_the_exact_rule(kind):
    s = cs.kde_prediction_set(sample(kind, 210_000, 2), alpha=0.3, bandwidth=0.4)
    new = sample("heavy", 20_000, 2, seed=1)
    drawn = shapely.intersects_xy(shapely.MultiPolygon(s._shape(s.levels[0]).polygons), new)
    assert 0.1 < drawn.mean() < 0.9
    assert (drawn != s.contains(new)).mean() < 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [60, 300])
def test_blended_likelihood_margins_are_close_to_exact_ones(kind, n):
    rows, new = np.split(sample(kind, n + 400, 2), [n])
    blended, exact = (likelihood.LikelihoodRanker(rows, "gaussian") for _ in range(2))
    exact.__dict__["_anchors"] = likelihood._EXACT
    found, expected = (ranks.field(n // 10).margin(new) for ranks in (blended, exact))
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=2e-3)
    assert kind != "continuous" or (found != expected).mean() > 0.5
