# Finding Python, under either host.

# Raised with any change to the messages; confsets/rbridge/server.py holds the same number.
protocol <- 4L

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

oldest_python <- "3.11"

built_without_python <- paste(
  "This copy of confsets was built without its Python code, as a bare R CMD build does.",
  "Make the tarball with pkgbuild::build(\"r-bridge\") in a clone, and install that."
)

newer_python_advice <- "Install a newer one, as reticulate::install_python() does, and run install_confsets()."

# `version_text` is such as "Python 3.12.1". Any `advice` ends the error's message.
check_version <- function(version_text, python, advice = NULL) {
  version <- regmatches(version_text, regexpr("[0-9]+[.][0-9]+", version_text))
  if (!isTRUE(numeric_version(version) >= oldest_python)) {
    cannot_connect(
      "confsets needs Python ", oldest_python, " or later, but ", python, " is Python ", version, ". ",
      newer_python_advice, advice
    )
  }
}

reticulate_host <- function() {
  if (startsWith(commandArgs()[[1]], "rpy2")) {
    cannot_connect("This R runs inside Python. Call confsets.rbridge.expose() there first.")
  }
  answer <- without_new_seed(import_server()$answer)
  function(message) without_new_seed(answer(message))
}

# reticulate's compiled code makes a .Random.seed if there is none, which future takes for a draw.
without_new_seed <- function(code) {
  has_seed <- function() exists(".Random.seed", globalenv(), inherits = FALSE)
  if (!has_seed()) on.exit(if (has_seed()) rm(".Random.seed", envir = globalenv()))
  code
}

import_server <- function() {
  config <- start_python()
  chosen_by <- config$forced %||% "the environment r-reticulate"
  advice <- paste0(
    "\nreticulate chose that Python (", chosen_by, "); ?install_confsets gives its order. To use the one that ",
    "install_confsets() makes, restart R and begin with:\n  reticulate::use_virtualenv(\"r-confsets\")",
    if (chosen_by == "RETICULATE_PYTHON") "\nafter unsetting RETICULATE_PYTHON."
  )
  check_version(as.character(config$version), config$python, advice)
  # Last on the path, so that a Python that has confsets installed uses its own, and what that has compiled.
  if (nzchar(carried_python())) reticulate::import("sys", convert = FALSE)$path$append(carried_python())
  server <- tryCatch(reticulate::import("confsets.rbridge.server"), error = function(error) {
    reason <- sub("\n.*Run.*py_last_error.*", "", conditionMessage(error))
    remedy <- if (nzchar(carried_python())) "Run install_confsets() once." else built_without_python
    cannot_connect(config$python, " lacks what confsets needs:\n  ", reason, "\n", remedy, advice)
  })
  if (!identical(server$PROTOCOL, protocol)) {
    cannot_connect(config$python, " has another version of confsets. Uninstall it, or run install_confsets().", advice)
  }
  server$connect(answer_python, r_library())
  server
}

start_python <- function() {
  # Or reticulate would download a Python of its own, without the libraries.
  if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) withr::local_envvar(RETICULATE_USE_MANAGED_VENV = "no")
  if (!reticulate::py_available() && reticulate::virtualenv_exists("r-confsets")) {
    reticulate::use_virtualenv("r-confsets", required = FALSE)
  }
  # Its search warns of Poetry in any folder with a pyproject.toml, such as a clone.
  tryCatch(suppressWarnings(reticulate::py_config()), error = function(error) {
    cannot_connect("R could not start Python:\n  ", conditionMessage(error), "\nRun install_confsets(), and restart R.")
  })
}

cannot_connect <- function(...) fail(paste0(...), class = "confsets_connection_error")
