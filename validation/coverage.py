"""Default sets cover at least 1 - alpha, no more than the rank allows, and plug-in sets do not."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import confsets as cs
from validation.claims import FIGURE, STANDARD_ERRORS, coverage_holds, rank_allows, report

ALPHA = Fraction(1, 10)
CONTINUOUS = ("smooth", "heavy-tailed", "skewed")
TIED = ("rounded", "mostly duplicates")
KINDS = CONTINUOUS + TIED
# Plug-in sets are quick to make and fall only a little short, so they get this many times the repeats.
PLUGIN_REPEATS = 2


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
            s = cs.prediction_set(draw(kind, n, d, rng), alpha=ALPHA, method=method)
            covered.append(s.contains(draw(kind, 100 if n <= 300 else 1000, d, rng)).mean())
    claim = coverage_holds(covered, rank_allows(n - len(s.pilot)), tied=kind in TIED)
    return {"method": method, "data": kind, "n": n, "d": d} | claim


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The default's cells, and the plug-in set's pooled over data and dimension."""
    repeats = {10: 4, 40: 4} if quick else {10: 300, 40: 150, 200: 40, 201: 40, 2000: 20}
    jobs = [
        delayed(cell)(kind, n, d, method, count * (PLUGIN_REPEATS if method == "plugin" else 1))
        for method in ("full", "plugin")
        for kind in KINDS
        for n, count in repeats.items()
        for d in ((2,) if quick else (1, 2, 5))
        if method == "full" or (kind in CONTINUOUS and n <= 200)
    ]
    cells = pd.DataFrame(Parallel(1 if quick else -1)(jobs))
    plugin = cells[cells.method == "plugin"]
    pooled = plugin.groupby(["method", "n"], as_index=False).agg(
        coverage=("coverage", "mean"), error=("error", lambda errors: np.hypot.reduce(errors) / len(errors))
    )
    # Here the claim is that it falls short.
    falls_short = pooled.coverage + STANDARD_ERRORS * pooled.error < float(1 - ALPHA)
    return cells[cells.method == "full"], pooled.assign(kind=FIGURE, holds=falls_short)


if __name__ == "__main__":
    report(*run())
