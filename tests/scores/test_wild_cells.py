"""Scores that measure distance keep their units when a few cells hold a code such as -9999."""

import numpy as np
import pytest

import confsets as cs
from confsets.density.likelihood import likeliest
from confsets.density.spread import augmented_units
from tests.holding_out import assert_valid, held_out_counts


def with_a_code(n):
    rows = np.random.default_rng(n).normal(size=(n, 2))
    rows[3, 0] = -9999
    return rows


def test_units_are_those_of_the_augmented_sample_whichever_row_is_new():
    rows = with_a_code(25)
    units = [augmented_units(np.delete(rows, i, axis=0), rows[i : i + 1])[0] for i in range(25)]
    np.testing.assert_allclose(units, [units[0]] * 25)
    assert units[0] == pytest.approx([1, 1], abs=0.5)


@pytest.mark.parametrize("n", [60, 600])
def test_neighbours_still_see_the_column(n):
    s = cs.prediction_set(with_a_code(n), score="knn")
    assert s.contains([[0, 0], [8, 0]]).tolist() == [True, False]


def test_neighbours_stay_valid():
    assert_valid(held_out_counts(with_a_code(25), cs.scores.knn()))


def test_the_likeliest_bandwidth_is_not_widened():
    assert likeliest(with_a_code(60), "gaussian", resists_wild_cells=True)[0].max() < 2
