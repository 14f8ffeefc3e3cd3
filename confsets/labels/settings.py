"""A stream's options: checked once, then carried by its state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets import scores
from confsets.conformal.rank import rows_needed
from confsets.core.arrays import Ints
from confsets.core.options import read_choice, read_flag, read_level, read_levels
from confsets.labels.probabilities import probabilities
from confsets.scores.labels.conjugate import conjugate
from confsets.scores.labels.function import LabelFunction
from confsets.scores.labels.learner import LabelScore
from confsets.scores.named import named_score


@dataclass(frozen=True, repr=False)
class Default:
    """An argument left out: the state's value applies if it has one, and otherwise this."""

    value: Any

    def __repr__(self) -> str:
        return repr(self.value)


ALPHA: Any = Default(0.1)
SCORE: Any = Default("auto")
SCALE: Any = Default("online")
OFF: Any = Default(False)
RAISE: Any = Default("raise")
_DEFAULTS = {"alpha": ALPHA, "score": SCORE, "scale": SCALE, "by_class": OFF, "smooth": OFF, "adapt": OFF}


@dataclass(frozen=True)
class Options:
    """Every option, with defaults filled in."""

    # For each set asked for, each class's alpha.
    levels: tuple[tuple[Fraction, ...], ...]
    scores: tuple[Any, ...]
    scale: str | None
    by_class: bool
    smooth: bool
    adapt: bool = False
    acceptance: Any = None

    @cached_property
    def distinct_scores(self) -> list[Any]:
        """A score and its conjugate share one fit."""
        bases = [base_of(score) for score in self.scores]
        return [score for at, score in enumerate(bases) if score not in bases[:at]]

    @property
    def label_groups(self) -> Ints:
        return groups_of_labels(len(self.levels[0]), self.by_class)

    @cached_property
    def group_levels(self) -> list[tuple[Fraction, ...]]:
        """`levels` with an alpha for each group of rows ranked together: a class, or else all rows."""
        return [levels if self.by_class else levels[:1] for levels in self.levels]

    @cached_property
    def needed(self) -> tuple[int, ...]:
        """How many earlier rows each group needs before the smallest alpha can exclude a label."""
        return tuple(rows_needed(min(levels)) for levels in zip(*self.group_levels, strict=True))


def groups_of_labels(n_classes: int, by_class: bool) -> Ints:
    """For each label, the group of rows among which it is ranked: its class, or else group 0 of all."""
    return np.arange(n_classes) if by_class else np.zeros(n_classes, np.int64)


def works_in_epochs(score: Any) -> bool:
    """Whether it is fitted again now and then, on a pilot that it sizes itself."""
    return hasattr(score, "epoch_start")


def base_of(score: Any) -> Any:
    return score.score if isinstance(score, conjugate) else score


def read_score(score: Any) -> Any:
    if isinstance(score, str) and score not in scores.__all__:
        read_choice(score, "score", ("auto", "knn", "forest", "ridge", "probabilities"))
        return probabilities()
    score = named_score(score)
    if isinstance(score, conjugate):
        return conjugate(read_score(score.score))
    if isinstance(score, LabelScore | probabilities) or works_in_epochs(score):
        return score
    if hasattr(score, "pilot_size"):
        raise ValueError(
            f"score {type(score).__name__!r} is for unlabelled points; labelled rows take 'auto', 'knn', "
            "'forest', 'ridge', scores.estimator(model) or a function f(X, y)"
        )
    if hasattr(score, "fit"):
        raise ValueError(
            "score: wrap a scikit-learn classifier as scores.estimator(model); a trained one is fitted="
        )
    if not callable(score):
        raise ValueError(f"score must be a name, a score from confsets.scores or a function, not {score!r}")
    return LabelFunction(score)


def read_scores(score: Any) -> tuple[Any, ...]:
    listed = score if isinstance(score, list | tuple) else [score]
    if not listed:
        raise ValueError("score is an empty list")
    return tuple(read_score(entry) for entry in listed)


