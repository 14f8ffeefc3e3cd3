import numpy as np
import pytest

from confsets.conformal.split import draw_pilot, shuffle


def tables():
    rng = np.random.default_rng(0)
    for n in (20, 51, 400):
        yield rng.normal(size=(n, 3))
        yield rng.exponential(size=(n, 2)).round(1)
        yield rng.integers(3, size=(n, 2)).astype(float)


@pytest.mark.parametrize("rows", list(tables()))
def test_positions_ignore_order_units_and_signs(rows):
    expected, rng = shuffle(rows, 0), np.random.default_rng(1)
    for other in (rng.permutation(rows), rows[:, ::-1], 1000 - 3.7 * rows, rows * 1e300, rows * 1e-300):
        np.testing.assert_array_equal(shuffle(other, 0), expected)
    assert (shuffle(rows, 1) != expected).any()


@pytest.mark.parametrize("wild", [0, -9999, 1e300])
def test_every_position_of_a_sorted_table_is_equally_likely_to_be_in_the_pilot(wild):
    rng, chosen = np.random.default_rng(0), np.zeros(30)
    for _ in range(1000):
        rows = np.sort(np.append(rng.exponential(size=29), wild))[:, None]
        chosen[draw_pilot(rows, 10, 0)] += 1
    assert np.abs(chosen / 1000 - 1 / 3).max() < 4 * np.sqrt(2 / 9 / 1000)
