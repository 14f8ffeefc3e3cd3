import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confsets as cs
from confsets import distributions as ds
from tests.diagnostics.truth import LEVELS, Cube, ball, normal_oracle, radius

Z = stats.norm.isf(0.05)
ARCSINE = math.sin(0.45 * math.pi / 2) ** 2


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_gaussian_volumes(d):
    summary = normal_oracle(d).summary
    exact = np.array([ball(d, radius(d, alpha)) for alpha in LEVELS])
    assert summary.alpha.tolist() == list(LEVELS)
    np.testing.assert_allclose(summary.volume, exact, rtol=0.01)
    assert (abs(summary.volume - exact) <= 4 * summary.volume_error + 1e-8).all()
    assert (summary.volume_error < 0.005 * exact).all()
    assert (summary.components == 1).all()


@pytest.mark.parametrize(
    ("distribution", "intervals"),
    [
        (stats.norm, [[-Z, Z]]),
        (stats.Normal(mu=1, sigma=2), [[1 - 2 * Z, 1 + 2 * Z]]),
        (ds.gaussian(1), [[-Z, Z]]),
        (stats.cauchy(), [stats.cauchy.interval(0.9)]),
        (ds.heavy_tailed(1), [stats.t(3).interval(0.9)]),
        (stats.multivariate_t([0], df=3), [stats.t(3).interval(0.9)]),
        (stats.expon(), [[0, math.log(10)]]),
        (stats.pareto(0.5), [[1, 100]]),
        (stats.gamma(0.1), [[0, stats.gamma(0.1).ppf(0.9)]]),
        (stats.beta(0.5, 0.5), [[0, ARCSINE], [1 - ARCSINE, 1]]),
        (stats.uniform(3, 2), [[3.1, 4.9]]),
        (stats.Uniform(a=0, b=2), [[0.1, 1.9]]),
        (stats.vonmises(2), [stats.vonmises(2).interval(0.9)]),
        (stats.rv_histogram(([1, 9], [0, 1, 2]), density=False), [[1, 2]]),
        (stats.rv_histogram(([2, 8], [0, 1, 2]), density=False), [[0.5, 2]]),
        (ds.gaussian_mixture([0, 1e6]), [[-Z, Z], [1e6 - Z, 1e6 + Z]]),
    ],
)
def test_intervals(distribution, intervals):
    found = cs.oracle_set(distribution).regions[["lower", "upper"]]
    np.testing.assert_allclose(found, intervals, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("centre", "unit"), [(0, 1e-300), (0, 1e300), (1e9, 1)])
def test_units(centre, unit):
    found = cs.oracle_set(stats.norm(centre, unit)).regions[["lower", "upper"]]
    np.testing.assert_allclose((found - centre) / unit, [[-Z, Z]], rtol=1e-6)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_flat_density(d):
    oracle = cs.oracle_set(Cube(d), alpha=[0.1, 0.6])
    np.testing.assert_allclose(oracle.summary.volume, [0.9, 0.4], rtol=0.01)
    points = Cube(d).rvs(40_000, np.random.default_rng(1))
    assert oracle.contains(points, 0.1).mean() == pytest.approx(0.9, abs=0.006)
    assert not oracle.contains(points + 1.01, 0.1).any()


def test_l_shape_against_a_grid():
    axis = np.arange(-8, 12, 0.02)
    density = np.sort(ds.l_shape.pdf(np.stack(np.meshgrid(axis, axis), axis=-1)).ravel())[::-1]
    exact = np.searchsorted(density.cumsum() * 0.02**2, 0.9) * 0.02**2
    assert exact == pytest.approx(23.8, abs=0.1)
    assert cs.oracle_set(ds.l_shape).summary.volume[0] == pytest.approx(exact, rel=0.004)


def test_hole():
    oracle = cs.oracle_set(ds.ring)
    assert oracle.regions.ring.unique().tolist() == [0, 1]
    assert oracle.contains(pd.DataFrame({"a": [0, 3], "b": [0, 0]}, index=[7, 5])).to_dict() == {
        7: False,
        5: True,
    }


def test_far_clusters_and_thin_ellipses():
    far = cs.oracle_set(ds.gaussian_mixture([[0, 0], [1e6, 1e6]])).summary
    assert (far.volume[0], far.components[0]) == (pytest.approx(2 * ball(2, radius(2, 0.1)), rel=0.01), 2)
    cov = np.array([[1e-8, 0.99999], [0.99999, 1e8]])
    thin = cs.oracle_set(
        stats.multivariate_normal([0, 0], stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))
    )
    assert thin.summary.volume[0] == pytest.approx(
        ball(2, radius(2, 0.1)) * np.linalg.det(cov) ** 0.5, rel=0.01
    )


def test_rare_spikes_are_found():
    line = stats.Mixture([stats.Normal(), stats.Normal(mu=1e3, sigma=1e-4)], weights=[0.9999, 0.0001])
    assert cs.oracle_set(line).cluster([0, 500, 1e3]).tolist() == [0, -1, 1]
    plane = ds.gaussian_mixture([[0, 0], [30, 30]], sd=[1, 0.003], weights=[1, 3e-4])
    assert cs.oracle_set(plane).cluster([[0, 0], [15, 15], [30, 30]]).tolist() == [0, -1, 1]


@pytest.mark.parametrize("d", [1, 2])
def test_pickle(d):
    oracle = normal_oracle(d)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(oracle)).regions, oracle.regions)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (stats.poisson(3), "it is discrete"),
        (stats.multinomial(5, [0.3, 0.7]), "it is discrete"),
        (stats.dirichlet([1, 2, 3]), "flat subspace"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), "flat subspace"),
        (stats.vonmises_fisher([0, 0, 1.0], 2), "must be continuous"),
        (stats.wishart(3, np.eye(2)), "numbers or rows"),
        (stats.Normal(mu=[0, 1]), "one value for each parameter"),
        (stats.norm([0, 1]), "one valid value"),
        (stats.norm(0, -1), "one valid value"),
        (stats.gamma, "one valid value"),
        (stats.Normal, "can be drawn from"),
        ("norm", "can be drawn from"),
        (Cube(1, height=2), "integrates to 2"),
    ],
)
def test_refused(distribution, message):
    with pytest.raises(ValueError, match=message):
        cs.oracle_set(distribution)
