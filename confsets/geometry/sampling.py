"""Volume by importance sampling, from a proposal that is fitted to the set. Coordinates are standard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.geometry.field import Field
from confsets.geometry.kernel_sums import gaussian_sums
from confsets.geometry.tree import Tree, build_tree

Membership = Callable[[Floats], Bools]

# A proposal's first centres, its widths, its rounds of adapting, and the rays that size it. Each affects
# only a volume's standard error, which is reported.
_FIRST_CENTRES, _WIDTHS, _ROUNDS, _RAYS = 256, 10, 4, 32
# A gauge draws this many points, and afresh once a volume's relative standard error passes the second.
_GAUGE_DRAWS, _GAUGE_ERROR = 2000, 0.06


@dataclass(frozen=True, eq=False)
class Proposal:
    """Gaussian blurs of the centres, of several widths, and lastly one Gaussian over the whole set."""

    centres: Floats
    tree: Tree
    widths: Floats
    mean: Floats
    factor: Floats
    shares: Floats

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
    return log_volume, math.sqrt(max(float(np.exp(2 * (log_weights - log_volume)).sum()) - 1 / size, 0))


def fit_proposal(contains: Membership, seeds: Floats, batch: int, rng: np.random.Generator) -> Proposal:
    """Adapted to the set on a few batches of draws. A `batch` of 0 gives the first guess."""
    d = seeds.shape[1]
    centres, radii = _cover(contains, seeds, rng)
    count = _WIDTHS if batch else 2
    widths = np.geomspace(radii.min() / 2, radii.max() * (1.5 if batch else 0.5), count) / math.sqrt(d)
    whole = _overall(contains, centres, np.median(radii) ** 2 / d, rng)
    shares = np.append(np.full(count, 0.7 / count), 0.3)
    proposal = Proposal(centres, build_tree(centres, np.ones(d)), widths, *whole, shares)
    for _ in range(_ROUNDS if batch else 0):
        points = proposal.draw(batch, rng)
        points = points[contains(points)]
        if len(points):
            proposal = _adapted(proposal, points)
    # Idle widths are dropped to save time; the widest stays, to keep every weight bounded.
    busy = proposal.shares > 0.03
    busy[-2:] = True
    shares = np.maximum(proposal.shares[busy], 0.05)
    return replace(proposal, widths=widths[busy[:-1]], shares=shares / shares.sum())


def _cover(contains: Membership, seeds: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Members of the set that leave none of its seeds far away, and how far it runs from some of them."""
    first = rng.permutation(len(seeds))[:_FIRST_CENTRES]
    inside = contains(seeds[first])
    centres = seeds[first[inside] if inside.any() else first]
    radii = _exit_radii(contains, rng.choice(centres, _RAYS), _directions(seeds.shape[1], rng))
    others = np.delete(seeds, first, axis=0)
    inverse = np.full(seeds.shape[1], 1 / np.median(radii))
    remote = others[gaussian_sums(build_tree(centres, inverse), others, inverse)[0][:, 0] < -1]
    return np.vstack([centres, remote[contains(remote)]]), np.maximum(radii, np.quantile(radii, 0.1))


def _directions(d: int, rng: np.random.Generator) -> Floats:
    directions = rng.normal(size=(_RAYS, d))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _exit_radii(contains: Membership, starts: Floats, directions: Floats) -> Floats:
    """How far each ray runs inside the set, to a few percent."""
    radii, going = np.full(len(starts), 2.0**-6), np.ones(len(starts), bool)
    while going.any():
        going[going] = contains(starts[going] + radii[going, None] * directions[going])
        radii[going] *= 4
    radii /= 2
    for factor in 2**0.5 ** np.arange(1, 5):
        radii *= np.where(contains(starts + radii[:, None] * directions), factor, 1 / factor)
    return radii


def _overall(
    contains: Membership, centres: Floats, blur: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A first Gaussian over the whole set. In many dimensions nearly all the volume is at the rim, so its
    size has to be right to a few percent; where the set has a middle, rays from there measure that."""
    (count, d), mean = centres.shape, centres.mean(axis=0)
    scatter = (centres - mean).T @ (centres - mean) / count
    trust = _trust(count, d)
    factor = _factor(trust * scatter + np.diag((1 - trust) * scatter.diagonal() + blur))
    if d > 3 and contains(mean[None])[0]:
        radii = _exit_radii(contains, np.tile(mean, (_RAYS, 1)), _directions(d, rng) @ factor.T)
        factor *= np.quantile(radii, 0.75) / math.sqrt(d + 2)
    return mean, factor


def _trust(points: float, d: int) -> float:
    """The weight to give a covariance estimated from so many points."""
    return points / (points + d * d / 2)


def _factor(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance + 1e-9 * np.diag(covariance.diagonal()))


def _adapted(proposal: Proposal, hits: Floats) -> Proposal:
    """Steps of EM towards the uniform law on the set."""
    parts = proposal.log_parts(hits)
    density = np.logaddexp.reduce(parts)
    weights = np.exp(density.min() - density)
    weights /= weights.sum()
    ratios, shares = np.exp(parts - density) / proposal.shares[:, None], proposal.shares
    for _ in range(5):
        shares = shares * (ratios @ (weights / (shares @ ratios)))
    d, effective = hits.shape[1], 1 / (weights**2).sum()
    trust = _trust(effective, d)
    mean = trust * (weights @ hits) + (1 - trust) * proposal.mean
    scatter = ((hits - mean).T * weights) @ (hits - mean)
    # A few heavy weights tell the size of a covariance long before they tell its shape.
    old = proposal.factor @ proposal.factor.T
    growth = (np.trace(np.linalg.solve(old, scatter)) / d) ** (effective / (effective + 2))
    factor = _factor(trust * scatter + (1 - trust) * growth * old)
    return replace(proposal, mean=mean, factor=factor, shares=0.9 * shares + 0.1 / len(shares))


class Gauge:
    """Quick volumes of rival sets on the same draws, so that most of the noise drops out of a comparison."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._points: Floats | None = None
        self._log_weights = np.empty(0)

    def log_volume(self, field: Field, share: Callable[[Floats], Floats] | None = None) -> float:
        """The log volume of a bounded field with no scale of 0.

        `share` gives the part of a family of similar sets that holds each point, for their mean volume.
        """
        if field.everything:
            return math.inf
        for fresh in (self._points is None, True):
            if fresh:
                self._draw(field)
            assert self._points is not None
            held = (share or field.contains)(self._points).astype(float)
            log_volume, error = estimate(self._log_weights[held > 0] + np.log(held[held > 0]), _GAUGE_DRAWS)
            if fresh or (log_volume > -math.inf and error < _GAUGE_ERROR):
                break
        return log_volume if log_volume > -math.inf else math.inf  # a set that no draw hits is unmeasured

    def _draw(self, field: Field) -> None:
        seeds = field.to_standard(field.some_seeds(1000))
        batch = 300 if seeds.shape[1] > 3 else 0
        proposal = fit_proposal(
            lambda points: field.contains(field.from_standard(points)), seeds, batch, self._rng
        )
        points, log_weights = proposal.sample(
            lambda points: np.ones(len(points), bool), _GAUGE_DRAWS, self._rng
        )
        self._points, self._log_weights = field.from_standard(points), log_weights + field.log_unit_volume
