"""Stored prediction bands.

Version 1 stored a band's rows, pilot and seed, and fitted it when it was opened. So its settings are written
out here, and must never change: today's are elsewhere, and are free to.
"""

from typing import Any

import numpy as np

from confsets.core.arrays import Ints
from confsets.core.inputs import Table
from confsets.core.record import Stored, migrates, stored
from confsets.migrations.sets import _VOLUME
from confsets.regression.band.cells import CellSettings
from confsets.regression.band.fitting import BandPlan, BandSettings, fit_band
from confsets.regression.model.trend import TrendSettings

_SETTINGS = BandSettings(
    trend=TrendSettings(
        curve_degrees=(40, 24, 20),
        joint_degrees=(0, 10, 7),
        most_rows=4000,
        rows_for_scale=40,
        decay=2.5,
        outlying=2.5,
    ),
    cells=CellSettings(
        multiples=tuple(2 ** np.arange(1.5, -10, -0.5)),
        patience=4,
        alphas=tuple(np.linspace(0.05, 0.35, 7)),
        most_rows=2000,
        rows_a_cell=80,
        equal_weight=80,
        piece_charge=0.05,
    ),
    volume=_VOLUME,
    fewest_tuning_rows=10,
    most_tuning_rows=2500,
    split_above=5000,
)


@migrates("band_plan", version=1)
def _fit_band(
    x: Table,
    y: Table,
    method: str,
    pilot: Ints,
    most_cells: int,
    fewest_in_cell: int,
    detrend: bool,
    seed: int,
) -> Stored:
    plan = BandPlan(pilot=pilot, most_cells=most_cells, fewest_in_cell=fewest_in_cell)
    return stored(fit_band(x, y, plan, method=method, detrend=detrend, seed=seed, settings=_SETTINGS))


@migrates("prediction_band", version=1)
def _hold_the_fit(_plan: Any, **fields: Any) -> Stored:
    return Stored("prediction_band", _fit=_plan, **fields)


@migrates("prediction_band", version=2)
def _refuse_gaps(**fields: Any) -> Stored:
    return Stored("prediction_band", _omitted=None, **fields)
