"""A stream's result in words: what was promised, then what happened."""

from fractions import Fraction

import pandas as pd

from confsets.core.wording import percent

_MOST_CLASSES = 12


def level_text(
    levels: tuple[Fraction, ...], by_class: bool, overall: pd.DataFrame, classes: pd.DataFrame
) -> str:
    """One level's promise and rates, from its rows of the two summaries."""
    if len(set(levels)) > 1:
        promises = (
            f"{percent(1 - level)} of {name}" for name, level in zip(classes["label"], levels, strict=True)
        )
        promise = f"alpha by class: coverage at least {', '.join(promises)}"
    else:
        scope = "within each class" if by_class else "over all rows, not within each class"
        promise = f"alpha = {float(levels[0]):g}: at least {percent(1 - levels[0])} coverage {scope}"
        if levels[0] > Fraction(1, 2):
            promise += f"\n(for {percent(levels[0])} coverage, pass alpha={float(1 - levels[0]):g})"
    seen = classes[classes["n"] > 0]
    shown = seen if len(seen) <= _MOST_CLASSES else seen.nlargest(_MOST_CLASSES, "error_rate")
    names = {"n": "rows", "error_rate": "error", "refusal_rate": "refused", "empty_rate": "empty"}
    table = pd.concat([overall[list(names)], shown[list(names)]]).rename(columns=names)
    table.index = pd.Index(["all rows", *(f"  {name}" for name in shown["label"])])
    text = table.to_string(float_format="{:.1%}".format, na_rep="-")
    rest = f"\n  and {len(seen) - len(shown)} classes with no higher error" if len(shown) < len(seen) else ""
    return f"{promise}\n{text}{rest}"
