"""Volume by importance sampling, from a proposal that is fitted to the set. Coordinates are standard."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.geometry.tree import Tree, build_tree, gaussian_sums

Membership = Callable[[Floats], Bools]

_FIRST_CENTRES = 256
_WIDTHS = 10
_ROUNDS = 4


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
    d = seeds.shape[1]
    centres, radii = _cover(contains, seeds, rng)
    widths = np.geomspace(radii.min() / 2, radii.max() * 1.5, _WIDTHS) / math.sqrt(d)
    spread = np.diag(centres.std(axis=0) + np.median(radii) / math.sqrt(d))
    shares = np.full(_WIDTHS + 1, 1 / (_WIDTHS + 1))
    proposal = Proposal(
        centres, build_tree(centres, np.ones(d)), widths, centres.mean(axis=0), spread, shares
    )
    for _ in range(_ROUNDS):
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
    starts = rng.choice(centres, 48)
    directions = rng.normal(size=starts.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii, going = np.full(len(starts), 2.0**-6), np.ones(len(starts), bool)
    while going.any():
        going[going] = contains(starts[going] + radii[going, None] * directions[going])
        radii[going] *= math.sqrt(2)
    others = np.delete(seeds, first, axis=0)
    inverse = np.full(seeds.shape[1], 1 / np.median(radii))
    remote = others[gaussian_sums(build_tree(centres, inverse), others, inverse)[0][:, 0] < -1]
    return np.vstack([centres, remote[contains(remote)]]), np.maximum(radii, np.quantile(radii, 0.1))


def _adapted(proposal: Proposal, hits: Floats) -> Proposal:
    """Steps of EM towards the uniform law on the set."""
    parts = proposal.log_parts(hits)
    density = np.logaddexp.reduce(parts)
    weights = np.exp(density.min() - density)
    weights /= weights.sum()
    ratios, shares = np.exp(parts - density) / proposal.shares[:, None], proposal.shares
    for _ in range(5):
        shares = shares * (ratios @ (weights / (shares @ ratios)))
    # A few heavy weights say little about a covariance, so the old one keeps a say.
    trust = 1 / (1 + 2 * hits.shape[1] * (weights**2).sum())
    mean = trust * (weights @ hits) + (1 - trust) * proposal.mean
    scatter = ((hits - mean).T * weights) @ (hits - mean)
    covariance = trust * 1.1 * scatter + (1 - trust) * proposal.factor @ proposal.factor.T
    factor = np.linalg.cholesky(covariance + 1e-9 * np.diag(covariance.diagonal()))
    return replace(proposal, mean=mean, factor=factor, shares=0.9 * shares + 0.1 / len(shares))
