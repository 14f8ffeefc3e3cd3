"""How far an answer moves when the rows are shuffled, one cell is corrected, or the seed is changed.

A set's change is that of its volume. An interval's is the mean movement of its two ends together, over its
length. An edit moves one random cell by 0.05 standard deviations, or drops one random row. Needs R.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from validation import uci
from validation.claims import FIGURE, GOAL, GUARANTEE, report
from validation.r_tables import r_table

Answer = Callable[..., np.ndarray]


def volume(table: pd.DataFrame, rng: Any = None) -> np.ndarray:
    """As an interval from 0, so that one measure of change serves both."""
    return np.array([[0, cs.prediction_set(table, rng=rng).summary["volume"].item()]])


def ends_at(new: pd.DataFrame) -> Answer:
    """The response is the last column."""

    def ends(table: pd.DataFrame, rng: Any = None) -> np.ndarray:
        intervals = cs.prediction_intervals(table.iloc[:, :-1], table.iloc[:, -1], rng=rng)
        return intervals.predict(new)[["lower", "upper"]].to_numpy(float)

    return ends


def change(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.abs(after - before).sum(axis=1).mean() / np.diff(before).mean())


def with_a_cell_moved(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    edited = table.copy()
    column = rng.integers(table.shape[1])
    edited.iloc[rng.integers(len(table)), column] += 0.05 * table.iloc[:, column].std()
    return edited


def without_a_row(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table.drop(table.index[rng.integers(len(table))])


def cases(folder: Path, quick: bool) -> list[tuple[str, str, pd.DataFrame, float]]:
    """What is made, of which table, and the goal for an edit. Those marked * were used for no tuning."""
    small = [
        ("set", "swiss", r_table("datasets", "swiss"), 0.02),
        ("intervals", "trees", r_table("datasets", "trees"), 0.03),
    ]
    if quick:
        return small
    return [
        *small,
        ("set", "faithful", r_table("datasets", "faithful"), 0.02),
        *(
            ("set", "banana", pd.DataFrame(cs.distributions.banana.rvs(n, random_state=0)), 0.02)
            for n in (300, 1000)
        ),
        ("set", "Melanoma*", r_table("MASS", "Melanoma")[["age", "thickness"]], 0.02),
        ("set", "lungFunction*", r_table("gamlss.data", "lungFunction")[["height", "slf"]], 0.02),
        ("intervals", "GAGurine", r_table("MASS", "GAGurine"), 0.03),
        ("intervals", "concrete", pd.read_csv(folder / "concrete.csv"), 0.10),
        ("intervals", "lungFunction*", r_table("gamlss.data", "lungFunction")[["height", "slf"]], 0.03),
        ("intervals", "gilgais*", r_table("MASS", "gilgais"), 0.10),
    ]


def run(quick: bool = False, folder: Path = uci.FOLDER) -> tuple[pd.DataFrame]:
    tries = 2 if quick else 15
    found = []
    for made, name, given, goal in cases(folder, quick):
        table = given.astype(float)
        answer = volume if made == "set" else ends_at(table.iloc[:: 1 + len(table) // 100, :-1])
        rng = np.random.default_rng(0)
        first = answer(table)
        row = {"made": made, "table": name, "rows": len(table)}
        shuffle = max(change(first, answer(table.sample(frac=1, random_state=rng))) for _ in range(2))
        found.append(row | {"by": "shuffle", "change": shuffle, "kind": GUARANTEE, "holds": shuffle < 1e-6})
        edits = [(with_a_cell_moved, without_a_row)[at % 2](table, rng) for at in range(tries)]
        edit = float(np.median([change(first, answer(edited)) for edited in edits]))
        found.append(row | {"by": "edit", "change": edit, "kind": GOAL, "holds": edit <= goal})
        seed = float(np.median([change(first, answer(table, rng=at)) for at in range(1, 2 + tries // 3)]))
        # An unsplit table has no seed, but above two columns its volume is sampled. A split one has one.
        kind = FIGURE if len(table) <= 100 else GOAL
        found.append(row | {"by": "seed", "change": seed, "kind": kind, "holds": seed <= 0.02})
    return (pd.DataFrame(found),)


if __name__ == "__main__":
    report(*run(folder=uci.folder_argument(__doc__)))
