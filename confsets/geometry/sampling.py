"""Volume by importance sampling, from a proposal that is fitted to the set. Coordinates are standard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.geometry import frozen
from confsets.geometry.field import Field
from confsets.geometry.kernel_sums import gaussian_sums
from confsets.geometry.tree import Tree, build_tree

Membership = Callable[[Floats], Bools]


@dataclass(frozen=True, eq=False)
class ImportanceSampler:
    """Gaussian blurs of the centres, of several widths, and lastly one Gaussian over the whole set."""

    centres: Floats
    tree: Tree  # of the centres
    widths: Floats
    mean: Floats  # of the Gaussian over the whole set
    factor: Floats  # the Cholesky factor of its covariance
    shares: Floats  # of each width, and lastly of that Gaussian

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        noise = rng.normal(size=(size, len(self.mean)))
        part = rng.choice(len(self.shares), size, p=self.shares)
        points = rng.choice(self.centres, size) + noise * np.append(self.widths, 0)[part, None]
        whole = part == len(self.widths)
        points[whole] = self.mean + noise[whole] @ self.factor.T
        return points

    def log_parts(self, points: Floats) -> Floats:
        """The log density of each part, times its share, a row for each part."""
        d = len(self.mean)
        blurs = [
            gaussian_sums(self.tree, points, np.full(d, 1 / width))[0][:, 0] - d * math.log(width)
            for width in self.widths
        ]
        whitened = np.linalg.solve(self.factor, (points - self.mean).T)
        whole = -(whitened**2).sum(axis=0) / 2 - np.log(self.factor.diagonal()).sum()
        parts = np.vstack([np.array(blurs) - math.log(len(self.centres)), whole])
        return parts + np.log(self.shares)[:, None] - d / 2 * math.log(2 * math.pi)

    def sample(self, contains: Membership, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The draws that hit the set, and log weights that sum to an estimate of its volume."""
        points = self.draw(size, rng)
        points = points[contains(points)]
        return points, -np.logaddexp.reduce(self.log_parts(points)) - math.log(size)


def estimate(log_weights: Floats, size: int) -> tuple[float, float]:
    """The log volume and its relative standard error, from the hits among `size` draws."""
    if len(log_weights) == 0:
        return -math.inf, 0.0
    log_volume = float(np.logaddexp.reduce(log_weights))
    relative_variance = float(np.exp(2 * (log_weights - log_volume)).sum()) - 1 / size
    return log_volume, math.sqrt(max(relative_variance, 0))


def fit_proposal(
    contains: Membership, seeds: Floats, batch: int, rng: np.random.Generator
) -> ImportanceSampler:
    """Adapted to the set on a few batches of draws. A `batch` of 0 gives the first guess."""
    d = seeds.shape[1]
    centres, radii = _centres_and_radii(contains, seeds, rng)
    adapts = batch > 0
    count = frozen.WIDTHS if adapts else 2
    widest = radii.max() * (1.5 if adapts else 0.5)
    widths = np.geomspace(radii.min() / 2, widest, count) / math.sqrt(d)
    mean, factor = _overall_gaussian(contains, centres, np.median(radii) ** 2 / d, rng)
    proposal = ImportanceSampler(
        centres=centres,
        tree=build_tree(centres, np.ones(d)),
        widths=widths,
        mean=mean,
        factor=factor,
        shares=np.append(np.full(count, 0.7 / count), 0.3),
    )
    for _ in range(frozen.ADAPTING_ROUNDS if adapts else 0):
        points = proposal.draw(batch, rng)
        points = points[contains(points)]
        if len(points):
            proposal = _adapted(proposal, points)
    # Idle widths are dropped to save time; the widest stays, to keep every weight bounded.
    busy = proposal.shares > 0.03
    busy[-2:] = True
    shares = np.maximum(proposal.shares[busy], 0.05)
    return replace(proposal, widths=widths[busy[:-1]], shares=shares / shares.sum())


