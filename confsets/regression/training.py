"""From a table to the engine behind regression sets and intervals. Each `Mode` has a function here."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import GroupedCalibration, effective_rows, rows_needed, warn_of_short_groups
from confsets.conformal.split import draw_pilot, split_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding
from confsets.core.gaps import take_rows
from confsets.core.progress import progress_bar
from confsets.core.snapshots import private_copy
from confsets.core.threads import serial_blas
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.labels.frozen import COMPARED_ROWS, WIDTH_ROWS
from confsets.regression.centres import Centre, Inputs
from confsets.regression.curves import MedianCurve, curve_column, fit_curves
from confsets.regression.cv_plus import CrossRanks, read_folds
from confsets.regression.engine import Data, Engine, checksum
from confsets.regression.fitted import check_unseen
from confsets.regression.law import Law, QuantileLaw
from confsets.regression.learning import fit_law, held_out_predictions, is_wide, train_built_in
from confsets.regression.limits import RankedLimits, UnsplitLimits
from confsets.regression.model import user_models
from confsets.regression.model.user_models import AsGiven, blanked
from confsets.regression.novelty import Novelty
from confsets.regression.plan import Answer, FittingPlan, Mode, Request, check_request, plan_for
from confsets.regression.rankers import IntervalSets, MeanSets, SplitSets, UnsplitSets
from confsets.regression.ranks import PowerRanks, Ranks, SplitRanks
from confsets.regression.residuals import HeldOut, atoms_in, fit_density, logarithms_for, logged
from confsets.regression.response import FEWEST_FITTED, warn_of_whole_lines
from confsets.regression.rows import Rows
from confsets.regression.spread import FEWEST_FOR_SCALE, Spread, typical_response
from confsets.regression.support import Support, support_of
from confsets.regression.table import RegressionTable, ignored_identifiers, read_covariates, some_inputs
from confsets.regression.unsplit.lone_rows import warn_of_lone_rows
from confsets.regression.unsplit.ranker import UnsplitRegression
from confsets.sets.arguments import read_bounds
from confsets.sets.build import prediction_set

# Summaries are read at this many ranked rows, or at fewer if they would hold more cells than this.
_SUMMARY_ROWS = 500
_SUMMARY_CELLS = 10**6
_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class _Job:
    """What every mode starts from."""

    table: RegressionTable
    request: Request
    # (2, responses)
    box: Floats
    # It has no model yet, unless that is a fitted one.
    centre: Centre
    inputs: Inputs
    # A fitted model's, at every row.
    predictions: Floats | None

    @property
    def everyone(self) -> Ints:
        return np.arange(self.table.design.n)

    @property
    def bounds(self) -> Support:
        """Of the one response."""
        low, high = self.box[:, 0].tolist()
        return Support(low=low, high=high, whole=self.table.categories is not None)


@dataclass(frozen=True, eq=False)
class _Trained:
    """What every mode ends with."""

    centre: Centre
    ranker: Any
    # Positions: the pilot's in the order of their keys, and the ranked rows' ascending.
    pilot: Ints
    ranked: Ints
    ranked_rows: Rows
    folds: Ints | None = None
    # All the rows in the order of their keys, if that is known already.
    order: Ints | None = None


def build(table: RegressionTable, request: Request) -> tuple[Engine, Data, Ints | None]:
    """The engine, the rows that plots need, and under CV+ each row's fold."""
    check_request(request, table.design)
    centre, inputs = read_covariates(table, request)
    box = _read_box(table, request.bounds)
    predictions = None
    if request.fitted is not None:
        centre, predictions = _with_fitted_model(table, centre, inputs, request.fitted)
    job = _Job(table=table, request=request, box=box, centre=centre, inputs=inputs, predictions=predictions)
    plan = plan_for(request, table.design, centre, inputs.features.shape[1])
    match plan.mode:
        case Mode.UNSPLIT:
            trained = _unsplit(job, job.centre, job.inputs.features)
        case Mode.CROSS_VALIDATED:
            trained = _cross_validated(job)
        case Mode.NO_MODEL:
            trained = _without_model(job)
        case Mode.SPLIT:
            trained = _split(job, plan)
    engine = _engine(job, trained)
    _warn_of_few_rows(job, engine, trained.ranked_rows)
    ignored = engine.centre.covariates.ignored if isinstance(engine.centre.covariates, AsGiven) else ()
    data = Data(frame=blanked(table.frame, ignored).copy(), y=table.y, group_codes=table.group_codes)
    return engine, data, trained.folds


