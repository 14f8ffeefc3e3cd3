"""`adapt=True`: what it gains when a stream drifts, and what it costs when it does not.

It also counts how often a plain stream of exchangeable rows is said to contradict its guarantee.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, report
from validation.uci import FOLDER, folder_argument

RATES = ["error_rate", "refusal_rate"]


def blobs(seed: int, n: int, gap: float, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)
    return rng.normal(size=(n, 3)) + gap * np.eye(3)[y] / np.sqrt(2), y


def yes_or_no(seed: int, n: int, columns: int = 3) -> tuple[np.ndarray, np.ndarray]:
    X, y = blobs(seed, n, 2.8)
    return X[:, :columns] > 1, y


# With a gap of 2.56, the best classifier errs on 10% of rows: there a wandering level costs most.
EXCHANGEABLE: dict[str, Callable[[int, int], tuple[np.ndarray, np.ndarray]]] = {
    "easy": lambda seed, n: blobs(seed, n, 6),
    "best error 10%": lambda seed, n: blobs(seed, n, 2.56),
    "hard": lambda seed, n: blobs(seed, n, 1),
    "three classes": lambda seed, n: blobs(seed, n, 2.5, 3),
    "binary columns": yes_or_no,
    "one binary column": lambda seed, n: yes_or_no(seed, n, 1),
}


def flipping(seed: int, n: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """The labels of two classes 4 standard deviations apart flip halfway."""
    X, y = blobs(seed, n, 4)
    return X, y ^ (np.arange(n) >= n // 2)


def flipped(repeats: int = 10) -> pd.DataFrame:
    rows = []
    for X, y in map(flipping, range(repeats)):
        for adapt in (False, True):
            steps = cs.conjugate_predict_stream(X, y, adapt=adapt).steps
            rows.append((adapt, steps["error"][1000:1200].mean(), steps["refused"][1500:].mean()))
    table = pd.DataFrame(rows, columns=["adapt", "next 200 errors", "last 500 refusals"])
    table = table.groupby("adapt", as_index=False).mean()
    recovered = (table["next 200 errors"] <= 0.15) & (table["last 500 refusals"] <= 0.05)
    return table.assign(kind=FIGURE, holds=recovered == table["adapt"])


def read_electricity(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The first 5,000 half hours of Harries' Elec2."""
    X = pd.read_csv(folder / "electricity.csv", nrows=5000)
    return X.drop(columns="label"), X["label"]


def electricity(folder: Path) -> pd.DataFrame:
    X, y = read_electricity(folder)
    rows = []
    for adapt in (False, True):
        steps = cs.conjugate_predict_stream(X, y, adapt=adapt).steps
        error = steps["error"].mean()
        worst = steps["error"].rolling(500).mean().max()
        row = {"adapt": adapt, "error": error, "worst 500": worst, "refused": steps["refused"].mean()}
        rows.append(row | {"kind": FIGURE, "holds": (error <= 0.105 and worst <= 0.14) == adapt})
    return pd.DataFrame(rows)


def exchangeable(n: int = 3000, repeats: int = 6) -> pd.DataFrame:
    """How many more errors and refusals than the plain stream."""
    rows = []
    for name, draw in EXCHANGEABLE.items():
        for by_class in (False, True):
            for seed in range(repeats):
                X, y = draw(seed, n)
                plain, adapting = (
                    cs.conjugate_predict_stream(X, y, alpha=[0.05, 0.1, 0.2], by_class=by_class, adapt=adapt)
                    for adapt in (False, True)
                )
                extra = adapting.summary[RATES] - plain.summary[RATES]
                rows.append(extra.assign(rows=name, by_class=by_class, alpha=plain.summary["alpha"]))
    table = pd.concat(rows).groupby(["rows", "by_class", "alpha"], as_index=False, sort=False).mean()
    return table.assign(kind=FIGURE, holds=(table[RATES] <= 0.02).all(axis=1))


def late_batches(n: int = 6000, repeats: int = 4) -> pd.DataFrame:
    """Likewise on hard rows, when labels come in batches."""
    rows = []
    for batch in (50, 500):
        for seed in range(repeats):
            X, y = blobs(seed, n, 1.5)
            for adapt in (False, True):
                state = cs.learn(X[:500], y[:500], adapt=adapt)
                for start in range(500, n, batch):
                    new, labels = X[start : start + batch], y[start : start + batch]
                    result = cs.conjugate_predict_stream(new, state=state)
                    state = cs.learn(new, labels, state=state, issued=result if adapt else None)
                    rows.append(cs.evaluate(result, labels).summary[RATES].assign(batch=batch, adapt=adapt))
    rates = pd.concat(rows).groupby(["adapt", "batch"]).mean()
    extra = (rates.xs(True) - rates.xs(False)).reset_index()
    return extra.assign(kind=FIGURE, holds=(extra[RATES] <= 0.02).all(axis=1))


def false_contradictions(repeats: int = 1000) -> pd.DataFrame:
    """The smoothed classical rule errs at exactly alpha, so it is the likeliest to be accused."""
    options = {"smooth": True, "score": "knn", "classes": [0, 1]}
    accused = np.zeros(2)
    for seed in range(repeats):
        X, y = blobs(seed, 600, 2)
        stream = cs.conformal_predict_stream(X, y, rng=seed, **options)
        table = cs.classify(X[:150], y[:150], X[150:], rule="conformal", rng=seed, **options)
        accused += ["DOES NOT HOLD" in repr(result) for result in (stream, cs.evaluate(table, y[150:]))]
    table = pd.DataFrame({"result": ["stream", "classify"], "repeats": repeats, "accused": accused})
    return table.assign(
        kind=GUARANTEE, holds=table["accused"] <= repeats / 1000 + 3 * np.sqrt(repeats / 1000)
    )


def run(quick: bool = False, folder: Path = FOLDER) -> tuple[pd.DataFrame, ...]:
    with warnings.catch_warnings(action="ignore", category=cs.ConfsetsWarning):
        if quick:
            return (electricity(folder),)
        return flipped(), electricity(folder), exchangeable(), late_batches(), false_contradictions()


if __name__ == "__main__":
    report(*run(folder=folder_argument(__doc__)))
