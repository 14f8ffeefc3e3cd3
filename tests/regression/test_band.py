"""Bands as users meet them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import confsets as cs
from tests.regression.data import covered, sample

METHODS = ["local", "marginal"]


@pytest.fixture(scope="module")
def frame():
    x, y = sample("branches", 400, 2)
    return pd.DataFrame({"dose": x[:, 0], "age": x[:, 1], "effect": y}, index=np.arange(400)[::-1] * 10)


@pytest.fixture(scope="module", params=METHODS)
def band(request, frame):
    return cs.prediction_band(frame[["dose", "age"]], frame["effect"], alpha=[0.1, 0.5], method=request.param)


def test_frames_keep_the_callers_index_and_names(band, frame):
    new = frame.iloc[[5, 5, 2], ::-1]
    pieces = band.predict(new)
    assert pieces.columns.tolist() == ["row", "alpha", "component", "lower", "upper"]
    assert pieces.index.equals(new.index[pieces["row"]])
    bare = cs.prediction_band(
        frame.values[:, :2], frame.values[:, 2], alpha=[0.1, 0.5], method=band.summary["method"][0]
    )
    np.testing.assert_array_equal(pieces, bare.predict(frame.values[[5, 5, 2], :2]))
    for answer in (band.contains(new, new["effect"], 0.1), band.pvalues(new, new["effect"]), band.cell(new)):
        assert answer.index.equals(new.index)
    pd.testing.assert_frame_equal(band.pilot, frame.loc[band.pilot.index])
    assert band.cells.columns[1:5].tolist() == ["dose_lower", "dose_upper", "age_lower", "age_upper"]
    assert band.cells["n"].tolist() == np.bincount(band.cell(frame)).tolist()


def test_summary_describes_the_band_at_the_data(band, frame):
    pieces, summary = band.predict(frame), band.summary
    lengths = (pieces["upper"] - pieces["lower"]).groupby(pieces["alpha"].to_numpy()).sum() / 400
    np.testing.assert_allclose(summary["length"], lengths)
    assert summary["components"].tolist() == (pieces.groupby("alpha")["component"].max() + 1).tolist()
    assert (summary["n_ranked"] == 400 - len(band.pilot)).all()
    assert "alpha = 0.5 covers at least 50%" in repr(band)


def test_levels_are_nested(band, frame):
    y = frame["effect"].to_numpy()[::-1]
    wide, narrow = (covered(part, y) for _, part in band.predict(frame).groupby("alpha"))
    assert (wide >= narrow).all() and wide.sum() > narrow.sum() > 0
    with pytest.raises(ValueError, match="several levels"):
        band.contains(frame, y)


def test_pickling_and_editing_change_nothing(band, frame):
    before = band.predict(frame[:9])
    for edited in (band.cells, band.pilot, band.summary, band.predict(frame[:9])):
        edited.iloc[:, 1] = 0
    for copy in (band, pickle.loads(pickle.dumps(band))):
        pd.testing.assert_frame_equal(copy.predict(frame[:9]), before)


def test_no_new_rows(band, frame):
    assert band.predict(frame[:0]).shape == (0, 5)
    assert band.contains(frame[:0], [], 0.1).empty and band.cell(frame[:0]).empty


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kind", "n", "d"), [("branches", 20, 1), ("branches", 400, 2), ("counts", 400, 1)])
@pytest.mark.parametrize(("unit", "origin"), [(0.001, 0), (7.0, 1e4), (1e-300, 0), (1e300, 0)])
def test_units_and_origin_do_not_matter(method, kind, n, d, unit, origin):
    x, y = sample(kind, n, d)
    moved = x * [unit, 3.0][:d] + origin
    expected = cs.prediction_band(x, y, method=method).predict(x[:15])
    found = cs.prediction_band(moved, y * unit + origin, method=method).predict(moved[:15])
    ends = ["lower", "upper"]
    np.testing.assert_allclose((found[ends] - origin) / unit, expected[ends], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kind", "n", "d"), [("branches", 41, 2), ("branches", 700, 1), ("counts", 400, 2)])
@pytest.mark.parametrize("trend", [True, False])
def test_the_way_an_axis_runs_does_not_matter(method, kind, n, d, trend):
    x, y = sample(kind, n + 50, d)
    expected, *others = (
        cs.prediction_band(a * x[:n], b * y[:n], method=method, trend=trend).pvalues(a * x[n:], b * y[n:])
        for a, b in [(1, 1), (-1, 1), (1, -1)]
    )
    assert all(found.equals(expected) for found in others)


@pytest.mark.parametrize("method", METHODS)
def test_a_zero_inflated_response_gets_zero_and_one_interval(method):
    x, y = sample("zeros", 6000)
    pieces = cs.prediction_band(x, y, method=method, alpha=[0.1, 0.3]).predict(x[:200])
    wide, narrow = (part for _, part in pieces.groupby("alpha"))
    assert (narrow[["component", "lower", "upper"]] == 0).all(axis=None)
    assert covered(wide, np.zeros(200)).all() and len(wide) < 2.3 * 200
    # The shortest interval that holds half of a standard lognormal is 0.93 long.
    assert (wide["upper"] - wide["lower"]).sum() / 200 < 1.25 * 0.93


def test_an_atom_is_only_in_the_cells_that_have_it_and_shows_in_the_plot():
    band = cs.prediction_band(*sample("censored", 3000))
    assert band.predict([-0.95])[["lower", "upper"]].to_numpy().tolist() == [[0, 0]]
    assert band.contains([-0.95, 0.95], [3, 3]).tolist() == [False, True]
    assert band.plot().patches[0].get_path().contains_point((-0.95, 0.001))


@pytest.mark.parametrize("method", METHODS)
def test_too_few_rows(method):
    x, y = sample("branches", 19)
    with pytest.warns(cs.SmallSampleWarning, match="at least 19 rows"):
        band = cs.prediction_band(x[:18], y[:18], alpha=[0.05, 0.2], method=method)
    assert band.predict([0]).iloc[0].tolist() == [0, 0.05, 0, -np.inf, np.inf]
    assert np.isfinite(band.summary["length"]).tolist() == [False, True]
    assert band.contains([0], [1e9], 0.05).item() and "unbounded" in repr(band)
    with warnings.catch_warnings(action="error"):
        assert cs.prediction_band(x, y, alpha=0.05, method=method).summary["length"].item() < np.inf
    with pytest.warns(cs.SmallSampleWarning):
        assert cs.prediction_band([1], [2], method=method).summary["length"].item() == np.inf


def test_cells_leave_enough_rows_for_the_smallest_level():
    x, y = sample("branches", 1500)
    with warnings.catch_warnings(action="error"):
        assert cs.prediction_band(x, y, alpha=0.01, cells=50).cells["n_ranked"].min() >= 99
    assert len(cs.prediction_band(x, y, cells=9).cells) == 9


def test_cells_follow_the_covariate_that_matters_and_keep_ties_together():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=2000), rng.random(2000) < 0.3])
    skewed = np.where(x[:, 1], 1, -1) * rng.exponential(size=2000)  # which no middle or scale can undo
    band = cs.prediction_band(x, skewed, cells=2)
    assert (band.cell(x) == x[:, 1]).all()


def test_x_far_outside_the_data():
    x, y = sample("branches", 400)
    far = [-1e300, -50, 50, 1e300]
    local = cs.prediction_band(x, y)
    assert local.cell(far).tolist() == [0, 0, *[len(local.cells) - 1] * 2]
    assert np.isfinite(local.predict(far)).all(axis=None)
    marginal = cs.prediction_band(x, y, method="marginal")
    assert marginal.predict(far)["component"].tolist() == [-1] * 4
    assert not marginal.contains(far, [0] * 4).any() and not local.contains([0, 0], [1e308, -1e308]).any()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_trend_finds_curves_and_interactions_despite_outliers(d):
    rng = np.random.default_rng(d)
    x = rng.uniform(-1, 1, (3000, d))
    y = 50 * x[:, 0] + 3 * np.sin(4 * x[:, -1]) + 4 * x[:, 0] * x[:, -1] + 0.1 * rng.normal(size=3000)
    y[::100] = 1e6
    assert cs.prediction_band(x, y).summary["length"].item() < 1.25 * 0.34


@pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [10, 25, 300])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_constant_columns(method, n, value):
    x, y = sample("branches", n)
    flat = cs.prediction_band(x, np.full(n, value), method=method, alpha=0.3)
    assert (
        flat.contains(x, np.full(n, value))[~np.isin(range(n), flat.pilot.index)].mean() >= 0.7
        and not flat.contains(x[:1], [value + 0.01]).item()
    )
    assert (
        covered(flat.predict(x[:9]), np.full(9, value)).mean() > 0.5 and flat.summary["length"].item() < 1e-9
    )
    blind = cs.prediction_band(np.full(n, value), y, method=method, alpha=0.3)
    assert (
        covered(blind.predict(np.full(9, value)), y[:9] + 0.1) == blind.contains([value] * 9, y[:9] + 0.1)
    ).all()


def test_data_as_people_hold_it():
    x, y = sample("counts", 120, 2)
    x[:, 1] = x[:, 1] > 0
    expected = cs.prediction_band(x, y).predict(x[:5]).to_numpy()
    table = pd.DataFrame({"a": x[:, 0].astype(int), "b": x[:, 1].astype(bool)})
    held = [x.tolist(), np.asfortranarray(x, np.float32), table.convert_dtypes(), pl.from_pandas(table)]
    for covariates in held:
        band = cs.prediction_band(covariates, pd.Series(y.astype(int), index=[7] * 120))
        np.testing.assert_array_equal(band.predict(covariates[:5]), expected)


def test_rng_moves_the_pilot_and_none_repeats():
    x, y = sample("branches", 100)
    pilots = [cs.prediction_band(x, y, rng=rng).pilot.index.tolist() for rng in (None, None, 1, 1)]
    assert pilots[0] == pilots[1] != pilots[2] == pilots[3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones((20, 4))}, "at most 3"),
        ({"x": []}, "x has no rows"),
        ({"y": range(19)}, "y has 19 value.* x has 20"),
        ({"y": np.ones((20, 2))}, "y must be one column"),
        ({"y": [1, 2, np.nan, *range(17)]}, "y: .*row 2 is missing"),
        ({"x": pd.DataFrame({"dose": ["1,5"] * 20})}, "column 'dose'.*text"),
        ({"alpha": 90}, "percentage"),
        ({"method": "both"}, "method must be one of"),
        ({"cells": 0}, "cells must be"),
        ({"cells": 2, "method": "marginal"}, "'local' only"),
        ({"trend": "yes"}, "trend must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        cs.prediction_band(**{"x": range(20), "y": range(20)} | change)


def test_bad_questions(band, frame):
    with pytest.raises(ValueError, match="x_new lacks the data's column 'age'"):
        band.predict(frame[["dose"]])
    with pytest.raises(ValueError, match=r"y_new has 1 value.* x_new has 400"):
        band.pvalues(frame, [1])
    with pytest.raises(ValueError, match="along must be one of"):
        band.plot(along="height")


def test_the_plot_fills_what_the_band_holds(band, frame):
    ax = band.plot(along="age")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "effect")
    assert [patch.get_label() for patch in ax.patches] == ["90% band", "50% band"]
    points = np.random.default_rng(0).uniform([-0.9, -6], [0.9, 6], (400, 2))
    new = pd.DataFrame({"dose": np.sort(frame["dose"])[200], "age": points[:, 0]})
    for patch, alpha in zip(ax.patches, (0.1, 0.5), strict=True):
        assert (
            patch.get_path().contains_points(points) == band.contains(new, points[:, 1], alpha)
        ).mean() > 0.98


def test_an_unbounded_band_is_drawn_to_the_edges():
    with pytest.warns(cs.SmallSampleWarning):
        ax = cs.prediction_band([1, 2, 3], [1, 4, 9]).plot()
    assert tuple(ax.patches[0].get_path().get_extents().intervaly) == ax.get_ylim()


def test_the_width_follows_the_noise_within_a_cell():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 5000)
    bands = (cs.prediction_band(x, np.exp(x) * rng.normal(size=5000), cells=1) for _ in range(4))
    lengths = [np.diff(band.predict([0.2, 1, 1.8])[["lower", "upper"]])[:, 0] for band in bands]
    np.testing.assert_allclose(np.mean(lengths, axis=0), 3.29 * np.exp([0.2, 1, 1.8]), rtol=0.15)


def test_the_band_does_not_pinch_around_a_lone_pilot_row():
    from statsmodels.datasets import engel

    households = engel.load_pandas().data
    bands = (cs.prediction_band(households["income"], households["foodexp"], rng=rng) for rng in range(12))
    knowing = [band for band in bands if households["income"].idxmax() in band.pilot.index]
    assert knowing
    for band in knowing:
        pieces = band.predict([1000, households["income"].max()])
        typical, richest = np.bincount(pieces["row"], pieces["upper"] - pieces["lower"])
        assert richest > typical


def test_zeros_read_with_noise_do_not_shred_the_band():
    x, y = sample("zeros", 20_000)
    noisy = y + 1e-3 * np.random.default_rng(0).normal(size=len(y))
    assert len(cs.prediction_band(x, noisy).predict(x[:500])) < 10 * 500


def test_a_sharp_edge_does_not_shred_the_band():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, 2000))
    summary = pd.concat(cs.prediction_band(own, 3 * own + rng.exponential(size=2000)).summary for own in x)
    assert summary["components"].mean() < 4 and summary["length"].mean() < 1.2 * np.log(10)


def test_coded_values_do_not_flatten_the_plot():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=300)
    y = 10 * x + rng.normal(size=300)
    x[0], y[1] = -9999, -9999
    ax = cs.prediction_band(x, y).plot()
    assert -0.2 < ax.get_xlim()[0] < x[1:].min() and -10 < ax.get_ylim()[0] < y[2:].min()
    assert "2 rows beyond the axes" in ax.get_legend_handles_labels()[1]


def test_a_constant_response_is_not_plotted_at_the_scale_of_round_off():
    assert np.ptp(cs.prediction_band(np.arange(50), np.full(50, 0.1)).plot().get_ylim()) > 1e-3


@pytest.mark.parametrize(("n", "alpha"), [(60, 0.5), (60, 0.8), (1000, 0.8)])
@pytest.mark.parametrize("crowded", [0, 0.4])
def test_a_marginal_band_keeps_its_narrow_pieces(n, alpha, crowded):
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, n + 300)) * np.where(rng.random(n + 300) < crowded, 0.001, 1)
    band = cs.prediction_band(x[:n], y[:n], method="marginal", alpha=alpha)
    pieces = band.predict(x[n:])
    held = (pieces.lower <= y[n:][pieces.row]) & (y[n:][pieces.row] <= pieces.upper)
    assert held.any()
    np.testing.assert_array_equal(np.bincount(pieces.row, held) > 0, band.contains(x[n:], y[n:]))


@pytest.mark.parametrize("method", ["local", "marginal"])
def test_shuffling_the_rows_changes_nothing(method):
    x, y = sample("branches", 1200)
    order = np.random.default_rng(0).permutation(1200)
    band = cs.prediction_band(x, y, method=method)
    shuffled = cs.prediction_band(x[order], y[order], method=method)
    pd.testing.assert_frame_equal(band.summary, shuffled.summary)
    pd.testing.assert_series_equal(band.pvalues(x[:50], y[50:100]), shuffled.pvalues(x[:50], y[50:100]))


def test_incomplete_rows_are_left_out_and_get_missing_answers():
    x, y = sample("branches", 300)
    holed = pd.DataFrame({"a": np.append(x, [np.nan, 1])})
    band = cs.prediction_band(holed, np.append(y, [1, np.nan]), alpha=[0.1, 0.5], nan_policy="omit")
    clean = cs.prediction_band(x, y, alpha=[0.1, 0.5])
    assert "2 incomplete rows left out" in repr(band)
    new = pd.DataFrame({"a": [np.nan, 0.5]}, index=["gap", "whole"])
    pieces = band.predict(new)
    assert pieces.loc["gap", "lower"].isna().tolist() == [True, True]
    np.testing.assert_allclose(pieces.loc["whole", "lower"], clean.predict([0.5])["lower"])
    assert band.pvalues(new, [0, 0])["whole"] == clean.pvalues([0.5], [0]).item()
    assert band.contains(new, [0, np.nan], 0.1).isna().all()
    assert band.cell(new).isna().tolist() == [True, False]
    assert cs.coverage_check(band, new, [0, 0])["n"].tolist() == [1, 1]


def test_a_band_says_why_it_keeps_its_rows(band):
    with pytest.raises(ValueError, match="kernel at each of its rows"):
        cs.without_rows(band)
