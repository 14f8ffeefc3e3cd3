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

percent <- function(share) ifelse(is.na(share), NA, paste0(signif(100 * share, 7), "%"))

# A factor such as "90% set", with the widest set first, so that narrower ones are drawn over it.
coverage_labels <- function(alpha, noun) {
  distinct <- sort(unique(alpha))
  factor(match(alpha, distinct), seq_along(distinct), paste(percent(1 - distinct), noun))
}

as_title <- function(name) sub("^(.)", "\\U\\1", gsub("_", " ", name), perl = TRUE)

line_colours <- function(count) rep_len(c(blue, vermilion, green, "#CC79A7", "#E69F00", "#56B4E9", "black"), count)
