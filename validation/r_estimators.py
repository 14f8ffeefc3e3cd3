"""R's estimators check ours: densities, plug-in sets, the sandwich, and coverage on the same samples."""

from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

import confsets as cs
from validation.claims import FIGURE, GUARANTEE, report
from validation.timing import SHAPES, sample

ALPHA = 0.1


def run(quick: bool = False) -> tuple[pd.DataFrame, ...]:
    return densities(quick), plugin_sets(quick), sandwich(quick), coverage(quick)


def densities(quick: bool = False) -> pd.DataFrame:
    """Our kernel density beside that of `ks::kde` without binning, at the rows and around them."""
    rows = []
    for shape in SHAPES:
        for n, d in [(200, 1), (200, 2)] if quick else [(200, 1), (3000, 1), (3000, 2), (1000, 3), (300, 5)]:
            x = sample(shape, n, d)
            covariance = _scott(x)
            points = np.vstack([x[:200], x[:200] + np.random.default_rng(1).normal(size=(200, d))])
            fitted = cs.scores.kde(covariance).fit(x, n, 0).scorer(x)
            log_sums = fitted.inner.sums.at(fitted.shear.whiten(points))
            ours = np.exp(log_sums) / (n * np.sqrt(np.linalg.det(2 * np.pi * covariance)))
            error = np.abs(ours / call_r("ks_density", x, covariance, points) - 1).max()
            rows.append({"shape": shape, "n": n, "d": d, "relative_error": error, "holds": error <= 1e-10})
    return pd.DataFrame(rows).assign(kind=FIGURE)


