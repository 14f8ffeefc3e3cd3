"""The real tables of R's packages, which the studies read and the project does not distribute."""

import io
import subprocess
from functools import cache

import pandas as pd


def r_table(package: str, name: str) -> pd.DataFrame:
    """With factors and text as categoricals, and any gaps left in."""
    return r_frame(f"{{library({package}); suppressWarnings(data({name}, package = '{package}')); {name}}}")


def r_frame(expression: str, given: pd.DataFrame | None = None) -> pd.DataFrame:
    """The value of R code, read in the same way. The code can use `given` as a data frame of that name."""
    written = _written(expression, None if given is None else given.to_csv(index=False).encode())
    frame = pd.read_csv(io.BytesIO(written))
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category"))


@cache
def _written(expression: str, given: bytes | None) -> bytes:
    reading = "" if given is None else "given <- read.csv(file('stdin')); "
    code = f"{reading}write.csv(as.data.frame({expression}), row.names = FALSE)"
    return subprocess.check_output(["Rscript", "-e", code], input=given or b"")
