"""Forecast intervals: the recursion, what each may know, the bound on any series, and the state."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from confsets.series.forecast import intervals, tracking
from confsets.series.forecast.constants import Constants
from tests.series import naive_forecast

N = 3000
NOISE = np.random.default_rng(0).standard_t(4, N)
T = np.arange(N)
ENDS = ["lower", "upper"]


def lengths(intervals):
    return intervals["upper"] - intervals["lower"]


def mean_of_three(history, horizon):
    return [history.iloc[-3:].mean()] * horizon


@pytest.mark.parametrize("horizon", [1, 4])
def test_against_the_recursion(horizon):
    t = T[:130]
    forecast = np.sin(t / 9) - 20
    y = forecast + NOISE[t] * np.exp(np.sin(t / 20)) + 3 + 30 * (t == 60)
    found = cs.forecast_intervals(y, forecast, horizon=horizon, alpha=0.2).intervals
    assert found.columns.tolist() == ["alpha", "horizon", "forecast", "lower", "upper", "miss"]
    lower, upper = naive_forecast.ends(y, forecast, horizon, 0.2).T
    np.testing.assert_allclose(found[ENDS].T, [lower, upper], atol=1e-10)
    start = horizon + 4
    assert found["miss"][start:].tolist() == ((y < lower) | (y > upper))[start:].tolist()
    assert found["miss"][:start].isna().all()


def shops(seed=0):
    """A long table in order of date. The shops differ in scale, start, end, and the days they report."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2021", periods=90, name="day")
    spans = {"a": days, "b": days[25:], "c": days[:70], "d": days.delete([9, 30, 31, 50])}
    tables = [
        pd.DataFrame({"shop": shop, "sales": 10.0**at * rng.gamma(1 + 4 * (span.day_of_week == 5))}, span)
        for at, (shop, span) in enumerate(spans.items())
    ]
    table = pd.concat(tables).sort_index(kind="stable")
    return table.assign(sales=table["sales"].mask(rng.random(len(table)) < 0.1))


def with_forecasts(kind, table):
    by_shop = table.groupby("shop")["sales"]
    return {
        "default": None,
        "number": 2.0,
        "function": mean_of_three,
        "columns": np.column_stack([by_shop.shift(h) for h in (1, 2, 3)]),
        "last column": by_shop.shift(3).to_numpy(),
    }[kind]


KINDS = ["default", "number", "function", "columns", "last column"]
OPTIONS = {"horizon": 3, "alpha": [0.1, 0.4], "nan_policy": "omit"}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_after_an_origin_reaches_its_intervals(kind):
    table = shops()
    whole = cs.forecast_intervals(table, with_forecasts(kind, table), by="shop", **OPTIONS).intervals
    # An interval's origin is the day of its shop's row h places earlier.
    rows = whole.reset_index().groupby(["shop", "alpha", "horizon"])
    origins = pd.concat([own["day"].shift(h) for (_, _, h), own in rows]).sort_index().to_numpy()
    for day in table.index.unique()[[12, 30, 71]]:
        changed = table.assign(sales=table["sales"].where(table.index <= day, 5 - 99 * shops(1)["sales"]))
        found = cs.forecast_intervals(changed, with_forecasts(kind, changed), by="shop", **OPTIONS).intervals
        known = origins <= day
        np.testing.assert_array_equal(found[ENDS][known], whole[ENDS][known])
        later = (origins > day) & found["upper"].notna() & whole["upper"].notna()
        assert (found["upper"] != whole["upper"])[later].mean() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_any_cut_of_a_long_table_gives_the_same_numbers(kind, monkeypatch):
    table = shops()
    forecast = with_forecasts(kind, table)
    whole = cs.forecast_intervals(table, forecast, by="shop", **OPTIONS)
    monkeypatch.setattr(tracking, "_BLOCK", 50)
    in_gaps = np.flatnonzero(table["sales"].isna())[[3, 9, 20]] + 1
    state, options, parts = None, OPTIONS, []
    for a, b in pairwise(sorted([0, 1, 4, 4, 17, 101, 102, 250, *in_gaps, len(table)])):
        own = forecast[a:b] if isinstance(forecast, np.ndarray) else forecast
        part = cs.forecast_intervals(table[a:b], own, by="shop", state=state, **options)
        part = pickle.loads(pickle.dumps(part))
        state, options = part.state, {}
        parts.append(part.intervals)

    def ordered(frame):
        return frame.reset_index().sort_values(
            ["shop", "alpha", "horizon", frame.index.name or "n"], ignore_index=True
        )

    pd.testing.assert_frame_equal(ordered(pd.concat(parts)), ordered(whole.intervals), check_exact=True)
    pd.testing.assert_frame_equal(ordered(part.ahead), ordered(whole.ahead), check_exact=True)
    pd.testing.assert_frame_equal(*(ordered(each.summary).drop(columns="index") for each in (part, whole)))
    assert repr(part) == repr(whole)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("forecast", [None, mean_of_three])
