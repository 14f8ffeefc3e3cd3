"""Forecast intervals: the recursion, its bound on any series, and the state."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import confsets as cs

N = 3000
NOISE = np.random.default_rng(0).standard_t(4, N)
T = np.arange(N)


def naive_reaches(errors, alpha):
    """Quantile tracking (Angelopoulos, Candes and Tibshirani, 2023) of errors over their recent size."""
    recent = lasting = np.median(np.abs(errors[:5])) / math.log(2)
    q, squares, reaches = -math.log(alpha), np.full(2, math.pi / 4), [[math.nan] * 2] * 5
    for count, error in enumerate(errors[5:], 6):
        size, side = (recent + 2 * lasting) / 3, int(error > 0)
        scales = size * (2 * np.clip(squares / squares.sum(), 0.1, 0.9)) ** 0.75
        reaches.append(max(q, 0) * scales * [-1, 1])
        q += 0.12 * ((abs(error) / scales[side] > q) - alpha)
        clipped = min(abs(error), 6 * size)
        recent += max(1 / 3, 1 / count) * (clipped - recent)
        lasting += max(0.01, 1 / count) * (clipped - lasting)
        squares += max(0.002, 1 / (count + 50)) * (np.eye(2)[side] * (clipped / size) ** 2 - squares)
    return np.array(reaches)


def test_against_the_recursion():
    forecast = np.sin(T / 9)
    y = forecast + NOISE * np.exp(np.sin(T / 200)) + 9 * (T > 1500)
    found = cs.forecast_intervals(y, forecast, alpha=[0.5, 0.05]).intervals
    assert found.columns.tolist() == ["alpha", "forecast", "lower", "upper", "miss"]
    for alpha, rows in found.groupby("alpha"):
        lower, upper = forecast + naive_reaches(y - forecast, alpha).T
        np.testing.assert_allclose(rows[["lower", "upper"]].T, [lower, upper], atol=1e-10)
        assert rows["miss"][5:].tolist() == ((y < lower) | (y > upper))[5:].tolist()
        assert rows["miss"][:5].isna().all()


def test_intervals_lean_towards_the_long_tail():
    y = np.random.default_rng(0).exponential(size=N) - 1
    found = cs.forecast_intervals(y, 0).intervals
    assert found["upper"].mean() > -1.5 * found["lower"].mean()


def test_the_default_forecast_is_the_previous_value():
    y = pd.Series(NOISE.cumsum(), pd.date_range("2020", periods=N, tz="UTC"))
    result = cs.forecast_intervals(y)
    pd.testing.assert_frame_equal(result.intervals, cs.forecast_intervals(y, y.shift()).intervals)
    assert result.intervals.index.equals(y.index)


def assert_bounded(result, intervals, alpha):
    (row,) = result.summary.itertuples()
    judged = intervals.dropna()
    assert (row.n, row.miss_rate) == (len(judged), pytest.approx(judged["miss"].mean()))
    assert (
        np.isfinite(judged[["lower", "upper"]]).all(axis=None) and (judged["lower"] <= judged["upper"]).all()
    )
    assert alpha - row.bound - result.state.exact / row.n <= row.miss_rate <= alpha + row.bound
    return row


HARD = {
    "explodes": NOISE * 1.02**T,
    "dies away": NOISE * 0.98**T,
    "switches scale": NOISE * np.where(T // 300 % 2, 1000, 1),
    "every ninth": np.where(T % 9, 1, 5.0),
    "stuck, then not": np.where((T < 400) | (T // 500 == 3), 0, NOISE),
    "counts": np.round(NOISE / 2),
    "constant": np.zeros(N),
    "codes": np.where(T % 500 == 2, -9999, NOISE),
}


@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.97])
@pytest.mark.parametrize("name", HARD)
def test_the_bound_holds_on_hard_series(name, alpha):
    for n in (30, 500, N):
        result = cs.forecast_intervals(HARD[name][:n], np.zeros(n), alpha=alpha)
        assert_bounded(result, result.intervals, alpha)


@pytest.mark.parametrize("aim", ["miss", "hit"])
def test_the_bound_holds_against_one_who_sees_each_interval(aim):
    """A value just outside every interval, or near its middle, brings the rate close to the bound."""
    result, parts = cs.forecast_intervals(NOISE[:5], np.zeros(5)), []
    for _ in range(150 if aim == "miss" else 400):
        upper = cs.forecast_intervals([np.nan], [0], state=result.state).intervals["upper"].item()
        result = cs.forecast_intervals(
            [upper * (1.001 if aim == "miss" else 0.01) or 1e-6], [0], state=result.state
        )
        parts.append(result.intervals)
    row = assert_bounded(result, pd.concat(parts), 0.1)
    assert abs(row.miss_rate - 0.1) > 0.8 * row.bound


def test_wild_values_do_not_widen_later_intervals():
    clean, coded = (cs.forecast_intervals(y).intervals for y in (NOISE, HARD["codes"]))
    ratio = (coded["upper"] - coded["lower"]) / (clean["upper"] - clean["lower"])
    assert ratio.mean() < 1.15 and ratio[50:].max() < 4


def test_units_and_origin_change_nothing():
    plain, moved = (cs.forecast_intervals(y).intervals for y in (NOISE, 7 - 1e-3 * NOISE))
    np.testing.assert_allclose(moved["upper"], 7 - 1e-3 * plain["lower"], rtol=1e-12)


@pytest.mark.parametrize("name", ["codes", "stuck, then not"])
def test_any_cut_gives_the_same_numbers(name):
    y, options = pd.Series(HARD[name]), {"alpha": [0.2, 0.1]}
    whole, state, parts, sizes = cs.forecast_intervals(y, **options), None, [], []
    for a, b in pairwise([0, 1, 3, 6, 7, 7, 401, 1000, N]):
        # A last missing value asks for the next interval, and leaves the state as it was.
        part = cs.forecast_intervals(pd.concat([y[a:b], pd.Series([np.nan], [b])]), state=state, **options)
        part = pickle.loads(pickle.dumps(part))
        state, options, asked = part.state, {}, part.intervals
        parts.append(asked.drop(index=b))
        sizes.append(len(pickle.dumps(state)))
        if b < N:
            np.testing.assert_array_equal(asked.loc[b, "upper"], whole.intervals.loc[b, "upper"])
    joined = pd.concat(parts).sort_values("alpha", ascending=False, kind="stable")
    pd.testing.assert_frame_equal(joined, whole.intervals, check_exact=True, check_index_type=False)
    pd.testing.assert_frame_equal(part.summary, whole.summary)
    assert sizes[-1] - sizes[3] < 20 and "gap" not in repr(part)


def test_gaps_are_stepped_over():
    y = pd.Series(NOISE[:200]).mask(np.isin(T[:200], [0, 2, 50, 51]))
    result = cs.forecast_intervals(y, nan_policy="omit")
    pd.testing.assert_frame_equal(result.intervals[y.notna()], cs.forecast_intervals(y.dropna()).intervals)
    assert (
        result.intervals["miss"][[50, 51]].isna().all() and result.intervals["upper"][[50, 51]].notna().all()
    )
    assert "2 steps with a gap left out" in repr(result)


def test_what_is_printed():
    result = cs.forecast_intervals(NOISE.clip(-2, 2), np.zeros(N))
    assert f"within {result.summary['bound'][0]:.3g} of alpha" in repr(result)
    assert "long-run rate" in repr(result) and "exact" not in repr(result)
    still = repr(cs.forecast_intervals(np.ones(N)))
    assert "2,994 forecasts were exactly right" in still and "above alpha" in still and "within" not in still
    assert "bound: none yet" in repr(cs.forecast_intervals(NOISE[:12]))
    asked = cs.forecast_intervals([np.nan], [0], state=result.state)
    assert f"next 90% interval is [{asked.intervals['lower'][0]:.6g}, " in repr(asked)
    assert "start after 5 errors" in repr(cs.forecast_intervals([1, 2]))


@pytest.mark.parametrize("n", [1, 7, 300])
def test_the_plot_marks_each_miss(n):
    y = pd.Series(HARD["codes"][:n], pd.period_range("2000-01", periods=n, freq="M"), name="$ in $")
    result = cs.forecast_intervals(y, alpha=[0.5, 0.1])
    ax, widest = result.plot(), result.intervals.query("alpha == 0.1")
    ax.figure.canvas.draw()
    marked = np.concatenate([line.get_xdata() for line in ax.lines if line.get_label().startswith("Missed")])
    assert sorted(marked) == list(widest.index[widest["miss"].fillna(False)].to_timestamp())
    assert ax.get_ylabel() == y.name and (n < 300 or ax.get_ylim()[0] > -100)


DAYS = pd.Series(NOISE[:20], pd.date_range("2020", periods=20))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, np.nan, np.nan]}, "y: column 0, row 1 is missing; nan_policy='omit'"),
        ({"y": [1, np.inf]}, "row 1 is infinite"),
        ({"y": np.ones((9, 2))}, "one column"),
        ({"y": []}, "no rows"),
        ({"y": DAYS[::-1]}, "not in order of time"),
        ({"y": DAYS.set_axis(DAYS.index.date)[::-1]}, "not in order of time"),
        ({"forecast": NOISE[:19]}, "forecast has 19 value"),
        ({"forecast": DAYS[::-1]}, "another order"),
        ({"forecast": DAYS.mask(T[:20] == 9)}, "forecast: column 0, row 9 .*is missing"),
        ({"state": cs.forecast_intervals(DAYS)}, "an earlier forecast's .state"),
        ({"state": cs.forecast_intervals(DAYS).state, "alpha": 0.2}, "contradicts"),
        ({"state": cs.forecast_intervals(DAYS[:5]).state}, "starts at 2020-01-01.*has reached 2020-01-05"),
        ({"y": DAYS[9:], "state": cs.forecast_intervals(DAYS[:9], 0).state}, "give forecast in every call"),
    ],
)
def test_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        cs.forecast_intervals(**{"y": DAYS} | arguments)


@pytest.mark.parametrize("index", [DAYS.index.to_period(), DAYS.index.tz_localize("UTC"), DAYS.index.date])
def test_a_value_still_to_come_does_not_move_the_states_time(index):
    y = DAYS.set_axis(index)
    state = pickle.loads(pickle.dumps(cs.forecast_intervals(y[:12].mask(T[:12] == 11)).state))
    assert cs.forecast_intervals(y[11:], state=state).summary["n"][0] == 14
    with pytest.raises(ValueError, match="has reached 2020-01-11"):
        cs.forecast_intervals(y[9:], state=state)


def test_editing_the_frame_of_intervals_leaves_the_result_alone():
    result = cs.forecast_intervals(NOISE[:50])
    before, edited = result.intervals.copy(), result.intervals
    edited.loc[:, ["forecast", "lower", "upper"]] = 0.0
    pd.testing.assert_frame_equal(result.intervals, before)
