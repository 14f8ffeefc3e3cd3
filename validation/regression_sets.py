"""Regression sets cover from 20 rows up, and are smaller than MAPIE's intervals and than published regions.

Give the folder that holds `concrete.csv`, `bike.csv`, `protein.csv` and `two_responses/` as the argument.
R's tables are read through Rscript.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import confsets as cs
from validation.claims import FIGURE, GOAL, coverage_holds, is_inside, rank_allows, report
from validation.r_tables import r_frame
from validation.regression_cases import (
    band_sample,
    crepes_normalised,
    linear_sample,
    mapie_intervals,
)
from validation.uci import FOLDER, folder_argument

# Each table's R expression, if it is R's, and its response. All ten were used for tuning.
FIRST_FIVE = {
    "diamonds": ("ggplot2::diamonds", "price"),
    "Boston": ("MASS::Boston", "medv"),
    **dict.fromkeys(("concrete", "bike", "protein"), (None, "response")),
}
LATER_FIVE = {
    "quakes": ("quakes", "stations"),
    "ChickWeight": ("ChickWeight[-3]", "weight"),
    "txhousing": ("ggplot2::txhousing[c('city', 'year', 'month', 'listings', 'sales')]", "sales"),
    "mpg": ("ggplot2::mpg[c('displ', 'year', 'cyl', 'drv', 'class', 'hwy')]", "hwy"),
    "mcycle": ("MASS::mcycle", "accel"),
}
# The best of four methods in the result files of "Minimum Volume Conformal Sets for Multivariate
# Regression" (arXiv 2503.19068), for 90% sets of the responses' normal scores.
PUBLISHED = {"energy": 0.957, "temperature": 1.592, "house": 1.759, "protein": 1.756, "taxi": 10.10}
KINDS = ("two branches", "wide", "zero-inflated", "capped", "two responses", "five responses", "sorted")


def _sample(kind: str, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if kind == "two branches":
        return band_sample(kind, n, rng)
    X, y = linear_sample("heavy-tailed", n, 300 if kind == "wide" else 6, rng)
    if kind.endswith("responses"):
        others = rng.lognormal(size=(n, 1 if kind == "two responses" else 4))
        return X, np.column_stack([y, y[:, None] + others * np.exp(X[:, :1])])
    inflated = np.where(rng.random(n) < 0.4 + 0.3 * np.tanh(X[:, 0]), 0, np.exp(y / 4))
    return X, {"zero-inflated": inflated, "capped": y.clip(0, 3), "sorted": np.exp(y / 4)}.get(kind, y)


def _coverage(kind: str, n: int, repeats: int) -> dict:
    rng, covered = np.random.default_rng([KINDS.index(kind), n]), []
    for repeat in range(repeats):
        X, y = _sample(kind, n + max(n // 2, 200), rng)
        order = (y[:n] * (-1) ** repeat).argsort() if kind == "sorted" else np.arange(n)
        s = cs.regression_set(X[order], y[order])
        covered.append(s.contains(X[n:], y[n:]).mean())
    allowed = np.array(rank_allows(n - len(s.pilot)))
    return {"data": kind, "n": n} | coverage_holds(np.array(covered), allowed, kind in KINDS[2:4])


def coverage() -> pd.DataFrame:
    repeats = {20: 60, 50: 40, 200: 15, 2000: 8}
    jobs = (delayed(_coverage)(kind, n, count) for kind in KINDS for n, count in repeats.items())
    return pd.DataFrame(Parallel(-1)(jobs))


def read_table(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    expression, response = (FIRST_FIVE | LATER_FIVE)[name]
    table = r_frame(f"na.omit({expression})") if expression else pd.read_csv(folder / f"{name}.csv")
    return table.drop(columns=response), table[response].to_numpy(float)


def peer_intervals(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, np.ndarray]:
    """Both around boosted trees fitted to half the rows. crepes looks for neighbours in standard units."""
    half, trees = len(y) // 2, partial(HistGradientBoostingRegressor, random_state=0)
    rows, asked = map(StandardScaler().fit(X[:half]).transform, (X, new))
    return {
        "MAPIE": mapie_intervals(trees(loss="quantile"), X, y, new, half, quantile=True),
        "crepes": crepes_normalised(trees().fit(rows[:half], y[:half]), rows[half:], y[half:], asked),
    }


def _one_response(name: str, folder: Path, quick: bool) -> dict:
    """On a random fifth. Coverage is pooled over splits, within fifths of our own fitted values."""
    (X, y), runs, hits = read_table(name, folder), [], []
    dummies = pd.get_dummies(X).to_numpy(float)
    splits = 1 if quick else 30 if len(y) < 300 else 10 if len(y) < 2000 else 2
    for seed in range(splits):
        old, new = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 4 // 5])
        s = cs.regression_set(X.iloc[old], y[old])
        intervals = cs.prediction_intervals(X.iloc[old], y[old]).predict(X.iloc[new])
        lengths = {"length": s.volume(X.iloc[new]), "interval": intervals["upper"] - intervals["lower"]}
        inside = {"ours": s.contains(X.iloc[new], y[new]).to_numpy()}
        for peer, ends in peer_intervals(dummies[old], y[old], dummies[new]).items():
            lengths[peer] = np.diff(ends).clip(0)
            inside[peer] = is_inside(y[new], ends)
        runs.append({method: each.mean() for method, each in lengths.items()})
        hits.append(pd.DataFrame(inside, intervals["fit"].to_numpy().argsort().argsort() * 5 // len(new)))
    mean, hit = pd.DataFrame(runs).mean(), pd.concat(hits)
    covered, worst = hit.mean(), hit.groupby(level=0).mean().min()
    row = {"table": name, "rows": len(y), "splits": splits, **mean, "ratio": mean["length"] / mean["MAPIE"]}
    row |= {"coverage": covered.pop("ours"), "worst_fifth": worst.pop("ours")}
    row |= {**covered.add_suffix("_coverage"), **worst.add_suffix("_worst_fifth")}
    return row | {"kind": FIGURE, "holds": row["ratio"] < 1}


def _two_responses(name: str, folder: Path, quick: bool) -> dict:
    """On a random tenth."""
    arrays, runs = np.load(folder / "two_responses" / f"{name}.npz"), []
    X, Y = arrays["X"].astype(float), arrays["Y"].astype(float)
    for seed in range(splits := 1 if quick else 10 if len(X) < 2000 else 2):
        old, new = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) * 9 // 10])
        scores = QuantileTransformer(
            n_quantiles=min(len(old), 1000), output_distribution="normal", random_state=0
        )
        y = scores.fit(Y[old]).transform(Y)
        s = cs.regression_set(X[old], y[old])
        runs.append([s.volume(X[new]).mean(), s.contains(X[new], y[new]).mean()])
    area, covered = np.mean(runs, axis=0)
    row = {"table": name, "rows": len(X), "splits": splits, "area": area, "published": PUBLISHED[name]}
    row["ratio"] = area / PUBLISHED[name]
    return row | {"coverage": covered, "kind": FIGURE, "holds": area < PUBLISHED[name] and covered > 0.88}


def _with_mean(rows: list[dict], target: float) -> pd.DataFrame:
    mean = np.exp(np.log([row["ratio"] for row in rows]).mean())
    return pd.DataFrame(
        [*rows, {"table": "geometric mean", "ratio": mean, "kind": FIGURE, "holds": mean <= target}]
    )


def _branches(repeat: int) -> list[list[float]]:
    """For the set and the band: the mean length, the coverage, and the largest step of the outer limits."""
    rng = np.random.default_rng([repeat, 1000])
    (x, y), new = (band_sample("two branches", 1000, rng) for _ in range(2))
    grid, found = np.linspace(-1.5, 1.5, 1001), []
    for result in (cs.regression_set(x, y), cs.prediction_band(x, y)):
        pieces = result.predict(grid)
        limits = pieces.groupby("row").agg({"lower": "min", "upper": "max"})
        length = (pieces["upper"] - pieces["lower"]).sum() / len(grid)
        found.append([length, result.contains(*new).mean(), limits.diff().abs().max(axis=None)])
    return found


def branches() -> pd.DataFrame:
    """On Lei and Wasserman's example at n = 1,000, the set steps less than the band and is at most 3% longer.

    The goal is that it is no longer at all.
    """
    runs = np.array(Parallel(-1)(delayed(_branches)(repeat) for repeat in range(40)))
    means = pd.DataFrame(runs.mean(axis=0), ["set", "band"], ["length", "coverage", "largest_step"])
    claims = pd.DataFrame({"measure": ["largest_step", "length", "length"], "at_most": [1, 1.03, 1]})
    table = claims.join(means.T, on="measure").assign(kind=[FIGURE, FIGURE, GOAL])
    return table.assign(holds=table["set"] <= table["at_most"] * table["band"])


def run(quick: bool = False, folder: Path = FOLDER) -> list[pd.DataFrame]:
    """The sizes: on the first five tables, on the later five, and for two responses. Then the worst
    fifths, and in a full run the simulations."""
    groups = [
        (_one_response, FIRST_FIVE, 0.75),
        (_one_response, LATER_FIVE, 1),
        (_two_responses, PUBLISHED, 0.55),
    ]
    each, chosen = (Parallel(1), slice(-1, None)) if quick else (Parallel(-1), slice(None))
    sizes = [
        _with_mean(each(delayed(study)(name, folder, quick) for name in [*names][chosen]), target)
        for study, names, target in groups
    ]
    fifths = pd.concat(sizes[:2])[["table", "worst_fifth"]].dropna()
    even = fifths.assign(kind=GOAL, holds=fifths["worst_fifth"] >= 0.85)
    return [*sizes, even] if quick else [*sizes, even, branches(), coverage()]


if __name__ == "__main__":
    report(*run(folder=folder_argument(__doc__)))
