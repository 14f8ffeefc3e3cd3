"""Methods compared by simulation from a known distribution."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.memory import check_memory
from confsets.core.options import is_number, read_choice, read_count, read_flag
from confsets.core.progress import progress_bar, showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.diagnostics.trial import Row, Trials

_MEASURES = ("coverage", "volume", "symmetric_difference")
_MOST_CELLS = 10**9
# The progress bar moves once a round, and a few tasks for each worker even out their times within one.
_ROUNDS = 6
_TASKS = 4

# The (n, repeat) of some samples; and what gives the rows of each sample of each of several batches.
Batch = list[tuple[int, int]]
RunRound = Callable[[Trials, list[Batch]], Any]


@saved("coverage_study")
@dataclass(frozen=True, eq=False, repr=False)
class CoverageStudy:
    """The result of `coverage_study`. Each frame is a fresh copy.

    Attributes
    ----------
    draws : DataFrame
        A row for each `method`, `n`, `repeat` and `alpha`, with that set's `coverage`, `volume` and
        `symmetric_difference` from the oracle set.
    summary : DataFrame
        A row for each `method`, `n` and `alpha`: `repeats`; the mean of each of the three, with its standard
        error in `coverage_se` and so on; `oracle_volume`; and `unbounded`, the share of sets with infinite
        volume. One such set makes the mean volume infinite.
    """

    _names: tuple[Any, ...]
    _rows: Floats

    @property
    def draws(self) -> pd.DataFrame:
        return self._named(self._frame().drop(columns="oracle_volume"))

    @property
    def summary(self) -> pd.DataFrame:
        rows = []
        for keys, group in self._frame().groupby(["method", "n", "alpha"], sort=False):
            row = dict(zip(("method", "n", "alpha"), keys, strict=True)) | {"repeats": len(group)}
            for name in _MEASURES:
                values = group[name].dropna()
                row |= {name: values.mean(), f"{name}_se": values.sem() if values.max() < np.inf else np.nan}
            unbounded = np.isinf(group["volume"].dropna()).mean()
            rows.append(row | {"oracle_volume": group["oracle_volume"].iloc[0], "unbounded": unbounded})
        return self._named(pd.DataFrame(rows))

    def plot(self, ax: Any = None, *, kind: str | None = None) -> Any:
        """Draw the means against n, with two standard errors either side, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw: one axes, or two for both default panels. By default a new figure.
        kind : {"coverage", "volume", "symmetric_difference"}, optional
            One panel. By default, coverage beside the symmetric difference; or coverage alone, if there is
            one axes or no difference.
        """
        from confsets.plots.study import plot_study

        return plot_study(self.summary, read_choice(kind, "kind", (*_MEASURES, None)), ax)

    def __repr__(self) -> str:
        summary = self.summary
        shown = summary.drop(columns="repeats").dropna(axis=1, how="all")
        table = shown.to_string(index=False, float_format="{:.4g}".format)
        return f"Coverage study of {summary['repeats'].max():,} repeats\n{table}"

    def _frame(self) -> pd.DataFrame:
        columns = ["method", "n", "repeat", "alpha", *_MEASURES, "oracle_volume"]
        return pd.DataFrame(self._rows, columns=columns, copy=True).astype(
            dict.fromkeys(columns[:3], "int64")
        )

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(method=[self._names[at] for at in frame["method"]])


def coverage_study(
    methods: Any,
    distribution: Any,
    *,
    n: Any,
    repeats: int = 200,
    volumes: bool = True,
    test_size: int | None = None,
    n_jobs: int | None = None,
    rng: Any = None,
    progress: bool | None = None,
) -> CoverageStudy:
    """Run methods on the same simulated samples, and measure each set's coverage, volume and inefficiency.

    Parameters
    ----------
    methods : mapping
        From a name to a function that takes the data, an (n, d) array or on the line a vector, and returns
        a prediction set. Each set is judged at its own levels.
    distribution : distribution
        As for `oracle_set`. A discrete one, or any object with only ``rvs(size, random_state)``, has no
        oracle, so its symmetric difference is missing.
    n : int or sequence of ints
        The sample sizes.
    repeats : int
        How many samples of each size.
    volumes : bool
        False measures coverage alone, which is much quicker above two dimensions.
    test_size : int, optional
        How many fresh points estimate each set's coverage. By default 2,000; or 20,000 against polygons,
        with one in twenty also put to the exact rule. Intervals need none: their probability is computed.
    n_jobs : int, optional
        How many joblib workers; -1 is all cores. By default one, or what `joblib.parallel_config` says.
        The numbers do not depend on it.
    rng : int or numpy.random.Generator, optional
        For the samples. If None, results are repeatable. A sample depends only on this, its size and its
        repeat, so more methods, sizes or repeats leave the others' numbers as they were.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    CoverageStudy
        With `draws`, `summary` and `plot`.

    Notes
    -----
    The cost is that of building and measuring one set for each method, size and repeat. The standard
    errors include the noise from the test points.

    Examples
    --------
    >>> import confsets as cs
    >>> methods = {"full": cs.kde_prediction_set, "mean": lambda data: cs.prediction_set(data, score="mean")}
    >>> study = cs.coverage_study(methods, cs.distributions.bimodal, n=59, repeats=30)
    >>> study.summary[["method", "n", "coverage"]].round(1)
      method   n  coverage
    0   full  59       0.9
    1   mean  59       0.9
    """
    return run_study(
        _joblib_workers, methods, distribution, n, repeats, volumes, test_size, n_jobs, rng, progress
    )


@contextmanager
def _joblib_workers(jobs: int | None) -> Iterator[RunRound]:
    from joblib import Parallel, delayed, wrap_non_picklable_objects

    def run_round(trials: Trials, batches: list[Batch]) -> Any:
        # Not every backend can pickle a lambda, or hand back results one by one; hence rounds of tasks.
        return parallel(map(delayed(wrap_non_picklable_objects(trials.run, keep_wrapper=False)), batches))

    with Parallel(jobs) as parallel:  # a backend that forks does so now, before a method has started OpenMP
        yield run_round


def run_study(
    start_workers: Callable[[int | None], AbstractContextManager[RunRound]],
    methods: Any,
    distribution: Any,
    n: Any,
    repeats: int = 200,
    volumes: bool = True,
    test_size: int | None = None,
    n_jobs: int | None = None,
    rng: Any = None,
    progress: bool | None = None,
) -> CoverageStudy:
    """`coverage_study` on any kind of workers, since methods written in R need workers that run R."""
    from joblib import effective_n_jobs

    methods = _read_methods(methods)
    sizes = _read_sizes(n)
    repeats = read_count(repeats, "repeats")
    test_size = None if test_size is None else read_count(test_size, "test_size")
    if n_jobs is not None and not (is_number(n_jobs) and float(n_jobs).is_integer() and n_jobs):
        raise ValueError(f"n_jobs must be a whole number other than 0, such as 4 or -1, not {n_jobs!r}")
    jobs = None if n_jobs is None else int(n_jobs)
    trials = Trials(methods, distribution, read_flag(volumes, "volumes"), test_size, repeatable_seed(rng))
    if max(*sizes, test_size or 0) * trials.law.d > _MOST_CELLS or repeats * len(sizes) > _MOST_CELLS // 100:
        raise ValueError(
            f"n, test_size or repeats is too large: a sample may hold {_MOST_CELLS:,} numbers, "
            f"and a study {_MOST_CELLS // 100:,} samples"
        )

    largest = max(*sizes, test_size or 0)
    check_memory(4 * largest * trials.law.d, f"n or test_size: a sample of {largest:,} rows")
    first, *rest = [(size, repeat) for repeat in range(repeats) for size in sorted(sizes)]
    with (
        showing(progress),
        progress_bar(1 + len(rest), "sample") as advance,
        warnings.catch_warnings(),  # threads that each set and restore the filters could leave them changed
        start_workers(jobs) as run_round,
    ):
        # The first runs here, so that a faulty method fails at once and the workers are handed the oracle.
        done: list[list[Row]] = trials.run([first])
        advance(1)
        workers = max(effective_n_jobs(jobs), 1)
        per_round = 1 if workers == 1 else _TASKS * workers
        size = 1 if workers == 1 else math.ceil(len(rest) / (_ROUNDS * per_round)) or 1
        tasks = [rest[at : at + size] for at in range(0, len(rest), size)]
        for at in range(0, len(tasks), per_round):
            for batch in run_round(trials, tasks[at : at + per_round]):
                done += batch
                advance(len(batch))
    rows = np.array([row for repeat in done for row in repeat])
    return CoverageStudy(tuple(methods), rows[np.lexsort(rows[:, 2::-1].T)])


def _read_methods(methods: Any) -> dict[Any, Any]:
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError(
            "methods must map at least one name to a function, as {'kde': cs.kde_prediction_set} does"
        )
    for name, method in methods.items():
        if not callable(method):
            raise ValueError(f"methods[{name!r}] must be a function of the data, not {type(method).__name__}")
    return dict(methods)


def _read_sizes(n: Any) -> list[int]:
    sizes = list(dict.fromkeys(read_count(size, "n") for size in np.ravel(np.array(n, dtype=object))))
    if not sizes:
        raise ValueError("n is empty; give at least one sample size")
    return sizes
