import pickle
import subprocess
import sys

import pytest

import confsets as cs
from confsets.rbridge.messages import for_r
from confsets.rbridge.values import RFunction
from tests.rbridge.hosts import ROOT


def test_the_package_imports_and_runs_with_no_r():
    code = (
        "import sys; sys.modules['rpy2'] = None; import confsets as cs, confsets.rbridge; "
        "print(cs.conformal_pvalues(range(1, 10), [8], score='precomputed').p_value[0])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "0.3\n", done.stderr


def test_an_r_function_opened_in_python_says_where_it_works():
    with pytest.raises(ValueError, match="answers only in R"):
        cs.prediction_set(range(20), score=pickle.loads(pickle.dumps(RFunction("key"))))


def test_examples_in_messages_are_r_code():
    message = "as {'kde': cs.kde_prediction_set} does, such as Ridge() or cs.distributions.ring"
    expected = 'as list(kde = kde_prediction_set) does, such as sklearn_model("Ridge") or distribution_ring()'
    assert for_r(message) == expected


def test_messages_are_respelt_but_the_users_own_text_is_not():
    message = "the data's column 'None' must be True or None; pass scores.knn() or a result's .state"
    assert (
        for_r(message)
        == "the data's column 'None' must be TRUE or NULL; pass score_knn() or a result's $state"
    )


def test_numpy_scalars_and_shapes_are_spelt_as_numbers():
    message = "holds np.float64(2.0), not np.float64(0.05); gave shape (120,) for 27 rows"
    assert for_r(message) == "holds 2, not 0.05; gave 120 values for 27 rows"


def test_lists_are_spelt_as_vectors():
    message = "column 'size [cm]' (of ['a [1]', None]) lies in [0, 1), not array([1., 2.]) or []"
    assert for_r(message) == "column 'size [cm]' (of c('a [1]', NULL)) lies in [0, 1), not c(1., 2.) or c()"


def test_a_missing_rpy2_is_named(tmp_path):
    (tmp_path / "script.R").touch()
    code = "import runpy, sys; sys.modules['rpy2'] = None; "
    code += "runpy.run_module('confsets.rbridge', run_name='__main__')"
    command = [sys.executable, "-c", code, tmp_path / "script.R"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stderr.startswith("running R inside Python needs the package rpy2") and done.returncode == 1
