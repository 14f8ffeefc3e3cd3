"""Bands cover at every sample size, local ones in every cell, and they are shorter than MAPIE's intervals."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm

import confsets as cs
from validation.claims import FIGURE, STANDARD_ERRORS, coverage_holds, rank_allows, report
from validation.regression_cases import (
    BAND_KINDS,
    band_sample,
    branches,
    mapie_intervals,
)


def _draws(kind: str, n: int, method: str, repeats: int) -> pd.DataFrame:
    """A row for each sample and cell, with its share of new rows and their coverage."""
    rng, frames = np.random.default_rng([BAND_KINDS.index(kind), n]), []
    with warnings.catch_warnings(action="ignore", category=cs.ConfsetsWarning):
        for repeat in range(repeats):
            band = cs.prediction_band(*band_sample(kind, n, rng), method=method, rng=repeat)
            x, y = band_sample(kind, max(n, 200), rng)
            cell, ranked = band.cell(x).to_numpy(), band.cells["n_ranked"].to_numpy()
            rows, hits = (np.bincount(cell, w, len(ranked)) for w in (None, band.contains(x, y)))
            columns = {"repeat": repeat, "cell": np.arange(len(ranked)), "share": rows / len(x)}
            frames.append(pd.DataFrame(columns | {"coverage": hits / rows, "allowed": rank_allows(ranked)}))
    return pd.concat(frames)


def _coverage(kind: str, n: int, method: str, repeats: int) -> tuple[dict, list[dict]]:
    draws, case = _draws(kind, n, method, repeats), {"method": method, "data": kind, "n": n}
    whole = draws[["coverage", "allowed"]].mul(draws["share"], axis=0).groupby(draws["repeat"]).sum()
    cells = [
        case | {"cell": cell} | coverage_holds(part["coverage"], part["allowed"], kind == "counts")
        for cell, part in draws.groupby("cell")
        if len(part) >= repeats / 2 and draws["cell"].max() > 0
    ]
    return case | coverage_holds(whole["coverage"], whole["allowed"], kind == "counts"), cells


def coverage(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Coverage over all rows, and in the cell with the lowest; there `holds` is for every cell."""
    repeats = {12: 30, 400: 15} if quick else {9: 200, 15: 200, 40: 150, 200: 100, 1000: 60, 20_000: 20}
    jobs = [
        delayed(_coverage)(kind, n, method, count)
        for method in ("local", "marginal")
        for kind in BAND_KINDS[: 1 if quick else None]
        for n, count in repeats.items()
        if method == "local" or n <= 1000 or kind == BAND_KINDS[0]
    ]
    overall, by_cell = zip(*Parallel(1 if quick else -1)(jobs), strict=True)
    worst = [
        min(cells, key=lambda row: row["coverage"])
        | {"cells": len(cells), "holds": all(row["holds"] for row in cells)}
        for cells in by_cell
        if cells
    ]
    return pd.DataFrame(overall), pd.DataFrame(worst)


def oracle_length() -> float:
    """The mean length of the smallest band that covers 90% at every x of the two-branch example."""
    _, gap, deviation = branches(np.linspace(-1.5, 1.5, 401)[1::2, None])
    y, step = np.linspace(-9, 9, 9001, retstep=True)
    density = -np.sort(-(norm.pdf(y, gap, deviation) + norm.pdf(y, -gap, deviation)) / 2)
    return float((np.cumsum(density, axis=1) * step < 0.9).sum(axis=1).mean() * step + step / 2)


def _lengths(repeat: int) -> list[dict]:
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.linear_model import LinearRegression, QuantileRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    rng = np.random.default_rng([repeat, 1000])
    (x, y), (x_new, y_new) = (band_sample("two branches", 1000, rng) for _ in range(2))
    pieces = {
        method: cs.prediction_band(x, y, method=method).predict(x_new) for method in ("local", "marginal")
    }
    # The true middle is a cubic, so the polynomial peers are given more than we are.
    peers = {
        "MAPIE split, cubic": make_pipeline(PolynomialFeatures(3), LinearRegression()),
        "MAPIE split, boosting": GradientBoostingRegressor(n_estimators=50, max_depth=2, random_state=0),
        "MAPIE quantile, quintic": make_pipeline(PolynomialFeatures(5), QuantileRegressor(alpha=0)),
        "MAPIE quantile, boosting": GradientBoostingRegressor(loss="quantile", max_depth=2, random_state=0),
    }
    for name, model in peers.items():
        lower, upper = mapie_intervals(model, x, y, x_new, 500, "quantile" in name).T
        pieces[name] = pd.DataFrame({"row": range(len(x_new)), "lower": lower, "upper": upper})
    return [
        {
            "method": name,
            "length": (ends["upper"] - ends["lower"]).clip(0).sum() / len(x_new),
            "coverage": ((ends["lower"] <= y_new[ends["row"]]) & (y_new[ends["row"]] <= ends["upper"])).sum()
            / len(x_new),
        }
        for name, ends in pieces.items()
    ]


def lengths(quick: bool = False) -> pd.DataFrame:
    """On the two-branch example at n = 1,000, ours are within 10% of the oracle, and each peer is longer."""
    runs = Parallel(1 if quick else -1)(delayed(_lengths)(repeat) for repeat in range(4 if quick else 20))
    table = pd.DataFrame([row for rows in runs for row in rows]).groupby("method", sort=False, as_index=False)
    table = table.agg(length=("length", "mean"), error=("length", "sem"), coverage=("coverage", "mean"))
    ours, oracle = ~table["method"].str.startswith("MAPIE"), oracle_length()
    close = table["length"] <= 1.1 * oracle + (STANDARD_ERRORS * table["error"] if quick else 0)
    return table.assign(
        oracle=oracle, kind=FIGURE, holds=np.where(ours, close, table["length"] > table["length"][ours].max())
    )


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Coverage, coverage in the worst cell, and lengths."""
    return *coverage(quick), lengths(quick)


if __name__ == "__main__":
    report(*run())
