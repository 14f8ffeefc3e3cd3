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

# New processes, since a fork of one that has run OpenMP threads can hang. They are given this session's
# packages, and the global variables that the methods use.
start_workers <- function(pool, workers, methods) {
  pool$busy <- TRUE
  pool$cluster <- parallel::makePSOCKcluster(workers$count)
  pool$ids <- unlist(parallel::clusterCall(pool$cluster, Sys.getpid))
  parallel::clusterCall(pool$cluster, ".libPaths", .libPaths())
  parallel::clusterCall(pool$cluster, Sys.setenv, RETICULATE_PYTHON = workers$python, OMP_NUM_THREADS = workers$threads)
  parallel::clusterCall(pool$cluster, lapply, rev(.packages()), require, character.only = TRUE)
  used <- lapply(methods, function(method) names(globals::globalsOf(method, environment(method), mustExist = FALSE)))
  parallel::clusterExport(pool$cluster, intersect(unlist(used), names(globalenv())))
}

run_round <- function(pool, round) {
  pool$busy <- TRUE
  done <- tryCatch(
    parallel::clusterApplyLB(pool$cluster, round$batches, run_batch, round$trials),
    error = function(error) {
      fail(paste0("a worker died (", conditionMessage(error), "); if it ran out of memory, lower n_jobs"))
    }
  )
  pool$busy <- FALSE
  for (batch in done) lapply(batch$conditions, resignal)
  lapply(done, `[[`, "rows")
}

# In a worker: the `rows` of a batch's results, and the `conditions` for the user's session to signal.
run_batch <- function(batch, trials) {
  conditions <- list()
  keep <- function(condition) {
    conditions[[conditionMessage(condition)]] <<- condition
  }
  run <- function() call_python("studies.run", list(trials = trials, batch = batch))
  rows <- tryCatch(withCallingHandlers(run(), warning = keep, message = keep), error = keep)
  list(rows = rows, conditions = conditions)
}

stop_workers <- function(pool) {
  if (isTRUE(pool$busy)) {
    tools::pskill(pool$ids)
    for (node in pool$cluster) close(node$con)
  } else if (!is.null(pool$cluster)) {
    parallel::stopCluster(pool$cluster)
  }
}

#' Use a coverage study
#'
#' @param object,x A study from [coverage_study()].
#' @param kind Which of `"coverage"`, `"volume"` and `"symmetric_difference"` to draw against the sample size.
#'   By default the first and, if it was measured, the last.
#' @param ... Ignored.
#' @return `tidy()` and `augment()` give the study's `draws`. `autoplot()` gives a ggplot of the means, with
#'   two standard errors either side.
#' @examples
#' methods <- list(kde = kde_prediction_set)
#' study <- coverage_study(methods, distribution_bimodal(), n = c(20, 80), repeats = 5)
#' autoplot(study)
#' @name study_methods
#' @seealso [coverage_study()], [confsets_object]
#' @export
tidy.confsets_coverage_study <- function(x, ...) x$draws

#' @rdname study_methods
#' @export
augment.confsets_coverage_study <- function(x, ...) {
  refuse_dots(...)
  x$draws
}

#' @rdname study_methods
#' @export
autoplot.confsets_coverage_study <- function(object, kind = NULL, ...) {
  summary <- object$summary
  measured <- Filter(function(name) !all(is.na(summary[[name]])), c("coverage", "volume", "symmetric_difference"))
  kinds <- if (is.null(kind)) setdiff(measured, "volume") else match.arg(kind, measured, several.ok = TRUE)
  goals <- list(coverage = 1 - summary$alpha, volume = summary$oracle_volume, symmetric_difference = 0)
  means <- do.call(rbind, lapply(kinds, function(name) {
    data.frame(
      summary[c("method", "n", "alpha")],
      panel = as_title(name), mean = summary[[name]], error = 2 * summary[[paste0(name, "_se")]], goal = goals[[name]]
    )
  }))
  means$method <- factor_in_order(means$method)
  means$level <- factor(signif(means$alpha, 7))
  apart <- position_dodge(0.03 * max(diff(range(log10(means$n))), 0.3))
  lines <- aes(.data$n, .data$mean, colour = .data$method, group = interaction(.data$method, .data$level))
  ggplot(means, lines) +
    geom_hline(aes(yintercept = .data$goal), colour = "grey40", linetype = "dotted", na.rm = TRUE) +
    list(if (length(unique(means$n)) > 1) geom_line(position = apart, na.rm = TRUE)) +
    geom_linerange(
      aes(ymin = .data$mean - .data$error, ymax = .data$mean + .data$error),
      position = apart, na.rm = TRUE
    ) +
    geom_point(aes(shape = .data$level), position = apart, na.rm = TRUE) +
    facet_wrap("panel", scales = "free_y") +
    scale_x_log10(breaks = unique(means$n), minor_breaks = NULL) +
    scale_colour_manual(NULL, values = line_colours(nlevels(means$method))) +
    labs(x = "Sample size n", y = NULL, shape = "alpha", caption = "Dotted: the oracle. Bars: two standard errors.")
}
