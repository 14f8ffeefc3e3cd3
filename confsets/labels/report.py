"""A stream's result in words: what was promised, what happened, and whether the two agree."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.wording import percent
from confsets.labels.settings import Options, works_in_epochs
from confsets.labels.state import StreamState, model_of

_MOST_CLASSES = 12
# At most one result in this many, of exchangeable rows, is said to contradict its guarantee.
_ONE_IN = 1000
# When ranked rows also shape the score, a state's error rate varies up to this many times more widely than
# the Beta law of a fixed score; see `python -m validation.coverage_check`.
WIDENING = 1.5


def refuses_novel(state: StreamState, options: Options) -> bool:
    """A named score keeps the paper's sets."""
    return model_of(state) is not None or any(map(works_in_epochs, options.distinct_scores))


def scorer_text(state: StreamState, options: Options) -> str:
    if (model := model_of(state)) is None:
        return ", ".join(map(repr, options.scores))
    return f"the fitted {getattr(model, '__name__', type(model).__name__)}"


def promise_text(state: StreamState, options: Options, at: int) -> str:
    levels = options.levels[at]
    scope = "within each class" if options.by_class else "over all rows, not within each class"
    name = "alpha by class" if len(set(levels)) > 1 else f"alpha = {float(levels[0]):g}"
    if (adaptation := state.adaptation) is not None:
        n, slack = int(adaptation.followed.sum()), math.ceil(adaptation.slack[at].max())
        rows = "each class's first T rows" if options.by_class else "the first T rows"
        bound = f"{name}, adapting: on any sequence, the error of {rows} is at most alpha + {slack} / T"
        if options.by_class or n == 0:
            return bound
        rate, most = adaptation.errors[at, 0] / n, min(float(levels[0]) + slack / n, 1)
        return f"{bound}\nSo far T = {n:,}, the bound is {most:.1%}, and the error is {rate:.1%}."
    if len(set(levels)) > 1:
        each = (f"{percent(1 - level)} of {c}" for c, level in zip(state.classes, levels, strict=True))
        return f"{name}: coverage at least {', '.join(each)}"
    hint = f"\n(for {percent(levels[0])} coverage, pass alpha={float(1 - levels[0]):g})"
    return f"{name}: at least {percent(1 - levels[0])} coverage {scope}" + hint * (levels[0] > Fraction(1, 2))


def rates_text(overall: pd.DataFrame, classes: pd.DataFrame) -> str:
    """One level's rows of the two summaries."""
    seen = classes[classes["n"] > 0]
    shown = seen if len(seen) <= _MOST_CLASSES else seen.nlargest(_MOST_CLASSES, "error_rate")
    names = {"n": "rows", "error_rate": "error", "refusal_rate": "refused", "empty_rate": "empty"}
    table = pd.concat([overall[list(names)], shown[list(names)]]).rename(columns=names)
    table.index = pd.Index(["all rows", *(f"  {name}" for name in shown["label"])])
    rest = f"\n  and {len(seen) - len(shown)} classes with no higher error" if len(shown) < len(seen) else ""
    return table.to_string(float_format="{:.1%}".format, na_rep="-") + rest


def notes(
    state: StreamState, options: Options, novel: int, missing: int, given_tau: bool, unlearnt: bool
) -> list[str]:
    """What else the reader must know, and each condition beyond exchangeability."""
    fate = "refused" if refuses_novel(state, options) else "classified all the same"
    lines = {
        f"Novel rows, far from all earlier ones and {fate}: {novel:,}.": novel,
        f"Labels still missing, and left out of the errors: {missing:,}.": missing,
        f"The first {state.forgotten:,} rows came before a change, and are forgotten.": state.forgotten,
        "No bound covers these sets until learn() gets this result as issued=.": options.adapt and unlearnt,
        "That coverage needs a model that was trained on other rows.": (
            hasattr(state.encoding, "model") and not options.adapt
        ),
        "tau was given: that coverage holds only if it was drawn uniformly at random.": (
            given_tau and not options.adapt
        ),
    }
    if (weighting := state.weighting) is not None:
        effective = f"{weighting.effective_rows():,.1f}"
        if weighting.function is None:
            lines[f"That coverage is for a row of a new subject, ranked among {effective} subjects."] = True
        else:
            lines[f"That coverage needs the weights to be the true ratio. Effective rows: {effective}."] = (
                True
            )
    return [line for line, applies in lines.items() if applies]


def excesses(
    options: Options, classes: pd.Index, errors: Bools, labels: Ints, times: Ints, ranked: Ints | None
) -> list[str | None]:
    """For each level, the stretch of rows with the least likely errors, if chance cannot explain them.

    In a stream that learns as it goes, errors are no more likely than independent ones at rate alpha. So k of
    m rows err with chance at most exp(-m KL(k / m, alpha)) (Chernoff, 1952), and Bonferroni's bound covers
    stretches of every length. Rows predicted from one state share the luck of its `ranked` rows and may be
    in any order, so they are one stretch, compared with those rows as a second sample.
    """
    alpha = np.array(options.group_levels, dtype=float)
    found: list[str | None] = [None] * len(alpha)
    strongest = np.full(len(alpha), np.log(_ONE_IN * alpha.size))
    for group in np.unique(labels * options.by_class):
        rows = np.flatnonzero(labels * options.by_class == group)
        first, last, tests = _stretches(len(rows), whole=ranked is not None)
        so_far = np.pad(errors[:, rows].cumsum(axis=1), ((0, 0), (1, 0)))
        count, size, rate = so_far[:, last] - so_far[:, first], last - first, alpha[:, [group]]
        if ranked is None:
            evidence = size * _divergence(count / size, rate)
        else:
            others = (ranked[group] + 1) / WIDENING**2
            pooled = (count + rate * others) / (size + others)
            evidence = size * _divergence(count / size, pooled) + others * _divergence(rate, pooled)
        evidence = np.where(count > rate * size, evidence - np.log(tests), 0)
        for at in np.flatnonzero(evidence.max(axis=1) > strongest):
            worst, strongest[at] = evidence[at].argmax(), evidence[at].max()
            which = f" of class {classes[group]}" * options.by_class
            when = f" from t = {times[rows[first[worst]]]:,}" * (ranked is None)
            level = options.group_levels[at][group]
            found[at] = (
                f"alpha = {float(level):g}: {percent(1 - level)} coverage DOES NOT HOLD, since the rows are "
                f"not exchangeable.\n{count[at, worst]:,} of the {size[worst]:,} rows{which}{when} are "
                f"errors; chance does that to under 1 result in {_ONE_IN:,}."
            )
    return found


def _stretches(n: int, whole: bool) -> tuple[Ints, Ints, Floats]:
    """Starts and stops of overlapping stretches of n, n / 2, ... rows, and each one's Bonferroni factor."""
    sizes = [n] if whole else [n >> halvings for halvings in range(max(n.bit_length() - 2, 1))]
    starts = [np.arange(0, n - size + 1, max(size // 4, 1)) for size in sizes]
    counts, first = [len(each) for each in starts], np.concatenate(starts)
    return first, first + np.repeat(sizes, counts), np.repeat(counts, counts) * float(len(sizes))


def _divergence(share: Floats, rate: Floats) -> Floats:
    """Kullback and Leibler's, between two coins."""
    pairs = ((share, rate), (1 - share, 1 - rate))
    return np.add(*(ours * np.log(np.where(ours > 0, ours / theirs, 1)) for ours, theirs in pairs))
