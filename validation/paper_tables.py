"""Tables 1-5 of Kocak, Erkip and Shasha (2016) beside ours, and their Theorem 4.1.

A cell agrees if it is within 0.03 of the paper's, or 0.07 for a refusal rate. One that does not is shown with
a `cause`, which is put to the test: `like_for_like` is the gap once that cause is removed, and the cell holds
only if that gap is within the same tolerance or, marked "and noise", within three standard errors of a
difference between two means of ten shuffles. Some cells of Table 5 rest on a dozen rows a shuffle.

level
    A smoothed classical predictor errs at exactly alpha on average, but the paper's Table 2 is often higher,
    and more errors buy fewer refusals. Like for like, our level is set to the error that the paper reports.
start-up
    Table 5 has no errors at all on refused rows where those are just the stream's first few, which no
    classifier achieves, and Table 3's forest never refuses fewer than ten rows. So the paper seems to count
    no error in the first ten steps. Like for like, neither do we.
other forest
    Table 5 is about a separately trained classifier, and ours about the score's own best label. Like for
    like, the paper's figure is that of its own decisions, from Tables 1 and 3.
"""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from confsets.conformal.rank import TIE
from validation import uci
from validation.claims import FIGURE, GUARANTEE, report
from validation.published import CELL, paper_figures

SCORES = {"knn": cs.scores.knn(k=5), "forest": cs.scores.forest(trees=100)}
START_UP = 10
QUANTITIES = pd.DataFrame(
    [
        (1, "conjugate_error", 0.03, "level"),
        (2, "classical_error", 0.03, "level"),
        (3, "conjugate_refusal", 0.07, "level"),
        (4, "classical_refusal", 0.07, "level"),
        (5, "base_error_refused", 0.03, "start-up"),
        (5, "base_error_decided", 0.03, "other forest"),
    ],
    columns=["table", "quantity", "tolerance", "cause"],
)


def rates(
    results: dict[str, Any], y: np.ndarray, alpha: float, paper_error: float
) -> list[tuple[str, float, float]]:
    """Each quantity of one cell and shuffle, as it is and like for like."""
    found = []
    for rule, result in results.items():
        summary, sets = result.summary.set_index("alpha").loc[alpha], result.pvalues.to_numpy() > paper_error
        found.append((f"{rule}_error", summary["error_rate"], 1 - sets[np.arange(len(y)), y].mean()))
        found.append((f"{rule}_refusal", summary["refusal_rate"], sets.all(axis=1).mean()))
    steps = results["conjugate"].steps.query("alpha == @alpha")
    wrong, refused = steps["prediction"] != steps["label"], steps["refused"]
    late, decided = wrong & (steps["t"] > START_UP), wrong[steps["size"] == 1].mean()
    return [
        *found,
        ("base_error_refused", wrong[refused].mean(), late[refused].mean()),
        ("base_error_decided", decided, decided),
    ]


def supremum(scores: np.ndarray, always: int, t: int, alpha: float) -> float:
    """The supremum of the thresholds that admit, with `always` more rows, at most (1 - alpha) t."""
    room = math.floor((1 - Fraction(str(alpha))) * t) - always
    return -np.inf if room < 0 else np.sort(scores)[room]


def theorem_applies(score: Any, X: np.ndarray, y: np.ndarray, seed: int, alpha: float) -> bool:
    """Whether the theorem's condition holds at the last of these rows.

    Its proof also takes the row's scores to be the same under either label. That fails only for a forest
    that has seen the row before, since repeated rows pool their votes.
    """
    t, sup_e, sup_l, own = len(y), [], [], []
    for label in (0, 1):
        labels = np.append(y[:-1], label)
        table = score.start(X, labels, 2, seed).scores
        a, b = table[np.arange(t), labels], table[np.arange(t), 1 - labels]
        better = a < b * (1 - TIE)
        sup_e.append(supremum(a, 0, t, alpha))
        sup_l.append(supremum(a[~better], better.sum(), t, alpha))
        own.append(table[-1])
    return bool(np.allclose(*own, rtol=TIE) and sup_l[0] <= sup_e[1] and sup_l[1] <= sup_e[0])


