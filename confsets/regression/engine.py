"""The one engine behind regression sets and intervals: read, split, fit on the pilot, and rank the others."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from confsets.conformal.rank import Calibration
from confsets.conformal.split import draw_pilot, pilot_size, spare_rows, whole_ranks
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.features import Encoding, read_features
from confsets.core.frames import as_frame, match_columns
from confsets.core.gaps import Gaps, find_gaps
from confsets.core.inputs import Table, check_paired, no_rows, read_new
from confsets.core.options import read_level
from confsets.core.record import saved
from confsets.core.wording import columns_text, omitted_text
from confsets.geometry.field import within
from confsets.regression import models
from confsets.regression.boosting import Predictor, fit_centre
from confsets.regression.fit import (
    FEWEST_FOR_SCALE,
    MOST_FOR_SCALE,
    Fit,
    Rows,
    atoms_in,
    fit_residuals,
    is_wide,
)
from confsets.regression.models import AsGiven
from confsets.regression.pieces import Pieces
from confsets.regression.rankers import Full, Split
from confsets.regression.response import FEWEST_FITTED, read_response, warn_of_whole_lines
from confsets.sets.arguments import read_bounds
from confsets.sets.build import prediction_set

# Beyond this many pilot rows the built-in trees, with their fixed size, gain under 1%.
_MOST_FOR_TREES = 100_000
# A user's model is refitted on this many folds, but only until this many rows have been held out.
_FOLDS, _ENOUGH_HELD = 3, 5000
# Around a fitted model, this many rows are ranked before any is spent on a scale. Their coverage has sd 0.03.
_RANKED_FIRST = 100
# Summaries are read at this many ranked rows, or at fewer if they would hold more cells than this.
_SUMMARY_ROWS, _SUMMARY_CELLS = 500, 10**6


class Asked(NamedTuple):
    """The complete ones among some new rows. `index` labels them all."""

    rows: Rows
    y: Floats
    index: pd.Index
    gaps: Gaps

    def answer(self, values: Any, name: str) -> pd.Series:
        index = self.index if self.gaps.keep is None else self.index[self.gaps.keep]
        return self.gaps.restore(pd.Series(values, index, name=name))

    def with_gaps(self, frame: pd.DataFrame, levels: tuple[Fraction, ...]) -> pd.DataFrame:
        """A long frame of the complete rows, with a row of missing values for each level and other row."""
        if self.gaps.keep is not None:
            absent, alphas = np.flatnonzero(~self.gaps.keep), np.array(levels, float)
            frame = frame.astype({name: "Int64" for name in ("component", "ring") if name in frame})
            blank = pd.DataFrame({"row": np.tile(absent, len(levels)), "alpha": alphas.repeat(len(absent))})
            frame = pd.concat([frame.assign(row=np.flatnonzero(self.gaps.keep)[frame["row"]]), blank])
            frame = frame.iloc[np.lexsort((frame["row"], pd.Index(alphas).get_indexer(frame["alpha"])))]
        return frame.set_axis(self.index.take(frame["row"].to_numpy()))


@saved("regression_centre")
@dataclass(frozen=True, eq=False)
class Centre:
    """How rows are read, and what predicts their responses: built-in models, a user's, or a constant."""

    covariates: Encoding | AsGiven
    # No rows, but the responses' columns.
    y: Table
    built_in: list[Predictor]
    trained: Any = None
    # The argument that `trained` came from, for messages.
    source: str = "model"
    constant: Floats | None = None

    def matched(self, X: Any, name: str) -> pd.DataFrame:
        if isinstance(self.covariates, AsGiven):
            return self.covariates.matched(X, name)
        return match_columns(X, self.covariates.columns, self.covariates.named, name)

    def rows(self, X: Any, frame: pd.DataFrame, name: str) -> Rows:
        if isinstance(self.covariates, AsGiven):
            features, given = self.covariates.features(frame), self.covariates.for_model(X, frame)
        else:
            features = given = self.covariates.encode(frame, name)[0]
        return Rows(features, self.predict(given, len(frame)))

    def predict(self, given: Any, n: int) -> Floats:
        if self.constant is not None:
            return np.tile(self.constant, (n, 1))
        if self.built_in:
            return np.column_stack([own.predict(given) for own in self.built_in])
        return models.predictions(self.trained, given, n, self.y, self.source)

    @property
    def name(self) -> str:
        if self.built_in:
            return "boosted trees" if any(own.trees for own in self.built_in) else "lasso"
        return "mean" if self.constant is not None else models.name_of(self.trained)


