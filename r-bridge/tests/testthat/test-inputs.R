test_that("every kind of NA is an error that counts rows from 1", {
  expect_error(ranks(c(1, 2, NA, 4), 1), "row 3 is missing", class = "confsets_error")
  expect_error(ranks(c(1, 2, NaN, 4), 1), "row 3 is missing")
  expect_error(ranks(c(1L, 2L, NA, 4L), 1), "row 3 is missing")
  expect_error(ranks(c(TRUE, NA), 1), "row 2 is missing")
  expect_error(ranks(1:3, NA), "new: column 1, row 1 is missing")
  expect_error(kde_prediction_set(cbind(1:3, c(1L, NA, 3L))), "column 2, row 2 is missing")
  expect_error(kde_prediction_set(airquality), "column 'Ozone', row 5 is missing")
  expect_error(kde_prediction_set(airquality[-1, ]), "row 4 (index 5) is missing", fixed = TRUE)
  for (y in list(c("a", NA, "b"), factor(c("a", NA, "b")), c(TRUE, NA, FALSE), c(1L, NA, 2L), c(1, NA, 2))) {
    expect_error(tiny_stream(1:3, y), "row 2 is missing")
  }
  expect_error(learn(data.frame(f = factor(c("a", NA))), 1:2), "'f', row 2 is missing")
  expect_error(kde_prediction_set(precip, alpha = NA), "alpha must be a number.*NA")
  expect_error(ranks(1:3, 1, smooth = NA), "smooth must be TRUE or FALSE, not NA")
})

test_that("containers of the same numbers give the same answer", {
  new <- data.frame(eruptions = c(2, 3), waiting = c(55, 90))
  expected <- conformal_pvalues(faithful, new)
  scaled <- faithful
  scaled$waiting <- scale(faithful$waiting, FALSE, FALSE)
  whole <- transform(faithful, waiting = as.integer(waiting))
  same <- list(as.matrix(faithful), unname(as.matrix(faithful)), as.list(faithful), scaled, whole)
  for (data in c(same, list(tibble::as_tibble(faithful), ts(faithful)))) {
    expect_equal(conformal_pvalues(data, new), expected)
  }
  cluttered <- tibble::tibble(id = c("a", NA), day = Sys.Date(), any = list(1, sum), z = 1i, new[2:1])
  expect_equal(conformal_pvalues(faithful, cluttered), expected)
  for (data in list(I(1:9), ts(1:9), array(1:9), matrix(1:9))) {
    expect_equal(ranks(data, 8)$p_value, 0.3)
  }
  bits <- readBin(writeBin(c(rbind(1:9, 0L)), raw(), endian = "little"), "double", 9, endian = "little")
  expect_equal(ranks(structure(bits, class = "integer64"), 8)$p_value, 0.3)
})

test_that("one value, one row and no rows stay tables", {
  expect_equal(ranks(1, 2), data.frame(p_value = 0.5))
  expect_equal(ranks(1:3, numeric()), data.frame(p_value = numeric()))
  s <- kde_prediction_set(faithful)
  for (point in list(faithful[1, ], unlist(faithful[1, 2:1]), c(3.6, 79))) {
    expect_equal(predict(s, point), predict(s)[1, ])
    expect_identical(nrow(augment(s, point)), 1L)
  }
  expect_identical(nrow(predict(s, faithful[0, ])), 0L)
  one <- conjugate_predict_stream(flowers[1, 1:4], "setosa", state = flower_stream()$state)
  expect_identical(dim(one$pvalues), c(1L, 3L))
  expect_error(kde_prediction_set(faithful[0, ]), "data has no rows")
})

test_that("row names are kept, and never used as positions", {
  expect_identical(rownames(conformal_pvalues(mtcars[1:2], mtcars[3:1, ])), rownames(mtcars)[3:1])
  expect_identical(attr(flower_stream()$pvalues, "row.names"), attr(flowers, "row.names"))
  expect_identical(rownames(ranks(1:9, c(a = 1, a = 2))), c("a", "a.1"))
  rows <- data.frame(x = sin(1:400))
  pilot <- kde_prediction_set(rows)$pilot
  expect_equal(pilot, rows[as.integer(rownames(pilot)), , drop = FALSE])
})

