"""Draw the manual's figures from its own examples, and list them in the gallery.

An image `figures/NAME.png` is whatever the example before it drew last. Name pages to redraw only theirs.
"""

import doctest
import re
import sys
import warnings
from pathlib import Path

import matplotlib
from matplotlib import pyplot

DOCS = Path(__file__).parent
EXAMPLE = r"^```python\n(?P<example>.*?)^```$"
IMAGE = r"!\[(?P<caption>[^\]]*)\]\((?P<path>figures/[\w-]+\.png)\)"


def draw(page: Path) -> None:
    namespace: dict[str, object] = {}
    for part in re.finditer(f"{EXAMPLE}|{IMAGE}", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL):
        for example in doctest.DocTestParser().get_examples(part["example"] or ""):
            if example.exc_msg is None:
                exec(example.source, namespace)
        if part["path"]:
            if not pyplot.get_fignums():
                raise ValueError(f"{page.name}: no example draws {part['path']}")
            pyplot.savefig(DOCS / part["path"], dpi=110, bbox_inches="tight", metadata={"Software": None})
            pyplot.close("all")


def gallery() -> str:
    parts = ["# Gallery", "Each figure is drawn by an example in the guide that it links to."]
    for page in sorted(DOCS.glob("*.md")):
        text = page.read_text(encoding="utf-8")
        images = [] if page.stem == "gallery" else list(re.finditer(IMAGE, text))
        if images:
            title = text.partition("\n")[0].removeprefix("# ")
            parts.append(f"## [{title}]({page.name})")
            parts += [" ".join(image[0].split()) for image in images]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    (DOCS / "figures").mkdir(exist_ok=True)
    for page in [Path(name) for name in sys.argv[1:]] or sorted(DOCS.glob("*.md")):
        if page.stem != "gallery" and re.search(IMAGE, page.read_text(encoding="utf-8")):
            draw(page)
    (DOCS / "gallery.md").write_text(gallery(), encoding="utf-8")
