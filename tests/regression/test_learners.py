"""The built-in models of the centre and the scale."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import confsets as cs
from confsets.core.features import MOST_INDICATORS
from confsets.regression.model.additive import Axis, fit_additive
from confsets.regression.model.centre import fit_centre
from confsets.regression.model.folds import folds_of
from confsets.regression.model.ridge import held_out_fits, robust_ridge
from confsets.regression.model.scale import fit_log_scale
from confsets.regression.model.weighing import best_share, share_earned


def centre_of(X, y, flexible=True):
    return fit_centre(X, y, np.arange(len(y)), flexible, 0)


def scale_of(X, y):
    """The centre, and a function that gives the log scale at new rows."""
    centre, held_out = centre_of(X, y)
    sizes = np.abs(y - held_out)
    sizes /= np.quantile(sizes, 0.68)
    model = fit_log_scale(np.column_stack([X, held_out]), X.shape[1], sizes, np.arange(len(y)), 0)[0]
    return centre, model, lambda new: model.predict(np.column_stack([new, centre.predict(new)]))


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("coded", [1, 20])
def test_a_code_does_not_flatten_its_column(flexible, coded):
    rng = np.random.default_rng(coded)
    X = rng.normal(size=(450, 1))
    y = 2 * X[:, 0] + rng.normal(size=450)
    X[:coded] = -9999
    new = np.linspace(-2, 2, 20)
    model = centre_of(X, y, flexible)[0]
    assert root_mean_square(model.predict(new[:, None]) - 2 * new) < 0.25
    assert abs(model.predict(np.array([[-9999.0]]))[0]) < 5


def test_a_long_tail_that_follows_the_line_is_no_code():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (450, 1))
    model = centre_of(X, 2 * X[:, 0] + rng.normal(size=450), flexible=False)[0]
    assert model.predict(np.array([[500.0]]))[0] == pytest.approx(1000, rel=0.01)


@pytest.fixture(scope="module")
def timestamps():
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 3e7, 800)
    X = pd.DataFrame({"start": start, "flat": 1.0, "end": start + rng.uniform(0, 3600, 800)})
    return X, (X["end"] - X["start"]) / 200 + rng.normal(size=800)


@pytest.mark.parametrize("model", ["lasso", "auto"])
def test_the_difference_of_two_timestamps_is_found(timestamps, model):
    result = cs.prediction_intervals(*timestamps, model=model)
    assert result.summary["length"].item() == pytest.approx(3.29, rel=0.15)


def test_coefficients_are_those_of_the_given_columns(timestamps):
    X, y = timestamps
    result = cs.prediction_intervals(X, y, model="lasso")
    intercept, *slopes = result.coefficients["coefficient"]
    np.testing.assert_allclose(slopes, [-0.005, 0, 0.005], rtol=0.05)
    np.testing.assert_allclose(intercept + X @ slopes, result.predict(X)["fit"], atol=1e-5)


def test_the_scale_is_level_beyond_the_data():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 500)
    log_scale = scale_of(x[:, None], x**2 + np.exp(-x / 4) * rng.normal(size=500))[2]
    near, edge, *far = log_scale(np.array([[2.0], [10], [20], [100], [1e300]]))
    assert near > edge + 1
    assert far == [edge] * 3


def test_each_category_gets_smooth_curves_of_its_own():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(0, 3, 2000), rng.integers(2, size=2000)])
    grid = np.column_stack([np.tile(np.linspace(0.1, 2.9, 100), 2), np.repeat([0, 1], 100)])

    def mean(X):
        return np.sin(X[:, 0] * (1 + X[:, 1]))

    def log_spread(X):
        return X[:, 0] * (X[:, 1] - 0.5) - 2

    centre, scale, log_scale = scale_of(X, mean(X) + np.exp(log_spread(X)) * rng.normal(size=2000))
    assert centre.name == scale.name == "smooth curves"
    assert root_mean_square(centre.predict(grid) - mean(grid)) < 0.04
    assert np.std(log_scale(grid) - log_spread(grid)) < 0.12


def test_a_step_still_gets_trees():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1000, 1))
    step = 30 * (x[:, 0] > 0.5)
    y = step + rng.normal(size=1000)
    model = centre_of(x, y)[0]
    curve = fit_additive(x, y, np.arange(1000))[0]
    assert model.name == "boosted trees"
    assert np.abs(model.predict(x) - step).mean() < np.abs(curve.predict(x) - step).mean()


def test_a_row_more_or_less_hardly_moves_the_curves():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(240, 1))
    y = np.exp(-X[:, 0]) + 0.1 * rng.normal(size=240)
    fits = centre_of(X, y)[0].predict(X)
    for row in range(0, 240, 30):
        other = centre_of(np.delete(X, row, axis=0), np.delete(y, row))[0]
        assert np.abs(other.predict(X) - fits).mean() < 0.005


def test_curves_ignore_units_and_batches():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(300, 2))
    y = np.log(X).sum(axis=1) + rng.normal(size=300)
    model, held_out = fit_additive(X, y, np.arange(300))
    rescaled = fit_additive(5 - 1e200 * X, 1e-200 * y, np.arange(300))[1]
    np.testing.assert_allclose(1e200 * rescaled, held_out, atol=1e-6)
    assert model.predict(X[:9]).tolist() == [model.predict(X[[row]])[0] for row in range(9)]


def test_a_model_keeps_no_cell_of_a_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(401, 2))
    y = 4 * X[:, 0] * np.sign(X[:, 1]) + np.exp(X[:, 0]) * rng.normal(size=401)
    centre, scale, _ = scale_of(X, y)
    assert centre.trees and scale
    saved = pickle.dumps((centre, scale))
    cells = np.append(X, y)
    assert not [cell for cell in cells if cell.tobytes() in saved or cell.byteswap().tobytes() in saved]


@pytest.mark.parametrize("levels", [MOST_INDICATORS + 1, 5000])
def test_many_levels_take_little_memory(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=20_000)
    X = pd.DataFrame({"shop": pd.Categorical(codes, range(levels)), "x": rng.normal(size=20_000)})
    y = X["x"] + 2 * rng.normal(size=levels)[codes] + rng.normal(size=20_000)
    tracemalloc.start()
    length = cs.prediction_intervals(X, y, model="lasso", width="constant").summary["length"].item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert length < 4.5  # it is 7.4 if the shop is ignored


def test_an_axis_places_cells_as_numpy_does():
    rng = np.random.default_rng(0)
    for count in (2, 3, 259):
        nodes = np.sort(rng.normal(size=count))
        cells = np.append(nodes, 3 * rng.normal(size=200))
        before, share = Axis(column=0, centre=0.0, spread=1.0, nodes=nodes).place(cells[:, None])
        np.testing.assert_array_equal(before, nodes[1:-1].searchsorted(cells))
        np.testing.assert_allclose(nodes[before] + share * np.diff(nodes)[before], cells)


def test_held_out_fits_are_those_of_refitting():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(60, 5))
    y = design @ np.ones(5) + rng.standard_t(2, 60)
    groups = np.array([0, 1, 1, 2, 2])
    fit = robust_ridge(design, y, groups, rounds=3)
    folds = folds_of(np.arange(60), 4)
    found = held_out_fits(design, y, groups, fit, folds)
    for fold in folds:
        rows = np.delete(np.column_stack([design, y]) * fit.row_roots[:, None], fold, axis=0)
        prior = np.diag(np.sqrt(fit.penalties[groups] * (groups > 0)))
        weights = np.linalg.lstsq(np.vstack([rows[:, :-1], prior]), np.append(rows[:, -1], np.zeros(5)))[0]
        np.testing.assert_allclose(found[fold], design[fold] @ weights, atol=1e-7)


def test_shares():
    y = np.array([1.0, 2.0])
    assert best_share(lambda fits: (y - fits) ** 2, 0 * y, 4 * y) == pytest.approx(0.25)
    assert best_share(lambda fits: (y - fits) ** 2, 0 * y, -y) == 0
    noise = np.resize([-1.0, 1.0], 100)
    assert [round(share_earned(noise + gain, 0 * noise), 6) for gain in (0, 0.1, 0.2)] == [0, 0.5, 1]
