"""How every result words its level."""

from fractions import Fraction

from confsets.core.warnings import SmallSampleWarning, warn


def percent(share: Fraction | float) -> str:
    """In full if it ends within nine decimals, and otherwise to four figures."""
    share = Fraction(share).limit_denominator(10**9)
    return f"{float(100 * share):.{10 if (10**9 * share).denominator == 1 else 4}g}%"


def promise(level: Fraction, verb: str = "covers at least") -> str:
    return f"alpha = {float(level):g} {verb} {percent(1 - level)}"


def warn_of_few_rows(level: Fraction, needed: int, n: int, outcome: str) -> None:
    warn(
        f"alpha={float(level):g} needs at least {needed} rows, but the data has {n}, so {outcome}",
        SmallSampleWarning,
    )
