# Finding Python, under either host.

# Raised with any change to the messages; confsets/rbridge/server.py holds the same number.
protocol <- 3L

# The host, the results that Python has open, and what R's functions have signalled during the current call.
session <- new.env(parent = emptyenv())

# A host is one function, from a request's bytes to the answer's.
use_host <- function(host) {
  session$host <- host
  invisible()
}

python_host <- function() {
  if (is.null(session$host)) use_host(reticulate_host())
  session$host
}

# R's shared library, or "" if R was built without one.
r_library <- function() {
  candidates <- c(file.path(R.home("lib"), c("libR.so", "libR.dylib")), file.path(R.home("bin"), "R.dll"))
  c(candidates[file.exists(candidates)], "")[[1]]
}

reticulate_host <- function() {
  if (startsWith(commandArgs()[[1]], "rpy2")) {
    cannot_connect("This R runs inside Python. Call confsets.rbridge.expose() there first.")
  }
  # Or reticulate would download a Python of its own, which could not have confsets.
  if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
    Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
    on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
  }
  # Its search for Python warns of Poetry in any folder with a pyproject.toml, such as a clone.
  server <- tryCatch(suppressWarnings(reticulate::import("confsets.rbridge.server")), error = function(error) {
    python <- if (reticulate::py_available()) reticulate::py_config()$python else "Python"
    cannot_connect(
      "R could not load the Python package confsets from ", python, ":\n  ",
      sub("\n.*Run.*py_last_error.*", "", conditionMessage(error)), "\n",
      "In your clone of confsets, run:  python -m pip install .\n",
      "Then restart R and name that Python before the first call:\n",
      "  Sys.setenv(RETICULATE_PYTHON = \"/path/to/python\")"
    )
  })
  if (!identical(server$PROTOCOL, protocol)) {
    cannot_connect("The R and Python packages confsets do not match. Install both from the same clone.")
  }
  server$connect(answer_python, r_library())
  server$answer
}

cannot_connect <- function(...) {
  stop(errorCondition(paste0(...), class = c("confsets_connection_error", "confsets_error")))
}

# The R halves of to_r(), from_r() and the script runner in confsets/rbridge/rpy2_host.py.
from_tray <- function() call_python("server.take")

to_tray <- function(value) call_python("server.put", list(sent = value))

run_script <- function(path) {
  options(warn = 1)
  halt <- function(condition) {
    cat(as.character(condition), "Execution halted\n", sep = "", file = stderr())
    1L
  }
  tryCatch(
    {
      source(path, print.eval = TRUE, encoding = "UTF-8")
      0L
    },
    error = halt,
    interrupt = function(condition) 130L
  )
}
