"""What every study shares: a table of claims, and the exit status that it earns.

Each row has `holds`, and a `kind`:

- a "guarantee" is proven, and must hold. A table that names no kind holds guarantees;
- a "figure" is stated in the manual, and must hold within noise;
- a "goal" is printed beside its figure, and never fails.
"""

import sys

import pandas as pd

GUARANTEE = "guarantee"
FIGURE = "figure"
GOAL = "goal"


def failures(*tables: pd.DataFrame) -> int:
    """How many guarantees and figures fail. One that could not be measured fails too."""
    failed = 0
    for table in tables:
        kinds = table["kind"] if "kind" in table else pd.Series(GUARANTEE, table.index)
        if not kinds.isin([GUARANTEE, FIGURE, GOAL]).all():
            raise ValueError(f"unknown kinds of claim among {kinds.unique().tolist()}")
        holds = table["holds"].notna() & table["holds"].astype(object).fillna(False).astype(bool)
        failed += int((~holds & (kinds != GOAL)).sum())
    return failed


def report(*tables: pd.DataFrame) -> None:
    """Print the findings and exit, non-zero if a guarantee or a figure fails."""
    for table in tables:
        print(table.to_string(index=False, float_format="{:.4g}".format), end="\n\n")
    failed = failures(*tables)
    sys.exit(f"{failed} claim(s) fail" if failed else 0)
