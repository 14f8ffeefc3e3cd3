"""Whatever is public in Python is public in R, with the same arguments and defaults."""

import inspect
import re

import pytest

import confsets as cs
from confsets.labels.settings import Default
from confsets.rbridge import fields, server, values
from tests.core.saved.write import results
from tests.rbridge.hosts import ROOT

FORMALS = """
for (name in Filter(function(name) is.function(get(name)), getNamespaceExports("confsets"))) {
  defaults <- vapply(formals(get(name)), deparse1, "")
  writeLines(paste(c(name, paste0(names(defaults), "=", defaults, recycle0 = TRUE)), collapse = "\\t"))
}
"""
# R's plots are ggplots, which need no axes, and its geometries come from `sf::st_as_sfc`.
PYTHON_ONLY = {"ax", "geometry"}
# Where there is a response, `data` goes with a formula. `level` is R's usual way to give 1 - alpha.
R_ONLY = {"data=NULL", "level=NULL"}
# So that it does not mask dplyr's.
RENAMED = {"select": "conformal_select"}


def public_functions():
    for prefix, module in (("", cs), ("score_", cs.scores), ("distribution_", cs.distributions)):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and not (module is cs and inspect.isclass(value)):
                yield RENAMED.get(prefix + name, prefix + name), value


def as_r(default):
    value = default.value if isinstance(default, Default) else default
    if value is inspect.Parameter.empty:
        return ""
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    return f'"{value}"' if isinstance(value, str) else f"{value:g}"


def in_r_spelling(parameter):
    if parameter.kind is parameter.VAR_POSITIONAL:
        return "...="
    return "na.rm=FALSE" if parameter.name == "nan_policy" else f"{parameter.name}={as_r(parameter.default)}"


def r_text(folder):
    return "".join(
        path.read_text(encoding="utf-8") for path in sorted((ROOT / "r-bridge" / folder).iterdir())
    )


@pytest.mark.r
def test_every_function_has_the_same_arguments_and_defaults_in_r(hosts):
    lines = [line.split("\t") for line in hosts.r("reticulate", FORMALS).stdout.splitlines()]
    in_r = {
        name: [argument for argument in arguments if argument not in R_ONLY] for name, *arguments in lines
    }
    takes_formula = {name for name, *arguments in lines if re.match("[Xx]= y=", " ".join(arguments))}
    assert takes_formula <= {name for name, *arguments in lines if "data=NULL" in arguments}
    expected = {
        name: [
            in_r_spelling(parameter)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name not in PYTHON_ONLY
        ]
        for name, function in public_functions()
    }
    assert len(expected) > 35
    differing = [name for name in expected if in_r.get(name) != expected[name]]
    assert not differing, [f"{name}: R has {in_r.get(name)}, not {expected[name]}" for name in differing]


def test_every_field_of_a_result_is_in_the_r_help():
    help_pages = r_text("man")
    names = {
        name for result in results().values() if hasattr(result, "plot") for name in fields.names(result)
    }
    assert len(names) > 25
    assert {name for name in names if not re.search(rf"\\code{{{name}[}}(]", help_pages)} == set()


def test_every_documented_member_of_a_result_is_declared_for_r():
    for result in (result for result in results().values() if hasattr(result, "plot")):
        public = (name for name in dir(type(result)) if not name.startswith("_"))
        documented = {name for name in public if getattr(getattr(type(result), name), "__doc__", None)}
        assert documented - PYTHON_ONLY <= set(fields.names(result)) <= set(dir(result)), type(result)


def test_every_plot_option_is_an_argument_of_autoplot():
    source = r_text("R")
    for result in (result for result in results().values() if hasattr(result, "plot")):
        methods = (re.search(rf"autoplot\.{cls} <- [^{{]*", source) for cls in values.r_classes(type(result)))
        usage = next(method[0] for method in methods if method)
        for name in inspect.signature(result.plot).parameters.keys() - PYTHON_ONLY:
            assert f"{name} = " in usage, (result, name)
        for name in (name for name in dir(result) if name.startswith("plot_")):
            assert f'"{name.removeprefix("plot_")}"' in usage, (result, name)


def test_the_two_packages_have_one_protocol_and_version():
    assert f"protocol <- {server.PROTOCOL}L" in r_text("R")
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert cs.__version__ == version
    assert f"Version: {version}\n" in (ROOT / "r-bridge" / "DESCRIPTION").read_text()
