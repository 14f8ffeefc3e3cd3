"""The two coordinate systems in which mixtures are fitted: the columns as they are, and warped.

A warp is that of `adaptive/warps.py`, bent on one side: a shifted logarithm. One number, the bend, says which
and how much. At the column's short end the warp is about exp(|bend|) times as steep as at its median, and the
bend is positive if the long tail is the upper one. The bend is a posterior mean and not a choice, so that it
moves smoothly with the candidate. As in `samples.py`, the last axis runs over the samples.
"""

from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Floats
from confsets.density.adaptive.unsplit import frozen, loops, tables
from confsets.density.adaptive.unsplit.samples import Samples


@dataclass(frozen=True, eq=False)
class View:
    values: Floats  # (row, column)
    floors: Floats  # (row, column): the variance that a cell has from being rounded
    log_slopes: Floats  # (row, column): log dz / dx
    log_jacobians: Floats  # (row): their sums
    bends: Floats  # (column)
    parameters: Floats | None  # (3, column): the warps' centres, scales and sides; None for the plain view

    def forward(self, values: Floats) -> Floats:
        """Other standardised (row, column) values, in this view."""
        return values if self.parameters is None else tables.warp(values, self.parameters)[0]


def plain_view(samples: Samples) -> View:
    zeros = np.zeros_like(samples.values)
    return View(
        values=samples.values,
        floors=zeros + _floors(samples),
        log_slopes=zeros,
        log_jacobians=zeros[:, 0],
        bends=zeros[0],
        parameters=None,
    )


def warped_view(samples: Samples) -> View:
    """Each column is first bent by its own skew, and then again given the others (Box and Cox, 1964).

    A close relation, such as a volume that is a product of lengths, says far more than a column alone.
    Each column's extremes are pulled in to their neighbours, or a candidate just past the short end would
    undo the logarithm under which it is strange.
    """
    n, d = samples.values.shape[:2]
    pulled_in = replace(samples, values=samples.values.clip(samples.lowest, samples.highest))
    trials = _warp_parameters(samples, frozen.BENDS[:, None, None] + np.zeros_like(samples.step))
    bends = _posterior_bends(pulled_in, trials, np.zeros_like(samples.values))
    if 1 < d < n / 2:
        predictors = _predictors(_bent_view(pulled_in, bends), samples.weights)
        # All columns move at once, so that their order is immaterial; and halfway, or two would swap bends.
        bends = (bends + _posterior_bends(pulled_in, trials, predictors)) / 2
    return _bent_view(samples, bends)


def _floors(samples: Samples) -> Floats:
    """No part is thinner than half a recording step. A constant column gets a variance of 1."""
    return np.square(samples.step / 2) + frozen.LEAST_VARIANCE + (samples.unit == 0)


def _warp_parameters(samples: Samples, bends: Floats) -> Floats:
    side = np.where(bends < 0, -1.0, 1.0)
    end = np.where(bends < 0, samples.highest, samples.lowest)
    shift = (np.abs(end) + frozen.END_MARGIN) / np.expm1(np.abs(bends).clip(frozen.LEAST_BEND))
    gap = np.where(bends < 0, samples.high_gap, samples.low_gap)
    shift = np.maximum(shift, np.maximum(gap, samples.step / 2))
    return np.array([end - side * shift, shift / 2, side])


def _bent_view(samples: Samples, bends: Floats) -> View:
    parameters = _warp_parameters(samples, bends)
    values, slopes = tables.warp(samples.values, parameters)
    log_slopes = np.log(slopes)
    return View(
        values=values,
        floors=_floors(samples) * np.square(slopes),
        log_slopes=log_slopes,
        log_jacobians=log_slopes.sum(axis=1),
        bends=bends,
        parameters=parameters,
    )


def _posterior_bends(samples: Samples, trials: Floats, predictors: Floats) -> Floats:
    likelihoods = np.empty(trials.shape[1:])
    loops.warp_likelihoods(samples.values, samples.weights, predictors, trials, likelihoods)
    posterior = tables.normalise(frozen.BEND_TEMPERING * likelihoods - frozen.BEND_CHARGES[:, None, None])[0]
    return (posterior * frozen.BENDS[:, None, None]).sum(axis=0)


def _predictors(view: View, weights: Floats) -> Floats:
    """Each column's fitted values in its regression on the others, with a weighted sum of squares of 1."""
    _, means, scatters = tables.moments(view.values, view.floors, weights[None])
    tables.diagonal(scatters)[...] *= 1 + frozen.PREDICTOR_RIDGE
    whitener = tables.whiten(scatters)[0]
    precision = np.einsum("abs,acs->bcs", whitener, whitener)
    coefficients = -precision / tables.diagonal(precision)
    tables.diagonal(coefficients)[...] = 0
    fitted = np.einsum("ias,abs->ibs", view.values - means, coefficients)
    return fitted / np.sqrt(np.einsum("is,ias,ias->as", weights, fitted, fitted) + 1e-100)
