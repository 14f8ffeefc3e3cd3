# A result is an environment that holds the key of a Python object, its record (made only if R serialises
# it; see confsets/rbridge/lazy_record.py), the R functions that it calls, and its long row names.

new_handle <- function(node, frame) {
  # With the namespace as its parent, reading a saved result loads the package and so its methods.
  handle <- new.env(parent = topenv())
  handle$key <- node[[2]]
  handle$record <- node[[3]]
  handle$functions <- if (node[[5]]) frame$functions
  handle$row_names <- frame$row_names[unlist(node[[7]])]
  session$bytes <- session$bytes + node[[6]]
  own(handle)
  structure(handle, class = c(cells_from_wire(node[[4]]), "confsets_object"))
}

own <- function(handle) {
  assign("token", session$token, envir = handle)
  reg.finalizer(handle, release)
}

release <- function(handle) {
  key <- .subset2(handle, "key")
  if (!is.null(key)) assign(key, TRUE, envir = session$released)
}

take_released <- function() {
  # R cannot see Python's memory, so it would collect too seldom for a loop over large results.
  if (session$bytes > 2^27) {
    session$bytes <- 0
    gc(full = FALSE)
  }
  keys <- names(session$released)
  if (length(keys)) rm(list = keys, envir = session$released)
  as.list(keys)
}

handle_to_wire <- function(handle, frame) {
  if (!identical(.subset2(handle, "token"), session$token)) {
    opened <- call_python("records.read", list(saved = .subset2(handle, "record")), call = frame$call)
    list2env(mget(c("key", "record"), envir = opened), envir = handle)
    assign("key", NULL, envir = opened)
    own(handle)
  }
  functions <- .subset2(handle, "functions")
  frame$functions[names(functions)] <- functions
  frame$handles <- c(frame$handles, handle)
  row_names <- .subset2(handle, "row_names")
  frame$row_names[names(row_names)] <- row_names
  node <- list("handle", .subset2(handle, "key"))
  if (!frame$whole || !length(row_names)) {
    return(node)
  }
  c(node, list(lapply(names(row_names), function(key) list(key, cells_to_wire(row_names[[key]])))))
}

lend_function <- function(f, frame) {
  key <- new_key()
  frame$functions[[key]] <- f
  key
}

new_key <- function() basename(tempfile(""))

# A result that was read from a file fits its score again, and must keep the function that the fit returned.
keep_new_functions <- function(frame) {
  for (handle in if (length(frame$returned)) frame$handles) {
    functions <- .subset2(handle, "functions")
    if (length(functions) && !inherits(handle, "confsets_score")) {
      assign("functions", c(functions, frame$returned), envir = handle)
    }
  }
}
