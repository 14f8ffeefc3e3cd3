# Values travel as nested unnamed lists that start with a tag and hold bare vectors.
# confsets/rbridge/values.py and vectors.py hold the other half.
#
#   "vector"    cells, row names
#   "array"     cells, dimensions, row names, column names
#   "frame"     the cells of each column, the number of rows, row names, column names
#   "list"      items, names
#   "raw"       bytes
#   "function"  the key under which it is lent
#   "result"    its key; from Python also its size, its record, its functions' keys and its classes
#
# Cells are such a list too: a type, such as "double", "factor" or "text", and the vectors that hold the values.
# "other" stands for cells that Python cannot use, which are an error only if they are needed.

as_bytes <- function(message) serialize(message, NULL, xdr = FALSE, version = 2)

to_wire <- function(x, call) {
  if (is.null(x)) {
    NULL
  } else if (inherits(x, "confsets_object")) {
    list("result", result_key(x, call))
  } else if (is.function(x)) {
    if (is_constructor(x)) to_wire(x(), call) else list("function", lend_function(x))
  } else if (is_spatial(x)) {
    has_other_columns <- is.data.frame(x) && length(x) > 1
    frame_to_wire(if (has_other_columns) sf::st_drop_geometry(x) else coordinates_of(x, NULL, call))
  } else if (is.data.frame(x)) {
    frame_to_wire(x)
  } else if (is.raw(x)) {
    list("raw", as.vector(x))
  } else {
    refuse_model(x, call)
    if (is.list(x) && !inherits(x, "POSIXlt")) list_to_wire(x, call) else array_to_wire(x, call)
  }
}

# Most models are lists, and would pass for data.
refuse_model <- function(x, call) {
  is_mixed_model <- isS4(x) && inherits(x, "merMod")
  keeps_its_call <- is.list(x) && is.object(x) && "call" %in% names(x) && is.call(x[["call"]])
  advice <- if (inherits(x, c("lm", "ranger", "workflow", "model_fit"))) {
    "give a trained model as fitted ="
  } else if (is_mixed_model || keeps_its_call) {
    "give its predictions, as numbers"
  }
  if (!is.null(advice)) fail(paste0("cannot use a model of class ", class(x)[[1]], " here; ", advice), call)
}

list_to_wire <- function(x, call) {
  items <- lapply(unname(as.list(x)), to_wire, call)
  list("list", items, cells_to_wire(names(x)))
}

# Whether `f` is one of this package's functions that make a score or a distribution. Given without its brackets, as in
# `score = score_knn`, it stands for its defaults.
is_constructor <- function(f) {
  namespace <- topenv()
  if (!identical(environment(f), namespace)) {
    return(FALSE)
  }
  constructors <- mget(ls(namespace, pattern = "^(score|distribution)_"), namespace)
  any(vapply(constructors, identical, NA, f))
}

array_to_wire <- function(x, call) {
  has_cells <- is.atomic(x) || inherits(x, "POSIXlt")
  # A dist object is a bare vector of the distances, which would pass for points on the line.
  if (!has_cells || inherits(x, "dist")) {
    fail(paste0("cannot use an object of class ", class(x)[[1]], "; give a vector, matrix or data frame"), call)
  }
  is_vector <- length(dim(x)) < 2
  row_names <- if (is_vector) names(x) else if (is.matrix(x)) dimnames(x)[[1]]
  row_labels <- cells_to_wire(attr(x, "confsets_times") %||% row_names)
  if (is_vector || inherits(x, "Surv")) {
    return(list("vector", cells_to_wire(x), row_labels))
  }
  column_names <- if (is.matrix(x)) dimnames(x)[[2]]
  list("array", cells_to_wire(x), as.integer(dim(x)), row_labels, cells_to_wire(column_names))
}

frame_to_wire <- function(x) {
  columns <- flat_columns(x)
  rows <- if (.row_names_info(x) > 0) attr(x, "row.names")
  if (identical(rows, seq_len(nrow(x)))) rows <- NULL
  cells <- lapply(unname(columns), cells_to_wire)
  list("frame", cells, as.integer(nrow(x)), cells_to_wire(rows), cells_to_wire(names(columns)))
}

