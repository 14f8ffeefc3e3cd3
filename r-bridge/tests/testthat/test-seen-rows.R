test_that("a model that was trained on these very rows is refused, however they are ordered or named", {
  sleep <- lme4::sleepstudy
  models <- list(
    lm(Reaction ~ poly(Days, 2), sleep), mgcv::gam(Reaction ~ s(Days, k = 4), data = sleep),
    lme4::lmer(Reaction ~ Days + (1 | Subject), sleep), nlme::lme(Reaction ~ Days, sleep, random = ~ 1 | Subject),
    ranger::ranger(Reaction ~ Days, sleep, num.trees = 30, seed = 1),
    parsnip::fit(parsnip::linear_reg(), Reaction ~ Days, sleep), loess(Reaction ~ Days, sleep),
    nls(Reaction ~ a * exp(b * Days), sleep, list(a = 250, b = 0.03))
  )
  shuffled <- tibble::as_tibble(sleep[(1:180 * 47) %% 180 + 1, ])
  for (model in models) {
    for (rows in list(sleep, shuffled, shuffled[1:40, ])) {
      expect_error(prediction_intervals(Reaction ~ Days, rows, fitted = model), "trained on rows of this data")
    }
    expect_error(prediction_intervals(sleep[-1], sleep$Reaction, fitted = model), "trained on rows of this data")
  }
  forest <- ranger::ranger(Species ~ ., flowers, num.trees = 30, probability = TRUE, seed = 1)
  expect_error(classify(Species ~ ., flowers, iris, fitted = forest), "trained on rows of this data.*leave it out")
  whole <- function(data) ranger::ranger(Reaction ~ Days, sleep, num.trees = 30, seed = 1)
  expect_error(prediction_intervals(Reaction ~ Days, sleep, model = whole), "outside the pilot")
})

test_that("rows that only happen to be equal are not taken for the same", {
  withr::local_seed(1)
  tables <- list(
    ratings = function() tibble::tibble(x = sample(5, 200, TRUE), y = rbinom(200, 4, x / 6)),
    rounded = function() tibble::tibble(x = round(rnorm(200), 1), y = round(x + rnorm(200), 1)),
    doses = function() tibble::tibble(x = 1:200, y = rbinom(200, 1, plogis((x - 100) / 5)))
  )
  for (draw in tables) {
    expect_false(any(replicate(30, has_seen(lm(y ~ x, draw()), draw(), NULL))))
    other <- draw()
    expect_false(has_seen(nls(y ~ a * x, draw(), list(a = 1)), other, other$y))
    expect_false(has_seen(ranger::ranger(y ~ x, draw(), num.trees = 20, seed = 1), other, other$y))
  }
})
