"""The search along the line for the candidates that are kept, and the compiled loops over new rows.

In each stretch of one regime, a few probes are ranked: its two ends, points around the fit, and values that
many responses share. Wherever a kept probe and a rejected one are neighbours, the end between them is found
by a root search. Positions on the line are measured by arcsinh((y - centre) / spread), so that an end near
1e300 takes few more steps than a near one.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.regression.unsplit import (
    bases,
    frozen,
    models,
    prediction,
    ranks,
    regimes,
    ridge,
    scores,
    selection,
)

# Bisection of the whole line of floats takes under 70 steps, and at least every third step bisects.
_MOST_STEPS = 210
# numba compiles a function's callees again with it. Pasting those in between halves the time to compile.
_pasted = kernel(inline="always")


class Stretches(NamedTuple):
    """Stretches in which the same rows of the data are fitted, as the compiled loops read them."""

    lows: Floats
    highs: Floats
    numbers: Ints
    modes: Ints
    n_powers: Ints
    imposed: Floats  # (stretches, n + 1)

    @classmethod
    def of(cls, stretches: list[regimes.Stretch], n: int) -> "Stretches":
        return cls(
            lows=np.array([stretch.low for stretch in stretches], float),
            highs=np.array([stretch.high for stretch in stretches], float),
            numbers=np.array([stretch.numbers for stretch in stretches], np.int64),
            modes=np.array([stretch.regime.fitted[-1] for stretch in stretches], np.int64),
            n_powers=np.array([stretch.regime.n_powers for stretch in stretches], np.int64),
            imposed=np.array([stretch.regime.imposed for stretch in stretches]).reshape(-1, n + 1),
        )


class Problem(NamedTuple):
    """The data, some stretches of the line, and one thread's room to work in."""

    covariates: bases.Covariates
    responses: models.Responses
    stretches: Stretches
    room: bases.Bases
    chosen: selection.SelectionRoom
    fits: models.Fits
    scratch: scores.Scratch
    ranking: ranks.RankingRoom
    signed: Floats

    @classmethod
    def of(cls, covariates: bases.Covariates, responses: models.Responses, stretches: Stretches) -> "Problem":
        fits = models.Fits.empty(covariates)
        return cls(
            covariates=covariates,
            responses=responses,
            stretches=stretches,
            room=bases.Bases.empty(covariates),
            chosen=selection.SelectionRoom.empty(covariates),
            fits=fits,
            scratch=scores.Scratch.empty(fits),
            ranking=ranks.RankingRoom.empty(len(responses.values)),
            signed=np.zeros_like(responses.fitted),
        )


class Line(NamedTuple):
    """Where one new row's response is expected, and how many models serve all its candidates."""

    centre: float
    spread: float
    n_models: int


class Question(NamedTuple):
    """A candidate in this stretch is kept if the rows at least as strange weigh more than `required`."""

    stretch: int
    side: int
    weights: Floats
    required: float


class Probe(NamedTuple):
    candidate: float
    score: float
    margin: float


@_pasted
def _fit(problem: Problem, new: Floats) -> Line:
    n_models = models.fit_models(problem.covariates, new, problem.responses, problem.room, problem.fits)
    responses = problem.responses
    n_all = models.fit_selected_models(
        problem.covariates,
        responses,
        problem.room,
        problem.chosen,
        responses.origin,
        models.LEFT_OUT,
        responses.n_powers,
        problem.fits,
        n_models,
    )
    centre, spread = prediction.predict(responses, problem.fits, n_all, problem.scratch)
    largest = regimes.LARGEST_FLOAT
    return Line(min(max(centre, -largest), largest), min(spread, largest), n_models)


@ridge.inner
def _score(problem: Problem, line: Line, stretch: int, candidate: float, signed: Floats) -> None:
    stretches = problem.stretches
    rules = scores.Rules(stretches.modes[stretch], stretches.n_powers[stretch], stretches.imposed[stretch])
    n_models = models.fit_selected_models(
        problem.covariates,
        problem.responses,
        problem.room,
        problem.chosen,
        candidate,
        rules.mode,
        rules.n_powers,
        problem.fits,
        line.n_models,
    )
    scores.score_rows(problem.responses, problem.fits, n_models, candidate, rules, problem.scratch, signed)


