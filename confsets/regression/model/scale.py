"""The built-in model of the size of residuals: the lasso, smooth curves and trees, as for the centre.

The loss is the gamma deviance of the squared residuals. Whatever the errors' shape, their 90% quantile is
nearer a fixed multiple of their root mean square than of their mean size.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from confsets.conformal.scales import cut_between
from confsets.core.arrays import Floats, Ints
from confsets.regression.model.additive import fit_additive_scale
from confsets.regression.model.boosting import boost_in_folds, is_one_curve, need_for_trees, share_of_trees
from confsets.regression.model.columns import prepare_columns
from confsets.regression.model.lasso import fit_lasso
from confsets.regression.model.predictor import Blend, Predictor, Smooth, blend
from confsets.regression.model.weighing import best_share, mixed, share_earned
from confsets.scores.trees import Bins, Boosting, Loss

# With fewer pilot rows, trees took half the time and added nothing to the curves on the study's tables.
_FEWEST_FOR_TREES = 1000
# In typical sizes. It is added before a logarithm, so that residuals near 0 do not rule the fit.
_OFFSET = 0.05


def fit_log_scale(
    X: Floats, covariates: int, sizes: Floats, units: Ints, seed: int
) -> tuple[Predictor | None, Floats]:
    """The log of a residual's typical size, if that depends on X, and each row's fit by other rows.

    X has so many `covariates`, and then the centres. `sizes` are absolute residuals in units of a typical
    one. The model is level beyond the pilot's range, so that distance from the data cannot shrink it.
    """
    logs = np.log(sizes.clip(max=10 * np.quantile(sizes, 0.9)) + _OFFSET)
    loss = partial(_deviance, sizes)
    # On one curve the centre is a function of the covariates, and would only lend the scale its own bends.
    box = _box(X[:, :covariates] if covariates and is_one_curve(X[:, :covariates]) else X)
    X = X[:, : box.shape[1]].clip(*box)
    columns = prepare_columns(X, logs, units)
    X = columns(X) if columns else X

    smooth, fits = _smooth_fit(X, sizes, logs, units)
    limits = np.quantile(fits, [0.002, 0.998])
    fits = fits.clip(*limits)
    constant = np.zeros(len(fits))
    share = share_earned(loss(constant), loss(fits))
    fits = share * fits
    lower, upper = (share * limits).tolist()
    smooth = Blend(parts=(smooth,), shares=np.array([share]))
    model = Predictor(smooth=smooth, limits=(lower, upper), box=box, columns=columns)

    m = len(sizes)
    ratios = _ratios(sizes, fits)
    need = need_for_trees(X, np.sqrt(ratios)) if m >= _FEWEST_FOR_TREES else 0
    if need:
        features = np.column_stack([X, smooth.predict(X).clip(lower, upper)])
        bins = Bins.of(features)
        # Sizes are mostly noise, so the trees are small, their leaves large, and two folds enough.
        options = Boosting(
            loss=Loss(value=_gamma_loss, derivatives=_gamma_derivatives),
            learning_rate=0.2,
            most_leaves=round(m**0.22),
            fewest_in_leaf=round(1.5 * m**0.5),
            penalty=5,
            most_trees=300,
            least_gain=0.005,
            most_depth=10,
            column_share=0.7,
        )
        boosted = boost_in_folds(bins.codes(features), ratios, units, 2, options, seed)
        # The trees fit the log of a square, so half their sum is the log of a size.
        step_size = need * share_of_trees(loss, fits, fits + boosted.held_out / 2) / 2
        if step_size:
            model = replace(model, bins=bins, trees=boosted.trees.times(step_size))
            return model, fits + step_size * boosted.held_out
    return (model if share else None), fits


def _smooth_fit(X: Floats, sizes: Floats, logs: Floats, units: Ints) -> tuple[Smooth, Floats]:
    """The lasso of the `logs` mixed with curves, and each row's fit by other rows."""
    lasso, straight, _ = fit_lasso(X, logs, units, for_mean=True, averaged=True)
    straight = straight.clip(logs.min(), logs.max())
    if (X[0] == X).all():
        return lasso, straight
    curves, curved = fit_additive_scale(X, sizes, units)
    curved = curved.clip(-20, 20)
    share = best_share(partial(_deviance, sizes), straight, curved)
    return blend(lasso, curves, share), mixed(straight, curved, share)


def _box(X: Floats) -> Floats:
    """(2, columns): each column's range. Its ends lie between the two outermost cells, so neither is kept."""
    ordered = np.partition(X, [0, 1, len(X) - 2, len(X) - 1], axis=0)
    return cut_between(ordered[[0, -1]], ordered[[1, -2]])


def _ratios(sizes: Floats, log_scales: Floats) -> Floats:
    """Squared sizes over their scales, with mean 1. Outliers are pulled in, to 3.3 normal deviations."""
    ratios = sizes / np.exp(log_scales)
    top = max(2 * np.quantile(ratios, 0.9), 1e-9)
    ratios = ratios.clip(top / 100, top) ** 2
    return ratios / ratios.mean()


def _deviance(sizes: Floats, log_scales: Floats) -> Floats:
    """Each row's loss, which a constant added to every log scale does not change."""
    ratios = _ratios(sizes, log_scales)
    return ratios - np.log(ratios)


def _gamma_loss(target: Floats, log_means: Floats) -> Floats:
    return target * np.exp(-log_means) + log_means


def _gamma_derivatives(target: Floats, log_means: Floats) -> tuple[Floats, Floats]:
    ratios = target * np.exp(-log_means)
    return 1 - ratios, ratios
