# Long text row names stay in R, and positions travel in their place; see confsets/rbridge/row_names.py.

row_names_to_wire <- function(names, frame, distinct = FALSE) {
  if (frame$whole || !is.character(names) || length(names) <= 1000) {
    return(cells_to_wire(names))
  }
  key <- paste0(if (distinct) "distinct", new_key())
  frame$row_names[[key]] <- names
  frame$kept_back <- TRUE
  list("kept", key, length(names))
}

row_names_from_wire <- function(node, frame) {
  if (!identical(node[[1]], "kept")) {
    return(cells_from_wire(node))
  }
  names <- frame$row_names[[node[[2]]]]
  if (identical(node[[3]], seq_along(names))) names else names[node[[3]]]
}

# A data frame's must be distinct, and none missing.
frame_row_names <- function(node, n, frame) {
  rows <- row_names_from_wire(node, frame)
  if (is.null(rows)) {
    return(.set_row_names(n))
  }
  # The search for repeats would cost as much as a quick call.
  if (node[[1]] == "kept" && startsWith(node[[2]], "distinct") && !is.unsorted(node[[3]], strictly = TRUE)) {
    return(rows)
  }
  if (anyNA(rows)) rows[is.na(rows)] <- "NA"
  if (anyDuplicated(rows) || is.double(rows)) make.unique(as.character(rows)) else rows
}
