"""The split follows the rows' content, and is as good as a random one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from confsets.conformal.design import Design, Subjects, read_sample
from confsets.conformal.keys import cells_of, row_keys
from confsets.conformal.rank import cutoff_rank
from confsets.conformal.split import draw_pilot, shuffle, split_rows
from confsets.core.options import read_level


def tables():
    rng = np.random.default_rng(0)
    for n in (21, 51, 401):
        yield rng.normal(size=(n, 3))
        yield rng.exponential(size=(n, 2)).round(1)
        yield rng.choice(3, size=(n, 2), p=[0.6, 0.3, 0.1]).astype(float)
        yield np.where(rng.random((n, 2)) < 0.05, -9999, rng.normal(size=(n, 2)))


@pytest.mark.parametrize("rows", list(tables()))
def test_the_order_of_the_keys_ignores_order_units_and_signs(rows):
    expected = rows[shuffle(rows, 0)]
    sorted_again = np.random.default_rng(1).permutation(rows)
    np.testing.assert_array_equal(sorted_again[shuffle(sorted_again, 0)], expected)
    for other in (1000 - 3.7 * rows, rows * 1e300, rows * 1e-300, np.c_[rows, np.ones(len(rows))]):
        np.testing.assert_array_equal(rows[shuffle(other, 0)], expected)
    assert (rows[shuffle(rows, 1)] != expected).any()
    assert len(set(row_keys(cells_of(rows), 0))) == len(rows)
    np.testing.assert_array_equal(draw_pilot(rows, 9, 0), shuffle(rows, 0)[:9])


def test_the_order_of_measured_columns_and_the_names_of_categories_change_nothing():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3))).assign(kind=rng.choice(list("abc"), 60))
    renamed = table[["kind", 2, 0, 1]].replace({"a": "z"}).assign(name=[f"id{row}" for row in range(60)])
    np.testing.assert_array_equal(shuffle(cells_of(renamed), 0), shuffle(cells_of(table), 0))


@pytest.mark.parametrize(
    "options", [{}, {"by": "site"}, {"subjects": "who"}, {"by": "site", "subjects": "who"}]
)
def test_a_mixed_table_of_copies_has_one_pilot_however_it_is_sorted(options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(3, size=200), "gappy": rng.choice([1, 2, np.nan], 200)})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2, size=200), "D")
    table["text"] = rng.choice(["u", "v", None], 200)
    table["who"] = rng.integers(70, size=200)
    table["site"] = table["who"] % 2

    def pilot_of(rows):
        sample = read_sample(rows, "data", **options)
        content = sample.frame.drop(columns="who", errors="ignore")
        pilot = split_rows(sample.design, cells_of(content), 30, 0).pilot
        return rows.iloc[pilot].drop(columns="who").reset_index(drop=True)

    pd.testing.assert_frame_equal(pilot_of(table.sample(frac=1, random_state=1)), pilot_of(table))


def test_an_edit_seldom_moves_more_than_its_own_row():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2))
    before = set(draw_pilot(rows, 150, 0))
    moved = []
    for row in range(100):
        edited = rows.copy()
        edited[row, 0] += 0.05
        moved.append(len(set(draw_pilot(edited, 150, 0)) - before))
    # The salt's eight rows, entering or leaving, and the four extremes: about 7 rows in 100.
    assert np.mean(np.array(moved) <= 1) >= 0.85


@pytest.mark.parametrize("wild", [0, -9999, 1e300])
def test_every_position_of_a_sorted_table_is_equally_likely_to_be_in_the_pilot(wild):
    rng, chosen = np.random.default_rng(0), np.zeros(30)
    for _ in range(1000):
        rows = np.sort(np.append(rng.exponential(size=29), wild))[:, None]
        chosen[draw_pilot(rows, 10, 0)] += 1
    assert np.abs(chosen / 1000 - 1 / 3).max() < 4 * np.sqrt(2 / 9 / 1000)


def test_over_seeds_each_subject_is_equally_likely_to_be_in_the_pilot_and_goes_whole():
    codes = np.repeat(np.arange(10), [1, 1, 1, 2, 2, 2, 3, 5, 5, 8])
    design = Design(len(codes), subjects=Subjects.of(pd.Series(codes)))
    chosen = np.zeros(10)
    for seed in range(600):
        split = split_rows(design, np.zeros((len(codes), 1)), 4, seed)
        assert len(set(codes[split.pilot[:4]])) == 4
        assert not set(codes[split.pilot]) & set(codes[split.ranked])
        chosen[codes[split.pilot[:4]]] += 1
    assert np.abs(chosen / 600 - 0.4).max() < 4 * np.sqrt(0.24 / 600)


@pytest.mark.parametrize("seed", range(3))
def test_a_tolerance_limit_for_ratings_has_its_confidence_under_one_seed(seed):
    """Were the salt the same in every sample, the same copies of the top rating would always be ranked."""
    rng = np.random.default_rng(seed)
    chances = np.array([0.2, 0.25, 0.25, 0.195, 0.105])
    cutoff = cutoff_rank(read_level(0.1, "alpha"), 40, read_level(0.9, "confidence"))
    reached = 0
    for _ in range(400):
        ratings = np.sort(rng.choice(5, 80, p=chances)).astype(float)
        ranked = np.delete(ratings, draw_pilot(ratings, 40, seed))
        reached += ranked[-cutoff] == 4
    assert stats.binomtest(reached, 400, 0.9, "less").pvalue > 1e-3


def test_a_table_kept_in_single_precision_has_the_same_pilot():
    same = 0
    for seed in range(40):
        rows = np.random.default_rng(seed).normal([3, 70], [1, 13], (300, 2)).round(3)
        stored = rows.astype(np.float32).astype(float)
        same += len(np.intersect1d(draw_pilot(rows, 150, 0), draw_pilot(stored, 150, 0))) >= 148
    assert same >= 38
