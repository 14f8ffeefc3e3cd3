"""The studies behind the reports, each run once for each state of the source."""

import hashlib
import os
import warnings
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from joblib import Memory

from validation import uci

ROOT = Path(__file__).resolve().parents[1]
# The tests' size: every line runs, but too few times to judge a Monte-Carlo claim.
SMALL = os.environ.get("VIGNETTES_SIZE") == "small"
DATA = ROOT / (os.environ.get("VIGNETTES_DATA") or uci.FOLDER)
ON_DATA_FILES = ("regression_sets", "forecast", "paper_tables", "score_choice")
NAMES = ("coverage", "efficiency", "rate", "r_estimators", "equal_coverage", "refusals", *ON_DATA_FILES)


def digest(paths: Iterable[Path]) -> str:
    contents = [(path.name, path.read_bytes()) for path in sorted(paths)]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]


def source_key() -> str:
    patterns = ("confsets/**/*.py", "validation/*.py", "validation/*.R", "environment.yml", "pyproject.toml")
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    return digest(path for path in paths if not path.name.startswith("bench_"))


def key() -> str:
    """Naming an earlier key serves its results, whatever has changed since."""
    return os.environ.get("VIGNETTES_KEY") or source_key()


def study(name: str) -> Any:
    """What `validation.<name>.run` returns. Small runs are never kept, so that the tests run the code."""
    run = import_module(f"validation.{name}").run
    options = {"folder": DATA} if name in ON_DATA_FILES else {}
    if SMALL:
        return run(quick=True, **options)
    data = digest([*DATA.glob("*.csv"), *DATA.glob("*/*.npz")]) if options else ""
    memory = Memory(ROOT / ".study_cache" / key() / data, verbose=0)
    # A report makes warnings errors, but the study must behave as it does when run alone.
    with warnings.catch_warnings(action="default"):
        return memory.cache(run, ignore=list(options))(**options)
