"""The one engine behind regression sets and intervals: new rows in, and their p-values and sets out."""

import zlib
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from confsets.conformal.design import read_weights
from confsets.conformal.groups import Groups
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.features import Encoding
from confsets.core.frames import as_frame, match_columns
from confsets.core.gaps import Gaps, find_gaps, some_rows
from confsets.core.inputs import Table, check_paired, read_new
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import columns_text, omitted_text, promise
from confsets.geometry.field import within
from confsets.regression.model import user_models
from confsets.regression.model.lasso import Lasso
from confsets.regression.model.predictor import Predictor
from confsets.regression.model.user_models import AsGiven
from confsets.regression.pieces import Pieces
from confsets.regression.rankers import Full, Split
from confsets.regression.residuals import Rows
from confsets.regression.response import check_length

# The groups that a printed result lists.
_MOST_PRINTED = 12


class Asked(NamedTuple):
    """The complete ones among some new rows. `index` labels them all."""

    rows: Rows
    y: Floats
    index: pd.Index
    gaps: Gaps
    groups: Groups | None
    keys: pd.Series | None  # each row's group, incomplete rows too

    def labelled(self, frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
        """A frame whose rows answer these new rows, under their labels and after their groups."""
        frame = frame.set_axis(self.index.take(rows))
        return (
            frame
            if self.groups is None or self.keys is None
            else self.groups.headed(frame, self.keys.array.take(rows))
        )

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
        return self.labelled(frame, frame["row"].to_numpy())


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
    # From what the built-in models predict to the responses.
    unshear: Floats = field(default_factory=lambda: np.ones((1, 1)))

    def matched(self, X: Any, name: str) -> pd.DataFrame:
        if isinstance(self.covariates, AsGiven):
            return self.covariates.matched(X, name)
        return match_columns(X, self.covariates.columns, self.covariates.named, name)

    def read(self, X: Any, frame: pd.DataFrame, name: str) -> tuple[Floats, Floats]:
        """The rows' features and centres."""
        if isinstance(self.covariates, AsGiven):
            features, given = self.covariates.features(frame), self.covariates.for_model(X, frame)
        else:
            features = given = self.covariates.encode(frame, name)[0]
        return features, self.predict(given, len(frame))

    def predict(self, given: Any, n: int) -> Floats:
        if self.constant is not None:
            return np.tile(self.constant, (n, 1))
        if self.built_in:
            return np.column_stack([own.predict(given) for own in self.built_in]) @ self.unshear
        return user_models.predictions(self.trained, given, n, self.y, self.source)

    @property
    def name(self) -> str:
        if self.built_in:
            if any(own.trees for own in self.built_in):
                return "boosted trees"
            return "lasso" if all(isinstance(own.smooth, Lasso) for own in self.built_in) else "smooth trend"
        return "mean" if self.constant is not None else user_models.name_of(self.trained)


@saved("regression_engine")
@dataclass(frozen=True, eq=False)
class Engine:
    levels: tuple[Fraction, ...]
    centre: Centre
    ranker: Split | Full
    # Whether the scale and the shape see the covariates, and not only the centre.
    sees_features: bool
    bounds: Floats
    pilot: pd.Index
    # A row for each group, or one in all: n, n_ranked and, under weights or subjects, n_effective.
    counts: pd.DataFrame
    # Some ranked rows of each group, as the fields of `Rows`.
    some_rows: tuple[Any, ...]
    groups: Groups | None
    subjects: int | None
    # The function that was given as `weights=`, and the form in which it takes X.
    ratio: tuple[Any, AsGiven] | None
    nan_policy: str
    omitted: int
    # Of the responses, by which the data are known if they come back as new rows.
    checksum: int

    def has_seen(self, y: Any, complete: Bools) -> bool:
        values = as_frame(y, "y_new")
        return (
            values.shape == (len(complete), len(self.centre.y.columns))
            and checksum(values[complete].to_numpy(float)) == self.checksum
        )

    def ask(self, X: Any, by: Any, y: Any = None, *, name: str = "X_new", with_y: bool = False) -> Asked:
        """New rows, and their responses if `with_y`."""
        frame, like = self.centre.matched(X, name), self.centre.y
        index, responses, keys = frame.index, np.empty((len(frame), 0)), self._keys(X, frame, by, name)
        if with_y:
            check_paired(X, y, name, "y_new")
            one_column = len(like.columns) == 1 and as_frame(y, "y_new").shape[1] == 1
            y = as_frame(y, "y_new") if one_column else match_columns(y, like.columns, like.named, "y_new")
            y = y.set_axis(like.columns, axis=1)
            y = y.set_axis(index) if len(y) == len(index) else y
        gaps = find_gaps(self.nan_policy, **{name: frame, "y_new": y, "by": keys})
        if gaps.keep is not None and gaps.count:
            X, frame = some_rows(X, frame, gaps.keep), gaps.drop(frame)
        group = self.groups.locate(gaps.drop(keys)) if self.groups else np.zeros(len(frame), np.int64)
        rows = self._rows(X, frame, group, name)
        if with_y:
            responses = read_new(gaps.drop(y), like, "y_new").values
            check_length(len(responses), len(frame), "y_new", name)
        if self.ratio:
            self._warn_of_heavy_rows(rows)
        return Asked(rows, responses, index, gaps, self.groups, keys)

    def _keys(self, X: Any, frame: pd.DataFrame, by: Any, name: str) -> pd.Series | None:
        if self.groups is None:
            if by is not None:
                raise ValueError("by is for a result that was itself made with by=")
            return None
        column = self.groups.column
        # A column that is no covariate is in the rows as they were given, but not as they were matched.
        keys = self.groups.keys_of(frame if by is not None or column in frame.columns else X, by, name)
        return keys.set_axis(frame.index).rename(self.groups.name)

    def _rows(self, X: Any, frame: pd.DataFrame, group: Ints, name: str) -> Rows:
        seen, weight = group >= 0, np.ones(len(frame))
        if not seen.all():  # no model knows such a group, and its set is the whole space around any centre
            X, frame = some_rows(X, frame, seen), Gaps(seen).drop(frame)
        features, centre = self.centre.read(X, frame, name)
        if self.ratio:
            weight[seen] = read_weights(self.ratio[0], self.ratio[1].for_model(X, frame), len(frame), name)
        parts = [features if self.sees_features else features[:, :0], centre]
        if not seen.all():
            parts = [np.insert(part, np.cumsum(seen)[~seen], 0, axis=0) for part in parts]
        return Rows(parts[0], parts[1], group, weight)

    def _warn_of_heavy_rows(self, rows: Rows) -> None:
        level = min(self.levels)
        if heavy := int((self.ranker.unbounded(rows, level) & (rows.group >= 0)).sum()):
            warn(
                f"for alpha={float(level):g}, nothing is ruled out at {heavy:,} of {len(rows.group):,} new "
                "row(s): their weights say that the data has too few rows like them",
                UnboundedSetWarning,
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
            inside = shapely.intersection(shapely.make_valid(polygons[cut], method="structure"), boxes)
            polygons[cut] = shapely.orient_polygons(inside)
            polygons, parts = shapely.get_parts(polygons, return_index=True)
            owners = owners[parts]
        areas = shapely.area(polygons)
        order = np.lexsort((-areas, owners))
        order = order[areas[order] > 0]
        return owners[order], polygons[order]

    def sizes(self, rows: Rows, level: Fraction) -> tuple[Floats, Floats]:
        """Each row's volume, and its number of pieces, which is not counted above two responses."""
        n, d = rows.centre.shape
        if d == 1:
            pieces = self.pieces(rows, level)
            with np.errstate(over="ignore"):
                return np.bincount(pieces.owners, np.diff(pieces.ends)[:, 0], n).astype(
                    float
                ), pieces.sizes.astype(float)
        whole = self.ranker.unbounded(rows, level)
        if d == 2:
            owners, polygons = self.polygons(rows, level)
            volumes, counts = (np.bincount(owners, each, n) * 1.0 for each in (shapely.area(polygons), None))
        else:
            volumes, counts = np.zeros(n), np.full(n, np.nan)
            if not whole.all():
                volumes[~whole] = self.ranker.volumes(rows.take(~whole), level, self.bounds)
        return np.where(whole, np.diff(self.bounds, axis=0).prod(), volumes), np.where(whole, 1, counts)

    def summary(self, volumes: list[Floats], pieces: list[Floats] | None, size: str) -> pd.DataFrame:
        """A row for each group and level, from each level's volumes and pieces at `some_rows`."""
        group, k, levels = Rows(*self.some_rows).group, len(self.counts), len(self.levels)
        counts, whole = np.bincount(group, minlength=k), np.diff(self.bounds, axis=0).prod()
        means = [np.where(counts > 0, np.bincount(group, own / counts[group], k), whole) for own in volumes]
        columns = {"alpha": np.tile(np.array(self.levels, float), k), size: np.ravel(means, "F")}
        if pieces is not None:
            most = np.ravel(
                [pd.Series(own).groupby(group).max().reindex(range(k), fill_value=1) for own in pieces], "F"
            )
            columns["components"] = most if np.isnan(most).any() else most.astype(int)
        columns |= {str(name): own.to_numpy().repeat(levels) for name, own in self.counts.items()}
        summary = pd.DataFrame(columns | {"model": [self.centre.name] * (k * levels)}, copy=False)
        if self.groups:
            return self.groups.headed(summary, self.groups.labels.repeat(len(self.levels)).array)
        return summary

    def printed(
        self, title: str, notes: list[str], volumes: list[Floats], pieces: list[Floats] | None
    ) -> str:
        """The guarantee, its conditions, and the sizes at `some_rows`."""
        centre, covariates, total = self.centre, self.centre.covariates, self.counts.sum()
        rows = f"{total['n']:,.0f} rows" + (f" of {self.subjects:,} subjects" if self.subjects else "")
        worth = f", worth {total['n_effective']:,.0f}" if "n_effective" in total else ""
        lines = [f"{title} from {rows} ({total['n_ranked']:,.0f} ranked{worth}), model {centre.name}"]
        if len(covariates.columns):
            lines.append(f"covariates: {columns_text(covariates.columns, covariates.named)}")
        conditions = {
            "no rows could be spared to fit a model, so the features are not used": centre.constant
            is not None,
            "the guarantee holds only if the fitted model has never seen these rows": centre.source
            == "fitted",
            "the guarantee is for a row of a new subject": self.subjects,
            "the guarantee is for the new population, if the weights are the true ratio": self.ratio,
            omitted_text(self.omitted): self.omitted,
        }
        lines += notes + [line for line, holds in conditions.items() if holds]
        group = Rows(*self.some_rows).group
        for at, level in enumerate(self.levels):
            sizes = [
                self._size_text(
                    volumes[at][group == code], None if pieces is None else pieces[at][group == code]
                )
                for code in range(min(len(self.counts), _MOST_PRINTED))
            ]
            if self.groups is None:
                lines.append(f"{promise(level)}: {sizes[0]}")
                continue
            lines.append(f"{promise(level)} within each {self.groups.name}:")
            lines += [f"  {label}: {size}" for label, size in zip(self.groups.labels, sizes, strict=False)]
            if len(self.counts) > _MOST_PRINTED:
                lines.append(f"  and {len(self.counts) - _MOST_PRINTED:,} more, in summary")
        return "\n  ".join(lines)

    def _size_text(self, volumes: Floats, pieces: Floats | None) -> str:
        finite, y = volumes[volumes < np.inf], self.centre.y
        if len(finite) == 0:
            return "unbounded, the whole " + ("line" if len(y.columns) == 1 else "space")
        varies = np.ptp(finite) > 1e-6 * finite.max()
        text = f"{'mean ' * bool(varies)}{size_name(y)} {(finite / len(finite)).sum():.4g}"
        if pieces is not None and pieces.max() > 1:
            text += f", up to {pieces.max():.0f} pieces"
        if len(finite) < len(volumes):
            text += f", but unbounded at {1 - len(finite) / len(volumes):.1%} of rows"
        return text


def checksum(values: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def size_name(y: Table) -> str:
    return {1: "length", 2: "area"}.get(len(y.columns), "volume")
