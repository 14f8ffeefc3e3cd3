"""A band's pilot, and what is learnt from it: atoms, a trend, cells and bandwidths."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from confsets.conformal.design import Design
from confsets.conformal.scales import orientation, sample_scales
from confsets.conformal.split import (
    SMALLEST_PILOT,
    pilot_size,
    quarter_pilot,
    spare_rows,
    split_rows,
    whole_ranks,
)
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.density import volume
from confsets.density.likelihood import likeliest, scott
from confsets.regression.band import cells as cell_rules
from confsets.regression.band.band_fit import BandFit, DensitySet
from confsets.regression.band.cells import CellSettings, CellTree, cell_bandwidths, cut_cells
from confsets.regression.model import trend as trend_rules
from confsets.regression.model.trend import Trend, TrendSettings, fit_trend
from confsets.regression.response import FEWEST_FITTED, atoms_of, finest_bandwidth

# The fewest rows that a cell has by default, and the most pilot rows that it can use.
_CELL_ROWS = 100
_MOST_IN_CELL = 300
# Pilot rows enough for the trend; and for a marginal band's bandwidths, when it has many rows.
_ENOUGH_FOR_TREND = 2500
_ENOUGH_FOR_BANDWIDTHS = 2000
# Sums over three covariates and a residual take quadratic time. So above the first number of rows, their
# density is that of a pilot of the second.
ALL_ROWS = 40_000
MASS_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class BandSettings:
    """How a band is fitted to its pilot. An opened result reads none of these."""

    trend: TrendSettings
    cells: CellSettings
    volume: volume.VolumeSettings
    # The fewest pilot rows on which a bandwidth is tuned by its set's size, and the most.
    fewest_tuning_rows: int
    most_tuning_rows: int
    # A marginal band whose pilot has more rows than this takes its density from the pilot alone.
    split_above: float


def current_settings() -> BandSettings:
    return BandSettings(
        trend=trend_rules.SETTINGS,
        cells=cell_rules.SETTINGS,
        volume=volume.SETTINGS,
        fewest_tuning_rows=SMALLEST_PILOT,
        most_tuning_rows=_ENOUGH_FOR_TREND,
        split_above=MASS_ROWS / 2,
    )


class BandPlan(NamedTuple):
    """Which rows choose the cells, and how finely they may cut."""

    pilot: Ints
    most_cells: int
    # The fewest pilot rows in a cell.
    fewest_in_cell: int


def plan_band(
    design: Design, rows: Floats, levels: tuple[Fraction, ...], method: str, cells: int | None, seed: int
) -> BandPlan:
    """`rows` has the covariates and then the response."""
    n = design.n
    d = rows.shape[1] - 1
    if cells is None:
        cells = max(min(round(0.4 * n ** (1 / 3)), n // _CELL_ROWS), 1)
    if method == "local" or n <= 1000:
        # Three tenths of the rows, and a few more for each term of the trend's plane.
        wanted = min(0.3 * n + min(0.3 * n, 12 + 6 * d), max(_ENOUGH_FOR_TREND, _MOST_IN_CELL * cells))
    elif d == 3 and n > ALL_ROWS:
        wanted = MASS_ROWS
    else:
        wanted = quarter_pilot(n, n, _ENOUGH_FOR_BANDWIDTHS)
    spare = spare_rows(n, levels)
    size = pilot_size(max(whole_ranks(n, wanted), FEWEST_FITTED), spare, FEWEST_FITTED)
    # A cell with this many pilot rows expects four times the ranked rows that it needs.
    safe = math.ceil(4 * (n - spare) * size / (n - size))
    pilot = split_rows(design, rows, size, seed).pilot
    return BandPlan(pilot=pilot, most_cells=cells, fewest_in_cell=max(safe, SMALLEST_PILOT))


def fit_band(
    x: Table, y: Table, plan: BandPlan, *, method: str, detrend: bool, seed: int, settings: BandSettings
) -> BandFit:
    m = len(plan.pilot)
    pilot_first = np.append(plan.pilot, np.delete(np.arange(len(x.values)), plan.pilot))
    covariates = x.values.take(pilot_first, axis=0)
    response = y.values.take(pilot_first)

    atoms = atoms_of(response[:m])
    trend = Trend()
    if detrend and m:
        not_atoms = np.flatnonzero(~np.isin(response[:m], atoms))
        trend = fit_trend(covariates[not_atoms], response[not_atoms], method == "local", settings.trend)
    residuals = trend.residuals(covariates, response)

    cells = CellTree()
    points = np.column_stack([covariates, residuals]) if method == "marginal" else residuals[:, None]
    if m == 0:
        sets = [DensitySet(rows=points, n_pilot=0, n_ranked=len(points), atoms=atoms)]
    elif method == "marginal":
        sets = [_joint_set(points, response, m, atoms, seed, settings)]
    else:
        cells = cut_cells(covariates[:m], residuals[:m], plan.most_cells, plan.fewest_in_cell)
        pilot_scales = trend(covariates[:m])[1]
        sets = _cell_sets(cells.members(covariates), residuals, response, pilot_scales, atoms, settings)
    return BandFit(
        x=x, y=y, method=method, pilot=plan.pilot, atoms=atoms, trend=trend, cells=cells, sets=sets
    )


def _joint_set(
    points: Floats, y: Floats, n_pilot: int, atoms: Floats, seed: int, settings: BandSettings
) -> DensitySet:
    """The one set of a marginal band, from the rows with the pilot's first."""
    not_atoms = ~np.isin(y, atoms)
    points = points[not_atoms]
    m = int(not_atoms[:n_pilot].sum())
    split = n_pilot > settings.split_above
    kernels = m if split else len(points)

    tuning = points[: min(m, settings.most_tuning_rows)]
    tuning = tuning * orientation(tuning)
    if len(tuning) >= settings.fewest_tuning_rows:
        bandwidth = volume.smallest_bandwidth(tuning, kernels, "gaussian", seed, settings.volume)[0]
    else:
        d = points.shape[1]
        rescaled = likeliest(tuning, "gaussian")[0] * scott(kernels, d) / scott(len(tuning), d)
        bandwidth = np.maximum(rescaled, sample_scales(tuning).step)
    bandwidth[-1] = max(bandwidth[-1], finest_bandwidth(y[not_atoms][:m]))
    return DensitySet(
        rows=points, n_pilot=m, n_ranked=len(y) - n_pilot, atoms=atoms, tuned=bandwidth, split=split
    )


