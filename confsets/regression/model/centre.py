"""The built-in model of a response's centre: the lasso, smooth curves, a surface and trees.

Each is mixed with the fit so far, in the share that it earns on held-out rows. The loss is Huber's, which
turns linear where the largest twentieth of the errors begin.
"""

from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.features import Encoding
from confsets.regression.model.additive import fit_additive
from confsets.regression.model.boosting import boost_in_folds, is_one_curve, need_for_trees, share_of_trees
from confsets.regression.model.columns import prepare_columns
from confsets.regression.model.effects import fit_effects
from confsets.regression.model.lasso import fit_lasso
from confsets.regression.model.predictor import Blend, Predictor, Smooth, blend
from confsets.regression.model.surface import fit_surface
from confsets.regression.model.weighing import mixed, proven_share
from confsets.scores.trees import Bins, Boosting, Loss

# With fewer pilot rows, a curve has hardly a term beyond its line, and trees gained nothing.
_FEWEST_FOR_CURVES = 20
_FEWEST_FOR_TREES = 60
# Four folds cost three times what two do. From this many rows on they gain about 1% of a set's size.
_TWO_FOLDS = 10_000


def fit_centre(
    X: Floats,
    y: Floats,
    units: Ints,
    flexible: bool,
    seed: int,
    for_mean: bool = False,
    *,
    encoding: Encoding | None = None,
) -> tuple[Predictor, Floats]:
    """From pilot rows in random order: the model, and each row's fit by other rows.

    Unless it is `flexible`, the model is the lasso alone. `units` are as for `folds_of`, and `for_mean` as
    for `fit_lasso`. A categorical that the `encoding` writes in digits gets an effect for each category.
    """
    if encoding is None or not encoding.in_digits:
        return _fit_columns(X, y, units, flexible, seed, for_mean)
    others = X.copy()
    for digits in encoding.in_digits.values():
        others[:, digits] = 0
    linear = fit_lasso(others, y, units, for_mean)[1]
    effects = []
    held_effects = np.zeros(len(y))
    for digits in encoding.in_digits.values():
        effect, held_out = fit_effects(X, digits, y - linear - held_effects, units)
        effects.append(effect)
        held_effects += held_out
    model, held_out = _fit_columns(others, y - held_effects, units, flexible, seed, for_mean)
    return replace(model, effects=tuple(effects)), held_out + held_effects


def _fit_columns(
    X: Floats, y: Floats, units: Ints, flexible: bool, seed: int, for_mean: bool
) -> tuple[Predictor, Floats]:
    columns = prepare_columns(X, y, units)
    X = columns(X) if columns else X
    lasso, held_out, used = fit_lasso(X, y, units, for_mean, averaged=flexible)
    errors = _Errors.of(y, held_out, used)
    if not flexible or len(y) < _FEWEST_FOR_CURVES or errors is None or (X[0] == X).all():
        return Predictor(smooth=lasso, columns=columns), held_out

    smooth, held_out = _with_curves(lasso, held_out, X, errors, units)
    model = Predictor(smooth=smooth, columns=columns)
    need = need_for_trees(X, errors(held_out).clip(-1, 1)) if used.sum() >= _FEWEST_FOR_TREES else 0
    if need == 0:
        return model, held_out

    fitted = smooth.predict(X)
    features = np.column_stack([X, fitted])
    bins = Bins.of(features)
    folds = 4 if len(y) < _TWO_FOLDS else 2
    boosted = boost_in_folds(bins.codes(features), errors(fitted), units, folds, _boosting(len(y)), seed)
    steps = errors.unit * boosted.held_out
    share = need * share_of_trees(errors.loss, held_out, held_out + steps)
    if share == 0:
        return model, held_out
    return replace(model, bins=bins, trees=boosted.trees.times(share * errors.unit)), held_out + share * steps


@dataclass(frozen=True, eq=False)
class _Errors:
    """Errors in the unit at which Huber's loss turns linear."""

    y: Floats
    unit: float

    @classmethod
    def of(cls, y: Floats, fits: Floats, used: Bools) -> "_Errors | None":
        """From the rows that are `used`. None if their fits are exact to round-off."""
        ordinary = y[used]
        with np.errstate(over="ignore"):
            sizes = np.abs(ordinary - fits[used].clip(ordinary.min(), ordinary.max()))
        unit = float(np.quantile(sizes, 0.95, method="lower"))
        return cls(y=y, unit=unit) if 1e-12 * np.abs(ordinary).max() < unit < np.inf else None

    def __call__(self, fits: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((self.y - fits) / self.unit).clip(-1e6, 1e6)

    def loss(self, fits: Floats) -> Floats:
        return _huber_loss(self(fits), 0.0)


def _with_curves(
    smooth: Smooth, held_out: Floats, X: Floats, errors: _Errors, units: Ints
) -> tuple[Smooth, Floats]:
    """Mix in a curve for each column, and then add a surface for the strongest interactions."""
    curves, fits = fit_additive(X, errors.y, units)
    share = proven_share(errors.loss, held_out, fits)
    smooth = blend(smooth, curves, share)
    held_out = mixed(held_out, fits, share)
    if is_one_curve(X):
        return smooth, held_out

    surface, steps = fit_surface(X, errors(held_out), units)
    steps = errors.unit * steps
    share = proven_share(errors.loss, held_out, held_out + steps)
    if share == 0:
        return smooth, held_out
    return Blend(parts=(smooth, surface), shares=np.array([1, share * errors.unit])), held_out + share * steps


def _boosting(rows: int) -> Boosting:
    """Tuned by held-out errors on nine of the ten tables of the regression study."""
    return Boosting(
        loss=Loss(value=_huber_loss, derivatives=_huber_derivatives),
        learning_rate=0.2,
        most_leaves=round(rows**0.4),
        fewest_in_leaf=5,
        penalty=5,
        most_trees=300,
        least_gain=0.005,
        most_depth=10,
        column_share=0.7,
        # Random cuts give a smoother fit, and the other trees find the sharp edges.
        random_cuts=4,
        random_share=0.6,
    )


def _huber_loss(target: Floats, fits: Floats | float) -> Floats:
    errors = np.abs(target - fits)
    return np.where(errors < 1, errors**2 / 2, errors - 0.5)


def _huber_derivatives(target: Floats, fits: Floats) -> tuple[Floats, Floats]:
    return (fits - target).clip(-1, 1), np.ones(1)
