"""No answer gets markedly worse with more rows, a few more columns, a commoner class or another level.

Each sweep steps by a factor of 1.5 or less, so every threshold in the code lies between two of its steps. A
loss is a log size, or a share refused or missed. Successive steps share their rows, so that their losses are
paired.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, report

# A step is a jump if the loss rises by this much, beyond three standard errors.
JUMP = 0.1
ROWS = (30, 45, 65, 95, 130, 190, 280, 400, 600, 900, 1300, 1900, 2800, 4200, 6300, 9400, 14_000, 21_000)
COLUMNS = (3, 4, 5, 7, 10, 14, 20, 28, 40, 56)
RARE_ROWS = (12, 18, 27, 40, 60, 90, 135)
NEW_ROWS = 200


class Case(NamedTuple):
    n: int = 600
    d: int = 3
    rare_rows: int | None = None
    alpha: tuple[float, ...] = (0.1,)


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    labels: np.ndarray


def draw(n: int, d: int, seed: Sequence[int], rare_rows: int | None = None) -> Rows:
    """Skewed columns, of which three bear on the response and the label. More rows or columns only add to
    it."""
    columns = [np.random.default_rng([*seed, at]).normal(size=n) for at in range(d + 2)]
    noise, chance, *normal = columns
    X = np.column_stack(normal)
    labels = chance > 0.3 if rare_rows is None else np.arange(n) < rare_rows
    X[labels, :3] += 1.6
    X[:, 1::2] = np.exp(X[:, 1::2] / 2)
    y = 2 * np.sin(X[:, 0]) + X[:, 1] + X[:, 2] / 2 + noise * (0.3 + X[:, 1] / 4)
    return Rows(X=X, y=y, labels=labels.astype(int))


def set_size(data: Rows, new: Rows, alpha: tuple[float, ...], **options: Any) -> float:
    """For each column, so that tables of different widths compare."""
    volume = cs.prediction_set(data.X, alpha=alpha, **options).summary["volume"].iloc[-1]
    return (
        float(np.log(volume) - np.log(new.X.std(axis=0) * np.sqrt(data.X.shape[1])).sum()) / data.X.shape[1]
    )


def length(
    function: Callable[..., Any], data: Rows, new: Rows, alpha: tuple[float, ...], **options: Any
) -> float:
    ends = function(data.X, data.y, alpha=alpha, **options).predict(new.X).query("alpha == 0.1")
    return float(np.log((ends["upper"] - ends["lower"]).sum() / len(new.X)))


def band_length(data: Rows, new: Rows, alpha: tuple[float, ...]) -> float:
    return length(cs.prediction_band, data._replace(X=data.X[:, :1]), new._replace(X=new.X[:, :1]), alpha)


def refused(data: Rows, new: Rows, alpha: tuple[float, ...]) -> float:
    return float((cs.classify(data.X, data.labels, new.X, alpha=alpha).sets(0.1).sum(axis=1) != 1).mean())


def not_selected(data: Rows, new: Rows, alpha: tuple[float, ...]) -> float:
    return 1 - float(cs.select(data.X, data.labels, new.X, fdr=0.2).frame["selected"].mean())


def anomalies_missed(data: Rows, new: Rows, alpha: tuple[float, ...]) -> float:
    batch = new.X[:40].copy()
    batch[:10, 0] += 10
    return 1 - float(cs.detect_anomalies(data.X, batch, fdr=0.3)["anomaly"][:10].mean())


def outliers_missed(data: Rows, new: Rows, alpha: tuple[float, ...]) -> float:
    moved = new.X[:40] + 5 * np.eye(new.X.shape[1])[0]
    return float((cs.conformal_pvalues(data.X, moved)["p_value"] > 0.1).mean())


LOSSES: dict[str, Callable[[Rows, Rows, tuple[float, ...]], float]] = {
    "prediction_set": set_size,
    "conformal_pvalues": outliers_missed,
    "detect_anomalies": anomalies_missed,
    "prediction_intervals": partial(length, cs.prediction_intervals),
    "regression_set": partial(length, cs.regression_set),
    "prediction_band": band_length,
    "classify": refused,
    "select": not_selected,
}
ONE_LEVEL = ("conformal_pvalues", "detect_anomalies", "select")


def sweeps(function: str, quick: bool) -> dict[str, dict[Any, Case]]:
    found = {"rows": {n: Case(n=n) for n in (ROWS[:3] if quick else ROWS)}}
    if function != "prediction_band" and not quick:
        found |= {f"columns, {n} rows": {d: Case(n=n, d=d) for d in COLUMNS} for n in (90, 600)}
    if function in ("classify", "select") and not quick:
        found["rarest class"] = {rare: Case(n=3000, rare_rows=rare) for rare in RARE_ROWS}
    if function not in ONE_LEVEL:
        for n in (105,) if quick else (105, 330):
            levels = ((0.1,), (0.01, 0.1), (0.0032, 0.1))
            found[f"levels, {n} rows"] = {min(alpha): Case(n=n, alpha=alpha) for alpha in levels}
    return found


def losses(function: str, case: Case, repeats: int) -> pd.Series:
    """Large tables vary little, so they get fewer repeats."""
    found = []
    for repeat in range(repeats if case.n * case.d < 3000 else max(repeats // 2, 2)):
        data = draw(case.n, case.d, [repeat, 0], case.rare_rows)
        new = draw(NEW_ROWS, case.d, [repeat, 1], None if case.rare_rows is None else NEW_ROWS // 50)
        found.append(LOSSES[function](data, new, case.alpha))
    return pd.Series(found)


def run(quick: bool = False) -> tuple[pd.DataFrame]:
    found = []
    for function in LOSSES:
        for name, cases in sweeps(function, quick).items():
            with warnings.catch_warnings(action="ignore", category=cs.ConfsetsWarning):
                table = pd.DataFrame(
                    {at: losses(function, case, 2 if quick else 6) for at, case in cases.items()}
                )
            rises = table.diff(axis=1).iloc[:, 1:]
            beyond_noise = rises.mean() - 3 * rises.sem()
            worst = rises.mean().idxmax()
            row = {"function": function, "sweep": name, "largest rise": rises[worst].mean(), "at": worst}
            holds = bool((beyond_noise <= JUMP).all())
            found.append(row | {"error": rises[worst].sem(), "kind": FIGURE, "holds": holds})
    return (pd.DataFrame(found),)


if __name__ == "__main__":
    report(*run())
