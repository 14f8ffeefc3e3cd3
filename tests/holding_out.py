"""The exact test of validity for a score of points."""

import numpy as np

from confsets.conformal.split import draw_pilot
from confsets.core.inputs import read_table
from confsets.sets.arguments import pilot_for, rank_rows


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


def arranged(rows, pilot, seed=0):
    """The rows in an order that makes those at the positions `pilot` the pilot, in that order."""
    moved, positions = np.empty_like(rows), draw_pilot(rows, len(pilot), seed)
    moved[positions] = rows[pilot]
    moved[np.delete(np.arange(len(rows)), positions)] = np.delete(rows, pilot, axis=0)
    return moved