test_that("labels give the same numbers under any naming", {
  expected <- unname(as.matrix(flower_stream()$pvalues))
  codes <- as.integer(flowers$Species)
  for (labels in list(c(7, 3, 12), c(7L, 3L, 12L), c("z", "NA", "a b"), c(0.5, 1, 2), c("é", "日本", "ñ"))) {
    r <- flower_stream(labels[codes])
    expect_identical(class(r$steps), "data.frame")
    expect_equal(unname(as.matrix(r$pvalues[as.character(labels)])), expected)
    expect_identical(as.character(r$steps$label), as.character(labels[codes]))
  }
  flags <- flower_stream(codes == 2, alpha = c("TRUE" = 0.2, "FALSE" = 0.1), by_class = TRUE)
  expect_equal(flags$class_summary[1:2], data.frame(alpha = c(0.1, 0.2), label = factor(c(FALSE, TRUE))))
})

test_that("a factor's levels are the classes, in their order, seen or not", {
  levels <- c("virginica", "unseen", "setosa", "versicolor")
  r <- flower_stream(factor(flowers$Species, levels))
  expect_named(r$sets(), levels)
  expect_identical(r$state$classes, levels)
  expect_identical(levels(r$steps$decision), levels)
  expect_identical(is.na(r$steps$decision), r$steps$size != 1)
})

test_that("a feature's levels are matched by name", {
  cars <- data.frame(wt = mtcars$wt, gear = factor(mtcars$gear), vs = mtcars$vs == 1)
  new <- transform(cars[1:6, ], gear = factor(gear, c(4, 3)))
  expect_equal(classify(cars, mtcars$am, new)$pvalues, classify(cars, mtcars$am, cars[1:6, ])$pvalues)
})

test_that("names in any encoding, and text that looks like code, arrive whole", {
  names <- c(iconv("durée", "UTF-8", "latin1"), "待ち`); stop('x')")
  data <- stats::setNames(faithful, names)
  expect_named(kde_prediction_set(data)$bandwidth, names)
  data[2, 1] <- NA
  expect_error(kde_prediction_set(data), "'durée', row 2")
})

test_that("spreadsheet exports give the clean answer or name the column", {
  rows <- paste(two_bumps, 1:9, sep = ",")
  clean <- conformal_pvalues(cbind(two_bumps, 1:9), c(1, 2))
  marked <- read_text(paste0(c("\xef\xbb\xbfsize (cm),n", rows), "\r"), fileEncoding = "UTF-8-BOM")
  expect_equal(conformal_pvalues(marked, c(1, 2)), clean)
  european <- chartr(".,", ",;", c("size,n", rows))
  expect_equal(conformal_pvalues(read_text(european, utils::read.csv2), c(1, 2)), clean)
  expect_error(kde_prediction_set(read_text(european, sep = ";")), "'size', row 2 holds the text '0,4'")
  expect_error(kde_prediction_set(read_text(paste0(c("a,b", rows), ","))), "'X', row 1 is missing")
  expect_error(kde_prediction_set(read_text(c("a,b", rows, ","))), "'a', row 10 is missing")
  expect_error(kde_prediction_set(read_text(c("a,b", rows, "#N/A,1"))), "'a', row 10 holds the text '#N/A'")
  windows <- read_text(c("x,y", paste0(1:12, c(",caf\xe9", ",th\xe9"))))
  expect_identical(ncol(conjugate_predict_stream(windows["x"], windows$y)$pvalues), 2L)
})

test_that("what is no measurement is refused by name", {
  expect_error(kde_prediction_set(iris), "'Species' holds categories")
  expect_error(kde_prediction_set(data.frame(day = Sys.Date() + 1:20)), "'day', row 1")
  expect_error(kde_prediction_set(data.frame(z = 1i * 1:20)), "'z', row 1 holds the complex")
  expect_error(kde_prediction_set(array(0, c(2, 2, 2))), "3 dimensions")
  expect_error(kde_prediction_set(quote(x + y)), "class call")
  expect_error(kde_prediction_set(faithful$nothing), "data must be .* not NULL")
  expect_error(kde_prediction_set(), "\"data\" is missing")
  expect_error(kde_prediction_set(precip, alpha = 90), "pass alpha=0.1")
})

