"""What every study shares: a table of findings with a `holds` column, and the exit status it earns."""

import sys

import pandas as pd


def failures(*tables: pd.DataFrame) -> int:
    return sum(int((~table["holds"].astype(bool)).sum()) for table in tables)


def report(*tables: pd.DataFrame) -> None:
    """Print the findings and exit, non-zero if any claim fails."""
    for table in tables:
        print(table.to_string(index=False, float_format="{:.4g}".format), end="\n\n")
    failed = failures(*tables)
    sys.exit(f"{failed} claim(s) fail" if failed else 0)
