"""The default forecast of a series with seasons."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from confsets.series.forecast import tracking
from confsets.series.forecast.constants import Constants
from tests.series.test_forecast import ENDS, lengths

T = np.arange(156)
MONTHS = pd.date_range("1990", periods=len(T), freq="MS")
NOISE = np.random.default_rng(2).normal(size=len(T))
WAVE = np.sin(T * np.pi / 6)
GROWING = (100 + 3 * T) * (1 + 0.25 * WAVE)
ADDING = T / 2 - 40 + 15 * WAVE


def naive_forecasts(y, seasons, units, plain_next, plain):
    """(rows, horizons): the methods page's average, by matrices, for quarters with no far value."""
    c = Constants()
    move = np.eye(6)
    move[0, 1] = 1
    reads = np.hstack([np.ones((4, 1)), np.zeros((4, 1)), np.eye(4)])
    made = []
    models = zip(c.level_variances, c.slope_variances, c.effect_variances, strict=True)
    for variances, first_effect in zip(models, c.first_effect_variances, strict=True):
        for logs in (False, True):
            z = np.log(y) if logs else y
            mean = np.append(z[1], np.zeros(5))
            covariance = np.diag([1e6, c.first_slope_variance] + [first_effect] * 4)
            made.append(np.zeros((len(y), 6)))
            for t in range(1, len(y)):
                read = reads[seasons[t]]
                gain = covariance @ read / (read @ covariance @ read + 1)
                mean = made[-1][t] = move @ (mean + gain * (z[t] - read @ mean))
                covariance = move @ (covariance - np.outer(gain, read @ covariance)) @ move.T
                covariance += np.diag([*variances[:2]] + [variances[2] / 4] * 4)
    means = np.array(made)

    expected = plain.copy()
    losses = np.zeros(7)
    for n, t in enumerate(range(5, len(y) - plain.shape[1]), 1):
        models = means[:, t - 1] @ reads[seasons[t]]
        models[1::2] = np.exp(models[1::2])
        losses += max(0.05, 1 / n) * (
            ((y[t] - np.append(models, plain_next[t - 1])) / units[t]) ** 2 - losses
        )
        weights = np.array([1] * 6 + [3]) * losses ** (-0.2 * min(n, 40))
        added = np.average(means[0::2, t], axis=0, weights=weights[0:6:2])
        logged = np.average(means[1::2, t], axis=0, weights=weights[1:6:2])
        for at in range(plain.shape[1]):
            row = t + at + 1
            trend = at * logged[1]
            parts = [
                added @ reads[seasons[row]] + at * added[1],
                np.exp(logged @ reads[seasons[row]]) * (1 + trend if trend > 0 else np.exp(trend)),
                plain[row, at],
            ]
            expected[row, at] = np.average(
                parts, weights=[weights[0:6:2].sum(), weights[1:6:2].sum(), weights[6]]
            )
    return expected


def test_against_the_matrices(monkeypatch):
    y = (50 + T[:70] / 5) * (1 + 0.04 * (T[:70] % 4)) + NOISE[:70]
    kernel = tracking.averaged_forecasts
    calls = []

    def watched(**given):
        calls.append((given, kernel(**given)))
        return calls[-1][1]

    monkeypatch.setattr(tracking, "averaged_forecasts", watched)
    cs.forecast_intervals(pd.Series(y, 2000 + T[:70] / 4), horizon=3)
    given, found = calls[0]
    expected = naive_forecasts(y, T % 4, given["units"], given["plain_next"], given["plain"])
    np.testing.assert_allclose(found[:-3], expected[:-3], rtol=1e-8)


@pytest.mark.parametrize(
    ("mean", "spread", "within"), [(GROWING, 0.01 * GROWING, 4), (ADDING, np.ones(len(T)), 2)]
)
def test_a_season_is_followed_whether_it_grows_or_not(mean, spread, within):
    """The growing season swings by 25 spreads, and the other by 15. A straight trend bends as logarithms."""
    y = pd.Series(mean + spread * NOISE, MONTHS)
    ahead = cs.forecast_intervals(y[:144], horizon=12).ahead
    assert (np.abs(ahead["forecast"] - mean[144:]) < within * spread[144:]).all()
    assert lengths(ahead).mean() < 0.4 * np.ptp(mean[144:])


HOURS = pd.date_range("2024", periods=144, freq="h")


