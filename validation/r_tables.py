"""The real tables of R's packages, which the studies read and the project does not distribute."""

import io
import subprocess
from functools import cache

import pandas as pd

_EXPORT = """
names <- commandArgs(TRUE)
library(names[1], character.only = TRUE)
suppressWarnings(data(list = names[2], package = names[1]))
write.csv(as.data.frame(get(names[2])), row.names = FALSE)
"""


def r_table(package: str, name: str) -> pd.DataFrame:
    """With factors and text as categoricals, and any gaps left in."""
    frame = pd.read_csv(io.BytesIO(_exported(package, name)))
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category"))


@cache
def _exported(package: str, name: str) -> bytes:
    return subprocess.check_output(["Rscript", "-e", _EXPORT.strip(), package, name])
