#' The smallest set for a known distribution
#'
#' The set of least volume that holds `1 - alpha` of the distribution: the yardstick for a prediction set.
#'
#' @param distribution One of the [distributions].
#' @param alpha The mass left outside; several levels give nested sets.
#' @param level In place of `alpha`, the mass inside.
#' @param rng A whole number that seeds the draws that place the cut in two or more dimensions. Without it
#'   they are the same in every call.
#' @return A set with `summary`, `regions`, `distribution`, `contains()` and `cluster()`, and the
#'   [methods][set_methods] of a prediction set.
#' @examples
#' oracle_set(distribution_bimodal())$regions
#' @seealso [distributions], [symmetric_difference()], [coverage_study()]
#' @export
oracle_set <- function(distribution, alpha = 0.1, rng = NULL, level = NULL) {
  forward("oracle_set")
}

#' Compare methods by simulation
#'
#' Runs each method on the same samples, and measures each set's coverage, its volume and its symmetric
#' difference from the oracle set.
#'
#' @inheritParams oracle_set
#' @inheritParams prediction_set
#' @param methods A named list of functions. Each takes the data, a matrix or on the line a vector, and
#'   returns a prediction set.
#' @param n The sample sizes.
#' @param repeats How many samples of each size.
#' @param volumes `FALSE` measures coverage alone, which is much quicker above two dimensions.
#' @param test_size How many fresh points estimate each set's coverage. By default 20,000 against polygons and
#'   2,000 against the exact rule; intervals need none.
#' @param n_jobs How many new R processes share the work; -1 is all cores. Each takes a few seconds to start,
#'   and gets the attached packages and the global variables that the methods name. The numbers do not depend on it.
#' @param rng A whole number that seeds the samples, and a stream of R's random numbers for each repeat. Without
#'   it they are the same in every call. R's own generator is left as it was.
#' @return A study with the fields `draws` (a row for each method, size, repeat and level) and `summary` (their
#'   means and standard errors), and [methods][study_methods] such as `autoplot()`.
#' @examples
#' plugin <- function(x) kde_prediction_set(x, method = "plugin")
#' methods <- list(full = kde_prediction_set, plugin = plugin)
#' coverage_study(methods, distribution_bimodal(), n = 30, repeats = 10)$summary[1:6]
#' @seealso [study_methods], [coverage_check()], [distributions]
#' @export
coverage_study <- function(methods, distribution, n, repeats = 200, volumes = TRUE, test_size = NULL,
                           n_jobs = NULL, rng = NULL, progress = NULL) {
  pool <- new.env()
  on.exit(stop_workers(pool))
  withr::local_preserve_seed()
  forward("studies.coverage_study", in_workers = function(workers, round) {
    if (is.null(pool$cluster)) start_workers(pool, workers, methods)
    run_round(pool, round)
  })
}
