"""Stored intervals and regression sets."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import GroupedCalibration
from confsets.core.record import Stored, migrates
from confsets.regression.engine import Data
from confsets.regression.limits import SymmetricLimits
from confsets.regression.pieces import around
from confsets.regression.rankers import SplitSets
from confsets.regression.rows import Cases, Rows
from confsets.regression.spread import Spread
from confsets.regression.support import Support


@migrates("prediction_intervals", version=1)
def _tabulate_intervals(
    levels: Any, _model: str, _n: int, _pilot: Any, _index: Any, _fit: Any, _ends: Any, **lasso: Any
) -> Stored:
    """Version 1 held each level's two ends less the fit, and no model."""
    frames = []
    for level, ends in zip(levels, _ends, strict=True):
        lower, upper = around(_fit, ends).T
        columns = {"alpha": float(level), "fit": _fit, "lower": lower, "upper": upper}
        frames.append(pd.DataFrame(columns, _index))
    summary = pd.DataFrame({"alpha": np.array(levels, float), "length": np.diff(_ends)[:, 0]})
    summary = summary.assign(n=_n, n_ranked=_n - len(_pilot), model=_model)
    return Stored(
        "prediction_intervals",
        levels=levels,
        _summary=summary,
        _pilot=_pilot,
        _intervals=pd.concat(frames),
        _engine=None,
        _progress=None,
        **lasso,
    )


@migrates("prediction_intervals", version=2)
def _take_hulls(_engine: Any, **fields: Any) -> Stored:
    """Version 2's intervals were the hulls of sets, and kept no rows."""
    if _engine is not None:
        low, high = _engine.bounds[:, 0].tolist()
        _engine = replace(_engine, ranker=SymmetricLimits(sets=_engine.ranker, support=Support(low, high)))
    return Stored("prediction_intervals", _engine=_engine, _data=None, _folds=None, **fields)


@migrates("regression_set", version=2)
def _gather_rows(_own_rows: Any, _y: Any, _own_groups: Any, **fields: Any) -> Stored:
    return Stored("regression_set", _data=Data(frame=_own_rows, y=_y, group_codes=_own_groups), **fields)


@migrates("row_set", version=2)
def _make_a_case(_row: Any, **fields: Any) -> Stored:
    return Stored("row_set", _case=Cases.of(_rows(*_row)), **fields)


@migrates("regression_engine", version=2)
def _add_no_novelty(some_rows: Any, **fields: Any) -> Stored:
    weights = fields["counts"]["n_ranked"].to_numpy(float)
    if isinstance(fields["ranker"], SplitSets):
        groups = fields["ranker"].calibration.calibrations
        weights = np.array(
            [len(each.scores) if each.weights is None else each.weights.sum() for each in groups]
        )
    added = {"confidence": None, "categories": None, "novelty": None, "ranked_weights": weights}
    return Stored("regression_engine", typical=_rows(*some_rows), **added, **fields)


@migrates("regression_centre", version=2)
def _add_no_exposure(**fields: Any) -> Stored:
    return Stored("regression_centre", predicts_quantiles=False, exposure=None, added_groups=None, **fields)


@migrates("given_covariates", version=2)
def _go_on_matching_text(**fields: Any) -> Stored:
    return Stored("given_covariates", ignored=(), matches_text=True, **fields)


@migrates("regression_split", version=2)
def _group_the_calibrations(fit: Any, calibrations: Any) -> Stored:
    calibration = GroupedCalibration(tuple(calibrations))
    return Stored("regression_split", score=fit, calibration=calibration, confidence=None, support=Support())


@migrates("regression_fit", version=2)
def _make_spreads(unit: Any, scales: Any, piled: Any, **fields: Any) -> Stored:
    spreads = [Spread(unit=size, model=model) for size, model in zip(unit.tolist(), scales, strict=True)]
    return Stored("regression_fit", spreads=spreads, atom_chance=piled, logarithms=(), **fields)


@migrates("level_sets", version=2)
def _add_no_tilt(**fields: Any) -> Stored:
    return Stored("level_sets", tilt=None, **fields)


def _rows(features: Any, centre: Any, group: Any, weight: Any) -> Rows:
    return Rows(features=features, centre=centre, predictions=centre[:, :0], group=group, weight=weight)
