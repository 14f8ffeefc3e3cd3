"""From a sample to the engine behind regression sets and intervals: fit on the pilot, and rank the others."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import Calibration, effective_rows, rows_needed
from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding, read_features
from confsets.core.gaps import take_rows
from confsets.core.inputs import Table
from confsets.core.threads import serial_blas
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.core.wording import some_names
from confsets.regression.engine import Centre, Engine, checksum
from confsets.regression.model import user_models
from confsets.regression.model.centre import fit_centre
from confsets.regression.model.folds import folds_of
from confsets.regression.model.lasso import fit_lasso
from confsets.regression.model.user_models import AsGiven
from confsets.regression.rankers import Full, Split
from confsets.regression.residuals import (
    FEWEST_FOR_SCALE,
    Fit,
    Rows,
    atoms_in,
    fit_residuals,
    inverse_shear,
    is_wide,
    shear_of,
)
from confsets.regression.response import check_length, warn_of_whole_lines
from confsets.regression.split_sample import Sample
from confsets.sets.arguments import read_bounds
from confsets.sets.build import prediction_set

# A user's model is refitted on this many folds, but only until this many rows have been held out.
_FOLDS, _ENOUGH_HELD = 3, 5000
# Summaries are read at this many ranked rows, or at fewer if they would hold more cells than this.
_SUMMARY_ROWS, _SUMMARY_CELLS = 500, 10**6


def build(
    sample: Sample,
    levels: tuple[Fraction, ...],
    model: Any,
    fitted: Any,
    *,
    scaled: bool,
    shaped: bool,
    bounds: Any,
    pilot_share: Any,
    seed: int,
) -> Engine:
    """`model` and `fitted` are from `read_model`. `scaled` and `shaped` say which stages may be kept."""
    X, frame, y = sample.X, sample.frame, sample.y
    (n, d), box = y.values.shape, read_bounds(bounds, y, "y", frame)
    covariates: Encoding | AsGiven
    if fitted is not None or (not isinstance(model, str) and user_models.prepares_its_input(model, X)):
        X = user_models.two_dimensional(model if fitted is None else fitted, X, frame)
        covariates = AsGiven.of(X, frame)
        numbers = covariates.numbers(frame)
    else:
        X, covariates = _encoded(sample, compact=isinstance(model, str))
        numbers = X
    check_length(n, len(frame), "y", "X")
    pilot, units = sample.split(numbers, levels, model, scaled, pilot_share, seed)
    ranked, scaled = np.delete(np.arange(n), pilot), scaled and len(pilot) >= FEWEST_FOR_SCALE
    if isinstance(covariates, AsGiven):
        covariates = covariates.learnt(frame.iloc[pilot]) if scaled else covariates
        numbers = covariates.features(frame)
    sees_features = scaled and not is_wide(numbers[: len(pilot)])
    features = numbers if sees_features else numbers[:, :0]

    centre = Centre(covariates, replace(y, values=y.values[:0], index=pd.RangeIndex(0)), [])
    atoms = atoms_in(y.values[pilot]) if shaped and scaled else None
    if fitted is not None:
        centre = replace(centre, trained=fitted, source="fitted")
        everywhere = centre.predict(X, n)
        held_out, centres = everywhere[pilot], everywhere[ranked]
    elif len(pilot) == 0:
        # Full conformal takes out the mean for itself, so this one only moves the origin.
        centre = replace(centre, constant=(y.values / n).sum(axis=0))
        centres = centre.predict(X, n)
    else:
        if isinstance(model, str):
            centre, held_out = _train_built_in(centre, model, X[pilot], y.values[pilot], units, atoms, seed)
        else:
            centre, held_out = _train_users(centre, model, X, y, pilot, units, scaled)
        centres = centre.predict(take_rows(X, ranked), len(ranked))

    weights = np.ones(n) if sample.ratio is None or sample.weights is None else sample.weights
    rows = Rows(features[ranked], centres, sample.codes[ranked], weights[ranked])
    members = sample.groups.members(rows.group) if sample.groups else [np.arange(len(ranked))]
    ranker: Split | Full
    if len(pilot) == 0 and (fitted is None or d > 1):
        ranker = Full(prediction_set(y.values - centres, score="mean", alpha=[float(a) for a in levels]))
    else:
        fit = Fit(np.ones((1, 1)), np.ones(1), [None])
        if len(pilot):
            held = pilot[: len(held_out)]
            with serial_blas():
                known = features[held], held_out, y.values[held], units[: len(held)]
                fit = fit_residuals(*known, atoms, scaled, shaped, seed)
        scores, heft = fit.scores(rows, y.values[ranked]), sample.weights
        ranker = Split(
            fit, [Calibration.of(scores[own], None if heft is None else heft[ranked[own]]) for own in members]
        )
        _warn_of_few_rows(sample, ranker, levels, "set" if shaped else "interval")
    return Engine(
        levels=levels,
        centre=centre,
        ranker=ranker,
        sees_features=sees_features,
        bounds=np.outer([-np.inf, np.inf], np.ones(d)) if box is None else box,
        pilot=frame.index.take(np.sort(pilot)),
        counts=_counts(sample, ranked, members),
        some_rows=tuple(
            rows.take(_some_rows(members, rows, None if sample.weights is None else sample.weights[ranked]))
        ),
        groups=sample.groups,
        subjects=sample.subjects.count if sample.subjects else None,
        ratio=None if sample.ratio is None else (sample.ratio, AsGiven.of(sample.X, frame)),
        nan_policy=sample.nan_policy,
        omitted=sample.omitted,
        checksum=checksum(y.values),
    )


def _encoded(sample: Sample, compact: bool) -> tuple[Floats, Encoding]:
    frame, column = sample.frame, sample.groups.column if sample.groups else None
    if sample.groups and column in frame.columns and frame[column].dtype.kind not in "biuf":
        frame = frame.copy(deep=False)  # a column of groups may be text
        frame[column] = frame[column].astype("category")
    features, _, encoding = read_features(sample.X if frame.columns.empty else frame, "X", compact=compact)
    if not any(encoding.ordered):
        return features, encoding
    # A response need not move in equal steps from grade to grade.
    encoding = replace(encoding, ordered=(False,) * len(encoding.ordered))
    return encoding.encode(frame, "X")[0], encoding


def _train_built_in(
    centre: Centre, model: str, X: Floats, y: Floats, units: Ints, atoms: Floats | None, seed: int
) -> tuple[Centre, Floats]:
    """The centre, and the centres that the pilot's rows get from models that left them out."""
    smooth = np.ones(len(y), bool) if atoms is None else ~np.isin(y[:, 0], atoms)
    flexible, used = model == "auto" and not is_wide(X), X if atoms is None else X[smooth]
    targets, units, shear = y[smooth], units[smooth], np.ones((1, 1))
    with serial_blas():
        if y.shape[1] > 1:
            linear = np.column_stack([fit_lasso(used, column, units)[1] for column in targets.T])
            shear = shear_of(targets - linear, targets)
        assert isinstance(centre.covariates, Encoding)
        fits = [
            fit_centre(used, column, units, flexible, seed, encoding=centre.covariates)
            for column in (targets @ shear).T
        ]
    unshear, held_out = inverse_shear(shear), np.empty(y.shape)
    centre = replace(centre, built_in=[own for own, _ in fits], unshear=unshear)
    held_out[smooth] = np.column_stack([own for _, own in fits]) @ unshear
    held_out[~smooth] = centre.predict(X[~smooth], int((~smooth).sum()))
    return centre, held_out