def theorem_counts(
    results: dict[str, Any], score: Any, X: np.ndarray, y: np.ndarray, alpha: float
) -> dict[str, int]:
    """The conclusion is checked at every step, and the condition wherever that fails and at a few others."""
    if score.needs_scaling:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    seed = results["conjugate"].state.seed
    conjugate, classical = (result.sets(alpha).to_numpy().all(axis=1) for result in results.values())
    exceptions = np.flatnonzero(conjugate & ~classical) + 1
    sampled = np.random.default_rng(seed).integers(1, len(y) + 1, size=2)

    def applying(steps: np.ndarray) -> int:
        return sum(theorem_applies(score, np.array(X[:t], order="C"), y[:t], seed, alpha) for t in steps)

    return {
        "steps": len(y),
        "only_conjugate_refuses": len(exceptions),
        "of_which_condition_holds": applying(exceptions),
        "sampled_steps": len(sampled),
        "sampled_with_condition": applying(sampled),
    }


def compare(draws: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    cells = draws.groupby([*CELL, "quantity"], sort=False).agg(
        ours=("ours", "mean"), error=("ours", "sem"), adjusted=("adjusted", "mean")
    )
    table = QUANTITIES.merge(cells.reset_index()).merge(
        paper.reset_index().melt(CELL, var_name="quantity", value_name="paper")
    )
    own_decisions = (paper["conjugate_error"] / (1 - paper["conjugate_refusal"])).rename("own_decisions")
    target = table.join(own_decisions, on=CELL)["own_decisions"].where(
        table["cause"] == "other forest", table["paper"]
    )
    agrees = (table["ours"] - table["paper"]).abs() <= table["tolerance"]
    gap = table["adjusted"] - target
    close = gap.abs() <= table["tolerance"]
    return (
        table[["table", "quantity", *CELL, "ours", "error", "paper"]]
        .rename(columns={"error": "standard_error"})
        .assign(
            agrees=agrees,
            cause=table["cause"].where(close, table["cause"] + " and noise").mask(agrees, ""),
            like_for_like=gap.mask(agrees),
            kind=FIGURE,
            holds=agrees | close | (gap.abs() <= 3 * math.sqrt(2) * table["error"]),
        )
    )


def run(quick: bool = False, folder: Path | str = uci.FOLDER) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables, a row for each cell, and the theorem, a row for each score and data set."""
    paper = paper_figures()
    draws, counts = [], []
    for name, score in SCORES.items():
        for data in ("parkinsons",) if quick else uci.NAMES:
            for seed, X, y in uci.shuffled(*uci.load(data, folder), 2 if quick else 10):
                options = {"alpha": uci.ALPHAS, "score": score, "smooth": True, "scale": "all", "rng": seed}
                results = {
                    "conjugate": cs.conjugate_predict_stream(X, y, **options),
                    "classical": cs.conformal_predict_stream(X, y, **options),
                }
                for alpha in uci.ALPHAS:
                    cell = (name, data, alpha)
                    draws += [
                        (*cell, *rate) for rate in rates(results, y, alpha, paper["classical_error"][cell])
                    ]
                    counts.append({"score": name, "data": data} | theorem_counts(results, score, X, y, alpha))
    theorem = pd.DataFrame(counts).groupby(["score", "data"], sort=False, as_index=False).sum()
    theorem["kind"] = GUARANTEE
    theorem["holds"] = (theorem["of_which_condition_holds"] == 0) & (theorem["sampled_with_condition"] > 0)
    return compare(pd.DataFrame(draws, columns=[*CELL, "quantity", "ours", "adjusted"]), paper), theorem


if __name__ == "__main__":
    report(*run(folder=uci.folder_argument(__doc__)))
