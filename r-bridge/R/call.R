# Call the Python function with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options.
forward <- function(name) {
  caller <- parent.frame()
  defaults <- formals(sys.function(sys.parent()))
  left_out <- vapply(names(defaults), function(name) eval(call("missing", as.name(name)), caller), NA)
  required <- vapply(defaults, is.name, NA)
  given <- names(defaults)[required | !left_out]
  arguments <- sapply(given, get, envir = caller, simplify = FALSE)
  call <- sys.call(sys.parent())
  # Rows that follow a state are matched to its columns, and any others are ignored.
  if (is.null(arguments[["state"]]) && length(given) && given[[1]] %in% c("data", "X", "x")) {
    check_export(arguments[[1]], given[[1]], call)
  }
  call_python(name, arguments, call = call)
}

# The one way to Python. With a `target`, `name` is one of its methods. With `whole`, R keeps no row names back.
call_python <- function(name, arguments = list(), target = NULL, call = NULL, whole = FALSE) {
  force(arguments)
  frame <- new_frame(call, whole)
  lent <- frame$lent <- new.env(parent = emptyenv())
  nodes <- lapply(unname(arguments), to_wire, frame)
  frame$lent <- NULL # what R's functions return is not held, so it cannot be lent
  on.exit(rm(list = names(lent), envir = lent))
  names <- if (is.null(names(arguments))) character(length(nodes)) else names(arguments)
  request <- list(to_wire(target, frame), name, as.list(enc2utf8(names)), nodes)
  answer <- exchange(request, frame)
  outcome <- answer[[1]]
  # The names may be what was lacking, and the message should quote them.
  if (outcome[[1]] == "error" && frame$kept_back) {
    return(call_python(name, arguments, target, call, whole = TRUE))
  }
  value <- if (outcome[[1]] == "value") from_wire(outcome[[2]], frame)
  keep_new_functions(frame)
  for (held in frame$conditions) if (inherits(held, "warning")) warning(held) else message(held)
  for (node in answer[[2]]) {
    warning(warningCondition(node[[1]], class = union(cells_from_wire(node[[2]]), "confsets_warning"), call = call))
  }
  switch(outcome[[1]],
    value = value,
    error = fail(outcome[[2]][[1]], frame, cells_from_wire(outcome[[2]][[2]])),
    stopped = resignal(frame, outcome[[2]]),
    interrupt = interrupt()
  )
}

# What one call lends to Python, and what R's functions signal during it.
new_frame <- function(call = NULL, whole = FALSE) {
  lent <- list(functions = list(), handles = list(), row_names = list(), kept_back = FALSE)
  list2env(c(list(call = call, whole = whole, conditions = list()), lent), parent = emptyenv())
}

exchange <- function(request, frame) {
  host <- python_host()
  outer <- session$frame
  on.exit(session$frame <- outer)
  session$frame <- frame
  message <- as_bytes(c(list(take_released()), request))
  # Python lets interrupts in again for as long as it can catch them.
  unserialize(suspendInterrupts(host(message)))
}

fail <- function(message, frame, class = NULL) {
  stop(errorCondition(message, class = union(class, "confsets_error"), call = frame$call))
}

# An argument that `...` swallowed would leave a method answering about other rows, or another level.
refuse_dots <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  unused <- c(...names(), "")[[1]]
  known <- setdiff(names(formals(sys.function(sys.parent())))[-1], "...")
  fault <- if (is.na(unused) || unused == "") "too many arguments" else paste0("there is no argument '", unused, "'")
  fail(paste0(fault, "; this method takes ", toString(known)), new_frame(sys.call(sys.parent())))
}

# A function that failed in a forked worker leaves only its message.
resignal <- function(frame, message) {
  if (is.null(frame$failure)) fail(message, frame)
  if (inherits(frame$failure, "error")) stop(frame$failure) else interrupt()
}

# What R itself does on Ctrl-C.
interrupt <- function() {
  signalCondition(structure(list(message = "interrupted"), class = c("interrupt", "condition")))
  invokeRestart("abort")
}
