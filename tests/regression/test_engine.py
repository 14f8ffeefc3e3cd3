"""The parts of the regression engine against their twins, and its guarantee counted exactly."""

import numpy as np
import pytest
import shapely
from sklearn.tree import DecisionTreeRegressor

import confsets as cs
from confsets.conformal import split
from confsets.regression.model.lasso import fit_lasso
from confsets.regression.shape.level_sets import LevelSets
from confsets.regression.shape.mixture import Kernels
from tests import naive_regression
from tests.regression.data import KINDS, covered, fix_pilot, sample, swaps


@pytest.mark.parametrize("d", [1, 2, 3, 8])
def test_a_score_is_the_mass_where_the_density_is_lower(d):
    rng = np.random.default_rng(d)
    parts = rng.normal(size=(6, d)), rng.uniform(0.3, 0.7, 6), rng.dirichlet(np.ones(6))
    sets, weights = LevelSets.of(Kernels(*parts[:2])), np.tile(parts[2], (20_000, 1))
    points = naive_regression.student_draws(*parts, 20_000, rng)
    density, scores = naive_regression.student_mixture(*parts, points), sets.scores(weights, points)
    np.testing.assert_allclose(sets.kernels.densities(points) @ parts[2], density)
    for mass in (0.1, 0.5):
        outside = scores > -np.log(mass)
        assert outside.mean() == pytest.approx(mass, rel=0.03 * (1 + d))
        assert (outside != (density < np.quantile(density, outside.mean()))).mean() < 0.006
    if d > 2:
        cutoff = np.quantile(density, 0.1)
        volume = sets.holds(weights[:1], np.log([cutoff]))[0] @ sets.volumes
        assert volume == pytest.approx(((density >= cutoff) / density).mean(), rel=0.08)


def responses(kind, n, d, p=2):
    X, y = sample(kind, n, p)
    others = np.random.default_rng([n, d]).normal(size=(n, d - 1))
    return X, np.column_stack([y, others + (kind == "branches") * y[:, None]])


def middle(X):
    return np.outer(3 * np.sin(2 * X[:, 0]), [1, 1])


@pytest.mark.parametrize(
    ("kind", "n", "d", "options"),
    [(kind, 20, 1, {}) for kind in KINDS]
    + [(kind, 129, 1, {"pilot_share": 0.85}) for kind in ("branches", "censored")]
    + [("branches", 11, 2, {}), ("branches", 20, 3, {}), ("branches", 19, 2, {"fitted": middle})]
    + [("branches", 69, 2, {"model": DecisionTreeRegressor(), "pilot_share": 0.8})],
)
def test_each_ranked_row_held_out_in_turn(monkeypatch, kind, n, d, options):
    fix_pilot(monkeypatch, split)
    X, y = responses(kind, n + 1, d)
    pvalues = [
        cs.regression_set(X[known], y[known], **options).pvalues(X[held], y[held]).item()
        for known, held in swaps(n, cs.regression_set(X[:n], y[:n], **options).pilot)
    ]
    uniform = np.arange(1, len(pvalues) + 1) / len(pvalues)
    assert len(pvalues) >= 10 and (np.sort(pvalues) >= uniform - 1e-12).all()
    if kind == "branches":  # with no ties, a set any wider than the rank allows is a fault too
        np.testing.assert_allclose(np.sort(pvalues), uniform)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [11, 30, 500])
def test_pieces_agree_with_the_exact_rule(kind, n):
    X, y = sample(kind, n + 300, 2)
    s = cs.regression_set(X[:n], y[:n], alpha=[0.1, 0.4])
    for alpha, pieces in s.predict(X[n:]).groupby("alpha"):
        for asked in (y[n:], y[n:][::-1]):
            inside = s.contains(X[n:], asked, alpha)
            assert (covered(pieces, asked) == inside).all()
            assert (inside == (s.pvalues(X[n:], asked) > alpha + 1e-12)).all()
        lengths = np.bincount(pieces["row"], np.nan_to_num(pieces["upper"] - pieces["lower"]))
        np.testing.assert_allclose(s.volume(X[n:], alpha), lengths)
        assert (pieces.groupby("row")["upper"].shift() < pieces["lower"])[pieces["component"] > 0].all()


