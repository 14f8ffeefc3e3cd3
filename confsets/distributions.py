"""Distributions with known densities, for oracle sets and coverage studies.

Each has `rvs`, `pdf` and `logpdf`, as in scipy.stats. Use it as it is, or call it for another dimension.

============== ================================================================= ==========
name           shape                                                             default d
============== ================================================================= ==========
`gaussian`     the standard normal                                               2
`bimodal`      two unequal bumps along the first column                          1
`l_shape`      a long Gaussian arm along each axis                               2
`blobs`        three separated clusters of unequal weight and width              2
`ring`         a shell of radius 3 around a hole                                 2
`banana`       a Gaussian bent along a parabola; needs d >= 2                    2
`skewed`       independent log-normal columns                                    2
`heavy_tailed` Student's t with 3 degrees of freedom                             2
============== ================================================================= ==========

`gaussian_mixture` makes any other mixture.

>>> import confsets as cs
>>> cs.distributions.l_shape.rvs(100, random_state=0).shape
(100, 2)
>>> cs.distributions.ring(d=5).rvs(100, random_state=0).shape
(100, 5)
>>> round(float(cs.distributions.gaussian(d=1).pdf(0)), 4)
0.3989
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.memory import check_memory
from confsets.core.options import read_count
from confsets.core.randomness import generator
from confsets.core.record import saved

__all__ = [
    "banana",
    "bimodal",
    "blobs",
    "gaussian",
    "gaussian_mixture",
    "heavy_tailed",
    "l_shape",
    "ring",
    "skewed",
]


@dataclass(frozen=True)
class Distribution(ABC):
    """A continuous distribution in d dimensions."""

    d: int

    @abstractmethod
    def _draw(self, size: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _log_density(self, points: Floats) -> Floats: ...

    def rvs(self, size: int = 1, random_state: Any = None) -> Floats:
        """`size` draws, a row each; a vector if d is 1. `random_state` is a seed or a Generator."""
        size = read_count(size, "size", 0)
        check_memory(3 * size * self.d, f"size={size:,}")
        points = self._draw(size, generator(random_state))
        return points[:, 0] if self.d == 1 else points

    def logpdf(self, x: Any) -> Any:
        """The log density at `x`, whose last axis holds the coordinates; if d is 1 it may be left out."""
        points = np.ma.asarray(x, dtype=float).filled(np.nan)
        if self.d == 1 and (points.ndim < 2 or points.shape[-1] != 1):
            points = points[..., None]
        if points.shape[-1:] != (self.d,):
            raise ValueError(
                f"x must have {self.d} coordinates along its last axis, not shape {points.shape}"
            )
        with np.errstate(over="ignore"):
            return self._log_density(points.reshape(-1, self.d)).reshape(points.shape[:-1])[()]

    def pdf(self, x: Any) -> Any:
        """The density at `x`, which is read as in `logpdf`."""
        return np.exp(self.logpdf(x))


@saved("gaussian_mixture")
@dataclass(frozen=True, eq=False, repr=False)
class GaussianMixture(Distribution):
    """What `gaussian_mixture` returns."""

    weights: Floats
    means: Floats
    covariances: Floats

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"gaussian_mixture of {len(self.weights)} in d={self.d}"

    @cached_property
    def _factors(self) -> Floats:
        return np.linalg.cholesky(self.covariances)

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        part = rng.choice(len(self.weights), size, p=self.weights)
        points = rng.normal(size=(size, self.d))
        for at, (mean, factor) in enumerate(zip(self.means, self._factors, strict=True)):
            rows = part == at
            points[rows] = mean + points[rows] @ factor.T
        return points

    def _log_density(self, points: Floats) -> Floats:
        parts = np.empty((len(self.weights), len(points)))
        for part, weight, mean, factor in zip(parts, self.weights, self.means, self._factors, strict=True):
            part[:] = _log_normal((points - mean) @ np.linalg.inv(factor).T)
            part += math.log(weight) - np.log(factor.diagonal()).sum()
        top = parts.max(axis=0)
        return top + np.log(np.exp((parts - top.clip(min=-1e300)).clip(min=-700)).sum(axis=0))


def gaussian_mixture(means: Any, *, sd: Any = None, cov: Any = None, weights: Any = None) -> GaussianMixture:
    """A mixture of k Gaussians in any dimension.

    Parameters
    ----------
    means : array
        A row for each component; a vector is components on the line.
    sd : number or array, optional
        Standard deviations: one number, one for each component, or a (k, d) array. The default is 1.
    cov : array, optional
        In place of `sd`: one (d, d) covariance matrix, or one for each component.
    weights : array, optional
        Positive, and scaled to sum to 1. The default is equal weights.

    Returns
    -------
    A distribution with `rvs`, `pdf` and `logpdf`.

    Examples
    --------
    >>> import confsets as cs
    >>> mixture = cs.distributions.gaussian_mixture([-2, 2], sd=[0.5, 1], weights=[1, 3])
    >>> mixture.pdf([-2, 2]).round(3)
    array([0.2  , 0.299])
    """
    centres = _read_array(means, "means")
    centres = centres[:, None] if centres.ndim == 1 else centres
    if centres.ndim != 2 or centres.size == 0:
        raise ValueError("means must have a row for each component")
    k, d = centres.shape
    shares = np.ones(k) if weights is None else _read_array(weights, "weights")
    if shares.shape != (k,) or not (shares > 0).all():
        raise ValueError(f"weights must be {k} positive numbers, one for each component")
    if cov is None:
        spread = _read_array(1 if sd is None else sd, "sd")
        if spread.shape not in ((), (k,), (k, d)) or not (spread > 0).all():
            raise ValueError(f"sd must be positive: one number, {k} of them, or a ({k}, {d}) array")
        matrices = np.broadcast_to(spread.T, (d, k)).T[:, :, None] ** 2 * np.eye(d)
    else:
        matrices = _read_array(cov, "cov")
        if sd is not None or matrices.shape not in ((d, d), (k, d, d)):
            raise ValueError(f"cov must be one ({d}, {d}) matrix or {k} of them, and cannot go with sd")
        matrices = np.broadcast_to(matrices, (k, d, d)).copy()
        if not np.allclose(matrices, matrices.mT, atol=0) or not (np.linalg.eigvalsh(matrices) > 0).all():
            raise ValueError("cov must be symmetric and positive definite")
    return GaussianMixture(d, shares / shares.sum(), centres, matrices)


def _read_array(values: Any, name: str) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a missing or infinite value")
    return array


def _log_normal(points: Floats) -> Floats:
    return -(np.einsum("ij,ij->i", points, points) + points.shape[1] * math.log(2 * math.pi)) / 2


class _Family(Distribution):
    """A named shape that exists in several dimensions."""

    _name: ClassVar[str]
    _fewest: ClassVar[int] = 1

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            cls._name = name
            saved(name)(cls)

    def __call__(self, d: int | None = None) -> Self:
        """The same shape in `d` dimensions."""
        return self if d is None else replace(self, d=read_count(d, "d", self._fewest))

    def __repr__(self) -> str:
        return f"{self._name}(d={self.d})"


class _MixtureFamily(_Family):
    @abstractmethod
    def _build(self) -> GaussianMixture: ...

    @cached_property
    def _mixture(self) -> GaussianMixture:
        return self._build()

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        return self._mixture._draw(size, rng)

    def _log_density(self, points: Floats) -> Floats:
        return self._mixture._log_density(points)


class _Gaussian(_MixtureFamily, name="gaussian"):
    def _build(self) -> GaussianMixture:
        return gaussian_mixture(np.zeros((1, self.d)))


class _Bimodal(_MixtureFamily, name="bimodal"):
    def _build(self) -> GaussianMixture:
        return gaussian_mixture(np.outer([-3, 3], np.eye(self.d)[0]), sd=[0.7, 1], weights=[0.4, 0.6])


class _LShape(_MixtureFamily, name="l_shape"):
    _fewest = 2

    def _build(self) -> GaussianMixture:
        return gaussian_mixture(1.9 * np.eye(self.d), sd=0.5 + 1.5 * np.eye(self.d))


class _Blobs(_MixtureFamily, name="blobs"):
    def _build(self) -> GaussianMixture:
        means = np.array([[-7, 0], [0, 7], [7, 0]]) @ np.eye(2, self.d)
        return gaussian_mixture(means, sd=[1, 0.6, 0.8], weights=[0.45, 0.25, 0.3])


class _Ring(_Family, name="ring"):
    """A uniform direction times a log-normal radius."""

    _RADIUS = 3.0
    _WIDTH = 0.15

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        directions = rng.normal(size=(size, self.d))
        radii = self._RADIUS * rng.lognormal(0, self._WIDTH, (size, 1))
        return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def _log_density(self, points: Floats) -> Floats:
        log_radii = np.log(np.linalg.norm(points, axis=1).clip(1e-300, 1e300))
        log_sphere = math.log(2) + self.d / 2 * math.log(math.pi) - math.lgamma(self.d / 2)
        standard = (log_radii[:, None] - math.log(self._RADIUS)) / self._WIDTH
        return _log_normal(standard) - math.log(self._WIDTH) - self.d * log_radii - log_sphere


class _Banana(_Family, name="banana"):
    """Standard normal columns, but for the second, which is half the first's square plus noise."""

    _fewest = 2
    _NOISE = 0.35

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        points = rng.normal(size=(size, self.d))
        points[:, 1] = points[:, 0] ** 2 / 2 + self._NOISE * points[:, 1]
        return points

    def _log_density(self, points: Floats) -> Floats:
        standard = points.copy()
        standard[:, 1] = (points[:, 1] - points[:, 0] ** 2 / 2) / self._NOISE
        return _log_normal(standard) - math.log(self._NOISE)


