"""Which score refuses least: on the paper's five data sets, and on scikit-learn's, which no default has seen.

The ridge defaults were chosen on the paper's data, in other shuffles than these.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import confsets as cs
from validation import uci
from validation.claims import FIGURE, GUARANTEE, STANDARD_ERRORS, report
from validation.published import paper_figures

TARGET = 0.20
# Ten shuffles leave a standard error of 0.005, too coarse for the target; ridge is quick enough for more.
SHUFFLES = {"ridge": 200, "knn": 10, "forest": 3}


def bundled() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    X, progression = datasets.load_diabetes(return_X_y=True)
    pixels, digits = datasets.load_digits(return_X_y=True)
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "diagnostic_cancer": datasets.load_breast_cancer(return_X_y=True),
        "diabetes_above_median": (X, progression > np.median(progression)),
        "digits_first_300": (pixels[:300], digits[:300]),
    }


def streams(
    data: dict[str, tuple[np.ndarray, np.ndarray]], shuffles: dict[str, int], scale: str
) -> pd.DataFrame:
    """A summary row for each score, data set, shuffle and level."""
    return pd.concat(
        cs.conjugate_predict_stream(
            X, y, alpha=uci.ALPHAS, score=score, scale=scale, smooth=True, rng=seed
        ).summary.assign(score=score, data=name, shuffle=seed)
        for score, count in shuffles.items()
        for name, rows in data.items()
        for seed, X, y in uci.shuffled(*rows, count)
    )


def cells(runs: pd.DataFrame) -> pd.DataFrame:
    """Mean rates; an error is valid unless it is above alpha by more than noise."""
    table = runs.groupby(["data", "alpha", "score"], sort=False, as_index=False).agg(
        steps=("n", "sum"), error=("error_rate", "mean"), refusal=("refusal_rate", "mean")
    )
    noise = np.sqrt(table["alpha"] * (1 - table["alpha"]) / table["steps"])
    return table.assign(kind=GUARANTEE, holds=table["error"] <= table["alpha"] + STANDARD_ERRORS * noise)


def ridge_claim(claim: str, runs: pd.DataFrame, bound: float) -> dict[str, object]:
    means = runs.query("score == 'ridge'").groupby("shuffle")["refusal_rate"].mean()
    found = {"claim": claim, "ridge_refusal": means.mean(), "standard_error": means.sem(), "at_most": bound}
    return found | {"kind": FIGURE, "holds": means.mean() <= bound}


def run(quick: bool = False, folder: Path | str = uci.FOLDER) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every cell, and the claims. `quick` leaves out the target, which takes many shuffles to resolve."""
    paper = paper_figures().groupby(["data", "alpha"])["conjugate_refusal"].min().mean()
    own = streams(
        {name: uci.load(name, folder) for name in uci.NAMES}, {"ridge": 2} if quick else SHUFFLES, "all"
    )
    others = streams(
        bundled(), {"ridge": 1, "knn": 1} if quick else {"ridge": 10, "knn": 10, "forest": 3}, "online"
    )
    rivals = cells(others).query("score != 'ridge'").groupby("score")["refusal"].mean()
    claims = [
        ridge_claim("beats the better of the paper's scores in each cell", own, paper),
        *([] if quick else [ridge_claim("meets the target on the paper's data", own, TARGET)]),
        *(
            ridge_claim(f"beats {score} on scikit-learn's data", others, bound)
            for score, bound in rivals.items()
        ),
    ]
    return pd.concat([cells(own), cells(others)], ignore_index=True), pd.DataFrame(claims)


if __name__ == "__main__":
    report(*run(folder=uci.folder_argument(__doc__)))
