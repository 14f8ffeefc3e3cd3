"""The mixtures of the adaptive density, from pilot rows: 1, 2, 3, 4, 6, ... parts, plain and warped.

Constants with no source named were chosen on the laws of `validation/set_sizes.py`. The mean volume there is
flat in them, to a few percent.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from confsets.conformal.rank import TIE
from confsets.core.arrays import Floats
from confsets.density.adaptive.ensemble import Ensemble, with_diagonal
from confsets.density.adaptive.warps import Warp, choose_warp
from confsets.density.mixture import loops
from confsets.density.mixture.fits import SETTINGS, LooseMixture

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# A parameter gains half a unit of log likelihood by chance, and more where many rows offer many clumps: so
# these are its charges at 100 and at 300 rows.
_CHARGES = (0.6, 0.85)
# So many fits in a row that gain no more than that end the search.
_PATIENCE = 2
# Each fit starts by dividing the last one's clusters. Random starts would let one row change every fit.
_STEADY_SETTINGS = replace(SETTINGS, random_starts=0)
# A value that occurs no more often than this is no sign of rounding.
_CHANCE_REPEATS = 2
# A warp is there only if the rows chose it, so its mixtures start with this many times a plain one's share.
_WARPED_ODDS = 4.0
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


def fit_mixtures(columns: Floats, steps: Floats, jitter: Floats) -> Ensemble:
    """Mixtures fitted to standardised (column, row) values, with prior shares of one over their parts.

    Rows are spread over their recording `steps` by the uniform `jitter`, or rounded data would get a part for
    each value.
    """
    d, m = columns.shape
    bent = choose_warp(columns, steps)
    warps = (Warp.linear(d), *([bent] if bent else []))
    spread = columns + np.maximum(steps, [_local_steps(column) for column in columns]) * jitter
    warp_of, partitions = zip(*_partitions(warps, spread), strict=True)
    sizes = np.array([len(partition) for partition in partitions])
    memberships = np.vstack(partitions)
    parts = len(memberships)
    shares = np.where(np.equal(warp_of, 0), 1, _WARPED_ODDS) / sizes
    ends, sharpness = _sharp_ends(columns, steps)
    unfitted = Ensemble(
        warps=warps,
        bounds=np.outer([-np.inf, np.inf], np.ones(d)),
        steps=steps,
        ends=ends,
        sharpness=sharpness,
        shares=shares / shares.sum(),
        warp_of=np.array(warp_of),
        mixture_of=np.arange(len(sizes)).repeat(sizes),
        masses=np.zeros(parts),
        counts=np.zeros(parts),
        prior_rows=np.zeros(parts),
        means=np.zeros((parts, d)),
        covariances=np.zeros((parts, d, d)),
    )
    warped = [warp.forward(columns) for warp in warps]
    ensemble = _maximised(unfitted, warped, memberships, memberships)
    # A second pass weighs down the rows that the first finds far away.
    ensemble = _maximised(ensemble, warped, *ensemble.assign(ensemble.place(columns), fresh=False))
    fewest = np.clip(m / 10, *_FEWEST_ROWS)
    return ensemble.keep((ensemble.masses >= fewest) | (sizes == 1)[ensemble.mixture_of])


def _local_steps(column: Floats) -> Floats:
    """For each value of a run of three repeated ones, the gap to the nearer of its neighbours; otherwise 0.

    The logarithm of a rounded value has a wider step where it is small.
    """
    ordered = np.sort(column)
    values = ordered[np.append(True, np.diff(ordered) > TIE)]
    value_of = np.searchsorted(values, column, "right") - 1
    repeats = np.bincount(value_of) > _CHANCE_REPEATS
    gaps = np.diff(values)
    steps = np.zeros(len(values))
    steps[1:-1] = np.minimum(gaps[:-1], gaps[1:]) * (repeats[:-2] & repeats[1:-1] & repeats[2:])
    return steps[value_of]


def _partitions(warps: tuple[Warp, ...], columns: Floats) -> Iterator[tuple[int, Floats]]:
    """For each mixture: the number of its warp, and the rows' (part, row) memberships."""
    d, m = columns.shape
    for at, warp in enumerate(warps):
        values = _standardised(warp.forward(columns))
        yield from ((at, memberships) for memberships in _growing_mixtures(values))
    spectrum, axes = np.linalg.eigh(values @ values.T / m)
    if spectrum[0] < _THIN and m > 3 * d:
        whitened = axes / np.sqrt(spectrum.clip(1e-9)) @ axes.T @ values
        yield from ((at, memberships) for memberships in _growing_mixtures(whitened) if len(memberships) > 1)