@ridge.inner
def _ranked(ranking: ranks.RankingRoom, question: Question, candidate: float, signed: Floats) -> Probe:
    margin = ranks.margin(signed, question.side, question.weights, question.required, ranking)
    return Probe(candidate, signed[len(question.weights)], margin)


@ridge.inner
def _position(line: Line, candidate: float) -> float:
    distance = (candidate - line.centre) / line.spread
    return math.asinh(min(max(distance, -regimes.LARGEST_FLOAT), regimes.LARGEST_FLOAT))


@ridge.inner
def _between(line: Line, first: float, second: float, share: float, whole: bool) -> float:
    """The candidate at this share of the way from `first` to `second`, or NaN if none is left to try."""
    low = min(first, second)
    high = max(first, second)
    start = _position(line, first)
    length = _position(line, second) - start
    candidate = line.centre + line.spread * math.sinh(start + share * length)
    if whole:
        candidate = min(max(np.rint(candidate), low + 1), high - 1)
    elif abs(length) < frozen.PRECISION:
        return math.nan
    if not low < candidate < high:
        candidate = np.rint(low / 2 + high / 2) if whole else low / 2 + high / 2
    return candidate if low < candidate < high else math.nan


@_pasted
def _end_between(problem: Problem, line: Line, question: Question, kept: Probe, rejected: Probe) -> float:
    """Where the margin changes sign, rounded outwards, by the Illinois form of regula falsi."""
    whole = problem.stretches.numbers[question.stretch] == regimes.WHOLE_NUMBERS
    inside = kept.candidate
    outside = rejected.candidate
    inside_margin = kept.margin
    outside_margin = rejected.margin
    run = 0  # how many steps in a row have moved the inside end, or minus that number for the outside one
    for _ in range(_MOST_STEPS):
        share = inside_margin / (inside_margin - outside_margin)
        if abs(run) > 2 or not 0 < share < 1:
            share = 0.5
        candidate = _between(line, inside, outside, min(max(share, 1e-4), 1 - 1e-4), whole)
        if math.isnan(candidate):
            break
        _score(problem, line, question.stretch, candidate, problem.signed)
        margin = _ranked(problem.ranking, question, candidate, problem.signed).margin
        if margin >= 0:
            inside = candidate
            inside_margin = margin
            outside_margin /= 2 if run > 0 else 1
            run = max(run, 0) + 1
        else:
            outside = candidate
            outside_margin = margin
            inside_margin /= 2 if run < 0 else 1
            run = min(run, 0) - 1
    return inside if whole else outside


@_pasted
def _kept_between(problem: Problem, line: Line, question: Question, left: Probe, right: Probe) -> Probe:
    """Between a probe rejected as too low and one rejected as too high, a kept one, however narrow the set.

    If there is none, as among whole numbers there may not be, the probe that is returned is a rejected one.
    """
    whole = problem.stretches.numbers[question.stretch] == regimes.WHOLE_NUMBERS
    while left.margin < 0 and right.margin < 0 and left.score * right.score < 0:
        candidate = _between(line, left.candidate, right.candidate, 0.5, whole)
        if math.isnan(candidate):
            break
        _score(problem, line, question.stretch, candidate, problem.signed)
        middle = _ranked(problem.ranking, question, candidate, problem.signed)
        if middle.margin >= 0:
            return middle
        if middle.score * left.score > 0:
            left = middle
        else:
            right = middle
    return Probe(math.nan, math.nan, -1.0)


@ridge.inner
def _place_probes(
    stretches: Stretches, stretch: int, line: Line, offsets: Floats, atoms: Floats, candidates: Floats
) -> int:
    """Fill in ascending candidates from one end of the stretch to the other, and return their number."""
    high = stretches.highs[stretch]
    candidates[0] = stretches.lows[stretch]
    count = 1
    next_atom = 0
    for k in range(len(offsets) + 1):
        candidate = min(line.centre + line.spread * offsets[k], high) if k < len(offsets) else high
        if stretches.numbers[stretch] == regimes.WHOLE_NUMBERS:
            candidate = np.rint(candidate)
        while next_atom < len(atoms) and atoms[next_atom] < candidate:
            count = _add_probe(candidates, count, atoms[next_atom])
            next_atom += 1
        count = _add_probe(candidates, count, candidate)
    return count


