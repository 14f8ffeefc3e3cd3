sleep <- lme4::sleepstudy
first_six <- sleep$Subject %in% levels(sleep$Subject)[1:6]
days <- data.frame(Days = c(0, 9))

# Counts from ten clinics, with unequal exposures.
visits <- withr::with_seed(1, {
  rows <- data.frame(x = runif(300), clinic = factor(rep(1:10, 30)), years = runif(300, 1, 3), arm = gl(3, 100))
  transform(rows, n = rpois(300, years * exp(3 + x + rnorm(10, sd = 0.3)[clinic])))[sample(300), ]
})
earlier <- visits[1:200, ]
later <- visits[201:300, ]

test_that("a mixed model that is trained on the pilot gives intervals for a new subject", {
  trainers <- list(
    function(data) lme4::lmer(Reaction ~ Days + (1 | Subject), data),
    function(data) nlme::lme(Reaction ~ Days, data, random = ~ 1 | Subject)
  )
  for (train in trainers) {
    r <- prediction_intervals(Reaction ~ Days, sleep, model = train, subjects = "Subject", level = 0.8)
    pilot <- sleep[r$pilot, ]
    expect_true(all(table(droplevels(pilot$Subject)) == 10))
    expected <- drop(cbind(1, days$Days) %*% nlme::fixef(train(pilot)))
    expect_equal(predict(through_file(r), days)$fit, expected, tolerance = 1e-6)
    expect_identical(predict(r, cbind(days, Subject = pilot$Subject[[1]])), predict(r, days))
    expect_output(print(r), "new subject")
  }
  plain <- prediction_intervals(sleep[2:3], sleep[1], model = train, subjects = "Subject", level = 0.8)
  expect_equal(predict(plain, days), predict(r, days))
})

test_that("one that was fitted to other subjects predicts by its fixed effects", {
  mixed <- lme4::lmer(Reaction ~ Days + (1 | Subject), sleep[first_six, ])
  for (formula in c(Reaction ~ Days, Reaction ~ Days + (1 | Subject), Reaction ~ .)) {
    r <- prediction_intervals(formula, sleep[!first_six, ], fitted = mixed, subjects = "Subject")
    expect_equal(predict(r, days)$fit, unname(predict(mixed, days, re.form = NA)))
  }
  expect_output(print(r), "model lmer\\b")
  early_days <- lme4::lmer(Reaction ~ Days + (1 | Subject), sleep[sleep$Days < 5, ])
  expect_error(
    prediction_intervals(Reaction ~ Days, sleep[sleep$Days >= 5, ], fitted = early_days, subjects = "Subject"),
    "trained on subjects of this data, such as '308'"
  )
})

test_that("generalised mixed models predict on the response's scale, offsets included", {
  laplace <- lme4::glmer(n ~ x + arm + offset(log(years)) + (1 | clinic), earlier, poisson, nAGQ = 0)
  pql <- MASS::glmmPQL(n ~ x + arm, ~ 1 | clinic, poisson, earlier, verbose = FALSE)
  new <- transform(later[1:3, ], clinic = factor(c(1, 2, 99)))
  fit <- function(model, ...) predict(through_file(prediction_intervals(n ~ x, later, fitted = model, ...)), new)$fit
  expect_equal(fit(laplace), unname(predict(laplace, new, type = "response", allow.new.levels = TRUE)))
  by_level <- function(level) as.vector(predict(pql, new, type = "response", level = level))
  expect_equal(fit(pql), c(by_level(1)[1:2], by_level(0)[[3]]))
  expect_equal(fit(laplace, subjects = 1:100), unname(predict(laplace, new, type = "response", re.form = NA)))
  expect_equal(fit(pql, subjects = 1:100), by_level(0))
})

test_that("a binomial mixed model classifies", {
  busy <- function(rows) transform(rows, load = factor(n > 65, labels = c("quiet", "busy")))
  model <- lme4::glmer(load ~ x + years + (1 | clinic), busy(earlier), binomial, nAGQ = 0)
  chances <- function(rows) {
    chance <- predict(model, rows, type = "response")
    cbind(quiet = 1 - chance, busy = chance)
  }
  sets <- function(fitted) classify(load ~ x + years + clinic, busy(later), later[1:9, ], fitted = fitted)$pvalues
  expect_equal(sets(model), sets(chances))
})
