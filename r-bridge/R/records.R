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
#' record <- to_record(kde_prediction_set(precip))
#' from_record(record)
#' @export
to_record <- function(result) {
  record <- call_python("records.write", list(result = result), call = sys.call(), whole = TRUE)
  for (part in if (is.environment(result)) parts_kept_in_r) attr(record, part) <- .subset2(result, part)
  record
}

#' @rdname to_record
#' @export
from_record <- function(record) {
  if (!is.raw(record)) fail("record must be a raw vector", new_frame(sys.call()))
  result <- call_python("records.read", list(saved = record), call = sys.call())
  for (part in if (is.environment(result)) parts_kept_in_r) assign(part, attr(record, part), envir = result)
  result
}

parts_kept_in_r <- c("functions", "checksums")
