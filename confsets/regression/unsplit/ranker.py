"""Full conformal regression of one response: no pilot and no seed, and every row is ranked.

For each new row and candidate response, everything is fitted to the augmented sample, and the candidate is
kept unless its score is among the strangest. The score is defined by `regimes.py`, `bases.py`,
`selection.py`, `models.py`, `outliers.py` and `scores.py`, in that order, and for a set by `density.py`.
`ranks.py` and `search.py` find what is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from confsets.conformal.rank import accepted, cutoff_rank, p_values
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.regression.pieces import Pieces
from confsets.regression.unsplit import frozen, ranks, regimes, search
from confsets.regression.unsplit.bases import Covariates
from confsets.regression.unsplit.models import Responses

# With fewer rows there is no basis for a fit.
FEWEST_ROWS = 5
# Beyond these a split gives intervals about as short, as `validation/small_tables.py` measures. With too many
# columns for products, its trees catch up sooner.
MOST_ROWS = 400
MOST_ROWS_WITHOUT_PRODUCTS = 250
# Rows times encoded columns. At this many a new row takes 20 to 40 milliseconds.
MOST_CELLS = 200_000
# New rows are answered at most this many at a time, which bounds the memory for their scores.
_CHUNK = 64
_HALF = Fraction(1, 2)


def is_small(n_rows: int, n_features: int) -> bool:
    """Whether a table of this shape is ranked whole. No cell is read, so the choice cannot favour any row."""
    most_rows = MOST_ROWS if n_features <= frozen.MOST_COLUMNS_FOR_PRODUCTS else MOST_ROWS_WITHOUT_PRODUCTS
    return FEWEST_ROWS <= n_rows <= most_rows and n_rows * n_features <= MOST_CELLS


class Candidates(NamedTuple):
    """New rows."""

    features: Floats
    group: Ints  # 0 if there are no groups, and -1 for one that the data lacks
    weight: Floats


@saved("unsplit_regression")
@dataclass(frozen=True, eq=False)
class UnsplitRegression:
    """The data's rows, sorted by value. Methods take new `rows` with the fields of `Candidates`."""

    features: Floats
    indicators: Bools
    y: Floats
    group_codes: Ints
    # Ratios of densities; None if the rows count equally.
    weights: Floats | None
    bounds: tuple[float, float]

    @classmethod
    def of(
        cls,
        features: Floats,
        indicators: Bools,
        y: Floats,
        group_codes: Ints | None = None,
        weights: Floats | None = None,
        bounds: Any = (-np.inf, np.inf),
    ) -> "UnsplitRegression":
        codes = np.zeros(len(y), np.int64) if group_codes is None else group_codes
        keys = [codes, *features.T, y]
        order = np.lexsort(keys if weights is None else [weights, *keys])
        return cls(
            features=np.array(features[order], float),
            indicators=np.array(indicators, bool),
            y=np.array(y[order], float),
            group_codes=codes[order],
            weights=None if weights is None else weights[order],
            bounds=(float(bounds[0]), float(bounds[1])),
        )

    def predict(self, features: Floats) -> Floats:
        """The response at which the models' averaged residual is zero, which estimates the median."""
        return self._in_range(self._lines(features)[:, 0])

    def unbounded(self, rows: Any, level: Fraction) -> Bools:
        """Where the data's rows are too few, or weigh too little, to rule anything out."""
        return self._required(rows, level) < 0

    def pvalues(self, rows: Any, y: Floats, side: str = "both") -> Floats:
        counts = self._counts(rows, y[:, None], [side])
        return p_values(*counts)[:, 0, 0] * self._within_bounds(y)

    def contains(self, rows: Any, y: Floats, level: Fraction, side: str = "both") -> Bools:
        counts = self._counts(rows, y[:, None], [side])
        return accepted(*counts, level)[:, 0, 0] & self._within_bounds(y)

    def ends(self, rows: Any, levels: Sequence[Fraction], side: str = "both") -> Floats:
        """For each level and row, the lower and upper ends of the hull of the candidates kept."""
        return self.predictions_and_ends(rows, levels, side)[1]

    def predictions_and_ends(
        self, rows: Any, levels: Sequence[Fraction], side: str = "both"
    ) -> tuple[Floats, Floats]:
        """`predict` and `ends` from one fit. Where no candidate is kept, both ends are the prediction."""
        predictions, hulls = self._hulls(rows, [(side, level) for level in levels])
        ends = hulls.swapaxes(0, 1)
        # Every level of such a row takes the prediction in, so that they stay nested.
        fallback = np.where(np.isnan(ends[..., 0]).any(axis=0), self._possible(predictions), np.nan)
        ends[..., 0] = self.bounds[0] if side == "upper" else np.fmin(ends[..., 0], fallback)
        ends[..., 1] = self.bounds[1] if side == "lower" else self._in_range(np.fmax(ends[..., 1], fallback))
        return predictions, ends

    def pieces(self, rows: Any, level: Fraction) -> Pieces:
        """Each row's set of the responses whose residuals are not among the least likely."""
        questions = [("density", level)]
        _, found = self._search(rows, questions, frozen.PROBES_FOR_PIECES, frozen.MOST_PIECES)
        return _joined(found[:, 0], self._is_whole)

    def quantiles(self, rows: Any, qs: Sequence[Fraction]) -> Floats:
        """A column for each q: above a half the largest candidate kept by an upper limit at 1 - q, and below
        it the smallest kept by a lower limit at q. Each is moved outwards if it would cross the median."""
        questions = [("lower", q) if q < _HALF else ("upper", 1 - q) for q in qs]
        predictions, hulls = self._hulls(rows, [*questions, ("lower", _HALF), ("upper", _HALF)])
        with np.errstate(invalid="ignore"):
            median = hulls[:, -2, 0] / 2 + hulls[:, -1, 1] / 2
        median = self._possible(np.where(np.isfinite(median), median, predictions))
        quantiles = np.empty((len(median), len(qs)))
        for at, q in enumerate(qs):
            if q < _HALF:
                quantiles[:, at] = np.fmin(hulls[:, at, 0], median)
            else:
                quantiles[:, at] = median if q == _HALF else np.fmax(hulls[:, at, 1], median)
        return quantiles

    def cdf(self, rows: Any, y: Floats) -> Floats:
        """The inverse of `quantiles`, which errs towards a half.

        It is the largest lower p-value at or below y, if that is under a half, and otherwise one less the
        largest upper p-value at or above y, if that is over a half.
        """
        centre, spread = self._lines(rows.features).T
        with np.errstate(over="ignore"):
            probes = centre[:, None] + spread[:, None] * np.array(frozen.PROBES)
        candidates = np.column_stack([y, probes])
        if self._is_whole:
            candidates = np.column_stack([np.floor(y), np.ceil(y), np.rint(probes)])
        candidates = candidates.clip(*self.bounds)
        lower, upper = np.moveaxis(p_values(*self._counts(rows, candidates, ["lower", "upper"])), -1, 0)
        below = (lower * (candidates <= y[:, None])).max(axis=1)
        above = (upper * (candidates >= y[:, None])).max(axis=1)
        return np.where(below < 0.5, below, np.maximum(1 - above, 0.5))

    @cached_property
    def _covariates(self) -> Covariates:
        return Covariates.of(self._numbers_first(self.features), int(np.count_nonzero(~self.indicators)))

    @cached_property
    def _is_whole(self) -> bool:
        return bool(regimes.is_whole(self.y).all())

    @cached_property
    def _atoms(self) -> Floats:
        values, counts = np.unique(self.y, return_counts=True)
        return values[counts >= max(frozen.ATOM_SHARE * len(self.y), 2)]

    @cached_property
    def _parts(self) -> list[tuple[Responses, search.Stretches]]:
        """The line's stretches, gathered by which of the data's rows they fit. Mostly there is one part.

        The first gives the predictions. It fits the rows that a candidate at the median response would.
        """
        augmented = np.append(self.y, np.sort(self.y)[len(self.y) // 2])
        central = regimes.regime_of(augmented, regimes.is_whole(augmented))
        gathered: dict[bytes, list[regimes.Stretch]] = {central.fitted[:-1].tobytes(): []}
        for stretch in regimes.stretches_of(self.y, *self.bounds):
            gathered.setdefault(stretch.regime.fitted[:-1].tobytes(), []).append(stretch)
        parts = []
        for fitted, stretches in gathered.items():
            n_powers = max((stretch.regime.n_powers for stretch in stretches), default=central.n_powers)
            responses = Responses.of(self.y, np.frombuffer(fitted, bool), n_powers)
            parts.append((responses, search.Stretches.of(stretches, len(self.y))))
        return parts

    def _numbers_first(self, features: Floats) -> Floats:
        return np.array(features[:, self.indicators.argsort(kind="stable")], float, order="C")

    def _within_bounds(self, y: Floats) -> Bools:
        return (self.bounds[0] <= y) & (y <= self.bounds[1])

    def _in_range(self, values: Floats) -> Floats:
        """The nearest values within the bounds, and not negative if no response is."""
        return values.clip(0.0 if self.y.min() >= 0 else -np.inf).clip(*self.bounds)

    def _possible(self, values: Floats) -> Floats:
        """The same, and whole if every response is."""
        return self._in_range(np.rint(values) + 0.0 if self._is_whole else values)

    def _row_weights(self, groups: Ints) -> Any:
        """For each new row, the weights of the data's rows: 0 outside its group, and at most 1."""
        in_group = groups[:, None] == self.group_codes
        return in_group * (1 if self.weights is None else self.weights / self.weights.max())

    def _candidate_weights(self, rows: Any) -> Any:
        if self.weights is None:
            return np.ones(len(rows.group), np.int64)
        with np.errstate(over="ignore"):
            return (rows.weight / self.weights.max()).clip(1e-100, 1e100)

    def _required(self, rows: Any, level: Fraction) -> Floats:
        """A candidate has p > alpha if the rows at least as strange weigh more than this."""
        groups, which = np.unique(rows.group, return_inverse=True)
        totals = self._row_weights(groups).sum(axis=1)
        if self.weights is None:
            return np.array([cutoff_rank(level, int(total)) - 0.5 for total in totals])[which]
        candidate_weights = self._candidate_weights(rows)
        return (
            level.numerator * (totals[which] + candidate_weights) - level.denominator * candidate_weights
        ) / level.denominator

    def _in_chunks(self, work: Any, n_new: int) -> None:
        """Call `work` on slices of the new rows, in threads, with a progress bar."""

        def block(start: int, stop: int) -> None:
            for at in range(start, stop, _CHUNK):
                work(slice(at, min(at + _CHUNK, stop)))

        n_functions = self._covariates.model_sizes[-1]
        nanoseconds = len(self.y) * (1000 + n_functions**2 + 50 * len(self.indicators))
        map_blocks(block, n_new, nanoseconds)

    def _lines(self, features: Floats) -> Floats:
        """Each new row's centre and spread."""
        features = self._numbers_first(features)
        lines = np.empty((len(features), 2))
        part = self._parts[0]

        def work(chunk: slice) -> None:
            search.score_candidates(
                problem=search.Problem.of(self._covariates, *part),
                features=features[chunk],
                candidates=np.empty((len(features[chunk]), 0)),
                sides=np.empty(0, np.int64),
                lines=lines[chunk],
                strangeness=np.empty((0, 0, 0, 0)),
            )

        self._in_chunks(work, len(features))
        return lines

    def _counts(self, rows: Any, candidates: Floats, sides: list[str]) -> tuple[Any, Any, Any]:
        """For each row, candidate and side: the weight of the data's rows that are at least as strange, the
        candidate's own weight, and the total."""
        n = len(self.y)
        features = self._numbers_first(rows.features)
        candidates = np.array(candidates, float, order="C")
        codes = np.array([ranks.SIDES.index(side) for side in sides])
        candidate_weights = self._candidate_weights(rows)
        at_least = np.zeros((*candidates.shape, len(sides)), candidate_weights.dtype)
        total = candidate_weights.copy()
        parts = self._parts

        def work(chunk: slice) -> None:
            # A candidate that lies in no stretch is stranger than every row.
            strangeness = np.zeros((*at_least[chunk].shape, n + 1))
            strangeness[..., n] = np.inf
            lines = np.empty((len(strangeness), 2))
            for part in parts:
                problem = search.Problem.of(self._covariates, *part)
                search.score_candidates(
                    problem, features[chunk], candidates[chunk], codes, lines, strangeness
                )
            weights = self._row_weights(rows.group[chunk])
            stranger = strangeness[..., :n] >= strangeness[..., n:]
            at_least[chunk] = (stranger * weights[:, None, None]).sum(axis=-1)
            total[chunk] += weights.sum(axis=1)

        self._in_chunks(work, len(features))
        return at_least, candidate_weights[:, None, None], total[:, None, None]

    def _search(
        self, rows: Any, questions: list[tuple[str, Fraction]], probes: Sequence[float], most_pieces: int
    ) -> tuple[Floats, Floats]:
        """Predictions, and for each row and (side, level) the ends of pieces that may touch, and then NaN."""
        features = self._numbers_first(rows.features)
        codes = np.array([ranks.SIDES.index(side) for side, _ in questions])
        required = np.column_stack([self._required(rows, level) for _, level in questions])
        offsets = np.array(probes)
        pieces = np.full((*required.shape, most_pieces, 2), np.nan)
        centres = np.empty((len(self._parts), len(features)))

        def work(chunk: slice) -> None:
            weights = self._row_weights(rows.group[chunk]).astype(float)
            for at, part in enumerate(self._parts):
                search.find_pieces(
                    problem=search.Problem.of(self._covariates, *part),
                    features=features[chunk],
                    weights=weights,
                    sides=codes,
                    required=required[chunk],
                    offsets=offsets,
                    atoms=self._atoms,
                    centres=centres[at, chunk],
                    pieces=pieces[chunk],
                )

        self._in_chunks(work, len(features))
        pieces[required < 0, 0] = self.bounds
        pieces[np.abs(pieces) == regimes.LARGEST_FLOAT] *= np.inf
        # A piece that is open at zero is shown as ending there.
        pieces[np.abs(pieces) <= np.nextafter(0, 1)] = 0.0
        return self._in_range(centres[0]), pieces

    def _hulls(self, rows: Any, questions: list[tuple[str, Fraction]]) -> tuple[Floats, Floats]:
        predictions, pieces = self._search(rows, questions, frozen.PROBES, most_pieces=1)
        return predictions, pieces[:, :, 0]


def _joined(found: Floats, whole: bool) -> Pieces:
    """From each row's (low, high) pairs, in any order and padded with NaN, its disjoint pieces in order."""
    found = np.take_along_axis(found, found[..., :1].argsort(axis=1), axis=1)
    lows = found[..., 0]
    highest_so_far = np.fmax.accumulate(found[..., 1], axis=1)
    next_value = highest_so_far + 1 if whole else np.nextafter(highest_so_far, np.inf)
    present = ~np.isnan(lows)
    # A pair starts a piece if a value is left out before it, and ends one if the next pair starts another.
    starts = present.copy()
    starts[:, 1:] &= lows[:, 1:] > next_value[:, :-1]
    stops = present.copy()
    stops[:, :-1] &= starts[:, 1:] | ~present[:, 1:]
    return Pieces(sizes=starts.sum(axis=1), ends=np.column_stack([lows[starts], highest_so_far[stops]]))
