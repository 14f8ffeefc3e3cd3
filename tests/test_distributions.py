import pickle

import numpy as np
import pytest
from scipy import stats

from confsets import distributions as ds

NAMES = [name for name in ds.__all__ if name != "gaussian_mixture"]
EVERY = [
    getattr(ds, name)(d) for name in NAMES for d in (1, 2, 5) if d > 1 or name not in ("l_shape", "banana")
]


@pytest.mark.parametrize("distribution", EVERY, ids=repr)
def test_draws_follow_the_density(distribution):
    """Importance sampling from the density alone finds mass 1, and the draws' own entropy and centre."""
    points = distribution.rvs(20_000, random_state=0).reshape(-1, distribution.d)
    log_density = distribution.logpdf(points)
    wide = stats.multivariate_t(points.mean(axis=0), np.cov(points.T), df=3)
    probes = wide.rvs(10_000 * distribution.d**2, random_state=1).reshape(-1, distribution.d)
    weights = np.exp(distribution.logpdf(probes) - wide.logpdf(probes))
    assert weights.mean() == pytest.approx(1, abs=0.06)
    assert (abs(np.average(probes, 0, weights) - points.mean(axis=0)) < 0.1 * points.std(axis=0)).all()
    assert np.average(
        distribution.logpdf(probes[weights > 0]), weights=weights[weights > 0]
    ) == pytest.approx(log_density.mean(), abs=0.1)


def test_l_shape_is_the_stated_mixture():
    points = np.random.default_rng(0).normal(size=(20, 2)) * 3
    arms = stats.norm([1.9, 0], [2, 0.5]).pdf(points), stats.norm([0, 1.9], [0.5, 2]).pdf(points)
    np.testing.assert_allclose(ds.l_shape.pdf(points), sum(arm.prod(axis=1) for arm in arms) / 2)


def test_mixture_with_covariances():
    cov = [[2, 0.9], [0.9, 1]]
    mixture = ds.gaussian_mixture([[1, 2]], cov=cov)
    points = mixture.rvs(100_000, random_state=0)
    np.testing.assert_allclose(np.cov(points.T), cov, atol=0.03)
    np.testing.assert_allclose(mixture.logpdf(points), stats.multivariate_normal([1, 2], cov).logpdf(points))


def test_shapes_follow_scipy():
    assert ds.bimodal.rvs(3, random_state=0).shape == (3,)
    assert ds.bimodal.pdf(0.0).shape == ds.ring.pdf([0, 3]).shape == ()
    assert ds.bimodal.pdf([0, 1]).shape == ds.bimodal.pdf([[0], [1]]).shape == (2,)
    assert ds.ring.pdf(np.zeros((4, 3, 2))).shape == (4, 3)
    assert ds.skewed.pdf([-1, 1]) == 0


@pytest.mark.parametrize("distribution", [ds.ring(3), ds.l_shape(), ds.gaussian_mixture([0, 4])], ids=repr)
def test_pickle(distribution):
    copy = pickle.loads(pickle.dumps(distribution))
    np.testing.assert_array_equal(copy.rvs(5, random_state=1), distribution.rvs(5, random_state=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ds.banana(1), "d must be a whole number of at least 2"),
        (lambda: ds.ring.pdf([1, 2, 3]), "2 coordinates"),
        (lambda: ds.gaussian_mixture([0, np.nan]), "means has a missing"),
        (lambda: ds.gaussian_mixture([0, 1], weights=[1]), "weights must be 2"),
        (lambda: ds.gaussian_mixture([0, 1], sd=-1), "sd must be positive"),
        (lambda: ds.gaussian_mixture([[0, 1]], cov=[[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
