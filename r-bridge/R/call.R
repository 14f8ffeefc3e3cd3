# Call the Python function with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options.
forward <- function(name) {
  caller <- parent.frame()
  defaults <- formals(sys.function(sys.parent()))
  left_out <- vapply(names(defaults), function(name) eval(call("missing", as.name(name)), caller), NA)
  required <- vapply(defaults, is.name, NA)
  given <- names(defaults)[required | !left_out]
  call_python(name, sapply(given, get, envir = caller, simplify = FALSE), call = sys.call(sys.parent()))
}

# The one way to Python. With a `target`, `name` is one of its methods.
call_python <- function(name, arguments = list(), target = NULL, call = NULL) {
  force(arguments)
  frame <- new_frame(call)
  nodes <- lapply(unname(arguments), to_wire, frame)
  names <- if (is.null(names(arguments))) character(length(nodes)) else names(arguments)
  request <- list(to_wire(target, frame), name, as.list(enc2utf8(names)), nodes)
  answer <- exchange(request, frame)
  outcome <- answer[[1]]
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
new_frame <- function(call = NULL) {
  list2env(list(call = call, functions = list(), handles = list(), conditions = list()), parent = emptyenv())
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
