"""What regression sets and intervals share: reading new rows, and turning them into numbers to rank."""

import zlib
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import NewRows, read_new_rows, read_weights
from confsets.conformal.groups import Groups
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.frames import as_frame, collected, match_columns
from confsets.core.gaps import Gaps, some_rows
from confsets.core.inputs import Table, check_paired, read_new
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.regression.centres import Centre
from confsets.regression.model.user_models import AsGiven, is_table
from confsets.regression.novelty import Novelty
from confsets.regression.response import as_positions, check_length
from confsets.regression.rows import Cases, Rows


@saved("regression_data")
@dataclass(frozen=True, eq=False)
class Data:
    """The complete rows, for plots. Identifiers that the model ignores are blank."""

    frame: pd.DataFrame
    y: Table
    group_codes: Ints


@saved("regression_sizes")
@dataclass(frozen=True, eq=False)
class Sizes:
    """Of the sets at some ranked rows. Arrays have a row for each level."""

    group: Ints
    volumes: Floats
    # For regression sets: how many pieces each has, or NaN above two responses.
    pieces: Floats | None = None
    # For one-sided intervals: the end that was asked for.
    limits: Floats | None = None


@saved("regression_engine")
@dataclass(frozen=True, eq=False)
class Engine:
    levels: tuple[Fraction, ...]
    confidence: Fraction | None
    centre: Centre
    # `Limits` for intervals, and a `SetRanker` for sets.
    ranker: Any
    # Whether the ranker sees the covariates, and not only the centre.
    sees_features: bool
    # (2, responses)
    bounds: Floats
    # The levels of an ordered response, which is ranked as their positions.
    categories: pd.Index | None
    # None in a version 2 record, whose answers never widen.
    novelty: Novelty | None
    pilot: pd.Index
    # A row for each group, or one in all: n, n_ranked and, under weights or subjects, n_effective.
    counts: pd.DataFrame
    # For each group, what its ranked rows weigh together: without weights or subjects, their number.
    ranked_weights: Floats
    # Some ranked rows of each group, for the summary; or only the sizes there.
    typical: Rows | Sizes
    groups: Groups | None
    subjects: int | None
    # The function that was given as `weights=`, and the form in which it takes X.
    ratio: tuple[Any, AsGiven] | None
    nan_policy: str
    omitted: int
    # Of the responses, by which the data are known if they come back as new rows.
    checksum: int

    def read(self, X: Any, by: Any, name: str = "X_new") -> tuple[NewRows, Cases]:
        """New rows, and the complete ones as numbers."""
        X = collected(X)
        new = self._new_rows(X, self.centre.matched(X, name), None, by, name)
        return new, self._cases(new, name)

    def read_with_responses(self, X: Any, y: Any, by: Any) -> tuple[NewRows, Cases, Floats]:
        """The same, and the complete rows' responses."""
        X = collected(X)
        frame = self.centre.matched(X, "X_new")
        check_paired(X, y, "X_new", "y_new")
        y = self.matched_responses(y)
        check_length(len(y), len(frame), "y_new", "X_new")
        new = self._new_rows(X, frame, y.set_axis(frame.index), by, "X_new")
        return new, self._cases(new, "X_new"), read_new(new.y, self.centre.y, "y_new").values

    def matched_responses(self, y: Any) -> pd.DataFrame:
        """In the columns of the data's responses, with levels as their positions."""
        like = self.centre.y
        if y is None:
            raise ValueError("y_new is needed: the responses of the rows of X_new")
        if self.categories is not None:
            y = as_positions(y, self.categories, "y_new")
        frame = as_frame(y, "y_new")
        if not frame.shape[1] == len(like.columns) == 1:
            frame = match_columns(y, like.columns, like.named, "y_new")
        return frame.set_axis(like.columns, axis=1)

    def is_too_few(self, rows: Rows, level: Fraction) -> Bools:
        """Where a new row alone is over alpha of the weight that is ranked, so nothing is ruled out."""
        totals = np.append(self.ranked_weights, 0)[rows.group]
        if self.ratio is None:
            return totals < (1 - 1e-12) * float(1 / level - 1)
        return rows.weight * float(1 - level) > (1 + 1e-12) * float(level) * totals

    def _new_rows(self, X: Any, frame: pd.DataFrame, y: Any, by: Any, name: str) -> NewRows:
        options = {"y": y, "groups": self.groups, "by": by, "nan_policy": self.nan_policy}
        if is_table(X):
            return read_new_rows(X, frame, name, **options)
        new = read_new_rows(frame, frame, name, **options)
        return replace(new, given=X if new.gaps.keep is None else some_rows(X, frame, new.gaps.keep))

    def _cases(self, new: NewRows, name: str) -> Cases:
        rows = self._rows(new.given, new.frame, new.group_codes, name)
        if self.ratio:
            self._warn_of_heavy_rows(rows)
        cases = Cases.of(rows, novel=rows.group < 0)
        if self.novelty is None:
            return cases
        far, edges = self.novelty.far_rows(new.frame)
        if edges is not None:
            cases = self._with_stand_ins(cases, new, np.flatnonzero(far), edges, is_moved=True)
            if self.novelty.doubts_trend and len(self.centre.y.columns) == 1:
                cases = self._with_stand_ins(cases, new, np.flatnonzero(far), edges, is_moved=False)
        owners, copies = self.novelty.unseen_rows(new.frame)
        if copies is not None:
            cases = self._with_stand_ins(cases, new, owners, copies, is_moved=False)
        return cases

    def _with_stand_ins(
        self, cases: Cases, new: NewRows, owners: Ints, frame: pd.DataFrame, is_moved: bool
    ) -> Cases:
        """If `is_moved`, each stand-in's set is moved from its own centre to its owner's."""
        novel = cases.novel.copy()
        novel[owners] = True
        if is_moved and len(self.centre.y.columns) > 1:  # `Spread` already holds such a set's scale
            return replace(cases, novel=novel)
        form = self.ratio[1] if self.ratio else self.centre.covariates
        given = form.like(new.given, frame) if isinstance(form, AsGiven) else frame
        stand_ins = self._rows(given, frame, new.group_codes[owners], "the stand-ins of novel rows")
        stand_ins = replace(stand_ins, weight=cases.rows.weight[owners])
        shifts = np.zeros(stand_ins.centre.shape)
        if is_moved:
            centres = self.ranker.centres(cases.rows.take(owners))
            support = getattr(self.ranker, "support", None)
            if support and support.low > self.bounds[0, 0]:  # or a fit far below 0 would leave only 0
                centres = centres.clip(support.low)
            with np.errstate(over="ignore"):
                shifts = centres - self.ranker.centres(stand_ins)
        return Cases(
            rows=cases.rows.followed_by(stand_ins),
            novel=novel,
            owners=np.append(cases.owners, owners),
            shifts=np.vstack([cases.shifts, shifts.clip(-1e308, 1e308)]),
        )

    def _rows(self, X: Any, frame: pd.DataFrame, group: Ints, name: str) -> Rows:
        is_seen = group >= 0
        if not is_seen.all():  # no model knows such a group, and its set is the whole space around any centre
            seen = self._rows(some_rows(X, frame, is_seen), Gaps(is_seen).drop(frame), group[is_seen], name)
            places = np.cumsum(is_seen)[~is_seen]
            padded = Rows(**{key: np.insert(value, places, 1, axis=0) for key, value in vars(seen).items()})
            return replace(padded, group=group)
        inputs = self.centre.read(X, frame, group, name)
        centre, predictions = self.centre.predict(inputs)
        weight = np.ones(len(frame))
        if self.ratio:
            function, form = self.ratio
            weight = read_weights(function, form.for_model(X, frame), len(frame), name)
        features = inputs.features if self.sees_features else inputs.features[:, :0]
        return Rows(features=features, centre=centre, predictions=predictions, group=group, weight=weight)

    def _warn_of_heavy_rows(self, rows: Rows) -> None:
        level = min(self.levels)
        if heavy := int((self.is_too_few(rows, level) & (rows.group >= 0)).sum()):
            warn(
                f"for alpha={float(level):g}, nothing is ruled out at {heavy:,} of {len(rows):,} new "
                "row(s): their weights say that the data has too few rows like them",
                UnboundedSetWarning,
            )


def checksum(values: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def warn_of_fits_out_of_bounds(engine: Engine, rows: Rows, lengths: Floats) -> None:
    """`lengths` is that of each row's set at some level."""
    low, high = engine.bounds[:, 0]
    is_outside = ((rows.centre[:, 0] < low) | (rows.centre[:, 0] > high)) & (rows.group >= 0)
    has_own_fit = engine.centre.built_in or engine.centre.trained is not None
    if has_own_fit and engine.categories is None and (count := int((is_outside & (lengths == 0)).sum())):
        warn(
            f"at {count:,} of {len(rows):,} new row(s) the model predicts so far outside bounds that only "
            "the nearest bound is left, as one point. Unless responses pile up there, the model fits badly"
        )
