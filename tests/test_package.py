"""The package as a whole: its layers, its imports, and running where nothing can be written."""

import ast
import graphlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import confsets
from docs import build_reference

ROOT = Path(confsets.__file__).parent
# Imports run only downwards; packages in one group do not import each other.
LAYERS = [
    "rbridge sklearn precompile",
    "migrations",
    "diagnostics",
    "regression series",
    "sets labels",
    "plots",
    "scores",
    "density",
    "geometry",
    "distributions",
    "conformal",
    "core",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "confsets" and len(name) > 1)


def test_imports_run_down_the_layers():
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        if part not in ("__init__", "rbridge"):
            upward = {
                name for name in imported_parts(path) if name != part and DEPTH.get(name, -1) <= DEPTH[part]
            }
            assert not upward, path


def test_no_modules_import_one_another_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path for path in ROOT.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    needs = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                needs[name] |= {each if each in paths else node.module for each in named} & paths.keys()
    assert "confsets.conformal.rank" in list(graphlib.TopologicalSorter(needs).static_order())


def run(code, cwd, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_default_path_imports_nothing_heavy():
    code = """import sys, confsets as cs
rows = [[i % 7, i % 11] for i in range(60)]
repr(cs.kde_prediction_set(rows)), repr(cs.conjugate_predict_stream(rows, [0, 1] * 30))
print({"scipy.stats", "statsmodels", "sklearn", "matplotlib", "joblib", "rpy2"} & set(sys.modules))"""
    assert run(code, ROOT.parent).strip() == "set()"


def test_it_runs_with_nowhere_to_cache(tmp_path):
    # Files where the folders would go stop even root from writing.
    shutil.copytree(ROOT, tmp_path / "confsets", ignore=shutil.ignore_patterns("__pycache__"))
    for package in (tmp_path / "confsets").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    code = "import confsets as cs; "
    code += "print(cs.conformal_pvalues([1, 2, 3], [9], score='mean').p_value[0], cs.__file__)"
    assert run(code, tmp_path, **nowhere).split() == ["0.25", str(tmp_path / "confsets" / "__init__.py")]
    assert not list(tmp_path.rglob("*.nbi"))


def test_it_gives_the_same_answers_with_the_compiler_off():
    code = """import confsets as cs
rows = cs.distributions.ring.rvs(40, 0)
print(cs.conformal_pvalues(rows[:30], rows[30:], score=cs.scores.kde(0.5)).p_value.tolist())
for score in ("knn", cs.scores.forest(trees=2)):
    print(cs.classify(rows, [0, 1] * 20, rows[:3] / 2, score=score).pvalues.sum().tolist())"""
    assert run(code, ROOT.parent, NUMBA_DISABLE_JIT="1") == run(code, ROOT.parent)


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
    declared = {
        re.match(r"[\w-]+", line)[0]
        for line in project["dependencies"] + project["optional-dependencies"]["r"]
    }
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py"))
    imported = set(
        re.findall(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", sources, re.MULTILINE)
    )
    # pyarrow is imported only for columns that it made.
    others = {"".join(names) for names in imported} - sys.stdlib_module_names - {"confsets", "pyarrow"}
    assert {"scikit-learn" if name == "sklearn" else name for name in others} == declared
    assert (ROOT / "py.typed").exists()


def test_a_thread_may_outlive_the_main_script():
    code = """import threading, confsets as cs
from confsets.core.threads import map_blocks
def late():
    threading.main_thread().join()
    print(len(map_blocks(max, 5, cost=1e8)), cs.conformal_pvalues([1, 2, 3], [9], score="mean").p_value[0])
    methods = {"mean": lambda rows: cs.prediction_set(rows, score="mean")}
    print(len(cs.coverage_study(methods, cs.distributions.bimodal, n=30, repeats=2).draws))
threading.Thread(target=late).start()"""
    assert run(code, ROOT.parent).split() == ["5", "0.25", "2"]


def test_the_reference_is_up_to_date():
    assert build_reference.PATH.read_text(encoding="utf-8") == build_reference.reference()
