import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confsets as cs
from confsets import distributions as ds
from tests.diagnostics.truth import LEVELS, ball, ball_less_shifted_ball, normal_oracle, radius

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")
PARTS = ["volume", "only_a", "only_b"]


def parts(a, b, **options):
    return cs.symmetric_difference(a, b, **options)[PARTS].iloc[0].tolist()


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_shifted_gaussians(d):
    shifted = cs.oracle_set(stats.multivariate_normal(np.eye(d)[0]))
    row = cs.symmetric_difference(normal_oracle(d), shifted).iloc[0]
    exact = 2 * ball_less_shifted_ball(d, radius(d, 0.1), 1)
    assert row.volume == pytest.approx(exact, rel=0.01)
    assert abs(row.volume - exact) <= 4 * row.volume_error + 1e-8
    assert [row.only_a, row.only_b] == pytest.approx([exact / 2] * 2, rel=0.02)


@pytest.mark.parametrize("d", [1, 2])
def test_nested_gaussians_at_each_level(d):
    frame = cs.symmetric_difference(normal_oracle(d), normal_oracle(d, sd=2.0))
    assert frame.columns.tolist() == ["alpha", *PARTS, "volume_error"]
    assert frame.alpha.tolist() == list(LEVELS)
    assert (frame.only_a == 0).all()
    np.testing.assert_allclose(frame.only_b, [(2**d - 1) * ball(d, radius(d, a)) for a in LEVELS], rtol=0.01)


@pytest.mark.parametrize(("d", "steps"), [(1, 100_000), (2, 400), (3, 80)])
def test_against_counting_on_a_grid(d, steps):
    a, b = (cs.kde_prediction_set(ds.ring(d).rvs(60, seed), bandwidth=0.5) for seed in (0, 1))
    axis = -8 + 16 * (np.arange(steps) + 0.5) / steps
    grid = np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)
    in_a, in_b = a.contains(grid), b.contains(grid)
    counted = np.array([(in_a ^ in_b).mean(), (in_a & ~in_b).mean(), (in_b & ~in_a).mean()]) * 16**d
    # With so many draws, the tolerance is about five standard errors.
    np.testing.assert_allclose(parts(a, b, draws=600_000), counted, atol=0.015 * counted[0])
    assert parts(a, a, draws=1000) == [0, 0, 0]


def test_the_standard_error_is_the_spread():
    a, b = (cs.kde_prediction_set(ds.blobs(3).rvs(60, seed), bandwidth=1) for seed in (0, 1))
    runs = pd.concat(cs.symmetric_difference(a, b, draws=1000, rng=seed) for seed in range(60))
    assert runs.volume.std() / runs.volume_error.mean() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("d", [2, 3])
def test_columns_are_matched_by_name(d):
    data = pd.DataFrame(ds.banana(d).rvs(60, 0) + 5 * np.arange(d), columns=list("xyz"[:d]))
    rolled = data[np.roll(data.columns, 1)]
    a, b, bare = (cs.kde_prediction_set(rows, bandwidth=0.6) for rows in (data, rolled, rolled.to_numpy()))
    assert parts(a, b, draws=2000)[0] < 0.002 * a.summary.volume[0]
    assert parts(a, bare, draws=2000)[0] > a.summary.volume[0]
    with pytest.raises(ValueError, match="cannot be matched"):
        cs.symmetric_difference(a, cs.kde_prediction_set(data.rename(columns={"x": "w"}), bandwidth=1))


@pytest.mark.parametrize(("units", "origin"), [([1e-200, 1e200], 0), ([1e-120, 1e-120], 0), ([1, 1], 1e9)])
def test_units_and_origin(units, origin):
    def difference(units, origin):
        samples = [ds.l_shape.rvs(50, seed) * units + origin for seed in (0, 1)]
        return parts(*(cs.kde_prediction_set(rows, bandwidth=units) for rows in samples))

    np.testing.assert_allclose(
        np.array(difference(units, origin)) / np.prod(units), difference([1, 1], 0), rtol=1e-3
    )


@pytest.mark.parametrize("d", [1, 2, 3])
def test_unbounded_sets(d):
    data = ds.gaussian(d).rvs(5, 0)
    everything = cs.kde_prediction_set(data)
    bounds = [(0, None)] + [(None, None)] * (d - 1)
    half, oracle = cs.kde_prediction_set(abs(data), bounds=bounds), normal_oracle(d)
    assert parts(everything, oracle, draws=2000) == [math.inf, math.inf, 0]
    assert parts(everything, everything) == [0, 0, 0]
    assert parts(half, everything) == [math.inf, 0, math.inf]
    half_ball = pytest.approx(ball(d, radius(d, 0.1)) / 2, rel=0.02)
    assert parts(oracle, half) == [math.inf, half_ball, math.inf]


def test_levels_are_matched_by_value():
    data = ds.bimodal.rvs(50, 0)
    a, b = (
        cs.kde_prediction_set(data, alpha=alpha, bandwidth=1) for alpha in ([0.5, 0.2, 0.1], [1 - 0.9, 0.5])
    )
    frame = cs.symmetric_difference(a, b)
    assert (frame.alpha.tolist(), frame.volume.tolist()) == ([0.5, 0.1], [0, 0])


def test_refused():
    line = normal_oracle(1)
    with pytest.raises(ValueError, match=r"b has alpha 0\.3"):
        cs.symmetric_difference(line, cs.oracle_set(stats.norm, alpha=0.3))
    with pytest.raises(ValueError, match="1 column"):
        cs.symmetric_difference(line, normal_oracle(2))
    with pytest.raises(ValueError, match="b must be a prediction set"):
        cs.symmetric_difference(line, stats.norm())
