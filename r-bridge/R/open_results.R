# To answer, Python keeps open the results that were used last, and opens any other from its record.
# `session$open` lists them, latest first: each one's `record`, `functions`, `key` and `bytes`.

# The key under which Python has a result open. The result is opened if need be, and becomes the latest used.
result_key <- function(result, call) {
  record <- attribute_of(result, "record")
  functions <- attribute_of(result, "functions")
  is_this_result <- function(entry) identical(entry$record, record) && identical(entry$functions, functions)
  at <- Position(is_this_result, session$open)
  if (is.na(at)) {
    opened <- open_record(record, functions, attribute_of(result, "row_names"), call)
    entry <- c(list(record = record, functions = functions), opened)
  } else {
    entry <- session$open[[at]]
    session$open[[at]] <- NULL
  }
  keep_open(entry)
}

open_record <- function(record, functions, row_names, call) {
  # An old record is fitted again as it opens, which calls its functions by the keys that it has for them.
  if (length(functions)) list2env(functions, lent)
  arguments <- list(record = record, keys = lapply(functions, lend_function), row_names = row_names)
  call_python("server.open_record", arguments, call = call)
}

# Puts an entry first among the open results, and gives its key.
keep_open <- function(entry) {
  session$open <- c(list(entry), session$open)
  entry$key
}

# Python keeps this many results open. Beyond the two latest, large ones are closed once they tie up `most_bytes`.
most_open <- 64
large_bytes <- 2^20
most_bytes <- 2^27

# Forgets the stale results, and gives their keys. No call takes more than two large results.
close_stale_results <- function() {
  bytes <- vapply(session$open, function(entry) entry$bytes + length(entry$record), 0)
  is_large <- bytes > large_bytes
  is_over_count <- seq_along(bytes) > most_open
  is_over_memory <- is_large & cumsum(is_large) > 2 & cumsum(bytes) > most_bytes
  is_stale <- is_over_count | is_over_memory
  keys <- lapply(session$open[is_stale], `[[`, "key")
  session$open <- session$open[!is_stale]
  keys
}
