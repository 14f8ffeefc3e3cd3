"""Objects from scikit-learn and scipy, which R asks for by name."""

import inspect
from importlib import import_module
from typing import Any

import numpy as np

from confsets.rbridge.vectors import is_whole


def sklearn_model(name: Any, options: Any, doubles: Any) -> Any:
    """`doubles` says of each option whether R held it as a double."""
    from sklearn.utils import all_estimators

    models = dict(all_estimators(["classifier", "regressor"]))
    models |= {name: model for name, model in all_estimators() if hasattr(model, "score_samples")}
    if not isinstance(name, str) or name not in models:
        raise ValueError(
            f"name must be a scikit-learn classifier, regressor or outlier detector, not {name!r}"
        )
    given = _checked(options, name, *_parameters(models[name]))
    for (option, value), is_double in zip(list(given.items()), np.ravel(doubles), strict=True):
        given[option] = _accepted(models[name], option, _meanings(value) if is_double else [value])
    return models[name](**given)


def _meanings(value: Any) -> list[Any]:
    """R writes counts and shares alike, and scikit-learn tells them by type. Only 0 and 1 could be either."""
    if isinstance(value, np.ndarray) and is_whole(value):
        return [value.astype(int)]
    if type(value) is not int:
        return [value]
    return [float(value), value] if value in (0, 1) else [value, float(value)]


def _accepted(model: Any, option: str, meanings: list[Any]) -> Any:
    """The first of an option's possible meanings that the model allows."""
    from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

    # scikit-learn has no public way to check an option short of a fit.
    constraints = getattr(model, "_parameter_constraints", {})
    for value in meanings:
        try:
            validate_parameter_constraints(constraints, {option: value}, model.__name__)
            return value
        except InvalidParameterError as error:
            fault = str(error)
    raise ValueError(fault)


def scipy_distribution(family: Any, options: Any) -> Any:
    found: Any = getattr(import_module("scipy.stats"), str(family), None)
    if not (hasattr(found, "rvs") and hasattr(found, "logpdf")):
        raise ValueError(
            f"family must name a continuous distribution in scipy.stats, such as 'norm', not {family!r}"
        )
    if not hasattr(found, "shapes"):  # multivariate, and so checks its own values
        return found(**_checked(options, family, *_parameters(found)))
    shapes = (found.shapes or "").replace(",", " ").split()
    frozen = found(**_checked(options, family, [*shapes, "loc", "scale"], shapes))
    numbers = all(isinstance(value, int | float) for value in frozen.kwds.values())
    if not numbers or np.isnan(frozen.support()).any():
        given = ", ".join(f"{name} = {value!r}" for name, value in frozen.kwds.items())
        raise ValueError(f"{family} is not defined for {given}; each must be one number, within its range")
    return frozen


def _parameters(make: Any) -> tuple[list[str], list[str]]:
    """The names that it takes, and those that it needs."""
    parameters = inspect.signature(make).parameters
    taken = [name for name, parameter in parameters.items() if parameter.kind != parameter.VAR_KEYWORD]
    needed = [name for name in taken if parameters[name].default is inspect.Parameter.empty]
    return taken, needed


def _checked(options: Any, owner: str, taken: list[str], needed: list[str]) -> dict[str, Any]:
    """The options, if each has a name that `owner` takes and none that it needs is absent."""
    takes = f"{owner} takes {', '.join(taken)}"
    if options and not (isinstance(options, dict) and all(options)):
        raise ValueError(f"every option must have a name; {takes}")
    if unknown := [name for name in options if name not in taken]:
        raise ValueError(f"there is no option {unknown[0]!r}; {takes}")
    if absent := [name for name in needed if name not in options]:
        raise ValueError(f"the option {absent[0]!r} must be given; {takes}")
    return dict(options)
