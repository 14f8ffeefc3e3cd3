"""`select`: its false discovery rate by simulation, and how many rows it acts on.

The peers are scikit-learn's random forest and boosted trees, as shipped, under the same rule: three quarters
of the rows train, and the rest are ranked. Each table is judged against whichever peer selects more on it. A
random fifth of the rows is the batch. Glass, Soybean and Sonar helped to set one constant of the default
score; the others played no part in tuning.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import confsets as cs
from validation import refusals, uci
from validation.claims import FIGURE, GOAL, GUARANTEE, report

FDR = 0.05
PEERS = {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}
# For each simulation: labelled rows, new rows, the label sought, and how far apart the classes' means are.
LAWS = {
    "overlapping classes": (200, 100, None, 1.5),
    "a batch of one": (60, 1, None, 1.5),
    "a batch far larger than the table": (60, 2000, None, 2.0),
    "one class of a tenth": (300, 200, 1, 2.5),
    "no signal": (100, 20, 1, 0.0),
}


def false_share(selection: cs.Selection, y: np.ndarray) -> float:
    chosen = selection.selected.to_numpy()
    return (selection.prediction.to_numpy() != y)[chosen].sum() / max(chosen.sum(), 1)


def simulated(name: str, repeats: int, fdr: float = 0.2) -> dict[str, object]:
    """The rows are rounded, so that many tie, and the table is sorted."""
    n, m, label, distance = LAWS[name]
    shares = []
    acted = []
    for seed in range(repeats):
        rng = np.random.default_rng([seed, n, m])
        y = (rng.random(n + m) < (0.5 if label is None else 0.1)).astype(int)
        X = (rng.normal(size=(n + m, 2)) + [distance, 0] * y[:, None]).round()
        order = np.lexsort((X[:n, 0], y[:n]))
        selection = cs.select(X[order], y[order], X[n:], fdr=fdr, label=label, classes=[0, 1])
        shares.append(false_share(selection, y[n:]))
        acted.append(selection.selected.mean())
    error = np.std(shares) / repeats**0.5
    row = {"law": name, "fdr": fdr, "found": np.mean(shares), "error": error, "selected": np.mean(acted)}
    return row | {"kind": GUARANTEE, "holds": np.mean(shares) <= fdr + 3 * error}


def around(peer: type, X: np.ndarray, y: np.ndarray, new: np.ndarray, classes: range) -> cs.Selection:
    trained = len(y) * 3 // 4
    model = peer(random_state=0).fit(X[:trained], y[:trained])
    return cs.select(X[trained:], y[trained:], new, fdr=FDR, fitted=model, classes=classes)


def beside_peers(name: str, quick: bool = False) -> dict[str, object]:
    X, y = refusals.load(name)
    numbers = pd.get_dummies(X, dtype=float).to_numpy()
    classes = range(y.max() + 1)
    known = len(y) * 4 // 5
    found = []
    for _, order, labels in uci.shuffled(
        np.arange(len(y)), y, 1 if quick else min(max(5000 // len(y), 1), 15)
    ):
        old, new = np.split(order, [known])
        ours = cs.select(X.iloc[old], y[old], X.iloc[new], fdr=FDR, classes=classes)
        row = {"selected": ours.selected.mean(), "wrong": false_share(ours, labels[known:])}
        for peer, model in PEERS.items():
            row[peer] = around(model, numbers[old], y[old], numbers[new], classes).selected.mean()
        found.append(row)
    means = pd.DataFrame(found).mean()
    is_ahead = means["selected"] >= means[list(PEERS)].max()
    return {"table": name, "rows": len(y), "splits": len(found), **means, "kind": GOAL, "holds": is_ahead}


def run(quick: bool = False) -> tuple[pd.DataFrame, ...]:
    with warnings.catch_warnings(action="ignore", category=cs.SmallSampleWarning):
        rates = pd.DataFrame(simulated(name, 10 if quick else 300) for name in LAWS)
        tables = pd.DataFrame(beside_peers(name, quick) for name in (["Sonar"] if quick else refusals.TABLES))
    ratio = tables["selected"].mean() / tables[list(PEERS)].max(axis=1).mean()
    claim = {"claim": "rows selected, over the better peer's", "found": ratio, "at_least": 1}
    return (
        rates,
        tables,
        pd.DataFrame([claim | {"kind": GOAL if quick else FIGURE, "holds": ratio >= 1}]),
    )


if __name__ == "__main__":
    report(*run())
