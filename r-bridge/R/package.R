#' Exact conformal prediction sets
#'
#' Regions, bands and sets of labels whose coverage holds at every sample size, for exchangeable data. Start
#' with [prediction_set()] for points, [prediction_intervals()] for a response, and [classify()] for labels.
#'
#' @section Connecting to Python:
#' The work is done by Python code that this package carries. [install_confsets()] makes an environment for it,
#' and says which Python is used.
#'
#' @section Conditions:
#' Errors have the class `confsets_error` and warnings `confsets_warning`. Two warnings also have a class of
#' their own: `confsets_small_sample_warning` and `confsets_unbounded_set_warning`. A condition from your own
#' function reaches you unchanged.
#' @seealso `vignette("confsets")`, [formulas], [own_models], [geom_confset()], [spatial], [chains]
#' @keywords internal
"_PACKAGE"

#' @importFrom rlang %||%
NULL

# remotes installs only what DESCRIPTION imports. It needs pkgbuild to run bootstrap.R, and litedown to build the
# vignette. R CMD check wants to see a use of each.
imported_for_installing <- function() list(pkgbuild::build, litedown::fuse)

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
