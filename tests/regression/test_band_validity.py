"""Bands against their twins, and their guarantee counted exactly."""

import numpy as np
import pytest

import confsets as cs
from confsets.conformal import split
from confsets.regression.band import fitting
from tests import naive_points, naive_regression
from tests.regression.data import KINDS, covered, fix_pilot, sample, swaps

pytestmark = pytest.mark.filterwarnings("ignore::confsets.ConfsetsWarning")


def residuals_from(band, x, y):
    middle, scale = band._fit.trend(x)
    return (y - middle) / scale


def ranked_mask(band, n):
    return ~np.isin(np.arange(n), band.pilot.index)


@pytest.mark.parametrize("kind", ["branches", "counts", "heavy", "far"])
@pytest.mark.parametrize(("d", "trend"), [(1, False), (1, True), (2, True), (3, False)])
def test_local_pvalues_equal_the_twin(kind, d, trend):
    x, y = sample(kind, 515, d)
    band = cs.prediction_band(x[:500], y[:500], trend=trend)
    cells = band.cells
    boxes = np.stack([cells.filter(like="_lower"), cells.filter(like="_upper")], axis=1)
    residuals = residuals_from(band, x, y) if trend else y
    known = (x[:500], residuals[:500], ranked_mask(band, 500), boxes, cells["bandwidth"])
    expected = [naive_regression.local_p(*known, x[at], residuals[at]) for at in range(495, 515)]
    assert len(cells) > 1
    assert band.pvalues(x[495:], y[495:]).tolist() == expected