def _centres_and_radii(
    contains: Membership, seeds: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Members of the set that leave none of its seeds far away, and how far it runs from some of them."""
    first = rng.permutation(len(seeds))[: frozen.FIRST_CENTRES]
    inside = contains(seeds[first])
    centres = seeds[first[inside] if inside.any() else first]
    radii = _exit_radii(contains, rng.choice(centres, frozen.RAYS), _directions(seeds.shape[1], rng))
    others = np.delete(seeds, first, axis=0)
    inverse = np.full(seeds.shape[1], 1 / np.median(radii))
    log_sums, _ = gaussian_sums(build_tree(centres, inverse), others, inverse)
    remote = others[log_sums[:, 0] < -1]
    return np.vstack([centres, remote[contains(remote)]]), np.maximum(radii, np.quantile(radii, 0.1))


def _directions(d: int, rng: np.random.Generator) -> Floats:
    directions = rng.normal(size=(frozen.RAYS, d))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _exit_radii(contains: Membership, starts: Floats, directions: Floats) -> Floats:
    """How far each ray runs inside the set, to a few percent."""
    radii = np.full(len(starts), 2.0**-6)
    going = np.ones(len(starts), bool)
    while going.any():
        going[going] = contains(starts[going] + radii[going, None] * directions[going])
        radii[going] *= 4
    radii /= 2
    for factor in 2**0.5 ** np.arange(1, 5):
        radii *= np.where(contains(starts + radii[:, None] * directions), factor, 1 / factor)
    return radii


def _overall_gaussian(
    contains: Membership, centres: Floats, blur: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A first Gaussian over the whole set. In many dimensions nearly all the volume is at the rim, so its
    size has to be right to a few percent; where the set has a middle, rays from there measure that."""
    (count, d) = centres.shape
    mean = centres.mean(axis=0)
    scatter = (centres - mean).T @ (centres - mean) / count
    trust = _covariance_weight(count, d)
    factor = _cholesky(trust * scatter + np.diag((1 - trust) * scatter.diagonal() + blur))
    if d > 3 and contains(mean[None])[0]:
        radii = _exit_radii(contains, np.tile(mean, (frozen.RAYS, 1)), _directions(d, rng) @ factor.T)
        factor *= np.quantile(radii, 0.75) / math.sqrt(d + 2)
    return mean, factor


def _covariance_weight(points: float, d: int) -> float:
    """The weight to give a covariance estimated from so many points."""
    return points / (points + d * d / 2)


def _cholesky(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance + 1e-9 * np.diag(covariance.diagonal()))


def _adapted(proposal: ImportanceSampler, hits: Floats) -> ImportanceSampler:
    """Steps of EM towards the uniform law on the set."""
    parts = proposal.log_parts(hits)
    density = np.logaddexp.reduce(parts)
    weights = np.exp(density.min() - density)
    weights /= weights.sum()
    ratios = np.exp(parts - density) / proposal.shares[:, None]
    shares = proposal.shares
    for _ in range(5):
        shares = shares * (ratios @ (weights / (shares @ ratios)))
    d = hits.shape[1]
    effective = 1 / (weights**2).sum()
    trust = _covariance_weight(effective, d)
    mean = trust * (weights @ hits) + (1 - trust) * proposal.mean
    scatter = ((hits - mean).T * weights) @ (hits - mean)
    # A few heavy weights tell the size of a covariance long before they tell its shape.
    old = proposal.factor @ proposal.factor.T
    growth = (np.trace(np.linalg.solve(old, scatter)) / d) ** (effective / (effective + 2))
    factor = _cholesky(trust * scatter + (1 - trust) * growth * old)
    return replace(proposal, mean=mean, factor=factor, shares=0.9 * shares + 0.1 / len(shares))


class SharedDraws:
    """Quick volumes of rival sets on the same draws, so that most of the noise drops out of a comparison."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._points: Floats | None = None
        self._log_weights = np.empty(0)

    def log_volume(self, field: Field, share: Callable[[Floats], np.ndarray] | None = None) -> float:
        """The log volume of a bounded field with no scale of 0.

        `share` gives the part of a family of similar sets that holds each point, for their mean volume.
        """
        if field.everything:
            return math.inf
        is_fresh = self._points is None
        if is_fresh:
            self._draw(field)
        share = share or field.contains
        log_volume, error = self._estimate(share)
        still_serve = log_volume > -math.inf and error < frozen.SHARED_ERROR
        if not (is_fresh or still_serve):
            self._draw(field)
            log_volume, _ = self._estimate(share)
        return log_volume if log_volume > -math.inf else math.inf  # a set that no draw hits is unmeasured

    def _estimate(self, share: Callable[[Floats], np.ndarray]) -> tuple[float, float]:
        assert self._points is not None
        shares = share(self._points).astype(float)
        held = shares > 0
        return estimate(self._log_weights[held] + np.log(shares[held]), frozen.SHARED_DRAWS)

    def _draw(self, field: Field) -> None:
        seeds = field.to_standard(field.some_seeds(1000))
        batch = 300 if seeds.shape[1] > 3 else 0
        proposal = fit_proposal(
            lambda points: field.contains(field.from_standard(points)), seeds, batch, self._rng
        )
        points, log_weights = proposal.sample(
            lambda points: np.ones(len(points), bool), frozen.SHARED_DRAWS, self._rng
        )
        self._points = field.from_standard(points)
        self._log_weights = log_weights + field.log_unit_volume
