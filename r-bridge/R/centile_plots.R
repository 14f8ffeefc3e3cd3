# Centile charts: smooth, labelled curves over faint points.

# `chart` has the fields of Chart in confsets/regression/chart.py.
plot_chart <- function(chart) {
  titles <- unique(chart$curves$panel)
  curves <- chart$curves
  curves$y <- curves$value
  curves$.chart <- curves$panel
  points <- chart$points
  n_hidden <- sum(points$y != clamp(points$y, chart$y_limits))
  notes <- c(
    if (nzchar(chart$caption)) paste0("Rows near ", chart$caption, "."),
    if (n_hidden) paste(n_hidden, "of the points lie beyond the axes.")
  )
  categories <- chart$y_levels
  in_panels <- length(titles) > 1
  ggplot(mapping = aes(.data$x, .data$y)) +
    data_points(points, colour = "grey45") +
    centile_layers(curves, aes(), list(colour = blue)) +
    list(if (in_panels) facet_wrap(vars(factor(.data$panel, titles)))) +
    # Room on the right for the labels, which take more of a narrow panel.
    scale_x_continuous(expand = expansion(c(0.02, if (in_panels) 0.15 else 0.08))) +
    list(if (length(categories)) scale_y_continuous(breaks = seq_along(categories) - 1, labels = categories)) +
    coord_cartesian(chart$x_limits, chart$y_limits) +
    theme_classic() +
    theme(strip.background = element_blank()) +
    labs(x = chart$x_label, y = chart$y_label, caption = if (length(notes)) paste(notes, collapse = " "))
}

# Text that is pushed apart as little as will keep it a twenty-fifth of the panel's height apart, on any scale.
GeomCentileLabel <- ggproto("GeomCentileLabel", GeomText, # nolint: object_name_linter.
  draw_panel = function(data, panel_params, coord) {
    data <- data[order(data$y), ]
    edges <- coord$backtransform_range(panel_params)$y
    gap <- diff(edges) / 25
    steps <- gap * seq_len(nrow(data))
    within_panel <- edges - c(gap / 2, max(steps) + gap / 2)
    # Less these steps, the heights need only be in order, so the nearest are their isotonic regression.
    in_order <- stats::isoreg(data$y - steps)$yf
    data$y <- clamp(in_order, within_panel) + steps
    GeomText$draw_panel(data, panel_params, coord)
  }
)

# Thin curves, a thick median, and a label at the end of each. `mapping` and `style` are for all of them.
centile_layers <- function(curves, mapping, style, inherit.aes = TRUE) {
  of_lines <- aes(!!!mapping, group = interaction(.data$.chart, .data$q))
  lines <- function(rows, linewidth) {
    look <- with_defaults(style, mapping, linewidth = linewidth)
    do.call(geom_line, c(list(of_lines, curves[rows, ], inherit.aes = inherit.aes, na.rm = TRUE), look))
  }
  drawn <- curves[!is.na(curves$y), ]
  curve_ends <- drawn[!duplicated(drawn[c(".chart", "q")], fromLast = TRUE), ]
  labels <- layer(
    geom = GeomCentileLabel, stat = "identity", position = "identity", show.legend = FALSE, inherit.aes = inherit.aes,
    data = curve_ends,
    mapping = aes(!!!mapping[names(mapping) %in% c("x", "y", "colour")], label = paste0(" ", .data$label)),
    params = c(style[names(style) == "colour"], hjust = 0, size = 3, na.rm = TRUE)
  )
  list(lines(curves$q != 0.5, 0.4), lines(curves$q == 0.5, 1), labels)
}
