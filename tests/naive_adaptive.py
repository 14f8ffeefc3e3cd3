"""The adaptive density from its formulas, refitted from scratch for every row that is left out."""

import numpy as np
from scipy.stats import multivariate_normal

from confsets.density.adaptive.augmented import stacking_charge
from confsets.density.adaptive.frozen import LEAST_SUPPORT, STACKING_STEPS


def warped(fit, part, rows):
    """The rows in a part's coordinates, and the Jacobian with the damping past sharp ends."""
    warp = fit.warps[fit.warp_of[fit.mixture_of[part]]]
    offsets = rows - warp.centre.T
    scale = np.where(offsets < 0, warp.below.T, warp.above.T)
    beyond = np.array([fit.ends[0].T - rows, rows - fit.ends[1].T]).clip(0) * fit.sharpness.transpose(0, 2, 1)
    factors = scale / np.hypot(offsets, scale) / (1 + beyond.sum(axis=0)) ** 2
    return scale * np.arcsinh(offsets / scale), factors.prod(axis=1)


def density(fit, rows):
    total = 0
    for part, mixture in enumerate(fit.mixture_of):
        z, jacobian = warped(fit, part, rows)
        weight = fit.shares[mixture] * fit.masses[part] / fit.masses[fit.mixture_of == mixture].sum()
        total += weight * jacobian * multivariate_normal(fit.means[part], fit.covariances[part]).pdf(z)
    return total


def held_out(pilot, bag):
    """(mixture, row): the density at each row of the bag, from the pilot's moments and the other rows."""
    shares, weights = pilot.assign(pilot.place(bag.T.copy()))
    table, n = np.zeros((len(pilot.shares), len(bag))), len(bag)
    for part, mixture in enumerate(pilot.mixture_of):
        z, jacobian = warped(pilot, part, bag)
        count, mass = pilot.counts[part], pilot.masses[pilot.mixture_of == mixture].sum()
        prior = pilot.covariances[part] * (count + pilot.prior_rows[part])
        prior = prior + np.diag(pilot.floors[part]) * (n - 1) * pilot.masses[part] / mass
        whole = count + weights[part].sum()
        freedom = whole + pilot.prior_rows[part]
        for row in range(n):
            points = np.vstack([pilot.means[part], np.delete(z, row, axis=0)])
            w = np.append(count, np.delete(weights[part], row))
            mean = w @ points / w.sum()
            scatter = prior + (points - mean).T @ (w[:, None] * (points - mean))
            height = multivariate_normal(mean, scatter / freedom).pdf(z[row]) * jacobian[row]
            # The doubt about the mean, as in a predictive density.
            height *= np.sqrt(whole / w.sum()) * np.exp(-freedom / 2 * (1 / w.sum() - 1 / whole))
            table[mixture, row] += (
                height * (pilot.masses[part] + np.delete(shares[part], row).sum()) / (mass + n - 1)
            )
    return table


def stacked(pilot, table):
    """The average of the mixtures at each row, by shares from which that row's last vote is left out."""
    support, charges = pilot.shares, stacking_charge(table.shape[1] - 1) * (np.bincount(pilot.mixture_of) > 1)
    for _ in range(STACKING_STEPS):
        votes = support[:, None] * table / (support @ table)
        support = np.maximum(votes.sum(axis=1) - charges, LEAST_SUPPORT)
    return (np.maximum(support[:, None] - votes, LEAST_SUPPORT) * table).sum(axis=0) / support.sum()
