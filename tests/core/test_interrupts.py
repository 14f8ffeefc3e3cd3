"""Ctrl-C reaches the caller, whatever is at work."""

import _thread
import gc
import time

import numba
import numpy as np
import pytest
from numba.core import event

import confsets as cs
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.scores.labels.auto import kernel_choice


@pytest.fixture(autouse=True)
def _no_other_garbage():
    """Python drops a Ctrl-C that lands in any finaliser, such as those of what earlier tests left behind."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def uncompiled_kernel():
    namespace = {"__name__": __name__}
    exec("def doubled(x): return 2 * x", namespace)  # with no file, it is never found in a cache
    return kernel()(namespace["doubled"])


def press_ctrl_c():
    time.sleep(0.3)  # by then the caller is waiting
    _thread.interrupt_main()


class PressesCtrlC:
    def __del__(self):  # as in the compiler's own finalisers, an exception here is dropped
        press_ctrl_c()
        for _ in range(1000):
            pass


def test_while_compiling():
    class Listener(event.Listener):
        def on_start(self, _):
            PressesCtrlC()

        def on_end(self, _):
            pass

    doubled = uncompiled_kernel()
    with event.install_listener("numba:compile", Listener()), pytest.raises(KeyboardInterrupt):
        doubled(1.0)
    assert doubled(2.0) == 4


def test_between_blocks():
    done = []

    def work(start, stop):
        if start == 0:
            press_ctrl_c()
        time.sleep(0.01)
        done.append(start)

    with pytest.raises(KeyboardInterrupt):
        map_blocks(work, 500, cost=1e8)
    assert len(done) < 500


def test_a_kernel_compiles_within_another_compilation():
    doubled = uncompiled_kernel()
    assert numba.njit(lambda x: doubled(x) + 1)(1.0) == 3


def test_between_rounds_of_boosting(monkeypatch):
    from sklearn.ensemble._hist_gradient_boosting.grower import TreeGrower

    X = np.random.default_rng(0).normal(size=(1000, 3))
    rounds = []
    grow = TreeGrower.grow

    def interrupted(grower):
        rounds.append(grower)
        if len(rounds) == 1:
            press_ctrl_c()
        grow(grower)

    monkeypatch.setattr(TreeGrower, "grow", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cs.regression_set(X, np.sign(X[:, 0] * X[:, 1]) + X[:, 2] / 9)
    assert len(rounds) <= 30


def test_while_the_default_label_score_tunes(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] > 0
    state, calls, error = cs.learn(X[:100], y[:100]), [], kernel_choice._error

    def interrupted(*sample):
        calls.append(sample)
        if calls[0] is sample:
            press_ctrl_c()
        return error(*sample)

    with monkeypatch.context() as patch:
        patch.setattr(kernel_choice, "_error", interrupted)
        with pytest.raises(KeyboardInterrupt):
            cs.conjugate_predict_stream(X[100:], y[100:], state=state)
    assert len(calls) == 1
    # The state keeps nothing of the half-done tuning.
    resumed = cs.conjugate_predict_stream(X[100:], y[100:], state=state)
    np.testing.assert_array_equal(resumed.pvalues, cs.conjugate_predict_stream(X, y).pvalues[100:])
