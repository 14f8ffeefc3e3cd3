"""What every study shares: tables of claims, and the exit status that they earn.

Each row of such a table has `holds`, and a `kind`:

- a "guarantee" is proven, and must hold. A table that names no kind holds guarantees;
- a "figure" is stated in the manual, and must hold within noise;
- a "goal" is printed beside its figure, and never fails.

A table without `holds` has the measurements behind another's claims, and is only printed.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

GUARANTEE = "guarantee"
FIGURE = "figure"
GOAL = "goal"
# A study tests coverage in up to a hundred cells at once, so each gets this wide an allowance.
STANDARD_ERRORS = 3.5


def failing(table: pd.DataFrame) -> pd.DataFrame:
    """The guarantees and figures that fail. One that could not be measured fails too."""
    kinds = table["kind"] if "kind" in table else pd.Series(GUARANTEE, table.index)
    if not kinds.isin([GUARANTEE, FIGURE, GOAL]).all():
        raise ValueError(f"unknown kinds of claim among {kinds.unique().tolist()}")
    holds = table["holds"].notna() & table["holds"].astype(object).fillna(False).astype(bool)
    return table[~holds.to_numpy() & (kinds != GOAL).to_numpy()]


def failures(*tables: pd.DataFrame) -> int:
    claims = [table for table in tables if "holds" in table]
    if not claims or any(table.empty for table in claims):
        raise ValueError("there is no claim to check")
    return sum(len(failing(table)) for table in claims)


def printed(*tables: pd.DataFrame) -> str:
    return "".join(table.to_string(index=False, float_format="{:.4g}".format) + "\n\n" for table in tables)


def report(*tables: pd.DataFrame) -> None:
    """Print the findings and exit, non-zero if a guarantee or a figure fails."""
    print(printed(*tables), end="")
    failed = failures(*tables)
    sys.exit(f"{failed} claim(s) fail" if failed else 0)


def rank_allows(n_ranked: Any) -> Any:
    """The mean coverage of a 90% set that ranks this many rows, if no scores tie."""
    return 1 - (n_ranked + 1) // 10 / (n_ranked + 1)


def coverage_holds(coverage: Any, allowed: Any, tied: bool) -> dict[str, Any]:
    """The claim that mean coverage is at least 0.9 and, without ties, no more than the rank allows."""
    mean = np.mean(coverage)
    error = np.std(coverage, ddof=1) / np.sqrt(len(coverage))
    is_enough = mean >= 0.9 - STANDARD_ERRORS * error
    is_not_above = tied or mean <= np.mean(allowed) + STANDARD_ERRORS * error
    found = {"coverage": mean, "error": error, "rank_allows": np.mean(allowed)}
    return found | {"kind": GUARANTEE, "holds": is_enough and is_not_above}


def interval_scores(y: np.ndarray, ends: np.ndarray, alpha: float) -> np.ndarray:
    """Length plus 2 / alpha times the distance of a miss (Gneiting and Raftery, 2007). The last axis has the
    ends."""
    lower, upper = np.moveaxis(ends, -1, 0)
    return upper - lower + 2 / alpha * np.maximum(lower - y, y - upper).clip(min=0)


def is_inside(y: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return (ends[..., 0] <= y) & (y <= ends[..., 1])
