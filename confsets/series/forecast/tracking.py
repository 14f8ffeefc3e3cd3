"""Rows through each stage in turn: from values and forecasts to errors, scales, and the intervals' ends.

Whatever an interval uses has passed through `at_origins`, or is its own forecast or season. That is why no
interval can depend on a value after its origin.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.progress import progress_bar
from confsets.series.forecast.baseline import follow_values, smoothed_levels
from confsets.series.forecast.delays import Places, at_origins
from confsets.series.forecast.errors import ErrorLaw, Feedback, follow_errors
from confsets.series.forecast.memory import Memory, Method
from confsets.series.forecast.pool import Borrowing
from confsets.series.forecast.quantiles import Scales, step_sizes, track_quantiles
from confsets.series.forecast.seasonal import averaged_forecasts

# Intervals worked out at a time: few enough to stay in the cache, and for Ctrl-C to be heard.
_BLOCK = 2**15


@dataclass(frozen=True)
class Steps:
    """Rows of any series, each series' in order."""

    series: Ints
    values: Floats
    seasons: Ints
    # Each row's time as a rank, in which 0 is the latest time of earlier calls.
    ticks: Ints
    # (rows, horizons): the forecasts of each row, or else those made from it. With neither, we make them.
    forecasts_of: Floats | None = None
    forecasts_from: Floats | None = None

    @property
    def are_ours(self) -> bool:
        return self.forecasts_of is None and self.forecasts_from is None

    def take(self, rows: Ints | Bools) -> "Steps":
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return Steps(**parts)


class Tracked(NamedTuple):
    # (horizons, rows)
    forecasts: Floats
    # (2, levels, horizons, rows): the lower ends, and the upper.
    ends: Floats

    @classmethod
    def empty(cls, method: Method, rows: int) -> "Tracked":
        shape = (len(method.horizons), rows)
        return cls(forecasts=np.empty(shape), ends=np.empty((2, len(method.alphas), *shape)))

    def take(self, rows: Ints | slice) -> "Tracked":
        return Tracked(forecasts=self.forecasts[:, rows], ends=self.ends[..., rows])

    def fill(self, rows: Ints | Bools, part: "Tracked") -> None:
        self.forecasts[:, rows] = part.forecasts
        self.ends[..., rows] = part.ends


def track(memory: Memory, method: Method, steps: Steps) -> Tracked:
    """Each row's forecasts and intervals. The memory moves on past these rows."""
    order = steps.ticks.argsort(kind="stable")
    ticks = steps.ticks[order]
    waits = np.sign(np.diff(ticks.clip(min=0), prepend=0)) - (ticks < 0)
    tracked = Tracked.empty(method, len(order))
    block = _BLOCK // (len(method.horizons) * len(method.alphas)) + 1
    with progress_bar(len(order)) as advance:
        for start in range(0, len(order), block):
            rows = order[start : start + block]
            tracked.fill(rows, _track_block(memory, method, steps.take(rows), waits[start : start + block]))
            advance(len(rows))
    return tracked


