"""Wild rows are kept out of the adaptive density's mixtures, and get Gaussians of their own."""

from dataclasses import replace

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.density.adaptive.ensemble import Ensemble

# Patterns of wild cells that get a Gaussian; tables seldom use more codes than this.
_MOST_CODES = 8
# In standard deviations of the other rows: the widths of the Gaussians that catch whatever is left.
_BACKGROUND_WIDTHS = np.array([1e2, 1e4, 1e6])
# In rows: a code's Gaussian is soon moved by the rows that it absorbs, and a background one never.
_CODE_ROWS = 2.0
_BACKGROUND_ROWS = 1e6
# Stacking raises a share that rows need within a step or two.
_FIRST_SHARE = 0.01


def wild_cells(rows: Floats) -> Bools:
    """Cells, such as -9999, that are three ranges beyond all but the last 1% of their column."""
    ends = min(2 + len(rows) // 100, len(rows) // 5)
    low, high = np.sort(rows, axis=0)[[ends, -1 - ends]]
    with np.errstate(over="ignore"):
        reach = np.where(high > low, 3 * (high - low), np.inf)
        wild = (rows < low - reach) | (rows > high + reach)
    return wild & (2 * wild.any(axis=1).sum() <= len(rows))


def with_guards(ensemble: Ensemble, values: Floats, wild: Bools) -> Ensemble:
    """With lone Gaussians before the first mixture, which is plain, and modelled on it.

    Each common pattern among the standardised rows with `wild` cells gets one, so that a set which must hold
    a repeated code need not stretch all the way to it. A few very wide ones serve any other far row, at whose
    density a Gaussian in logarithms would reach absurdly far.
    """
    codes, sizes = np.unique(np.where(wild, values, 0), axis=0, return_counts=True)
    codes = codes[np.argsort(-sizes, kind="stable")[:_MOST_CODES]]
    coded = np.stack([(codes < 0).any(axis=0), (codes > 0).any(axis=0)])
    places = np.vstack([codes, np.zeros((len(_BACKGROUND_WIDTHS), codes.shape[1]))])
    means = np.where(places != 0, ensemble.warps[0].forward(places.T).T, ensemble.means[0])
    first = ensemble.covariances[0]
    count = len(places)
    backgrounds = np.square(_BACKGROUND_WIDTHS)[:, None, None] * np.diag(first.diagonal())
    rows = np.repeat([_CODE_ROWS, _BACKGROUND_ROWS], [len(codes), len(_BACKGROUND_WIDTHS)])
    shares = np.append(np.full(count, _FIRST_SHARE), ensemble.shares)
    return replace(
        ensemble,
        sharpness=ensemble.sharpness * ~coded[..., None],
        shares=shares / shares.sum(),
        warp_of=np.append(np.zeros(count, np.int64), ensemble.warp_of),
        mixture_of=np.append(np.arange(count), count + ensemble.mixture_of),
        masses=np.append(np.ones(count), ensemble.masses),
        counts=np.append(rows, ensemble.counts),
        prior_rows=np.append(rows, ensemble.prior_rows),
        means=np.vstack([means, ensemble.means]),
        covariances=np.vstack([np.tile(first, (len(codes), 1, 1)), backgrounds, ensemble.covariances]),
    )
