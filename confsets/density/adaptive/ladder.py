"""The mixtures of the adaptive density, from pilot rows: 1, 2, 3, 4, 6, ... parts, plain and warped.

Constants with no source named were chosen on the laws of `validation/set_sizes.py`. The mean volume there is
flat in them, to a few percent.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from confsets.core.arrays import Floats
from confsets.density.adaptive.ensemble import Ensemble, with_diagonal
from confsets.density.adaptive.warps import Warp, choose_warp
from confsets.density.mixture import loops
from confsets.density.mixture.fits import LooseMixture

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# A parameter gains half a unit of log likelihood by chance, and more where many rows offer many clumps: so
# these are its charges at 100 and at 300 rows. Two fits that gain no more end the ladder.
_CHARGES, _PATIENCE = (0.6, 0.85), 2
# k-means slices a thin cloud across, so one with a correlation eigenvalue under this is also whitened.
_THIN = 0.1
# A part lies closer to its own rows than to new ones, so its prior is this many times wider than they are.
_OPTIMISM = 3.0
# A part with fewer rows would be an island around them. A tiny pilot gets the lower bar.
_FEWEST_ROWS = (2.5, 4.0)
# In rows: what a diagonal covariance may be worth as a prior, up to ten times the pilot.
_DIAGONAL_ROWS = 10.0 ** np.arange(-6, 5, 0.5)
# In standard deviations: a Gaussian's mean excess in its last 10% is 0.47, and seldom measured under this.
_GAUSSIAN_TAIL = 0.25


def fit_ladder(columns: Floats, steps: Floats, rng: np.random.Generator) -> Ensemble:
    """Mixtures fitted to standardised (column, row) values, with prior shares of one over their parts."""
    bent = choose_warp(columns, steps)
    warps = (Warp.linear(len(columns)), *([bent] if bent else []))
    warped = [warp.forward(columns) for warp in warps]
    # Rows are spread over their recording step, or rounded data would get a part for each value.
    blurred = columns + steps * rng.uniform(-0.5, 0.5, columns.shape)
    views = [(at, _standardised(warp.forward(blurred))) for at, warp in enumerate(warps)]
    spectrum, axes = np.linalg.eigh(views[-1][1] @ views[-1][1].T / columns.shape[1])
    if spectrum[0] < _THIN and columns.shape[1] > 3 * len(columns):
        root = axes / np.sqrt(spectrum.clip(1e-9)) @ axes.T
        views.append((len(warps) - 1, root @ views[-1][1]))
    rungs = [
        (at, shares)
        for number, (at, values) in enumerate(views)
        for shares in _climb(values, rng)
        if len(shares) > 1 or number == at
    ]
    sizes, shares = np.array([len(shares) for _, shares in rungs]), np.vstack([shares for _, shares in rungs])
    blank, d = np.zeros(len(shares)), len(columns)
    ensemble = Ensemble(
        warps,
        np.outer([-np.inf, np.inf], np.ones(d)),
        steps,
        *_sharp_ends(columns, steps),
        (1 / sizes) / (1 / sizes).sum(),
        np.array([at for at, _ in rungs]),
        np.arange(len(rungs)).repeat(sizes),
        *(blank, blank, blank, np.zeros((len(shares), d)), np.zeros((len(shares), d, d))),
    )
    # A second pass weighs down the rows that the first finds far away.
    ensemble = _maximised(ensemble, warped, shares, shares)
    ensemble = _maximised(ensemble, warped, *ensemble.assign(ensemble.place(columns), fresh=False))
    fewest = np.clip(columns.shape[1] / 10, *_FEWEST_ROWS)
    return ensemble.keep((ensemble.masses >= fewest) | (sizes == 1)[ensemble.mixture_of])


def _sharp_ends(columns: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Each column's extremes, and how much faster than a Gaussian's its tails fall off there.

    A tail's scale is the mean excess of its last sqrt(m) rows, as for an exponential tail (Hill, 1975).
    """
    ordered, last = np.sort(columns), math.isqrt(columns.shape[1] - 1) + 1
    tails = np.stack([ordered[:, : last + 1], ordered[:, : -last - 2 : -1]])
    scales = np.abs(tails[..., :-1] - tails[..., -1:]).mean(axis=2, keepdims=True) + steps + 1e-9
    scales *= 1 + 30 / columns.shape[1]  # a few rows often look sharp by chance
    return tails[..., :1].copy(), (
        1 / scales - 1 / (_GAUSSIAN_TAIL * columns.std(axis=1, keepdims=True))
    ).clip(0)


