# The R halves of to_r(), from_r() and the script runner in confsets/rbridge/rpy2_host.py.

from_tray <- function() {
  value <- call_python("tray.take")
  if (inherits(value, "confsets_object") && !is.null(.subset2(value, "functions"))) {
    assign("functions", session$pinned, envir = value)
  }
  value
}

# R cannot know when Python has finished with a function, so it keeps it.
to_tray <- function(value) {
  frame <- new_frame(whole = TRUE)
  node <- to_wire(value, frame)
  session$pinned[names(frame$functions)] <- frame$functions
  outcome <- exchange(list(NULL, "tray.put", list("sent"), list(node)), frame)[[1]]
  if (outcome[[1]] != "value") fail(outcome[[2]][[1]], frame)
}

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
