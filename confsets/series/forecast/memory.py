"""All that the stages carry from row to row. Its size grows with the series and horizons, not with time."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.memory import check_memory
from confsets.core.record import saved
from confsets.series.forecast import frozen
from confsets.series.forecast.baseline import PROGRESS, SMOOTHER
from confsets.series.forecast.constants import Constants
from confsets.series.forecast.errors import SEASON, TRACKER
from confsets.series.forecast.quantiles import TALLY, first_quantiles
from confsets.series.forecast.seasonal import first_filters, first_origins


@saved("forecast_tables")
@dataclass(frozen=True, eq=False)
class Tables:
    """A memory as a state stores it: each table's columns, by name."""

    columns: dict[str, dict[str, np.ndarray]]

    def __getitem__(self, table: str) -> dict[str, np.ndarray]:
        return self.columns[table]


@dataclass(frozen=True)
class Method:
    """What is asked for, and how it is tuned."""

    horizons: Ints
    # From the narrowest interval's to the widest's.
    alphas: Floats
    # With no lower bound given, a series is bounded by 0 until it has been negative.
    lower: float | None
    upper: float
    constants: Constants
    # Whether the forecasts are the default ones.
    makes_forecasts: bool

    @property
    def longest(self) -> int:
        return int(self.horizons[-1])

    @property
    def size_priors(self) -> Floats:
        """(horizons, 1): the median error over the mean one-step change, for a walk with Laplace errors."""
        return np.log(2) * np.sqrt(self.horizons)[:, None]

    @property
    def quantile_priors(self) -> Floats:
        """(horizons, levels)"""
        return np.tile(first_quantiles(self.alphas, self.constants.step), (len(self.horizons), 1))


@dataclass(frozen=True)
class Memory:
    """Structured arrays, which the stages change in place. All but the pools have a first axis of series."""

    progress: Any
    smoothers: Any
    # None unless we forecast a series with seasons: see `seasonal.py`.
    filters: Any
    origins: Any
    changes: Any
    changes_by_season: Any
    errors: Any
    errors_by_season: Any
    tallies: Any
    # The latest rows, whose news has yet to reach every horizon: see `delays.py`.
    queue: Any
    queue_by_horizon: Any
    queue_by_level: Any
    # Of errors over one-step changes, and of errors over their scales: see `pool.py`.
    size_pool: Any
    score_pool: Any

    @classmethod
    def start(cls, method: Method, series: int, seasons: int) -> "Memory":
        horizons = len(method.horizons)
        levels = len(method.alphas)
        per_horizon = 30 + 5 * seasons + 6 * levels + method.longest * (3 + 2 * levels)
        filtered = series if seasons and method.makes_forecasts else 0
        models = len(method.constants.level_variances)
        per_filter = (models * (seasons + 6) + 2 * method.longest) * (seasons + 3)
        check_memory(
            3 * (horizons * (series * per_horizon + 2 * frozen.BINS) + filtered * per_filter),
            f"{horizons:,} horizon(s) of {series:,} series, up to {method.longest:,} steps ahead,",
        )
        queue = (series, method.longest)
        bins = np.zeros(frozen.BINS, np.int64)
        # Rows of no season use one more entry, the last, which never changes.
        memory = cls(
            progress=_table((series,), PROGRESS),
            smoothers=_table((series, len(method.constants.smoothing_rates)), SMOOTHER),
            filters=_table((filtered,), first_filters(seasons, method.constants)) if filtered else None,
            origins=_table((filtered, method.longest, 2), first_origins(seasons)) if filtered else None,
            changes=_table((series, 1), TRACKER),
            changes_by_season=_table((series, 1, seasons + 1), SEASON),
            errors=_table((series, horizons), TRACKER),
            errors_by_season=_table((series, horizons, seasons + 1), SEASON),
            tallies=_table((series, horizons, levels), TALLY),
            queue=_table(queue, {"season": -1.0, "unit": np.nan, "gap": 0.0, "negative": 0.0}),
            queue_by_horizon=_table((*queue, horizons), {"forecast": np.nan, "error": np.nan, "size": 0.0}),
            queue_by_level=_table((*queue, horizons, levels), {"score": 0.0, "move": 0.0}),
            size_pool=_table((horizons,), {"counts": bins, "quantiles": np.zeros(1)}),
            score_pool=_table((horizons,), {"counts": bins, "quantiles": np.zeros(levels)}),
        )
        memory.size_pool["quantiles"] = method.size_priors
        memory.queue_by_horizon["size"] = method.size_priors[:, 0]
        memory.score_pool["quantiles"] = method.quantile_priors
        memory.queue_by_level["score"] = method.quantile_priors
        memory.tallies["quantile"] = method.quantile_priors
        memory.tallies["largest"] = method.quantile_priors
        return memory

    def restore(self, tables: Tables) -> "Memory":
        """Copy in what was stored, which may have fewer series or seasons."""
        for name, columns in tables.columns.items():
            for column, values in columns.items():
                getattr(self, name)[column][tuple(map(slice, values.shape))] = values
        return self

    def stored(self) -> Tables:
        """Views of each table's columns."""
        tables = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: table for name, table in tables.items() if table is not None}
        return Tables(
            {name: {key: table[key] for key in table.dtype.names} for name, table in tables.items()}
        )


def _table(shape: tuple[int, ...], first: dict[str, Any]) -> Any:
    """A structured array in which every record has these fields and values."""
    columns = [(name, np.asarray(value).dtype, np.shape(value)) for name, value in first.items()]
    record = np.array(tuple(first.values()), np.dtype(columns, align=True))
    return record.ravel().repeat(math.prod(shape)).reshape(shape)
