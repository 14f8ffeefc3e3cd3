"""Algorithm 2: sets from a user's acceptance set for vectors of scores."""

from functools import partial
from typing import Any

import numpy as np

from confsets.conformal.rank import accepted, count_augmented
from confsets.core.arrays import Bools, Floats
from confsets.core.progress import progress_bar
from confsets.scores.symmetry import check_symmetric
from confsets.stream.plan import Plan
from confsets.stream.vectors import score_vectors


def accept_stream(plan: Plan, tau: Floats | None) -> tuple[Bools, Floats]:
    """Which labels are kept, (levels, steps, classes), and each candidate's first score."""
    options, steps = plan.options, range(len(plan.X))
    kept = np.empty((len(options.levels), len(steps), plan.classes), dtype=bool)
    own = np.empty(kept.shape[1:])
    with progress_bar(len(steps)) as advance:
        for step, by_label in enumerate(score_vectors(plan, options.scores, steps)):
            for label, vectors in enumerate(by_label):
                own[step, label] = vectors[-1, 0]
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
    return kept, own


def _codes(acceptance: Any, alpha: float, vectors: Floats) -> Floats:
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