def _cell_sets(
    members: list[Ints],
    residuals: Floats,
    y: Floats,
    pilot_scales: Floats,
    atoms: Floats,
    settings: BandSettings,
) -> list[DensitySet]:
    """A set for each cell of a local band, from the rows with the pilot's first."""
    m = len(pilot_scales)
    not_atoms = np.flatnonzero(~np.isin(y[:m], atoms))
    sets = []
    scales = []
    for rows in members:
        pilot, ranked = np.split(rows, [rows.searchsorted(m)])
        cell_atoms = atoms[np.isin(atoms, y[pilot])]
        tuning = pilot[~np.isin(y[pilot], cell_atoms)]
        if len(tuning) < settings.fewest_tuning_rows:  # a cell of mostly atoms borrows a shape
            tuning = not_atoms
        kernels = np.append(tuning, ranked[~np.isin(y[ranked], cell_atoms)])
        sets.append(
            DensitySet(
                rows=residuals[kernels, None], n_pilot=len(tuning), n_ranked=len(ranked), atoms=cell_atoms
            )
        )
        scales.append(np.median(pilot_scales[pilot]))
    bandwidths = cell_bandwidths(
        pilots=[cell.rows[: cell.n_pilot, 0] for cell in sets],
        sizes=[len(cell.rows) for cell in sets],
        floor=finest_bandwidth(y[not_atoms]) / np.array(scales),
        settings=settings.cells,
    )
    return [replace(cell, tuned=h) for cell, h in zip(sets, bandwidths[:, None], strict=True)]
