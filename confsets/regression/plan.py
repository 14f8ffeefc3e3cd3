"""What a regression was asked for, and so which method runs and how many rows it learns from."""

from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import numpy as np

from confsets.conformal.design import Design
from confsets.conformal.rank import rows_needed
from confsets.conformal.split import whole_ranks
from confsets.core.features import Encoding
from confsets.core.options import read_level
from confsets.regression.centres import Centre
from confsets.regression.response import FEWEST_FITTED
from confsets.regression.spread import FEWEST_FOR_SCALE, MOST_FOR_SCALE
from confsets.regression.unsplit.ranker import is_small

# Beyond this many pilot rows the built-in trees, with their fixed size, gain little.
_MOST_FOR_TREES = 100_000
# Least squares on this many rows for each column is within 0.05% of the true line's interval.
_ROWS_A_SLOPE = 1000
# Around a fitted model, this many rows are ranked before any is spent on a scale. Their coverage has sd 0.03.
_RANKED_FIRST = 100


class Answer(Enum):
    INTERVAL = "interval"
    SET = "set"


class Mode(Enum):
    # Full conformal with the built-in models, for a small table.
    UNSPLIT = auto()
    # A pilot is learnt from, and the other rows are ranked. Around a fitted model it may be empty.
    SPLIT = auto()
    # CV+: each row is ranked under a model of the other folds.
    CROSS_VALIDATED = auto()
    # The levels need every row, and the model cannot do without a pilot: full conformal with no covariates.
    NO_MODEL = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """The caller's options. One of `model` and `fitted` is None."""

    answer: Answer
    levels: tuple[Fraction, ...]
    confidence: Fraction | None
    model: Any
    fitted: Any
    bounds: Any
    exposure: Any
    pilot_share: Any
    seed: int
    side: str = "both"
    method: str = "auto"
    folds: Any = None
    is_adaptive: bool = True

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.model, str)

    @property
    def is_automatic(self) -> bool:
        return self.is_built_in and self.model == "auto"

    @property
    def wants_curves(self) -> bool:
        """Whether one numeric covariate would get centile curves."""
        is_plain = self.is_adaptive and self.exposure is None
        return self.answer is Answer.INTERVAL and self.is_automatic and is_plain


@dataclass(frozen=True, eq=False)
class FittingPlan:
    mode: Mode
    # In rows, or in subjects.
    pilot_size: int = 0
    # Each group keeps the rows that these need.
    levels_served: tuple[Fraction, ...] = ()


def check_request(request: Request, design: Design) -> None:
    """Refuse options that cannot go together, with the reason."""
    if request.confidence and design.weights is not None:
        option = "subjects" if design.subjects else "weights"
        raise ValueError(
            f"confidence= cannot go with {option}=: its Beta law needs independent rows of equal weight"
        )
    if request.exposure is not None and not request.is_built_in:
        raise ValueError(
            "exposure= is for the built-in models. Your own model must predict the response itself, exposure "
            "included; the widths then follow its predictions"
        )
    if request.method != "cv+":
        if request.folds is not None:
            raise ValueError("folds= is for method='cv+'; give that too, or leave folds out")
        return
    if request.fitted is not None or request.is_built_in:
        raise ValueError(
            "method='cv+' trains your own model on each fold, so it needs a regressor or a function as model="
        )
    reasons = {
        "confidence": (request.confidence, "that needs one fixed model"),
        "by": (design.groups, "its bound is not proven within groups"),
        "weights": (design.density_ratio, "its bound is not proven for a shifted population"),
        "pilot_share": (request.pilot_share, "it has no pilot"),
    }
    for option, (value, reason) in reasons.items():
        if value is not None:
            raise ValueError(f"method='cv+' cannot go with {option}=: {reason}")


def plan_for(request: Request, design: Design, centre: Centre, n_columns: int) -> FittingPlan:
    """No cell is read, so the plan cannot favour any row. `n_columns` counts encoded columns."""
    n_responses = len(centre.y.columns)
    if request.method == "cv+":
        return FittingPlan(Mode.CROSS_VALIDATED)
    if _may_go_unsplit(request, design, n_responses) and is_small(design.n, n_columns):
        return FittingPlan(Mode.UNSPLIT)
    n = design.n_units
    wanted = _wanted_pilot(request, n, centre, n_columns)
    needs = sorted(rows_needed(level, request.confidence) for level in request.levels)
    # The easiest level may take the whole pilot. A harder one may take half, or else it goes short itself.
    served = [need for need in needs if need <= n and (need == needs[0] or n - need >= wanted / 2)]
    size = min(wanted, n - max(served, default=1))
    if size < FEWEST_FITTED:
        if request.fitted is not None and n_responses == 1:
            size = 0
        elif design.is_plain and request.confidence is None:
            return FittingPlan(Mode.NO_MODEL)
        else:
            size = FEWEST_FITTED
    if size >= n:
        unit = "subject" if design.subjects else "row"
        raise ValueError(
            f"{n} {unit}(s) are too few: {FEWEST_FITTED} are needed to learn from, and more to rank"
        )
    return FittingPlan(
        Mode.SPLIT, pilot_size=size, levels_served=tuple(Fraction(1, need + 1) for need in served)
    )


def _may_go_unsplit(request: Request, design: Design, n_responses: int) -> bool:
    needs_fixed_score = request.confidence or design.subjects or request.exposure is not None
    asks_to_split = request.method == "split" or request.pilot_share is not None or not request.is_adaptive
    return request.is_automatic and n_responses == 1 and not needs_fixed_score and not asks_to_split


def _wanted_pilot(request: Request, n: int, centre: Centre, n_columns: int) -> int:
    """Half of a small sample and three quarters of a larger one; around a fitted model, at most half."""
    if request.pilot_share is not None:
        wanted = round(read_level(request.pilot_share, "pilot_share") * n)
    elif request.fitted is not None:
        wanted = min(n // 2, n - _RANKED_FIRST, MOST_FOR_SCALE)
        if not request.is_adaptive or centre.predicts_quantiles or wanted < FEWEST_FOR_SCALE:
            return 0
        wanted = whole_ranks(n, wanted)
    else:
        wanted = whole_ranks(n, n * np.interp(n, [40, 160], [0.5, _largest_share(request, centre)]))
        if request.is_built_in:
            most = _MOST_FOR_TREES if request.is_automatic else max(MOST_FOR_SCALE, _ROWS_A_SLOPE * n_columns)
            wanted = min(wanted, most)
    return max(wanted, FEWEST_FITTED)


def _largest_share(request: Request, centre: Centre) -> float:
    if request.confidence:  # a tolerance limit pays for every ranked row that it lacks
        return 0.5
    encoding = centre.covariates
    if request.wants_curves and isinstance(encoding, Encoding) and (~encoding.indicators).sum() == 1:
        return 2 / 3  # one curve is soon learnt, and outer centiles need ranked rows; tuned on `abdom`
    return 0.75