@saved("regression_engine")
@dataclass(frozen=True, eq=False)
class Engine:
    levels: tuple[Fraction, ...]
    centre: Centre
    ranker: Split | Full
    # Whether the scale and the shape see the covariates, and not only the centre.
    sees_features: bool
    bounds: Floats
    n: int
    pilot: pd.Index
    # Some ranked rows, as (features, centre).
    some_rows: tuple[Floats, Floats]
    nan_policy: str
    omitted: int
    # Of the responses, by which the data are known if they come back as new rows.
    checksum: int

    @property
    def n_ranked(self) -> int:
        return self.n - len(self.pilot)

    def has_seen(self, y: Any) -> bool:
        values = as_frame(y, "y_new").dropna()
        return (
            values.shape[1] == len(self.centre.y.columns)
            and _checksum(values.to_numpy(float)) == self.checksum
        )

    def ask(self, X: Any, y: Any = None, *, name: str = "X_new", with_y: bool = False) -> Asked:
        """New rows, and their responses if `with_y`."""
        frame, like = self.centre.matched(X, name), self.centre.y
        index, responses = frame.index, np.empty((len(frame), 0))
        if with_y:
            check_paired(X, y, name, "y_new")
            one_column = len(like.columns) == 1 and as_frame(y, "y_new").shape[1] == 1
            y = as_frame(y, "y_new") if one_column else match_columns(y, like.columns, like.named, "y_new")
            if len(y) != len(frame):
                raise ValueError(f"y_new has {len(y)} value(s) but {name} has {len(frame)} row(s)")
            y = y.set_axis(like.columns, axis=1).set_axis(index)
        gaps = find_gaps(self.nan_policy, **{name: frame, "y_new": y})
        if gaps.count:
            X, frame = _complete(X, frame, gaps), gaps.drop(frame)
        if with_y:
            responses = read_new(gaps.drop(y), like, "y_new").values
        features, centre = self.centre.rows(X, frame, name)
        return Asked(
            Rows(features if self.sees_features else features[:, :0], centre), responses, index, gaps
        )

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.ranker.pvalues(rows, y) * within(y, self.bounds)

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        return self.ranker.contains(rows, y, level) & within(y, self.bounds)

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        return self.ranker.pieces(rows, level).within(*self.bounds[:, 0])

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        """Each piece's row, and the pieces, largest first in each row. An unbounded set has none."""
        whole = self.ranker.unbounded(rows, level)
        owners, polygons = self.ranker.polygons(rows.take(~whole), level)
        owners = np.flatnonzero(~whole)[owners]
        if np.isfinite(self.bounds).all():
            owners = np.append(owners, np.flatnonzero(whole))
            polygons = np.append(polygons, np.full(whole.sum(), shapely.box(*self.bounds.ravel())))
        corners = shapely.bounds(polygons).reshape(-1, 2, 2)
        cut = (corners.clip(*self.bounds) != corners).any(axis=(1, 2))
        if cut.any():
            boxes = shapely.box(*corners[cut].clip(*self.bounds).reshape(-1, 4).T)
            polygons[cut] = shapely.intersection(shapely.make_valid(polygons[cut], method="structure"), boxes)
            polygons, parts = shapely.get_parts(polygons, return_index=True)
            owners = owners[parts]
        areas = shapely.area(polygons)
        order = np.lexsort((-areas, owners))
        order = order[areas[order] > 0]
        return owners[order], shapely.orient_polygons(polygons[order])

    def sizes(self, rows: Rows, level: Fraction) -> tuple[Floats, Floats]:
        """Each row's volume, and its number of pieces, which is not counted above two responses."""
        n, d = rows.centre.shape
        if d == 1:
            pieces = self.pieces(rows, level)
            with np.errstate(over="ignore"):
                return np.bincount(pieces.owners, np.diff(pieces.ends)[:, 0], n), pieces.sizes * 1.0
        whole = self.ranker.unbounded(rows, level)
        if d == 2:
            owners, polygons = self.polygons(rows, level)
            volumes, counts = (np.bincount(owners, each, n) * 1.0 for each in (shapely.area(polygons), None))
        else:
            volumes, counts = np.zeros(n), np.full(n, np.nan)
            if not whole.all():
                volumes[~whole] = self.ranker.volumes(rows.take(~whole), level, self.bounds)
        return np.where(whole, np.diff(self.bounds, axis=0).prod(), volumes), np.where(whole, 1, counts)

    def notes(self) -> list[str]:
        """The printed lines that sets and intervals share."""
        covariates, centre = self.centre.covariates, self.centre
        lines = [f"covariates: {columns_text(covariates.columns, covariates.named)}"] * bool(
            len(covariates.columns)
        )
        if centre.constant is not None:
            lines.append("no rows could be spared to fit a model, so the features are not used")
        if centre.source == "fitted":
            lines.append("the guarantee holds only if the fitted model has never seen these rows")
        return [*lines, *filter(None, [omitted_text(self.omitted)])]