@pytest.mark.parametrize(
    ("mean", "horizon"),
    [(50.0 * HOURS.hour.isin(range(9, 18)), 24), (90.0 * (HOURS.hour == 14), 24), (10.0 * HOURS.hour, 1)],
)
def test_a_sharp_season_is_learnt_in_a_few_cycles(mean, horizon):
    """Office hours, a daily peak, and a total that starts again at midnight."""
    y = pd.Series(100 + mean + NOISE[:144], HOURS)
    ahead = cs.forecast_intervals(y[:120], horizon=horizon).ahead
    np.testing.assert_allclose(ahead["forecast"], 100 + mean[120 : 120 + horizon], atol=4)


@pytest.mark.parametrize("row", [2, 8, 100])
def test_a_wild_value_does_not_reach_the_forecast(row):
    y = pd.Series(np.where(row == T, 9999, ADDING + NOISE), MONTHS)
    ahead = cs.forecast_intervals(y[:144], horizon=12).ahead
    assert np.abs(ahead["forecast"] - ADDING[144:]).max() < 30


def test_dates_cost_a_walk_little():
    walks = pd.DataFrame(100 + np.random.default_rng(0).normal(size=(400, 30)).cumsum(axis=0))
    plain = cs.forecast_intervals(walks, horizon=12).summary
    dated = cs.forecast_intervals(walks.set_axis(pd.date_range("2020", periods=400)), horizon=12).summary
    assert dated["length"].mean() < 1.05 * plain["length"].mean() and dated["miss_rate"].mean() < 0.11


def test_working_days_keep_their_seasons_over_weekends():
    days = pd.bdate_range("2024", periods=len(T))
    mean = 50 + 20 * (days.day_of_week == 0)
    ahead = cs.forecast_intervals(pd.Series(mean + NOISE, days)[:146], horizon=10).ahead
    np.testing.assert_allclose(ahead["forecast"], mean[146:], atol=1.5)


def test_cuts_saving_and_units_change_nothing():
    y = pd.Series(GROWING + NOISE, MONTHS).mask(np.isin(T, [30, 31]))
    whole = cs.forecast_intervals(y, horizon=12, nan_policy="omit")
    state = None
    for a, b in pairwise([0, 1, 2, 13, 31, 100, len(T)]):
        part = cs.forecast_intervals(y[a:b], horizon=12, nan_policy="omit", state=state)
        state = cs.from_record(cs.to_record(part.state))
    np.testing.assert_array_equal(part.ahead[ENDS], whole.ahead[ENDS])
    scaled = cs.forecast_intervals(y / 1e6, horizon=12, nan_policy="omit")
    np.testing.assert_allclose(scaled.ahead[ENDS] * 1e6, whole.ahead[ENDS], rtol=1e-6)


@pytest.mark.parametrize("index", [MONTHS, 1990 + T / 12])
def test_another_frequency_does_not_continue_a_state_in_silence(index):
    y = pd.Series(NOISE, index)
    for early, late in ((y[:60], y[60::3]), (y[:60:3], y[60:])):
        with pytest.warns(cs.ConfsetsWarning) as warned:
            cs.forecast_intervals(late, state=cs.forecast_intervals(early).state)
        assert "another frequency" in str(warned[0].message)


def test_periods_of_another_length_are_refused():
    y = pd.Series(NOISE, MONTHS)
    with pytest.raises(ValueError, match="another frequency"):
        cs.forecast_intervals(y[60:61].to_period("Q"), state=cs.forecast_intervals(y[:60].to_period()).state)


def test_a_column_of_years_is_no_series():
    wide = pd.DataFrame({"Year": 1980 + T[:40], "a": NOISE[:40], "b": NOISE[40:80]})
    indexed = wide.astype(float).set_index("Year")
    assert cs.forecast_intervals(wide, horizon=2).ahead.index.tolist() == [2020, 2021] * 2
    assert cs.forecast_intervals(wide).ahead.equals(cs.forecast_intervals(indexed).ahead)
    given = cs.forecast_intervals(wide, wide.assign(a=0.0, b=0.0))
    assert given.summary.equals(cs.forecast_intervals(indexed, 0).summary)
    later = cs.forecast_intervals(wide[39:], state=cs.forecast_intervals(wide[:39]).state)
    assert later.summary.equals(cs.forecast_intervals(wide).summary)
    for table in (wide.assign(Year=1980 + T[:40] // 12), wide[::-1], wide.set_axis(MONTHS[:40])):
        with pytest.raises(ValueError, match="'Year' holds years"):
            cs.forecast_intervals(table)
