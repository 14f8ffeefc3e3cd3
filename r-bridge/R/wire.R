# Values travel as nested unnamed lists that start with a tag and hold bare vectors.
# confsets/rbridge/decode.py reads what to_wire() writes, and encode.py writes what from_wire() reads.

as_bytes <- function(message) serialize(message, NULL, xdr = FALSE, version = 2)

to_wire <- function(x, frame) {
  if (is.null(x)) {
    NULL
  } else if (inherits(x, "confsets_object")) {
    handle_to_wire(x, frame)
  } else if (is.function(x)) {
    if (is_maker(x)) to_wire(x(), frame) else list("function", lend_function(x, frame))
  } else if (is.data.frame(x)) {
    frame_to_wire(x, frame)
  } else if (is.raw(x)) {
    list("raw", as.vector(x))
  } else if (is.list(x) && !inherits(x, "POSIXlt")) {
    list("list", lapply(unname(as.list(x)), to_wire, frame), cells_to_wire(names(x)))
  } else {
    array_to_wire(x, frame)
  }
}

# Given without its brackets, as in `score = score_knn`, one of these stands for its defaults.
is_maker <- function(f) {
  ours <- topenv()
  identical(environment(f), ours) &&
    any(vapply(mget(ls(ours, pattern = "^(score|distribution)_"), ours), identical, NA, f))
}

array_to_wire <- function(x, frame) {
  # A dist object is a bare vector of the distances, which would pass for points on the line.
  if (!is.atomic(x) && !inherits(x, "POSIXlt") || inherits(x, "dist")) {
    fail(paste0("cannot use an object of class ", class(x)[[1]], "; give a vector, matrix or data frame"), frame)
  }
  if (length(dim(x)) < 2) {
    return(list("vector", cells_to_wire(x, frame), row_names_to_wire(names(x), frame)))
  }
  names <- if (is.matrix(x)) dimnames(x)
  rows <- row_names_to_wire(names[[1]], frame)
  list("array", cells_to_wire(x, frame), as.integer(dim(x)), rows, cells_to_wire(names[[2]]))
}

frame_to_wire <- function(x, frame) {
  columns <- flat_columns(x)
  rows <- if (.row_names_info(x) > 0) attr(x, "row.names")
  if (identical(rows, seq_len(nrow(x)))) rows <- NULL
  list(
    "frame", lapply(unname(columns), cells_to_wire, frame), as.integer(nrow(x)),
    row_names_to_wire(rows, frame, distinct = TRUE), cells_to_wire(names(columns))
  )
}

# A column may be a matrix, as from scale(), or a data frame.
flat_columns <- function(x) {
  columns <- as.list(x)
  if (!any(lengths(lapply(columns, dim)) == 2)) {
    return(columns)
  }
  parts <- Map(function(column, name) {
    if (length(dim(column)) != 2) {
      return(stats::setNames(list(column), name))
    }
    inner <- flat_columns(as.data.frame(column))
    stats::setNames(inner, if (length(inner) == 1) name else paste(name, names(inner), sep = "."))
  }, unname(columns), if (is.null(names(x))) "" else names(x))
  do.call(c, unname(parts))
}

cells_to_wire <- function(x, frame = NULL) {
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
  } else if (inherits(x, "integer64")) {
    list("integer64", as.double(unclass(x)))
  } else {
    switch(typeof(x),
      double = list("double", doubles_to_wire(x, frame)),
      integer = list("integer", as.integer(unclass(x))),
      logical = list("logical", as.integer(unclass(x))),
      character = text_to_wire(as.vector(x)),
      list("other", typeof(x), length(x))
    )
  }
}

# Serialising copies a vector twice, so Python reads a long argument where it lies; call_python() keeps it alive.
doubles_to_wire <- function(x, frame) {
  if (is.null(frame$lent) || is.object(x) || length(x) < 20000) {
    return(as.double(unclass(x)))
  }
  name <- paste0("vector", length(frame$lent))
  frame$lent[[name]] <- x
  list(sub(".* (0x)?([0-9a-fA-F]+)>", "\\2", format.default(frame$lent)), name, as.double(length(x)))
}

# Text that repeats, as labels do, is quicker as codes.
text_to_wire <- function(x) {
  distinct <- if (length(x) > 1000) unique(x[1:1000])
  if (length(distinct) %in% 1:100) {
    codes <- match(x, distinct)
    if (anyNA(codes)) {
      distinct <- unique(x)
      codes <- match(x, distinct)
    }
    return(list("repeated", text_to_wire(distinct), codes))
  }
  list("text", writeBin(enc2utf8(x), raw(), useBytes = TRUE), which(is.na(x)))
}

from_wire <- function(node, frame) {
  if (is.null(node)) {
    return(NULL)
  }
  switch(node[[1]],
    raw = node[[2]],
    vector = stats::setNames(cells_from_wire(node[[2]]), row_names_from_wire(node[[3]], frame)),
    kept = row_names_from_wire(node, frame),
    array = `dim<-`(cells_from_wire(node[[2]]), node[[3]]),
    list = stats::setNames(lapply(node[[2]], from_wire, frame), cells_from_wire(node[[3]])),
    frame = structure(
      lapply(node[[2]], cells_from_wire),
      names = cells_from_wire(node[[5]]), class = "data.frame",
      row.names = frame_row_names(node[[4]], node[[3]], frame)
    ),
    handle = new_handle(node, frame)
  )
}

cells_from_wire <- function(node) {
  if (is.null(node)) {
    return(NULL)
  }
  switch(node[[1]],
    logical = as.logical(node[[2]]),
    text = {
      text <- readBin(node[[2]], "character", node[[3]])
      Encoding(text) <- "UTF-8"
      replace(text, node[[4]], NA)
    },
    factor = structure(
      node[[2]],
      levels = make.unique(cells_from_wire(node[[3]])), class = c(if (node[[4]]) "ordered", "factor")
    ),
    time = .POSIXct(nan_as_na(node[[2]]), node[[3]]),
    double = nan_as_na(node[[2]]),
    integer = node[[2]]
  )
}

nan_as_na <- function(x) if (anyNA(x)) replace(x, is.na(x), NA) else x
