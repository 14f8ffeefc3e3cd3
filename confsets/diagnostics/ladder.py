"""Outcomes of the results that have no `_coverage_outcomes` of their own."""

from typing import Any

import numpy as np

from confsets.conformal.outcomes import (
    WIDENING,
    Outcome,
    Outcomes,
    groups_given_by,
    miss_rates,
    refuse_responses,
    warn_of_own_rows,
)


def outcomes_by_class(result: Any, new: Any, y_new: Any, by: Any) -> Outcomes:
    kind = type(result).__name__
    if kind in ("RegressionSet", "PredictionBand", "PredictionIntervals"):
        if y_new is None or (new is None and kind != "PredictionIntervals"):
            raise ValueError(
                "a regression is checked on rows that it has not seen, and their responses: "
                "coverage_check(result, X_new, y_new)"
            )
        if kind == "PredictionBand":
            return _band_outcomes(result, new, y_new)
        return _regression_outcomes(result, new, y_new, by)
    if kind not in ("StreamResult", "ForecastIntervals"):
        kinds = "a prediction set, an oracle set, a regression set, a band, intervals, forecasts or a stream"
        raise ValueError(f"result must be {kinds}, not {kind}")
    refuse_responses(y_new)
    if new is not None:
        raise ValueError(
            "a stream is checked on its own rows and takes no new; for late labels, use evaluate"
        )
    return _stream_outcomes(result) if kind == "StreamResult" else _forecast_outcomes(result)


def _band_outcomes(band: Any, new: Any, y_new: Any) -> Outcomes:
    from confsets.core.inputs import read_new

    inside = [band.contains(new, y_new, float(level)).to_numpy() for level in band.levels]
    if np.array_equal(read_new(new, band._fit.x).values, band._fit.x.values):
        warn_of_own_rows()
    strata = band.cell(new).to_numpy()
    n_ranked = band.cells["n_ranked"].to_numpy()
    by_level = [
        Outcome(level, ~own, miss_rates(level, n_ranked), n_ranked + 1, WIDENING)
        for level, own in zip(band.levels, inside, strict=True)
    ]
    return Outcomes(by_level=by_level, judged=np.ones(len(strata), bool), strata=strata)


def _regression_outcomes(result: Any, new: Any, y_new: Any, by: Any) -> Outcomes:
    engine = result._engine
    groups = engine.groups if engine else None
    own = groups_given_by(groups, new, by)
    if type(result).__name__ == "PredictionIntervals":
        intervals = result._own_intervals if new is None else result.predict(new, own)
        inside = [result._holds(intervals, y_new, level) for level in result.levels]
        keys = intervals.iloc[: len(inside[0]), 0] if groups else None
    else:
        asked = engine.ask(new, own, y_new, with_y=True)
        inside = [asked.answer(engine.contains(asked.rows, asked.y, level), "") for level in result.levels]
        keys = asked.keys
    counts, judged = engine.counts if engine else result.summary[:1], inside[0].notna().to_numpy()
    if engine and engine.has_seen(y_new, judged):
        warn_of_own_rows()
    strata = groups.labels.get_indexer(keys)[judged] if groups else np.zeros(judged.sum(), np.int64)
    # The last stratum is of unseen groups, which are never missed.
    ranked = np.append(counts["n_effective" if "n_effective" in counts else "n_ranked"], 0)
    is_full = engine and type(engine.ranker).__name__ == "Full"
    widening = WIDENING if "n_effective" in counts or is_full else 1
    by_level = []
    for level, answers in zip(result.levels, inside, strict=True):
        rates = float(level) * (ranked > 0) if "n_effective" in counts else miss_rates(level, ranked)
        by_level.append(Outcome(level, ~answers[judged].to_numpy(bool), rates, ranked + 1, widening))
    return Outcomes(by_level, judged, strata, own_groups=keys if by is own else None)


def _forecast_outcomes(result: Any) -> Outcomes:
    misses = result.intervals["miss"].to_numpy(float, na_value=np.nan).reshape(len(result.levels), -1)
    judged = ~np.isnan(misses[0])
    by_level = [
        Outcome(level, own[judged] > 0, [level], [np.inf])
        for level, own in zip(result.levels, misses, strict=True)
    ]
    return Outcomes(by_level, judged, np.zeros(judged.sum(), np.int64))


def _stream_outcomes(result: Any) -> Outcomes:
    from confsets.labels.plan import ranked_rows
    from confsets.labels.settings import settle

    if result.labels is None:
        raise ValueError("these rows have no labels, so no coverage; give them with evaluate(result, y)")
    known = result.labels >= 0
    labels, options = result.labels[known], settle(result.state.options)
    strata, judged = labels * options.by_class, result.gaps.restore(known) == 1
    totals = np.full(strata.max(initial=0) + 1, np.inf)
    if result.unlearnt is not None:  # every row met the same ranked rows, and so shares their luck
        totals = ranked_rows(result.state, options) + 1
    by_level = [
        Outcome(level, ~kept[known, labels], alphas, totals, WIDENING)
        for level, alphas, kept in zip(result.levels, options.levels, result.kept, strict=True)
    ]
    return Outcomes(by_level, judged, strata)
