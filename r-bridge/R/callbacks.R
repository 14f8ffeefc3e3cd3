# Python's one way back into R. Nothing may jump out of it, across Python's frames, so conditions are kept
# and call_python() signals them afterwards.
answer_python <- function(request) {
  frame <- session$frame
  from_python <- is.null(frame)
  if (from_python) {
    frame <- new_frame()
    frame$functions <- session$pinned
    on.exit(session$pinned <- frame$functions)
  }
  keep <- function(condition) {
    if (!from_python) {
      frame$conditions[[paste(class(condition)[[1]], conditionMessage(condition))]] <- condition
      tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
    }
  }
  failed <- function(condition) {
    frame$failure <- condition
    list(0L, enc2utf8(toString(conditionMessage(condition))), as.integer(!from_python))
  }
  succeed <- function() list(1L, serve_python(unserialize(request), frame), 0L)
  as_bytes(tryCatch(
    withCallingHandlers(allowInterrupts(succeed()), warning = keep, message = keep),
    error = failed, interrupt = failed
  ))
}

serve_python <- function(request, frame) {
  find <- function(key) {
    f <- frame$functions[[key]]
    if (is.null(f)) fail("this result has lost its R function; save such a result with saveRDS", frame)
    f
  }
  value <- switch(request[[1]],
    seed = sample.int(.Machine$integer.max, 1) * 2^20 + sample.int(2^20, 1),
    identical = identical(find(request[[2]]), find(request[[3]])),
    call = call_function(find(request[[2]]), lapply(request[[3]], from_wire, frame)),
    each = call_on_each(find(request[[2]]), from_wire(request[[3]], frame))
  )
  node <- to_wire(value, frame)
  if (is.function(value)) frame$returned[[node[[2]]]] <- value
  node
}

# Not do.call(), which would put the data in the text of each error.
call_function <- function(your_function, arguments) {
  value <- if (length(arguments) == 1) your_function(arguments[[1]]) else your_function(arguments[[1]], arguments[[2]])
  if (is.atomic(value)) unname(value) else value
}

# `samples` is a stack of matrices.
call_on_each <- function(your_function, samples) {
  size <- dim(samples)[1:2]
  lapply(seq_len(dim(samples)[[3]]), function(at) call_function(your_function, list(`dim<-`(samples[, , at], size))))
}