def _checksum(values: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def _complete(X: Any, frame: pd.DataFrame, gaps: Gaps) -> Any:
    """The complete rows in X's own container, where that is not a pandas one."""
    assert gaps.keep is not None
    if isinstance(X, pd.DataFrame | pd.Series | Mapping) or np.ndim(X) == 0 or len(gaps.keep) == 1:
        return gaps.drop(X if isinstance(X, pd.Series) and len(X) == len(frame) else frame)
    return models.take_rows(X, np.flatnonzero(gaps.keep))


class Data(NamedTuple):
    """The complete rows: X as it was given and as a frame, and y."""

    X: Any
    frame: pd.DataFrame
    y: Table
    omitted: int


def read_data(X: Any, y: Any, most_responses: int, nan_policy: str) -> Data:
    frame = models.frame_of(X, "X")
    X = frame if isinstance(X, Mapping) else np.array(X) if isinstance(X, range) else X
    gaps = find_gaps(nan_policy, X=X if isinstance(X, pd.Series) or frame.columns.size else frame, y=y)
    if gaps.count:
        X, frame = _complete(X, frame, gaps), gaps.drop(frame)
    if len(frame) == 0:
        raise no_rows(frame, "X")
    return Data(X, frame, read_response(gaps.drop(y), len(frame), "y", "X", most_responses), gaps.count)


def build(
    data: Data,
    levels: tuple[Fraction, ...],
    model: Any,
    fitted: Any,
    *,
    scaled: bool,
    shaped: bool,
    bounds: Any,
    pilot_share: Any,
    nan_policy: str,
    seed: int,
) -> Engine:
    """`model` and `fitted` are from `read_model`. `scaled` and `shaped` say which stages may be kept."""
    X, frame, y, omitted = data
    (n, d), box = y.values.shape, read_bounds(bounds, y)
    covariates: Encoding | AsGiven
    if fitted is not None or (not isinstance(model, str) and models.prepares_its_input(model, X)):
        covariates = AsGiven.of(X, frame)
        numbers = covariates.numbers(frame)
    else:
        X, _, covariates = read_features(X if frame.columns.empty else frame, "X")
        if any(covariates.ordered):  # a response need not move in equal steps from grade to grade
            covariates = replace(covariates, ordered=(False,) * len(covariates.ordered))
            X = covariates.encode(frame, "X")[0]
        numbers = X
    size = _pilot_size(n, levels, model, scaled, pilot_share)
    pilot = draw_pilot(np.hstack([numbers, y.values]), size, seed)
    ranked = np.delete(np.arange(n), pilot)
    if isinstance(covariates, AsGiven):
        covariates = (
            covariates.learnt(frame.iloc[pilot]) if scaled and size >= FEWEST_FOR_SCALE else covariates
        )
        numbers = covariates.features(frame)
    sees_features = scaled and size >= FEWEST_FOR_SCALE and not is_wide(numbers[:size])
    features = numbers if sees_features else numbers[:, :0]

    centre = Centre(covariates, replace(y, values=y.values[:0], index=pd.RangeIndex(0)), [])
    atoms = atoms_in(y.values[pilot]) if shaped and size >= FEWEST_FOR_SCALE else None
    if fitted is not None:
        centre = replace(centre, trained=fitted, source="fitted")
        everywhere = centre.predict(X, n)
        held, held_centres, centres = pilot, everywhere[pilot], everywhere[ranked]
    elif size == 0:
        # Full conformal takes out the mean for itself, so this one only moves the origin.
        centre = replace(centre, constant=(y.values / n).sum(axis=0))
        centres = centre.predict(X, n)
    else:
        centre, held, held_centres = _train(centre, model, X, y, pilot, atoms, scaled, seed)
        centres = centre.predict(models.take_rows(X, ranked), len(ranked))

    rows = Rows(features[ranked], centres)
    ranker: Split | Full
    if size == 0 and (fitted is None or d > 1):
        ranker = Full(prediction_set(y.values - centres, score="mean", alpha=[float(a) for a in levels]))
    else:
        fit = Fit(np.ones(1), [None])
        if size:
            fit = fit_residuals(
                Rows(features[held], held_centres), y.values[held], atoms, scaled, shaped, seed
            )
        ranker = Split(fit, Calibration.of(fit.scores(rows, y.values[ranked])))
        warn_of_whole_lines(levels, n, "each set is" if shaped else "each interval is")
    step = math.ceil(len(ranked) / np.clip(_SUMMARY_CELLS // (features.shape[1] + 1), 20, _SUMMARY_ROWS))
    return Engine(
        levels,
        centre,
        ranker,
        sees_features,
        np.outer([-np.inf, np.inf], np.ones(d)) if box is None else box,
        n,
        frame.index.take(np.sort(pilot)),
        (rows.features[::step].copy(), rows.centre[::step].copy()),
        nan_policy,
        omitted,
        _checksum(y.values),
    )


def _pilot_size(n: int, levels: tuple[Fraction, ...], model: Any, scaled: bool, share: Any) -> int:
    """Half of a small sample and three quarters of a larger one; around a fitted model, at most half."""
    if share is not None:
        wanted = round(read_level(share, "pilot_share") * n)
    elif model is None:
        wanted = min(n // 2, n - _RANKED_FIRST, MOST_FOR_SCALE)
        if not scaled or wanted < FEWEST_FOR_SCALE:
            return 0
        wanted = whole_ranks(n, wanted)
    else:
        wanted = whole_ranks(n, n * np.interp(n, [40, 160], [0.5, 0.75]))
        wanted = min(wanted, _MOST_FOR_TREES) if isinstance(model, str) and model == "auto" else wanted
    return pilot_size(max(wanted, FEWEST_FITTED), spare_rows(n, levels), FEWEST_FITTED)


def _train(
    centre: Centre, model: Any, X: Any, y: Table, pilot: Ints, atoms: Floats | None, scaled: bool, seed: int
) -> tuple[Centre, Ints, Floats]:
    """The trained centre; and some pilot rows, with the centres that models without them gave them."""
    if isinstance(model, str):
        known, values = X[pilot], y.values[pilot]
        smooth = np.ones(len(pilot), bool) if atoms is None else ~np.isin(values[:, 0], atoms)
        boosted, used = model == "auto" and not is_wide(known), known if atoms is None else known[smooth]
        fits = [fit_centre(used, column[smooth], boosted, seed) for column in values.T]
        centre, centres = replace(centre, built_in=[own for own, _ in fits]), np.empty(values.shape)
        centres[smooth] = np.column_stack([own for _, own in fits])
        centres[~smooth] = centre.predict(known[~smooth], (~smooth).sum())
        return centre, pilot, centres
    centre = replace(
        centre,
        trained=models.train(model, X, y, pilot),
        source=f"model, trained on {len(pilot):,} pilot rows",
    )
    if len(y.columns) == 1 and not (scaled and len(pilot) >= FEWEST_FOR_SCALE):
        return centre, pilot, np.zeros((len(pilot), 1))  # no stage will be fitted to them
    held, parts = [], []
    for fold in np.array_split(np.arange(len(pilot)), _FOLDS):
        asked = models.take_rows(X, pilot[fold])
        try:
            other = models.train(model, X, y, np.delete(pilot, fold))
            parts.append(models.predictions(other, asked, len(fold), y, centre.source))
        except ValueError:  # it needs the whole pilot, say for a rare category; this only flatters its errors
            parts.append(centre.predict(asked, len(fold)))
        held.append(pilot[fold])
        if sum(map(len, held)) >= _ENOUGH_HELD:
            break
    return centre, np.concatenate(held), np.vstack(parts)
