"""`classify` and `select` on either side of each threshold in their code, and on awkward tables.

A sweep fails if a step to an easier table, or across a threshold, loses over 0.05 of the decisions made, by
more than two standard errors. The awkward tables are those on which the default score's discriminant and
differences were tuned, but with other seeds.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

import confsets as cs
from confsets.core.features import MOST_INDICATORS
from validation.claims import FIGURE, report

NEW = 600
Table = tuple[pd.DataFrame, np.ndarray]
Law = Callable[[np.random.Generator], Table]


def curved(rng: np.random.Generator, n: int = 400, d: int = 4, levels: int = 2) -> Table:
    """Two columns decide the label. The other columns, and a categorical, are idle."""
    X = pd.DataFrame(rng.normal(size=(n + NEW, d))).add_prefix("x")
    y = X["x0"] + np.sin(2 * X["x1"]) + 0.4 * rng.normal(size=n + NEW) > 0
    return X.assign(site=pd.Categorical(rng.integers(10, size=n + NEW) % levels, range(levels))), y.to_numpy()


def rare(rng: np.random.Generator, n: int = 3000, members: int = 20) -> Table:
    X = rng.normal(size=(n + NEW, 3))
    y = np.arange(n + NEW) < members
    X[y] += 4 / 3**0.5
    return pd.DataFrame(X), y


def collinear(rng: np.random.Generator, correlation: float, n: int = 400) -> Table:
    start, gap, idle, noise = rng.normal(size=(4, n + NEW))
    end = start + gap * np.sqrt(1 / correlation**2 - 1)
    return pd.DataFrame({"start": start, "end": end, "idle": idle}), np.abs(gap) + 0.1 * noise > 0.67


def decided(law: Law, function: str, repeats: int) -> np.ndarray:
    """For each sample, the share of new rows that get one label, or are selected."""
    shares = []
    for seed in range(repeats):
        X, y = law(np.random.default_rng([seed, 2027]))
        arguments = (X[:-NEW], y[:-NEW], X[-NEW:])
        if function == "classify":
            shares.append(1 - cs.classify(*arguments).summary["refusal_rate"][0])
        else:
            shares.append(cs.select(*arguments, fdr=0.1).selected.mean())
    return np.array(shares)


def sweep(
    function: str, law: Callable[..., Table], name: str, values: Iterable[float], repeats: int
) -> list[dict]:
    found = {value: decided(partial(law, **{name: value}), function, repeats) for value in values}
    rows = []
    for before, after in pairwise(found):
        loss = found[before].mean() - found[after].mean()
        error = np.sqrt((found[before].var() + found[after].var()) / (repeats - 1))
        row = {"function": function, "law": law.__name__, "step": f"{name}: {before} to {after}"}
        row |= {"before": found[before].mean(), "after": found[after].mean(), "error": error}
        rows.append(row | {"kind": FIGURE, "holds": loss <= 0.05 + 2 * error})
    return rows


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    sweeps = [
        ("classify", curved, "n", (50, 60, 70, 192, 193, 1535, 1536, 2000), 12),
        ("classify", curved, "d", (224, 226), 5),
        ("classify", curved, "levels", (MOST_INDICATORS, MOST_INDICATORS + 1), 2),
        ("classify", rare, "members", (10, 12, 20, 28, 30, 40, 60), 10),
        ("classify", rare, "n", (500, 1535, 1536, 3000, 10_000), 10),
        ("classify", collinear, "correlation", (0.7, 0.88, 0.92, 0.99, 0.9998, 1 - 1e-12), 8),
        ("select", curved, "n", (30, 60, 100, 680, 690, 1330, 1340, 3000), 12),
    ]
    with warnings.catch_warnings(action="ignore", category=cs.SmallSampleWarning):
        steps = pd.DataFrame([row for each in (sweeps[5:6] if quick else sweeps) for row in sweep(*each)])
        refused = 1 - decided(rare, "classify", 10 if quick else 40).mean()
    claim = {
        "claim": "refusals with 20 of 3,000 rows in a class 4 sd away",
        "found": refused,
        "at_most": 0.05,
    }
    return steps, pd.DataFrame([claim | {"kind": FIGURE, "holds": refused <= 0.05}])


if __name__ == "__main__":
    report(*run())
