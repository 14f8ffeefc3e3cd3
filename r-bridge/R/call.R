# Calls to Python.

# The one way to Python. With a `target`, `name` is one of its methods. Conditions are signalled from `call`.
call_python <- function(name, arguments = list(), target = NULL, call = NULL) {
  names(arguments) <- rlang::names2(arguments)
  design <- design_among(c(list(target), arguments))
  if (!is.null(design)) arguments <- apply_design(design, arguments, call)
  argument_values <- lapply(unname(arguments), to_wire, call)
  argument_names <- as.list(enc2utf8(rlang::names2(arguments)))
  request <- list(to_wire(target, call), name, argument_names, argument_values)

  # What R's functions signal during this call.
  signalled <- list2env(list(call = call, conditions = list()), parent = emptyenv())
  answer <- exchange(request, signalled)
  value <- if (answer$status == "value") from_wire(answer$content)
  rm(list = intersect(answer$finished_with, names(lent)), envir = lent)

  lapply(signalled$conditions, resignal)
  for (warning in answer$warnings) signal_from_python(warn, warning, call)
  switch(answer$status,
    value = with_inherited_design(value, design),
    error = signal_from_python(fail, answer$content, call),
    stopped = lapply(signalled$failure, resignal),
    interrupt = interrupt()
  )
}

# Python sends a warning or an error as its message and its classes. `signal` is warn() or fail().
signal_from_python <- function(signal, condition, call) {
  signal(message = condition[[1]], call = call, class = cells_from_wire(condition[[2]]))
}

# Sends a request to `answer` in confsets/rbridge/server.py. The `status` is "value", "error", "stopped" (an R function
# failed) or "interrupt". `finished_with` holds the keys of the R functions that Python no longer needs.
exchange <- function(request, signalled) {
  host <- python_host()
  # Calls nest, since Python may call an R function that calls Python.
  outer_signalled <- session$signalled
  on.exit(session$signalled <- outer_signalled)
  session$signalled <- signalled
  keys_to_close <- close_stale_results()
  request_bytes <- as_bytes(c(list(keys_to_close), request))
  # Python lets interrupts in again for as long as it can catch them.
  answer_bytes <- suspendInterrupts(host(request_bytes))
  answer <- unserialize(answer_bytes)
  outcome <- answer[[1]]
  list(
    status = outcome[[1]],
    content = if (length(outcome) > 1) outcome[[2]],
    warnings = answer[[2]],
    finished_with = as.character(unlist(answer[[3]]))
  )
}