@pytest.mark.parametrize("kind", ["branches", "counts", "heavy"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_marginal_pvalues_equal_the_twin(kind, d):
    x, y = sample(kind, 165, d)
    band = cs.prediction_band(x[:150], y[:150], method="marginal")
    rows = np.column_stack([x, residuals_from(band, x, y)])
    known = (rows[:150], ranked_mask(band, 150), band._fit.sets[0].tuned)
    expected = [naive_regression.density_p(*known, row) for row in rows[145:]]
    assert band.pvalues(x[145:], y[145:]).tolist() == expected


@pytest.mark.parametrize("method", ["local", "marginal"])
def test_rows_at_an_atom_are_ranked_as_the_most_ordinary(method):
    x, y = sample("zeros", 340)
    band = cs.prediction_band(x[:300], y[:300], method=method, cells=1 if method == "local" else None)
    rows = np.column_stack([x, residuals_from(band, x, y)])[:, int(method == "local") :]
    ranked, other = ranked_mask(band, 300), y[:300] != 0
    known = (rows[:300][other], ranked[other], band._fit.sets[0].tuned)
    share = (ranked[other].sum() + 1) / (ranked.sum() + 1)
    expected = [
        share * naive_regression.density_p(*known, rows[at]) if y[at] else 1 for at in range(300, 340)
    ]
    np.testing.assert_allclose(band.pvalues(x[300:], y[300:]), expected)


def test_a_large_marginal_band_ranks_the_pilots_density(monkeypatch):
    monkeypatch.setattr(fitting, "ALL_ROWS", 400)
    monkeypatch.setattr(fitting, "MASS_ROWS", 200)
    x, y = sample("branches", 700, 3)
    band = cs.prediction_band(x[:500], y[:500], method="marginal")
    rows = np.column_stack([x, residuals_from(band, x, y)]) / band._fit.sets[0].tuned
    density = np.exp(-((rows[:, None] - rows[band.pilot.index]) ** 2).sum(axis=2) / 2).sum(axis=1)
    ranked = density[:500][ranked_mask(band, 500)]
    expected = ((ranked <= density[500:, None]).sum(axis=1) + 1) / (len(ranked) + 1)
    np.testing.assert_allclose(band.pvalues(x[500:], y[500:]), expected)
    assert (covered(band.predict(x[500:]), y[500:]) == (expected > 0.1)).all()


@pytest.mark.parametrize("method", ["local", "marginal"])
def test_with_no_rows_to_spare_the_bandwidth_is_the_augmented_samples(method):
    x, y = sample("branches", 22)
    band = cs.prediction_band(x[:12], y[:12], method=method)
    rows = y[:, None] if method == "local" else np.column_stack([x, y])
    expected = [sum(naive_points.likelihood_counts(rows[:12], row)) / 13 for row in rows[12:]]
    assert band.pilot.empty
    assert band.pvalues(x[12:], y[12:]).tolist() == expected


@pytest.mark.parametrize(
    ("method", "kind", "n", "d"),
    [("local", kind, n, 1) for kind in KINDS for n in (9, 24, 50)]
    + [("marginal", kind, 24, 1) for kind in KINDS]
    + [("local", "branches", 160, 2), ("local", "counts", 160, 1), ("marginal", "branches", 40, 2)]
    + [("local", "censored", 160, 1), ("local", "zeros", 160, 1), ("marginal", "censored", 70, 1)],
)
def test_each_ranked_row_held_out_in_turn(monkeypatch, method, kind, n, d):
    fix_pilot(monkeypatch, split)
    x, y = sample(kind, n + 1, d)
    options = {"method": method, "alpha": [0.1, 0.3]} | ({"cells": 3} if n > 100 else {})
    first = cs.prediction_band(x[:n], y[:n], **options)
    cells, inside = [], []
    for known, held in swaps(n, first.pilot.index):
        band = cs.prediction_band(x[known], y[known], **options)
        cells.append(band.cell(x[held]).item())
        inside.append([band.contains(x[held], y[held], alpha).item() for alpha in (0.1, 0.3)])
    assert len(set(cells)) > (n > 100)
    for tenths, missed in zip((1, 3), ~np.transpose(inside), strict=True):
        misses, allowed = np.bincount(cells, missed), tenths * np.bincount(cells) // 10
        assert (misses <= allowed).all()
        if kind == "branches":  # with no ties, a band any wider than the rank allows is a fault too
            assert (misses == allowed).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["local", "marginal"])
@pytest.mark.parametrize(("n", "d"), [(11, 1), (30, 2), (400, 1), (400, 3)])
def test_predict_agrees_with_the_exact_rule(kind, method, n, d):
    x, y = sample(kind, n + 150, d)
    band = cs.prediction_band(x[:n], y[:n], method=method)
    asked = slice(n - 5, n + (15 if n < 20 else 150))
    pieces = band.predict(x[asked])
    for responses in (y[asked], y[asked][::-1]):
        assert (covered(pieces, responses) == band.contains(x[asked], responses)).all()
    assert (pieces.groupby("row")["upper"].shift() < pieces["lower"])[pieces["component"] > 0].all()


@pytest.mark.parametrize(("method", "d"), [("local", 1), ("marginal", 1), ("marginal", 2)])
def test_no_piece_or_gap_is_missed_and_ends_are_sharp(method, d):
    x, y = sample("branches", 600, d)
    band = cs.prediction_band(x, y, method=method, alpha=0.2)
    lines, responses = x[:40].repeat(1500, axis=0), np.tile(np.linspace(-9, 9, 1500), 40)
    pieces = band.predict(x[:40]).query("component >= 0")
    inside = np.zeros((40, 1500), bool)
    for row, lower, upper in pieces[["row", "lower", "upper"]].itertuples(index=False):
        inside[row] |= (lower <= responses[:1500]) & (responses[:1500] <= upper)
    assert pieces["component"].max() >= 1
    assert (inside.ravel() == band.contains(lines, responses)).all()
    for end, inwards in (("lower", 1e-6), ("upper", -1e-6)):
        assert band.contains(x[pieces["row"]], pieces[end] + inwards).all()
        assert not band.contains(x[pieces["row"]], pieces[end] - inwards).any()


def test_many_marginal_slices_equal_those_searched_one_batch_at_a_time():
    band = cs.prediction_band(*sample("branches", 500), method="marginal")
    new = np.random.default_rng(1).uniform(-1.5, 1.5, 20_000)
    many, few = band.predict(new).query("row < 2000"), band.predict(new[:2000])
    assert many["component"].tolist() == few["component"].tolist()
    assert set(few["component"]) >= {-1, 0, 1}
    tolerance = 1e-3 * band.cells["bandwidth"].item()
    np.testing.assert_allclose(many[["lower", "upper"]], few[["lower", "upper"]], rtol=0, atol=tolerance)


@pytest.mark.parametrize("method", ["local", "marginal"])
@pytest.mark.parametrize("trend", [True, False])
@pytest.mark.parametrize("values", [1, 2, 4])
@pytest.mark.parametrize("n", [12, 60, 400])
def test_a_response_that_ties_with_the_threshold_is_in_the_pieces(method, trend, values, n):
    rng = np.random.default_rng(n)
    x = rng.integers(values, size=n) + 1.0
    y = x + 1 + 9 * (rng.random(n) < 0.1 * (values - 1))
    band = cs.prediction_band(x, y, method=method, trend=trend, alpha=[0.1, 0.3, 0.5])
    for alpha, pieces in band.predict(x).groupby("alpha"):
        assert (covered(pieces, y) == band.contains(x, y, alpha)).all()
