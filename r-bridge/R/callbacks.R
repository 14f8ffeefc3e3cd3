# Python's calls back to R's functions.

# The R functions that Python holds, by key, until it says that it has finished with them.
lent <- new.env(parent = emptyenv())

# A new key is unique in forked processes too, and takes no draw from R's generator.
lend_function <- function(f, key = basename(tempfile(""))) {
  # R marks a function that has been called, which would change a result's hash. Setting an attribute makes a copy.
  if (rlang::is_closure(f)) attr(f, "is_lent") <- NULL
  lent[[key]] <- f
  key
}

# Python's one way back into R. Nothing may jump out of it, across Python's frames, so conditions are kept
# and call_python() signals them afterwards. Under rpy2, Python may also call with no R function waiting.
# The answer is a status ("value", "error" or "interrupt"), the value or the message, and whether R has kept the error.
answer_python <- function(request) {
  signalled <- session$signalled
  is_waiting <- !is.null(signalled)
  conditions <- list()
  keep <- function(condition) {
    if (is_waiting) {
      conditions[[paste(class(condition)[[1]], conditionMessage(condition))]] <<- condition
      tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
    }
  }
  succeed <- function() {
    value <- serve_python(unserialize(request), signalled$call)
    if (is_waiting) signalled$conditions[names(conditions)] <- conditions
    list("value", value, 0L)
  }
  # Python may only have been trying something out, so these are signalled only if it gives up.
  failed <- function(condition) {
    if (is_waiting) signalled$failure <- c(conditions, list(condition))
    status <- if (inherits(condition, "error")) "error" else "interrupt"
    list(status, enc2utf8(toString(conditionMessage(condition))), as.integer(is_waiting))
  }
  as_bytes(tryCatch(
    withCallingHandlers(allowInterrupts(succeed()), warning = keep, message = keep),
    error = failed, interrupt = failed
  ))
}

serve_python <- function(request, call) {
  lent_function <- function(key) {
    lent[[key]] %||% fail("this result has lost its R function; save such a result with saveRDS", call)
  }
  value <- switch(request[[1]],
    # 51 random bits, which a double holds exactly.
    seed = sample.int(.Machine$integer.max, 1) * 2^20 + sample.int(2^20, 1),
    set_seed = set.seed(request[[2]], "Mersenne-Twister", "Inversion", "Rejection"),
    identical = is_same_function(lent_function(request[[2]]), lent_function(request[[3]])),
    name = attr(lent[[request[[2]]]], "model_name") %||% "R function",
    call = call_function(lent_function(request[[2]]), lapply(request[[3]], from_wire)),
    each = call_on_each(lent_function(request[[2]]), from_wire(request[[3]]))
  )
  to_wire(value, call)
}

# Not do.call(), which would put the data in the text of each error.
call_function <- function(your_function, arguments) {
  value <- if (length(arguments) == 1) your_function(arguments[[1]]) else your_function(arguments[[1]], arguments[[2]])
  # Python would match names to the rows' labels, and R's names are often accidents.
  if (is.matrix(value)) {
    rownames(value) <- NULL
  } else if (is.atomic(value)) {
    names(value) <- NULL
  }
  value
}

# `samples` is a stack of matrices, along its third dimension.
call_on_each <- function(your_function, samples) {
  size <- dim(samples)
  lapply(seq_len(size[[3]]), function(at) {
    call_function(your_function, list(matrix(samples[, , at], size[[1]], size[[2]])))
  })
}
