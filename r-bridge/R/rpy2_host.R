# The R halves of to_r(), from_r() and the script runner in confsets/rbridge/rpy2_host.py.

from_tray <- function() call_python("server.take")

to_tray <- function(value) call_python("server.put", list(sent = value))

# Returns the exit status that Rscript would give.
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
