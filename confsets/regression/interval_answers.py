"""Intervals' and centiles' answers at new rows: their ranker's, widened where rows are novel.

A novel row's interval is the hull of its own and its stand-ins'.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import NewRows
from confsets.conformal.rank import rows_needed, warn_of_few_rows
from confsets.core.arrays import Floats
from confsets.core.memory import check_memory
from confsets.regression.engine import Engine, Sizes, warn_of_fits_out_of_bounds
from confsets.regression.limits import HALF, Limits
from confsets.regression.rows import Cases


def fits_and_ends(engine: Engine, cases: Cases, levels: Sequence[Fraction]) -> tuple[Floats, Floats, Floats]:
    """Each case's fit; and its lower ends and its upper ones, with a column for each level."""
    limits: Limits = engine.ranker
    fits, ends = limits.fits_and_ends(cases.rows, levels)
    lower, upper = (_moved(limits, cases, each) for each in ends.T)
    return fits[: len(cases)], cases.smallest(lower), cases.largest(upper)


def pvalues(engine: Engine, cases: Cases, y: Floats) -> Floats:
    limits: Limits = engine.ranker
    found = limits.pvalues(cases.rows, _whole_shifts(limits, cases).responses(y)[:, 0])
    if not cases.has_stand_ins:
        return found
    own = found[: len(cases)]
    centres = _moved(limits, cases, limits.centres(cases.rows))
    is_between = ((cases.smallest(centres) < y) & (y < cases.largest(centres)))[:, 0]
    widened = np.where(is_between & (limits.side == "both"), 1.0, cases.largest(found))
    return np.where(limits.support.holds(y[:, 0]), widened, own)


def quantiles(engine: Engine, cases: Cases, qs: Sequence[Fraction]) -> Floats:
    """(cases, qs)"""
    limits: Limits = engine.ranker
    check_memory(6 * len(cases.rows) * len(qs), "a quantile for each q and new row")
    found = _moved(limits, cases, limits.quantiles(cases.rows, qs))
    _warn_of_endless_quantiles(engine, cases, qs)
    if not cases.has_stand_ins:
        return found
    lowest = cases.smallest(found)
    highest = cases.largest(found)
    with np.errstate(invalid="ignore"):
        medians = limits.support.nearest(lowest / 2 + highest / 2)
    return np.select([[q < HALF for q in qs], [q > HALF for q in qs]], [lowest, highest], medians)


def cdf(engine: Engine, cases: Cases, y: Floats) -> Floats:
    """Of a novel row's centiles, that nearest to a half."""
    limits: Limits = engine.ranker
    found = limits.cdf(cases.rows, _whole_shifts(limits, cases).responses(y)[:, 0])
    return np.clip(0.5, cases.smallest(found), cases.largest(found))


def typical_sizes(engine: Engine) -> Sizes:
    if isinstance(engine.typical, Sizes):
        return engine.typical
    _, ends = engine.ranker.fits_and_ends(engine.typical, engine.levels)
    lower, upper = np.moveaxis(ends, -1, 0)
    with np.errstate(over="ignore"):
        lengths = upper - lower
    limits = {"both": None, "upper": upper, "lower": lower}[engine.ranker.side]
    return Sizes(group=engine.typical.group, volumes=lengths, limits=limits)


def intervals_frame(engine: Engine, new: NewRows, cases: Cases) -> pd.DataFrame:
    """A row for each level and new row."""
    m = len(new.index)
    k = len(engine.levels)
    check_memory(6 * m * k, "an interval for each level and new row")
    asked = cases.asked
    fit, lower, upper = fits_and_ends(engine, cases, engine.levels)
    if np.isfinite(engine.bounds).any():
        warn_of_fits_out_of_bounds(engine, asked, (upper - lower).min(axis=1, initial=np.inf))
    fit = np.where(asked.group >= 0, fit, np.nan)
    columns: dict[str, Any] = {"alpha": np.array(engine.levels, float).repeat(m)}
    for name, values in {"fit": fit[:, None].repeat(k, axis=1), "lower": lower, "upper": upper}.items():
        columns[name] = as_responses(engine, new.gaps.restore(values).ravel("F"))
    if engine.novelty is not None:
        columns["novel"] = novel_column(new, cases, np.tile(np.arange(m), k))
    return new.labelled(pd.DataFrame(columns, copy=False), np.tile(np.arange(m), k))


def quantiles_frame(engine: Engine, new: NewRows, cases: Cases, qs: Sequence[Fraction]) -> pd.DataFrame:
    """A row for each q and new row."""
    m = len(new.index)
    values = quantiles(engine, cases, qs)
    values[np.ix_(cases.asked.group < 0, [q == HALF for q in qs])] = np.nan  # an unseen group has no median
    values = new.gaps.restore(values).ravel("F")
    row = np.tile(np.arange(m), len(qs))
    columns = {"row": row, "q": np.array(qs, float).repeat(m), "value": as_responses(engine, values)}
    return new.labelled(pd.DataFrame(columns, copy=False), row)


def novel_column(new: NewRows, cases: Cases, rows: Any) -> Any:
    """Whether each of these of all the new rows is novel; missing for an incomplete one."""
    return cases.novel[rows] if new.gaps.keep is None else new.answer(cases.novel, "novel").array.take(rows)


def as_responses(engine: Engine, values: Floats) -> Any:
    """For an ordered response, the nearest levels."""
    if engine.categories is None:
        return values
    codes = np.nan_to_num(np.rint(values).clip(0, len(engine.categories) - 1), nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, engine.categories, ordered=True)


def _whole_shifts(limits: Limits, cases: Cases) -> Cases:
    return replace(cases, shifts=np.rint(cases.shifts)) if limits.support.whole else cases


def _moved(limits: Limits, cases: Cases, values: Floats) -> Floats:
    """Responses at each of the cases' rows, with the stand-ins' moved to their owners and kept possible."""
    if not cases.has_stand_ins:
        return values
    n = len(cases)
    with np.errstate(over="ignore"):
        moved = values[n:] + _whole_shifts(limits, cases).shifts[n:]
    return np.vstack([values[:n], moved.clip(limits.support.low, limits.support.high)])


def _warn_of_endless_quantiles(engine: Engine, cases: Cases, qs: Sequence[Fraction]) -> None:
    asked = cases.asked
    unit = "subjects" if engine.subjects else "effective rows" if engine.ratio else "rows"
    for q in qs:
        level = min(q, 1 - q)
        is_short = engine.is_too_few(asked, level) & (asked.group >= 0)
        if q == HALF or not is_short.any():
            continue
        shortage = "there are fewer"
        if engine.groups:
            shortage += f" in {engine.groups.listed(np.unique(asked.group[is_short]))}"
        outcome = "that quantile is infinite, or at a bound"
        if not is_short.all():
            outcome += f", at {is_short.sum():,} of {len(asked):,} new rows"
        warn_of_few_rows(f"q={float(q):g}", rows_needed(level), f"ranked {unit}", shortage, outcome)
