"""The studies' findings, computed once for each state of the source and the data, and kept in .study_cache.

A study is a module of this folder whose `run` returns its tables. `run` takes `folder` if it reads data
files, and `quick` if the tests run it at a small size. STUDIES_DATA names the folder. STUDIES_KEY names an
earlier state of the source, whose findings are then served whatever has changed since.
"""

import hashlib
import inspect
import os
import pickle
import warnings
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from validation import uci

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / (os.environ.get("STUDIES_DATA") or uci.FOLDER)


class Findings(NamedTuple):
    tables: tuple[pd.DataFrame, ...]
    cpu_seconds: float


def digest(paths: Iterable[Path]) -> str:
    contents = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in sorted(paths)]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]


def key() -> str:
    if named := os.environ.get("STUDIES_KEY"):
        return named
    patterns = ("confsets/**/*.py", "validation/*.py", "validation/*.R", "environment.yml", "pyproject.toml")
    source = [path for pattern in patterns for path in ROOT.glob(pattern)]
    data = [*DATA.glob("**/*.csv"), *DATA.glob("**/*.npz")]
    return digest(path for path in source + data if not path.name.startswith("bench_"))


def _cpu_seconds() -> float:
    """With those of the R processes that have ended."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def computed(name: str, **options: bool) -> Findings:
    run = import_module(f"validation.{name}").run
    data = {"folder": DATA} if "folder" in inspect.signature(run).parameters else {}
    start = _cpu_seconds()
    # A report makes warnings errors, but the study must behave as it does when run alone.
    with warnings.catch_warnings(action="default"):
        tables = run(**data, **options)
    return Findings(tables=tuple(tables), cpu_seconds=_cpu_seconds() - start)


def kept(name: str) -> Findings:
    path = ROOT / ".study_cache" / key() / f"{name}.pickle"
    if not path.exists():
        findings = computed(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        # So that an interrupted write leaves nothing to be served.
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(findings))
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())
