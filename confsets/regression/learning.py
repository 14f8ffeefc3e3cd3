"""What a pilot teaches: the centre, and for intervals the law of the response around it."""

from dataclasses import replace
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding
from confsets.core.gaps import take_rows
from confsets.core.inputs import Table
from confsets.core.threads import serial_blas
from confsets.regression.centres import Centre, Inputs
from confsets.regression.law import Law, fit_tails
from confsets.regression.model import user_models
from confsets.regression.model.centre import fit_centre
from confsets.regression.model.folds import folds_of
from confsets.regression.model.lasso import fit_lasso
from confsets.regression.plan import Request
from confsets.regression.residuals import HeldOut, inverse_shear, shear_of
from confsets.regression.spread import (
    FEWEST_FOR_SCALE,
    FURTHEST_FITTED,
    MOST_FOR_SCALE,
    fit_spread,
    typical_response,
)

# A user's model is refitted on this many folds, but only until this many rows have been held out.
_FOLDS = 3
_ENOUGH_HELD = 5000


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Whether there are so many columns for the rows that only the lasso can choose among them."""
    return n_columns > max(100, n_rows / 4)


def train_built_in(
    centre: Centre, request: Request, pilot: Inputs, y: Floats, units: Ints, atoms: Floats | None
) -> tuple[Centre, Floats]:
    """The centre, and the centres that the pilot's rows get from models that left them out.

    Responses at `atoms` are not fitted. With an exposure, the models are of the mean rate.
    """
    assert isinstance(centre.covariates, Encoding)
    is_fitted = np.ones(len(y), bool) if atoms is None else ~np.isin(y[:, 0], atoms)
    X = pilot.given if atoms is None else pilot.given[is_fitted]
    targets = (y / pilot.exposures[:, None])[is_fitted]
    units = units[is_fitted]
    flexible = request.is_automatic and not is_wide(*pilot.given.shape)
    for_mean = centre.exposure is not None
    shear = np.ones((1, 1))
    with serial_blas():
        if y.shape[1] > 1:
            linear = np.column_stack([fit_lasso(X, column, units)[1] for column in targets.T])
            shear = shear_of(targets - linear, targets)
        fits = [
            fit_centre(X, column, units, flexible, request.seed, for_mean, encoding=centre.covariates)
            for column in (targets @ shear).T
        ]
    centre = replace(centre, built_in=[model for model, _ in fits], unshear=inverse_shear(shear))
    held_out = np.empty(y.shape) if atoms is None else centre.predict(pilot)[0]
    rates = np.column_stack([each for _, each in fits]) @ centre.unshear
    held_out[is_fitted] = rates * pilot.exposures[is_fitted, None]
    return centre, held_out


def held_out_predictions(centre: Centre, model: Any, X: Any, y: Table, pilot: Ints, units: Ints) -> Floats:
    """For the first of the pilot's rows, or all: the predictions of a user's model trained without each."""
    parts: list[Floats] = []
    for fold in folds_of(units, _FOLDS):
        asked = take_rows(X, pilot[fold])
        count = len(pilot[fold])
        try:
            other = user_models.train(model, X, y, np.delete(pilot, fold))
            parts.append(centre.predictions_of(other, asked, count))
        except ValueError:  # it needs the whole pilot, say for a rare category; this only flatters its errors
            parts.append(centre.predictions_of(centre.trained, asked, count))
        if fold.stop >= _ENOUGH_HELD:
            break
    return np.vstack(parts)


def fit_law(pilot: HeldOut, seed: int) -> Law:
    """The spread of one response's residuals, and then the balance of their tails."""
    pilot = pilot.take(slice(MOST_FOR_SCALE))
    residuals = pilot.residuals[:, 0]
    with serial_blas():
        spread, logs = fit_spread(pilot.inputs, 1, residuals, pilot.y[:, 0], pilot.units, seed)
    with np.errstate(over="ignore"):
        standardised = (residuals / spread.unit).clip(-FURTHEST_FITTED, FURTHEST_FITTED) / np.exp(logs)
    tails = fit_tails(standardised) if len(residuals) >= FEWEST_FOR_SCALE else None
    return Law(spread=spread, tails=tails, level=typical_response(pilot.y))
