#' Does a result cover often enough?
#'
#' The guarantee is an average over samples: one set from 40 rows may well cover 84% or 95%. The p-value
#' allows for that, as well as for the noise in the count. A small one says that the new points are not
#' exchangeable with the data, or that the method is not valid.
#'
#' @param result A set, a regression set, a band, intervals, or a stream's result with its labels.
#' @param new Points, or rows of covariates, that were not used to build the result. A stream takes none, and
#'   intervals use their own `X_new` by default.
#' @param y_new For a regression, the responses of those rows.
#' @param by Report coverage within groups: the name of a column of `new`, or a value for each row. A number
#'   with over ten distinct values is cut into five slices. Few results promise to cover each group, so here
#'   a small p-value shows where one is weak.
#' @param confidence The level of the interval from `lower` to `upper`.
#' @param check A data frame from `coverage_check()`.
#' @return A data frame with a row for each level, and for each group: `alpha`, `n`, `coverage`, `lower`,
#'   `upper` and `p_value`. `coverage_chart()` gives a ggplot of it, in which a group is marked if its p-value
#'   is under 0.05, shared among the groups.
#' @examples
#' coverage_check(kde_prediction_set(faithful[1:150, ]), faithful[151:272, ])
#' r <- prediction_intervals(quakes[1:500, 1:4], quakes$stations[1:500], width = "constant")
#' coverage_chart(coverage_check(r, quakes[501:1000, ], quakes$stations[501:1000], by = "mag"))
#' @seealso [coverage_study()], [drift_check()]
#' @export
coverage_check <- function(result, new = NULL, y_new = NULL, by = NULL, confidence = 0.95) {
  forward("coverage_check")
}

#' @rdname coverage_check
#' @export
coverage_chart <- function(check) {
  picture <- forward("pictures.coverage")
  check <- picture$check
  labels <- sprintf("%s (n = %s)", check$group, prettyNum(check$n, big.mark = ","))
  check$group <- factor(labels, rev(unique(labels)))
  check$level <- coverage_labels(check$alpha, "nominal")
  # A group's levels are set a little apart, or one's interval would hide another's.
  n_levels <- nlevels(check$level)
  from_middle <- as.integer(check$level) - (n_levels + 1) / 2
  check$place <- as.integer(check$group) - 0.5 * from_middle / n_levels
  ggplot(check, aes(.data$coverage, .data$place, colour = .data$level)) +
    geom_vline(aes(xintercept = 1 - .data$alpha, colour = .data$level), linetype = "dashed") +
    geom_linerange(aes(xmin = .data$lower, xmax = .data$upper), show.legend = FALSE) +
    geom_point(show.legend = FALSE) +
    geom_point(data = check[check$low, ], colour = vermilion, shape = 18, size = 4) +
    scale_colour_manual(NULL, values = rep_len(c(blue, green, "#CC79A7", "black"), n_levels)) +
    scale_x_continuous(labels = percent) +
    scale_y_continuous(
      breaks = seq_len(nlevels(check$group)), labels = levels(check$group), minor_breaks = NULL,
      expand = expansion(add = 0.5)
    ) +
    labs(
      x = "Coverage, with its confidence interval", y = picture$name,
      caption = if (any(check$low)) "Diamonds: too low to be chance"
    )
}
