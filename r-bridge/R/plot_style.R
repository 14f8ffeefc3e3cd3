# Okabe and Ito's colours, which colour-blind readers can tell apart.
blue <- "#0072B2"
vermilion <- "#D55E00"
green <- "#009E73"

# Fills for nested sets, palest for the widest.
shades <- function(count) {
  strength <- if (count == 1) 0.3 else seq(0.18, 0.6, length.out = count)
  grDevices::rgb(grDevices::colorRamp(c("white", blue))(strength), maxColorValue = 255)
}

percent <- function(share) ifelse(is.na(share), NA, paste0(signif(100 * share, 7), "%"))

# Levels as a factor with the widest set first, so that narrower ones are drawn over it.
level_names <- function(alpha, noun) {
  levels <- sort(unique(alpha))
  factor(match(alpha, levels), seq_along(levels), paste(percent(1 - levels), noun))
}

as_title <- function(name) sub("^(.)", "\\U\\1", gsub("_", " ", name), perl = TRUE)

clamp <- function(x, range) pmin(pmax(x, range[[1]]), range[[2]])

# At most `most` evenly spread positions out of n.
thinned <- function(n, most) round(seq(1, n, length.out = min(n, most)))

line_colours <- function(count) rep_len(c(blue, vermilion, green, "#CC79A7", "#E69F00", "#56B4E9", "black"), count)

plot_tuning <- function(tuning) {
  if (nrow(tuning) == 0) fail("nothing was tuned, so there is no tuning to plot")
  parameter <- names(tuning)[[1]]
  criterion <- if ("volume" %in% names(tuning)) "volume" else names(tuning)[[ncol(tuning) - 1]]
  tried <- tuning[[parameter]]
  adaptive <- "warped" %in% names(tuning)
  tuning$columns <- if (adaptive) ifelse(tuning$warped, "Warped", "Plain") else "Plain"
  ggplot(tuning, aes(.data[[parameter]], .data[[criterion]], colour = .data$columns)) +
    list(if (anyDuplicated(tuning$columns)) geom_line(na.rm = TRUE)) +
    geom_point(na.rm = TRUE) +
    scale_colour_manual("Columns", values = c(Plain = blue, Warped = green)) +
    list(if (!adaptive) guides(colour = "none")) +
    geom_vline(xintercept = tried[tuning$chosen], colour = vermilion, linetype = "dashed") +
    list(if (is.double(tried) && all(tried > 0)) scale_x_log10()) +
    labs(x = as_title(parameter), y = as_title(criterion)) +
    labs(caption = if (adaptive) "Dashed: the largest share" else "Dashed: the value chosen")
}