cells_to_wire <- function(x) {
  if (is.null(x)) {
    NULL
  } else if (is.factor(x)) {
    levels <- ifelse(is.na(levels(x)), "<NA>", levels(x))
    list("factor", as.integer(x), cells_to_wire(as.character(levels)), as.integer(is.ordered(x)))
  } else if (inherits(x, "Date")) {
    list("date", as.double(unclass(x)))
  } else if (inherits(x, "POSIXt")) {
    zone <- c(attr(x, "tzone"), "")[[1]]
    list("time", as.double(as.POSIXct(x)), if (grepl("/", zone)) zone else "UTC")
  } else if (inherits(x, "difftime")) {
    # R picks each one's units by its size, so the bare numbers of two cannot be compared.
    list("other", "difftime", length(x))
  } else if (inherits(x, "Surv")) {
    list("other", "Surv", nrow(x))
  } else if (inherits(x, "haven_labelled")) {
    x <- without_missing_codes(x)
    list("labelled", cells_to_wire(as.vector(unclass(x))), cells_to_wire(labelled_factor(x)))
  } else if (inherits(x, "integer64")) {
    list("integer64", as.double(unclass(x)))
  } else {
    if (is.object(x) && is.atomic(x)) x <- replace(unclass(x), is.na(x), NA)
    switch(typeof(x),
      double = list("double", as.double(unclass(x))),
      integer = list("integer", as.integer(unclass(x))),
      logical = list("logical", as.integer(unclass(x))),
      character = list("text", writeBin(enc2utf8(as.vector(x)), raw(), useBytes = TRUE), which(is.na(x))),
      list("other", typeof(x), length(x))
    )
  }
}

from_wire <- function(node) {
  if (is.null(node)) {
    return(NULL)
  }
  switch(node[[1]],
    raw = node[[2]],
    vector = stats::setNames(cells_from_wire(node[[2]]), cells_from_wire(node[[3]])),
    "function" = lent[[node[[2]]]],
    array = array(cells_from_wire(node[[2]]), node[[3]]),
    list = stats::setNames(lapply(node[[2]], from_wire), cells_from_wire(node[[3]])),
    frame = structure(
      lapply(node[[2]], cells_from_wire),
      names = cells_from_wire(node[[5]]), class = "data.frame",
      row.names = as_row_names(cells_from_wire(node[[4]]), node[[3]])
    ),
    result = new_result(
      key = node[[2]], bytes = node[[3]], record = node[[4]], function_keys = node[[5]],
      class = cells_from_wire(node[[6]])
    )
  )
}

cells_from_wire <- function(node) {
  if (is.null(node)) {
    return(NULL)
  }
  switch(node[[1]],
    logical = as.logical(node[[2]]),
    text = text_from_wire(bytes = node[[2]], count = node[[3]], missing_at = node[[4]], is_ascii = node[[5]]),
    factor = structure(
      node[[2]],
      levels = make.unique(cells_from_wire(node[[3]])), class = c(if (node[[4]]) "ordered", "factor")
    ),
    time = .POSIXct(nan_as_na(node[[2]]), node[[3]]),
    date = .Date(nan_as_na(node[[2]])),
    double = nan_as_na(node[[2]]),
    integer = node[[2]]
  )
}

text_from_wire <- function(bytes, count, missing_at, is_ascii) {
  text <- readBin(bytes, "character", count)
  if (!is_ascii) Encoding(text) <- "UTF-8"
  replace(text, missing_at, NA)
}

nan_as_na <- function(x) if (anyNA(x)) replace(x, is.na(x), NA) else x

# A data frame's must be distinct, and none missing.
as_row_names <- function(rows, n) {
  if (is.null(rows)) {
    return(.set_row_names(n))
  }
  if (anyNA(rows)) rows[is.na(rows)] <- "NA"
  if (anyDuplicated(rows) || is.double(rows)) make.unique(as.character(rows)) else rows
}