def _train_users(
    centre: Centre, model: Any, X: Any, y: Table, pilot: Ints, units: Ints, scaled: bool
) -> tuple[Centre, Floats]:
    """As `_train_built_in`, but perhaps for only the first of the pilot's rows."""
    source = f"model, trained on {len(pilot):,} pilot rows"
    centre = replace(centre, trained=user_models.train(model, X, y, pilot), source=source)
    if len(y.columns) == 1 and not scaled:
        return centre, np.zeros((len(pilot), 1))  # no stage will be fitted to them
    parts: list[Floats] = []
    for fold in folds_of(units, _FOLDS):
        asked, count = take_rows(X, pilot[fold]), len(pilot[fold])
        try:
            other = user_models.train(model, X, y, np.delete(pilot, fold))
            parts.append(user_models.predictions(other, asked, count, y, source))
        except ValueError:  # it needs the whole pilot, say for a rare category; this only flatters its errors
            parts.append(centre.predict(asked, count))
        if fold.stop >= _ENOUGH_HELD:
            break
    return centre, np.vstack(parts)


def _counts(sample: Sample, ranked: Ints, members: list[Ints]) -> pd.DataFrame:
    counts = pd.DataFrame({"n": np.bincount(sample.codes), "n_ranked": [len(own) for own in members]})
    if sample.weights is None:
        return counts
    effective = np.sum if sample.subjects else effective_rows
    return counts.assign(n_effective=[effective(sample.weights[ranked[own]]) for own in members])


def _some_rows(members: list[Ints], rows: Rows, weights: Floats | None) -> Ints:
    """Evenly spaced ranked rows of each group. Spacing by weight makes them like new rows."""
    most = np.clip(_SUMMARY_CELLS // (rows.features.shape[1] + 1), 20, _SUMMARY_ROWS) / len(members)
    chosen = []
    for own in filter(len, members):
        running = np.cumsum(
            np.ones(len(own)) if weights is None else weights[own] / (weights[own].max() or 1)
        )
        count = min(len(own), max(math.ceil(most), 10))
        chosen.append(own[running.searchsorted((np.arange(count) + 0.5) / count * running[-1])])
    return np.concatenate(chosen)


def _warn_of_few_rows(sample: Sample, ranker: Split, levels: tuple[Fraction, ...], noun: str) -> None:
    whole = f"each {noun} is the whole {'line' if len(sample.y.columns) == 1 else 'space'}"
    if sample.is_plain:
        warn_of_whole_lines(levels, len(sample.frame), whole)
        return
    for level in levels:
        short = [
            at
            for at, own in enumerate(ranker.calibrations)
            # Under `weights=` new rows differ, so ask of one that weighs as much as the typical ranked row.
            if own.rank(level, _typical(own.weights) if sample.ratio else 1.0) == 0
        ]
        if short:
            unit = (
                "ranked subjects' worth of rows"
                if sample.subjects
                else "effective rows"
                if sample.ratio
                else "ranked rows"
            )
            where = (
                f" in {sample.groups.name} {some_names(sample.groups.labels[short].tolist())}"
                if sample.groups
                else ""
            )
            warn(
                f"alpha={float(level):g} needs at least {rows_needed(level)} {unit}, but there are fewer"
                f"{where}, so {'there ' * bool(where)}{whole}",
                SmallSampleWarning,
            )


def _typical(weights: Any) -> float:
    return float(weights.sum() / effective_rows(weights)) if weights.any() else 1.0
