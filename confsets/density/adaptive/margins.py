"""The adaptive density's margins: in each column alone, and in all the columns but one.

Each column has a warp of its own, so a margin of the mixture is the mixture of its Gaussians' margins. For a
Gaussian with covariance S and precision P, at the offset r from its mean, leaving out column j gives

    squared distance = r'Pr - (Pr)_j^2 / P_jj,    log determinant = log det S + log P_jj,

so one pass over the rows gives every margin. The corrections at bounds and sharp ends are left out.
"""

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.threads import map_each
from confsets.density.adaptive.ensemble import Ensemble
from confsets.density.adaptive.fit import AdaptiveFit
from confsets.density.adaptive.scores import mismatch_cost, score_offset

# Past this squared distance, subtracting a wild cell's share of it would leave the rest to round-off.
_CANCELLING = 1e6
# Entries of a (row, column) table that stay in the processor's cache.
_TABLE_CELLS = 10_000


def margin_scores(fit: AdaptiveFit, points: Floats) -> Floats:
    """(point, column, 2): minus the log density of that column alone, and of all the other columns.

    Each is off by a constant, and is a fixed function of the pilot.
    """
    n, d = points.shape
    varies = fit.standard.unit > 0
    mismatches = mismatch_cost(fit.n_fitted, d) * ((points != fit.standard.origin) & ~varies)
    scores = np.stack(
        [mismatches, mismatches.sum(axis=1, keepdims=True) - mismatches], axis=2
    ) + score_offset(d)
    if (ensemble := fit.ensemble) is None:
        return scores

    precisions = np.linalg.inv(ensemble.covariances)
    size = max(_TABLE_CELLS // d, 1)

    def subtract_logs(start: int) -> None:
        chunk = slice(start, start + size)
        alone, without, whole = _log_margins(ensemble, precisions, fit.standard.varied(points[chunk]))
        scores[chunk, varies, 0] -= alone
        scores[chunk, varies, 1] -= without
        scores[chunk, ~varies, 1] -= whole

    map_each(subtract_logs, range(0, n, size), cost=30 * len(precisions) * size * d)
    return scores


def _log_margins(ensemble: Ensemble, precisions: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """For standardised rows, the log densities of each column, of all but each, and of all together."""
    n, d = rows.shape
    # The logs of each part's terms.
    alone = np.empty((len(ensemble.means), n, d))
    without = np.empty_like(alone)
    whole = np.empty((len(ensemble.means), n, 1))
    for warp, span in zip(ensemble.warps, ensemble.spans, strict=True):
        warped, log_slopes = (np.ascontiguousarray(values.T) for values in warp.with_jacobian(rows.T))
        log_jacobian = log_slopes.sum(axis=1, keepdims=True)
        for part in range(span.start, span.stop):
            offsets = warped - ensemble.means[part]
            variances = ensemble.covariances[part].diagonal()
            log_weight = np.log(ensemble.weights[part])
            alone[part] = log_slopes + (log_weight - np.log(variances) / 2) - offsets**2 / (2 * variances)

            precision = precisions[part]
            squares, squares_without = _squared_distances(offsets, precision)
            log_peaks = log_jacobian + log_weight - np.log(ensemble.factors[part].diagonal()).sum()
            whole[part] = log_peaks - squares / 2
            without[part] = log_peaks - log_slopes - (squares_without + np.log(precision.diagonal())) / 2
    return _log_sum(alone), _log_sum(without), _log_sum(whole)


def _log_sum(log_terms: Floats) -> Floats:
    """Along the first axis, overwriting the terms. Negligible ones are raised, since underflow is slow."""
    largest = log_terms.max(axis=0)
    log_terms -= largest
    np.exp(log_terms.clip(-100, out=log_terms), out=log_terms)
    return largest + np.log(log_terms.sum(axis=0))


def _squared_distances(offsets: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Squared Mahalanobis distances in all the columns, and in all but each."""
    pulls = offsets @ precision
    squares = (offsets * pulls).sum(axis=1, keepdims=True)
    without = squares - pulls**2 / precision.diagonal()

    # Leaving a column out makes its value immaterial, so a wild cell is put at the mean for that margin.
    rows = np.flatnonzero(squares[:, 0] > _CANCELLING)
    mended = offsets[rows]
    columns = (mended**2 * precision.diagonal()).argmax(axis=1)
    mended[np.arange(len(rows)), columns] = 0
    pulls = mended @ precision
    pulls_there = pulls[np.arange(len(rows)), columns]
    without[rows, columns] = (mended * pulls).sum(axis=1) - pulls_there**2 / precision[columns, columns]
    return squares, without
