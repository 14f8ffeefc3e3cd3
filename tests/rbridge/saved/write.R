# Results in files, each beside its answers, which every later version must open and answer alike.
# `Rscript write.R v1` writes any that are missing. Rewriting one hides a break in the format.
library(confsets)
source("answers.R")

around <- function(shift) function(points) abs(points - mean(points) - shift)
fit_around <- function(shift) function(pilot) function(points) abs(points - mean(pilot) - shift)
flowers <- iris[(seq_len(150) * 47) %% 150 + 1, ]
set.seed(1)
long <- round(faithful[rep(1:272, 4), ] + rnorm(2176, sd = 0.2), 2)
rownames(long) <- paste("eruption", 1088:1)

results <- list(
  set = kde_prediction_set(faithful, alpha = c(0.1, 0.5)),
  named_rows = kde_prediction_set(long),
  band = prediction_band(faithful["waiting"], faithful$eruptions),
  intervals = prediction_intervals(mtcars[-(1:3), -1], mtcars$mpg[-(1:3)], mtcars[1:3, ], alpha = 0.2),
  stream = conjugate_predict_stream(flowers[1:4], flowers$Species),
  state = learn(flowers[1:4], flowers$Species),
  own_score = prediction_set(precip, around(2)),
  own_fit = prediction_set(precip, score_fitted(fit_around(3)))
)
for (name in names(results)) {
  path <- file.path(commandArgs(TRUE), paste0(name, ".rds"))
  if (!file.exists(path)) saveRDS(list(result = results[[name]], answers = answers(name, results[[name]])), path)
}
