"""What bands and intervals share: the response, the pilot, and the ends of intervals around a fit."""

from fractions import Fraction
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table, read_table
from confsets.core.rank import rows_needed
from confsets.core.warnings import SmallSampleWarning, warn

# Fewer rows than this are no basis for a fit.
FEWEST_FITTED = 5


def read_response(y: Any, rows: int, name: str, against: str) -> Table:
    """One finite number for each row."""
    table = read_table(y, name, allow_empty=True)
    n, d = table.values.shape
    if d != 1:
        raise ValueError(f"{name} must be one column of numbers, not {d}")
    if n != rows:
        raise ValueError(f"{name} has {n} value(s) but {against} has {rows} row(s)")
    return table


def column_labels(table: Table, name: str) -> list[str]:
    """What to call the columns in plots and frames."""
    if table.named:
        return [str(column) for column in table.columns]
    return [name] if len(table.columns) == 1 else [f"{name}{at + 1}" for at in range(len(table.columns))]


def most_needed(levels: tuple[Fraction, ...], n: int) -> int:
    """The ranked rows needed by the smallest level that n rows can meet at all."""
    return max((needed for needed in map(rows_needed, levels) if needed <= n), default=0)


def draw_pilot(n: int, wanted: int, levels: tuple[Fraction, ...], seed: int) -> Ints:
    """The rows to learn from, in random order; fewer than wanted, or none, if the levels need them."""
    size = min(max(wanted, FEWEST_FITTED), n - max(most_needed(levels, n), 1))
    chosen = np.random.default_rng(seed).choice(n, size * (size >= FEWEST_FITTED), replace=False)
    return chosen.astype(np.int64)


def whole_ranks(n: int, pilot: float) -> int:
    """A pilot of about this size that leaves a count for which the usual levels are met with no excess."""
    period = 20 if n - pilot >= 30 else 10
    return n + 1 - period * max(round((n + 1 - pilot) / period), 1)


def warn_of_few_rows(levels: tuple[Fraction, ...], n: int, what: str) -> None:
    for level in (level for level in levels if rows_needed(level) > n):
        warn(
            f"alpha={float(level):g} needs at least {rows_needed(level)} rows, but the data has {n}, "
            f"so {what} the whole line",
            SmallSampleWarning,
        )


def around(fit: Floats, lower: Any, upper: Any) -> tuple[Floats, Floats]:
    """Residuals' ends as responses, rounded outwards so that a response that ties with an end stays in."""
    with np.errstate(over="ignore"):
        lower, upper = fit + lower, fit + upper
        slack = 1e-15 * np.abs(fit)
        return lower - (slack + 1e-15 * np.abs(lower)), upper + (slack + 1e-15 * np.abs(upper))


def promise(level: Fraction) -> str:
    return f"alpha = {float(level):g} covers at least {float(100 - 100 * level):.9g}%"
