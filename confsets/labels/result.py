"""The result of a stream: a few arrays, and frames made from them when asked for."""

import textwrap
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import WIDENING, Outcome, Outcomes
from confsets.core.arrays import Ints
from confsets.core.classes import label_codes
from confsets.core.gaps import Gaps
from confsets.core.options import pick_level, read_choice, read_count
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.warnings import warn
from confsets.core.wording import columns_text
from confsets.labels import classification, estimates, pictures, report
from confsets.labels.acceptance import score_vectors
from confsets.labels.call import MISSING, read_call, read_late_labels, with_classes
from confsets.labels.plan import plans_of, ranked_rows
from confsets.labels.predictions import Predictions
from confsets.labels.settings import base_of
from confsets.labels.state import StreamState
from confsets.labels.table import state_without_rows
from confsets.scores.labels.conjugate import conjugate


@saved("stream_result")
@dataclass(frozen=True, eq=False, repr=False)
class StreamResult(Predictions):
    """Sets for the rows of one call, and the classifier that gave them. Each frame is a fresh copy.

    Attributes
    ----------
    pvalues : DataFrame or None
        A row for each row and a column for each class. None when an acceptance set made the sets.
    steps : DataFrame
        A row for each row and alpha: `t` (its place in the stream, from 1), `alpha`, `label`, `prediction`
        (the best label), `decision` (missing unless the set has one label), `size`, `refused` (several
        labels), `empty`, `error` (the set lacks the label), `credibility` (the largest classical p-value;
        small for a row unlike any class), `novel` (far from all earlier rows, or of a category that they
        lack) and, when smoothed,
        `tau`. Under `adapt` also `level` (the one in use) and `forgotten` (how many first rows by then).
    summary : DataFrame
        A row for each alpha: `alpha`, `n`, `error_rate`, `refusal_rate`, `empty_rate`, and the error of
        `prediction` on rows with one label and with several, `decided_error_rate` and `refused_error_rate`.
        When each class has its own level, `alpha` here and in `steps` is the largest. Under `subjects` or
        `weights`, `n_effective` is how many independent rows of equal weight the ranked ones are worth.
    class_summary : DataFrame
        The same for each alpha and true `label`, and `precision`: of the rows whose set is that label alone,
        the share that have it. No guarantee bounds precision; `select` does.
    running : DataFrame
        For each complete row and alpha: `n` (rows so far), `alpha`, and `error_rate` and `refusal_rate`.
    state : StreamState
        Everything learnt so far; pass it as `state=` to continue.
    """

    def __dir__(self) -> list[str]:
        return ["state", *(name for name in vars(StreamResult) if not name.startswith("_"))]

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
        return self._by_class(self.kept[self._level_at(alpha)])

    def predict(self, X_new: Any, *, rng: Any = None, progress: bool | None = None) -> "StreamResult":
        """Sets for more rows, from all that has been learnt. Nothing is learnt from them.

        Parameters
        ----------
        X_new : array-like or DataFrame
            The rows to classify. A frame's columns are matched by name, and extra ones are ignored.
        rng : int or numpy.random.Generator, optional
            Seeds smoothing, if ties are smoothed.
        progress : bool, optional
            Show a progress bar. By default, long calls do on a terminal.
        """
        call = read_call(X_new, None, self.state, None, None, "X_new")
        check_resumable(call.state)
        with showing(progress):
            return result_of(classification.predict(call, self.rule, None, rng))

    @property
    def steps(self) -> pd.DataFrame:
        n_levels, n = self.kept.shape[:2]
        rows = np.repeat(np.arange(n), n_levels)
        size = self.kept.sum(axis=2).T.ravel()
        best = self._best_labels().T.ravel()
        labels = self._codes[rows]
        error = self._errors().T.ravel()
        if self.labels is None or (labels == MISSING).any():
            error = pd.arrays.BooleanArray(error, labels == MISSING)
        columns = {
            "t": self._times[rows],
            "alpha": np.tile(self._alphas, n),
            "label": self._named(labels),
            "prediction": self._named(best),
            "decision": self._named(np.where(size == 1, best, MISSING)),
            "size": size,
            "refused": size > 1,
            "empty": size == 0,
            "error": error,
            "credibility": np.full(len(rows), np.nan) if self.credibility is None else self.credibility[rows],
            "novel": self.novel[rows],
        }
        if self.adapted is not None:
            groups = self._options.label_groups[np.where(labels == MISSING, best, labels)]
            columns["level"] = self.adapted.level[np.tile(np.arange(n_levels), n), rows, groups]
            columns["forgotten"] = self.adapted.forgotten[rows]
        if self.tau is not None:
            columns["tau"] = self.tau[rows]
        steps = pd.DataFrame(columns, index=self.index[rows])
        if self.gaps.keep is None or self.gaps.index is None:
            return steps
        repeated = Gaps(keep=self.gaps.keep.repeat(n_levels), index=self.gaps.index.repeat(n_levels))
        return repeated.restore(steps).assign(alpha=np.tile(self._alphas, len(self.gaps.keep)))

    @property
    def summary(self) -> pd.DataFrame:
        summary = pd.DataFrame({"alpha": self._alphas, **self._rates(np.zeros(len(self.index), np.int64), 1)})
        if self.state.weighting is not None and self.state.design != "plain":
            summary["n_effective"] = self.state.weighting.effective_rows()
        return summary

    @property
    def class_summary(self) -> pd.DataFrame:
        classes = len(self.state.classes)
        groups = np.where(self._codes == MISSING, classes, self._codes)
        columns = {
            "alpha": np.array(self.state.options["alpha"], dtype=float).ravel(),
            "label": self._named(np.tile(np.arange(classes), len(self.levels))),
            **self._rates(groups, classes),
            "precision": self._precisions(),
        }
        return pd.DataFrame(columns)

    @property
    def ranked_summary(self) -> pd.DataFrame | None:
        """What to expect of `classify`, before any new label is known.

        For each alpha and `label`: its `n` ranked rows, and the `refusal_rate` and `precision` found when
        each ranked row is classified by the others. None for streams, and under `subjects`, `weights`,
        `scale="all"` or `without_rows`.
        """
        state = self.state
        if not state.table_rows or state.weighting is not None or self._options.scale == "all":
            return None
        return estimates.ranked_summary(state, self._options, self.rule)

    @property
    def running(self) -> pd.DataFrame:
        n = np.arange(len(self.index)) + 1
        labelled = np.cumsum(self._codes != MISSING)
        columns = {
            "n": n.repeat(len(self.levels)),
            "alpha": np.tile(self._alphas, len(n)),
            "error_rate": (self._errors().cumsum(axis=1) / np.where(labelled, labelled, np.nan)).T.ravel(),
            "refusal_rate": ((self.kept.sum(axis=2) > 1).cumsum(axis=1) / n).T.ravel(),
        }
        return pd.DataFrame(columns, index=self.index.repeat(len(self.levels)))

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
            if self.state.design == "plain":
                raise ValueError("this result was saved without its rows, so it cannot score them again")
            raise ValueError("under subjects= or weights= rows do not count equally, so scores alone mislead")
        if self.adapted is not None and self.adapted.forgotten[at] < self.state.forgotten:
            raise ValueError(f"the rows that step {at + 1} was ranked among have since been forgotten")
        # A copy, so that refitting an old step does not displace the work kept for the next one.
        state = replace(self.state)
        if self.unlearnt is None:
            n_stored = min(len(self.index), state.n)
            at -= len(self.index) - n_stored
            plans = plans_of(
                state, self._options, state.X[state.n - n_stored :], state.y[state.n - n_stored :]
            )
        else:
            plans = plans_of(state, self._options, self.unlearnt, y=None)
        score = base_of(self._options.scores[0])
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
        kind : {"rates", "error", "refusal", "classes", "scores"}, default "rates"
            "error" is the running error against alpha, with the band that chance allows, and "refusal" the
            running share of refusals. "rates" is both, or refusal alone until there are labels. Classes
            with levels of their own get a line each. "classes" is each class's precision and refusals, from
            `ranked_summary` until there are labels; a classifier with no new rows shows this by default.
            "scores" shows `vectors(step, label)` with the acceptance sets of the two rules.
        alpha : float, optional
            The one level to show. "classes" and "scores" need it if there are several.
        step, label : optional
            As in `vectors`.
        """
        from confsets.plots import stream as plots

        kind = read_choice(kind, "kind", ("rates", "error", "refusal", "classes", "scores"))
        if kind == "classes" or (kind == "rates" and self._is_classifier):
            return plots.plot_classes(**self._class_rates(alpha), ax=ax)
        if kind == "scores":
            return plots.plot_scores(**self._score_plane(alpha, step, label), ax=ax)
        curves = self._curves(alpha)
        if self.labels is None and kind == "error":
            raise ValueError("these rows have no labels, so no errors; give them with evaluate(result, y)")
        if kind == "refusal" or self.labels is None:
            return plots.plot_refusal(curves, ax)
        return plots.plot_error(curves, ax) if kind == "error" else plots.plot_rates(curves, ax)

    def __repr__(self) -> str:
        n_classes = len(self.state.classes)
        overall = self.summary
        by_class = self.class_summary
        expected = self.ranked_summary if self.labels is None else None
        parts = [self._heading()]
        for at, excess in enumerate(report.excesses(self)):
            classes = slice(at * n_classes, (at + 1) * n_classes)
            lines = [excess or report.promise_text(self.state, self._options, at)]
            if not self._is_classifier:
                lines.append(report.rates_text(overall[at : at + 1], by_class[classes]))
            if expected is not None:
                lines.append(report.estimates_text(expected[classes]))
            parts.append("\n".join(lines))
        if notes := report.notes(self, shows_precision=self.labels is not None or expected is not None):
            parts.append("\n".join(notes))
        return "\n\n".join(parts)

    def _heading(self) -> str:
        state = self.state
        rule = self.rule.capitalize() if self._options.acceptance is None else "Multidimensional conformal"
        if self._is_classifier:
            what = f"classifier of {len(state.classes):,} classes, learnt from {state.n_learnt:,} rows"
        else:
            noun = "row" if len(self.index) == 1 else "rows"
            noun = f"unlabelled {noun}" if self.labels is None else noun
            what = f"prediction sets for {len(self.index):,} {noun}"
        columns = textwrap.fill(f"from {columns_text(state.encoding.columns, state.encoding.named)}", 100)
        return f"{rule} {what}, scored by {report.scorer_text(state, self._options)}\n{columns}"

    @property
    def _is_classifier(self) -> bool:
        """Whether it is a learnt table with no new rows."""
        return self.state.table_rows > 0 and len(self.index) + self.gaps.count == 0

    @property
    def _alphas(self) -> list[float]:
        return [float(level) for level in self.levels]

    def _level_at(self, alpha: float | None) -> int:
        return self.levels.index(pick_level(self.levels, alpha))

    def _evaluated(self, y: Any, classes: Any) -> "StreamResult":
        result = self if classes is None else self._with_absent_classes(with_classes(self.state, classes))
        labels = read_late_labels(y, self.index, self.gaps, result.state.classes)
        return result_of(replace(result, labels=labels))

    def _with_absent_classes(self, state: StreamState) -> "StreamResult":
        """The same sets, with a column for each of the state's classes that they never held."""
        added = len(state.classes) - len(self.state.classes)

        def widened(values: Any, fill: Any) -> Any:
            return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, added)], constant_values=fill)

        adapted = self.adapted
        if adapted is not None and state.options["by_class"]:
            adapted = replace(adapted, level=widened(adapted.level, np.nan))
        return replace(
            self,
            state=state,
            adapted=adapted,
            kept=widened(self.kept, False),
            label_scores=widened(self.label_scores, np.inf),
            p=None if self.p is None else widened(self.p, 0),
        )

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        if new is not None and y_new is None:
            raise ValueError("a classifier takes no new rows without their labels: pass X_new and y_new")
        result = self if new is None else self.predict(new)
        result = result if y_new is None else result._evaluated(y_new, None)
        if result.labels is None:
            raise ValueError("these rows have no labels, so no coverage; give them with evaluate(result, y)")
        options = result._options
        is_known = result.labels != MISSING
        totals = np.full(len(result.state.classes), np.inf)
        if not result._rows_were_learnt:  # every row met the same ranked rows, and so shares their luck
            totals = ranked_rows(result.state, options) + 1
        by_level = [
            Outcome(level=level, missed=errors[is_known], miss_rates=alphas, totals=totals, widening=WIDENING)
            for level, alphas, errors in zip(result.levels, options.levels, result._errors(), strict=True)
        ]
        judged = result.gaps.restore(is_known) == 1
        return Outcomes(
            by_level=by_level, judged=judged, strata=options.label_groups[result.labels[is_known]]
        )

    def _without_rows(self) -> "StreamResult":
        return replace(self, state=state_without_rows(self.state), unlearnt=np.empty((len(self.index), 0)))

    def _curves(self, alpha: float | None) -> pd.DataFrame:
        shown = list(range(len(self.levels))) if alpha is None else [self._level_at(alpha)]
        return pictures.running_curves(self, shown)

    def _class_rates(self, alpha: float | None) -> dict[str, Any]:
        """One level's `label`, `precision` and `refusal_rate`, and a title that says whose they are."""
        rates = self.ranked_summary if self.labels is None else self.class_summary
        if rates is None:
            raise ValueError("precision needs labelled rows; give them with evaluate(result, y)")
        at = self._level_at(alpha)
        n_classes = len(self.state.classes)
        rates = rates[["label", "precision", "refusal_rate"]][at * n_classes : (at + 1) * n_classes]
        source = "estimated from the table's ranked rows" if self.labels is None else "on the labelled rows"
        return {"rates": rates.reset_index(drop=True), "title": f"alpha = {self._alphas[at]:g}, {source}"}

    def _score_plane(self, alpha: float | None, step: int | None, label: Any) -> dict[str, Any]:
        row, code = self._trial(step, label)
        at = self._level_at(alpha)
        return pictures.score_plane(self, self.vectors(step, label), at, row, code)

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
        return at, int((self._best_labels()[0] if self._codes[at] == MISSING else self._codes)[at])

    def _by_class(self, values: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(values, index=self.index.copy(), columns=self.state.classes.copy(), copy=True)
        return self.gaps.restore(frame).copy()

    def _named(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.state.classes)


def result_of(predictions: Predictions) -> StreamResult:
    """The result to hand back, with a warning if its errors contradict its guarantee."""
    excess = next(filter(None, report.excesses(predictions)), None)
    if excess is not None:
        remedy = "These rows differ from those that were learnt."
        if predictions._rows_were_learnt:
            remedy = "Shuffle a table that is sorted, and use adapt=True on a stream that drifts."
        warn(" ".join([*excess.splitlines(), remedy]))
    return StreamResult(**{field.name: getattr(predictions, field.name) for field in fields(predictions)})


def check_resumable(state: StreamState) -> None:
    if state.options.get("scale") == "all":
        raise ValueError("scale='all' standardises one whole input, so it cannot be resumed from a state")
