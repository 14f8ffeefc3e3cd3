"""Build the manual, the reference and the reports into a static site, in build/site."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "build" / "site-source"
PAGES = ("README.md", "CHANGELOG.md", "docs/**/*.md", "vignettes/*.md")
FIGURES = ("docs/**/*.png", "vignettes/*_files/**/*.png")


def with_dollars(markdown: str) -> str:
    """GitHub drops a formula's backslashes unless it is marked as code, which Quarto would show as code."""
    markdown = re.sub(r"```math\n\s*(.*?)\s*```", r"$$\1$$", markdown, flags=re.DOTALL)
    return re.sub(r"\$`([^`]+)`\$", r"$\1$", markdown)


def as_page(markdown: str) -> str:
    """Quarto takes a page's title from its metadata, and the front page's name is not README."""
    heading, _, body = with_dollars(markdown).partition("\n")
    title = heading.removeprefix("# ").replace("'", "''")
    return f"---\ntitle: '{title}'\n---\n" + re.sub(r"(\]\((?:\.\./)*)README\.md", r"\1index.md", body)


def with_raised_headings(markdown: str) -> str:
    """Quarto's search leads only to second-level headings, and the reference's entries are at the third."""
    return re.sub(r"^#(#+ )", r"\1", markdown, flags=re.MULTILINE)


def gather() -> None:
    """Quarto would run the reports again if it saw their sources, so it gets a copy of the pages alone."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs" / "site", SOURCE)
    for pattern in PAGES + FIGURES:
        for path in ROOT.glob(pattern):
            copy = SOURCE / ("index.md" if path.name == "README.md" else path.relative_to(ROOT))
            copy.parent.mkdir(parents=True, exist_ok=True)
            if pattern in PAGES:
                page = as_page(path.read_text(encoding="utf-8"))
                if path.name == "reference.md":
                    page = with_raised_headings(page)
                copy.write_text(page, encoding="utf-8")
            else:
                shutil.copy(path, copy)


if __name__ == "__main__":
    gather()
    subprocess.run(["quarto", "render", SOURCE, "--fail-if-warnings"], check=True)
    shutil.rmtree(ROOT / "build" / "site", ignore_errors=True)
    shutil.move(SOURCE / "_site", ROOT / "build" / "site")
    print("Built. To read it with search: python3 -m http.server --bind localhost --directory build/site")
