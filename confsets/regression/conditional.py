"""Sets for responses given covariates: the function, and the results that users hold."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import Outcomes
from confsets.core.inputs import Table, read_new
from confsets.core.options import pick_level, read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.wording import columns_text, intervals_text, promise
from confsets.regression import set_answers
from confsets.regression.engine import Data, Engine, Sizes, warn_of_fits_out_of_bounds
from confsets.regression.incomplete import with_incomplete_rows
from confsets.regression.interval_answers import novel_column
from confsets.regression.model.user_models import AsGiven, read_model
from confsets.regression.outcomes import keeps_every_row, outcomes_of, read_checked_rows
from confsets.regression.plan import Answer, Request
from confsets.regression.response import column_labels
from confsets.regression.result import RegressionResult, engine_at_levels, engine_without_rows
from confsets.regression.rows import Cases
from confsets.regression.section import MOST_PANELS, section
from confsets.regression.shape.mixture import MOST_RESPONSES
from confsets.regression.summary import printed, size_name, summary_frame
from confsets.regression.table import read_regression_table
from confsets.regression.training import build


@saved("regression_set")
@dataclass(frozen=True, eq=False, repr=False)
class RegressionSet(RegressionResult):
    """Nested conformal sets for the responses at any X, one for each level, from `regression_set`.

    If it has groups, and no column of the new rows names them, each method takes theirs as `by`.
    """

    levels: tuple[Fraction, ...]
    _engine: Engine
    _data: Data | None
    _progress: bool | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, components, n, n_ranked, model.

        `volume` is the mean length, area or volume at the ranked rows, or at 500 of them, and `components`
        the most pieces at any of those. Pieces are not counted above two responses. Groups get a first
        column and rows of their own, and `subjects` or `weights` add `n_effective`.
        """
        return summary_frame(self._engine, self._sizes, "volume")

    @property
    def pilot(self) -> pd.Index:
        """The index labels of the rows that were learnt from, and so not ranked."""
        return self._engine.pilot.copy(deep=True)

    def predict(self, X_new: Any, by: Any = None) -> pd.DataFrame:
        """The set at each new row, under `X_new`'s index. `row` is the position in `X_new`.

        For one response, a row for each level, new row and piece: row, alpha, component, lower, upper. For
        two, a row for each vertex of each closed ring: row, alpha, component, ring, x, y, where ring 0 is a
        piece's outline and the others are its holes. A set with nothing to list has one row, with component
        -1 and missing values: an empty set, or the whole plane. A last column, `novel`, marks rows that are
        far from the data or have a category that it lacks. Their sets are widened.
        """
        with showing(self._progress):
            new, cases = self._engine.read(X_new, by)
            regions = set_answers.regions(self._engine, cases)
        if "lower" in regions and np.isfinite(self._engine.bounds).any():
            narrowest = regions[regions["alpha"] == float(max(self.levels))]
            lengths = np.bincount(narrowest["row"], narrowest["upper"] - narrowest["lower"], len(cases))
            warn_of_fits_out_of_bounds(self._engine, cases.asked, lengths)
        regions = with_incomplete_rows(regions, new.gaps, self.levels)
        row = regions["row"].to_numpy()
        if self._engine.novelty is not None:
            regions["novel"] = novel_column(new, cases, row)
        return new.labelled(regions, row)

    def contains(self, X_new: Any, y_new: Any, alpha: float | None = None, by: Any = None) -> pd.Series:
        """Whether each new response is in its row's set, by the exact rule. `alpha` picks a level."""
        level = pick_level(self.levels, alpha)
        with showing(self._progress):
            new, cases, y = self._engine.read_with_responses(X_new, y_new, by)
            return new.answer(set_answers.contains(self._engine, cases, y, level), "contains")

    def pvalues(self, X_new: Any, y_new: Any, by: Any = None) -> pd.Series:
        """Each new response's p-value; 0 outside `bounds`. The set is where it exceeds alpha."""
        with showing(self._progress):
            new, cases, y = self._engine.read_with_responses(X_new, y_new, by)
            return new.answer(set_answers.pvalues(self._engine, cases, y), "p_value")

    def volume(self, X_new: Any, alpha: float | None = None, by: Any = None) -> pd.Series:
        """The length, area or volume of each new row's set. `alpha` picks a level.

        Above two responses it comes from quasi-random points, and is right to a few percent; for a
        row with an unseen category it is then only an upper bound.
        """
        level = pick_level(self.levels, alpha)
        with showing(self._progress):
            new, cases = self._engine.read(X_new, by)
            return new.answer(set_answers.volumes_and_counts(self._engine, cases, level)[0], "volume")

    def at(self, x_new: Any, by: Any = None) -> "RowSet":
        """One new row's set, with `regions`, `summary`, `contains`, `pvalues` and `plot`."""
        new, cases = self._engine.read(x_new, by, name="x_new")
        if len(new.index) != 1:
            raise ValueError(f"x_new must be one row, not {len(new.index)}; use predict for several")
        if new.gaps.count:
            raise ValueError("x_new has a missing cell, so it has no set")
        return RowSet(levels=self.levels, _engine=self._engine, _case=cases)

    def plot(self, ax: Any = None, along: Any = None, rows: Any = None, by: Any = None) -> Any:
        """Draw the sets of one or two responses, and return the matplotlib axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; for two responses, one for each of `rows`. By default a new figure.
        along : name or position, optional
            For one response, the covariate on the horizontal axis; by default the first numeric one. The
            others are held at their medians or commonest values, and only the rows nearest those are shown.
        rows : array or frame, optional
            Instead, up to 12 rows of covariates whose sets to draw side by side. For two responses, by
            default three of the data's rows, with a low, a middling and a high first response.
        by : group or vector, optional
            The groups of `rows`. Without `rows`, the one group to draw; by default each gets a panel.
        """
        from confsets.plots import regression as plots

        if rows is None and len(self._y.columns) == 1:
            return plots.in_panels(self._sections(along, by), partial(plots.plot_band, noun="set"), ax)
        if along is not None:
            raise ValueError("along is for one response, and not with rows")
        return plots.plot_rows(*self._panels(rows, by), ax=ax)

    def __repr__(self) -> str:
        has_model = self._engine.centre.constant is None
        follows = ["centre", *self._engine.ranker.stages] if has_model else []
        notes = [f"responses: {columns_text(self._y.columns, self._y.named)}"]
        notes += [f"following X: {', '.join(follows)}"] * bool(follows)
        return printed(self._engine, self._sizes, "Regression set", notes)

    @cached_property
    def _sizes(self) -> Sizes:
        return set_answers.typical_sizes(self._engine)

    def _without_rows(self) -> "RegressionSet":
        return replace(self, _engine=engine_without_rows(self._engine, self._sizes), _data=None)

    def _at_levels(self, levels: tuple[Fraction, ...]) -> "RegressionSet":
        return replace(self, levels=levels, _engine=engine_at_levels(self._engine, levels))

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        engine = self._engine
        rows, cases, y, own_groups = read_checked_rows(engine, new, y_new, by)
        return outcomes_of(
            self.levels,
            engine.counts,
            engine,
            judged=np.ones(len(y), bool) if rows.gaps.keep is None else rows.gaps.keep,
            strata=rows.group_codes,
            own_groups=own_groups,
            missed=~np.array([set_answers.contains(engine, cases, y, level) for level in self.levels]),
        )

    def _sections(self, along: Any, by: Any) -> dict[str, tuple[pd.DataFrame, pd.DataFrame, str]]:
        groups = self._engine.groups
        sections = {}
        for label, rows in self._groups_to_draw(by).items():
            title = f"{groups.name} = {label}" if groups else ""
            predict = partial(self.predict, by=label)
            titled = groups.columns if groups else []
            sections[title] = section(self._own_rows.iloc[rows], self._y.take(rows), along, predict, titled)
        return sections

    def _panels(self, rows: Any, by: Any) -> tuple[pd.DataFrame, list[str], list[str]]:
        """The rows' regions, a title for each row, and the responses' names."""
        set_answers.check_drawable(self._y, "plot")
        groups = self._engine.groups
        if rows is None:
            chosen = self._rows_to_draw(by)
            rows = self._own_rows.iloc[chosen]
            by = pd.Series(groups.labels[self._own_groups[chosen]].tolist()).array if groups else by
        frame = self._engine.centre.matched(rows, "rows")
        if not 0 < len(frame) <= MOST_PANELS:
            raise ValueError(f"rows must be from 1 to {MOST_PANELS} rows of covariates, not {len(frame)}")
        regions = self.predict(rows, by)
        titles = _titles(frame, self._engine.centre.covariates.named)
        if groups and not (groups.are_named_in(frame) and frame.shape[1] <= 3):
            keys = groups.keys_of(rows, by, "rows")
            titles = [f"{title}\n{groups.name} = {key}" for title, key in zip(titles, keys, strict=True)]
        return regions, titles, column_labels(self._y.columns, self._y.named, "y")

    def _rows_to_draw(self, by: Any) -> list[int]:
        """With a low, a middling and a high first response; or a middling one of each group."""
        groups = self._groups_to_draw(by)
        tenths = (1, 5, 9) if len(groups) == 1 else (5,)
        chosen = []
        for members in groups.values():
            order = members[self._y.values[members, 0].argsort(kind="stable")]
            chosen += [order[len(order) * tenth // 10] for tenth in tenths]
        return chosen


@saved("row_set")
@dataclass(frozen=True, eq=False, repr=False)
class RowSet:
    """The nested sets for the responses at one row of covariates, from `RegressionSet.at`."""

    levels: tuple[Fraction, ...]
    _engine: Engine
    _case: Cases

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, components. Pieces are not counted above two responses."""
        sizes = [set_answers.volumes_and_counts(self._engine, self._case, level) for level in self.levels]
        volumes, pieces = np.hstack(sizes)
        pieces = pieces if np.isnan(pieces).any() else pieces.astype(int)
        return pd.DataFrame({"alpha": np.array(self.levels, float), "volume": volumes, "components": pieces})

    @property
    def regions(self) -> pd.DataFrame:
        """For one response, a row for each interval. For two, a row for each vertex of each closed ring."""
        regions = set_answers.regions(self._engine, self._case)
        return regions[regions["component"] >= 0].drop(columns="row").reset_index(drop=True)

    def contains(self, new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each of these responses is in the set, by the exact rule. `alpha` picks a level."""
        level = pick_level(self.levels, alpha)
        cases, y = self._read(new)
        return pd.Series(set_answers.contains(self._engine, cases, y.values, level), y.index, name="contains")

    def pvalues(self, new: Any) -> pd.Series:
        """The p-value of each of these responses."""
        cases, y = self._read(new)
        return pd.Series(set_answers.pvalues(self._engine, cases, y.values), y.index, name="p_value")

    def plot(self, ax: Any = None) -> Any:
        """Draw the set of one or two responses, and return the matplotlib axes."""
        from confsets.plots.regression import plot_rows

        return plot_rows(*self._panels(), ax=ax)

    def __repr__(self) -> str:
        y = self._engine.centre.y
        lines = [f"Regression set at one row, for {columns_text(y.columns, y.named)}"]
        for level, (_, volume, pieces) in zip(self.levels, self.summary.to_numpy(), strict=True):
            size = f"{size_name(y)} {volume:.4g}" + f" in {pieces:.0f} pieces" * bool(pieces > 1)
            if len(y.columns) == 1 and 0 < pieces <= 4:
                size = intervals_text(set_answers.pieces(self._engine, self._case, level).ends)
            lines.append(f"{promise(level)} over all rows: {size if volume < np.inf else 'unbounded'}")
        if self._case.novel[0]:
            lines.append("this row is novel: the data has none like it")
        return "\n  ".join(lines)

    def _without_rows(self) -> "RowSet":
        return replace(
            self, _engine=engine_without_rows(self._engine, set_answers.typical_sizes(self._engine))
        )

    def _read(self, new: Any) -> tuple[Cases, Table]:
        y = read_new(new, self._engine.centre.y)
        return self._case.repeated(len(y.values)), y

    def _panels(self) -> tuple[pd.DataFrame, list[str], list[str]]:
        y = self._engine.centre.y
        set_answers.check_drawable(y, "plot")
        return set_answers.regions(self._engine, self._case), [""], column_labels(y.columns, y.named, "y")


def _titles(frame: pd.DataFrame, named: bool) -> list[str]:
    """The values of a few covariates, or else the rows' labels."""
    if not 0 < frame.shape[1] <= 3:
        return [f"Row {label}" for label in frame.index]
    names = column_labels(frame.columns, named, "x")
    cells = (
        [f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in frame.astype(object).to_numpy()
    )
    return ["\n".join(map(" = ".join, zip(names, row, strict=True))) for row in cells]


def regression_set(
    X: Any,
    y: Any,
    *,
    alpha: Any = 0.1,
    confidence: float | None = None,
    model: Any = "auto",
    fitted: Any = None,
    bounds: Any = None,
    exposure: Any = None,
    by: Any = None,
    subjects: Any = None,
    weights: Any = None,
    pilot_share: float | None = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> RegressionSet:
    """Sets that hold a new row's responses with probability at least 1 - alpha, and that follow its X.

    A set's centre, size, shape and number of pieces all follow the covariates, as far as the data show that
    they should: it is a highest-density region of an estimate of y's density given X, with a conformal
    threshold (Izbicki, Shimizu and Stern, 2022). The estimate is learnt from pilot rows, which are not
    ranked, or in a small table with one response from all the rows and the candidate alike. So the guarantee
    needs only that the rows and the new row are exchangeable, and holds at every sample size.
    It is over all rows: coverage at one X is near 1 - alpha only if the estimate is good.

    Parameters
    ----------
    X : array or frame
        The covariates: numbers, booleans and categoricals. A pipeline or a function may take anything else.
    y : vector, array or frame
        One response, or up to 20, for each row of `X`, matched by position.
    alpha : float or sequence of floats
        The chance of a miss. Sets for several levels come from one fit and are nested.
    confidence : float, optional
        Make tolerance sets, which cover at least 1 - alpha of new rows in this share of samples.
    model : "auto", "lasso", scikit-learn regressor or function
        What predicts the centre. "auto" averages Gaussian processes on up to 400 rows of one response, with
        no split. Otherwise it is the lasso, with curves and trees if they help, trained on the pilot.
        A regressor is cloned and seeded. A function gets the pilot's X and y, and returns a function of X.
    fitted : function or model with `predict`, optional
        In place of `model`: one that was trained **on other rows**. It gets X as given, and is copied.
    bounds : pair, sequence of pairs or mapping, optional
        The values that the responses can take: one (lower, upper) for all, one for each, or a mapping by
        name. None is no limit. Sets are cut to them.
    exposure : column name, optional
        A positive column of `X`, such as years at risk, to which the response's mean is proportional.
    by : column name or vector, optional
        Groups that share the model but are ranked apart, so that the guarantee holds within each. New rows
        name their group in the same column, or in `by=`. A group that the data lacks gets the whole space.
    subjects : column name or vector, optional
        Which rows are repeated measures of one subject. The guarantee is then for a row of a new subject.
    weights : function of X, optional
        For a shifted population: the new rows' density of X over the old rows', up to a constant. The law
        of y given X must be the same in both.
    pilot_share : float, optional
        The share of the rows to learn from. By default a half of a small sample, rising to three quarters;
        with `fitted`, none of up to 139 rows and at most half of more.
    nan_policy : {"raise", "omit"}
        "omit" leaves out rows with a missing cell, and gives such new rows a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot and the trees. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    RegressionSet
        With `predict`, `contains`, `pvalues`, `volume`, `at` and `plot`, and the frame `summary`.

    Notes
    -----
    Time and memory are linear in the rows. The built-in centre learns from at most 100,000 of them, and the
    scale and the shape from 30,000. Your own `model` is trained up to four times, to see its errors on rows
    that it has not met.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(2000, 4))
    >>> y = 5 * X[:, 0] + rng.choice([-3, 3], 2000) * (X[:, 1] > 0.5) + rng.normal(0, 0.3, 2000)
    >>> s = cs.regression_set(X, y)
    >>> s.predict([[0.5, 0.2, 0.5, 0.5], [0.5, 0.8, 0.5, 0.5]])[["row", "component"]].values.tolist()
    [[0, 0], [1, 0], [1, 1]]
    >>> s.at([0.5, 0.8, 0.5, 0.5]).contains([-0.5, 2.5, 5.5]).tolist()
    [True, False, True]
    """
    levels = read_levels(alpha)
    seed = repeatable_seed(rng)
    table = read_regression_table(
        X, y, MOST_RESPONSES, by=by, subjects=subjects, weights=weights, nan_policy=nan_policy
    )
    model, fitted = read_model(model, fitted, len(table.y.columns), seed)
    request = Request(
        answer=Answer.SET,
        levels=levels,
        confidence=None if confidence is None else read_level(confidence, "confidence"),
        model=model,
        fitted=fitted,
        bounds=bounds,
        exposure=exposure,
        pilot_share=pilot_share,
        seed=seed,
    )
    with showing(progress):
        engine, data, _ = build(table, request)
        if isinstance(engine.centre.covariates, AsGiven) and not keeps_every_row(engine):
            # The typical rows' features would hold whatever X does.
            engine = replace(engine, typical=set_answers.typical_sizes(engine))
    return RegressionSet(levels=levels, _engine=engine, _data=data, _progress=progress)
