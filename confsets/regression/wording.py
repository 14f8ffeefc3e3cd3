"""The words that bands and intervals share."""

from fractions import Fraction

from confsets.conformal.rank import rows_needed
from confsets.core.inputs import Table
from confsets.core.wording import warn_of_few_rows


def column_labels(table: Table, name: str) -> list[str]:
    """What to call the columns in plots and frames."""
    if table.named:
        return [str(column) for column in table.columns]
    return [name] if len(table.columns) == 1 else [f"{name}{at + 1}" for at in range(len(table.columns))]


def warn_of_whole_lines(levels: tuple[Fraction, ...], n: int, what: str) -> None:
    for level in (level for level in levels if rows_needed(level) > n):
        warn_of_few_rows(level, rows_needed(level), n, f"{what} the whole line")