def plugin_sets(quick: bool = False) -> pd.DataFrame:
    """The symmetric difference from a peer's set at the same bandwidth, as a share of our volume.

    The peers cut at a quantile between two rows' densities, and we at one row's. `at_our_rank` takes that
    cause away, by having the peer cut its own density at the same row.
    """
    rows = []
    for name, d in (("bimodal", 1), ("skewed", 1), ("l_shape", 2), ("ring", 2)):
        for n in (200,) if quick else (40, 200, 1000):
            x = _draw(name, d, n, np.random.default_rng(n))
            covariance = _scott(x) / 2
            ours = _outline(cs.kde_prediction_set(x, bandwidth=covariance, method="plugin").regions, d)
            peer, function = ("hdrcde", "hdrcde_intervals") if d == 1 else ("ks", "ks_contour")
            default, same = (
                (ours ^ _shape(call_r(function, x, covariance, rank), d)).area / ours.area
                for rank in (0, (n + 1) // 10)
            )
            cause = "" if default < 0.02 else "the peer's level lies between two rows"
            row = {"peer": peer, "distribution": name, "n": n, "difference": default, "at_our_rank": same}
            rows.append(row | {"cause": cause, "holds": min(default, same) < 0.02})
    return pd.DataFrame(rows).assign(kind=FIGURE)


def sandwich(quick: bool = False) -> pd.DataFrame:
    """The full set lies between two level sets of ks's density, and these are our "inner" and "outer"."""
    rows = []
    for name, d in (("bimodal", 1), ("l_shape", 2), ("ring", 2), ("gaussian", 3)):
        for n in (40,) if quick else (40, 200, 1000):
            rng = np.random.default_rng(n)
            x, points = _draw(name, d, n, rng), 1.3 * _draw(name, d, 500 if quick else 2000, rng)
            covariance = _scott(x)
            density = call_r("ks_density", x, covariance, points)
            level = np.sort(call_r("ks_density", x, covariance, x))[(n + 1) // 10 - 1]
            one_kernel = 1 / (n * np.sqrt(np.linalg.det(2 * np.pi * covariance)))
            theirs = density >= level, density >= level - one_kernel
            inner, full, outer = (
                cs.kde_prediction_set(x, bandwidth=covariance, method=method).contains(points).to_numpy()
                for method in ("inner", "full", "outer")
            )
            breaches = int((theirs[0] & ~full).sum() + (full & ~theirs[1]).sum())
            unlike = int((inner != theirs[0]).sum() + (outer != theirs[1]).sum())
            shares = {"inner": inner.mean(), "full": full.mean(), "outer": outer.mean()}
            checks = {"breaches": breaches, "unlike_ks": unlike, "holds": breaches == unlike == 0}
            rows.append({"distribution": name, "d": d, "n": n, **shares, **checks})
    return pd.DataFrame(rows).assign(kind=GUARANTEE)


def coverage(quick: bool = False) -> pd.DataFrame:
    """Each package's 90% region at its defaults. The claims: ours covers, and at 40 rows ks's does not."""
    cases = [("bimodal", 1, 40), ("l_shape", 2, 40)]
    cases += [] if quick else [("bimodal", 1, 200), ("skewed", 1, 40), ("l_shape", 2, 200)]
    repeats = {40: 2 if quick else 40, 200: 20}
    runs = [row for case in cases for repeat in range(repeats[case[2]]) for row in _repeat(*case, repeat)]
    groups = pd.DataFrame(runs).groupby(["distribution", "d", "n", "method"], sort=False)
    table = groups.agg(
        repeats=("coverage", "size"),
        coverage=("coverage", "mean"),
        coverage_se=("coverage", "sem"),
        volume=("volume", "mean"),
    ).reset_index()
    table["covers"] = table["coverage"] >= 1 - ALPHA - 3 * table["coverage_se"]
    # A few repeats cannot show a shortfall.
    short = (table["method"] == "ks") & (table["d"] == 2) & (table["n"] == 40) & (not quick)
    table["claim"] = np.select([table["method"] == "confsets", short], ["covers", "falls short"], "")
    table["kind"] = np.where(table["method"] == "confsets", GUARANTEE, FIGURE)
    return table.assign(holds=table["claim"] != np.where(table["covers"], "falls short", "covers"))


def _repeat(name: str, d: int, n: int, repeat: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng([n, repeat])
    x, fresh = _draw(name, d, n, rng), _draw(name, d, 2000, rng)
    # A peer's volume is counted on a grid that reaches well beyond the rows.
    low, high = x.min(axis=0) - 2 * x.std(axis=0), x.max(axis=0) + 2 * x.std(axis=0)
    axes = np.linspace(low, high, 2000 if d == 1 else 100)
    grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, d)
    ours = cs.kde_prediction_set(x, alpha=ALPHA)
    found = {"confsets": (ours.contains(fresh).mean(), ours.summary["volume"].iloc[0])}
    for peer in ("ks", "hdrcde", "mclust") if d == 1 else ("ks", "mclust"):
        call_r("set.seed", repeat)  # hdrcde's bandwidth is a bootstrap's
        inside = call_r(f"{peer}_members", x, np.vstack([fresh, grid]))
        found[peer] = inside[: len(fresh)].mean(), inside[len(fresh) :].sum() * np.prod(axes[1] - axes[0])
    case = {"distribution": name, "d": d, "n": n}
    return [case | {"method": key, "coverage": share, "volume": size} for key, (share, size) in found.items()]


def _draw(name: str, d: int, n: int, rng: np.random.Generator) -> np.ndarray:
    return getattr(cs.distributions, name)(d).rvs(n, rng).reshape(n, d)


def _scott(x: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(x.T)) * len(x) ** (-2 / (x.shape[1] + 4))


def _outline(regions: pd.DataFrame, d: int) -> Any:
    if d == 1:
        return _shape(regions[["lower", "upper"]].to_numpy(), d)
    rings = regions.groupby(["component", "ring"]).ngroup()
    return _shape(np.column_stack([rings, regions[["x", "y"]]]), d)


def _shape(rows: np.ndarray, d: int) -> Any:
    """Intervals as boxes of height 1; rings by the even-odd rule, so that holes come out."""
    if d == 1:
        return shapely.union_all(shapely.box(rows[:, 0], 0, rows[:, 1], 1))
    rings = (shapely.Polygon(rows[rows[:, 0] == ring, 1:]).buffer(0) for ring in np.unique(rows[:, 0]))
    return reduce(shapely.symmetric_difference, rings)


@cache
def _session() -> Any:
    from rpy2 import robjects

    scope = robjects.r("new.env()")
    robjects.r["source"](str(Path(__file__).with_suffix(".R")), local=scope)
    return scope


def call_r(function: str, *arguments: Any) -> np.ndarray:
    from rpy2.robjects import default_converter, numpy2ri

    found = _session().find(function)
    with (default_converter + numpy2ri.converter).context():
        return np.array(found(*arguments))


if __name__ == "__main__":
    report(*run())
