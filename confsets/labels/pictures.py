"""What the plots of a stream show, for matplotlib and for R."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import cutoff_rank
from confsets.conformal.running import is_misclassified
from confsets.core.arrays import Bools
from confsets.labels.call import MISSING
from confsets.labels.predictions import Predictions
from confsets.labels.report import levels_name


def running_curves(result: Predictions, shown: list[int]) -> pd.DataFrame:
    """Running rates for each `curve` to plot, at the levels with these positions.

    If some rows have labels, only those count. `forgot` marks the first row after each change.
    """
    if not len(result.index):
        raise ValueError("this result has no rows to plot")
    errors = result._errors()
    refused = result.kept.sum(axis=2) > 1
    forgotten = np.zeros(len(result.index)) if result.adapted is None else result.adapted.forgotten
    curves = []
    for at in shown:
        for name, level, rows in _lines(result, result._options.levels[at]):
            n = np.arange(rows.sum()) + 1
            columns = {
                "n": n,
                "alpha": float(level),
                "curve": name,
                "error_rate": errors[at, rows].cumsum() / (np.nan if result.labels is None else n),
                "refusal_rate": refused[at, rows].cumsum() / n,
                "forgot": np.diff(forgotten[rows], prepend=forgotten[0]) > 0,
            }
            curves.append(pd.DataFrame(columns))
    return pd.concat(curves, ignore_index=True)


def _lines(result: Predictions, levels: tuple[Fraction, ...]) -> list[tuple[str, Fraction, Bools]]:
    """The name, level and rows of one line; or of one for each class, if each has its own level."""
    differ = len(set(levels)) > 1
    if differ and result.labels is not None:
        return [
            (f"class {name}, alpha = {float(level):g}", level, result.labels == code)
            for code, (name, level) in enumerate(zip(result.state.classes, levels, strict=True))
        ]
    return [(levels_name(levels), max(levels), (result._codes != MISSING) | (result.labels is None))]


def score_plane(result: Predictions, vectors: pd.DataFrame, at: int, row: int, label: int) -> dict[str, Any]:
    """One trial's `vectors`, the conjugate and classical rules' largest accepted scores, and a title."""
    level = result._options.levels[at][label]
    word = "alpha"
    if result.adapted is not None:
        level = Fraction(max(result.adapted.level[at, row, result._options.label_groups[label]], 0))
        word = "level"
    pairs = np.column_stack([vectors["score"], vectors["conjugate"]])
    misclassified = np.where(is_misclassified(pairs), pairs[:, 0], -np.inf)
    cuts = np.sort([misclassified, pairs[:, 0]])[:, -1 - cutoff_rank(level, len(pairs) - 1)]
    title = (
        f"Row t = {result._times[row]} tried as {result.state.classes[label]}, {word} = {float(level):.3g}"
    )
    return {"vectors": vectors, "cuts": cuts, "title": title}
