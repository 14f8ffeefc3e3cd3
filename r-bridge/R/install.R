# Making a Python environment that has the libraries.

#' Make a Python environment for confsets
#'
#' The statistics are done by Python code that this package carries. Call this once, to install the libraries
#' that the code needs (NumPy, numba and others, some 700 MB) into a virtual environment.
#'
#' @section Which Python is used:
#' reticulate chooses, at the first call in a session. It takes the first of these that exists:
#' 1. the one named by `RETICULATE_PYTHON` or `RETICULATE_PYTHON_ENV`, or by [reticulate::use_python()] or
#'    [reticulate::use_virtualenv()];
#' 2. an activated virtual environment;
#' 3. the project's: a Poetry or Pipenv environment, or a folder such as `.venv` in the working directory;
#' 4. the environment `r-confsets`, which this function makes;
#' 5. the one named by `RETICULATE_PYTHON_FALLBACK`, then the environment `r-reticulate`;
#' 6. `python3` on the `PATH`.
#'
#' [reticulate::py_config()] says which it took.
#'
#' @param envname The name or path of the virtual environment. One that exists is added to.
#' @param python The Python to make it from, 3.11 or later. By default the newest that reticulate finds.
#' @param compile Compile the Python code now, which takes some minutes? Otherwise the first call of each kind is slow.
#' @return The path of the environment's Python, invisibly.
#' @examples
#' \dontrun{
#' install_confsets()
#' }
#' @seealso `vignette("confsets")` for a first session.
#' @export
install_confsets <- function(envname = "r-confsets", python = NULL, compile = TRUE) {
  if (!nzchar(carried_python())) cannot_connect(built_without_python)
  if (!reticulate::virtualenv_exists(envname)) {
    python <- python %||% reticulate::virtualenv_starter(paste0(">=", oldest_python))
    if (is.null(python)) {
      cannot_connect("confsets needs Python ", oldest_python, " or later, and found none. ", newer_python_advice)
    }
    check_python(python)
    message("Making the Python environment ", envname, " ...")
    reticulate::virtualenv_create(envname, python, packages = FALSE)
  }
  python <- reticulate::virtualenv_python(envname)
  check_python(python)
  project <- RcppTOML::parseTOML(file.path(carried_python(), "pyproject.toml"), escape = FALSE)$project
  requirements <- withr::local_tempfile(lines = project$dependencies)
  message("Installing Python libraries, which takes a few minutes ...")
  if (system2(python, c("-m", "pip", "install", "--requirement", shQuote(requirements))) != 0) {
    cannot_connect("pip could not install the libraries; its reason is above.")
  }
  if (compile) compile_python(python)
  message("Done.", if (reticulate::py_available()) " Restart R, since it has already started a Python.")
  invisible(python)
}

compile_python <- function(python) {
  message("Compiling, which takes a few minutes more. Ctrl-C leaves the rest for the first calls ...")
  paths <- setdiff(c(Sys.getenv("PYTHONPATH"), carried_python()), "")
  withr::local_envvar(PYTHONPATH = paste(paths, collapse = .Platform$path.sep))
  # With -P, Python does not look in the working directory, which may be a clone.
  if (system2(python, c("-P", "-m", "confsets.precompile")) != 0) {
    warn("compiling stopped early, so the first calls will compile what they need")
  }
}

check_python <- function(python) {
  if (!nzchar(Sys.which(python))) cannot_connect("There is no Python at ", python, ".")
  check_version(system2(python, "--version", stdout = TRUE, stderr = TRUE)[[1]], python)
}
