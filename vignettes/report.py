"""What a report calls: checks that stop its build, and one look for tables and figures."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Markdown
from matplotlib import pyplot
from matplotlib.ticker import NullLocator

from confsets.plots.style import MARKERS, PALETTE
from validation.claims import failing
from vignettes.studies import SMALL

# A warning stops the build, so that none is printed in a report by accident.
for category in (UserWarning, RuntimeWarning, FutureWarning):
    warnings.simplefilter("error", category)
warnings.filterwarnings("error", category=DeprecationWarning, module="__main__")


def claim(text: str, holds: Any, *, exact: bool = False) -> None:
    """Stop unless all of `holds` is true. One that is not `exact` is judged only at full size."""
    if (exact or not SMALL) and not (np.size(holds) and np.all(holds)):
        raise AssertionError(f"claim fails: {text}")


def require(*findings: pd.DataFrame, exact: bool = False) -> None:
    """Stop unless every guarantee and figure in these tables of a study holds. A goal may be missed."""
    for frame in findings:
        failed = failing(frame)
        claim(f"\n{failed.to_string()}", len(frame) > 0 and failed.empty, exact=exact)


def table(frame: pd.DataFrame, **columns: str) -> Markdown:
    """A column for each keyword: `Heading="{coverage:.1%}"` formats each row. An underscore is a space."""
    rows = frame.to_dict("records")
    return grid(
        pd.DataFrame(
            {name.replace("_", " "): [form.format(**row) for row in rows] for name, form in columns.items()}
        )
    )


def grid(cells: pd.DataFrame) -> Markdown:
    return Markdown(cells.to_markdown(index=False, disable_numparse=True))


def span(values: Any, form: str = ".1%") -> str:
    """The least to the greatest, in words."""
    low, high = format(np.min(values), form), format(np.max(values), form)
    return low if low == high else f"{low} to {high}"


def listed(names: Any) -> str:
    *first, last = [*names] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def panels(columns: int = 1, height: float = 3.6, rows: int = 1, **options: Any) -> Any:
    """The axes of a new figure, as wide as a page."""
    return pyplot.subplots(rows, columns, figsize=(9, height), layout="constrained", **options)[1]


def dot_rows(ax: Any, values: pd.DataFrame, errors: pd.DataFrame | None = None, rule: int = 0) -> None:
    """A row for each case and a mark for each method, with two standard errors; a line after `rule` rows."""
    places = np.arange(len(values))
    for at, method in enumerate(values):
        y, bars = (
            places + min(0.19, 0.8 / values.shape[1]) * (at - (values.shape[1] - 1) / 2),
            None if errors is None else 2 * errors[method],
        )
        ax.errorbar(
            values[method], y, xerr=bars, color=PALETTE[at], fmt=MARKERS[at], markersize=5, label=method
        )
    for place in places[1:]:
        ax.axhline(place - 0.5, color="0.3" if place == rule else "0.85", linewidth=0.8)
    ax.set_yticks(places, values.index, fontsize="small")
    ax.set(ylim=(len(values) - 0.5, -0.5))


def size_axis(ax: Any, sizes: Any) -> None:
    ax.set(xscale="log", xlabel="Sample size n")
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.xaxis.set_minor_locator(NullLocator())


def legend_below(*axes: Any, columns: int) -> None:
    """One legend for the figure, in place of those of these axes."""
    entries = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if ax.get_legend():
            ax.get_legend().remove()
    axes[0].figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False)