def read_alpha(alpha: Any, classes: pd.Index, by_class: bool) -> tuple[tuple[Fraction, ...], ...]:
    """For each set asked for, each class's level."""
    names = classes.tolist()
    if isinstance(alpha, pd.Series):
        # An index of 0, 1, ... may be the classes or mere positions.
        indexed_by_class = by_class and set(alpha.index) == set(names)
        if indexed_by_class or not isinstance(alpha.index, pd.RangeIndex):
            alpha = alpha.to_dict()
    if not isinstance(alpha, Mapping):
        return tuple((level,) * len(names) for level in read_levels(alpha))
    # Names are matched as text too, since R's and JSON's can be nothing else.
    levels = [alpha.get(name, alpha.get(str(name))) for name in names]
    if len(alpha) != len(names) or any(level is None for level in levels):
        raise ValueError(f"alpha must give a level for each of the classes {names}, not for {list(alpha)}")
    return (tuple(read_level(level) for level in levels),)


def _read(name: str, value: Any, classes: pd.Index, by_class: bool) -> Any:
    match name:
        case "alpha":
            return read_alpha(value, classes, by_class)
        case "score":
            return read_scores(value)
        case "scale":
            return read_choice(value, name, ("online", "all", None))
        case "acceptance":
            if not callable(value):
                raise ValueError(f"acceptance must be a function of (vectors, alpha), not {value!r}")
            return value
    return read_flag(value, name)


def _add_option(options: dict[str, Any], name: str, checked: Any, given: Any) -> None:
    """Put a call's option among a state's, which it may add to but not contradict."""
    if options.setdefault(name, checked) != checked:
        raise ValueError(
            f"{name}={given!r} contradicts the state, which carries another {name}; leave it out, or start "
            "a new stream"
        )


def read_carried(stored: dict[str, Any], **given: tuple[Any, Callable[[Any], Any]]) -> dict[str, Any]:
    """A state's options with a call's, each given with its reader. Defaults fill whatever neither sets."""
    options = dict(stored)
    for name, (value, read) in given.items():
        if not isinstance(value, Default):
            _add_option(options, name, read(value), value)
        elif name not in stored:
            options[name] = read(value.value)
    return options


def merge_options(stored: dict[str, Any], given: dict[str, Any], classes: pd.Index) -> dict[str, Any]:
    """A state's options, with those that a call gave. Any left out by both stay unset."""
    merged = dict(stored)
    for name in sorted(given, key=lambda name: name == "alpha"):  # how alpha is read depends on by_class
        value = given[name]
        if not (isinstance(value, Default) or (name == "acceptance" and value is None)):
            _add_option(merged, name, _read(name, value, classes, merged.get("by_class", False)), value)
    return merged


def with_defaults(chosen: dict[str, Any], classes: pd.Index) -> dict[str, Any]:
    unset = {name: default.value for name, default in _DEFAULTS.items() if name not in chosen}
    return merge_options(chosen, unset, classes)


def checked_options(chosen: dict[str, Any]) -> Options:
    """Complete options, checked against each other."""
    options = Options(
        levels=chosen["alpha"],
        scores=chosen["score"],
        scale=chosen["scale"],
        by_class=chosen["by_class"],
        smooth=chosen["smooth"],
        adapt=chosen.get("adapt", False),
        acceptance=chosen.get("acceptance"),
    )
    if options.adapt and options.acceptance is not None:
        raise ValueError("adapt=True compares p-values with a moving level, and acceptance= gives none")
    if options.adapt and options.scale == "all":
        raise ValueError("adapt=True cannot be used with scale='all', which looks ahead")
    if len(set(options.levels[0])) > 1 and not options.by_class:
        raise ValueError("alpha gives each class its own level, which needs by_class=True")
    if options.acceptance is None and (len(options.scores) > 1 or isinstance(options.scores[0], conjugate)):
        raise ValueError(
            "score: a list of scores or a conjugate needs conformal_predict_stream's acceptance="
        )
    return options
