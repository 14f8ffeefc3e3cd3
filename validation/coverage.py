"""Default sets cover at least 1 - alpha, no more than the rank allows, and plug-in sets do not."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, report

ALPHA = Fraction(1, 10)
# Many cells are tested at once, so each gets a wide allowance.
STANDARD_ERRORS = 3.5
KINDS = ("smooth", "heavy-tailed", "skewed", "rounded", "mostly duplicates")


def draw(kind: str, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
    rows = rng.normal(size=(n, d))
    match kind:
        case "heavy-tailed":
            return rows / np.abs(rng.normal(size=(n, 1)))
        case "skewed":
            return np.exp(rows)
        case "rounded":
            return (2 * rows).round()
        case "mostly duplicates":
            return rows * (rng.random((n, 1)) > 0.8)
    return rows + 3 * rng.integers(2, size=(n, 1))


def cell(kind: str, n: int, d: int, method: str, repeats: int) -> dict:
    rng = np.random.default_rng([KINDS.index(kind), n, d])
    covered = []
    with warnings.catch_warnings(action="ignore", category=cs.ConfsetsWarning):
        for _ in range(repeats):
            s = cs.kde_prediction_set(draw(kind, n, d, rng), alpha=ALPHA, method=method)
            covered.append(s.contains(draw(kind, 100 if n <= 300 else 1000, d, rng)).mean())
    total = n - len(s.pilot) + 1
    row = {"method": method, "data": kind, "n": n, "d": d, "coverage": np.mean(covered)}
    return row | {
        "error": np.std(covered, ddof=1) / math.sqrt(repeats),
        "rank_allows": 1 - ALPHA * total // 1 / total,
    }


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The default's cells, and the plug-in set's pooled over data and dimension."""
    repeats = {10: 40, 40: 20} if quick else {10: 600, 40: 300, 200: 100, 301: 60, 2000: 25}
    jobs = [
        delayed(cell)(kind, n, d, method, count)
        for method in ("full", "plugin")
        for kind in KINDS
        for n, count in repeats.items()
        for d in ((2,) if quick else (1, 2, 5))
        if method == "full" or (kind in KINDS[:3] and n <= 301)
    ]
    cells = pd.DataFrame(Parallel(1 if quick else -1)(jobs))
    ours, plugin = (cells[cells.method == method].copy() for method in ("full", "plugin"))
    allowance = STANDARD_ERRORS * ours.error
    not_above = (ours.coverage <= ours.rank_allows + allowance) | ours.data.isin(KINDS[3:])
    ours["holds"] = (ours.coverage >= float(1 - ALPHA) - allowance) & not_above
    pooled = plugin.groupby(["method", "n"], as_index=False).agg(
        coverage=("coverage", "mean"), error=("error", lambda errors: np.hypot.reduce(errors) / len(errors))
    )
    # Here the claim is that it falls short.
    falls_short = pooled.coverage + STANDARD_ERRORS * pooled.error < float(1 - ALPHA)
    return ours.assign(kind=GUARANTEE), pooled.assign(kind=FIGURE, holds=falls_short)


if __name__ == "__main__":
    report(*run())
