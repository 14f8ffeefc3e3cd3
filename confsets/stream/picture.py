"""The frames behind a stream's plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Floats
from confsets.core.options import pick_level, read_choice
from confsets.stream.counts import is_contested

if TYPE_CHECKING:
    from confsets.stream.result import StreamResult


def plot_result(
    result: "StreamResult", ax: Any, kind: str, alpha: float | None, step: int | None, label: Any
) -> Any:
    from confsets.plots import stream as plots

    kind = read_choice(kind, "kind", ("rates", "error", "refusal", "scores"))
    if kind == "scores":
        vectors, cuts, title = score_plane(result, alpha, step, label)
        return plots.plot_scores(vectors, cuts[0], cuts[1], title, ax)
    if len(result.index) and result.labels is None and kind == "error":
        raise ValueError("these rows have no labels, so no errors; give them with evaluate(result, y)")
    running = curves(result, running_at(result, alpha))
    if kind == "refusal" or result.labels is None:
        return plots.plot_refusal(running, ax)
    return plots.plot_error(running, ax) if kind == "error" else plots.plot_rates(running, ax)


def score_plane(
    result: "StreamResult", alpha: float | None, step: int | None, label: Any
) -> tuple[pd.DataFrame, Floats, str]:
    """One step's vectors, the conjugate and the classical rule's largest accepted score, and a title."""
    at, code = result._trial(step, label)
    level = result.state.options["alpha"][result.levels.index(pick_level(result.levels, alpha))][code]
    vectors = result.vectors(step, label)
    pairs = np.column_stack([vectors["score"], vectors["conjugate"]])
    rank = cutoff_rank(level, len(pairs) - 1)
    contested = np.where(is_contested(pairs), pairs[:, 0], -np.inf)
    cuts = np.sort([contested, pairs[:, 0]])[:, -1 - rank]
    title = f"Row t = {result.times[at]} tried as {result.state.classes[code]}, alpha = {float(level):g}"
    return vectors, cuts, title


def running_at(result: "StreamResult", alpha: float | None) -> pd.DataFrame:
    """The running rates to plot: those of one level, or of all."""
    if not len(result.index):
        raise ValueError("this result has no rows to plot")
    running = result.running.reset_index(drop=True)
    return running if alpha is None else running[running["alpha"] == float(pick_level(result.levels, alpha))]


def curves(result: "StreamResult", running: pd.DataFrame) -> pd.DataFrame:
    """Running rates with the name of each `curve`: a level, or a class if each has its own level."""
    levels = result.state.options["alpha"][0]
    if len(set(levels)) == 1:
        return running.assign(curve=[f"alpha = {alpha:g}" for alpha in running["alpha"]])
    if result.labels is None:
        return running.assign(curve="alpha by class")
    steps = result.steps.reset_index(drop=True)
    rows = steps[["error", "refused"]].groupby(result.labels)
    n = rows.cumcount() + 1
    rates = rows.cumsum().div(n, axis=0).set_axis(["error_rate", "refusal_rate"], axis=1)
    names = [
        f"class {name}, alpha = {float(a):g}" for name, a in zip(result.state.classes, levels, strict=True)
    ]
    alpha, curve = np.array(levels, dtype=float)[result.labels], np.array(names)[result.labels]
    return rates.assign(n=n, alpha=alpha, curve=curve).iloc[np.argsort(result.labels, kind="stable")]
