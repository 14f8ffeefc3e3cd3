"""Version 1 records, as today's results.

Version 1 stored rows, options and seeds, so its results are fitted again here, by the rules that it named.
Each function takes a kind's version 1 fields by name. A kind with no function has the fields that it had.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import Ranking
from confsets.core.features import Encoding
from confsets.core.gaps import Gaps
from confsets.core.record import migrates
from confsets.regression.band import PredictionBand
from confsets.regression.band_fit import fit_band
from confsets.regression.intervals import PredictionIntervals
from confsets.regression.pieces import around
from confsets.scores import kde, knn
from confsets.sets.arguments import rank_rows
from confsets.sets.curves import set_class
from confsets.stream.drift import DriftState
from confsets.stream.evidence import Alarm, Evidence
from confsets.stream.fixed_ranks import trained_fit
from confsets.stream.novelty import novel_rows
from confsets.stream.result import StreamResult
from confsets.stream.state import StreamState

# Sets

migrates("ranking")(rank_rows)


@migrates("prediction_set")
def _prediction_set(levels: tuple[Fraction, ...], _ranking: Ranking, **fields: Any) -> Any:
    return set_class(_ranking)(levels, _ranking, **fields, _omitted=None)


# Scores for points


@migrates("kde")
def _kde(bandwidth: Any, kernel: str) -> kde:
    return kde("diagonal" if isinstance(bandwidth, str) and bandwidth == "auto" else bandwidth, kernel)


# Regression

migrates("band_plan")(fit_band)


@migrates("prediction_band")
def _band(levels: Any, _plan: Any, _progress: Any) -> PredictionBand:
    return PredictionBand(levels, _plan, _progress)


@migrates("prediction_intervals")
def _intervals(
    levels: Any, _model: str, _n: int, _pilot: Any, _index: Any, _fit: Any, _ends: Any, **lasso: Any
) -> PredictionIntervals:
    """They hold each level's two ends less the fit, and no model."""
    frames = []
    for level, ends in zip(levels, _ends, strict=True):
        lower, upper = around(_fit, ends).T
        frames.append(
            pd.DataFrame({"alpha": float(level), "fit": _fit, "lower": lower, "upper": upper}, _index)
        )
    summary = pd.DataFrame({"alpha": np.array(levels, float), "length": np.diff(_ends)[:, 0]})
    summary = summary.assign(n=_n, n_ranked=_n - len(_pilot), model=_model)
    return PredictionIntervals(
        levels, summary, _pilot, _intervals=pd.concat(frames), _engine=None, _progress=None, **lasso
    )


# Scores for labelled rows


@migrates("encoding")
def _encoding(categories: tuple[Any, ...], **fields: Any) -> Encoding:
    """Ordered categories had a column each, like any others."""
    return Encoding(categories=categories, ordered=(False,) * len(categories), **fields)


# Streams


@migrates("stream_state")
def _stream_state(options: dict[str, Any], **fields: Any) -> StreamState:
    return StreamState(options={"score": (knn(),)} | options, **fields)


@migrates("stream_result")
def _stream_result(state: StreamState, **fields: Any) -> StreamResult:
    state, rows = state.changed(options=state.options | {"adapt": False}), len(fields["index"])
    if fields["unlearnt"] is None:
        novel = novel_rows(state, state.X[state.n - rows :], np.arange(state.n - rows, state.n))
    else:
        novel = novel_rows(state, fields["unlearnt"], np.full(rows, state.n))
    return StreamResult(state, **fields, gaps=Gaps(), novel=novel, adapted=None)


# Drift and diagnostics


@migrates("drift_state")
def _drift_state(rows: Any, options: dict[str, Any], log_capital: Any, alarm_at: int | None) -> DriftState:
    """Today's martingales start from the value that the old one had reached, which keeps the bound."""
    wealth = (1 + rows.n / 200) ** -0.5 + np.exp(log_capital.clip(max=500)).sum()
    evidence = replace(Evidence.start(rows, wealth), alarm=Alarm(alarm_at - 1, None) if alarm_at else None)
    options = options | {"nan_policy": "raise"}
    return DriftState(
        rows,
        options,
        evidence,
        pd.RangeIndex(rows.n),
        np.empty(0, np.int64),
        trained_fit(rows, options["score"]),
    )
