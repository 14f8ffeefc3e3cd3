"""How often the default score refuses: on 13 real tables, and on the paper's.

Glass, Soybean and Sonar helped to set the discriminant's weight. The others played no part in its design.

The peers are scikit-learn's random forest and boosted trees, as shipped, under split conformal prediction:
three quarters of the rows train, the rest calibrate, and a label's score is one minus its probability. Each
table is judged against whichever peer refuses less on it. A random fifth of the rows is predicted.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import confsets as cs
from validation import uci
from validation.claims import FIGURE, GOAL, report
from validation.published import paper_figures
from validation.r_tables import r_frame

ALPHA = 0.05
# Each table's R package and label.
TABLES = {
    "Sonar": ("mlbench", "Class"),
    "Glass": ("mlbench", "Type"),
    "Ionosphere": ("mlbench", "Class"),
    "HouseVotes84": ("mlbench", "Class"),
    "wdbc": (None, "target"),
    "Soybean": ("mlbench", "Class"),
    "PimaIndiansDiabetes": ("mlbench", "diabetes"),
    "Vowel": ("mlbench", "Class"),
    "Aids2": ("MASS", "status"),
    "DNA": ("mlbench", "Class"),
    "Satellite": ("mlbench", "classes"),
    "LetterRecognition": ("mlbench", "lettr"),
    "diamonds": ("ggplot2", "cut"),
}
# Ordered factors become their codes, and others text, in which a gap is one more category.
_AS_PLAIN = """lapply(get(data({name}, package = '{package}')), function(x) {{
  if (is.ordered(x)) as.integer(x) else if (is.factor(x)) paste0('_', x) else x
}})"""


def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """At most 20,000 rows, with numeric gaps set to the column's median."""
    package, label = TABLES[name]
    if package is None:
        frame = load_breast_cancer(as_frame=True).frame
    else:
        frame = r_frame(_AS_PLAIN.format(name=name, package=package))
    frame = frame.sample(min(len(frame), 20_000), random_state=0)
    y = frame.pop(label).factorize(sort=True)[0]
    return frame.fillna(frame.select_dtypes("number").median()), y


def ours(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, classes: int) -> np.ndarray:
    return cs.classify(X, y, new, alpha=ALPHA, by_class=False, classes=range(classes)).sets().to_numpy()


def split_conformal(model: type) -> Callable[..., np.ndarray]:
    def sets(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, classes: int) -> np.ndarray:
        rows, trained = pd.get_dummies(pd.concat([X, new]), dtype=float).to_numpy(), len(y) * 3 // 4
        fit, chances = model(random_state=0).fit(rows[:trained], y[:trained]), np.zeros((len(rows), classes))
        chances[trained:, fit.classes_] = fit.predict_proba(rows[trained:])
        own = np.sort(chances[np.arange(trained, len(y)), y[trained:]])
        return chances[len(y) :] >= np.append(0, own)[int(ALPHA * (len(own) + 1))]

    return sets


PEERS = {
    "forest": split_conformal(RandomForestClassifier),
    "boosting": split_conformal(HistGradientBoostingClassifier),
}


def rates(method: Callable[..., np.ndarray], X: pd.DataFrame, y: np.ndarray, splits: int) -> pd.Series:
    found, known = [], len(y) * 4 // 5
    for _, order, labels in uci.shuffled(np.arange(len(y)), y, splits):
        sets = method(X.iloc[order[:known]], labels[:known], X.iloc[order[known:]], y.max() + 1)
        size, error = sets.sum(axis=1), ~sets[np.arange(len(sets)), labels[known:]]
        found.append({"refusal": (size > 1).mean(), "size": size.mean(), "error": error.mean()})
    return pd.DataFrame(found).mean()


def beside_peers(name: str, quick: bool = False) -> dict[str, object]:
    """Means over enough splits to predict about 1,500 rows, and at least three."""
    X, y = load(name)
    splits = 1 if quick else max(3, 7500 // len(y))
    own = rates(ours, X, y, splits)
    peers = pd.DataFrame({peer: rates(PEERS[peer], X, y, splits) for peer in PEERS})
    better = peers.loc["refusal"].idxmin()
    row = {"table": name, "rows": len(y), "classes": y.max() + 1, "splits": splits, **own, "peer": better}
    row |= peers[better].add_prefix("peer_").to_dict()
    # Over about 1,500 rows, with the calibration's own noise, an error rate has a standard error of 0.008.
    holds = own["refusal"] <= row["peer_refusal"] + 0.05 and own["error"] <= ALPHA + 0.024
    return row | {"kind": FIGURE, "holds": holds}


def paper_cells(score: str, shuffles: int, folder: Path | str) -> pd.Series:
    """For each shuffle, the mean refusal rate of the paper's 15 cells. Ties are smoothed, as there."""
    options = {"alpha": uci.ALPHAS, "score": score, "smooth": True}
    runs = [
        cs.conjugate_predict_stream(X, y, rng=seed, **options).summary.assign(shuffle=seed)
        for name in uci.NAMES
        for seed, X, y in uci.shuffled(*uci.load(name, folder), shuffles)
    ]
    return pd.concat(runs).groupby("shuffle")["refusal_rate"].mean()


def _judged(*claims: tuple[str, float, float, str]) -> pd.DataFrame:
    table = pd.DataFrame(claims, columns=["claim", "found", "at_most", "kind"])
    return table.assign(holds=table["found"] <= table["at_most"])


def on_the_papers_data(folder: Path | str) -> pd.DataFrame:
    auto, ridge = (paper_cells(score, 100, folder) for score in ("auto", "ridge"))
    paper = paper_figures().groupby(["data", "alpha"])["conjugate_refusal"].min().mean()
    return _judged(
        ("the paper's cells, beside the better of its scores in each", auto.mean(), paper, FIGURE),
        ("the paper's cells, beside ridge", auto.mean(), ridge.mean() + 2 * (auto - ridge).sem(), FIGURE),
        ("the paper's cells, beside the goal", auto.mean(), 0.19, GOAL),
    )


def run(quick: bool = False, folder: Path = uci.FOLDER) -> tuple[pd.DataFrame, ...]:
    """Each table, the claim about their mean, and in a full run the paper's data."""
    tables = pd.DataFrame(beside_peers(name, quick) for name in (["Sonar"] if quick else TABLES))
    ratio = tables["refusal"].mean() / tables["peer_refusal"].mean()
    mean = _judged(("mean refusals over the better peer's", ratio, 0.75, FIGURE))
    return (tables, mean) if quick else (tables, mean, on_the_papers_data(folder))


if __name__ == "__main__":
    report(*run(folder=uci.folder_argument(__doc__)))
