"""Forecast intervals on series as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import confsets as cs
from tests.series.test_forecast import ENDS, HARD, NOISE, N, T, lengths, shops

NORMAL = np.random.default_rng(1).normal(size=5000)


def test_a_walk_twelve_steps_ahead():
    y = pd.Series(NORMAL.cumsum())
    (row,) = cs.forecast_intervals(y, y.shift(12), horizon=12).summary.itertuples()
    assert row.horizon == 12 and row.miss_rate == pytest.approx(0.1, abs=0.01)
    assert row.length == pytest.approx(3.29 * np.sqrt(12), rel=0.12)


def test_missing_values_at_the_end_get_intervals_that_widen():
    walks = np.random.default_rng(0).normal(size=(212, 400)).cumsum(axis=0) - 99
    found = cs.forecast_intervals(np.where(T[:212, None] < 200, walks, np.nan), nan_policy="omit").intervals
    assert (np.diff(lengths(found[found["series"] == 0])[-12:]) > 0).all()
    last = found.loc[211]
    assert ((last["lower"] <= walks[-1]) & (walks[-1] <= last["upper"])).mean() > 0.86


def test_two_shops_in_one_table():
    days = pd.date_range("2020", periods=300).repeat(2)
    table = pd.DataFrame({"shop": ["a", "b"] * 300, "sales": np.tile([10, 1000], 300) + NORMAL[:600]}, days)
    for unsplit in (table, table["sales"], table.reset_index(), table.sort_values("shop")):
        with pytest.raises(ValueError, match=r"several rows at 2020-01-01.*by="):
            cs.forecast_intervals(unsplit)
    summary = cs.forecast_intervals(table, by="shop").summary
    assert summary["shop"].tolist() == ["a", "b"] and summary["length"].between(3, 4.7).all()


def test_demand_on_a_fifth_of_days():
    rng = np.random.default_rng(0)
    found = cs.forecast_intervals(rng.poisson(4, 1000) * (rng.random(1000) < 0.2)).intervals.dropna()
    assert found["lower"].mean() < 0.1 and found["lower"].min() == 0
    assert 3.5 < found["upper"].mean() < 4.7


def test_busy_hours_get_wider_intervals():
    hours = pd.date_range("2020", periods=5000, freq="h")
    busy = (hours.hour >= 17) & (hours.hour < 20)
    found = cs.forecast_intervals(pd.Series(NORMAL * np.where(busy, 10, 1), hours)).intervals
    assert found["miss"][busy].mean() <= 0.15 and lengths(found)[~busy].mean() < 4


def test_rare_jumps_raise_the_scale():
    steps = NORMAL * np.where(np.random.default_rng(0).random(5000) < 0.1, 1, 0.001)
    assert cs.forecast_intervals(steps.cumsum(), alpha=0.01).summary["miss_rate"].item() < 0.02


def test_a_running_total():
    y = pd.Series(np.random.default_rng(0).poisson(1000, 500).cumsum())
    for forecast in (None, y.shift()):
        assert cs.forecast_intervals(y, forecast).summary["length"].item() == pytest.approx(110, rel=0.1)


def test_a_seasonal_mean_is_learnt_from_any_kind_of_time():
    y = 5 * np.sin(T[:360] * np.pi / 6) + NORMAL[:360]
    months = pd.date_range("1990", periods=360, freq="MS")
    kinds = [months, months.to_period(), months.tz_localize("Asia/Tokyo"), months.date, 1990 + T[:360] / 12]
    found = [cs.forecast_intervals(pd.Series(y, index), 0, horizon=2).ahead for index in kinds]
    assert lengths(found[0]).max() < 5 and found[0][ENDS].mean(axis=1).iloc[1] == pytest.approx(2.5, abs=1)
    for ahead in found:
        np.testing.assert_array_equal(ahead[ENDS], found[0][ENDS])
    assert [str(ahead.index[1])[:7] for ahead in found] == ["2020-02"] * 4 + ["2020.08"]


def test_working_days_are_followed_and_irregular_dates_are_not_made_up():
    days = pd.DatetimeIndex(pd.bdate_range("2024-01-01", periods=30).tolist())
    assert cs.forecast_intervals(pd.Series(NORMAL[:30], days)).ahead.index[0] == pd.Timestamp("2024-02-12")
    assert cs.forecast_intervals(pd.Series(NORMAL[:29], days.delete(27))).ahead.index.tolist() == [29]


def test_years_are_counted_on():
    y = pd.Series(NORMAL[:30], range(1900, 2050, 5))
    assert cs.forecast_intervals(y, horizon=2).ahead.index.tolist() == [2050, 2055]


def test_a_wide_frame_continues_by_name_or_else_by_position():
    wide = pd.DataFrame(NORMAL[:120].reshape(60, 2), columns=["b", "a"])
    state = cs.forecast_intervals(wide[:40], horizon=2).state
    for later in (wide[40:][["a", "b"]], wide[40:].to_numpy()):
        assert cs.forecast_intervals(later, state=state).ahead.equals(
            cs.forecast_intervals(wide, horizon=2).ahead
        )


def test_short_series_borrow_from_long_ones():
    """Alone, eight values cannot show that errors do not grow with the horizon."""
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(112, 400)) * np.exp(rng.normal(size=400))
    known = np.where((T[:100, None] >= 92) | (T[:400] < 50), wide[:100], np.nan)
    together, alone = (
        cs.forecast_intervals(table, 0, horizon=12).ahead.query("horizon == 12")[-350:]
        for table in (known, known[:, 50:])
    )
    assert (lengths(together) / lengths(alone)).mean() < 0.5
    assert ((together["lower"] <= wide[-1, 50:]) & (wide[-1, 50:] <= together["upper"])).mean() > 0.8


def test_a_series_that_joins_late_does_not_borrow_from_its_future():
    table = shops().dropna()
    late = table[table["shop"] == "c"]
    state = cs.forecast_intervals(table[table["shop"] == "a"], by="shop").state
    other = cs.forecast_intervals(
        table[table["shop"] == "a"].assign(sales=lambda a: a["sales"] ** 9), by="shop"
    ).state
    joined = [cs.forecast_intervals(late, by="shop", state=held) for held in (state, other)]
    pd.testing.assert_frame_equal(joined[0].intervals, joined[1].intervals)
    assert joined[0].ahead["shop"].tolist() == ["a", "c"]


def test_every_shape_of_table_gives_the_same_intervals():
    days = pd.date_range("2022", periods=40, name="day")
    wide = pd.DataFrame(NORMAL[:120].reshape(40, 3), days, ["a", "b", "c"])
    long = wide.melt(var_name="series", ignore_index=False)
    expected = cs.forecast_intervals(wide, [wide.shift(1), wide.shift(2).iloc[:, ::-1]], horizon=2).intervals
    forecast = np.column_stack([long.groupby("series")["value"].shift(h) for h in (1, 2)])
    for table, by in [
        (long, "series"),
        (long["value"], long["series"].to_numpy()),
        (long.reset_index(), "series"),
        (long.set_index("series", append=True).swaplevel()["value"], "series"),
        (long.assign(region=1), ["series", "region"]),
        (pl.DataFrame({"day": long.index.date.tolist(), **long.to_dict("list")}), "series"),
    ]:
        found = cs.forecast_intervals(table, forecast, by=by, horizon=2).intervals
        np.testing.assert_array_equal(found[ENDS], expected[ENDS])
        assert (
            found["series"].tolist() == expected["series"].tolist() and (found.index == expected.index).all()
        )


def test_bounds_and_signs():
    shares = 1 / (1 + np.exp(-3 * NORMAL[:1000]))
    bounded = cs.forecast_intervals(shares, bounds=(0, 1), horizon=2)
    assert bounded.intervals[ENDS].stack().dropna().between(0, 1).all()
    assert bounded.summary["miss_rate"].between(0.07, 0.11).all()
    assert cs.forecast_intervals(shares, bounds=(-np.inf, None)).intervals["lower"].min() < 0
    lower = cs.forecast_intervals(np.where(T[:1000] == 500, -0.1, shares), 0, horizon=3).intervals["lower"]
    assert lower[lower.index <= 500].min() == 0 and lower[lower.index > 502].min() < 0


def test_a_trend_that_reaches_a_bound_leaves_an_interval_of_some_length():
    falling = np.arange(60.0, 1, -1) + 0.3 * NORMAL[:59]
    for result in (
        cs.forecast_intervals(falling, horizon=5),
        cs.forecast_intervals(100 - falling, horizon=5, bounds=(0, 100)),
    ):
        assert result.ahead[ENDS].stack().between(0, 100).all()
        assert (lengths(result.ahead) > 0.3).all()


def test_gaps_are_stepped_over():
    y = pd.Series(NORMAL[:200].cumsum() - 50).mask(np.isin(T[:200], [0, 2, 50, 51]))
    result = cs.forecast_intervals(y, nan_policy="omit")
    assert result.intervals["miss"][[50, 51]].isna().all()
    np.testing.assert_allclose(
        lengths(result.intervals)[50:53] ** 2 / lengths(result.intervals)[50] ** 2, [1, 2, 3]
    )
    assert "2 steps with a gap left out" in repr(result)


def test_what_is_printed():
    result = cs.forecast_intervals(NOISE.clip(-2, 2), 0, horizon=4)
    assert f"horizon 4: miss rate 0.100 in 2,992 (bound: within {result.summary['bound'][3]:.3g} of" in repr(
        result
    )
    assert f"next 90% interval is [{result.ahead['lower'].iloc[0]:.6g}, " in repr(result)
    assert "long-run rate" in repr(result)
    still = repr(cs.forecast_intervals(np.ones(N)))
    assert "above alpha" in still and "within" not in still
    assert "bound: none yet" in repr(cs.forecast_intervals(NOISE[:12]))
    assert "start after 6 values" in repr(cs.forecast_intervals([1, 2]))
    assert "in 4 series" in repr(cs.forecast_intervals(shops().dropna(), by="shop"))


def test_coverage_is_checked_by_horizon_or_by_series():
    table = shops().dropna()
    result = cs.forecast_intervals(table, by="shop", horizon=3)
    for by, column in ((None, "horizon"), ("shop", "shop"), (table["shop"], "shop")):
        check = cs.coverage_check(result, by=by).set_index(column)
        np.testing.assert_allclose(check["coverage"], 1 - result.intervals.groupby(column)["miss"].mean())


@pytest.mark.parametrize("n", [1, 7, 300])
def test_the_plot_marks_each_miss(n):
    y = pd.Series(HARD["codes"][:n], pd.period_range("2000-01", periods=n, freq="M"), name="$ in $")
    result = cs.forecast_intervals(y, alpha=[0.5, 0.1])
    ax, widest = result.plot(), result.intervals.query("alpha == 0.1")
    ax.figure.canvas.draw()
    marked = np.concatenate([line.get_xdata() for line in ax.lines if line.get_label().startswith("Missed")])
    assert sorted(marked) == list(widest.index[widest["miss"].fillna(False)].to_timestamp())
    assert ax.get_ylabel() == y.name and (n < 300 or ax.get_ylim()[0] > -100)


def test_the_fan_opens_from_the_last_value():
    table = shops().fillna(1.0)
    result = cs.forecast_intervals(table, by="shop", horizon=7, alpha=[0.1, 0.5])
    scene = result._timeline("b")
    ahead = result.ahead.query("shop == 'b' and alpha == 0.1")
    assert scene.bands[0].upper[-8:].tolist() == [
        table.query("shop == 'b'")["sales"].iloc[-1],
        *ahead["upper"],
    ]
    assert (scene.x[-7:] == ahead.index).all()
    assert result.plot(series="b").get_ylabel() == "sales, shop 'b'"
    assert result.plot(horizon=2).get_title(loc="left").endswith("2 steps ahead")
    for options, message in (
        ({"series": "z"}, "not among this result's series"),
        ({"horizon": 8}, "horizons"),
    ):
        with pytest.raises(ValueError, match=message):
            result.plot(**options)


DAYS = pd.Series(NOISE[:20], pd.date_range("2020", periods=20))
TWO = DAYS.to_frame("a").assign(b=1.0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, np.nan, np.nan]}, "y: column 0, row 1 is missing; nan_policy='omit'.*horizon="),
        ({"y": TWO.mask(NOISE[4] == TWO)}, "column 'a', row 4 .*is missing"),
        ({"y": [1, np.inf]}, "row 1 is infinite"),
        ({"y": []}, "no rows"),
        ({"y": {"shop": ["a", "b"], "sales": [1, 2]}}, "column 'shop' holds no numbers.*by="),
        ({"y": np.ones((2, 3)), "state": cs.forecast_intervals(TWO).state}, "3 columns, but the state"),
        ({"y": DAYS[::-1]}, "not in order of time"),
        ({"y": DAYS.set_axis(DAYS.index.date)[::-1]}, "not in order of time"),
        ({"y": pd.concat([DAYS, DAYS[-1:]]), "by": [1] * 21}, "row 20 .*repeats a time"),
        ({"y": TWO, "by": [1] * 20}, "one column of values"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": 10**7}, "GB of memory"),
        ({"bounds": (0, None)}, "outside bounds"),
        ({"bounds": (1, 0)}, "lower end must be below"),
        ({"bounds": 0}, r"one \(lower, upper\) pair"),
        ({"forecast": TWO}, "2 columns, but horizon=1"),
        ({"forecast": lambda history, horizon: [0, 0]}, r"must return 1 number\(s\)"),
        ({"forecast": NOISE[:19]}, "forecast has 19 value"),
        ({"forecast": DAYS[::-1]}, "another order"),
        ({"forecast": DAYS.mask(T[:20] == 9)}, "forecast: column 0, row 9 .*is missing"),
        ({"state": cs.forecast_intervals(DAYS)}, "an earlier forecast's .state"),
        ({"state": cs.forecast_intervals(DAYS).state, "horizon": 2}, "contradicts"),
        ({"state": cs.forecast_intervals(DAYS[:5]).state}, "starts at 2020-01-01.*has reached 2020-01-05"),
        ({"state": cs.forecast_intervals(TWO).state}, "several series.*by="),
        ({"y": TWO[9:], "state": cs.forecast_intervals(DAYS[:9]).state}, "follows one series"),
        ({"y": DAYS[9:], "state": cs.forecast_intervals(DAYS[:9], 0).state}, "give forecast in every call"),
    ],
)
def test_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        cs.forecast_intervals(**{"y": DAYS} | arguments)


@pytest.mark.parametrize("index", [DAYS.index.to_period(), DAYS.index.tz_localize("UTC"), DAYS.index.date])
def test_a_value_still_to_come_does_not_move_the_states_time(index):
    y = DAYS.set_axis(index)
    state = cs.from_record(cs.to_record(cs.forecast_intervals(y[:12].mask(T[:12] == 11)).state))
    assert cs.forecast_intervals(y[11:], state=state).summary.equals(cs.forecast_intervals(y).summary)
    with pytest.raises(ValueError, match="has reached 2020-01-11"):
        cs.forecast_intervals(y[10:], state=state)


WALK = pd.Series(NORMAL[:60].cumsum(), pd.date_range("2020", periods=60, unit="us"))


def test_dates_left_as_text_are_read():
    text = WALK.set_axis(WALK.index.strftime("%Y-%m-%d"))
    pd.testing.assert_frame_equal(cs.forecast_intervals(text).ahead, cs.forecast_intervals(WALK).ahead)
    later = cs.forecast_intervals(text[30:], state=cs.forecast_intervals(text[:30]).state)
    assert later.summary.equals(cs.forecast_intervals(WALK).summary)
    assert cs.forecast_intervals(text).intervals.index.equals(text.index)
    seasons = WALK[:9].set_axis([f"{year}-{year - 1999:02}" for year in range(2001, 2010)])
    assert cs.forecast_intervals(seasons).ahead.index.tolist() == [9]


@pytest.mark.parametrize("index", [WALK.index.strftime("%Y-%m-%d"), np.arange(1960, 2020)])
def test_newest_first_is_refused(index):
    for function in (cs.forecast_intervals, cs.drift_check):
        with pytest.raises(ValueError, match="not in order of time"):
            function(WALK.set_axis(index)[::-1])
        function(WALK.reset_index(drop=True)[::-1])


def test_the_middle_of_each_month_is_a_frequency():
    months = pd.date_range("2020", periods=62, freq="MS") + pd.Timedelta(days=14)
    assert cs.forecast_intervals(WALK.set_axis(months[:60]), horizon=2).ahead.index.equals(months[60:])


def test_forecasts_that_are_out_of_place():
    with pytest.raises(ValueError, match=r"has the date 2020-01-02.* where y has 2020-01-01"):
        cs.forecast_intervals(WALK[:-1], WALK.shift()[1:])
    columns = pd.DataFrame({f"h{h}": WALK.shift(h) for h in range(1, 13)})
    with pytest.raises(ValueError, match="in order of horizon"):
        cs.forecast_intervals(WALK, columns.sort_index(axis=1), horizon=12)
    with pytest.raises(ValueError, match="not the name 'h1'"):
        cs.forecast_intervals(columns, "h1")
    with pytest.warns(cs.ConfsetsWarning, match="not yet known 12 steps ahead"):
        cs.forecast_intervals(WALK, WALK.shift(), horizon=12)


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("index", [WALK.index, WALK.index.to_period(), 2000 + np.arange(60) / 12])
def test_skipped_periods_are_told_of(index, by):
    y = WALK.set_axis(index).to_frame("sales")
    y = y if by is None else pd.concat([y.assign(shop="a"), y.assign(shop="b")]).sort_index()
    early = y[y.index < index[30]]
    late = y[y.index >= index[40]]
    with pytest.warns(cs.ConfsetsWarning, match="skips from"):
        cs.forecast_intervals(pd.concat([early, late]), by=by)
    with pytest.warns(cs.ConfsetsWarning, match="skips from"):
        cs.forecast_intervals(late, by=by, state=cs.forecast_intervals(early, by=by).state)


@pytest.mark.filterwarnings("error")
def test_ordinary_calendars_and_lags_are_not_warned_of():
    trading = pd.bdate_range("2024-03-01", periods=62).drop(["2024-03-29", "2024-04-01"])
    hours = pd.date_range("2024", periods=60, freq="bh")
    for index in (trading, hours, pd.date_range("2024", periods=60, freq="ME")):
        y = WALK.set_axis(index)
        cs.forecast_intervals(y, y.shift(12), horizon=3)
    cs.forecast_intervals(y, y.shift().set_axis(pd.date_range("2024", periods=60, freq="MS")))
    days = WALK.set_axis(WALK.index.date)
    cs.forecast_intervals(days, days.shift())
    waiting = cs.forecast_intervals(WALK[:40].mask(T[:40] >= 30), nan_policy="omit")
    cs.forecast_intervals(WALK[40:], state=waiting.state)
