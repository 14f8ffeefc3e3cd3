from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from confsets.conformal.rank import accepted, count_sorted, cutoff_rank, rows_needed
from confsets.core.options import read_levels


def test_levels_mean_what_was_meant():
    assert read_levels([0.29, 1 - 0.9, 1 / 3]) == (Fraction(29, 100), Fraction(1, 10), Fraction(1, 3))
    assert read_levels(np.float32(0.7)) == (Fraction(7, 10),)


@given(st.integers(0, 200), st.integers(1, 20), st.integers(0, 200), st.integers(1, 99))
def test_the_rule_is_exact(greater, equal, lower, percent):
    alpha, total = Fraction(percent, 100), greater + equal + lower
    inside = Fraction(greater + equal, total) > alpha
    assert (
        accepted(greater, equal, total, alpha) == inside == (greater + equal > cutoff_rank(alpha, total - 1))
    )
    assert cutoff_rank(alpha, rows_needed(alpha)) > cutoff_rank(alpha, rows_needed(alpha) - 1) == 0


def test_round_off_breaks_no_tie():
    greater, equal = count_sorted(
        np.array([-np.inf, 0.3, 0.4, np.inf]), np.array([0.1 + 0.2, np.inf, -np.inf])
    )
    assert (greater.tolist(), equal.tolist()) == ([2, 0, 3], [2, 2, 2])
