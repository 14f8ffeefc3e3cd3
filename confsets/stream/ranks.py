"""Algorithm 1 and the conjugate rule: each candidate's rank among the rows before it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.rank import TIE, count_augmented, tie_band
from confsets.core.threads import map_blocks
from confsets.kernels.stream_ranks import LARGEST, contested_pairs, count_above, own_and_rival
from confsets.scores.batches import BatchLearner
from confsets.stream.fits import keep, learner_for
from confsets.stream.pairs import augmented_pairs, short_cut
from confsets.stream.pilots import AUGMENTED, Pilot
from confsets.stream.plan import Plan

_NO_LABELS = np.empty(0, dtype=np.int64)
# Blocks shrink when their changes, or their table of counts, would pass this many entries.
_MOST_ENTRIES = 2_000_000


class Ranks(NamedTuple):
    """Arrays that end in (steps, classes). A row is contested unless its own score is below its rival."""

    greater: Ints  # among all ranked rows, then among the contested ones
    equal: Ints  # likewise, the candidate included; the contested counts mean nothing unless it is contested
    own: Floats
    contested: Bools


def is_contested(pairs: Floats) -> Bools:
    return contested_pairs(pairs.reshape(-1, 2), TIE).reshape(pairs.shape[:-1])


def rank_stream(plan: Plan) -> Ranks:
    shape = (len(plan.X), plan.classes)
    counts = np.empty((2, 2, *shape), dtype=np.int64)
    ranks = Ranks(counts[0], counts[1], np.empty(shape), np.empty(shape, dtype=bool))
    if len(plan.X) and AUGMENTED not in plan.pilot_at(0) and plan.options.scale != "all":
        # Rows learnt earlier are fitted first, under a progress bar of their own.
        learner_for(plan, plan.options.scores[0], plan.pilot_at(0), int(plan.history[0]))
    with progress_bar(len(plan.X)) as advance:
        for start, stop, pilot in plan.epochs():
            if AUGMENTED in pilot:
                _rank_augmented(plan, start, stop, ranks, advance)
            else:
                _rank_epoch(plan, start, stop, pilot, ranks, advance)
    return ranks


def _rank_augmented(plan: Plan, start: int, stop: int, out: Ranks, advance: Callable[[int], object]) -> None:
    """Every score changes at every step, so whole tables are ranked."""
    score, rows, d = plan.options.scores[0], int(plan.history[stop - 1]) + 1, plan.X.shape[1]
    compiled = short_cut(plan, score) is not None
    block = max(1, min(64 if compiled else 8, _MOST_ENTRIES // (rows * max(d, plan.classes))))

    def rank_rows(first: int, last: int) -> None:
        for at in range(start + first, start + last, block):
            steps = slice(at, min(at + block, start + last))
            pairs, sizes = augmented_pairs(plan, score, at, steps.stop), plan.history[steps]
            candidate = (np.arange(len(sizes)), slice(None), sizes)
            ranked = np.ones(pairs.shape[:3], dtype=bool)
            ranked[:, :, :-1] = plan.groups[: sizes[-1]] == plan.pools[:, None]
            ranked[candidate] = True
            scores, contested = pairs[..., 0], is_contested(pairs)
            pooled = np.where([ranked, ranked & contested], scores, np.nan)
            out.greater[:, steps], out.equal[:, steps] = count_augmented(pooled, scores[candidate])
            out.own[steps], out.contested[steps] = scores[candidate], contested[candidate]
            advance(len(sizes))

    if compiled and plan.y is None:
        map_blocks(rank_rows, stop - start, rows * rows * (1 + 0.1 * d))
    else:
        rank_rows(0, stop - start)


def _rank_epoch(
    plan: Plan, start: int, stop: int, pilot: Pilot, out: Ranks, advance: Callable[[int], object]
) -> None:
    score, size = plan.options.scores[0], int(plan.history[start])
    learner = learner_for(plan, score, pilot, size)
    X = plan.features(score, plan.X[start:stop], pilot)
    shared = plan.y is None and learner.row_cost is not None
    if not shared:
        learner = learner.with_room(0 if plan.y is None else len(X))

    def rank_rows(first: int, last: int) -> None:
        most = max(1, min(64, _MOST_ENTRIES // plan.classes**2))
        while first < last:
            end = min(last, first + min(most, learner.block_rows))
            y = None if plan.y is None else plan.y[start + first : start + end]
            entries = _rank_block(plan, learner, start + first, X[first:end], y, pilot, out)
            most = max(1, min(8 * most, 1024, _MOST_ENTRIES * (end - first) // entries))
            advance(end - first)
            first = end

    if shared:
        map_blocks(rank_rows, len(X), learner.row_cost or 0)
    else:
        rank_rows(0, len(X))
    if plan.y is not None:
        keep(plan, score, pilot, size + len(X), learner)


def _rank_block(
    plan: Plan, learner: BatchLearner, step: int, X: Floats, y: Ints | None, pilot: Pilot, out: Ranks
) -> int:
    """Rank the rows from `step` on into `out`, and return how many entries that took."""
    held, shape = int(plan.history[step]), (len(X), plan.classes)
    before = own_and_rival(np.ascontiguousarray(learner.scores, dtype=float), plan.state.y[:held])
    tried = learner.try_rows(X, y)
    pairs = np.concatenate([before, tried.candidates, tried.pairs])
    own, contested = pairs[:, 0], is_contested(pairs)
    lowest, highest = tie_band(tried.candidates[:, 0].clip(-LARGEST, LARGEST))
    bounds = np.array([highest, np.nextafter(lowest, -np.inf)])
    edges = np.sort(bounds, axis=None)
    groups = plan.groups[: held + len(X)].copy()
    groups[plan.pilot_rows(pilot)] = -1
    labels = _NO_LABELS if y is None else y
    asked = np.searchsorted(edges, bounds)
    above = count_above(
        edges, asked, groups, plan.pools, labels, pairs, contested, held, tried.trials, tried.rows
    )
    steps, candidates = slice(step, step + len(X)), slice(held, held + len(tried.candidates))
    out.greater[:, steps] = above[:, 0].reshape(2, *shape)
    out.equal[:, steps] = (above[:, 1] - above[:, 0] + 1).reshape(2, *shape)
    out.own[steps], out.contested[steps] = (
        own[candidates].reshape(shape),
        contested[candidates].reshape(shape),
    )
    return len(tried.rows) + len(edges) * plan.classes
