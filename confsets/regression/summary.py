"""A regression's summary, and its printed form."""

from fractions import Fraction

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.inputs import Table
from confsets.core.wording import columns_text, omitted_text, percent, promise
from confsets.regression.cv_plus import CrossRanks, proven_coverage
from confsets.regression.engine import Engine, Sizes
from confsets.regression.limits import RankedLimits

# The groups that a printed result lists.
_MOST_PRINTED = 12


def size_name(y: Table) -> str:
    return {1: "length", 2: "area"}.get(len(y.columns), "volume")


def cross_ranks(engine: Engine) -> CrossRanks | None:
    """Those of CV+, if that is the method."""
    ranks = engine.ranker.ranks if isinstance(engine.ranker, RankedLimits) else None
    return ranks if isinstance(ranks, CrossRanks) else None


def summary_frame(engine: Engine, sizes: Sizes, size: str) -> pd.DataFrame:
    """A row for each group and level. `size` names the column of mean volumes."""
    n_groups = len(engine.counts)
    n_levels = len(engine.levels)
    counts = np.bincount(sizes.group, minlength=n_groups)

    def means(values: Floats, if_none: float) -> Floats:
        sums = [np.bincount(sizes.group, each / counts[sizes.group], n_groups) for each in values]
        return np.where(counts > 0, sums, if_none).ravel("F")

    columns = {"alpha": np.tile(np.array(engine.levels, float), n_groups)}
    columns[size] = means(sizes.volumes, if_none=np.diff(engine.bounds, axis=0).prod())
    if sizes.limits is not None:
        columns["limit"] = means(sizes.limits, if_none=np.nan)
    if sizes.pieces is not None:
        by_group = pd.DataFrame(sizes.pieces.T).groupby(sizes.group).max()
        most = by_group.reindex(range(n_groups), fill_value=1).to_numpy().ravel()
        columns["components"] = most if np.isnan(most).any() else most.astype(int)
    columns |= {str(name): each.to_numpy().repeat(n_levels) for name, each in engine.counts.items()}
    frame = pd.DataFrame(columns | {"model": [engine.centre.name] * (n_groups * n_levels)}, copy=False)
    return engine.groups.headed(frame, engine.groups.labels.repeat(n_levels)) if engine.groups else frame


def printed(engine: Engine, sizes: Sizes, title: str, notes: list[str]) -> str:
    """What ran, the guarantee's conditions, and each level's guarantee with the typical size."""
    centre = engine.centre
    total = engine.counts.sum()
    rows = f"{total['n']:,.0f} rows" + (f" of {engine.subjects:,} subjects" if engine.subjects else "")
    worth = f", worth {total['n_effective']:,.0f}" if "n_effective" in total else ""
    lines = [f"{title} from {rows} ({total['n_ranked']:,.0f} ranked{worth}), model {centre.name}"]
    if len(centre.columns):
        lines.append(f"covariates: {columns_text(centre.columns, centre.covariates.named)}")
    lines += notes + _conditions(engine)
    for at, level in enumerate(engine.levels):
        texts = [
            _size_text(engine, sizes, at, code) for code in range(min(len(engine.counts), _MOST_PRINTED))
        ]
        if engine.groups is None:
            lines.append(f"{_promise(engine, level)}: {texts[0]}")
            continue
        lines.append(f"{_promise(engine, level)} within each {engine.groups.name}:")
        lines += [f"  {label}: {text}" for label, text in zip(engine.groups.labels, texts, strict=False)]
        if len(engine.counts) > _MOST_PRINTED:
            lines.append(f"  and {len(engine.counts) - _MOST_PRINTED:,} more, in summary")
    return "\n  ".join(lines)


def _conditions(engine: Engine) -> list[str]:
    centre = engine.centre
    lines = []
    if ranks := cross_ranks(engine):
        unequal = (
            "" if ranks.has_equal_folds else "; the proof is for folds of equal size, which these are not"
        )
        lines.append(f"method cv+ with {ranks.n_folds:,} folds{unequal}")
    if centre.name == "Gaussian processes":
        lines.append("full conformal: every row is both learnt from and ranked")
    if centre.exposure is not None:
        lines.append(f"the fit is a rate times {centre.columns[centre.exposure]}")
    if centre.predicts_quantiles:
        lines.append("the model's two quantiles are calibrated")
    if centre.constant is not None:
        lines.append("no rows could be spared to fit a model, so the features are not used")
    if centre.source == "fitted":
        lines.append("the guarantee holds only if the fitted model has never seen these rows")
    if engine.subjects:
        lines.append("the guarantee is for a row of a new subject")
    if engine.ratio:
        lines.append("the guarantee is for the new population, if the weights are the true ratio")
    return lines + [omitted_text(engine.omitted)] * bool(engine.omitted)


def _promise(engine: Engine, level: Fraction) -> str:
    if ranks := cross_ranks(engine):
        proven = Fraction(int(1000 * proven_coverage(level, ranks.n_units, ranks.n_folds)), 1000)
        return f"{promise(level, 'usually covers about')}, and provably at least {percent(proven)}"
    return promise(level) + (f" in {percent(engine.confidence)} of samples" if engine.confidence else "")


def _size_text(engine: Engine, sizes: Sizes, at: int, code: int) -> str:
    """Of the level at the position `at`, in the group with this code."""
    y = engine.centre.y
    members = sizes.group == code
    values = (sizes.volumes if sizes.limits is None else sizes.limits)[at, members]
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return "unbounded, the whole " + ("line" if len(y.columns) == 1 else "space")
    varies = np.ptp(finite / 2) > 5e-7 * np.abs(finite).max()
    name = size_name(y) if sizes.limits is None else f"{engine.ranker.side} limit"
    text = f"{'mean ' * bool(varies)}{name} {(finite / len(finite)).sum():.4g}"
    if sizes.pieces is not None and (most := sizes.pieces[at, members].max()) > 1:
        text += f", up to {most:.0f} pieces"
    if len(finite) < len(values):
        text += f", but unbounded at {1 - len(finite) / len(values):.1%} of rows"
    return text
