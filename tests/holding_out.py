"""The exact test of validity for a score of points."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from confsets.conformal import split
from confsets.core.inputs import read_table
from confsets.sets.ranking import pilot_for, rank_rows


def held_out_counts(bag, score, method="full"):
    """For each ranked row as the candidate, with the pilot fixed: the ranked rows at least as strange."""
    n_pilot = len(pilot_for(read_table(bag[1:], "data"), score, method, 9, 0))
    counts = []
    for row in range(n_pilot, len(bag)):
        data = read_table(np.delete(bag, row, axis=0), "data")
        counts.append(np.add(*rank_rows(data, score, method, np.arange(n_pilot), 0).counts(bag[[row]]))[0])
    return np.array(counts)


def assert_valid(counts):
    """At every level at once: at most l rows have a count of l or less."""
    assert len(counts) >= 5
    assert (np.sort(counts) >= np.arange(1, len(counts) + 1)).all()


@contextmanager
def pilot_of_first_rows():
    """Inside it, a plain table's pilot is its first rows, whatever they hold."""
    with mock.patch.object(split, "row_keys", lambda cells, seed: np.arange(len(cells.numbers))):
        yield