def _read_box(table: RegressionTable, bounds: Any) -> Floats:
    if table.categories is not None:
        if bounds is not None:
            raise ValueError("bounds cannot go with an ordered response, whose levels are its bounds")
        return np.array([[0.0], [len(table.categories) - 1]])
    box = read_bounds(bounds, table.y, "y", table.frame)
    return np.outer([-np.inf, np.inf], np.ones(len(table.y.columns))) if box is None else box


def _with_fitted_model(
    table: RegressionTable, centre: Centre, inputs: Inputs, fitted: Any
) -> tuple[Centre, Floats]:
    """The centre, and its predictions at every row."""
    y = table.y.values
    predictions = user_models.predictions(fitted, inputs.given, len(y), table.y, "fitted")
    check_unseen(fitted, inputs.given, y)
    predicts_quantiles = predictions.shape[1] > y.shape[1]
    centre = replace(
        centre, trained=private_copy(fitted), source="fitted", predicts_quantiles=predicts_quantiles
    )
    return centre, predictions


def _unsplit(job: _Job, centre: Centre, features: Floats) -> _Trained:
    table = job.table
    y = table.y.values[:, 0]
    has_features = isinstance(centre.covariates, Encoding) and features.shape[1] > 0
    regression = UnsplitRegression.of(
        features,
        centre.covariates.indicators if has_features else np.empty(0, bool),  # type: ignore[union-attr]
        y,
        group_codes=table.design.group_codes,
        weights=table.design.weights,
        bounds=job.box[:, 0],
    )
    if table.design.weights is None:
        warn_of_lone_rows(regression.y, regression.group_codes, job.request.levels, job.request.side)
    ranker: Any = UnsplitSets(regression)
    if job.request.answer is Answer.INTERVAL:
        support = support_of(y, table.units, _NO_ROWS, job.bounds, spared=0)
        ranker = UnsplitLimits(regression=regression, side=job.request.side, support=support)
    rows = table.rows(job.everyone, features, np.zeros((len(y), 1)), np.empty((len(y), 0)))
    return _Trained(centre=centre, ranker=ranker, pilot=_NO_ROWS, ranked=job.everyone, ranked_rows=rows)


def _without_model(job: _Job) -> _Trained:
    table = job.table
    request = job.request
    y = table.y.values
    if job.predictions is None:
        # Full conformal takes out the mean for itself, so this one only moves the origin.
        centre = replace(job.centre, constant=np.sort(y / len(y), axis=0).sum(axis=0))
        centres = centre.predict(job.inputs)[0]
        if not request.is_automatic:
            _warn_of_unused_model(request, len(y))
    else:
        centre = _forgetting_identifiers(table, job.centre, job.everyone)
        centres = job.predictions
    no_features = np.empty((len(y), 0))
    if y.shape[1] == 1:
        return _unsplit(job, centre, no_features)
    residuals = prediction_set(y - centres, score="mean", alpha=[float(level) for level in request.levels])
    rows = table.rows(job.everyone, no_features, centres, no_features)
    return _Trained(
        centre=centre, ranker=MeanSets(residuals), pilot=_NO_ROWS, ranked=job.everyone, ranked_rows=rows
    )


def _cross_validated(job: _Job) -> _Trained:
    table = job.table
    X = job.inputs.given
    # In the order of their keys, so that the table's own order cannot change a model.
    order = draw_pilot(table.cells, table.design.n, job.request.seed)
    folds = read_folds(job.request.folds, table.design, table.cells, order, job.request.seed)
    models = []
    predictions = np.empty((table.design.n, 1))
    with progress_bar(int(folds.max()) + 1, "fold") as advance:
        for fold in range(folds.max() + 1):
            models.append(user_models.train(job.request.model, X, table.y, order[folds[order] != fold]))
            left_out = np.flatnonzero(folds == fold)
            predictions[left_out] = job.centre.predictions_of(
                models[-1], take_rows(X, left_out), len(left_out)
            )
            advance(1)
    centre = _forgetting_identifiers(table, replace(job.centre, trained=models), job.everyone)
    ranks = CrossRanks.of((table.y.values - predictions)[:, 0], folds, table.design)
    # Only these rows get every fold's prediction.
    some = order[:_SUMMARY_ROWS]
    rows = table.rows(some, np.empty((len(some), 0)), *centre.predict(some_inputs(job.inputs, some)))
    ranker = _limits(job, ranks, job.bounds)
    return _Trained(
        centre=centre,
        ranker=ranker,
        pilot=_NO_ROWS,
        ranked=job.everyone,
        ranked_rows=rows,
        folds=folds,
        order=order,
    )


