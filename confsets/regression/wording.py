"""The words that bands and intervals share."""

from fractions import Fraction

from confsets.core.inputs import Table
from confsets.core.rank import rows_needed
from confsets.core.warnings import SmallSampleWarning, warn


def column_labels(table: Table, name: str) -> list[str]:
    """What to call the columns in plots and frames."""
    if table.named:
        return [str(column) for column in table.columns]
    return [name] if len(table.columns) == 1 else [f"{name}{at + 1}" for at in range(len(table.columns))]


def promise(level: Fraction) -> str:
    return f"alpha = {float(level):g} covers at least {float(100 - 100 * level):.9g}%"


def warn_of_few_rows(levels: tuple[Fraction, ...], n: int, what: str) -> None:
    for level in (level for level in levels if rows_needed(level) > n):
        warn(
            f"alpha={float(level):g} needs at least {rows_needed(level)} rows, but the data has {n}, "
            f"so {what} the whole line",
            SmallSampleWarning,
        )
