"""What a stream refuses, or warns of, once its rows and options are both known."""

from functools import partial

import numpy as np

from confsets.conformal.scales import LIMIT, standardised
from confsets.core.arrays import Ints
from confsets.core.memory import check_memory
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.scores.labels.forest.score import forest
from confsets.scores.labels.function import LabelFunction
from confsets.scores.symmetry import check_symmetric
from confsets.stream.call import Call
from confsets.stream.options import Options
from confsets.stream.plan import Plan
from confsets.stream.state import StreamState

# A user's function is checked on at most this many rows, in each call until it has seen as many.
_CHECKED_ROWS = 64


def check_rows(state: StreamState, options: Options, call: Call) -> None:
    """Refuse at once what a score cannot hold or be trusted with. `state` has the call's labelled rows."""
    for score in options.fitted_scores:
        if score.row_limit is not None and state.n > score.row_limit:
            remedy = "knn or fewer trees" if isinstance(score, forest) else "knn or forest"
            raise ValueError(
                f"score {type(score).__name__} holds at most {score.row_limit:,} rows, and this stream would "
                f"have {state.n:,}; use {remedy}"
            )
        size, k = state.n + len(call.X) * (call.y is None), getattr(score, "k", 1)
        cause = f"X: {size:,} rows of {len(state.classes):,} classes" + f" with k={k}" * (k > 1)
        # The k neighbours of each class are copied before they grow, and the ranks take the rest.
        check_memory(size * len(state.classes) * (2 * k + 8), cause)
        if score.needs_scaling and options.scale is None:
            largest = max(np.abs(rows).max(initial=0) for rows in (call.X, call.state.X[call.checked :]))
            if largest > LIMIT or (0 < largest < 1 / LIMIT and not (np.abs(state.X) >= 1 / LIMIT).any()):
                raise ValueError(
                    f"X: values of size {largest:.3g} are too extreme for distances; rescale them, or leave "
                    "scale at its default"
                )
        if isinstance(score, LabelFunction) and call.checked < _CHECKED_ROWS and state.n > 1:
            picked = np.linspace(0, state.n - 1, min(state.n, _CHECKED_ROWS)).astype(np.int64)
            rows = state.X[picked]
            rows = standardised(rows, rows) if options.scaled else rows
            check_symmetric(partial(score.table, classes=len(state.classes)), rows, state.y[picked])


def warn_if_few(plan: Plan, totals: Ints) -> None:
    """Every stream starts with full sets, so warn only if its last set still had to be full."""
    short = [c for c, need in enumerate(plan.needed) if len(totals) and totals[-1, c] <= need]
    if short:
        c = short[0]
        alpha = min(levels[c] for levels in plan.options.levels)
        name = f"class {plan.state.classes.tolist()[c]!r}"
        rows, outcome = (f" of {name}", "that class") if plan.options.by_class else ("", "every class")
        warn(
            f"alpha={float(alpha):g} needs at least {plan.needed[c]} earlier rows{rows}; "
            f"with fewer, every set holds {outcome}",
            SmallSampleWarning,
        )
