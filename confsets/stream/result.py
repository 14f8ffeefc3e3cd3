"""The result of a stream: a few arrays, and frames made from them when asked for."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import label_codes
from confsets.core.options import pick_level, read_count
from confsets.core.record import saved
from confsets.scores.labels.conjugate import conjugate
from confsets.stream import picture
from confsets.stream.options import base_of, settle
from confsets.stream.plan import Plan
from confsets.stream.printing import level_text
from confsets.stream.state import StreamState
from confsets.stream.vectors import score_vectors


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
        small for a row unlike any class) and, when smoothed, `tau`.
    summary : DataFrame
        A row for each alpha: `alpha`, `n`, `error_rate`, `refusal_rate`, `empty_rate`, and the error of
        `prediction` on rows with one label and with several, `decided_error_rate` and `refused_error_rate`.
        When each class has its own level, `alpha` here and in `steps` is the largest.
    class_summary : DataFrame
        The same for each alpha and true `label`.
    running : DataFrame
        A row for each row and alpha: `n` (rows so far), `alpha`, and `error_rate` and `refusal_rate` so far.
    state : StreamState
        Everything learnt so far; pass it as `state=` to continue.
    """

    state: StreamState
    rule: str
    index: pd.Index
    labels: Ints | None
    unlearnt: Floats | None  # the rows, if they are not the last ones in the state
    tau: Floats | None
    kept: Bools  # (levels, rows, classes)
    own: Floats  # (rows, classes): each row's score under each label
    p: Floats | None
    credibility: Floats | None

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
        labels = np.full(n, -1) if self.labels is None else self.labels
        unknown = pd.array([None] * len(rows) if self.labels is None else [], dtype="boolean")
        columns = {
            "t": self.times[rows],
            "alpha": np.tile([float(level) for level in self.levels], n),
            "label": self._named(labels[rows]),
            "prediction": self._named(best),
            "decision": self._named(np.where(size == 1, best, -1)),
            "size": size,
            "refused": size > 1,
            "empty": size == 0,
            "error": unknown if self.labels is None else ~self.kept[:, np.arange(n), labels].T.ravel(),
            "credibility": np.full(len(rows), np.nan) if self.credibility is None else self.credibility[rows],
        }
        if self.tau is not None:
            columns["tau"] = self.tau[rows]
        return pd.DataFrame(columns, index=self.index[rows])

    @property
    def times(self) -> Ints:
        n, learnt = len(self.index), self.state.n
        return np.arange(learnt - n, learnt) + 1 if self.unlearnt is None else np.full(n, learnt + 1)

    @property
    def summary(self) -> pd.DataFrame:
        rates = self._rates(np.zeros(len(self.index), dtype=np.int64), 1)
        return pd.DataFrame({"alpha": [float(level) for level in self.levels], **rates})

    @property
    def class_summary(self) -> pd.DataFrame:
        classes = len(self.state.classes)
        groups = np.full(len(self.index), classes) if self.labels is None else self.labels
        alpha = np.array(self.state.options["alpha"], dtype=float).ravel()
        names = self._named(np.arange(len(alpha)) % classes)
        return pd.DataFrame({"alpha": alpha, "label": names, **self._rates(groups, classes)})

    @property
    def running(self) -> pd.DataFrame:
        steps = self.steps
        n = np.repeat(np.arange(len(self.index)) + 1, len(self.levels))
        columns = {"n": n, "alpha": steps["alpha"].to_numpy()}
        for name, flag in (("error_rate", "error"), ("refusal_rate", "refused")):
            flags = steps[flag].to_numpy(float, na_value=np.nan).reshape(-1, len(self.levels))
            columns[name] = flags.cumsum(axis=0).ravel() / n
        return pd.DataFrame(columns, index=steps.index)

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
        state, options = replace(self.state), settle(self.state.options)
        first = state.n - len(self.index)
        rows = (state.X[first:], state.y[first:]) if self.unlearnt is None else (self.unlearnt, None)
        score = base_of(options.scores[0])
        pairs = next(
            score_vectors(Plan(state, options, *rows), [score, conjugate(score)], range(at, at + 1))
        )[code]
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
        return picture.plot_result(self, ax, kind, alpha, step, label)

    def __repr__(self) -> str:
        options, classes = settle(self.state.options), len(self.state.classes)
        rule = self.rule.capitalize() if options.acceptance is None else "Multidimensional conformal"
        rows = f"{len(self.index):,} {'unlabelled ' * (self.labels is None)}row{'s' * (len(self.index) != 1)}"
        parts = [f"{rule} prediction sets for {rows}, scored by {', '.join(map(repr, options.scores))}"]
        overall, each = self.summary, self.class_summary
        for at, levels in enumerate(options.levels):
            parts.append(
                level_text(levels, options.by_class, overall[at : at + 1], each[at * classes :][:classes])
            )
        if self.tau is not None and not options.smooth and (self.tau < 1).any():
            parts.append("tau was given: that coverage holds only if it was drawn uniformly at random.")
        return "\n\n".join(parts)

    def _trial(self, step: int | None, label: Any) -> tuple[int, int]:
        """The position of a step and the code of a label."""
        at = read_count(len(self.index) if step is None else step, "step") - 1
        if at >= len(self.index):
            raise ValueError(f"step must be at most {len(self.index)}, the number of rows in this result")
        if label is not None:
            return at, int(label_codes(pd.Series([label]), self.state.classes, "label")[0])
        return at, int((self._predictions()[0] if self.labels is None else self.labels)[at])

    def _by_class(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, index=self.index.copy(), columns=self.state.classes.copy(), copy=True)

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
        known = every & (self.labels is not None)
        labels = np.zeros_like(groups) if self.labels is None else self.labels
        wrong = self._predictions() != labels
        return {
            "n": total(every).astype(np.int64),
            "error_rate": share(~self.kept[:, np.arange(len(labels)), labels], known),
            "refusal_rate": share(size > 1, every),
            "empty_rate": share(size == 0, every),
            "decided_error_rate": share(wrong, known & (size == 1)),
            "refused_error_rate": share(wrong, known & (size > 1)),
        }
