# Calls to Python, and its calls back to R's functions.

# Call the Python function with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options. Any in `...` are added.
forward <- function(name, ...) {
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
  call_python(name, c(arguments, list(...)), call = call)
}

# The one way to Python. With a `target`, `name` is one of its methods. Conditions are signalled from `call`.
call_python <- function(name, arguments = list(), target = NULL, call = NULL) {
  nodes <- lapply(unname(arguments), to_wire, call)
  names <- if (is.null(names(arguments))) character(length(nodes)) else names(arguments)
  # What R's functions signal during this call.
  signalled <- list2env(list(call = call, conditions = list()), parent = emptyenv())
  answer <- exchange(list(to_wire(target, call), name, as.list(enc2utf8(names)), nodes), signalled)
  outcome <- answer[[1]]
  value <- if (outcome[[1]] == "value") from_wire(outcome[[2]])
  if (length(answer[[3]])) rm(list = intersect(unlist(answer[[3]]), names(lent)), envir = lent)
  lapply(signalled$conditions, resignal)
  for (node in answer[[2]]) {
    warning(warningCondition(node[[1]], class = union(cells_from_wire(node[[2]]), "confsets_warning"), call = call))
  }
  switch(outcome[[1]],
    value = value,
    error = fail(outcome[[2]][[1]], call, cells_from_wire(outcome[[2]][[2]])),
    stopped = if (inherits(signalled$failure, "error")) stop(signalled$failure) else interrupt(),
    interrupt = interrupt()
  )
}

exchange <- function(request, signalled) {
  force(request)
  host <- python_host()
  outer <- session$signalled
  on.exit(session$signalled <- outer)
  session$signalled <- signalled
  message <- as_bytes(c(list(close_stale_results()), request))
  # Python lets interrupts in again for as long as it can catch them.
  unserialize(suspendInterrupts(host(message)))
}

resignal <- function(condition) {
  if (inherits(condition, "error")) stop(condition)
  if (inherits(condition, "warning")) warning(condition) else message(condition)
}

fail <- function(message, call = NULL, class = NULL) {
  stop(errorCondition(message, class = union(class, "confsets_error"), call = call))
}

# An argument that `...` swallowed would leave a method answering about other rows, or another level.
refuse_dots <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  unused <- c(...names(), "")[[1]]
  known <- setdiff(names(formals(sys.function(sys.parent())))[-1], "...")
  fault <- if (is.na(unused) || unused == "") "too many arguments" else paste0("there is no argument '", unused, "'")
  fail(paste0(fault, "; this method takes ", toString(known)), sys.call(sys.parent()))
}

# What R itself does on Ctrl-C.
interrupt <- function() {
  signalCondition(structure(list(message = "interrupted"), class = c("interrupt", "condition")))
  invokeRestart("abort")
}

# The R functions that Python holds, by key, until it says that it has finished with them.
lent <- new.env(parent = emptyenv())

lend_function <- function(f) {
  key <- basename(tempfile(""))
  lent[[key]] <- f
  key
}

# Python's one way back into R. Nothing may jump out of it, across Python's frames, so conditions are kept
# and call_python() signals them afterwards. Under rpy2, Python may also call with no R function waiting.
answer_python <- function(request) {
  signalled <- session$signalled
  waiting <- !is.null(signalled)
  keep <- function(condition) {
    if (waiting) {
      signalled$conditions[[paste(class(condition)[[1]], conditionMessage(condition))]] <- condition
      tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
    }
  }
  failed <- function(condition) {
    if (waiting) signalled$failure <- condition
    list(0L, enc2utf8(toString(conditionMessage(condition))), as.integer(waiting))
  }
  succeed <- function() list(1L, serve_python(unserialize(request), signalled$call), 0L)
  as_bytes(tryCatch(
    withCallingHandlers(allowInterrupts(succeed()), warning = keep, message = keep),
    error = failed, interrupt = failed
  ))
}

serve_python <- function(request, call) {
  find <- function(key) {
    if (is.null(lent[[key]])) fail("this result has lost its R function; save such a result with saveRDS", call)
    lent[[key]]
  }
  value <- switch(request[[1]],
    seed = sample.int(.Machine$integer.max, 1) * 2^20 + sample.int(2^20, 1),
    set_seed = set.seed(request[[2]], "Mersenne-Twister", "Inversion", "Rejection"),
    identical = identical(find(request[[2]]), find(request[[3]])),
    call = call_function(find(request[[2]]), lapply(request[[3]], from_wire)),
    each = call_on_each(find(request[[2]]), from_wire(request[[3]]))
  )
  to_wire(value, call)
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
