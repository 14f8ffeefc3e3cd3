# A result is a plain value. Its attributes are its record, the R functions that it calls, and whatever else only
# R needs. It is no vector, so that c() and sapply() keep it whole.

# `key` is the one under which Python has the result open, and `bytes` is the memory that it takes there.
new_result <- function(key, bytes, record, function_keys, class) {
  functions <- freeze_lent_functions(as.character(unlist(function_keys)))
  keep_open(list(record = record, functions = functions, key = key, bytes = bytes))
  # An object of type S4 is the one kind that has attributes and is neither a vector nor a reference.
  bare <- asS4(methods::getClass("S4")@prototype, FALSE, complete = FALSE)
  with_attributes(
    bare,
    record = record,
    functions = functions,
    # With the namespace in it, reading a saved result loads the package and so its methods.
    package = topenv(),
    class = c(class, "confsets_object")
  )
}

# Snapshots of the functions with these keys, named 1, 2, ...; NULL if there are none.
freeze_lent_functions <- function(keys) {
  if (!length(keys)) {
    return(NULL)
  }
  functions <- lapply(keys, function(key) snapshot(lent[[key]]))
  # From now on Python too calls the snapshots, so that the answers stay as they are.
  Map(lend_function, functions, keys)
  stats::setNames(functions, seq_along(functions))
}

# The first release saved results as environments.
attribute_of <- function(result, name) {
  if (is.environment(result)) .subset2(result, name) else attr(result, name, exact = TRUE)
}

with_attributes <- function(result, ...) {
  attributes(result) <- c(attributes(result), list(...))
  result
}

#' Results and their fields
#'
#' Every result, state and score is read-only. `names(x)` lists its fields and methods, which are those of the
#' Python object: `s$regions` is a field, and `s$contains(new)` a method. Fields are worked out when you ask
#' for them. Rows, components and rings count from 1. The field `levels` holds a result's values of `alpha`.
#' A method that takes `alpha` also takes the coverage as `level`.
#' The methods `plot()`, `plot_tuning()` and `plot_cluster_tree()` draw what `autoplot()` returns for that `kind`.
#'
#' [saveRDS()], [save()] and `parallel::mclapply()` all keep a result whole. What is saved includes the
#' rows of your data, in the columns that the result uses, unless you call [without_rows()] first.
#' Equal results are [identical()], and so hash alike.
#'
#' @param x,object A result, state or score.
#' @param name,i The name of a field or method; for `[`, several.
#' @param value Never used: results cannot be changed.
#' @param pattern A regular expression, for completion at the console.
#' @param row.names,optional Ignored.
#' @param ... Passed by `plot()` to `autoplot()`, and otherwise ignored.
#' @return `$` gives a field, or a method as a function, and `[` a list of them. `summary()` and `glance()`
#'   give the `summary` field, and `as.data.frame()` what `tidy()` does. `plot()` draws what `autoplot()` returns.
#' @examples
#' s <- prediction_set(faithful$waiting)
#' s
#' names(s)
#' s$contains(c(55, 100))
#' @name confsets_object
#' @seealso [set_methods], [regression_methods], [stream_methods], [to_record()]
#' @export
`$.confsets_object` <- function(x, name) {
  field <- call_python("fields.get", list(value = x, name = name))
  if (!field$is_method) {
    if (name == "summary" && in_degrees(x)) message(degrees_note)
    with_inherited_design(field$value, design_of(x))
  } else if (name == "plot") {
    function(...) plot(x, ...)
  } else if (startsWith(name, "plot_")) {
    function(...) plot(x, kind = sub("plot_", "", name), ...)
  } else if (name == "group") {
    # By name, or the design would take it for new rows.
    function(label) call_python(name, list(label = label), target = x, call = sys.call())
  } else if (name == "contains" && inherits(x, "confsets_prediction_intervals")) {
    function(...) call_method(x, name, with_responses_named(list(...), x), sys.call())
  } else {
    function(...) call_method(x, name, list(...), sys.call())
  }
}

call_method <- function(result, name, arguments, call) {
  call_python(name, level_as_alpha(arguments, call), target = result, call = call)
}

#' @rdname confsets_object
#' @export
`[[.confsets_object` <- function(x, i) `$.confsets_object`(x, if (is.character(i)) i else names(x)[[i]])

#' @rdname confsets_object
#' @export
`[.confsets_object` <- function(x, i) {
  sapply(if (is.character(i)) i else names(x)[i], `$.confsets_object`, x = x, simplify = FALSE)
}

#' @rdname confsets_object
#' @export
`$<-.confsets_object` <- function(x, name, value) { # nolint: object_name_linter.
  fail("a confsets result cannot be changed; copy the field and change the copy")
}

#' @rdname confsets_object
#' @export
`[[<-.confsets_object` <- function(x, i, value) `$<-.confsets_object`(x, i, value)

#' @rdname confsets_object
#' @export
`[<-.confsets_object` <- `[[<-.confsets_object`

#' @rdname confsets_object
#' @export
names.confsets_object <- function(x) as.character(call_python("fields.names", list(value = x)))

#' @rdname confsets_object
#' @exportS3Method utils::.DollarNames
.DollarNames.confsets_object <- function(x, pattern = "") { # nolint: object_name_linter.
  grep(pattern, names(x), value = TRUE)
}

#' @rdname confsets_object
#' @export
format.confsets_object <- function(x, ...) {
  paste(c(call_python("fields.printed", list(value = x)), volume_note(x)), collapse = "\n")
}

#' @rdname confsets_object
#' @export
print.confsets_object <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @rdname confsets_object
#' @export
plot.confsets_object <- function(x, ...) invisible(print(autoplot(x, ...)))

#' @rdname confsets_object
#' @export
summary.confsets_object <- function(object, ...) {
  specific_classes <- setdiff(class(object), "confsets_object")
  glance_methods <- lapply(specific_classes, utils::getS3method, f = "glance", optional = TRUE)
  has_summary <- "summary" %in% names(object) || length(without_nulls(glance_methods))
  # A score or a distribution is its own summary.
  if (has_summary) glance(object) else object
}

#' @rdname confsets_object
#' @export
as.data.frame.confsets_object <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint: object_name_linter.
  tidy(x, ...)
}

#' @rdname confsets_object
#' @export
glance.confsets_object <- function(x, ...) x$summary

#' @rdname confsets_object
#' @exportS3Method utils::str
str.confsets_object <- function(object, ...) cat(" <", class(object)[[1]], ">\n", sep = "")

#' @rdname confsets_object
#' @param target,current Two results.
#' @export
all.equal.confsets_object <- function(target, current, ...) {
  if (!identical(class(target), class(current))) {
    return("the results are of different kinds")
  }
  if (isTRUE(all.equal(to_record(target), to_record(current), ...))) TRUE else "the results differ"
}
