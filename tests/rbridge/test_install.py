"""Each way of installing, from a clone with no symbolic links, carries the Python code."""

import sysconfig
import venv

import pytest

from tests.rbridge.hosts import run, with_library

pytestmark = pytest.mark.r

QUICKLY = 'upgrade = "never", repos = NULL, INSTALL_opts = c("--no-help", "--no-byte-compile")'
INSTALLS = {
    "readme": f'remotes::install_local("r-bridge", build_vignettes = TRUE, {QUICKLY})',
    "git_url": f'remotes::install_git(commandArgs(TRUE), subdir = "r-bridge", {QUICKLY})',
    "folder": f'install.packages("r-bridge", type = "source", {QUICKLY})',
}
USE = """
cat(confsets::conformal_pvalues(1:9, 8, "precomputed")$p_value, reticulate::import("confsets")$`__file__`, "")
cat(nrow(vignette(package = "confsets")$results))
"""


def python_files(folder):
    modules = [path.relative_to(folder) for path in (folder / "confsets").rglob("*.py")]
    return {str(path): (folder / path).read_bytes() for path in [*modules, "pyproject.toml"]}


def test_git_holds_no_link_and_one_copy_of_the_python_code(repository, r_environment):
    listing = run(["git", "ls-files", "--stage"], r_environment, repository).stdout.splitlines()
    assert len(listing) > 200
    assert [line for line in listing if line.startswith("120000") or "inst/python" in line] == []


@pytest.mark.parametrize("way", INSTALLS)
def test_the_installed_package_answers_with_its_own_python_code(
    way, tmp_path, clone, repository, r_environment
):
    library = tmp_path / "library"
    library.mkdir()
    # A Python with no libraries, as before install_confsets().
    environment = with_library(r_environment, library) | {"PYTHONPATH": ""}
    environment["RETICULATE_PYTHON"] = str(tmp_path / "python" / "bin" / "python")
    venv.create(tmp_path / "python", symlinks=True)
    run(["Rscript", "-e", INSTALLS[way], repository.as_uri()], environment, clone)
    assert python_files(library / "confsets" / "python") == python_files(clone)
    assert run(["git", "status", "--short", "--ignored"], environment, clone).stdout == ""
    if way == "readme":
        (tmp_path / "use.R").write_text(USE)
        environment["PYTHONPATH"] = sysconfig.get_path("purelib")
        p_value, package, vignettes = run(["Rscript", "use.R"], environment, tmp_path).stdout.split()
        assert (p_value, vignettes) == ("0.3", "1") and package.startswith(str(library))
