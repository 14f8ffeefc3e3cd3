import re
import sys
import sysconfig

import pytest

from tests.rbridge.hosts import ROOT, run

pytestmark = pytest.mark.r
PACKAGE = ROOT / "r-bridge"
NO_NETWORK = {"_R_CHECK_CRAN_INCOMING_": "false", "_R_CHECK_SYSTEM_CLOCK_": "false"}
HIDE_PYARROW = "open(__file__ + '.tried', 'a').close()\nraise ImportError\n"


def test_r_cmd_check_is_clean_with_examples_and_testthat_under_reticulate(tmp_path, r_environment, tarball):
    # An empty repository, or the check would look for cycles of dependencies on CRAN.
    (tmp_path / "src" / "contrib").mkdir(parents=True)
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    (tmp_path / "profile.R").write_text('options(repos = c(CRAN = Sys.getenv("EMPTY_REPOSITORY")))\n')
    offline = {"R_PROFILE_USER": str(tmp_path / "profile.R"), "EMPTY_REPOSITORY": tmp_path.as_uri()}
    environment = r_environment | offline | NO_NETWORK | {"_R_CHECK_TESTS_NLINES_": "0"}
    log = run(
        ["R", "CMD", "check", "--as-cran", "--no-manual", "--no-vignettes", tarball], environment, tmp_path
    ).stdout
    assert "Status: OK" in log, log
    # Building ran the vignette, so the check need not.
    assert (tmp_path / "confsets.Rcheck/confsets/doc/confsets.html").read_text().count("<img") >= 4
    tests = (tmp_path / "confsets.Rcheck" / "tests" / "testthat.Rout").read_text()
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS \d{3}", tests), tests


def test_testthat_passes_under_rpy2_and_without_pyarrow(hosts):
    (hosts.folder / "pyarrow.py").write_text(HIDE_PYARROW)
    code = """
        results <- testthat::test_dir(
          commandArgs(TRUE), package = "confsets", load_package = "installed", reporter = "check",
          stop_on_warning = TRUE
        )
        stopifnot(!isNamespaceLoaded("reticulate"))
    """
    output = hosts.r("rpy2", code, PACKAGE / "tests" / "testthat").stdout
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS \d{3}", output), output
    assert (hosts.folder / "pyarrow.py.tried").exists()


def test_lintr_is_clean(hosts):
    code = "lints <- lintr::lint_package(commandArgs(TRUE)); print(lints); cat(length(lints), 'lints')"
    output = hosts.r("reticulate", code, PACKAGE).stdout
    assert output.splitlines()[-1] == "0 lints", output


USE_INSTALLED = """
cat(confsets::conformal_pvalues(1:9, 8, "precomputed")$p_value, reticulate::py_config()$python, "")
cat(reticulate::import("confsets")$`__file__`)
"""


def test_the_tarball_installs_and_makes_its_python_outside_the_checkout(tmp_path, r_environment, tarball):
    library, work = tmp_path / "library", tmp_path / "work"
    library.mkdir(), work.mkdir()
    bare = {name: value for name, value in r_environment.items() if not re.search("PYTHON|VIRTUAL_ENV", name)}
    bare |= {"R_LIBS": str(library), "WORKON_HOME": str(tmp_path / "environments"), "PIP_NO_INDEX": "1"}
    # This environment's libraries stand in for pip's downloads. An editable confsets is not among them.
    stocked = bare | {"PYTHONPATH": sysconfig.get_path("purelib")}
    run(["R", "CMD", "INSTALL", "--no-docs", "--no-byte-compile", "-l", library, tarball], bare, work)
    assert not list(library.rglob("__pycache__"))

    # Compiling takes minutes, so this copy only says that it was run.
    (library / "confsets/python/confsets/precompile.py").write_text("print('precompiled')\n")
    made = run(
        ["Rscript", "-e", "confsets::install_confsets(python = commandArgs(TRUE))", sys.executable],
        stocked,
        work,
    )
    assert made.stdout.endswith("precompiled\n")
    assert "Installing Python libraries" in made.stderr and "already satisfied: numba" in made.stdout
    (work / "use.R").write_text(USE_INSTALLED)
    p, python, package = run(["Rscript", "use.R"], stocked, work).stdout.split()
    assert p == "0.3" and "environments/r-confsets" in python and package.startswith(str(library))

    run([sys.executable, "-m", "venv", "--without-pip", ".venv"], bare, work)
    error = run(["Rscript", "use.R"], bare, work, status=1).stderr
    assert re.search(r"\.venv/bin/python lacks what confsets needs:\s+.*No module named", error), error
    assert "in the current working directory" in error and 'use_virtualenv("r-confsets")' in error
    assert "py_last_error" not in error and "Traceback" not in error


def test_an_old_python_is_refused_by_its_version(hosts):
    (old := hosts.folder / "python").write_text("#!/bin/sh\necho Python 3.9.18\n")
    old.chmod(0o755)
    error = hosts.r("reticulate", "install_confsets('./new', './python')", status=1).stderr
    assert "needs Python 3.11 or later, but ./python is Python 3.9" in error
