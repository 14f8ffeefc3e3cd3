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
