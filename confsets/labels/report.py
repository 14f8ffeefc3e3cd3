"""A stream's result in words: what was promised, what happened, and whether the two agree."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from confsets.conformal.outcomes import WIDENING
from confsets.core.arrays import Floats, Ints
from confsets.core.wording import omitted_text, percent
from confsets.labels.call import MISSING
from confsets.labels.levels import Adaptation
from confsets.labels.plan import ranked_rows
from confsets.labels.predictions import Predictions
from confsets.labels.probabilities import ProbabilityColumns
from confsets.labels.settings import Options, works_in_epochs
from confsets.labels.state import StreamState, model_name, model_of

PRECISION_NOTE = (
    "Precision, the share of a label's decisions that are right, has no bound here; see select()."
)
_MOST_CLASSES = 12
# At most one result in this many, of exchangeable rows, is said to contradict its guarantee.
_ONE_IN = 1000


def refuses_novel(state: StreamState, options: Options) -> bool:
    """A named score keeps the paper's sets."""
    return model_of(state) is not None or any(map(works_in_epochs, options.distinct_scores))


def scorer_text(state: StreamState, options: Options) -> str:
    return model_name(state) or ", ".join(map(repr, options.scores))


def levels_name(levels: tuple[Fraction, ...]) -> str:
    """For one set, given each class's alpha."""
    return "alpha by class" if len(set(levels)) > 1 else f"alpha = {float(levels[0]):g}"


def promise_text(state: StreamState, options: Options, at: int) -> str:
    """The guarantee at the level with this position."""
    levels = options.levels[at]
    differ = len(set(levels)) > 1
    name = levels_name(levels)
    if state.adaptation is not None:
        return f"{name}, adapting: {_long_run_text(state.adaptation, options.by_class, at)}"
    if differ:
        each = (f"{percent(1 - level)} of {c}" for c, level in zip(state.classes, levels, strict=True))
        return f"{name}: coverage at least {', '.join(each)}"
    scope = "within each class" if options.by_class else "over all rows, not within each class"
    promise = f"{name}: at least {percent(1 - levels[0])} coverage {scope}"
    if levels[0] > Fraction(1, 2):
        promise += f"\n(for {percent(levels[0])} coverage, pass alpha={float(1 - levels[0]):g})"
    return promise


def _long_run_text(adaptation: Adaptation, by_class: bool, at: int) -> str:
    n = int(adaptation.followed.sum())
    slack = math.ceil(adaptation.slack[at].max())
    rows = "each class's first T rows" if by_class else "the first T rows"
    bound = f"on any sequence, the error of {rows} is at most alpha + {slack} / T"
    if by_class or n == 0:
        return bound
    most = min(adaptation.alpha[at, 0] + slack / n, 1)
    rate = adaptation.errors[at, 0] / n
    return f"{bound}\nSo far T = {n:,}, the bound is {most:.1%}, and the error is {rate:.1%}."


def rates_text(overall: pd.DataFrame, classes: pd.DataFrame) -> str:
    """One level's rows of the two summaries."""
    overall = overall.assign(precision=1 - overall["decided_error_rate"])
    headings = {"n": "rows", "error_rate": "error", "refusal_rate": "refused", "empty_rate": "empty"}
    if overall["error_rate"].notna().any():
        headings["precision"] = "precision"
    seen = classes[(classes["n"] > 0) | classes["precision"].notna()]
    shown = seen if len(seen) <= _MOST_CLASSES else seen.nlargest(_MOST_CLASSES, "error_rate")
    table = pd.concat([overall[list(headings)], shown[list(headings)]]).rename(columns=headings)
    text = _table_text(table, ["all rows", *(f"  {name}" for name in shown["label"])])
    if len(shown) < len(seen):
        text += f"\n  and {len(seen) - len(shown)} classes with no higher error"
    return text


def estimates_text(classes: pd.DataFrame) -> str:
    """One level's rows of `ranked_summary`."""
    shown = classes if len(classes) <= _MOST_CLASSES else classes.nsmallest(_MOST_CLASSES, "precision")
    headings = {"n": "rows", "refusal_rate": "refused", "precision": "precision"}
    text = _table_text(
        shown[list(headings)].rename(columns=headings), [f"  {name}" for name in shown["label"]]
    )
    if len(shown) < len(classes):
        text += f"\n  and {len(classes) - len(shown)} classes with no lower precision"
    return f"Estimated from the table's ranked rows:\n{text}"


def _table_text(table: pd.DataFrame, row_names: list[str]) -> str:
    return table.set_axis(row_names).to_string(float_format="{:.1%}".format, na_rep="-")