def _sharp_ends(columns: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Each column's extremes, and how much faster than a Gaussian's its tails fall off there.

    A tail's scale is the mean excess of its last sqrt(m) rows, as for an exponential tail (Hill, 1975).
    """
    ordered = np.sort(columns)
    last = math.isqrt(columns.shape[1] - 1) + 1
    tails = np.stack([ordered[:, : last + 1], ordered[:, : -last - 2 : -1]])
    scales = np.abs(tails[..., :-1] - tails[..., -1:]).mean(axis=2, keepdims=True) + steps + 1e-9
    scales *= 1 + 30 / columns.shape[1]  # a few rows often look sharp by chance
    gaussian_scales = _GAUSSIAN_TAIL * columns.std(axis=1, keepdims=True)
    return tails[..., :1].copy(), (1 / scales - 1 / gaussian_scales).clip(0)


def _standardised(columns: Floats) -> Floats:
    return (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)


def _growing_mixtures(columns: Floats) -> Iterator[Floats]:
    """The (part, row) memberships of mixtures of ever more parts, for as long as they gain."""
    d, m = columns.shape
    charge = np.interp(m, (100, 300), _CHARGES)
    fitter = LooseMixture(columns, np.full(d, 1e-12), np.random.default_rng(0), _STEADY_SETTINGS)
    best = -math.inf
    failures = 0
    for count in _COUNTS:
        if count > 1 and (count * (2 + d / 2) > m or (failures >= _PATIENCE and count > 4)):
            return
        model = fitter.fit(count)
        memberships = model.squares(columns)
        mean_deviance = loops.expect(memberships, model.offsets)
        parameters = len(memberships) * (d + 1) * (d + 2) / 2
        gain = -m / 2 * mean_deviance - charge * parameters
        failures = 0 if gain > best else failures + 1
        best = max(best, gain)
        yield memberships


def _maximised(ensemble: Ensemble, warped: list[Floats], memberships: Floats, weights: Floats) -> Ensemble:
    """The M step. A lone part is drawn towards its diagonal, and others towards their pooled shape."""
    counts, means, scatters = ensemble.moments(warped, weights + 1e-12)
    placed = replace(ensemble, masses=memberships.sum(axis=1) + 1e-12, counts=counts, means=means)
    d = means.shape[1]
    prior_rows = np.empty(len(counts))
    for mixture, warp in enumerate(ensemble.warp_of):
        parts = ensemble.mixture_of == mixture
        pooled = scatters[parts].sum(axis=0)
        n_rows = counts[parts].sum()
        variances = (
            pooled.diagonal() / n_rows + placed.floors[parts].mean(axis=0) + 1e-12 * warped[warp].var(axis=1)
        )
        residuals = (warped[warp] - means[parts].T @ memberships[parts]) * np.sqrt(weights[parts].sum(axis=0))
        worth = _diagonal_worth(residuals / np.sqrt(variances)[:, None])
        if parts.sum() == 1:
            prior_rows[parts] = worth
            prior = np.diag(variances)
        else:
            pooled = with_diagonal(pooled, worth * variances) / (n_rows + worth)
            # Each part keeps its own size, so that a tight one is not blurred by a wide one.
            sizes = np.tensordot(scatters[parts], np.linalg.inv(pooled)) / d
            sizes = _OPTIMISM * (sizes + 2) / (counts[parts] + 2)
            prior_rows[parts] = (d + 2) / 4
            prior = sizes[:, None, None] * pooled
        scatters[parts] += prior_rows[parts, None, None] * prior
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
