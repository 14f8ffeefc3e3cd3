#' Exact conformal prediction sets
#'
#' Regions, bands and sets of labels whose coverage holds at every sample size, for exchangeable data. Start
#' with [kde_prediction_set()] for points and [conjugate_predict_stream()] for labels.
#'
#' @section Connecting to Python:
#' The work is done by the Python package confsets. Install it from the same clone as this package, with
#' `python -m pip install .`, and name that Python before your first call or in `.Renviron`:
#'
#' ```
#' Sys.setenv(RETICULATE_PYTHON = "/path/to/python")
#' ```
#'
#' @section Conditions:
#' Errors have the class `confsets_error` and warnings `confsets_warning`. Two warnings also have a class of
#' their own: `confsets_small_sample_warning` and `confsets_unbounded_set_warning`. A condition from your own
#' function reaches you unchanged.
#' @keywords internal
"_PACKAGE"

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' @import ggplot2
#' @export
ggplot2::autoplot

#' @export
ggplot2::autolayer