def _track_block(memory: Memory, method: Method, steps: Steps, waits: Ints) -> Tracked:
    horizons = method.horizons
    constants = method.constants
    past = follow_values(memory.progress, steps.series, steps.values)
    places = Places(series=steps.series, steps=past.steps)
    changes = _follow_changes(memory, method, steps, past.changes)
    units = at_origins(changes.size[:, 0], memory.queue["unit"], places, horizons)

    forecasts = steps.forecasts_of
    if forecasts is None:
        made = steps.forecasts_from
        if made is None:
            levels = smoothed_levels(memory.smoothers, steps.series, steps.values, changes, constants)
            made = levels[:, None] + changes.centre * horizons
        forecasts = at_origins(made, memory.queue_by_horizon["forecast"], places, horizons)
        if memory.filters is not None:
            forecasts = averaged_forecasts(
                filters=memory.filters,
                origins=memory.origins,
                places=places,
                values=steps.values,
                seasons=steps.seasons,
                units=changes.size[:, 0],
                plain_next=made[:, 0],
                plain=forecasts,
                horizons=horizons,
                constants=constants,
            )

    # After a gap the forecast is really from further back, and errors are taken to grow as a walk's do.
    stretch = np.sqrt(1 + at_origins(past.gaps, memory.queue["gap"], places, horizons) / horizons)
    errors = (steps.values[:, None] - forecasts) / stretch
    if steps.are_ours:
        errors[np.isnan(units)] = np.nan  # our first forecasts have no drift yet, so their errors mislead
    feedback = Feedback(
        errors=at_origins(errors, memory.queue_by_horizon["error"], places, horizons),
        seasons=at_origins(steps.seasons.astype(float), memory.queue["season"], places, horizons),
        units=units,
    )
    if memory.filters is not None:
        # Forecasts in the first two cycles are still learning the season: their errors would teach it twice.
        cycle = memory.filters["seen_by_season"].shape[1]
        origins_of_errors = past.steps[:, None] - 2 * horizons
        feedback.seasons[origins_of_errors <= 2 * cycle] = -1
    law = follow_errors(
        memory.errors, memory.errors_by_season, steps.series, steps.seasons, horizons, feedback, constants
    )

    # Each error's distance from its centre, evened out for its side and its season. Exact ones say nothing.
    residuals = np.where(errors == 0, 0, errors - law.centre)
    distances = np.abs(residuals) / np.where(residuals < 0, law.below, law.above)
    borrowing = Borrowing(
        memory=memory, method=method, places=places, waits=waits, missing=np.isnan(steps.values)
    )
    size = _blended_size(law, borrowing.size(distances, units), method)
    negative = at_origins(past.negative, memory.queue["negative"], places, horizons)
    lowest = np.where(negative, -np.inf, 0) if method.lower is None else np.full(size.shape, method.lower)
    # Around a centre beyond a bound, the interval would shrink to the bound itself.
    centre = (forecasts + stretch * law.centre).clip(lowest, method.upper)
    scales = Scales(
        centre=centre,
        below=stretch * size * law.below,
        above=stretch * size * law.above,
        pooled=borrowing.multiples(distances, np.where(np.isnan(law.size), np.nan, size)),
        lowest=lowest,
        highest=method.upper,
    )
    ends = track_quantiles(
        memory.tallies,
        memory.queue_by_level["move"],
        places,
        steps.values,
        scales,
        horizons,
        step_sizes(horizons, constants.step),
        method.alphas,
    )
    if steps.are_ours:
        forecasts = centre
    return Tracked(forecasts=forecasts.T, ends=ends)


def _follow_changes(memory: Memory, method: Method, steps: Steps, changes: Floats) -> ErrorLaw:
    """The centre and size of a series' one-step changes, over all seasons, up to and including each row's."""
    feedback = Feedback(
        errors=changes.reshape(-1, 1),
        seasons=steps.seasons.astype(float).reshape(-1, 1),
        units=np.zeros((len(changes), 1)),
    )
    no_season = np.full(len(changes), -1)
    one_step = np.ones(1, np.int64)
    return follow_errors(
        memory.changes,
        memory.changes_by_season,
        steps.series,
        no_season,
        one_step,
        feedback,
        method.constants,
    )


def _blended_size(law: ErrorLaw, borrowed: Floats, method: Method) -> Floats:
    """The mean of a series' own size and the borrowed one, weighted by the errors that each is worth."""
    constants = method.constants
    if constants.borrowed_errors == 0:
        return law.size
    borrowed_worth = constants.borrowed_errors * np.sqrt(method.horizons)
    own_worth = np.minimum(law.seen, 1 / constants.lasting_rate)
    blended = (own_worth * law.size + borrowed_worth * borrowed) / (own_worth + borrowed_worth)
    return np.where(np.isnan(blended), np.fmax(law.size, borrowed), blended)
