"""Full conformal regression of small tables: exactness, the search for the ends, and usefulness."""

import pickle
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from confsets import SmallSampleWarning
from confsets.regression.unsplit.lone_rows import warn_of_lone_rows
from confsets.regression.unsplit.ranker import Candidates, UnsplitRegression, is_small
from confsets.regression.unsplit.ranks import SIDES
from tests.holding_out import assert_valid
from tests.regression import naive_unsplit

TENTH = Fraction(1, 10)
BAGS = [
    "plain", "positive", "tied", "counts", "zeros", "one negative", "one fraction", "wild", "wild, positive",
    "outlier", "collinear", "categories", "many levels", "wide", "no columns", "two groups", "nearly exact",
    "long tail",
]  # fmt: skip


def bag(kind, n=24, seed=0):
    """Features, which of them are indicators, and responses."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, {"wide": n + 6, "no columns": 0}.get(kind, 2)))
    noise = rng.normal(size=n)
    y = 2 * X[:, :1].sum(axis=1) + noise
    levels = {"categories": 4, "many levels": n + 6}.get(kind, 0)
    if kind in ("positive", "one negative", "wild, positive"):
        X = np.exp(X)
        y = 1000 * np.exp(y / 3)
    if kind == "tied":
        X = np.sign(X)
        y = np.sign(y) + 0.5
    if kind in ("counts", "one fraction"):
        y = rng.poisson(np.exp(1 + X[:, 0] / 2)).astype(float)
    if kind == "zeros":
        y = y.clip(0)
    if kind == "one negative":
        y[0] = -0.1
    if kind == "one fraction":
        y[0] += 0.5
    if kind.startswith("wild"):
        y[:3] = [-9999, -9999, 1e7]
        X[3, 0] = -9999
    if kind == "long tail":
        X[:3, 1] = [-30, -60, -900]
    if kind == "outlier":
        y[0] += 12
    if kind == "collinear":
        X = np.column_stack([X, X.sum(axis=1), X[:, 0], np.ones(n)])
    if kind == "two groups":
        y += 12 * (np.arange(n) % 2)
    if kind == "nearly exact":
        y = X[:, 0] + 1e-4 * noise
    if levels:
        codes = np.append(0, rng.integers(1, levels, n - 1))  # only the first row has level 0
        X = np.column_stack([codes[:, None] == np.arange(levels), X])
        y += codes % 3
    return X, np.arange(X.shape[1]) < levels, y


def rows_of(features, group=0, weight=1.0):
    features = np.array(features, float)
    return Candidates(features, np.full(len(features), group), np.full(len(features), weight))


def fitted(X, y, **options):
    X = X.reshape(len(y), -1)
    return UnsplitRegression.of(X, np.zeros(X.shape[1], bool), y, **options)


def without(row, X, indicators, y, **by_row):
    rest = np.arange(len(y)) != row
    return UnsplitRegression.of(X[rest], indicators, y[rest], **{k: v[rest] for k, v in by_row.items()})


@pytest.mark.parametrize("kind", BAGS)
def test_each_row_held_out_gets_its_rank_in_the_whole_bag(kind):
    X, indicators, y = bag(kind)
    expected = naive_unsplit.counts(X, indicators, y)
    results = [without(row, X, indicators, y) for row in range(len(y))]
    for side in SIDES:
        pvalues = [result.pvalues(rows_of(X[[i]]), y[[i]], side)[0] for i, result in enumerate(results)]
        counts = np.rint(np.array(pvalues) * len(y))
        assert_valid(counts)
        np.testing.assert_array_equal(counts, expected[side], side)
    levels = [Fraction(k, len(y)) for k in (1, 2, 5, 12)]
    for side in SIDES[:3]:
        ends = np.hstack([result.ends(rows_of(X[[i]]), levels, side) for i, result in enumerate(results)])
        inside = (ends[..., 0] <= y) & (y <= ends[..., 1])
        assert (inside >= (expected[side] > np.array([[1], [2], [5], [12]]))).all()


@pytest.mark.parametrize("value", [0.0, 3.0, 0.1])
def test_a_constant_response_gives_that_value_alone(value):
    X, _, _ = bag("plain")
    result = fitted(X, np.full(len(X), value))
    assert result.ends(rows_of(X[:3] / 2), [TENTH]) == pytest.approx(value, abs=1e-12)
    assert result.contains(rows_of(X[:1]), np.array([value]), TENTH).all()


def test_groups_and_weights_rank_the_same_scores():
    X, indicators, y = bag("plain")
    codes = np.arange(len(y)) % 2
    weights = np.exp(X[:, 1] / 2)
    sizes = np.abs(naive_unsplit.signed_scores(X, indicators, y))
    for row in range(len(y)):
        result = without(row, X, indicators, y, group_codes=codes, weights=weights)
        new = rows_of(X[[row]], codes[row], weights[row])
        expected = np.average(sizes >= sizes[row], weights=weights * (codes == codes[row]))
        assert result.pvalues(new, y[[row]]) == pytest.approx(expected)
        lower, upper = result.ends(new, [Fraction(1, 4)])[0, 0]
        assert (lower <= y[row] <= upper) == (expected > 1 / 4)


def test_too_few_rows_or_an_unseen_group_rule_nothing_out():
    X, _, y = bag("counts", n=8)
    result = fitted(X, y, bounds=(-5, np.inf))
    assert result.unbounded(rows_of(X[:1]), TENTH).all()
    assert result.ends(rows_of(X[:1]), [TENTH]).ravel().tolist() == [-5, np.inf]
    assert result.quantiles(rows_of(X[:1]), [TENTH, 1 - TENTH]).ravel().tolist() == [-5, np.inf]
    assert result.pieces(rows_of(X[:1], group=-1), Fraction(1, 2)).ends.tolist() == [[-5, np.inf]]
    assert fitted(X, y, bounds=(0, 20.4)).ends(rows_of(X[:1]), [TENTH]).ravel().tolist() == [0, 20.4]
    assert result.pvalues(rows_of(X[:1], group=-1), np.array([0.5])) == 1


@pytest.mark.parametrize("kind", BAGS)
def test_the_search_finds_what_a_fine_grid_keeps(kind):
    X, indicators, y = bag(kind, n=31, seed=1)
    result = without(30, X, indicators, y)
    new = rows_of(X[30:])
    lower, upper = result.ends(new, [TENTH])[0, 0]
    step = (upper - lower) / 50
    grid = lower + step * np.arange(-49.5, 100)
    if kind == "counts":
        grid = np.unique(grid.round())
    many = rows_of(X[30:].repeat(len(grid), axis=0))
    kept = grid[result.contains(many, grid, TENTH)]
    assert lower <= kept.min() <= lower + step
    assert upper - step <= kept.max() <= upper
    pieces = result.pieces(new, TENTH).ends
    inside = ((pieces[:, :1] <= grid) & (grid <= pieces[:, 1:])).any(axis=0)
    np.testing.assert_array_equal(inside, result.contains(many, grid, TENTH, "density"))


@pytest.mark.parametrize("kind", ["plain", "positive", "wild", "categories", "wide"])
def test_order_units_batches_and_saving_change_nothing(kind):
    X, indicators, y = bag(kind, n=43)
    new = X[40:]
    X = X[:40]
    y = y[:40]
    result = UnsplitRegression.of(X, indicators, y)
    ends = result.ends(rows_of(new), [TENTH])
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(y))
    assert (UnsplitRegression.of(X[rows], indicators, y[rows]).ends(rows_of(new), [TENTH]) == ends).all()
    assert (result.ends(rows_of(new[2:]), [TENTH]) == ends[:, 2:]).all()
    assert (pickle.loads(pickle.dumps(result)).ends(rows_of(new), [TENTH]) == ends).all()
    columns = rng.permutation(X.shape[1])
    units = np.where(indicators, 1, 10.0 ** rng.uniform(-30, 30, X.shape[1]))
    changed = UnsplitRegression.of((X * units)[:, columns], indicators[columns], y * 1e-40)
    moved = changed.ends(rows_of((new * units)[:, columns]), [TENTH]) * 1e40
    assert (np.abs(moved - ends) < 1e-5 * np.diff(ends)).all()


def test_properties_of_every_row_hold_for_the_ends():
    far = rows_of([[-6, 0], [0, 0], [3, 1]])
    X, _, y = bag("counts", n=40)
    counts = fitted(X, y).ends(far, [TENTH])
    assert (counts == counts.round()).all()
    assert counts.min() == 0
    X, _, y = bag("zeros", n=40)
    assert fitted(X, y).ends(far, [TENTH]).min() == 0
    assert fitted(X, y).ends(far, [TENTH], "upper")[..., 1].min() >= 0
    assert fitted(X, y + 0.01).ends(far, [TENTH]).min() >= 0
    assert not fitted(X, y + 0.01).contains(far, np.zeros(3), TENTH).any()
    assert fitted(X, y.clip(0, 2), bounds=(0, 2)).ends(far, [TENTH]).max() == 2


def test_one_negative_response_leaves_the_lowest_limit_finite():
    X, _, y = bag("one negative", n=30)
    lower = fitted(X, y).quantiles(rows_of(X[1:6]), [Fraction(1, 20)])
    assert (lower > -y.max()).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", ["both", "upper", "lower"])
@pytest.mark.parametrize("kind", ["positive", "one negative", "one fraction"])
@pytest.mark.parametrize("n", [18, 19])
def test_a_lone_row_is_named_exactly_when_it_leaves_an_end_open(n, kind, side):
    X, _, y = bag(kind, n=n)
    result = fitted(X, y)
    ends = result.ends(rows_of(X[1:2]), [TENTH], side)[0, 0]
    asked = {"both": ends, "upper": ends[1], "lower": ends[0]}[side]
    said = pytest.warns(SmallSampleWarning, match=f"response {y[0]:g} is alone .* at least 19 rows")
    with said if np.isinf(asked).any() else nullcontext():
        warn_of_lone_rows(y, result.group_codes, [TENTH], side)


@pytest.mark.parametrize("kind", ["plain", "positive", "counts", "tied"])
def test_quantiles_never_cross_and_the_cdf_inverts_them(kind):
    X, indicators, y = bag(kind, n=45)
    result = UnsplitRegression.of(X[:39], indicators, y[:39])
    new = rows_of(X[39:])
    qs = [Fraction(k, 20) for k in range(1, 20)]
    quantiles = result.quantiles(new, qs)
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles[:, 17] == result.ends(new, [TENTH], "upper")[0, :, 1]).all()
    nudge = 1e-4
    assert (result.cdf(new, quantiles[:, 17] + nudge) >= 0.9).all()
    assert (result.cdf(new, quantiles[:, 17] - nudge) < 0.9).all()
    assert (result.cdf(new, quantiles[:, 1] - nudge) <= 0.1).all()
    assert (result.cdf(new, quantiles[:, 1] + nudge) > 0.1).all()


def test_the_spread_grows_beyond_the_data_and_the_curves_are_smooth():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 120)
    result = fitted(x, x**2 - 20 + rng.normal(size=120) * (2 - x / 6))
    widths = np.diff(result.ends(rows_of(np.c_[[x.max(), 11, 20, 50, 100, 1e6]]), [TENTH])).ravel()
    assert (widths[1:] >= widths[0]).all()
    ends = result.ends(rows_of(np.linspace(0.5, 9.5, 200)[:, None]), [TENTH])[0]
    assert np.abs(np.diff(ends, 2, axis=0)).max() < 0.02 * np.diff(ends).mean()


def test_an_unseen_category_is_as_wide_as_the_categories_differ():
    rng = np.random.default_rng(0)
    codes = np.arange(60) % 4
    y = 10 * codes - 15 + rng.normal(size=60)
    result = UnsplitRegression.of(np.eye(5)[codes], np.ones(5, bool), y)
    seen, unseen = result.ends(rows_of(np.eye(5)[3:]), [TENTH])[0]
    assert seen[1] - seen[0] < 5
    assert unseen[0] < -15
    assert unseen[1] > 15


@pytest.mark.parametrize(
    "kind", ["wild x", "wild y", "outliers", "strong", "difference", "sparse", "identifiers"]
)
def test_hard_tables_get_nearly_the_length_of_their_noise(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 200 if kind == "sparse" else 2))
    y = (1e4 if kind == "strong" else 10) * X[:, 0] + rng.normal(size=160)
    indicators = np.zeros(X.shape[1], bool)
    if kind == "wild x":
        X[:2, 0] = -9999
    if kind == "wild y":
        y[:2] = -9999
    if kind == "outliers":
        y[:2] += 60
    if kind == "difference":
        X = np.column_stack([100 * X[:, 1], 100 * X[:, 1] + X[:, 0]])
    if kind == "identifiers":
        X = np.column_stack([X, np.eye(100)[rng.integers(100, size=160)]])
        indicators = np.arange(102) >= 2
    result = UnsplitRegression.of(X[:150], indicators, y[:150])
    predictions, ends = result.predictions_and_ends(rows_of(X[150:]), [TENTH])
    assert np.diff(ends).mean() < 1.3 * 3.29
    assert np.abs(predictions - ends[0].mean(axis=1)).mean() < 0.4
    assert (predictions == result.predict(X[150:])).all()


def test_a_long_tail_in_a_column_that_does_not_matter_costs_little():
    X, _, y = bag("plain", n=100)
    X[:8, 1] = -30 * np.arange(1, 9)
    assert np.diff(fitted(X, y).ends(rows_of([[0, -100]]), [TENTH])).item() < 2 * 3.29


def test_the_width_follows_x_and_the_tails_are_about_equal():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 300)
    ends = fitted(x, rng.normal(size=300) * (0.2 + x)).ends(rows_of([[0.1], [0.9]]), [TENTH])[0]
    assert np.diff(ends)[1] > 2 * np.diff(ends)[0]
    ends = fitted(x, rng.gamma(2, size=300) - 5).ends(rows_of(x[:20, None]), [TENTH])[0]
    assert stats.gamma(2, loc=-5).cdf(ends).mean(axis=0) == pytest.approx([0.05, 0.95], abs=0.025)


def test_a_set_has_a_piece_for_each_branch():
    X, _, y = bag("two groups", n=100)
    assert fitted(X, y).pieces(rows_of(X[:5]), TENTH).sizes.tolist() == [2] * 5


def test_a_set_holds_a_tied_value_that_is_kept_alone():
    X, indicators, y = bag("tied", n=90, seed=6)
    result = UnsplitRegression.of(X[:30], indicators, y[:30])
    pieces = result.pieces(rows_of(X[30:]), TENTH)
    asked = y[30:][pieces.owners]
    inside = np.bincount(pieces.owners, (pieces.ends[:, 0] <= asked) & (asked <= pieces.ends[:, 1]), 60)
    np.testing.assert_array_equal(inside, result.contains(rows_of(X[30:]), y[30:], TENTH, "density"))


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_extreme_sizes_give_the_same_answers(unit):
    X, _, y = bag("plain")
    new = rows_of([[0, 0], [1e300, 0]])
    predictions, ends = fitted(X, y * unit).predictions_and_ends(new, [TENTH])
    assert ends[0, 0] / unit == pytest.approx(fitted(X, y).ends(new, [TENTH])[0, 0], rel=1e-5)
    assert predictions[0] / unit == pytest.approx(fitted(X, y).predict(new.features)[0])
    assert ends[0, 1, 0] < ends[0, 0, 0] < ends[0, 0, 1] < ends[0, 1, 1]


def test_the_choice_to_split_follows_the_shape():
    assert is_small(200, 500)
    assert not is_small(4, 1)
    assert not is_small(5000, 1)
