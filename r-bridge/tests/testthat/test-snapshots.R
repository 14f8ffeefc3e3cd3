patients <- function(n) {
  withr::with_seed(n, {
    rows <- data.frame(id = factor(sprintf("patient-%05d", sample(99999, n))), age = runif(n, 20, 80))
    cbind(rows, secret = rnorm(n), level = exp(rows$age / 50 + rnorm(n, sd = 0.1)))
  })
}

# Whether the bytes that saveRDS() writes hold any of these numbers or texts.
holds <- function(result, values) {
  path <- withr::local_tempfile()
  saveRDS(result, path, compress = FALSE)
  bytes <- readBin(path, "raw", file.size(path))
  patterns <- if (is.numeric(values)) {
    c(lapply(values, writeBin, raw(), endian = "big"), lapply(values, writeBin, raw(), endian = "little"))
  } else {
    lapply(as.character(values), charToRaw)
  }
  any(vapply(patterns, function(pattern) length(grepRaw(pattern, bytes, fixed = TRUE)) > 0, NA))
}

test_that("a result keeps nothing of the environment that it was made in, nor columns that it does not use", {
  analyse <- function(rows, others) {
    power <- 2
    stretch <- function(x) x^power
    gamma <- glm(level ~ age, Gamma("log"), others)
    growth <- nls(level ~ exp(a * age / power), others, list(a = 0.04))
    list(
      prediction_intervals(level ~ age, rows, fitted = growth),
      prediction_set(~ stretch(age) + level, rows, "mean"),
      prediction_set(rows$age, function(points) abs(points - power)),
      prediction_intervals(level ~ poly(age, 2), rows),
      prediction_intervals(level ~ age, rows, fitted = gamma, weights = function(X) stretch(X$age)),
      prediction_intervals(level ~ age, rows, fitted = mgcv::gam(level ~ s(age, k = 4), data = others[c(2, 4)])),
      prediction_intervals(level ~ age, rows, model = function(data) lm(level ~ age, data), subjects = "id")
    )
  }
  rows <- patients(200)
  others <- patients(50)
  expect_true(holds(rows, rows$secret) && holds(rows, rows$id))
  for (result in analyse(rows, others)) {
    expect_false(holds(result, c(rows$secret[1:20], others$secret[1:20])))
    expect_false(holds(result, "patient-"))
    new <- rows[1:2, if (is.null(design_of(result))) "age" else TRUE]
    before <- predict(result, new)
    expect_identical(predict(through_file(result), new), before)
  }
})

test_that("a model that its owner changes later does not change a result", {
  rows <- patients(60)
  line <- lm(level ~ age, patients(30))
  box <- list2env(list(slope = 0.05), parent = emptyenv())
  power <- 1
  curve <- lm(level ~ I(age^power), patients(30))
  models <- list(function(X) predict(line, X), function(X) box$slope * X$age, curve)
  results <- lapply(models, function(model) prediction_intervals(level ~ age, rows, fitted = model))
  before <- lapply(results, predict, rows[1:2, ])
  line <- lm(10 * level ~ age, rows)
  box$slope <- 5
  power <- 2
  expect_identical(lapply(results, predict, rows[1:2, ]), before)
  expect_identical(lapply(through_file(results), predict, rows[1:2, ]), before)
})

test_that("a snapshot of a function gives the same values", {
  make <- function(unused, ...) {
    factorial <- function(n) if (n < 2) 1 else n * factorial(n - 1)
    hidden <- 7
    count <- 0
    list(
      function(x) factorial(x), function(x) get("hidden") * x, function(x) sum(x, ...), stats::ecdf(1:9),
      Vectorize(function(x) hidden + x), function(x) count <<- x + hidden, stats::splinefun(1:5, (1:5)^2),
      function(x) unname(coef(lm(y ~ I(u * hidden), data.frame(u = 1:x, y = 2:5))))
    )
  }
  for (f in make(, 100)) expect_identical(through_file(snapshot(f))(4), f(4))
})

test_that("a linear model is kept as coefficients that predict as it does", {
  cars <- transform(mtcars, gear = ordered(gear), twice = 2 * wt, kind = ifelse(am == 1, "manual", "automatic"))
  models <- list(
    lm(mpg ~ poly(hp, 2) * kind + gear + wt + twice, cars), lm(cbind(mpg, qsec) ~ splines::ns(wt, 2), cars),
    glm(carb ~ wt + offset(log(hp)), poisson, cars, offset = log(drat)), MASS::rlm(mpg ~ wt + gear, cars),
    lm(mpg ~ 0 + gear, cars, contrasts = list(gear = "contr.sum")), quantreg::rq(mpg ~ wt, c(0.1, 0.9), cars)
  )
  for (model in models) {
    for (new in list(cars[1:5, ], cars[9, ])) {
      expected <- suppressWarnings(predict_responses(model, new))
      expect_equal(as.vector(linear_predictions(linear_parts(model), new)), as.vector(expected))
    }
  }
})

test_that("without_rows() leaves no row in what is saved, and the same answers", {
  rows <- patients(400)
  rownames(rows) <- rows$id
  make <- function(rows) prediction_set(~ age + level, rows, method = "split")
  whole <- make(rows)
  lean <- through_file(without_rows(whole))
  expect_true(holds(whole, rows$age[1:3]))
  # The pilot's median of each column is part of the fit.
  medians <- vapply(whole$pilot, stats::quantile, c(0, 0), c(0.49, 0.51), type = 1)
  for (name in c("age", "level")) {
    values <- rows[[name]]
    expect_false(holds(lean, values[values < medians[1, name] | values > medians[2, name]]))
  }
  expect_false(holds(lean, "patient-"))
  expect_identical(predict(lean, rows[1:9, ]), predict(whole, rows[1:9, ]))
  expect_error(predict(lean), "give newdata")
  expect_error(without_rows(prediction_set(precip, "knn")), "cannot do without them")
})

test_that("so it does around a model of R's, or else it says why not", {
  rows <- patients(400)
  rows$ward <- gl(40, 10)
  around <- function(model, ...) prediction_intervals(level ~ age, rows, model = model, ...)
  results <- list(
    around(function(data) glm(level ~ age, Gamma("log"), data)),
    around(function(data) lm(level ~ age, data), method = "cv+", folds = 3),
    around(function(data) suppressMessages(lme4::lmer(level ~ age + (1 | ward), data)), subjects = "ward")
  )
  for (whole in results) {
    lean <- through_file(without_rows(whole))
    expect_identical(predict(lean, rows[1:9, ]), predict(whole, rows[1:9, ]))
    kept <- vapply(1:40, function(at) holds(lean, rows$age[[at]]) && holds(lean, rows$level[[at]]), NA)
    expect_false(any(kept))
  }
  expect_error(without_rows(around(function(data) loess(level ~ age, data, surface = "direct"))), "may hold its rows")
})

test_that("identifiers that a model ignores are not kept, and the data's own rows are still answered", {
  rows <- patients(200)
  line <- lm(level ~ age, patients(50))
  for (make in c(prediction_intervals, regression_set)) {
    r <- make(level ~ ., rows, fitted = line)
    expect_false(holds(r, "patient-"))
    expect_identical(predict(r)$upper, predict(r, rows)$upper)
    gaps <- transform(rows[1:2, ], age = c(NA, 50))
    expect_identical(is.na(predict(without_rows(r), gaps)$upper), c(TRUE, FALSE))
  }
})
