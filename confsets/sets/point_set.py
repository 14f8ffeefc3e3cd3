"""The prediction set that users hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.abilities import (
    DecidesQuickly,
    Described,
    HasBandwidth,
    HasDensity,
    HasEllipsoids,
    ScoresCurves,
    Tuned,
)
from confsets.conformal.calibrate import Ranking, SplitRanker
from confsets.conformal.outcomes import warn_of_own_rows
from confsets.conformal.rank import Calibration
from confsets.conformal.serial import distinct_among_copies, looks_serial
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.gaps import Gaps
from confsets.core.inputs import Table, column_name, position, read_new
from confsets.core.memory import check_memory
from confsets.core.options import pick_level
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import columns_text, count_text, omitted_text, percent, promise
from confsets.geometry.field import Field, GeometryError
from confsets.geometry.shape import Shape
from confsets.scores.points.kde import KernelFit, LevelSetFit, LikelihoodRule, kde
from confsets.scores.points.periodic import Periodic
from confsets.sets.arguments import read_drawn_columns, read_points
from confsets.sets.cluster_tree import Level, cluster_tree
from confsets.sets.explain import MOST_KEPT, column_pvalues, explanation, nearest_in_set, on_columns
from confsets.sets.outcomes import Misses
from confsets.sets.region import Region
from confsets.sets.rowless import RowlessRanking, without_its_rows
from confsets.sets.support import PointSupport


@saved("prediction_set")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionSet(Region):
    """Nested conformal sets, one for each level, from `kde_prediction_set` or `prediction_set`."""

    _ranking: Ranking
    # For each level, how many ranked rows must be at least as strange as a member.
    _ranks: tuple[int, ...]
    _confidence: Fraction | None
    _support: PointSupport
    # Under `serial=True`, the stretches of rows that count as one row each; otherwise None.
    _blocks: int | None
    _progress: bool | None
    # The incomplete rows left out; None under nan_policy="raise".
    _omitted: int | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, volume, volume_error, components, n, n_ranked, method, valid.

        Under `subjects=` or `serial=True` there is `n_effective` too: the ranked rows' weight, at 1 for each
        subject or stretch.

        A set of curves has no volume, and its components are only counted in `cluster_tree`: all are NaN.
        """
        return self._measures().assign(**self._sizes)

    @property
    def bandwidth(self) -> pd.Series | None:
        """The kernel's standard deviation for each column; None for a score without one.

        Under "likelihood" each candidate has its own, and this is that of the data alone. Under "adaptive" it
        is a typical Gaussian component's, which is wider than a kernel should be.
        """
        kernel = self._ranking.if_able(HasBandwidth)
        if kernel is None or kernel.bandwidth is None:
            return None
        return pd.Series(kernel.bandwidth, self._space.columns, name="bandwidth", copy=True)

    @property
    def tuning(self) -> pd.DataFrame:
        """What was tried, and which was `chosen`; empty if nothing was tuned."""
        tuned = self._ranking.if_able(Tuned)
        return pd.DataFrame() if tuned is None or tuned.tuning is None else tuned.tuning.copy()

    @property
    def pilot(self) -> pd.DataFrame:
        """The rows that were learnt from, and so not ranked."""
        data = self._space
        rows = np.sort(self._ranking.pilot)
        return pd.DataFrame(data.values[rows], index=data.index[rows], columns=data.columns)

    @property
    def ellipsoids(self) -> pd.DataFrame | None:
        """The ellipsoids whose union, within any `bounds`, is a mixture or k-means set; otherwise None.

        A row for each alpha, ellipsoid and column: the cluster's `weight`, the `radius`, the `centre`, and
        that row of the covariance in a `covariance_<column>` for each column. An ellipsoid holds the points
        within Mahalanobis distance `radius` of its centre. A light one may be absent from a narrow set.
        """
        ranker = self._ranking.ranker
        mixture = self._ranking.if_able(HasEllipsoids)
        if mixture is None or not isinstance(ranker, SplitRanker):
            return None
        thresholds = ranker.calibration.thresholds[list(self._ranks)]
        return _ellipsoid_frame(
            mixture.ellipsoids, dict(zip(self.levels, thresholds, strict=True)), self._space.columns
        )

    @property
    def curve_pvalues(self) -> pd.Series | None:
        """How ordinary each of the data's own rows is under `pseudo_density`; None for other scores.

        Each is left out of its own density, as it would not be in `pvalues(data)`.
        """
        if self._ranking.if_able(ScoresCurves) is None:
            return None
        values = self._own_counts / (self._ranking.n_ranked + 1)
        return pd.Series(values, index=self._space.index, name="p_value")

    @property
    def cluster_tree(self) -> pd.DataFrame:
        """A row for each component of each level, widest set first: alpha, component, parent, size.

        `component` is numbered as in `cluster`. `parent` is the component that holds it at the next smaller
        alpha, or -1 at the smallest. `size` counts the data's rows in it. Several levels make it a tree.
        """
        self._need_rows("cluster_tree")
        return cluster_tree(self._level(level) for level in sorted(self.levels))

    def pvalues(self, new: Any) -> pd.Series:
        """Each new point's p-value; 0 outside `bounds`.

        The set is where it exceeds alpha. A tolerance region reaches further than that.
        """
        return self._answers(new, "p_value", self._pvalues)

    def explain(self, new: Any, alpha: float | None = None) -> pd.DataFrame:
        """Which columns make each new point unusual, and the nearest point of the set.

        Parameters
        ----------
        new : array or frame
            The points to explain.
        alpha : float, optional
            One of several levels, for `nearest`.

        Returns
        -------
        pandas.DataFrame
            A row for each new `row` and `column`, with its `value`. `p_alone` is the p-value of that column
            by itself: small if the value is unusual whatever the others are. `p_without` is that of all the
            other columns: large if this one is all that is wrong. `nearest` is the column's value at the
            closest point of the set that a search finds, in standard deviations: the value itself if inside.

        Notes
        -----
        Each p-value is valid by itself, and none is adjusted for the number of columns. The default score
        ranks by the margins of its own mixtures. Any other is fitted twice more for each of up to 50 columns.

        Examples
        --------
        >>> import numpy as np, confsets as cs
        >>> rows = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 1, 0], [0, 0.2, 0], [0, 0, 1]]
        >>> found = cs.kde_prediction_set(rows).explain([[1, -1, 0]])
        >>> (found.p_alone > 0.1).tolist(), (found.p_without > 0.1).tolist()
        ([True, True, True], [True, True, False])
        """
        gaps, asked = self._read_new(new)
        findings = self._findings(asked.values, pick_level(self.levels, alpha))
        return explanation(gaps, asked, self._space.columns, findings)

    def plot(self, ax: Any = None, new: Any = None, *, columns: Any = None) -> Any:
        """Draw the set with its data, and return the axes, or an array of them for panels.

        On the line: the density, or for other scores the p-value, over a bar for each level. In the plane:
        the nested regions, on whose axes another set's `plot`, such as an oracle's, can be overlaid. For more
        columns: a panel for each pair, with the set that the same rows give for that pair alone.
        Points far from the rest are drawn on the edge of the axes, and the legend counts them.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw one or two columns. By default a new figure.
        new : array or frame, optional
            Points to mark as in or outside the widest set, of all the columns.
        columns : sequence, optional
            The names of up to eight columns to draw. By default all.

        Examples
        --------
        >>> import confsets as cs
        >>> s = cs.kde_prediction_set(cs.distributions.skewed(d=3).rvs(100, random_state=0))
        >>> s.plot(new=[[1, 1, 9]]).shape
        (2, 2)
        """
        from confsets.plots.panels import plot_pairs
        from confsets.plots.scene import plot_scene

        scenes = self._scenes_of(columns, new)
        if len(scenes) == 1:
            return plot_scene(next(iter(scenes.values())), ax)
        if ax is not None:
            raise ValueError(
                "ax can hold one or two columns, and panels make their own; name two in columns="
            )
        return plot_pairs(scenes)

    def plot_cluster_tree(self, ax: Any = None) -> Any:
        """Draw `cluster_tree`, each component as a bar on top of its parent, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default a new figure.

        Examples
        --------
        >>> import confsets as cs
        >>> rows = cs.distributions.bimodal.rvs(200, random_state=0)
        >>> s = cs.kde_prediction_set(rows, alpha=[0.05, 0.2, 0.5])
        >>> ax = s.plot_cluster_tree()
        """
        from confsets.plots.cluster_tree import plot_cluster_tree

        return plot_cluster_tree(self.cluster_tree, ax)

    def __repr__(self) -> str:
        data = self._space
        rows = count_text(self._ranking.n, "row")
        fitted = self._ranking.if_able(Described)
        lines = [
            f"Prediction set from {rows} of {columns_text(data.columns, data.named)}, "
            f"{self._ranking.n_ranked:,} ranked, score {self._score_name}, method {self._method}",
            f"Fitted: {fitted.description}" if fitted and fitted.description else "",
            *self._conditions,
            self._doubt,
            omitted_text(self._omitted or 0),
            *(f"  {self._promise(level)}: {self._describe(level)}" for level in self.levels),
        ]
        return "\n".join(filter(None, lines))

    @property
    def _score_name(self) -> str:
        score = self._ranking.score
        fit = self._ranking.fit
        if isinstance(score, Periodic):
            score = score.inner
            fit = fit.inner
        if isinstance(score, kde) and not isinstance(fit, KernelFit | LikelihoodRule | LevelSetFit):
            return "adaptive density"
        name = type(score).__name__
        return name if name.islower() else "of your own"

    @property
    def _method(self) -> str:
        """The one that ran: a score that no candidate changes is split, though "full" was asked for."""
        return "split" if self._ranking.is_split else self._ranking.method

    @property
    def _conditions(self) -> list[str]:
        support = self._support
        conditions = [
            f"The values of {column_name(self._space.columns, column, self._space.named)} wrap, with period "
            f"{period:g}."
            for column, period in zip(support.wrapping, support.periods, strict=True)
        ]
        if support.polygon is not None:
            conditions.append("The set is cut by the polygon in bounds.")
        if self._blocks is not None:
            conditions.append("The guarantee is approximate, and for a draw from the series' long-run law.")
        elif self._ranking.weights is not None:
            conditions.append(
                "The guarantee is for a row of a new subject, if the subjects are exchangeable."
            )
        if not self._valid:
            conditions.append("This method has NO coverage guarantee.")
        return conditions

    @cached_property
    def _doubt(self) -> str:
        """What is known, or can be seen, of dependence between the rows; empty if there is no sign of it."""
        ranking = self._ranking
        if isinstance(ranking, RowlessRanking):
            return ranking.doubt
        if self._blocks is not None:
            return f"The {ranking.n:,} rows count as {self._blocks:,} effective rows."
        if ranking.weights is not None:
            return ""
        if looks_serial(ranking.data.values):
            return (
                "The rows look serially dependent, and if so the set covers LESS than it says. Use "
                "serial=True for a chain or a track, and subjects= for repeated measures."
            )
        if distinct := distinct_among_copies(ranking.data.values):
            return (
                f"Most rows are copies: {distinct:,} of {ranking.n:,} are distinct. If they were resampled, "
                "the set covers LESS than it says; drop the copies, or name them in subjects=."
            )
        return ""

    def _promise(self, level: Fraction) -> str:
        verb = "covers at least" if self._valid else "aims at"
        if self._blocks is not None:
            verb = "covers about"
        samples = f" in {percent(self._confidence)} of samples" if self._confidence else ""
        return promise(level, verb) + samples

    @property
    def _sizes(self) -> dict[str, Any]:
        ranking = self._ranking
        sizes: dict[str, Any] = {"n": ranking.n, "n_ranked": ranking.n_ranked}
        if ranking.weights is not None:
            sizes["n_effective"] = round(float(ranking.weights.sum()), 9)
        return sizes | {"method": self._method, "valid": self._valid}

    def _without_rows(self) -> "PredictionSet":
        return replace(self, _ranking=without_its_rows(self._ranking, self._doubt))

    def _need_rows(self, job: str) -> None:
        if isinstance(self._ranking, RowlessRanking):
            raise ValueError(f"{job} needs the rows of the data, which without_rows took out of this set")

    @property
    def _landmarks(self) -> Floats:
        ranking = self._ranking
        return (
            ranking.centre
            if isinstance(ranking, RowlessRanking)
            else self._support.shown(ranking.data.values)
        )

    @property
    def _bounds(self) -> Floats | None:
        return self._support.box

    def _read_new(self, new: Any) -> tuple[Gaps, Table]:
        asked = read_points(new, self._space, omitted=self._omitted)
        return asked.gaps, read_new(asked.frame, self._space)

    @cached_property
    def _partial_sets(self) -> dict[tuple[int, ...], "PredictionSet"]:
        return {}

    def _on(self, columns: list[int]) -> "PredictionSet":
        """The set that the same rows give in these columns alone."""
        if columns == list(range(len(self._space.columns))):
            return self
        if (key := tuple(columns)) in self._partial_sets:
            return self._partial_sets[key]
        self._need_rows("a set of some of the columns")
        support = self._support.on_columns(columns)
        ranking = on_columns(self._ranking, columns, support.box)
        ranks = tuple(ranking.cutoff(level, self._confidence) for level in self.levels)
        found = PredictionSet(
            levels=self.levels,
            _ranking=ranking,
            _ranks=ranks,
            _confidence=self._confidence,
            _support=support,
            _blocks=self._blocks,
            _progress=self._progress,
            _omitted=None,
        )
        if self._space.values.size * len(columns) <= MOST_KEPT:
            self._partial_sets[key] = found
        return found

    def _findings(self, points: Floats, level: Fraction) -> Floats:
        """(row, column, finding), as in `explain`."""
        self._need_rows("explain")
        nearest = points.copy() if self._bounds is None else points.clip(*self._bounds)
        with showing(self._progress):
            pvalues = column_pvalues(self._ranking, points, self._bounds)
            outside = ~self._members(nearest, level)
            if outside.any():
                nearest[outside] = nearest_in_set(
                    self._ranking, self._rank(level), nearest[outside], self._support
                )
        return np.dstack([pvalues, nearest])

    def _scenes_of(self, columns: Any, new: Any) -> dict[Any, Any]:
        """The scene of the one or two `columns`, or of each pair of them, keyed by their places in it."""
        from confsets.plots.scene import Scene

        data = self._space
        points = self._support.shown(self._new_rows(new))
        chosen = read_drawn_columns(columns, data)
        inside = self._members(points, min(self.levels))
        scenes = {}
        for places in combinations(range(len(chosen)), min(len(chosen), 2)):
            kept = [chosen[at] for at in places]
            scenes[places] = scene = Scene(self._on(kept), None)
            scene.new = points[:, kept]
            scene.inside = inside
            if len(kept) < len(data.columns):
                scene.judge += f" of all {len(data.columns)} columns"
                scene.names = scene.names or [f"Column {position(at)}" for at in kept]
        return scenes

    def _misses(self, points: Floats) -> Misses:
        if np.array_equal(points, self._space.values):
            warn_of_own_rows()
        ranking = self._ranking
        ranks = np.array(self._ranks)
        missed = np.add(*self._counts(points)) <= ranks[:, None]
        if ranking.weights is not None:
            total = float(ranking.weights.sum() + 1)
            return Misses(missed=missed, rates=np.array(self.levels, float), total=total, is_exact=False)
        total = ranking.n_ranked + 1
        return Misses(missed=missed, rates=ranks / total, total=total, is_exact=ranking.is_split)

    def _pvalues(self, points: Floats) -> Floats:
        return self._ranking.pvalues(*self._counts(points))

    @property
    def _valid(self) -> bool:
        return self._ranking.method not in ("inner", "plugin")

    @property
    def _space(self) -> Table:
        return self._ranking.data

    @cached_property
    def _own_counts(self) -> Ints:
        """For each row of the data, the ranked rows at least as strange, with its own kernel left out."""
        ranking = self._ranking
        curves = ranking.if_able(ScoresCurves)
        assert curves is not None
        with showing(self._progress):
            scores = curves.curve_scores(ranking.ranked_rows)
        counts = np.empty(ranking.n, np.int64)
        order = np.concatenate([ranking.pilot, ranking.ranked])
        counts[order] = np.add(*Calibration.of(scores[len(ranking.pilot) :]).counts(scores))
        return counts

    def _profile(self, points: Floats) -> tuple[str, Floats]:
        density = self._ranking.if_able(HasDensity)
        bandwidth = self.bandwidth
        if density is None or (bandwidth is not None and not bandwidth.all()):
            return "p-value", self.pvalues(points).to_numpy()
        return "Density", density.heights(points) * self._support.holds(points)

    def _rank(self, level: Fraction) -> int:
        return self._ranks[self.levels.index(level)]

    def _counts(self, points: Floats) -> tuple[Any, Any]:
        with showing(self._progress):
            if self._bounds is None:
                return self._ranking.counts(points)
            # A user's score may be undefined outside the bounds.
            possible = self._support.holds(points)
            counts = np.zeros((2, len(points)), np.int64)
            counts[:, possible] = self._ranking.counts(points[possible])
        return counts[0], counts[1]

    def _members(self, points: Floats, level: Fraction) -> Bools:
        quick = self._ranking.if_able(DecidesQuickly)
        rank = self._rank(level)
        if quick is None or rank == 0:
            return np.add(*self._counts(points)) > rank
        with showing(self._progress):
            return quick.holds(points, rank) & self._support.holds(points)

    @cached_property
    def _shapes(self) -> dict[int, Shape]:
        return {}

    def _shape(self, level: Fraction) -> Shape:
        rank = self._rank(level)
        if rank not in self._shapes:
            with showing(self._progress):
                shape = self._support.measure(self._field(rank), self._ranking.seed, self._space.values)
            if shape.unbounded and rank > 0:
                warn(
                    f"the set for alpha={float(level):g} is unbounded: {shape.unbounded}", UnboundedSetWarning
                )
            self._shapes[rank] = shape
        return self._shapes[rank]

    def _level(self, level: Fraction) -> Level:
        rows = self._space.values
        shape = self._shape(level)
        seeds = self._field(self._rank(level)).some_seeds(2000) if rows.shape[1] > 2 else rows[:0]
        return Level(float(level), shape, *(part[self._members(part, level)] for part in (rows, seeds)))

    def _field(self, rank: int) -> Field:
        data = self._space
        if rank == 0:
            ones = np.ones(len(data.columns))
            reason = "there are too few rows"
            return Field(lambda points: np.ones(len(points)), self._landmarks, ones, everything=reason)
        field = self._ranking.ranker.field(rank)
        if not field.everything and not field.scale.all():
            flat = column_name(data.columns, int(field.scale.argmin()), data.named)
            problem = f"{flat} has too little spread: members must match it exactly, so the set has no volume"
            if not field.scale.any() and np.ptp(self._landmarks, axis=0).all():
                problem = (
                    "so many rows coincide that a member must equal one of them, so the set has no volume"
                )
            if len(data.columns) > 1:
                raise GeometryError(f"{problem}; kde with a fixed bandwidth would give it one")
            warn(problem)
        return field


def _ellipsoid_frame(
    ellipsoids: Callable[[float], Any], thresholds: dict[Fraction, float], columns: pd.Index
) -> pd.DataFrame:
    d = len(columns)
    frames = []
    for level, threshold in thresholds.items():
        number, weight, radius, centre, covariance = ellipsoids(threshold)
        check_memory(2 * len(thresholds) * covariance.size, f"the ellipsoids of {len(thresholds):,} levels")
        described = {
            "alpha": float(level),
            "ellipsoid": number.repeat(d),
            "weight": weight.repeat(d),
            "radius": radius.repeat(d),
            "column": columns.tolist() * len(number),
            "centre": centre.ravel(),
        }
        matrices = pd.DataFrame(covariance.reshape(-1, d), columns=[f"covariance_{c}" for c in columns])
        frames.append(pd.concat([pd.DataFrame(described), matrices], axis=1))
    return pd.concat(frames, ignore_index=True)
