"""Sets for responses given covariates: the function, and the results that users hold."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table, read_new
from confsets.core.memory import check_memory
from confsets.core.options import pick_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.wording import columns_text, intervals_text, promise, some_names
from confsets.geometry.field import GeometryError
from confsets.regression.engine import Engine, size_name
from confsets.regression.model.user_models import read_model
from confsets.regression.pieces import long_frame
from confsets.regression.residuals import Rows
from confsets.regression.response import column_labels
from confsets.regression.section import MOST_PANELS, check_panels, section
from confsets.regression.shape.mixture import MOST_RESPONSES
from confsets.regression.split_sample import read_sample
from confsets.regression.training import build

# The numbers that one row's outline takes on its way into a frame.
_OUTLINE_NUMBERS = 2500


@saved("regression_set")
@dataclass(frozen=True, eq=False, repr=False)
class RegressionSet:
    """Nested conformal sets for the responses at any X, one for each level, from `regression_set`.

    If it has groups, and no column of the new rows names them, each method takes theirs as `by`.
    """

    levels: tuple[Fraction, ...]
    _engine: Engine
    _own_rows: pd.DataFrame
    _y: Table
    _own_groups: Ints
    _progress: bool | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, components, n, n_ranked, model.

        `volume` is the mean length, area or volume at the ranked rows, or at 500 of them, and `components`
        the most pieces at any of those. Pieces are not counted above two responses. Groups get a first
        column and rows of their own, and `subjects` or `weights` add `n_effective`.
        """
        return self._engine.summary(*self._sizes, "volume")

    @property
    def pilot(self) -> pd.Index:
        """The index labels of the rows that were learnt from, and so not ranked."""
        return self._engine.pilot.copy(deep=True)

    def predict(self, X_new: Any, by: Any = None) -> pd.DataFrame:
        """The set at each new row, under `X_new`'s index. `row` is the position in `X_new`.

        For one response, a row for each level, new row and piece: row, alpha, component, lower, upper. For
        two, a row for each vertex of each closed ring: row, alpha, component, ring, x, y, where ring 0 is a
        piece's outline and the others are its holes. A set with nothing to list has one row, with component
        -1 and missing values: an empty set, or the whole plane.
        """
        with showing(self._progress):
            asked = self._engine.ask(X_new, by)
            return asked.with_gaps(_regions(self._engine, asked.rows), self.levels)

    def contains(self, X_new: Any, y_new: Any, alpha: float | None = None, by: Any = None) -> pd.Series:
        """Whether each new response is in its row's set, by the exact rule. `alpha` picks a level."""
        level = pick_level(self.levels, alpha)
        with showing(self._progress):
            asked = self._engine.ask(X_new, by, y_new, with_y=True)
            return asked.answer(self._engine.contains(asked.rows, asked.y, level), "contains")

    def pvalues(self, X_new: Any, y_new: Any, by: Any = None) -> pd.Series:
        """Each new response's p-value; 0 outside `bounds`. The set is where it exceeds alpha."""
        with showing(self._progress):
            asked = self._engine.ask(X_new, by, y_new, with_y=True)
            return asked.answer(self._engine.pvalues(asked.rows, asked.y), "p_value")

    def volume(self, X_new: Any, alpha: float | None = None, by: Any = None) -> pd.Series:
        """The length, area or volume of each new row's set. `alpha` picks a level.

        Above two responses it comes from quasi-random points, and is right to a few percent.
        """
        level = pick_level(self.levels, alpha)
        with showing(self._progress):
            asked = self._engine.ask(X_new, by)
            return asked.answer(self._engine.sizes(asked.rows, level)[0], "volume")

    def at(self, x_new: Any, by: Any = None) -> "RowSet":
        """One new row's set, with `regions`, `summary`, `contains`, `pvalues` and `plot`."""
        asked = self._engine.ask(x_new, by, name="x_new")
        if len(asked.index) != 1:
            raise ValueError(f"x_new must be one row, not {len(asked.index)}; use predict for several")
        if asked.gaps.count:
            raise ValueError("x_new has a missing cell, so it has no set")
        return RowSet(self.levels, self._engine, tuple(asked.rows))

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
        follows = ["centre"] * (self._engine.centre.constant is None) + self._engine.ranker.stages
        notes = [f"responses: {columns_text(self._y.columns, self._y.named)}"]
        notes += [f"following X: {', '.join(follows)}"] * bool(follows)
        return self._engine.printed("Regression set", notes, *self._sizes)

    @cached_property
    def _sizes(self) -> tuple[list[Floats], list[Floats]]:
        sizes = [self._engine.sizes(Rows(*self._engine.some_rows), level) for level in self.levels]
        return [volumes for volumes, _ in sizes], [pieces for _, pieces in sizes]

    def _by_group(self, by: Any) -> dict[Any, Ints]:
        """The positions of the data's rows in each group to draw, or in all."""
        groups = self._engine.groups
        if groups is None:
            return {by: np.arange(len(self._own_groups))}
        if by is not None and not (np.ndim(by) == 0 and by in groups.labels):
            raise ValueError(f"by must be one of the groups {some_names(groups.labels.tolist())}, not {by!r}")
        labels = check_panels(groups.labels, "by") if by is None else [by]
        return {label: np.flatnonzero(self._own_groups == groups.labels.get_loc(label)) for label in labels}

    def _sections(self, along: Any, by: Any) -> dict[str, tuple[pd.DataFrame, pd.DataFrame, str]]:
        sections, groups = {}, self._engine.groups
        for label, rows in self._by_group(by).items():
            y, predict = replace(self._y, values=self._y.values[rows]), partial(self.predict, by=label)
            title = f"{groups.name} = {label}" if groups else ""
            sections[title] = section(self._own_rows.iloc[rows], y, along, predict, groups and groups.column)
        return sections

    def _panels(self, rows: Any, by: Any) -> tuple[pd.DataFrame, list[str], list[str]]:
        """The rows' regions, a title for each row, and the responses' names."""
        _check_drawable(self._y, "plot")
        if rows is None:
            members, chosen = self._by_group(by), []
            for own in members.values():
                order = own[self._y.values[own, 0].argsort(kind="stable")]
                chosen += [
                    order[len(own) * tenths // 10] for tenths in ((1, 5, 9) if len(members) == 1 else (5,))
                ]
            rows = self._own_rows.iloc[chosen]
            by = self._engine.groups.labels[self._own_groups[chosen]] if self._engine.groups else by
        frame = self._engine.centre.matched(rows, "rows")
        if not 0 < len(frame) <= MOST_PANELS:
            raise ValueError(f"rows must be from 1 to {MOST_PANELS} rows of covariates, not {len(frame)}")
        regions, titles = self.predict(rows, by), _titles(frame, self._engine.centre.covariates.named)
        if (groups := self._engine.groups) and not (groups.column in frame.columns and frame.shape[1] <= 3):
            keys = regions.drop_duplicates("row").iloc[:, 0]
            titles = [f"{title}\n{groups.name} = {key}" for title, key in zip(titles, keys, strict=True)]
        return regions, titles, column_labels(self._y.columns, self._y.named, "y")


@saved("row_set")
@dataclass(frozen=True, eq=False, repr=False)
class RowSet:
    """The nested sets for the responses at one row of covariates, from `RegressionSet.at`."""

    levels: tuple[Fraction, ...]
    _engine: Engine
    _row: tuple[Any, ...]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, components. Pieces are not counted above two responses."""
        volumes, pieces = np.hstack([self._engine.sizes(Rows(*self._row), level) for level in self.levels])
        pieces = pieces if np.isnan(pieces).any() else pieces.astype(int)
        return pd.DataFrame({"alpha": np.array(self.levels, float), "volume": volumes, "components": pieces})

    @property
    def regions(self) -> pd.DataFrame:
        """For one response, a row for each interval. For two, a row for each vertex of each closed ring."""
        regions = _regions(self._engine, Rows(*self._row))
        return regions[regions["component"] >= 0].drop(columns="row").reset_index(drop=True)

    def contains(self, new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each of these responses is in the set, by the exact rule. `alpha` picks a level."""
        level, (rows, y) = pick_level(self.levels, alpha), self._ask(new)
        return pd.Series(self._engine.contains(rows, y.values, level), y.index, name="contains")

    def pvalues(self, new: Any) -> pd.Series:
        """The p-value of each of these responses."""
        rows, y = self._ask(new)
        return pd.Series(self._engine.pvalues(rows, y.values), y.index, name="p_value")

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
                size = intervals_text(self._engine.pieces(Rows(*self._row), level).ends)
            lines.append(f"{promise(level)} over all rows: {size if volume < np.inf else 'unbounded'}")
        return "\n  ".join(lines)

    def _ask(self, new: Any) -> tuple[Rows, Table]:
        y = read_new(new, self._engine.centre.y)
        return Rows(*self._row).take(np.zeros(len(y.values), int)), y

    def _panels(self) -> tuple[pd.DataFrame, list[str], list[str]]:
        y = self._engine.centre.y
        _check_drawable(y, "plot")
        return _regions(self._engine, Rows(*self._row)), [""], column_labels(y.columns, y.named, "y")


def _check_drawable(y: Table, what: str) -> None:
    if len(y.columns) > 2:
        raise GeometryError(
            f"{what} needs one or two responses, not {len(y.columns)}; use contains, pvalues and volume"
        )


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


def _regions(engine: Engine, rows: Rows) -> pd.DataFrame:
    _check_drawable(engine.centre.y, "listing a set")
    n, d = rows.centre.shape
    if d == 1:
        return long_frame(lambda level: engine.pieces(rows, level), engine.levels, pd.RangeIndex(n))
    check_memory(_OUTLINE_NUMBERS * n * len(engine.levels), f"the outlines of {n:,} rows' sets (try volume)")
    frames = []
    for level in engine.levels:
        owners, polygons = engine.polygons(rows, level)
        vertices, counts = shapely.get_coordinates(polygons), 1 + shapely.get_num_interior_rings(polygons)
        piece, sizes = (
            np.arange(len(counts)).repeat(counts),
            shapely.get_num_coordinates(polygons).repeat(counts),
        )
        # Taking out a ring copies it, so that is done only where there are holes.
        sizes[counts[piece] > 1] = shapely.get_num_coordinates(shapely.get_rings(polygons[counts > 1]))
        component, number = (np.arange(len(of)) - of.searchsorted(of) for of in (owners, piece))
        labels = np.array([owners[piece], component[piece], number])
        if len(blank := np.setdiff1d(np.arange(n), owners)):
            places = labels[0].searchsorted(blank)
            vertices = np.insert(vertices, np.append(0, sizes.cumsum())[places], np.nan, axis=0)
            labels = np.insert(labels, places, [blank, -np.ones_like(blank), -np.ones_like(blank)], axis=1)
            sizes = np.insert(sizes, places, 1)
        row, component, ring = labels.repeat(sizes, axis=1)
        columns = {"row": row, "alpha": float(level), "component": component, "ring": ring}
        frames.append(pd.DataFrame(columns | {"x": vertices[:, 0], "y": vertices[:, 1]}, copy=False))
    return pd.concat(frames)


def regression_set(
    X: Any,
    y: Any,
    *,
    alpha: Any = 0.1,
    model: Any = "auto",
    fitted: Any = None,
    bounds: Any = None,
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
    ranked. So the guarantee needs only that the rows and the new row are exchangeable, and holds at every
    sample size. It is over all rows: coverage at one X is near 1 - alpha only if the estimate is good.

    Parameters
    ----------
    X : array or frame
        The covariates: numbers, booleans and categoricals. A pipeline or a function may take anything else.
    y : vector, array or frame
        One response, or up to 20, for each row of `X`, matched by position.
    alpha : float or sequence of floats
        The chance of a miss. Sets for several levels come from one fit and are nested.
    model : "auto", "lasso", scikit-learn regressor or function
        What to train on the pilot for the centre. "auto" is the lasso, with curves and trees if they help.
        A regressor is cloned and seeded. A function gets the pilot's X and y, and returns a function of X.
    fitted : function or model with `predict`, optional
        In place of `model`: one that was trained **on other rows**. It gets X as given, and is not refitted.
    bounds : pair, sequence of pairs or mapping, optional
        The values that the responses can take: one (lower, upper) for all, one for each, or a mapping by
        name. None is no limit. Sets are cut to them.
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
    levels, seed = read_levels(alpha), repeatable_seed(rng)
    sample = read_sample(X, y, MOST_RESPONSES, by, subjects, weights, nan_policy)
    options = {"bounds": bounds, "pilot_share": pilot_share, "seed": seed}
    with showing(progress):
        chosen = read_model(model, fitted, "auto", len(sample.y.columns), seed)
        engine = build(sample, levels, *chosen, scaled=True, shaped=True, **options)
    return RegressionSet(levels, engine, sample.frame.copy(), sample.y, sample.codes, progress)
