"""The default 90% set beside the regions of R's `ks` and `mclust`, and the oracle's, at equal coverage.

Each rival's density is cut at the level that holds as many of the test rows as our set does, which no user
could do. The volume above a level t is the mean of 1{f >= t} / q over draws from a density q that is like f.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, STANDARD_ERRORS, report
from validation.r_estimators import call_r
from validation.set_sizes import LAWS, SET_ASIDE, fifths, read_table

SAMPLES = {100: 10, 500: 4}
SPLITS = 8
DRAWS = 4000
# In more columns, ks takes too long to choose its bandwidth.
KS_COLUMNS = 4
# mclust is the true model of the first two.
SKEWED_OR_CORRELATED = (
    "normal, d = 2, r = 0.99",
    "normal, d = 5",
    "Student, d = 3",
    "banana, d = 2",
    "lognormal, d = 2",
    "lognormal, d = 5",
)
MOST_ROWS = 500


class Heights(NamedTuple):
    """A density f at the test rows and at draws from q, and q at those draws."""

    tests: np.ndarray
    draws: np.ndarray
    proposal: np.ndarray


def peers(rows: np.ndarray, tests: np.ndarray) -> dict[str, Heights]:
    call_r("set.seed", 0)
    return {
        peer: Heights(*np.split(call_r(f"{peer}_heights", rows, tests, DRAWS), [len(tests), -DRAWS]))
        for peer in (("ks", "mclust") if rows.shape[1] <= KS_COLUMNS else ("mclust",))
    }


def volumes(splits: list[Any], rivals: list[dict[str, Heights]]) -> pd.DataFrame:
    """A row for each split. Each rival has one level, at which it holds as many test rows in all as we do."""
    sets = [cs.kde_prediction_set(rows) for rows, _ in splits]
    inside = np.array([s.contains(tests) for s, (_, tests) in zip(sets, splits, strict=True)])
    found = {"coverage": inside.mean(axis=1), "confsets": [s.summary["volume"].iloc[0] for s in sets]}
    for name in rivals[0]:
        fits = [rival[name] for rival in rivals]
        level = np.quantile([fit.tests for fit in fits], 1 - inside.mean(), method="hazen")
        found[name] = [np.mean((fit.draws >= level) / fit.proposal) for fit in fits]
    return pd.DataFrame(found)


def compared(found: pd.DataFrame, unit: str, **case: Any) -> pd.DataFrame:
    """Each method's geometric mean volume over `unit`'s, and its paired log ratio to ours."""
    coverage, logs = found.pop("coverage"), np.log(found)
    gaps = logs.sub(logs["confsets"], axis=0)
    table = pd.DataFrame(
        {"volume": np.exp(logs.mean() - logs[unit].mean()), "gap": gaps.mean(), "gap_error": gaps.sem()}
    )
    facts = {"samples": len(found), "coverage": coverage.mean(), "coverage_error": coverage.sem()}
    table = table.rename_axis("method").reset_index().assign(**case, **facts)
    return table.assign(kind=GUARANTEE, holds=coverage.mean() >= 0.9 - STANDARD_ERRORS * coverage.sem())


def on_law(name: str, n: int, samples: int) -> pd.DataFrame:
    law, runs = LAWS[name][0], []
    at_draws = law.heights(law.latent(100_000, 0))
    for seed in range(1, samples + 1):
        rows, tests = np.split(law.latent(n + 1000, seed), [n])
        split, oracle = (law.bend(rows), law.bend(tests)), Heights(law.heights(tests), at_draws, at_draws)
        runs.append(volumes([split], [peers(*split) | {"oracle": oracle}]))
    return compared(pd.concat(runs), "oracle", data=name, n=n)


def on_table(source: str, rows: np.ndarray, count: int) -> pd.DataFrame:
    """One split has too few test rows to place a level, so they are pooled."""
    splits = fifths(rows, count)
    runs = volumes(splits, [peers(*split) for split in splits])
    name = re.sub(r"^(MASS::|get\(data\()|[\[,].*", "", source)
    return compared(runs, "confsets", data=f"{name}, d = {rows.shape[1]}", n=len(rows))


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The laws, the tables, and the claims: peers' regions are larger, or for mclust on the laws, level."""
    names, counts = (["lognormal, d = 2"], {100: 2}) if quick else (SKEWED_OR_CORRELATED, SAMPLES)
    laws = pd.concat([on_law(name, n, count) for n, count in counts.items() for name in names])
    read = {source: read_table(source) for source in (["USArrests"] if quick else SET_ASIDE)}
    small = {source: rows for source, rows in read.items() if len(rows) <= MOST_ROWS}
    tables = pd.concat([on_table(*table, 2 if quick else SPLITS) for table in small.items()])
    skewed = laws[laws["data"].str.startswith("lognormal")]
    kinds = pd.concat({"laws": laws, "lognormal": skewed, "tables": tables}, names=["over"])
    # Medians, since mclust can collapse onto a column's few values, or overfit a tiny table.
    gaps = kinds[kinds["method"].isin(["ks", "mclust"])].groupby(["over", "method"])["gap"].median()
    ratios = np.exp(gaps).rename("over_ours").reset_index()
    level = (ratios["over"] == "laws") & (ratios["method"] == "mclust")
    return laws, tables, ratios.assign(kind=FIGURE, holds=ratios["over_ours"] > np.where(level, 0.95, 1))


if __name__ == "__main__":
    report(*run())
