"""The result of `select`."""

import math
import textwrap
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import WIDENING, Outcome, Outcomes
from confsets.conformal.rank import rows_needed, warn_of_few_rows
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.gaps import Gaps
from confsets.core.options import read_level
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.wording import columns_text, omitted_text, percent
from confsets.labels.call import MISSING, Call, read_call, read_late_labels, with_classes
from confsets.labels.selector import Selector, q_values
from confsets.labels.state import model_name


@saved("selection")
@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The rows of one batch on whose predictions to act. Each frame is a fresh copy.

    It can be indexed as its frame is: ``result["selected"]``.
    """

    _selector: Selector
    _fdr: Fraction
    _gaps: Gaps
    # These are of the complete rows alone.
    _index: pd.Index
    _predictions: Ints
    _ranks: Ints
    _novel: Bools
    _labels: Ints | None

    @classmethod
    def _of(cls, selector: Selector, new: Call, fdr: Fraction) -> "Selection":
        predicted = selector.guesser.predict(new.X)
        selection = cls(
            _selector=selector,
            _fdr=fdr,
            _gaps=new.gaps,
            _index=new.index,
            _predictions=predicted.predictions,
            _ranks=selector.ranks(predicted),
            _novel=predicted.novel,
            _labels=None,
        )
        if (shortage := selection._shortage()) is not None:
            needed, unit = shortage
            warn_of_few_rows(
                f"fdr={float(fdr):g}", needed, unit, selection._rows_text(), "nothing is selected"
            )
        return selection

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each new row.

        Its columns are `prediction`; `p_value`, small if that is unlikely to be wrong; `q_value`, the
        smallest `fdr` that selects it in this batch; `selected`; and `novel` (far from the data, or of a
        category that it lacks). After `evaluate`, it also has the true `label`.
        """
        columns = {
            "prediction": self._named(self._predictions),
            "p_value": self._ranks / (self._selector.n_ranked + 1),
            "q_value": self._q_values,
            "selected": self._is_selected,
            "novel": self._novel,
        }
        if self._labels is not None:
            columns["label"] = self._named(self._labels)
        return self._gaps.restore(pd.DataFrame(columns, index=self._index.copy(), copy=True))

    @property
    def prediction(self) -> pd.Series:
        """Each new row's predicted label."""
        return self["prediction"]

    @property
    def p_value(self) -> pd.Series:
        """Each new row's p-value, which is small if its prediction is unlikely to be wrong."""
        return self["p_value"]

    @property
    def selected(self) -> pd.Series:
        """Whether to act on each new row's prediction."""
        return self["selected"]

    def __getitem__(self, key: Any) -> Any:
        return self.frame[key]

    @property
    def summary(self) -> pd.DataFrame:
        """One row.

        Its columns are `fdr`; `n`, the complete new rows; `n_selected` and `selection_rate`; `error_rate`,
        the share of the selected that are wrong, once labels are known; and `n_pilot` and `n_ranked`, the
        labelled rows that trained the model and that calibrated it.
        """
        n = len(self._index)
        n_selected = int(self._is_selected.sum())
        is_judged = self._is_selected & self._is_labelled
        columns = {
            "fdr": float(self._fdr),
            "n": n,
            "n_selected": n_selected,
            "selection_rate": n_selected / n if n else np.nan,
            "error_rate": self._is_wrong[is_judged].mean() if is_judged.any() else np.nan,
            "n_pilot": self._selector.n_pilot,
            "n_ranked": self._selector.n_ranked,
        }
        return pd.DataFrame([columns])

    @property
    def class_summary(self) -> pd.DataFrame:
        """For each `label`: `n_selected`, the rows selected as it.

        Once labels are known, also their `precision`, and the `recall`: of the rows that have the label,
        the share selected as it. The guarantee is over all the selected, not within a class.
        """
        classes = len(self._classes)
        is_judged = self._is_selected & self._is_labelled
        right = np.bincount(self._predictions[is_judged & ~self._is_wrong], minlength=classes)
        judged = np.bincount(self._predictions[is_judged], minlength=classes)
        present = np.bincount(self._codes[self._is_labelled], minlength=classes)
        columns = {
            "label": self._named(np.arange(classes)),
            "n_selected": np.bincount(self._predictions[self._is_selected], minlength=classes),
            "precision": right / np.where(judged > 0, judged, np.nan),
            "recall": right / np.where(present > 0, present, np.nan),
        }
        summary = pd.DataFrame(columns)
        label = self._selector.guesser.label
        return summary if label is None else summary.iloc[[label]].reset_index(drop=True)

    def predict(self, X_new: Any, *, fdr: float | None = None, progress: bool | None = None) -> "Selection":
        """Select from another batch, with no refit. A row's p-value is the same in any batch.

        Parameters
        ----------
        X_new : array-like or DataFrame
            The batch. A frame's columns are matched by name, and extra ones are ignored.
        fdr : float, optional
            The false discovery rate to allow. By default this result's.
        progress : bool, optional
            Show a progress bar. By default, long calls do on a terminal.
        """
        with showing(progress):
            return self._predicted(X_new, fdr, self._selector.guesser.reader.nan_policy)

    def _predicted(self, X_new: Any, fdr: float | None, nan_policy: str) -> "Selection":
        level = self._fdr if fdr is None else read_level(fdr, "fdr")
        reader = self._selector.guesser.reader
        new = read_call(X_new, None, reader, None, None, "X_new", nan_policy=nan_policy)
        return Selection._of(self._selector, new, level)

    def plot(self, ax: Any = None) -> Any:
        """Draw the share of the batch that each `fdr` would select, and return the axes.

        Once labels are known, it also shows the share of those that are wrong.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure.
        """
        from confsets.plots.selection import plot_selection

        return plot_selection(**self._curve(), ax=ax)

    def __repr__(self) -> str:
        selector = self._selector
        reader = selector.guesser.reader
        label = selector.guesser.label
        what = "predictions" if label is None else f"rows of class {self._classes.tolist()[label]!r}"
        scorer = (
            "auto()"
            if selector.guesser.model is not None
            else model_name(reader) or "the given probabilities"
        )
        fault = "are wrong" if label is None else "are of another class"
        lines = [
            f"Selection of {what}, scored by {scorer}",
            textwrap.fill(f"from {columns_text(reader.encoding.columns, reader.encoding.named)}", 100),
            "",
            f"fdr = {float(self._fdr):g}: on average, at most {percent(self._fdr)} of the selected {fault}",
            *self._outcome_lines(),
            "",
            *self._notes(),
        ]
        return "\n".join(lines)

    def _outcome_lines(self) -> list[str]:
        if not len(self._index):
            return ["No new rows yet; give a batch to predict()."]
        summary = self.summary.iloc[0]
        count = f"{summary.n_selected:,.0f} of {summary.n:,.0f} rows selected ({summary.selection_rate:.1%})"
        if not np.isnan(summary.error_rate):
            count += f", of which {summary.error_rate:.1%} proved wrong"
        table = self.class_summary.set_index("label").rename(columns={"n_selected": "selected"})
        if self._labels is None:
            table = table[["selected"]]
        if not summary.n_selected or table.shape == (1, 1):
            return [count]
        table = table.set_axis([f"  {label}" for label in table.index])
        return [count, table.to_string(float_format="{:.1%}".format, na_rep="-", max_rows=12)]

    def _notes(self) -> list[str]:
        selector = self._selector
        has_pilot = selector.guesser.model is not None
        lines = ["That rate needs each class to be as common among new rows as among the labelled."]
        if has_pilot:
            lines.append(
                f"{selector.n_pilot:,} labelled rows trained the model, and {selector.n_ranked:,} are ranked."
            )
        else:
            lines.append(
                f"All {selector.n_ranked:,} are ranked, so the model must have been trained on others."
            )
        if (shortage := self._shortage()) is not None:
            lines.append("To select any needs at least {:,} {}.".format(*shortage))
        if self._novel.any():
            fate = "so never selected" if has_pilot else "judged by the model all the same"
            lines.append(f"Novel rows, unlike the data and {fate}: {self._novel.sum():,}.")
        if omitted := selector.guesser.reader.omitted + self._gaps.count:
            lines.append(omitted_text(omitted))
        return lines

    def _shortage(self) -> tuple[int, str] | None:
        """If nothing is selected for want of ranked rows: how many are needed, and in words for what.

        The least p-value is 1 / (n + 1), and k of m rows that have it are selected if it is within k fdr / m.
        """
        n_ranked = self._selector.n_ranked
        m = len(self._index)
        surest = int(np.count_nonzero(self._ranks == 1))
        if n_ranked < rows_needed(self._fdr) and (surest == 0 or surest == m):
            return rows_needed(self._fdr), "ranked rows"
        if surest == 0 or self._is_selected.any():
            return None
        needed = math.ceil(m / (surest * self._fdr)) - 1
        return needed, f"ranked rows for the surest {surest:,} of these {m:,}"

    def _rows_text(self) -> str:
        selector = self._selector
        return (
            f"{selector.n_ranked:,} of the {selector.n_ranked + selector.n_pilot:,} labelled rows are ranked"
        )

    @cached_property
    def _q_values(self) -> Floats:
        return q_values(self._ranks, self._selector.n_ranked)

    @property
    def _is_selected(self) -> Bools:
        return self._q_values <= float(self._fdr)

    @property
    def _classes(self) -> pd.Index:
        return self._selector.guesser.reader.classes

    @property
    def _codes(self) -> Ints:
        return np.full(len(self._index), MISSING) if self._labels is None else self._labels

    @property
    def _is_labelled(self) -> Bools:
        return self._codes != MISSING

    @property
    def _is_wrong(self) -> Bools:
        return self._is_labelled & (self._codes != self._predictions)

    def _named(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self._classes)

    def _evaluated(self, y: Any, classes: Any) -> "Selection":
        selector = self._selector
        if classes is not None:
            classifier = replace(selector.guesser, reader=with_classes(selector.guesser.reader, classes))
            selector = replace(selector, guesser=classifier)
        labels = read_late_labels(y, self._index, self._gaps, selector.guesser.reader.classes)
        return replace(self, _selector=selector, _labels=labels)

    def _curve(self) -> dict[str, Any]:
        """For each `fdr` at which the selection grows: its `selection_rate`, and its `error_rate` or NaN."""
        if not len(self._index):
            raise ValueError("this result has no rows to plot; give a batch to predict()")
        rates, which = np.unique(self._q_values, return_inverse=True)
        labelled = np.bincount(which, self._is_labelled).cumsum()
        columns = {
            "fdr": rates,
            "selection_rate": np.bincount(which).cumsum() / len(which),
            "error_rate": np.bincount(which, self._is_wrong).cumsum() / np.where(labelled, labelled, np.nan),
        }
        # Far enough to show where all rows are selected, unless only rates of no use would select them.
        last = min(max(1.15 * rates[rates < 1].max(initial=0), 0.1), 0.5)
        last = min(max(last, 2 * float(self._fdr)), 1.0)
        curve = pd.DataFrame(columns)[rates <= last]
        start = pd.DataFrame({"fdr": [0.0], "selection_rate": 0.0, "error_rate": np.nan})
        curve = pd.concat([start, curve], ignore_index=True)
        curve = pd.concat([curve, curve.tail(1).assign(fdr=last)], ignore_index=True)
        return {"curve": curve, "fdr": float(self._fdr)}

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        """The selected rows are judged, and one is missed if it is wrong."""
        if new is not None and y_new is None:
            raise ValueError(
                "new rows are checked against their labels: coverage_check(result, X_new, y_new)"
            )
        result = self if new is None else self.predict(new)
        result = result if y_new is None else result._evaluated(y_new, None)
        if result._labels is None:
            raise ValueError("these rows have no labels, so no errors; give them with evaluate(result, y)")
        is_judged = result._is_selected & result._is_labelled
        if not is_judged.any():
            raise ValueError("no labelled row was selected, so there are no decisions to check")
        # The cutoff rests on the wrong ranked rows above it, which are about `fdr` of all those above it.
        above_cutoff = result._ranks[result._is_selected].max() / float(self._fdr)
        outcome = Outcome(
            level=self._fdr,
            missed=result._is_wrong[is_judged],
            miss_rates=[self._fdr],
            totals=[above_cutoff],
            widening=WIDENING,
        )
        judged = result._gaps.restore(is_judged) == 1
        return Outcomes(by_level=[outcome], judged=judged, strata=np.zeros(is_judged.sum(), np.int64))

    def _without_rows(self) -> "Selection":
        if self._selector.guesser.model is not None:
            raise ValueError(
                "this selection scores a new row by comparing it with the pilot's rows, so it cannot do "
                "without them; train a model on other rows, and pass it to select as fitted="
            )
        return self
