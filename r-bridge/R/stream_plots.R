#' @rdname stream_methods
#' @export
autoplot.confsets_stream_result <- function(object, kind = c("rates", "error", "refusal", "classes", "scores"),
                                            alpha = NULL, step = NULL, label = NULL, ...) {
  kind <- match.arg(kind)
  if (kind == "classes" || (kind == "rates" && is_classifier(object))) {
    picture <- call_python("labels.class_rates", list(result = object, alpha = alpha), call = sys.call(-1))
    return(plot_classes(picture))
  }
  if (kind == "scores") {
    arguments <- list(result = object, alpha = alpha, step = step, label = label)
    return(plot_scores(call_python("pictures.scores", arguments, call = sys.call(-1))))
  }
  running <- call_python("pictures.running", list(result = object, alpha = alpha), call = sys.call(-1))
  labelled <- !anyNA(running$error_rate)
  if (kind == "error" && !labelled) {
    fail("these rows have no labels, so no errors; give them with evaluate(result, y)")
  }
  available <- c(if (labelled) "error", "refusal")
  plot_rates(running, if (kind == "rates") available else kind)
}

plot_classes <- function(picture) {
  rates <- picture$rates
  kinds <- c("Decisions for it that are right", "Its rows refused")
  points <- data.frame(
    label = factor(rates$label, rev(levels(rates$label))),
    kind = rep(kinds, each = nrow(rates)),
    share = c(rates$precision, rates$refusal_rate)
  )
  ggplot(points, aes(.data$share, .data$label, colour = .data$kind, shape = .data$kind)) +
    geom_point(size = 2.5, na.rm = TRUE) +
    scale_colour_manual(NULL, values = c(blue, vermilion)) +
    scale_shape_manual(NULL, values = c(16, 4)) +
    scale_x_continuous(labels = percent, limits = 0:1) +
    labs(x = NULL, y = "Class", subtitle = picture$title) +
    theme(legend.position = "bottom")
}

plot_rates <- function(running, kinds) {
  changes <- unique(running$n[running$forgot])
  running <- running[running$n %in% evenly_spaced(max(running$n), 2000), ]
  titles <- c(error = "Error so far", refusal = "Refused so far")
  rates <- do.call(rbind, lapply(kinds, function(kind) {
    data.frame(running[c("n", "alpha", "curve")], panel = titles[[kind]], rate = running[[paste0(kind, "_rate")]])
  }))
  rates$level <- factor_in_order(rates$curve)
  errors <- rates[rates$panel == titles[["error"]], ]
  # The first few rows' range would dwarf the rest.
  top <- max(2.5 * errors$alpha, errors$rate, 0)
  bound <- function(share) pmin(stats::qbinom(share, errors$n, errors$alpha) / errors$n, top)
  errors$lower <- bound(0.025)
  errors$upper <- bound(0.975)
  ggplot(rates, aes(.data$n, colour = .data$level)) +
    geom_ribbon(aes(ymin = .data$lower, ymax = .data$upper, fill = .data$level), errors, colour = NA, alpha = 0.15) +
    geom_line(aes(y = .data$alpha), errors, linetype = "dashed") +
    list(if (length(changes)) geom_rug(data = data.frame(n = changes), colour = "grey30")) +
    geom_line(aes(y = .data$rate)) +
    facet_wrap("panel", ncol = 1, scales = "free_y") +
    scale_y_continuous(labels = percent, limits = c(0, NA)) +
    scale_colour_manual(NULL, values = line_colours(nlevels(rates$level)), aesthetics = c("colour", "fill")) +
    labs(
      x = "Rows predicted", y = NULL,
      caption = paste(
        if (nrow(errors)) "Dashed: the error allowed. Shaded: its 95% range by chance.",
        if (length(changes)) "Ticks: earlier rows forgotten.", ""
      )
    )
}

plot_scores <- function(picture) {
  vectors <- picture$vectors
  ends <- range(Filter(is.finite, c(vectors$score, vectors$conjugate)), if (nrow(vectors) < 3) 0:1)
  ends <- grDevices::extendrange(ends)
  vectors$score <- clamp(vectors$score, ends)
  vectors$conjugate <- clamp(vectors$conjugate, ends)
  conjugate_cut <- clamp(picture$cuts[[1]], ends)
  classical_cut <- clamp(picture$cuts[[2]], ends)
  low <- ends[[1]]
  high <- ends[[2]]
  accepted <- data.frame(
    score = c(low, conjugate_cut, conjugate_cut, high, low),
    conjugate = c(low, low, conjugate_cut, high, high)
  )
  ggplot(vectors, aes(.data$score, .data$conjugate)) +
    geom_polygon(data = accepted, fill = vermilion, colour = vermilion, alpha = 0.12) +
    geom_vline(xintercept = classical_cut, colour = green, linetype = "dashed") +
    geom_point(data = vectors[!vectors$candidate, ], colour = blue, alpha = 0.7) +
    geom_point(data = vectors[vectors$candidate, ], shape = 8, size = 4, stroke = 1) +
    labs(
      x = "Score under the row's own label", y = "Smallest score under another label", title = picture$title,
      caption = "Star: this row. Shaded: the conjugate rule accepts. Dashed: the classical rule accepts up to here."
    )
}