def _split(job: _Job, plan: FittingPlan) -> _Trained:
    table = job.table
    request = job.request
    split = split_rows(
        table.design, table.cells, plan.pilot_size, request.seed, plan.levels_served, FEWEST_FITTED
    )
    by_unit = split.pilot_units.argsort(kind="stable")
    pilot = split.pilot[by_unit]
    units = split.pilot_units[by_unit]
    ranked = split.ranked
    y = table.y.values
    learns_spread = request.is_adaptive and len(pilot) >= FEWEST_FOR_SCALE
    is_set = request.answer is Answer.SET
    atoms = atoms_in(y[pilot]) if is_set and learns_spread else None
    may_log = y.shape[1] > 1 and learns_spread and request.is_built_in and request.exposure is None
    logarithms = logarithms_for(y[pilot]) if may_log else ()
    targets = logged(y[pilot], logarithms)

    learnt = _learn_centre(
        job, pilot, targets, units, atoms, needs_errors=learns_spread or (is_set and len(pilot) > 0)
    )
    centre = _forgetting_identifiers(table, learnt.centre, pilot if len(pilot) else job.everyone)
    features = job.inputs.features
    if isinstance(centre.covariates, AsGiven) and learns_spread and not centre.predicts_quantiles:
        covariates = centre.covariates.learnt(table.frame.iloc[pilot])
        centre = replace(centre, covariates=covariates)
        features = covariates.features(table.frame)
    if not learns_spread or is_wide(len(pilot), features.shape[1]):
        features = features[:, :0]
    if learnt.at_every_row is None:
        centres, predictions = centre.predict(some_inputs(job.inputs, ranked))
    else:
        centres, predictions = centre.parted(learnt.at_every_row[ranked])
    rows = table.rows(ranked, features[ranked], centres, predictions)

    held = pilot[: len(learnt.held_out)]
    held_out = HeldOut(
        features=features[held], centre=learnt.held_out, y=targets[: len(held)], units=units[: len(held)]
    )
    ranker: Any
    if is_set and len(pilot) and not centre.predicts_quantiles:
        with serial_blas():
            score = fit_density(held_out, atoms, logarithms, request.seed)
        for_ranked, for_candidates = _supports(job, pilot, ranked)
        scores = for_ranked.scores(partial(score.scores, rows), y[ranked])
        calibration = GroupedCalibration.of_design(table.design, ranked, scores)
        ranker = SplitSets(
            score=score, calibration=calibration, confidence=request.confidence, support=for_candidates
        )
    else:
        law = learnt.law or (fit_law(held_out, request.seed) if learns_spread else None)
        ranker = _split_limits(job, law, pilot, ranked, rows)
        ranker = IntervalSets(ranker) if is_set else ranker
    return _Trained(centre=centre, ranker=ranker, pilot=pilot, ranked=ranked, ranked_rows=rows)


@dataclass(frozen=True, eq=False)
class _Learnt:
    centre: Centre
    # For the first of the pilot's rows, or all or none: their centres by models that never saw them.
    held_out: Floats
    # If the law came with the centre.
    law: Law | QuantileLaw | None = None
    # A user's model's predictions, if they are known already.
    at_every_row: Floats | None = None


def _learn_centre(
    job: _Job, pilot: Ints, targets: Floats, units: Ints, atoms: Floats | None, needs_errors: bool
) -> _Learnt:
    """`targets` are the pilot's responses, as a built-in model is to fit them."""
    request = job.request
    y = job.table.y
    none_held = y.values[:0]
    if request.is_built_in:
        inputs = some_inputs(job.inputs, pilot)
        curves = _curves(request, inputs.given, targets[:, 0], units)
        if curves is None:
            return _Learnt(*train_built_in(job.centre, request, inputs, targets, units, atoms))
        median, law = curves
        return _Learnt(centre=replace(job.centre, built_in=[median]), held_out=none_held, law=law)
    centre = job.centre
    predictions = job.predictions
    if predictions is None:
        centre, predictions = _train_users_model(job, pilot)
    if centre.predicts_quantiles:
        return _Learnt(centre=centre, held_out=none_held, law=QuantileLaw(), at_every_row=predictions)
    held_out = predictions[pilot]
    if request.fitted is None:
        X = job.inputs.given
        held_out = (
            held_out_predictions(centre, request.model, X, y, pilot, units) if needs_errors else none_held
        )
    return _Learnt(centre=centre, held_out=held_out, at_every_row=predictions)


