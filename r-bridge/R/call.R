# Calls to Python.

# The one way to Python. With a `target`, `name` is one of its methods. Conditions are signalled from `call`.
call_python <- function(name, arguments = list(), target = NULL, call = NULL) {
  if (is.null(names(arguments))) names(arguments) <- character(length(arguments))
  design <- design_among(c(list(target), arguments))
  if (!is.null(design)) arguments <- apply_design(design, arguments, call)
  nodes <- lapply(unname(arguments), to_wire, call)
  argument_names <- as.list(enc2utf8(as.character(names(arguments))))
  # What R's functions signal during this call.
  signalled <- list2env(list(call = call, conditions = list()), parent = emptyenv())
  answer <- exchange(list(to_wire(target, call), name, argument_names, nodes), signalled)

  value <- if (answer$status == "value") from_wire(answer$content)
  rm(list = intersect(answer$finished_with, names(lent)), envir = lent)
  lapply(signalled$conditions, resignal)
  for (warning in answer$warnings) caution(warning[[1]], call, cells_from_wire(warning[[2]]))
  switch(answer$status,
    value = if (inherits(value, keeps_design)) with_design(value, design) else value,
    error = fail(answer$content[[1]], call, cells_from_wire(answer$content[[2]])),
    stopped = lapply(signalled$failure, resignal),
    interrupt = interrupt()
  )
}

# Sends a request to `answer` in confsets/rbridge/server.py. The `status` is "value", "error", "stopped" (an R function
# failed) or "interrupt". `finished_with` holds the keys of the R functions that Python no longer needs.
exchange <- function(request, signalled) {
  force(request)
  host <- python_host()
  outer <- session$signalled
  on.exit(session$signalled <- outer)
  session$signalled <- signalled
  message <- as_bytes(c(list(close_stale_results()), request))
  # Python lets interrupts in again for as long as it can catch them.
  answer <- unserialize(suspendInterrupts(host(message)))
  outcome <- answer[[1]]
  list(
    status = outcome[[1]],
    content = if (length(outcome) > 1) outcome[[2]],
    warnings = answer[[2]],
    finished_with = as.character(unlist(answer[[3]]))
  )
}
