# Okabe and Ito's colours, which colour-blind readers can tell apart.
blue <- "#0072B2"
vermilion <- "#D55E00"
green <- "#009E73"

# Fills for nested sets, palest for the widest.
shades <- function(count) {
  strength <- if (count == 1) 0.3 else seq(0.18, 0.6, length.out = count)
  grDevices::rgb(grDevices::colorRamp(c("white", blue))(strength), maxColorValue = 255)
}

# The fill scale for a factor of nested sets.
shades_scale <- function(sets, ...) scale_fill_manual(NULL, values = shades(nlevels(sets)), ...)

factor_in_order <- function(labels) factor(labels, unique(labels))

percent <- function(share) ifelse(is.na(share), NA, paste0(signif(100 * share, 7), "%"))

# A factor such as "90% set", with the widest set first, so that narrower ones are drawn over it.
coverage_labels <- function(alpha, noun) {
  distinct <- sort(unique(alpha))
  factor(match(alpha, distinct), seq_along(distinct), paste(percent(1 - distinct), noun))
}

as_title <- function(name) sub("^(.)", "\\U\\1", gsub("_", " ", name), perl = TRUE)

clamp <- function(x, range) pmin(pmax(x, range[[1]]), range[[2]])

# At most `most` evenly spread positions out of n.
evenly_spaced <- function(n, most) round(seq(1, n, length.out = min(n, most)))

line_colours <- function(count) rep_len(c(blue, vermilion, green, "#CC79A7", "#E69F00", "#56B4E9", "black"), count)

# `tuning` has the value tried in its first column and `chosen` in its last, which follows the criterion.
plot_tuning <- function(tuning) {
  if (nrow(tuning) == 0) fail("nothing was tuned, so there is no tuning to plot")
  parameter <- names(tuning)[[1]]
  criterion <- if ("volume" %in% names(tuning)) "volume" else names(tuning)[[ncol(tuning) - 1]]
  tried <- tuning[[parameter]]
  is_adaptive <- "warped" %in% names(tuning)
  tuning$columns <- if (is_adaptive) ifelse(tuning$warped, "Warped", "Plain") else "Plain"
  ggplot(tuning, aes(.data[[parameter]], .data[[criterion]], colour = .data$columns)) +
    list(if (anyDuplicated(tuning$columns)) geom_line(na.rm = TRUE)) +
    geom_point(na.rm = TRUE) +
    scale_colour_manual("Columns", values = c(Plain = blue, Warped = green)) +
    list(if (!is_adaptive) guides(colour = "none")) +
    geom_vline(xintercept = tried[tuning$chosen], colour = vermilion, linetype = "dashed") +
    list(if (is.double(tried) && all(tried > 0)) scale_x_log10()) +
    labs(
      x = as_title(parameter), y = as_title(criterion),
      caption = if (is_adaptive) "Dashed: the largest share" else "Dashed: the value chosen"
    )
}