@ridge.inner
def _add_probe(candidates: Floats, count: int, candidate: float) -> int:
    if candidate <= candidates[count - 1]:
        return count
    candidates[count] = candidate
    return count + 1


@ridge.inner
def _add_piece(pieces: Floats, low: float, high: float) -> None:
    """Put it in the first free place. If there is none, the last piece grows to hold it."""
    at = 0
    while at < len(pieces) - 1 and not math.isnan(pieces[at, 0]):
        at += 1
    if not math.isnan(pieces[at, 0]):
        low = min(low, pieces[at, 0])
        high = max(high, pieces[at, 1])
    pieces[at, 0] = low
    pieces[at, 1] = high


@_pasted
def _scan(
    problem: Problem, line: Line, question: Question, candidates: Floats, signed: Floats, pieces: Floats
) -> None:
    """Add the kept pieces of one stretch, given its probes and their rows' signed scores."""
    left = _ranked(problem.ranking, question, candidates[0], signed[0])
    start = left.candidate
    for k in range(1, len(candidates)):
        right = _ranked(problem.ranking, question, candidates[k], signed[k])
        if left.margin >= 0 > right.margin:
            _add_piece(pieces, start, _end_between(problem, line, question, left, right))
        elif right.margin >= 0 > left.margin:
            start = _end_between(problem, line, question, right, left)
        elif left.margin < 0:
            middle = _kept_between(problem, line, question, left, right)
            if middle.margin >= 0:
                low = _end_between(problem, line, question, middle, left)
                _add_piece(pieces, low, _end_between(problem, line, question, middle, right))
        left = right
    if left.margin >= 0:
        _add_piece(pieces, start, left.candidate)


@kernel()
def find_pieces(
    problem: Problem,
    features: Floats,
    weights: Floats,
    sides: Ints,
    required: Floats,
    offsets: Floats,
    atoms: Floats,
    centres: Floats,
    pieces: Floats,
) -> None:
    """Fill in `pieces[row, question]`, which comes full of NaN, with the (low, high) ends of what is kept.

    `weights[row]` are those of the data's rows, and `required[row, question]` is as in `Question`. The probes
    are at `offsets` spreads from the centre, which goes in `centres[row]`, and at the `atoms`.
    """
    candidates = np.empty(len(offsets) + len(atoms) + 2)
    signed = np.zeros((len(candidates), len(problem.signed)))
    for row in range(len(features)):
        line = _fit(problem, features[row])
        centres[row] = line.centre
        for stretch in range(len(problem.stretches.lows)):
            count = _place_probes(problem.stretches, stretch, line, offsets, atoms, candidates)
            for k in range(count):
                _score(problem, line, stretch, candidates[k], signed[k])
            for at in range(len(sides)):
                if required[row, at] >= 0:
                    question = Question(stretch, sides[at], weights[row], required[row, at])
                    _scan(problem, line, question, candidates[:count], signed, pieces[row, at])


@kernel()
def score_candidates(
    problem: Problem, features: Floats, candidates: Floats, sides: Ints, lines: Floats, strangeness: Floats
) -> None:
    """Fill in `strangeness[row, k, side]` for each `candidates[row, k]` that lies in one of the stretches,
    and `lines[row]` with the centre and the spread."""
    stretches = problem.stretches
    n = len(problem.responses.values)
    for row in range(len(features)):
        line = _fit(problem, features[row])
        lines[row, 0] = line.centre
        lines[row, 1] = line.spread
        for k, candidate in enumerate(candidates[row]):
            kind = regimes.WHOLE_NUMBERS if candidate == np.rint(candidate) else regimes.FRACTIONS
            for stretch in range(len(stretches.lows)):
                if not stretches.lows[stretch] <= candidate <= stretches.highs[stretch]:
                    continue
                if stretches.numbers[stretch] not in (kind, regimes.ALL_NUMBERS):
                    continue
                _score(problem, line, stretch, candidate, problem.signed)
                for at, side in enumerate(sides):
                    ranks.measure_strangeness(
                        problem.signed, n, side, problem.ranking, strangeness[row, k, at]
                    )
                break