def _standardised(columns: Floats) -> Floats:
    return (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)


def _climb(columns: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """The (part, row) shares of mixtures of ever more parts, for as long as they gain."""
    d, m = columns.shape
    charge = np.interp(m, (100, 300), _CHARGES)
    fitter, best, misses = LooseMixture(columns, np.full(d, 1e-12), rng), -math.inf, 0
    for count in _COUNTS:
        if count > 1 and (count * (2 + d / 2) > m or (misses >= _PATIENCE and count > 4)):
            return
        model = fitter.fit(count)
        shares = model.squares(columns)
        parameters = len(shares) * (d + 1) * (d + 2) / 2
        gain = -m / 2 * loops.expect(shares, model.offsets) - charge * parameters
        best, misses = max(best, gain), 0 if gain > best else misses + 1
        yield shares


def _maximised(ensemble: Ensemble, warped: list[Floats], shares: Floats, weights: Floats) -> Ensemble:
    """The M step. A lone part is drawn towards its diagonal, and others towards their pooled shape."""
    counts, means, scatters = ensemble.moments(warped, weights + 1e-12)
    placed = replace(ensemble, masses=shares.sum(axis=1) + 1e-12, counts=counts, means=means)
    d, prior_rows = means.shape[1], np.empty(len(counts))
    for mixture, warp in enumerate(ensemble.warp_of):
        own = ensemble.mixture_of == mixture
        pooled, n_rows = scatters[own].sum(axis=0), counts[own].sum()
        variances = (
            pooled.diagonal() / n_rows + placed.floors[own].mean(axis=0) + 1e-12 * warped[warp].var(axis=1)
        )
        residuals = (warped[warp] - means[own].T @ shares[own]) * np.sqrt(weights[own].sum(axis=0))
        worth = _diagonal_worth(residuals / np.sqrt(variances)[:, None])
        if own.sum() == 1:
            prior_rows[own], prior = worth, np.diag(variances)
        else:
            pooled = with_diagonal(pooled, worth * variances) / (n_rows + worth)
            # Each part keeps its own size, so that a tight one is not blurred by a wide one.
            sizes = np.tensordot(scatters[own], np.linalg.inv(pooled)) / d
            sizes = _OPTIMISM * (sizes + 2) / (counts[own] + 2)
            prior_rows[own], prior = (d + 2) / 4, sizes[:, None, None] * pooled
        scatters[own] += prior_rows[own, None, None] * prior
    covariances = with_diagonal(scatters / (counts + prior_rows)[:, None, None], placed.floors)
    return replace(placed, prior_rows=prior_rows, covariances=covariances)


def _diagonal_worth(residuals: Floats) -> float:
    """The rows of identity covariance to add that best predict each row from the others.

    The predictive law under an inverse Wishart prior is Student's, and a row leaves by a change of rank one.
    """
    d, m = residuals.shape
    spectrum, axes = np.linalg.eigh(residuals @ residuals.T)
    worths = _DIAGONAL_ROWS[10 * m >= _DIAGONAL_ROWS]
    spectra = spectrum.clip(0) + worths[:, None]
    leverages = ((1 / spectra) @ np.square(axes.T @ residuals[:, :300]) * m / (m - 1)).clip(max=1 - 1e-12)
    freedom = m + worths
    constants = [math.lgamma((rows + d) / 2) - math.lgamma(rows / 2) for rows in freedom]
    likelihoods = (
        constants - np.log(spectra).sum(axis=1) / 2 + (freedom + d - 1) / 2 * np.log1p(-leverages).mean(1)
    )
    return float(worths[np.argmax(likelihoods >= likelihoods.max() - 1e-9)])
