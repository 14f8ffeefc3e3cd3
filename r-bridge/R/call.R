# Calls to Python, and its calls back to R's functions.

# Call the Python function with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options. Any in `...` are added.
forward <- function(name, ...) {
  caller <- parent.frame()
  call <- sys.call(sys.parent())
  defaults <- formals(sys.function(sys.parent()))
  left_out <- vapply(names(defaults), function(name) eval(base::call("missing", as.name(name)), caller), NA)
  arguments <- sapply(names(defaults)[!left_out], get, envir = caller, simplify = FALSE)
  first <- c(names(defaults), "")[[1]]
  read <- NULL
  if (first %in% c("data", "X", "x")) {
    if (any(vapply(arguments, is_formula, NA))) {
      written <- names(match.call(function(...) NULL, call, envir = parent.frame(2)))[-1]
      arguments <- rematch(arguments, names(defaults), written)
    }
    read <- read_rows(arguments, first, defaults, call)
    arguments <- read$arguments
  }
  absent <- setdiff(names(defaults)[vapply(defaults, is.name, NA)], names(arguments))
  if (length(absent)) fail(sprintf("argument \"%s\" is missing, with no default", absent[[1]]), call)
  value <- with_design(call_python(name, c(arguments, list(...)), call = call), read$design)
  if (!is.null(read$design) && in_degrees(value)) message(degrees_note)
  value
}

# Turn a formula, sf points and R's models into the plain arguments of a function whose rows are in `first`.
read_rows <- function(arguments, first, defaults, call) {
  design <- training <- table <- model <- NULL
  is_first_call <- is.null(arguments[["state"]])
  if (!is.null(arguments[["formula"]])) {
    read <- read_formula(arguments, names(defaults), call)
    if (is.null(read$y) && is.name(defaults[["y"]])) fail("the formula needs a response, as in y ~ x", call)
    design <- read$design
    training <- read$training
    table <- read$data
    model <- read$model
    arguments[c("formula", "data")] <- NULL
    arguments <- designed(design, arguments, call)
    arguments$response <- NULL
    arguments[[first]] <- read$rows
    arguments$y <- read$y
  } else if (first != "data" && !is.null(arguments[["data"]])) {
    if (length(model_terms(arguments[[first]]))) fail("give a formula first, and a trained model as fitted =", call)
    fail(sprintf("data goes with a formula, as in y ~ x; or leave it out, and give %s and y", first), call)
  } else if (first == "data" && is_first_call && is_spatial(arguments[["data"]])) {
    table <- arguments[["data"]]
    design <- list(crs = sf::st_crs(table), by = if (is_column_name(arguments[["by"]])) arguments[["by"]])
    arguments <- designed(design, arguments, call)
  }
  if (first != "data") arguments$data <- NULL
  check_fitted(arguments[["fitted"]], table, design, call)
  subjects <- arguments[["subjects"]]
  if (is_column_name(subjects) && subjects %in% names(table)) arguments$subjects <- table[[subjects]]
  # Rows that follow a state are matched to its columns, and any others are ignored.
  if (is_first_call && !has_own_model(arguments)) check_export(arguments[[first]], first, call)
  if (!is.null(model)) arguments$model <- model
  arguments <- with_r_models(arguments, arguments[[first]], training, "classes" %in% names(defaults), call)
  list(arguments = arguments, design = design)
}

with_design <- function(value, design) {
  if (is.null(design) || !inherits(value, "confsets_object")) {
    return(value)
  }
  with_parts(value, design = design)
}

# The one way to Python. With a `target`, `name` is one of its methods. Conditions are signalled from `call`.
call_python <- function(name, arguments = list(), target = NULL, call = NULL) {
  if (is.null(names(arguments))) names(arguments) <- character(length(arguments))
  holder <- Find(function(x) inherits(x, "confsets_object") && !is.null(part(x, "design")), c(list(target), arguments))
  design <- part(holder, "design")
  if (!is.null(design)) arguments <- designed(design, arguments, call)
  nodes <- lapply(unname(arguments), to_wire, call)
  names <- as.character(names(arguments))
  # What R's functions signal during this call.
  signalled <- list2env(list(call = call, conditions = list()), parent = emptyenv())
  answer <- exchange(list(to_wire(target, call), name, as.list(enc2utf8(names)), nodes), signalled)
  outcome <- answer[[1]]
  value <- if (outcome[[1]] == "value") from_wire(outcome[[2]])
  if (length(answer[[3]])) rm(list = intersect(unlist(answer[[3]]), names(lent)), envir = lent)
  lapply(signalled$conditions, resignal)
  for (node in answer[[2]]) {
    caution(node[[1]], call, cells_from_wire(node[[2]]))
  }
  switch(outcome[[1]],
    value = if (inherits(value, continued)) with_design(value, design) else value,
    error = fail(outcome[[2]][[1]], call, cells_from_wire(outcome[[2]][[2]])),
    stopped = if (inherits(signalled$failure, "error")) stop(signalled$failure) else interrupt(),
    interrupt = interrupt()
  )
}

# Results that go on from another, or are one of its groups, and so keep its design.
continued <- paste0("confsets_", c("stream_result", "stream_state", "drift_result", "drift_state", "prediction_set"))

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
    name = c(attr(lent[[request[[2]]]], "model_name"), "R function")[[1]],
    call = call_function(find(request[[2]]), lapply(request[[3]], from_wire)),
    each = call_on_each(find(request[[2]]), from_wire(request[[3]]))
  )
  to_wire(value, call)
}

# Not do.call(), which would put the data in the text of each error.
call_function <- function(your_function, arguments) {
  value <- if (length(arguments) == 1) your_function(arguments[[1]]) else your_function(arguments[[1]], arguments[[2]])
  if (is.matrix(value)) `rownames<-`(value, NULL) else if (is.atomic(value)) unname(value) else value
}

# `samples` is a stack of matrices.
call_on_each <- function(your_function, samples) {
  size <- dim(samples)[1:2]
  lapply(seq_len(dim(samples)[[3]]), function(at) call_function(your_function, list(`dim<-`(samples[, , at], size))))
}

caution <- function(message, call, classes = NULL) {
  warning(warningCondition(message, class = union(classes, "confsets_warning"), call = call))
}
