"""The ranked rows' vectors of scores, and sets from a user's acceptance set for them (Algorithm 2)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from confsets.conformal.rank import accepted, count_augmented, tie_band
from confsets.core.arrays import Bools, Floats
from confsets.core.progress import progress_bar
from confsets.labels.learners import step_pairs
from confsets.labels.plan import Plan, joint_pilots
from confsets.labels.settings import base_of
from confsets.scores.labels.conjugate import conjugate
from confsets.scores.symmetry import check_symmetric


def score_vectors(plans: list[Plan], scores: Sequence[Any], steps: range) -> Iterator[list[Floats]]:
    """For each step, a (ranked rows, scores) array for each label, with the candidate in its last row."""
    plan = plans[0]
    pilots = joint_pilots(plans)
    distinct = [each.score for each in plans]
    # Each distinct score gives two columns: itself, and its conjugate.
    columns = [2 * distinct.index(base_of(score)) + isinstance(score, conjugate) for score in scores]
    for step, *pairs in zip(steps, *(step_pairs(each, steps) for each in plans), strict=True):
        size = plan.history[step]
        vectors = []
        for label, group in enumerate(plan.label_groups):
            rows = plan.members[group][pilots[step, group] :]
            ranked = np.append(rows[rows < size], size)
            vectors.append(np.hstack([_snapped(one[label][ranked]) for one in pairs])[:, columns])
        yield vectors


def accept_stream(plans: list[Plan], tau: Floats | None) -> tuple[Bools, Floats]:
    """Which labels are kept, (levels, steps, classes), and each candidate's first score."""
    plan = plans[0]
    options = plan.options
    steps = range(len(plan.X))
    kept = np.empty((len(options.levels), len(steps), plan.classes), dtype=bool)
    label_scores = np.empty(kept.shape[1:])
    with progress_bar(len(steps)) as advance:
        for step, by_label in enumerate(score_vectors(plans, options.scores, steps)):
            for label, vectors in enumerate(by_label):
                label_scores[step, label] = vectors[-1, 0]
                for at, levels in enumerate(options.levels):
                    code = partial(_codes, options.acceptance, float(levels[label]))
                    if step == steps[-1]:
                        check_symmetric(code, vectors, name="acceptance")
                    codes = code(vectors.copy())
                    greater, equal = count_augmented(codes, codes[-1])
                    ranked_in = accepted(
                        greater, equal, len(codes), levels[label], 1 if tau is None else tau[step]
                    )
                    kept[at, step, label] = codes[-1] == 0 or ranked_in
            advance(1)
    return kept, label_scores


def _codes(acceptance: Any, alpha: float, vectors: Floats) -> Floats:
    """The user's answer for each vector, checked."""
    codes = np.asarray(acceptance(vectors, alpha))
    numeric = codes.dtype.kind in "iuf"
    if (
        codes.shape != (len(vectors),)
        or not numeric
        or not ((codes == 0) | (codes == 1) | (codes == 2)).all()
    ):
        raise ValueError(
            f"acceptance must return 0 (interior), 1 (boundary) or 2 (outside) for each of the "
            f"{len(vectors)} row(s) of its vectors; it returned {np.array2string(codes, threshold=6)}"
        )
    return codes.astype(float)


def _snapped(scores: Floats) -> Floats:
    """Scores that tie up to round-off made equal, so that a plain `==` finds them."""
    values, at = np.unique(scores, return_inverse=True)
    fresh = np.append(True, values[1:] > tie_band(values[:-1])[1])
    return values[fresh][np.cumsum(fresh) - 1][at].reshape(scores.shape)