test_that("durations are never compared as bare numbers in different units", {
  start <- as.POSIXct("2020-01-01", tz = "UTC")
  hours <- (start + 3600 * 1:9) - start
  minutes <- (start + 60 * 8) - start
  expect_error(ranks(hours, minutes), "data: column 1, row 1 holds a difftime; choose its units")
  expect_error(ranks(data.frame(wait = 1:9), data.frame(wait = minutes)), "'wait', row 1 holds a difftime")
  expect_error(learn(1:9, hours), "difftime vector cannot be labels")
  expect_error(learn(1:9, 1i * 1:9), "complex vector cannot be labels")
  expect_equal(ranks(as.numeric(hours, "hours"), as.numeric(minutes, "hours"))$p_value, 1)
})

test_that("a file's empty label is missing, not a class", {
  for (factors in c(FALSE, TRUE)) {
    rows <- read_text(c("x,y", "1,a", "2,", "3,b", "4,a", "5,b"), stringsAsFactors = factors)
    expect_error(tiny_stream(rows["x"], rows$y), "label in row 2 is missing")
    expect_error(tiny_stream(rows["x"], rows["y"]), "label in row 2 is missing")
    expect_identical(learn(rows$x[-2], rows$y[-2])$classes, c("a", "b"))
  }
})

test_that("bounds may name their ends", {
  for (bounds in list(c(lower = 0, upper = 12), c(upper = 12, lower = 0))) {
    regions <- kde_prediction_set(two_bumps, 0.2, bandwidth = 1, bounds = bounds)$regions
    expect_equal(range(regions[c("lower", "upper")]), c(0, 12))
  }
})

test_that("a misnamed argument does not get an answer about other rows", {
  s <- kde_prediction_set(two_bumps, 0.2, bandwidth = 1)
  expect_error(predict(s, new_rows = 6), "no argument 'new_rows'; .* takes newdata, alpha", class = "confsets_error")
  expect_error(augment(s, data = 6), "no argument 'data'")
  expect_error(predict(s, 6, 0.2, 1), "too many arguments")
  band <- prediction_band(faithful[2], faithful[1])
  expect_error(predict(band, 70, level = 0.5), "made at level 0.9")
  expect_error(augment(band, 60, new_data = 70), "not both")
  expect_error(augment(flower_stream(), new_rows = flowers), "no argument 'new_rows'; this method takes data, newdata")
})

test_that("messages show no Python types", {
  expect_error(ranks(Sys.Date() + 1:9, 1), "row 1 holds a date or time, not a number")
  expect_error(kde_prediction_set(precip, alpha = "0.1"), "not '0.1'")
})

test_that("a file's row numbers are not taken for a measurement", {
  written <- function(data, ...) read_text(utils::capture.output(utils::write.csv(data)), ...)
  for (data in list(written(faithful), written(faithful[272:100, ], check.names = FALSE))) {
    expect_error(kde_prediction_set(data), "data: column 'X?' looks like the file's row numbers")
    expect_error(learn(data, data$waiting > 70), "X: .*row.names = 1", class = "confsets_error")
  }
  expect_equal(conformal_pvalues(faithful, written(faithful)), conformal_pvalues(faithful, faithful))
  places <- data.frame(X = 1:20, Y = sin(1:20))
  expect_equal(conformal_pvalues(places, places), conformal_pvalues(unname(places), places))
  expect_error(kde_prediction_set(written(places)), "'X.1' looks like")
  expect_error(kde_prediction_set(read_text(c("n;size", paste0(1:20, ";0,", 1:20)))), "'n.size' is several columns")
  expect_error(kde_prediction_set(dist(faithful)), "class dist")
})

test_that("a level's name matters only as a class", {
  expect_identical(kde_prediction_set(precip, alpha = c(a = 0.2, a = 0.1))$levels, c(0.2, 0.1))
  expect_identical(flower_stream(alpha = c(a = 0.2))$summary$alpha, 0.2)
  expect_identical(flower_stream()$sets(c(a = 0.1)), flower_stream()$sets())
  expect_error(
    flower_stream(alpha = c(setosa = 0.2), by_class = TRUE),
    "classes c('setosa', 'versicolor', 'virginica'), not for c('setosa')",
    fixed = TRUE
  )
})