def test_the_intervals_ahead_are_those_that_the_values_later_get(forecast, dated):
    y = pd.Series(NOISE[:150] + 9 * (T[:150] % 12 == 3))
    y = y.set_axis(pd.date_range("2000", periods=150, freq="MS")) if dated else y
    whole = cs.forecast_intervals(y, forecast, horizon=5).intervals.set_index("horizon", append=True)
    state, sizes = None, []
    for a, b in pairwise([0, 1, 3, 7, 40, 41, 140]):
        part = cs.forecast_intervals(y[a:b], forecast, horizon=5, state=state)
        state = part.state
        sizes.append(len(pickle.dumps(state)))
        ahead = part.ahead.set_index("horizon", append=True)
        pd.testing.assert_frame_equal(ahead, whole.loc[ahead.index, ahead.columns], check_index_type=False)
        # Missing values at the end ask for the same intervals, with or without dates, and can be sent again.
        asked = cs.forecast_intervals([np.nan] * 5, forecast, state=state)
        np.testing.assert_array_equal(asked.intervals["upper"][::6], ahead["upper"])
        state = asked.state
    assert forecast or sizes[-1] - sizes[-3] < 20


def test_columns_a_function_and_one_column_agree():
    y = pd.Series(NOISE[:80].cumsum())
    columns = pd.DataFrame({h: y.rolling(3, 1).mean().reindex(range(84)).shift(h) for h in (1, 2, 3, 4)})
    rolled = cs.forecast_intervals(y, mean_of_three, horizon=4)
    given = cs.forecast_intervals(y.reindex(range(84)), columns, horizon=4)
    pd.testing.assert_frame_equal(given.intervals.loc[lambda frame: frame.index < 80], rolled.intervals)
    pd.testing.assert_frame_equal(given.ahead, rolled.ahead)
    last = cs.forecast_intervals(y.reindex(range(84)), columns[4], horizon=4)
    pd.testing.assert_frame_equal(
        last.intervals, given.intervals.query("horizon == 4"), check_index_type=False
    )
    pd.testing.assert_frame_equal(
        last.ahead, last.intervals[-4:].drop(columns="miss"), check_index_type=False
    )
    unknown = cs.forecast_intervals(y, columns[:80], horizon=4)
    assert unknown.ahead[ENDS].isna().all(axis=None) and "end y with missing values" in repr(unknown)


def test_a_function_may_fail_only_until_it_has_enough_history():
    def fragile(history, horizon):
        history.iloc[:] = 0  # its own copy
        return [1 / (len(history) >= 10) / (len(history) != 30)] * horizon

    y = NOISE[:40]
    with pytest.raises(ZeroDivisionError, match="steps over origins"):
        cs.forecast_intervals(y, fragile)
    with pytest.raises(ZeroDivisionError, match="every origin"):
        cs.forecast_intervals(y[:9], fragile)
    found = cs.forecast_intervals(y, fragile, nan_policy="omit")
    assert np.flatnonzero(found.intervals["forecast"].isna()).tolist() == [*range(10), 30]
    assert found.state._histories[0].tolist() == y.tolist()


def assert_bounded(result, intervals, alpha):
    row = result.summary.iloc[-1]
    judged = intervals[(intervals["horizon"] == row.horizon) & (intervals["alpha"] == alpha)].dropna()
    assert (row.n, row.miss_rate) == (len(judged), pytest.approx(judged["miss"].mean()))
    assert np.isfinite(judged[ENDS]).all(axis=None) and (lengths(judged) >= 0).all()
    spared = result.state._tables["tallies"]["spared"][0, -1, 0]
    assert alpha - row.bound - spared / row.n <= row.miss_rate <= alpha + row.bound
    return row


