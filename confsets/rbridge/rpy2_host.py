"""The R package inside rpy2's R. rpy2 is imported on first use, since importing it starts R."""

import _thread
import signal
import sys
import threading
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from confsets.rbridge import channel, server

_INSTALL = """function(source) {
  if (isNamespaceLoaded("confsets")) return(asNamespace("confsets"))
  needed <- strsplit(read.dcf(file.path(source, "DESCRIPTION"), "Imports"), ",\\\\s*")[[1]]
  absent <- Filter(function(name) !nzchar(system.file(package = name)), sub(" .*", "", needed))
  absent <- setdiff(absent, c("litedown", "pkgbuild"))  # these only build the package
  if (length(absent)) stop("confsets needs R packages: run install.packages(", deparse(absent), ")")
  library <- tempfile("library")
  dir.create(library)
  utils::install.packages(source, library, repos = NULL, type = "source", quiet = TRUE,
                          INSTALL_opts = c("--no-byte-compile", "--no-test-load", "--no-inst"))
  .libPaths(c(library, .libPaths()))
  loadNamespace("confsets")
}"""


def r_source() -> Path:
    """The R package: beside this file in a wheel, and at the top of a clone."""
    here = Path(__file__).parent
    return here / "r-bridge" if (here / "r-bridge").is_dir() else here.parents[1] / "r-bridge"


def expose() -> None:
    """Attach the R package in rpy2's R, as `library(confsets)` does, with this Python behind it.

    The first call installs the package into R's temporary folder, which takes a few seconds. Afterwards
    `%%R` cells and `rpy2.robjects.r` have every function, method and help page.
    """
    _namespace()
    _rinterface().baseenv["library"]("confsets")


def to_r(value: Any) -> Any:
    """A frame, Series, array or result as an R object, to assign in R or to pass to an R function.

    Parameters
    ----------
    value : frame, Series, array, list, dict, result, state or score
        A frame becomes a `data.frame`, its index the row names and its categoricals factors. A result
        becomes what the R function of the same name returns, and is not copied.
    """
    fetch = _namespace()["from_tray"]
    server.put(value)
    return fetch()


def from_r(value: Any) -> Any:
    """An R object as Python's.

    Parameters
    ----------
    value : rpy2 object
        A data frame becomes a frame, a matrix an array, a vector a Series (a scalar at length one), and a
        result, state or score the Python object behind it. Every kind of NA becomes a missing value.
    """
    _namespace()["to_tray"](value)
    return server.take()


def run_script(path: str, arguments: list[str]) -> int:
    """Run an R script much as Rscript would, and return the exit status."""
    _require_rpy2()
    from rpy2.rinterface_lib import callbacks, embedded

    options: Any = ("rpy2", "--no-echo", "--no-save", "--no-restore", "--args", *arguments)
    embedded.set_initoptions(options)
    callbacks.consolewrite_warnerror = lambda s: print(s, end="", file=sys.stderr)
    expose()
    return int(_namespace()["run_script"](path)[0])


def _require_rpy2() -> None:
    if find_spec("rpy2") is None:
        raise ModuleNotFoundError(
            "running R inside Python needs the package rpy2; install it with: python -m pip install rpy2",
            name="rpy2",
        )


@cache
def _rinterface() -> Any:
    _require_rpy2()
    from rpy2 import rinterface

    rinterface.initr()
    return rinterface


@cache
def _namespace() -> Any:
    r = _rinterface()

    namespace = r.evalr(_INSTALL)(str(r_source()))
    answer_python = namespace["answer_python"]
    library = namespace["r_library"]()[0]
    server.connect(lambda request: np.asarray(answer_python(_raw(request))), library)
    namespace["use_host"](_host())
    _hear_ctrl_c()
    # Jupyter's kernel puts Python's own handler back before each cell.
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        shell.events.register("pre_execute", _hear_ctrl_c)
    return namespace


def _hear_ctrl_c() -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _on_ctrl_c)


@cache  # rpy2 frees what is behind the R function as soon as Python lets go of it
def _host() -> Any:
    return _rinterface().rternalize(lambda request: _raw(server.answer(np.asarray(request))))


def _on_ctrl_c(number: int, frame: FrameType | None) -> None:
    """Interrupt whichever language is at work. Between the two, rpy2 would print and drop an exception."""
    while frame and not server.is_serving(frame):
        if frame.f_globals.get("__name__", "").startswith("rpy2.rinterface"):
            # Unless R defers it, or is asking just now whether to stop, it could jump across these frames.
            if channel.ctrl_c_deferred[0] or frame.f_code.co_name == "_processevents":
                channel.ctrl_c_pending[0] = 1
            else:
                _thread.start_new_thread(_press_again, ())  # `threading` takes locks, unsafe in a handler
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def _press_again() -> None:
    """A moment later, when one language or the other will be at work."""
    time.sleep(0.002)
    _thread.interrupt_main()


def _raw(content: bytearray) -> Any:
    return _rinterface().ByteSexpVector.from_memoryview(memoryview(content))