def notes(result: Predictions, shows_precision: bool) -> list[str]:
    """What else the reader must know, and each condition beyond exchangeability."""
    state = result.state
    options = result._options
    lines = []
    if shows_precision:
        lines.append(PRECISION_NOTE)
    if result.novel.any():
        fate = "so given wider sets" if refuses_novel(state, options) else "classified all the same"
        lines.append(f"Novel rows, unlike all earlier ones and {fate}: {result.novel.sum():,}.")
    if result.labels is not None and (missing := (result.labels == MISSING).sum()):
        lines.append(f"Labels still missing, and left out of the errors: {missing:,}.")
    if state.forgotten:
        lines.append(f"The first {state.forgotten:,} rows came before a change, and are forgotten.")
    if not options.adapt:
        lines += _conditions(result)
    elif not result._rows_were_learnt:
        lines.append("No bound covers these sets until learn() gets this result as issued=.")
    # A call that learns has added its own to the state's count.
    omitted = state.omitted + (0 if result._rows_were_learnt else result.gaps.count)
    if omitted:
        lines.append(omitted_text(omitted))
    return lines


def _conditions(result: Predictions) -> list[str]:
    state = result.state
    lines = []
    if isinstance(state.encoding, ProbabilityColumns):
        lines.append("That coverage needs a model that was trained on other rows.")
    if _tau_was_given(result):
        lines.append("tau was given: that coverage holds only if it was drawn uniformly at random.")
    effective = "" if state.weighting is None else f"{state.weighting.effective_rows():,.1f}"
    if state.design == "subjects":
        lines.append(f"That coverage is for a row of a new subject, ranked among {effective} subjects.")
    if state.design == "weights":
        lines.append(f"That coverage needs the weights to be the true ratio. Effective rows: {effective}.")
    return lines


def _tau_was_given(result: Predictions) -> bool:
    return result.tau is not None and not result._options.smooth and bool((result.tau < 1).any())


def excesses(result: Predictions) -> list[str | None]:
    """For each level, the stretch of rows with the least likely errors, if chance cannot explain them.

    In a stream that learns as it goes, errors are no more likely than independent ones at rate alpha. So k of
    m rows err with chance at most exp(-m KL(k / m, alpha)) (Chernoff, 1952), and Bonferroni's bound covers
    stretches of every length. Rows predicted from one state share the luck of its `ranked` rows and may be
    in any order, so they are one stretch, compared with those rows as a second sample.
    """
    options = result._options
    errors = result._errors()
    found: list[str | None] = [None] * len(errors)
    # One new subject's rows may all err together, and nothing says which rows those are.
    if options.adapt or result.state.design == "subjects" or _tau_was_given(result) or not errors.any():
        return found

    ranked = None if result._rows_were_learnt else ranked_rows(result.state, options)
    groups = np.where(result._codes == MISSING, -1, options.label_groups[result._codes])
    alpha = np.array(options.group_levels, dtype=float)
    strongest = np.full(len(alpha), np.log(_ONE_IN * alpha.size))
    for group in np.unique(groups[groups >= 0]):
        rows = np.flatnonzero(groups == group)
        starts, stops, tests = _stretches(len(rows), whole=ranked is not None)
        so_far = np.pad(errors[:, rows].cumsum(axis=1), ((0, 0), (1, 0)))
        counts = so_far[:, stops] - so_far[:, starts]
        sizes = stops - starts
        n_ranked = None if ranked is None else ranked[group]
        evidence = _evidence(counts, sizes, alpha[:, [group]], n_ranked) - np.log(tests)
        for at in np.flatnonzero(evidence.max(axis=1) > strongest):
            worst = evidence[at].argmax()
            strongest[at] = evidence[at, worst]
            which = f" of class {result.state.classes[group]}" if options.by_class else ""
            when = f" from t = {result._times[rows[starts[worst]]]:,}" if ranked is None else ""
            level = options.group_levels[at][group]
            found[at] = (
                f"alpha = {float(level):g}: {percent(1 - level)} coverage DOES NOT HOLD, since the rows are "
                f"not exchangeable.\n{counts[at, worst]:,} of the {sizes[worst]:,} rows{which}{when} are "
                f"errors; chance does that to under 1 result in {_ONE_IN:,}."
            )
    return found


def _evidence(counts: Ints, sizes: Ints, alpha: Floats, n_ranked: float | None) -> Floats:
    """Minus the logarithm of Chernoff's bound on the chance of so many errors; 0 if they are not many."""
    if n_ranked is None:
        evidence = sizes * _divergence(counts / sizes, alpha)
    else:
        others = (n_ranked + 1) / WIDENING**2
        pooled = (counts + alpha * others) / (sizes + others)
        evidence = sizes * _divergence(counts / sizes, pooled) + others * _divergence(alpha, pooled)
    return np.where(counts > alpha * sizes, evidence, 0)


def _stretches(n: int, whole: bool) -> tuple[Ints, Ints, Floats]:
    """Starts and stops of overlapping stretches of n, n / 2, ... rows, and each one's Bonferroni factor."""
    sizes = [n] if whole else [n >> halvings for halvings in range(max(n.bit_length() - 2, 1))]
    starts = [np.arange(0, n - size + 1, max(size // 4, 1)) for size in sizes]
    counts = [len(each) for each in starts]
    first = np.concatenate(starts)
    return first, first + np.repeat(sizes, counts), np.repeat(counts, counts) * float(len(sizes))


def _divergence(share: Floats, rate: Floats) -> Floats:
    """Kullback and Leibler's, between two coins."""
    return rel_entr(share, rate) + rel_entr(1 - share, 1 - rate)