HARD = {
    "explodes": NOISE * 1.02**T,
    "dies away": NOISE * 0.98**T,
    "switches scale": NOISE * np.where(T // 300 % 2, 1000, 1),
    "every ninth": np.where(T % 9, 1, 5.0),
    "stuck, then not": np.where((T < 400) | (T // 500 == 3), 0, NOISE),
    "turns negative": np.where(T < 25, 1, -1) * (5 + NOISE**2),
    "counts": np.round(NOISE / 2),
    "constant": np.zeros(N),
    "a straight line": 0.1 * T,
    "codes": np.where(T % 500 == 2, -9999, NOISE),
}


@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.97])
@pytest.mark.parametrize("name", HARD)
def test_the_bound_holds_on_hard_series(name, alpha):
    for n, horizon, forecast in ((30, 1, 0), (500, 12, None), (N, 1, None), (N, 7, 0)):
        result = cs.forecast_intervals(HARD[name][:n], forecast, horizon=horizon, alpha=alpha)
        assert_bounded(result, result.intervals, alpha)


@pytest.mark.parametrize("horizon", [1, 6])
@pytest.mark.parametrize("aim", ["miss", "hit"])
def test_the_bound_holds_against_one_who_sees_each_interval(aim, horizon):
    """A value just outside every interval, or at its very centre, brings the rate close to the bound."""
    result = cs.forecast_intervals(NOISE[: 4 + horizon] - 9, np.full(4 + horizon, -9), horizon=horizon)
    parts = []
    for _ in range(40 if aim == "miss" else 600 // horizon // (1 + (horizon == 1))):
        asked = cs.forecast_intervals([np.nan] * horizon, [-9] * horizon, state=result.state).intervals
        values = asked["lower"] - 1e-3 * lengths(asked) if aim == "miss" else asked[ENDS].mean(axis=1) + 1e-9
        result = cs.forecast_intervals(values, [-9] * horizon, state=result.state)
        parts.append(result.intervals)
    row = assert_bounded(result, pd.concat(parts), 0.1)
    assert abs(row.miss_rate - 0.1) > 0.6 * row.bound


def test_levels_are_nested_and_keep_their_rates():
    alphas = [0.11, 0.5, 0.1]
    result = cs.forecast_intervals(NOISE.cumsum(), horizon=3, alpha=alphas)
    lower, upper = result.intervals[ENDS].to_numpy().T.reshape(2, 3, -1)[:, [1, 0, 2]]
    assert not (np.diff(lower, axis=0) > 0).any() and not (np.diff(upper, axis=0) < 0).any()
    np.testing.assert_allclose(result.summary["miss_rate"], np.repeat(alphas, 3), atol=0.012)


def test_intervals_lean_towards_the_long_tail():
    y = np.random.default_rng(0).exponential(size=N) - 1
    found = cs.forecast_intervals(y, 0).intervals
    assert found["upper"].mean() > -1.5 * found["lower"].mean()


def test_wild_values_do_not_widen_later_intervals():
    clean, coded = (cs.forecast_intervals(y).intervals for y in (NOISE, HARD["codes"]))
    ratio = lengths(coded) / lengths(clean)
    assert ratio.mean() < 1.15 and ratio[50:].max() < 4


def test_units_origin_and_the_order_of_series_change_nothing():
    wide = pd.DataFrame(NOISE.reshape(-1, 6).cumsum(axis=0) - 1e3, columns=list("abcdef"))
    plain = cs.forecast_intervals(wide, horizon=3).intervals
    moved = cs.forecast_intervals(
        (-7 - wide * 10.0 ** np.arange(-3, 3) - 1e6).iloc[:, ::-1], horizon=3
    ).intervals
    for at, name in enumerate(wide):
        expected = -7 - plain["lower"][plain["series"] == name] * 10.0 ** (at - 3) - 1e6
        np.testing.assert_allclose(
            moved["upper"][moved["series"] == name], expected, atol=10.0 ** (at - 7), rtol=0
        )


def test_a_state_keeps_the_constants_that_it_began_with(monkeypatch):
    whole = cs.forecast_intervals(NOISE[:200], horizon=2)
    state = cs.forecast_intervals(NOISE[:100], horizon=2).state
    monkeypatch.setattr(intervals, "Constants", lambda: Constants(step=0.5, clip=2.0))
    assert cs.forecast_intervals(NOISE[100:200], state=state).ahead.equals(whole.ahead)
    assert not cs.forecast_intervals(NOISE[:200], horizon=2).ahead.equals(whole.ahead)


def test_a_state_holds_no_value_but_the_last():
    y = 50 + NOISE[:300]
    result = cs.forecast_intervals(y, horizon=4)
    saved = pickle.dumps(result.state)
    assert [at for at, value in enumerate(y) if value.tobytes() in saved] == [299]
    for held in (result, result.state):
        with pytest.raises(ValueError, match="only the last value"):
            cs.without_rows(held)


def test_editing_a_table_leaves_the_result_alone():
    result = cs.forecast_intervals(NOISE[:50])
    for name in ("intervals", "ahead", "summary"):
        before, edited = getattr(result, name).copy(), getattr(result, name)
        edited.loc[:, edited.select_dtypes("number").columns] = 0
        pd.testing.assert_frame_equal(getattr(result, name), before)