class _Skewed(_Family, name="skewed"):
    _WIDTH = 0.6

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.lognormal(0, self._WIDTH, (size, self.d))

    def _log_density(self, points: Floats) -> Floats:
        logs = np.log(points.clip(1e-300, 1e300))
        inside = _log_normal(logs / self._WIDTH) - logs.sum(axis=1) - self.d * math.log(self._WIDTH)
        return np.where((points <= 0).any(axis=1), -np.inf, inside)


class _HeavyTailed(_Family, name="heavy_tailed"):
    _FREEDOM = 3

    def _draw(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.normal(size=(size, self.d)) * np.sqrt(
            self._FREEDOM / rng.chisquare(self._FREEDOM, (size, 1))
        )

    def _log_density(self, points: Floats) -> Floats:
        nu = self._FREEDOM
        power = (self._FREEDOM + self.d) / 2
        constant = math.lgamma(power) - math.lgamma(nu / 2) - self.d / 2 * math.log(nu * math.pi)
        return constant - power * np.log1p((points**2).sum(axis=1) / nu)


gaussian = _Gaussian(2)
bimodal = _Bimodal(1)
l_shape = _LShape(2)
blobs = _Blobs(2)
ring = _Ring(2)
banana = _Banana(2)
skewed = _Skewed(2)
heavy_tailed = _HeavyTailed(2)