test_that("dates and flags are labels as R prints them, in a vector or a column", {
  days <- as.Date(c("2024-03-01", "2024-03-02", "9999-12-31"))
  for (y in list(days[flowers$Species], flowers$Species == "setosa")) {
    expect_identical(as.character(flower_stream(y)$steps$label), as.character(y))
    expect_identical(learn(flowers[1:4], data.frame(y), state = learn(flowers[1:4], y))$n, 300L)
  }
  expect_error(tiny_stream(1:3, days[c(1, NA, 2)]), "row 2 is missing")
  expect_error(prediction_band(1:3, days), "holds a date or time")
  flags <- mtcars$am == 1
  expect_equal(tidy(prediction_intervals(mtcars$wt, flags, 3)), tidy(prediction_intervals(mtcars$wt, mtcars$am, 3)))
})

test_that("a model's or a distribution's bad options are named", {
  expect_error(distribution_scipy("gamma"), "^the option 'a' must be given; gamma takes a, loc, scale$")
  expect_error(distribution_scipy("gamma", shape = 2), "no option 'shape'")
  expect_error(distribution_scipy("gamma", 2), "must have a name")
  expect_error(distribution_scipy("gamma", a = -1), "gamma is not defined for a = -1")
  expect_error(distribution_scipy("poisson", mu = 1), "continuous")
  expect_equal(distribution_scipy("multivariate_normal", mean = c(0, 0))$pdf(c(0, 0)), 1 / (2 * pi))
  expect_error(sklearn_model("Ridge", lambda = 1), "^there is no option 'lambda'; Ridge takes alpha")
  expect_error(control_chart(c(0.5, 1.5)), "row 2 is 1.5")
})

test_that("a score or a distribution without its brackets has its defaults", {
  expect_identical(prediction_set(precip, score_knn)$regions, prediction_set(precip, "knn")$regions)
  expect_identical(oracle_set(distribution_bimodal)$regions, oracle_set(distribution_bimodal())$regions)
})

test_that("no entry is lost to a repeated name, and no blank in a matrix is a class", {
  methods <- list(a = kde_prediction_set, a = kde_prediction_set)
  expect_error(coverage_study(methods, distribution_bimodal(), 20), "'a' appears twice")
  expect_error(kde_prediction_set(faithful, bandwidth = c(waiting = 5, eruptions = 1, waiting = 1)), "twice")
  expect_error(tiny_stream(1:3, cbind(c("a", "", "b"))), "row 2 is missing")
  expect_identical(learn(1:4, cbind(1:4 > 2))$classes, c("FALSE", "TRUE"))
  expect_output(print(sklearn_model("MLPClassifier", hidden_layer_sizes = c(3, 3))), "[3, 3]", fixed = TRUE)
})

test_that("stacked files' row numbers are refused, but not a measurement called X", {
  stacked <- cbind(X = rep(1:136, 2), faithful)
  expect_error(kde_prediction_set(stacked), "row numbers")
  expect_error(kde_prediction_set(stats::setNames(stacked[c(1, 1, 2:272), ], c("...1", "a", "b"))), "row numbers")
  counts <- data.frame(X = as.integer(faithful$waiting), z = faithful$eruptions)
  expect_equal(ranks(counts[1], 80)$p_value, (sum(counts$X >= 80) + 1) / 273)
  expect_identical(prediction_set(counts, "mean")$summary$n, 272L)
})

test_that("categories are never second-guessed, and text is told to use factor()", {
  for (levels in list(c("1", "2", "1,2"), c("500", "1,000", "#N/A"))) {
    expect_identical(learn(data.frame(f = factor(rep(levels, 4))), rep(1:2, 6))$n, 12L)
  }
  named <- transform(flowers, Species = as.character(Species))
  expect_error(learn(named, named$Petal.Width > 1), "'Species', row 1 .*text 'setosa'.*use factor\\(\\)")
})

