# Errors, warnings and interrupts.

fail <- function(message, call = NULL, class = NULL) {
  stop(errorCondition(message, class = union(class, "confsets_error"), call = call))
}

warn <- function(message, call = NULL, class = NULL) {
  warning(warningCondition(message, class = union(class, "confsets_warning"), call = call))
}

# The value of `code`, or NULL if it fails. For probing a user's model or formula, whose warnings would only confuse.
try_quietly <- function(code) tryCatch(suppressWarnings(code), error = function(error) NULL)

resignal <- function(condition) {
  if (inherits(condition, "error")) stop(condition)
  if (inherits(condition, "warning")) warning(condition) else message(condition)
}

# What R itself does on Ctrl-C.
interrupt <- function() {
  signalCondition(structure(list(message = "interrupted"), class = c("interrupt", "condition")))
  invokeRestart("abort")
}
