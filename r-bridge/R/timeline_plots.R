# Values in time: drift checks, control charts and forecasts.

# `scene` comes from Python, and has the `values` in time with any `bands`, `marks`, `events` and `limits`.
plot_timeline <- function(scene) {
  is_crowded <- nrow(scene$values) > 500
  has_limits <- nrow(scene$limits) > 0
  ggplot(scene$values, aes(.data$x)) +
    timeline_bands(scene$bands) +
    timeline_values(scene, is_crowded) +
    timeline_marks(scene$marks, is_crowded) +
    timeline_events(scene$events) +
    list(if (has_limits) geom_hline(yintercept = scene$limits$y, colour = vermilion, linetype = "dashed")) +
    list(if (scene$log) scale_y_log10()) +
    coord_cartesian(ylim = scene$view) +
    theme(legend.position = "bottom") +
    labs(
      x = as_title(scene$x_label), y = scene$y_label, subtitle = scene$title,
      caption = if (has_limits) paste("Dashed:", scene$limits$label)
    )
}

timeline_bands <- function(bands) {
  if (!NROW(bands)) {
    return(NULL)
  }
  bands$label <- factor_in_order(bands$label)
  list(
    geom_ribbon(aes(ymin = .data$lower, ymax = .data$upper, fill = .data$label, group = .data$piece), bands),
    shades_scale(bands$label)
  )
}

# A line through the values. One that has no name only guides the eye from mark to mark.
timeline_values <- function(scene, is_crowded) {
  if (nrow(scene$values) == 1) {
    return(geom_point(aes(y = .data$y), colour = blue, na.rm = TRUE))
  }
  is_guide <- !nzchar(scene$line)
  if (is_guide && is_crowded) {
    return(NULL)
  }
  geom_line(
    aes(y = .data$y),
    na.rm = TRUE,
    colour = if (!is_guide && NROW(scene$bands)) "black" else blue,
    alpha = if (is_guide) 0.3 else 1,
    linewidth = if (is_crowded) 0.2 else 0.5
  )
}

timeline_marks <- function(marks, is_crowded) {
  if (!NROW(marks)) {
    return(NULL)
  }
  marks$label <- factor_in_order(marks$label)
  kinds <- marks$shape[!duplicated(marks$label)]
  colours <- c(dot = blue, ring = "black", up = vermilion, down = vermilion, diamond = vermilion)
  shapes <- c(dot = 16, ring = 1, up = 24, down = 25, diamond = 23)
  size <- if (is_crowded) 0.9 else 1.6
  mapping <- aes(y = .data$y, colour = .data$label, shape = .data$label, size = .data$label)
  list(
    geom_point(mapping, marks, fill = vermilion),
    scale_colour_manual(NULL, values = unname(colours[kinds])),
    scale_shape_manual(NULL, values = unname(shapes[kinds])),
    scale_size_manual(NULL, values = ifelse(kinds == "ring", 4, size))
  )
}

timeline_events <- function(events) {
  if (!nrow(events)) {
    return(NULL)
  }
  list(
    geom_vline(aes(xintercept = .data$x, linetype = factor_in_order(.data$label)), events),
    scale_linetype_manual(NULL, values = c("dotted", "dotdash"))
  )
}
