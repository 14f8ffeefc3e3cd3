# Results in files, each beside its answers, which every later version must open and answer alike.
# `Rscript write.R v2` writes any that are missing. Rewriting one hides a break in the format.
library(confsets)
source("answers.R")

around <- function(shift) function(points) abs(points - mean(points) - shift)
fit_around <- function(shift) function(pilot) function(points) abs(points - mean(pilot) - shift)
flowers <- iris[(seq_len(150) * 47) %% 150 + 1, ]
set.seed(1)
long <- round(faithful[rep(1:272, 4), ] + rnorm(2176, sd = 0.2), 2)
rownames(long) <- paste("eruption", 1088:1)
power <- 2
shocks <- sf::st_as_sf(quakes[1:100, ], coords = c("long", "lat"), crs = 4326)
gamma <- glm(Petal.Width ~ log(Petal.Length), Gamma("log"), flowers[1:50, ])
line <- function(data) lm(Petal.Width ~ Petal.Length, data)
discriminant <- MASS::lda(Species ~ ., flowers[1:50, ])

results <- list(
  set = kde_prediction_set(faithful, alpha = c(0.1, 0.5)),
  named_rows = kde_prediction_set(long),
  band = prediction_band(faithful["waiting"], faithful$eruptions),
  intervals = prediction_intervals(mtcars[-(1:3), -1], mtcars$mpg[-(1:3)], mtcars[1:3, ], alpha = 0.2),
  stream = conjugate_predict_stream(flowers[1:4], flowers$Species),
  state = learn(flowers[1:4], flowers$Species),
  own_score = prediction_set(precip, around(2)),
  own_fit = prediction_set(precip, score_fitted(fit_around(3))),
  formula_set = prediction_set(~ I(wt^power) + log(mpg), mtcars, "mean"),
  map_set = prediction_set(sf::st_transform(shocks, 3460), "mean"),
  grouped_set = prediction_set(~ Petal.Length + Petal.Width, iris, "mean", by = "Species"),
  regression_set = regression_set(Petal.Width ~ log(Petal.Length), iris, by = "Species", alpha = 0.2),
  lasso = prediction_intervals(Petal.Width ~ Petal.Length * Species, iris),
  basis = prediction_intervals(Petal.Width ~ poly(Petal.Length, 2), iris),
  fitted_glm = prediction_intervals(Petal.Width ~ Petal.Length, flowers[51:150, ], fitted = gamma),
  trained_lm = prediction_intervals(Petal.Width ~ Petal.Length, iris, model = line),
  fitted_labels = classify(Species ~ ., flowers[51:150, ], flowers[1:2, ], fitted = discriminant)
)
for (name in names(results)) {
  path <- file.path(commandArgs(TRUE), paste0(name, ".rds"))
  if (!file.exists(path)) saveRDS(list(result = results[[name]], answers = answers(name, results[[name]])), path)
}
