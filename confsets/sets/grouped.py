"""One result that holds a prediction set for each group."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import NewRows
from confsets.conformal.groups import Groups
from confsets.conformal.outcomes import Outcomes, groups_given_by
from confsets.core.arrays import Floats
from confsets.core.inputs import Table, read_new
from confsets.core.options import pick_level, read_flag
from confsets.core.record import saved
from confsets.core.warnings import warn
from confsets.core.wording import columns_text, count_text, omitted_text, some_names
from confsets.geometry.field import GeometryError
from confsets.sets.arguments import read_points
from confsets.sets.explain import explanation
from confsets.sets.outcomes import check_arguments, outcomes_of
from confsets.sets.point_set import PredictionSet

_MOST_PRINTED = 20


@saved("grouped_set")
@dataclass(frozen=True, eq=False, repr=False)
class GroupedSet:
    """A set for each group, from `by=`; the guarantee holds within each.

    `s[label]` is one group's `PredictionSet`. Frames are those of a `PredictionSet`, with the group in a
    first column. New rows name their group in the same column as the data did, or through `by=`, which
    takes a vector or one label. A group that the data lacked gets the whole space, and a warning.
    """

    _groups: Groups
    _sets: tuple[PredictionSet, ...]
    _omitted: int | None

    @property
    def levels(self) -> tuple[Fraction, ...]:
        return self._sets[0].levels

    @property
    def groups(self) -> pd.Index:
        """The groups' labels, in the order of every frame."""
        return self._groups.index

    def group(self, label: Any) -> PredictionSet:
        """One group's set; the same as `s[label]`."""
        if label not in self._groups.labels:
            known = some_names(self._groups.labels.tolist())
            raise KeyError(f"there is no group {label!r}; the groups are {known}")
        return self._sets[self._groups.labels.get_loc(label)]

    __getitem__ = group
    __iter__ = None  # or Python would loop over s[0], s[1], ... as if they were positions

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each group and level."""

        def unmeasured(s: PredictionSet) -> pd.DataFrame:
            measures = dict.fromkeys(("volume", "volume_error", "components"), np.nan)
            return pd.DataFrame({"alpha": np.array(s.levels, float), **measures, **s._sizes})

        return self._stacked(lambda s: s.summary, unmeasured)

    @property
    def regions(self) -> pd.DataFrame:
        """Each group's intervals, or the vertices of its polygons."""
        return self._stacked(lambda s: s.regions)

    @property
    def bandwidth(self) -> pd.DataFrame | None:
        """A row for each group, and a column for each column; None for a score without a bandwidth."""
        widths = [s.bandwidth for s in self._sets]
        return None if any(width is None for width in widths) else pd.DataFrame(widths, self.groups)

    @property
    def tuning(self) -> pd.DataFrame:
        """What was tried in each group."""
        return self._stacked(lambda s: s.tuning)

    @property
    def pilot(self) -> pd.DataFrame:
        """The rows that were learnt from, and so not ranked."""
        return self._groups.stacked((s.pilot for s in self._sets), ignore_index=False)

    def contains(self, new: Any, alpha: float | None = None, *, by: Any = None) -> pd.Series:
        """Whether each new point is in its group's set. `alpha` picks one of several levels."""
        level = pick_level(self.levels, alpha)
        return self._answers(new, by, "contains", lambda s, points: s._members(points, level), False, True)

    def pvalues(self, new: Any, *, by: Any = None) -> pd.Series:
        """Each new point's p-value within its group."""
        return self._answers(new, by, "p_value", lambda s, points: s._pvalues(points), 0.0, 1.0)

    def cluster(self, new: Any, alpha: float | None = None, *, by: Any = None) -> pd.Series:
        """The component of its group's set that holds each new point, or -1 outside."""
        level = pick_level(self.levels, alpha)
        return self._answers(new, by, "cluster", lambda s, points: s._components(points, level), -1, 0)

    def explain(self, new: Any, alpha: float | None = None, *, by: Any = None) -> pd.DataFrame:
        """Which columns make each new point unusual in its group, and the nearest point of that set."""
        level = pick_level(self.levels, alpha)
        asked, table = self._ask(new, by)
        bounds = self._sets[0]._bounds
        inner = table.values if bounds is None else table.values.clip(*bounds)
        found = np.dstack([np.ones((*inner.shape, 2)), inner])
        for s, rows in zip(self._sets, asked.members, strict=True):
            if len(rows):
                found[rows] = s._findings(table.values[rows], level)
        frame = explanation(asked.gaps, table, self._space.columns, found)
        assert asked.group_keys is not None
        return self._groups.headed(frame, asked.group_keys.array.repeat(len(self._space.columns)))

    def geometry(self, alpha: float | None = None) -> pd.Series:
        """Each group's set of two columns as a shapely `MultiPolygon`."""
        return pd.Series([s.geometry(alpha) for s in self._sets], self.groups, object, "geometry")

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        # Through JSON, which has no dates or intervals: those become text.
        labels = self.groups.to_frame(index=False).rename(columns=str).astype(object)
        of_groups = json.loads(json.dumps(labels.to_dict("records"), default=_as_text))
        features = [
            feature | {"properties": of_group | feature["properties"]}
            for of_group, s in zip(of_groups, self._sets, strict=True)
            for feature in s.__geo_interface__["features"]
        ]
        return {"type": "FeatureCollection", "features": features}

    def plot(self, ax: Any = None, new: Any = None, *, by: Any = None, panels: bool | None = None) -> Any:
        """Draw the groups' sets of one or two columns, and return the axes, or an array of them for panels.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw the groups together. By default a new figure.
        new : array or frame, optional
            Points to mark as in or outside their group's widest set.
        by : vector or label, optional
            The groups of `new`, if it has no such column.
        panels : bool, optional
            A panel for each group, up to 24. By default only for two columns and over six groups.
        """
        from confsets.plots.panels import plot_groups

        return plot_groups(self._scenes(new, by), str(self._groups.name), ax, self._in_panels(panels, ax))

    def __repr__(self) -> str:
        first = self._sets[0]
        count = len(self._sets)
        n = sum(s._ranking.n for s in self._sets)
        # Small groups are not split, so more than one method may have run.
        methods = " or ".join(dict.fromkeys(s._method for s in self._sets))
        lines = [
            f"Prediction sets for {count_text(count, 'group')} by {self._groups.name}, from {n:,} rows "
            f"of {columns_text(first._space.columns, first._space.named)}, "
            f"score {first._score_name}, method {methods}",
            *first._conditions,
            *self._doubts(),
            omitted_text(self._omitted or 0),
        ]
        for level in self.levels:
            lines.append(f"  {first._promise(level)} within each group")
            for label, s in self._printed():
                rows = count_text(s._ranking.n, "row")
                effective = "" if s._blocks is None else f", {s._blocks:,} effective"
                lines.append(f"    {label} ({rows}{effective}): {s._describe(level)}")
            if count > _MOST_PRINTED:
                lines.append(f"    and {count - _MOST_PRINTED:,} more groups, in summary")
        return "\n".join(filter(None, lines))

    def _printed(self) -> list[tuple[Any, PredictionSet]]:
        return list(zip(self._groups.labels, self._sets, strict=True))[:_MOST_PRINTED]

    def _doubts(self) -> list[str]:
        """The sign of dependence in the first group that shows one, unless that was allowed for."""
        doubted = [code for code, (_, s) in enumerate(self._printed()) if s._blocks is None and s._doubt]
        if not doubted:
            return []
        others = f" and {len(doubted) - 1} more" if doubted[1:] else ""
        return [f"In {self._groups.listed(doubted[:1])}{others}: {self._sets[doubted[0]]._doubt}"]

    def _without_rows(self) -> "GroupedSet":
        return replace(self, _sets=tuple(s._without_rows() for s in self._sets))

    @property
    def _space(self) -> Table:
        return self._sets[0]._space

    def _stacked(
        self,
        frame_of: Callable[[PredictionSet], pd.DataFrame],
        failing: Callable[[PredictionSet], pd.DataFrame] | None = None,
    ) -> pd.DataFrame:
        """A group whose set has no geometry spoils no other."""
        frames = []
        errors = {}
        for label, s in zip(self._groups.labels, self._sets, strict=True):
            try:
                frames.append(frame_of(s))
            except GeometryError as error:
                errors[label] = error
                frames.append(failing(s) if failing else pd.DataFrame())
        if len(errors) == len(self._sets):
            raise next(iter(errors.values()))
        if errors:
            cause = next(iter(errors.values()))
            warn(f"no geometry for {self._groups.name} {some_names(list(errors))}: {cause}")
        return self._groups.stacked(frames)

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        check_arguments(new, y_new)
        given_groups = groups_given_by(self._groups, new, by)
        asked, table = self._ask(new, given_groups)
        own_groups = None
        if asked.group_keys is not None and by is given_groups:
            own_groups = asked.group_keys.rename(self._groups.name)
        return outcomes_of(self._sets, asked.members, table.values, asked.gaps, own_groups)

    def _ask(self, new: Any, by: Any) -> tuple[NewRows, Table]:
        asked = read_points(new, self._space, groups=self._groups, by=by, omitted=self._omitted)
        return asked, read_new(asked.frame, self._space)

    def _answers(
        self, new: Any, by: Any, name: str, answer: Callable[[PredictionSet, Floats], Any], no: Any, yes: Any
    ) -> pd.Series:
        """A group that the data lacked answers `yes` within any bounds, and `no` beyond."""
        asked, table = self._ask(new, by)
        found = np.where(self._sets[0]._support.holds(table.values), yes, no)
        for s, rows in zip(self._sets, asked.members, strict=True):
            if len(rows):
                found[rows] = answer(s, table.values[rows])
        return asked.gaps.restore(pd.Series(found, table.index, name=name))

    def _in_panels(self, panels: bool | None, ax: Any = None) -> bool:
        from confsets.plots.panels import MOST_COLOURS, MOST_PANELS

        crowded = len(self._space.columns) == 2 and len(self._sets) > MOST_COLOURS
        panels = crowded if panels is None else read_flag(panels, "panels")
        if (crowded and not panels) or (panels and (ax is not None or len(self._sets) > MOST_PANELS)):
            raise ValueError(
                f"one pair of axes shows up to {MOST_COLOURS} groups, and panels make their own axes, for up "
                f"to {MOST_PANELS}; there are {len(self._sets):,}. Draw any one with s[label].plot(ax)"
            )
        return panels

    def _scenes(self, new: Any, by: Any) -> dict[str, Any]:
        from confsets.plots.scene import Scene

        if (d := len(self._space.columns)) > 2:
            raise GeometryError(
                f"groups are drawn together in one or two columns, not {d}; use s[label].plot()"
            )
        points: list[Any] = [None] * len(self._sets)
        if new is not None:
            asked, table = self._ask(new, by)
            points = [table.values[rows] for rows in asked.members]
        return {str(k): Scene(s, own) for k, s, own in zip(self.groups, self._sets, points, strict=True)}


def _as_text(label: Any) -> str:
    return label.isoformat() if hasattr(label, "isoformat") else str(label)