def _curves(request: Request, X: Floats, y: Floats, units: Ints) -> tuple[MedianCurve, Law] | None:
    """Centile curves, if they are wanted and suit the pilot."""
    column = curve_column(X) if request.wants_curves else None
    with serial_blas():
        return None if column is None else fit_curves(X, column, y, units)


def _train_users_model(job: _Job, pilot: Ints) -> tuple[Centre, Floats]:
    """The centre, and its predictions at every row but the pilot's, where they are NaN."""
    y = job.table.y
    source = f"model, trained on {len(pilot):,} pilot rows"
    model = user_models.train(job.request.model, job.inputs.given, y, pilot)
    others = np.delete(job.everyone, pilot)
    found = user_models.predictions(model, take_rows(job.inputs.given, others), len(others), y, source)
    predictions = np.full((len(y.values), found.shape[1]), np.nan)
    predictions[others] = found
    predicts_quantiles = found.shape[1] > len(y.columns)
    return replace(
        job.centre, trained=model, source=source, predicts_quantiles=predicts_quantiles
    ), predictions


def _split_limits(
    job: _Job, law: Law | QuantileLaw | None, pilot: Ints, ranked: Ints, rows: Rows
) -> RankedLimits:
    """With no law the width is constant, or follows a power of the fit if that can be chosen exactly."""
    table = job.table
    request = job.request
    y = table.y.values[:, 0]
    supports = _supports(job, pilot, ranked)
    # A new subject's other rows are unknown, so its augmented sample is too.
    may_choose_power = request.is_adaptive and request.confidence is None and table.design.subjects is None
    ranks: Ranks
    if law is None and may_choose_power and (rows.centre > 0).all():
        ranks = PowerRanks.of(supports, table.design, ranked, rows, y[ranked])
    else:
        law = law or Law(spread=Spread(), level=typical_response(y[pilot]) if len(pilot) else 0.0)
        ranks = SplitRanks.of(law, supports, table.design, ranked, rows, y[ranked])
    return _limits(job, ranks, supports[1])


def _supports(job: _Job, pilot: Ints, ranked: Ints) -> tuple[Support, Support]:
    """Those under which the ranked rows, and candidates, are scored. Several responses have none."""
    table = job.table
    if len(table.y.columns) > 1:
        return Support(), Support()
    y = table.y.values[:, 0]
    if job.request.confidence is None:
        for_ranked = support_of(y, table.units, pilot, job.bounds, spared=1)
        for_candidates = support_of(y, table.units, pilot, job.bounds, spared=0)
    else:  # the score must not depend on the ranked rows at all
        of_pilot = support_of(y, table.units, pilot, job.bounds, spared=len(y))
        for_ranked = for_candidates = of_pilot if len(pilot) else job.bounds
    _warn_of_negative_rows(job.request, int((y[ranked] < for_ranked.low).sum()), len(ranked))
    return for_ranked, for_candidates


def _limits(job: _Job, ranks: Ranks, support: Support) -> RankedLimits:
    request = job.request
    return RankedLimits(
        ranks=ranks, side=request.side, confidence=request.confidence, bounds=job.bounds, support=support
    )


def _forgetting_identifiers(table: RegressionTable, centre: Centre, rows: Ints) -> Centre:
    if not isinstance(centre.covariates, AsGiven):
        return centre
    return replace(centre, covariates=centre.covariates.ignoring(ignored_identifiers(table, centre, rows)))


def _engine(job: _Job, trained: _Trained) -> Engine:
    table = job.table
    design = table.design
    covariates = trained.centre.covariates
    ignored = list(covariates.ignored) if isinstance(covariates, AsGiven) else []
    groups = design.groups
    # An unseen group has a rule of its own, and the model is proportional to an exposure of any size.
    of_groups = [at for at, label in enumerate(table.frame.columns) if groups and label in groups.columns]
    of_exposure = [] if trained.centre.exposure is None else [trained.centre.exposure]
    sample = trained.pilot if trained.order is None else trained.order
    if len(sample) < min(WIDTH_ROWS, design.n):
        sample = draw_pilot(table.cells, COMPARED_ROWS, 0)
    ranked_groups = table.group_codes[trained.ranked]
    weights = None if design.weights is None else design.weights[trained.ranked]
    ratio = design.density_ratio
    return Engine(
        levels=job.request.levels,
        confidence=job.request.confidence,
        centre=trained.centre,
        ranker=trained.ranker,
        sees_features=trained.ranked_rows.features.shape[1] > 0,
        bounds=job.box,
        categories=table.categories,
        novelty=Novelty.of(
            table.frame,
            table.y.values[:, 0],
            sample[:COMPARED_ROWS],
            ignored + of_groups + of_exposure,
            job.request.is_automatic,
        ),
        pilot=table.frame.index.take(np.sort(trained.pilot)),
        counts=_counts(table, ranked_groups, weights),
        ranked_weights=np.bincount(ranked_groups, weights, len(design.members)).astype(float),
        typical=_typical_rows(job, trained),
        groups=groups,
        subjects=design.subjects.count if design.subjects else None,
        ratio=None
        if ratio is None
        else (private_copy(ratio), AsGiven.of(table.X, table.frame).ignoring(ignored)),
        nan_policy=table.nan_policy,
        omitted=design.gaps.count,
        checksum=checksum(table.y.values),
    )