def shape_of(vertices):
    pieces = [
        [ring[["x", "y"]] for _, ring in own.groupby("ring")] for _, own in vertices.groupby("component")
    ]
    return shapely.MultiPolygon([shapely.Polygon(rings[0], rings[1:]) for rings in pieces])


@pytest.mark.parametrize("bounds", [None, [(-4, None), (None, 4.5)]])
@pytest.mark.parametrize("n", [11, 40, 1500])
def test_polygons_agree_with_the_exact_rule(n, bounds):
    rng = np.random.default_rng(n)
    x, angle = rng.uniform(size=n), rng.uniform(0, 2 * np.pi, n)
    y = (3 + x[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.uniform(-0.4, 0.4, (n, 2))
    s = cs.regression_set(x, y.clip([-4, -9], [9, 4.5]), bounds=bounds)
    points = rng.uniform(-7, 7, (5000, 2))
    for row, vertices in s.predict([0.1, 0.9]).groupby("row"):
        shape, own = shape_of(vertices), s.at([[0.1, 0.9][row]])
        inside = own.contains(points)
        assert shape.is_valid and shape.area == pytest.approx(own.summary["volume"].item())
        assert (shapely.contains_xy(shape, *points.T) != inside).sum() <= (
            0 if n > 11 else 0.01 * inside.sum()
        )
        assert n < 1500 or (vertices["ring"].max() >= 1 and not own.contains([[0, 0]]).item())


@pytest.mark.parametrize("n", [15, 300])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_a_volume_is_that_of_the_members(n, bounds):
    rng = np.random.default_rng(n)
    x, y = rng.uniform(size=n), np.abs(rng.normal(size=(n, 3))) * [1, 10, 100]
    own = cs.regression_set(x, y, bounds=bounds, alpha=[0.065, 0.3]).at([0.5])
    points = rng.uniform(-4, 6, (60_000, 3)) * [1, 10, 100]
    assert own.summary["volume"][1] == pytest.approx(1e6 * own.contains(points, 0.3).mean(), rel=0.15)


CALLS = {
    "band": lambda X, y, new, rng: covered(cs.prediction_band(X, y, rng=rng).predict(new[0]), new[1]),
    "intervals": lambda X, y, new, rng: cs.prediction_intervals(
        X, y, new[0], model="lasso", rng=rng
    ).contains(new[1]),
    "set": lambda X, y, new, rng: cs.regression_set(X, y, model="lasso", rng=rng).contains(*new),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("n", "column", "way", "rng"), [(24, 1, 1, None), (50, 1, -1, 1), (35, 0, 1, None)])
def test_a_sorted_table_is_covered_like_any_other(call, n, column, way, rng):
    random, coverage = np.random.default_rng(n), []
    for _ in range(50):
        x = random.exponential(size=n + 200)
        table = np.column_stack([x, (0.3 + x * (1 - column)) * x + random.exponential(size=n + 200)])
        known = table[:n][(way * table[:n, column]).argsort()]
        coverage.append(CALLS[call](*known.T, table[n:].T, rng).mean())
    assert np.mean(coverage) > 0.9 - 3 * np.std(coverage) / 50**0.5


@pytest.mark.parametrize("function", [cs.prediction_band, cs.prediction_intervals, cs.regression_set])
@pytest.mark.parametrize("rng", [None, 1])
def test_no_place_in_a_table_is_always_in_the_pilot(function, rng):
    options = {} if function is cs.prediction_band else {"model": "lasso"}
    pilots = [function(*sample("branches", 20, seed=seed), rng=rng, **options).pilot for seed in range(30)]
    counts = np.bincount(np.concatenate([getattr(pilot, "index", pilot) for pilot in pilots]), minlength=20)
    assert 3 < counts.min() <= counts.max() < 28


def test_a_rows_held_out_fit_holds_no_trace_of_its_response():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(500, 1)) * 1.0
    held_out = fit_lasso(x, 3 * x[:, 0] + rng.normal(size=500), np.arange(500))[1]
    assert len(np.unique(held_out)) == 2 * 5  # one for each value and fold, to the last bit
