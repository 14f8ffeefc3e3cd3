"""The default score of a small table: its twin, its exact validity, and the sets that it gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shapely

import confsets as cs
from confsets.conformal.rank import count_augmented
from confsets.density.adaptive.scores import score_offset
from confsets.density.adaptive.unsplit.ranker import UnsplitFit
from tests import naive_unsplit_density
from tests.holding_out import assert_valid
from tests.scores.test_adaptive import AWKWARD, DISC, awkward, normal


def ranker_of(rows, bounds=None):
    return UnsplitFit(bounds).ranker(rows, 0)


@pytest.mark.parametrize("kind", [*AWKWARD, "bounded", "lone value"])
@pytest.mark.parametrize(("n", "d"), [(5, 2), (14, 1), (24, 2), (9, 12)])
def test_every_row_held_out_in_turn_sees_one_table_of_scores(kind, n, d):
    bag = awkward(kind, n, d)
    bounds = np.outer([bag.min(), np.inf], np.ones(d)) if kind == "bounded" else None
    if kind == "lone value":
        bag[:, 0] = np.arange(n) == 3
    scores = ranker_of(bag[:-1], bounds).augmented_scores(bag[-1:])[0]
    counts = []
    for row in range(n):
        ranker = ranker_of(np.delete(bag, row, axis=0), bounds)
        found = ranker.augmented_scores(bag[[row]])[0]
        np.testing.assert_array_equal(found, np.append(np.delete(scores, row), scores[row]))
        counts.append(np.add(*count_augmented(found, found[-1])))
    assert np.isfinite(scores).all()
    assert_valid(np.array(counts))
    if kind in ("continuous", "heavy", "skewed", "bounded", "duplicate column"):
        assert sorted(counts) == list(range(1, n + 1))


@pytest.mark.parametrize(("kind", "d"), [("continuous", 2), ("skewed", 3), ("tied", 1), ("codes", 2)])
def test_the_scores_equal_a_refit_without_each_row(kind, d):
    bag = awkward(kind, 26, d)
    found = ranker_of(bag[:-1]).augmented_scores(bag[-1:])[0]
    # The compiled loops take the gamma function from two terms of Stirling's series.
    np.testing.assert_allclose(score_offset(d) - found, naive_unsplit_density.log_densities(bag), atol=1e-3)


def test_a_candidate_gets_one_answer_in_any_company():
    ranker = ranker_of(normal(0, 50, 2))
    new = np.vstack([normal(1, 14, 2) * 3, [[-9999, 0], [1e300, -1e300], [0, 40]]])
    alone = np.vstack([ranker.augmented_scores(point[None]) for point in new])
    np.testing.assert_array_equal(ranker.augmented_scores(new), alone)
    in_several_batches = ranker.augmented_scores(np.tile(new, (30, 1)))
    np.testing.assert_array_equal(in_several_batches, np.tile(alone, (30, 1)))
    assert (alone[-3:].argmax(axis=1) == 50).all()


def test_order_seed_and_units_change_nothing():
    data, new = np.split(awkward("skewed", 70, 3), [40])
    expected = cs.conformal_pvalues(data, new)
    assert cs.conformal_pvalues(data[::-1], new, rng=5).equals(expected)
    unit = np.array([-1e-8, 3, 1e30])
    origin = np.array([0, -1e4, 1e31])
    moved = [(origin + unit * rows)[:, ::-1] for rows in (data, new)]
    assert cs.conformal_pvalues(*moved).equals(expected)


def test_each_group_is_unsplit_but_a_fixed_score_splits():
    frame = pd.DataFrame(normal(0, 80, 1), columns=["x"]).assign(g=np.arange(80) % 2)
    assert cs.prediction_set(frame, by="g").summary.n_ranked.tolist() == [40, 40]
    for options in ({"method": "split"}, {"confidence": 0.9}, {"subjects": np.arange(80) // 2}):
        assert len(cs.prediction_set(frame[["x"]], **options).pilot) == 40


@pytest.mark.parametrize("numbers", [0, 2])
def test_categories_are_ranked_exactly(numbers):
    bag = pd.DataFrame(normal(0, 15, 2)[:, :numbers]).add_prefix("x")
    bag["c"] = pd.Categorical(list("aaaaaaaabbbbbbz"))
    p = [cs.conformal_pvalues(bag.drop(index=row), bag.loc[[row]]).p_value.item() for row in bag.index]
    assert_valid(np.round(15 * np.array(p)))
    assert p == cs.conformal_pvalues(bag).p_value.tolist()
    assert p[-1] <= 3 / 15


def test_a_category_in_the_wrong_place_is_strange():
    x = normal(0, 60) + 8 * (np.arange(60) % 2)
    data = pd.DataFrame({"x": x, "c": pd.Categorical(np.arange(60) % 2)})
    new = pd.DataFrame({"x": [0.0, 0.0], "c": pd.Categorical([0, 1])})
    assert (cs.conformal_pvalues(data, new).p_value > [0.5, 1 / 61]).tolist() == [True, False]


def test_margins_are_ranked_exactly_and_find_the_column_to_blame():
    bag = awkward("skewed", 12, 3)
    counts = [np.add(*ranker_of(np.delete(bag, row, axis=0)).margin_counts(bag[[row]])) for row in range(12)]
    assert (np.arange(1, 13) == np.sort(counts, axis=0).T).all()
    found = cs.prediction_set(normal(0, 40, 3)).explain([[0, 9, 0]])
    assert (found.p_alone < 0.05).tolist() == (found.p_without > 0.5).tolist() == [False, True, False]


@pytest.mark.parametrize(("n", "smallest"), [(100, 0.01), (400, 0.0025)])
def test_a_level_does_not_spoil_the_others(n, smallest):
    rows = normal(0, n, 2) @ [[1, 0.999], [0, 0.045]]
    s = cs.prediction_set(rows, alpha=[smallest, 0.1])
    assert s.geometry(0.1).area < 1.3 * DISC * 0.045
    assert not s.contains([[1, -1]], smallest).item()


@pytest.mark.parametrize("kind", ["one far row", "repeated code", "collinear"])
def test_the_set_is_found_however_far_or_narrow(kind):
    rows = normal(0, 19 if kind == "one far row" else 39, 2)
    if kind == "collinear":
        rows[:, 1] = 3 * rows[:, 0]
    else:
        rows[: 1 if kind == "one far row" else 6, 0] = -9999
    s = cs.prediction_set(rows, alpha=0.05 if kind == "one far row" else 0.1)
    outline = s.geometry()
    assert (shapely.intersects_xy(outline, *rows.T) != s.contains(rows)).sum() <= 2
    ends = shapely.get_coordinates(outline)
    assert not s.contains(3 * ends[[ends[:, 0].argmin(), ends[:, 0].argmax()]]).any()
    assert outline.area < {"one far row": 1e9, "repeated code": 4 * DISC, "collinear": 1e-3}[kind]


def test_a_column_of_zeros_and_ones_gives_no_specks():
    for ones in range(14, 21):
        regions = cs.prediction_set((np.arange(40) < ones).astype(float)).regions
        assert len(regions) <= 2
        assert (regions.upper - regions.lower > 1e-3).all()


def test_scores_do_not_jump_as_a_candidate_becomes_wild():
    candidates = np.linspace(5, 25, 801)[:, None]
    scores = ranker_of(np.exp(normal(0, 30, 1))).augmented_scores(candidates)
    assert np.abs(np.diff(scores, axis=0)).max() < 0.05


def test_a_saved_set_keeps_its_answers_and_names_its_model():
    s = cs.prediction_set(np.exp(2 * normal(0, 40)), bounds=(0, None))
    opened = pickle.loads(pickle.dumps(s))
    assert opened.regions.equals(s.regions)
    assert "one Student density, with 1 column warped, refitted to all 40 rows" in repr(opened)
