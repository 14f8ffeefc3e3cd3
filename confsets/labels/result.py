"""The result of a stream: a few arrays, and frames made from them when asked for."""

import textwrap
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import cutoff_rank, tie_band
from confsets.conformal.running import is_contested
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import label_codes
from confsets.core.gaps import Gaps
from confsets.core.options import pick_level, read_choice, read_count
from confsets.core.record import saved
from confsets.core.wording import columns_text, omitted_text
from confsets.labels import report
from confsets.labels.acceptance import score_vectors
from confsets.labels.call import MISSING
from confsets.labels.levels import Adapted
from confsets.labels.plan import plans_of, ranked_rows
from confsets.labels.settings import Options, base_of, settle
from confsets.labels.state import StreamState
from confsets.scores.labels.conjugate import conjugate


@saved("stream_result")
@dataclass(frozen=True, eq=False, repr=False)
class StreamResult:
    """Prediction sets for the rows of one call. Each frame is a fresh copy.

    Attributes
    ----------
    pvalues : DataFrame or None
        A row for each row and a column for each class. None when an acceptance set made the sets.
    steps : DataFrame
        A row for each row and alpha: `t` (its place in the stream, from 1), `alpha`, `label`, `prediction`
        (the best label), `decision` (missing unless the set has one label), `size`, `refused` (several
        labels), `empty`, `error` (the set lacks the label), `credibility` (the largest classical p-value;
        small for a row unlike any class), `novel` (the row is far from all earlier ones) and, when smoothed,
        `tau`. Under `adapt` also `level` (the one in use) and `forgotten` (how many first rows by then).
    summary : DataFrame
        A row for each alpha: `alpha`, `n`, `error_rate`, `refusal_rate`, `empty_rate`, and the error of
        `prediction` on rows with one label and with several, `decided_error_rate` and `refused_error_rate`.
        When each class has its own level, `alpha` here and in `steps` is the largest. Under `subjects` or
        `weights`, `n_effective` is how many independent rows of equal weight the ranked ones are worth.
    class_summary : DataFrame
        The same for each alpha and true `label`.
    running : DataFrame
        For each complete row and alpha: `n` (rows so far), `alpha`, and `error_rate` and `refusal_rate`.
    state : StreamState
        Everything learnt so far; pass it as `state=` to continue.
    """

    state: StreamState
    rule: str
    index: pd.Index  # this and the arrays below are of the complete rows alone
    gaps: Gaps
    labels: Ints | None  # MISSING where one has not arrived
    unlearnt: Floats | None  # the rows, if they are not the last ones in the state
    tau: Floats | None
    kept: Bools  # (levels, rows, classes)
    own: Floats  # (rows, classes): each row's score under each label
    p: Floats | None
    credibility: Floats | None
    novel: Bools
    adapted: Adapted | None

    @property
    def levels(self) -> tuple[Fraction, ...]:
        return tuple(max(by_class) for by_class in self.state.options["alpha"])

    @property
    def pvalues(self) -> pd.DataFrame | None:
        return None if self.p is None else self._by_class(self.p)

    def sets(self, alpha: float | None = None) -> pd.DataFrame:
        """Whether each class is in each row's set.

        Parameters
        ----------
        alpha : float, optional
            Which of the result's levels; needed only if it has several.
        """
        return self._by_class(self.kept[self.levels.index(pick_level(self.levels, alpha))])

    @property
    def steps(self) -> pd.DataFrame:
        count, n = self.kept.shape[:2]
        rows = np.repeat(np.arange(n), count)
        size, best = self.kept.sum(axis=2).T.ravel(), self._predictions().T.ravel()
        labels, error = self._codes, self._errors().T.ravel()
        if self.labels is None or (labels == MISSING).any():
            error = pd.arrays.BooleanArray(error, labels[rows] == MISSING)
        columns = {
            "t": self.times[rows],
            "alpha": np.tile([float(level) for level in self.levels], n),
            "label": self._named(labels[rows]),
            "prediction": self._named(best),
            "decision": self._named(np.where(size == 1, best, -1)),
            "size": size,
            "refused": size > 1,
            "empty": size == 0,
            "error": error,
            "credibility": np.full(len(rows), np.nan) if self.credibility is None else self.credibility[rows],
            "novel": self.novel[rows],
        }
        if self.adapted is not None:
            group = np.where(labels[rows] == MISSING, best, labels[rows]) * self._options.by_class
            columns["level"] = self.adapted.level[np.tile(np.arange(count), n), rows, group]
            columns["forgotten"] = self.adapted.forgotten[rows]
        if self.tau is not None:
            columns["tau"] = self.tau[rows]
        steps, gaps = pd.DataFrame(columns, index=self.index[rows]), self.gaps
        if gaps.keep is None or gaps.index is None:
            return steps
        steps = Gaps(gaps.keep.repeat(count), gaps.index.repeat(count)).restore(steps)
        return steps.assign(alpha=np.tile([float(level) for level in self.levels], len(gaps.keep)))

    @property
    def times(self) -> Ints:
        n, learnt = len(self.index), self.state.forgotten + self.state.n
        return np.arange(learnt - n, learnt) + 1 if self.unlearnt is None else np.full(n, learnt + 1)

    @property
    def summary(self) -> pd.DataFrame:
        rates = self._rates(np.zeros(len(self.index), dtype=np.int64), 1)
        if self.state.weighting is not None:
            rates["n_effective"] = self.state.weighting.effective_rows()
        return pd.DataFrame({"alpha": [float(level) for level in self.levels], **rates})

    @property
    def class_summary(self) -> pd.DataFrame:
        classes = len(self.state.classes)
        groups = np.where(self._codes == MISSING, classes, self._codes)
        alpha = np.array(self.state.options["alpha"], dtype=float).ravel()
        names = self._named(np.arange(len(alpha)) % classes)
        return pd.DataFrame({"alpha": alpha, "label": names, **self._rates(groups, classes)})

    @property
    def running(self) -> pd.DataFrame:
        n, count = np.arange(len(self.index)) + 1, len(self.levels)
        labelled = np.cumsum(self._codes != MISSING)
        columns = {
            "n": n.repeat(count),
            "alpha": np.tile([float(level) for level in self.levels], len(n)),
            "error_rate": (self._errors().cumsum(axis=1) / np.where(labelled, labelled, np.nan)).T.ravel(),
            "refusal_rate": ((self.kept.sum(axis=2) > 1).cumsum(axis=1) / n).T.ravel(),
        }
        return pd.DataFrame(columns, index=self.index.repeat(count))

    def vectors(self, step: int | None = None, label: Any = None) -> pd.DataFrame:
        """The scores behind one p-value, refitted for the purpose.

        Parameters
        ----------
        step : int, optional
            Which of this result's rows, counted from 1. By default the last.
        label : optional
            The label tried for that row. By default its true label, or else its predicted one.

        Returns
        -------
        DataFrame
            A row for each ranked row: its `score` under its own label, its smallest `conjugate` score under
            another, and whether it is the `candidate`. With a list of scores, these are the first one's.
        """
        at, code = self._trial(step, label)
        if self.state.weighting is not None:
            raise ValueError("under subjects= or weights= rows do not count equally, so scores alone mislead")
        if self.adapted is not None and self.adapted.forgotten[at] < self.state.forgotten:
            raise ValueError(f"the rows that step {at + 1} was ranked among have since been forgotten")
        # A copy, so that refitting an old step does not displace the work kept for the next one.
        state, held = replace(self.state), min(len(self.index), self.state.n)
        if self.unlearnt is None:
            at, X, y = at - len(self.index) + held, state.X[state.n - held :], state.y[state.n - held :]
        else:
            X, y = self.unlearnt, None
        plans, score = plans_of(state, self._options, X, y), base_of(self._options.scores[0])
        pairs = next(score_vectors(plans, [score, conjugate(score)], range(at, at + 1)))[code]
        candidate = np.arange(len(pairs)) == len(pairs) - 1
        return pd.DataFrame({"score": pairs[:, 0], "conjugate": pairs[:, 1], "candidate": candidate})

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "rates",
        alpha: float | None = None,
        step: int | None = None,
        label: Any = None,
    ) -> Any:
        """Draw the running rates, or one step's scores, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; two axes for "rates". By default a new figure.
        kind : {"rates", "error", "refusal", "scores"}, default "rates"
            "error" is the running error against alpha, with the band that chance allows, and "refusal" the
            running share of refusals. "rates" is both, or refusal alone until there are labels. Classes
            with levels of their own get a line each. "scores" shows `vectors(step, label)` with the
            acceptance sets of the conjugate and the classical rule.
        alpha : float, optional
            The one level to show. "scores" needs it if there are several.
        step, label : optional
            As in `vectors`.
        """
        from confsets.plots import stream as plots

        kind = read_choice(kind, "kind", ("rates", "error", "refusal", "scores"))
        if kind == "scores":
            return plots.plot_scores(**self._score_plane(alpha, step, label), ax=ax)
        curves = self._curves(alpha)
        if self.labels is None and kind == "error":
            raise ValueError("these rows have no labels, so no errors; give them with evaluate(result, y)")
        if kind == "refusal" or self.labels is None:
            return plots.plot_refusal(curves, ax)
        return plots.plot_error(curves, ax) if kind == "error" else plots.plot_rates(curves, ax)

    def __repr__(self) -> str:
        options, state, n = self._options, self.state, len(self.index)
        rule = self.rule.capitalize() if options.acceptance is None else "Multidimensional conformal"
        rows = f"{n:,} {'unlabelled ' * (self.labels is None)}row{'s' * (n != 1)}"
        columns = textwrap.fill(f"from {columns_text(state.encoding.columns, state.encoding.named)}", 100)
        scorer = report.scorer_text(state, options)
        parts = [f"{rule} prediction sets for {rows}, scored by {scorer}\n{columns}"]
        overall, each, excesses = self.summary, self.class_summary, self._excesses()
        for at, excess in enumerate(excesses):
            promise = report.promise_text(state, options, at) if excess is None else excess
            classes = each[at * len(state.classes) :][: len(state.classes)]
            parts.append(f"{promise}\n{report.rates_text(overall[at : at + 1], classes)}")
        missing = 0 if self.labels is None else int((self.labels == MISSING).sum())
        given_tau = self._tau_was_given
        notes = report.notes(
            state, options, int(self.novel.sum()), missing, given_tau, self.unlearnt is not None
        )
        omitted = state.omitted + self.gaps.count * (self.unlearnt is not None)
        notes += [omitted_text(omitted)] * (omitted > 0)
        return "\n\n".join(parts + ["\n".join(notes)] * bool(notes))

    @property
    def _options(self) -> Options:
        return settle(self.state.options)

    @property
    def _codes(self) -> Ints:
        return np.full(len(self.index), MISSING) if self.labels is None else self.labels

    @property
    def _tau_was_given(self) -> bool:
        return self.tau is not None and not self._options.smooth and bool((self.tau < 1).any())

    def _errors(self) -> Bools:
        """(levels, rows): whether the set lacks a label that has arrived."""
        return ~self.kept[:, np.arange(len(self.index)), self._codes] & (self._codes != MISSING)

    def _excesses(self) -> list[str | None]:
        """For each level, in words, errors too many for exchangeable rows."""
        options, errors, known = self._options, self._errors(), self._codes != MISSING
        # One new subject's rows may all err together, and nothing says which rows those are.
        clustered = self.state.weighting is not None and self.state.weighting.function is None
        if options.adapt or clustered or self._tau_was_given or not errors.any():
            return [None] * len(errors)
        ranked = None if self.unlearnt is None else ranked_rows(self.state, options)
        rows = errors[:, known], self._codes[known], self.times[known]
        return report.excesses(options, self.state.classes, *rows, ranked)

    def _curves(self, alpha: float | None) -> pd.DataFrame:
        """Running rates for each `curve` to plot: a level, or a class if each has its own level.

        If some rows have labels, only those count. `forgot` marks the first row after each change.
        """
        if not len(self.index):
            raise ValueError("this result has no rows to plot")
        shown = self.levels if alpha is None else [pick_level(self.levels, alpha)]
        codes, errors, refused = self._codes, self._errors(), self.kept.sum(axis=2) > 1
        forgotten = np.zeros_like(codes) if self.adapted is None else self.adapted.forgotten
        curves = []
        for at in map(self.levels.index, shown):
            levels = self._options.levels[at]
            if len(set(levels)) > 1 and self.labels is not None:
                named = enumerate(zip(self.state.classes, levels, strict=True))
                lines = [(f"class {name}, alpha = {float(a):g}", a, codes == c) for c, (name, a) in named]
            else:
                name = f"alpha = {float(levels[0]):g}" if len(set(levels)) == 1 else "alpha by class"
                lines = [(name, max(levels), (codes != MISSING) | (self.labels is None))]
            for name, level, rows in lines:
                n = np.arange(rows.sum()) + 1
                columns = {
                    "error_rate": errors[at, rows].cumsum() / (np.nan if self.labels is None else n),
                    "refusal_rate": refused[at, rows].cumsum() / n,
                    "forgot": np.diff(forgotten[rows], prepend=forgotten[0]) > 0,
                }
                curves.append(pd.DataFrame({"n": n, "alpha": float(level), "curve": name, **columns}))
        return pd.concat(curves, ignore_index=True)

    def _score_plane(self, alpha: float | None, step: int | None, label: Any) -> dict[str, Any]:
        """One step's `vectors`, the conjugate and classical rules' largest accepted scores, and a title."""
        (at, code), which = self._trial(step, label), self.levels.index(pick_level(self.levels, alpha))
        level, word = self._options.levels[which][code], "alpha"
        if self.adapted is not None:
            used = self.adapted.level[which, at, code * self._options.by_class]
            level, word = Fraction(max(used, 0)), "level"
        vectors = self.vectors(step, label)
        pairs = np.column_stack([vectors["score"], vectors["conjugate"]])
        contested = np.where(is_contested(pairs), pairs[:, 0], -np.inf)
        cuts = np.sort([contested, pairs[:, 0]])[:, -1 - cutoff_rank(level, len(pairs) - 1)]
        title = f"Row t = {self.times[at]} tried as {self.state.classes[code]}, {word} = {float(level):.3g}"
        return {"vectors": vectors, "cuts": cuts, "title": title}

    def _trial(self, step: int | None, label: Any) -> tuple[int, int]:
        """The position of a step and the code of a label."""
        complete = np.ones(len(self.index), bool) if self.gaps.keep is None else self.gaps.keep
        step = read_count(len(complete) if step is None else step, "step")
        if step > len(complete):
            raise ValueError(f"step must be at most {len(complete)}, the number of rows in this result")
        if not complete[step - 1]:
            raise ValueError(f"the row at step {step} is incomplete, so it has no scores")
        at = int(complete[:step].sum()) - 1
        if label is not None:
            return at, int(label_codes(pd.Series([label]), self.state.classes, "label")[0])
        return at, int((self._predictions()[0] if self._codes[at] == MISSING else self._codes)[at])

    def _by_class(self, values: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(values, index=self.index.copy(), columns=self.state.classes.copy(), copy=True)
        return self.gaps.restore(frame).copy()

    def _named(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.state.classes)

    def _predictions(self) -> Ints:
        """(levels, rows): of the set's labels, the one with the largest p-value, then the smallest score."""
        leading = self.kept | ~self.kept.any(axis=2, keepdims=True)
        if self.p is not None:
            leading &= self.p == np.where(leading, self.p, -1).max(axis=2, keepdims=True)
        smallest = np.where(leading, self.own, np.inf).min(axis=2, keepdims=True)
        return (leading & (self.own <= tie_band(smallest)[1])).argmax(axis=2)

    def _rates(self, groups: Ints, count: int) -> dict[str, Any]:
        """Columns with an entry for each level and each of the first `count` groups of rows."""

        def total(flags: Bools) -> Floats:
            return np.concatenate([np.bincount(groups, level, count)[:count] for level in flags])

        def share(flags: Bools, among: Bools) -> Floats:
            return total(flags & among) / np.where(total(among) > 0, total(among), np.nan)

        size = self.kept.sum(axis=2)
        every = np.ones(size.shape, dtype=bool)
        known, wrong = every & (self._codes != MISSING), self._predictions() != self._codes
        return {
            "n": total(every).astype(np.int64),
            "error_rate": share(self._errors(), known),
            "refusal_rate": share(size > 1, every),
            "empty_rate": share(size == 0, every),
            "decided_error_rate": share(wrong, known & (size == 1)),
            "refused_error_rate": share(wrong, known & (size > 1)),
        }