def _counts(table: RegressionTable, ranked_groups: Ints, weights: Floats | None) -> pd.DataFrame:
    design = table.design
    sizes = [len(members) for members in design.members]
    counts = {"n": sizes, "n_ranked": np.bincount(ranked_groups, minlength=len(sizes))}
    if weights is not None:
        effective = np.sum if design.subjects else effective_rows
        members = design.groups.members(ranked_groups) if design.groups else [slice(None)]
        counts["n_effective"] = [effective(weights[rows]) for rows in members]  # type: ignore[index]
    return pd.DataFrame(counts)


def _typical_rows(job: _Job, trained: _Trained) -> Rows:
    """Ranked rows of each group, evenly spaced in their fits. Spacing by weight makes them like new rows."""
    rows = trained.ranked_rows
    design = job.table.design
    if trained.folds is not None:
        return rows
    weights = np.ones(len(rows)) if design.weights is None else design.weights[trained.ranked]
    # By content, so that the table's order changes nothing.
    order = np.lexsort((job.table.y.values[trained.ranked, 0], rows.centre[:, 0]))
    members = design.groups.members(rows.group[order]) if design.groups else [np.arange(len(rows))]
    most = np.clip(_SUMMARY_CELLS // (rows.features.shape[1] + 1), 20, _SUMMARY_ROWS) / len(members)
    chosen = []
    for places in filter(len, members):
        in_group = order[places]
        running = np.cumsum(weights[in_group] / (weights[in_group].max() or 1))
        count = min(len(in_group), max(math.ceil(most), 10))
        chosen.append(in_group[running.searchsorted((np.arange(count) + 0.5) / count * running[-1])])
    return rows.take(np.concatenate(chosen))


def _warn_of_few_rows(job: _Job, engine: Engine, ranked: Rows) -> None:
    design = job.table.design
    request = job.request
    whole = "line" if len(job.table.y.columns) == 1 else "space"
    outcome = f"each {request.answer.value} is the whole {whole}"
    for level in request.levels:
        needed = rows_needed(level, request.confidence)
        if design.is_plain and request.confidence is None and needed > design.n:
            warn_of_whole_lines((level,), design.n, outcome)
            continue
        if design.density_ratio is None:
            least = needed if request.confidence else float(1 / level - 1)
            short = np.flatnonzero(engine.ranked_weights < (1 - 1e-12) * least)
            said = outcome
        else:
            short = np.flatnonzero(engine.counts["n_effective"] < (1 - 1e-12) * float(1 / level - 1))
            share = engine.is_too_few(ranked, level)[np.isin(ranked.group, short)].sum() / len(ranked)
            said = f"a row of large weight gets the whole {whole}, as {share:.0%} of the data's rows would"
        if len(short):
            if request.confidence:
                said += f" at confidence={float(request.confidence):g}"
            warn_of_short_groups(design, level, needed, short.tolist(), said)


def _warn_of_unused_model(request: Request, n: int) -> None:
    level = max(request.levels)
    warn(
        f"model was not used: alpha={float(level):g} needs {rows_needed(level)} rows to rank and a model "
        f"{FEWEST_FITTED} more to learn from, but the data has {n}. The answers ignore the covariates; "
        "model='auto' uses them for one response, with no split",
        SmallSampleWarning,
    )


def _warn_of_negative_rows(request: Request, n_negative: int, n_ranked: int) -> None:
    """They rank strangest, and so may use up all the misses that a level allows."""
    level = min(request.levels)
    if request.side != "upper" and 1 <= level * (n_ranked + 1) < n_negative + 1:
        warn(
            f"all but {n_negative} of the responses are at least 0, so a negative one is the strangest. "
            f"At alpha={float(level):g}, {n_ranked} ranked rows cannot spare that, so nothing is ruled out; "
            "add rows, or add a constant to y so that none is negative",
            SmallSampleWarning,
        )
