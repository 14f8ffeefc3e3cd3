two_bumps <- c(0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7)
flowers <- iris[(seq_len(150) * 47) %% 150 + 1, ]

flower_stream <- function(y = flowers$Species, ...) conjugate_predict_stream(flowers[1:4], y, ...)

ranks <- function(data, new, ...) conformal_pvalues(data, new, score = "precomputed", ...)

from_median <- function(points) abs(points - stats::median(points))

# The default score for labels, with k = 1, as a user would write it.
nearest <- function(X, y) {
  distance <- as.matrix(stats::dist(X))
  diag(distance) <- Inf
  sapply(1:3, function(class) apply(cbind(Inf, distance[, y == class, drop = FALSE]), 1, min))
}

# As in a new session, every result must then be opened from its record.
forget_results <- function() {
  session$open <- lapply(session$open, replace, "record", list(raw()))
}

through_file <- function(x) {
  path <- tempfile(fileext = ".rds")
  on.exit(unlink(path))
  saveRDS(x, path)
  forget_results()
  readRDS(path)
}

read_text <- function(lines, reader = utils::read.csv, ...) {
  path <- tempfile(fileext = ".csv")
  on.exit(unlink(path))
  writeLines(lines, path, useBytes = TRUE)
  reader(path, ...)
}

# A few rows are warned of, whatever else is wrong with them.
tiny_stream <- function(X, y) suppressWarnings(conjugate_predict_stream(X, y), "confsets_warning")

# Draw a plot with no margins, and read the red of the pixel at its centre.
centre_red <- function(plot) {
  path <- tempfile(fileext = ".bmp")
  grDevices::bmp(path, 100, 100, antialias = "none")
  print(plot + ggplot2::theme_void() + ggplot2::guides(fill = "none"))
  grDevices::dev.off()
  bytes <- as.integer(readBin(path, "raw", file.size(path)))
  start <- sum(bytes[11:14] * 256^(0:3))
  if (bytes[[29]] == 8) bytes[[57 + 4 * bytes[[start + 5051]]]] else bytes[[start + 3 * 5051]]
}
