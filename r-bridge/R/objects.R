#' Results and their fields
#'
#' Every result, state and score is read-only. `names(x)` lists its fields and methods, which are those of the
#' Python object: `s$regions` is a field, and `s$contains(new)` a method. Fields are worked out when you ask
#' for them. Rows, components and rings count from 1. The field `levels` holds a result's values of `alpha`.
#' The methods `plot()`, `plot_tuning()` and `plot_cluster_tree()` draw what `autoplot()` returns for that `kind`.
#'
#' [saveRDS()], [save()] and `parallel::mclapply()` all keep a result whole. What is saved includes the raw
#' rows of your data.
#'
#' @param x,object A result, state or score.
#' @param name,i The name of a field or method.
#' @param value Never used: results cannot be changed.
#' @param pattern A regular expression, for completion at the console.
#' @param row.names,optional Ignored.
#' @param ... Passed by `plot()` to `autoplot()`, and otherwise ignored.
#' @return `$` gives a field, or a method as a function. `summary()` and `glance()` give the `summary` field,
#'   and `as.data.frame()` what `tidy()` does. `plot()` draws what `autoplot()` returns.
#' @examples
#' s <- kde_prediction_set(faithful$waiting)
#' s
#' names(s)
#' s$contains(c(55, 100))
#' @name confsets_object
#' @export
`$.confsets_object` <- function(x, name) {
  field <- call_python("fields.get", list(value = x, name = name))
  if (!field$is_method) {
    field$value
  } else if (name == "plot") {
    function(...) plot(x, ...)
  } else if (startsWith(name, "plot_")) {
    function(...) plot(x, kind = sub("plot_", "", name), ...)
  } else {
    function(...) call_python(name, list(...), target = x, call = sys.call())
  }
}

#' @rdname confsets_object
#' @export
`[[.confsets_object` <- function(x, i) `$.confsets_object`(x, i)

#' @rdname confsets_object
#' @export
`$<-.confsets_object` <- function(x, name, value) { # nolint: object_name_linter.
  fail("a confsets result cannot be changed; copy the field and change the copy", new_frame())
}

#' @rdname confsets_object
#' @export
`[[<-.confsets_object` <- function(x, i, value) `$<-.confsets_object`(x, i, value)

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
format.confsets_object <- function(x, ...) call_python("fields.printed", list(value = x))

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
summary.confsets_object <- function(object, ...) glance(object)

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
