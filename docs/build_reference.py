"""Write docs/reference.md from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import confsets as cs
from confsets import sklearn

PATH = Path(__file__).with_name("reference.md")
_LISTS = ("Parameters", "Attributes")


def signature(thing: Any) -> str:
    bare = inspect.signature(thing)
    parameters = [p.replace(annotation=p.empty) for p in bare.parameters.values() if p.name != "self"]
    return str(bare.replace(parameters=parameters, return_annotation=bare.empty))


def markdown(thing: Any) -> Iterator[str]:
    """A numpydoc string's sections as paragraphs and lists. The examples stay with `help`."""
    text, *rest = re.split(r"\n\n(\w[\w ]*)\n-+\n", (inspect.getdoc(thing) or "").replace("``", "`"))
    yield text
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title in _LISTS:
            entries = re.findall(r"^(\S.*?)(?: : (.*))?\n((?: +.*\n?)+)", body, flags=re.MULTILINE)
            yield "\n".join(
                f"- `{name}`{kind and f' ({kind})'}: {' '.join(says.split())}" for name, kind, says in entries
            )
        elif title == "Returns":
            yield "Returns: " + " ".join(re.sub(r"\n +", ". ", body, count=1).split())
        elif title != "Examples":
            yield body


def members(cls: type) -> Iterator[str]:
    for name, member in inspect.getmembers_static(cls):
        is_property = isinstance(member, property | cached_property)
        if (
            not name.startswith("_")
            and (is_property or inspect.isfunction(member))
            and inspect.getdoc(member)
        ):
            yield f"**`.{name}{'' if is_property else signature(member)}`** " + "\n\n".join(markdown(member))


def reference() -> str:
    public = {name: getattr(cs, name) for name in cs.__all__}
    parts = ["# Reference", "Built from the docstrings. `help(cs.name)` adds examples.", "## Functions"]
    for name, function in public.items():
        if inspect.isfunction(function):
            parts += [f"### `{name}`", f"`cs.{name}{signature(function)}`", *markdown(function)]
    parts.append("## Scores")
    for name in cs.scores.__all__:
        score = getattr(cs.scores, name)
        parts += [f"### `scores.{name}`", f"`cs.scores.{name}{signature(score)}`", *markdown(score)]
    parts.append("## Results and warnings")
    for name, cls in public.items():
        if inspect.isclass(cls):
            parts += [f"### `{name}`", *markdown(cls), *members(cls)]
    parts.append("## scikit-learn estimators")
    for name in sklearn.__all__:
        model = getattr(sklearn, name)
        parts += [f"### `{name}`", f"`confsets.sklearn.{name}{signature(model)}`", *markdown(model)]
        parts += [text for text in members(model) if text[4:].partition("(")[0] in vars(model)]
    parts += ["## Distributions", "The test distributions are listed in [diagnostics](diagnostics.md)."]
    mixture = cs.distributions.gaussian_mixture
    parts += [f"`cs.distributions.gaussian_mixture{signature(mixture)}`", *markdown(mixture)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
