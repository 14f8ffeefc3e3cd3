#' A result that holds no row of the data
#'
#' [saveRDS()] keeps a result whole, with the rows that it was made from. This copy gives the same answers for new
#' rows, and keeps only what was fitted and the ranked rows' scores, in sorted order. Save it, or pass it on.
#'
#' A model that you gave as `fitted` stays in it, as [own_models] describes. So do the names of columns, the levels of
#' factors, the constants of a formula, and summaries such as a column's median.
#'
#' @param result A result whose score is fixed. A small table's is not, unless it was made with `method = "split"`; nor
#'   is one that has rows for kernels or neighbours. Those need their rows for every answer, and are refused. So is
#'   one whose `model` trained something that may hold its rows: anything but a linear model, a GLM, the fixed effects
#'   of a mixed model, or a `ranger` forest.
#' @return A result of the same kind. Methods that default to the data then need `newdata`.
#' @examples
#' r <- prediction_intervals(stations ~ mag, quakes, model = function(data) lm(stations ~ mag, data))
#' predict(without_rows(r), data.frame(mag = 5))
#' @seealso [confsets_object], [to_record()]
#' @export
without_rows <- function(result) {
  reduced <- with_design(forward("without_rows"), design_of(result))
  may_hold_rows <- function(f) isTRUE(attr(f, "may_hold_rows"))
  if (any(vapply(attribute_of(reduced, "functions"), may_hold_rows, NA))) {
    fail(paste(
      "the model that was trained on the pilot may hold its rows;",
      "train it on other rows, and give it as fitted ="
    ), sys.call())
  }
  reduced
}

#' Move a result between R and Python
#'
#' Within R, use [saveRDS()]. A record is the same content as bytes: what Python's `pickle` writes and reads.
#' It holds the raw rows of your data. Open only records that you trust, since a pickle can run code.
#'
#' @param result A result, state or score.
#' @param record A raw vector, from `to_record()` or from a file that Python's `pickle.dump` wrote.
#' @return `to_record()` gives a raw vector, and `from_record()` the result. Any R function that the result
#'   calls is an attribute of the vector, so it does not reach a file through [writeBin()].
#' @examples
#' record <- to_record(prediction_set(precip))
#' from_record(record)
#' @seealso [confsets_object]
#' @export
to_record <- function(result) {
  if (!inherits(result, "confsets_object")) fail("result must be a result, a state or a score", sys.call())
  # A file from an earlier version holds a record of that version.
  fresh <- call_python("server.opened", list(key = result_key(result, sys.call())))
  record <- attribute_of(fresh, "record")
  attributes(record) <- c(list(functions = attribute_of(fresh, "functions")), r_attributes(result))
  record
}

#' @rdname to_record
#' @export
from_record <- function(record) {
  if (!is.raw(record)) fail("record must be a raw vector", sys.call())
  opened <- open_record(as.vector(record), attr(record, "functions"), NULL, sys.call())
  result <- call_python("server.opened", list(key = keep_open(opened)))
  if (inherits(result, "confsets_object")) do.call(with_attributes, c(list(result), r_attributes(record))) else result
}

# What a result keeps in R, beside its record.
r_attributes <- function(result) {
  without_nulls(list(checksums = attribute_of(result, "checksums"), design = design_of(result)))
}