test_that("SPSS's missing codes are missing, and value labels name classes", {
  coded <- function(x, ...) haven::labelled_spss(x, ...)
  expect_error(ranks(coded(c(1, 999, 3), na_values = 999), 1), "row 2 is missing")
  expect_error(ranks(1:9, data.frame(x = coded(c(1L, 2L, 97L), na_range = c(90, Inf)))), "row 3 is missing")
  expect_error(kde_prediction_set(~ log(x), tibble::tibble(x = coded(c(1, 999), na_values = 999))), "row 2 is missing")
  expect_equal(ranks(coded(1:9, c(top = 9L), na_values = 999L), 8)$p_value, 0.3)
  y <- coded(c(2, 1, 5)[flowers$Species], c(no = 1, yes = 2, refused = 9), na_values = 9)
  expect_identical(learn(flowers[1:4], y)$classes, c("no", "yes", "5"))
  expect_identical(learn(flowers[1:4], tibble::tibble(y))$classes, c("no", "yes", "5"))
  y[[3]] <- 9
  expect_error(flower_stream(y), "row 3 is missing")
})

test_that("a level named by one class is never given to them all", {
  others <- "level for each of the classes c\\('setosa', 'versicolor', 'virginica'\\)"
  new <- flowers[1:2, ]
  expect_error(classify(flowers[1:4], flowers$Species, new, alpha = c(setosa = 0.02)), others)
  expect_error(classify(flowers[1:4], flowers$Species, new, alpha = list(Setosa = 0.02)), others)
  expect_error(flower_stream(alpha = c(setosa = 0.02)), others)
  state <- learn(flowers[1:4], flowers$Species, by_class = TRUE)
  expect_error(conjugate_predict_stream(new, state = state, alpha = c(setosa = 0.02)), others)
  expect_identical(classify(flowers[1:4], flowers$Species, new, alpha = c(alpha = 0.2))$levels, 0.2)
})

test_that("scikit-learn gets counts as counts and shares as shares", {
  options <- function(...) sklearn_model(...)$get_params()
  bagging <- options("BaggingRegressor", max_samples = 1.0, n_estimators = 50, max_features = 1L)
  expected <- list(max_samples = 1, n_estimators = 50L, max_features = 1L)
  expect_identical(bagging[names(expected)], expected)
  forest <- options("RandomForestRegressor", max_samples = 30, min_samples_leaf = 1, max_features = 1, random_state = 0)
  expected <- list(max_samples = 30L, min_samples_leaf = 1L, max_features = 1, random_state = 0L)
  expect_identical(forest[names(expected)], expected)
  expect_error(sklearn_model("BaggingRegressor", n_estimators = 2.5), "'n_estimators'.* must be an int")
})

test_that("class weights go by the classes' names", {
  p <- function(weights, y = flowers$Species[1:30]) {
    score <- score_estimator(sklearn_model("RidgeClassifier", class_weight = weights), folds = 2)
    unname(as.matrix(classify(flowers[1:30, 1:4], y, flowers[31:34, ], 0.3, score)$pvalues))
  }
  weighted <- p(c(virginica = 0.01))
  expect_false(identical(weighted, p(NULL)))
  expect_identical(p(list(versicolor = 1, virginica = 0.01, setosa = 1)), weighted)
  expect_identical(p(c("7" = 0.01), c(2, 3, 7)[flowers$Species[1:30]]), weighted)
  expect_error(p(c(rose = 2)), "'rose', which is not among the classes")
})

test_that("messages use R's names for things", {
  s <- prediction_set(precip, "mean")
  calls <- alist(
    coverage_check(faithful, faithful), symmetric_difference(s, as.matrix(1:3)), evaluate(1:3, 1:3),
    flower_stream(state = faithful), prediction_set(precip, function(points) matrix(0, 2, 2)),
    coverage_study(list(a = function(x) data.frame(x)), distribution_gaussian(1), 20), flower_stream(state = "a"),
    prediction_set(precip, score_fitted(function(pilot) pilot)), kde_prediction_set(precip, alpha = faithful),
    learn(c(a = 1, b = 2, c = 3), c(b = 1, a = 2, c = 1)), oracle_set(list(a = 1)), kde_prediction_set(sum)
  )
  for (call in calls) {
    error <- expect_error(eval(call), class = "confsets_error")
    expect_no_match(conditionMessage(error), "ndarray|DataFrame|Series|numpy|\\b(dict|str|float64|RFunction)\\b|\\.loc")
  }
})
