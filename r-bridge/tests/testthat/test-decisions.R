odd <- seq(1, 150, 2)

test_that("classify without new rows gives a classifier, whose labels predict gives", {
  classifier <- classify(Species ~ ., data = iris[odd, ], level = c(0.8, 0.9))
  expect_match(format(classifier), "classifier of 3 classes, learnt from 75 rows")
  new <- iris[c(2, 52, 102, 4), ]
  new$Sepal.Width[4] <- NA
  labels <- predict(classifier, new_data = new, type = "class")
  expect_equal(labels, factor(c("setosa", "versicolor", "virginica", NA), levels(iris$Species)))
  whole <- classify(iris[rev(odd), 1:4], iris$Species[rev(odd)], new[1:3, ], alpha = c(0.2, 0.1))
  expect_equal(classifier$predict(new[1:3, ])$pvalues, whole$pvalues)
  expect_named(tidy(classifier), c("alpha", "label", "n", "refusal_rate", "precision"))
  expect_equal(nrow(layer_data(autoplot(classifier, alpha = 0.1))), 6)
  expect_equal(coverage_check(classifier, iris[-odd, ])$n, c(75, 75))
  expect_error(predict(classifier), "give the rows to classify")
  expect_equal(nrow(augment(classifier, new)), 8)
  expect_error(augment(classifier), "give newdata")
})

test_that("a selection is Benjamini and Hochberg's, and has the methods of its siblings", {
  flowers <- transform(iris, big = Species == "virginica")
  model <- glm(big ~ Sepal.Length + Petal.Width, binomial, flowers[odd, ])
  known <- flowers[seq(2, 150, 4), ]
  new <- flowers[seq(4, 150, 4), ]
  chosen <- conformal_select(big ~ ., data = known, X_new = new, label = TRUE, fitted = model, fdr = 0.2)
  wrong <- predict(model, known[!known$big, ])
  p <- vapply(predict(model, new), function(own) (1 + sum(wrong >= own)) / (nrow(known) + 1), 0)
  expect_equal(tidy(chosen)$p_value, unname(p))
  expect_equal(tidy(chosen)$selected, unname(p.adjust(p, "BH") <= 0.2))

  judged <- evaluate(chosen, new$big)
  expect_equal(glance(judged)$error_rate, mean(!new$big[tidy(chosen)$selected]))
  expect_equal(evaluate(predict(chosen, new), new$big)$summary, judged$summary)
  expect_equal(coverage_check(chosen, new)$coverage, 1 - glance(judged)$error_rate)
  expect_s3_class(ggplot_build(autoplot(judged)), "ggplot_built")

  reopened <- unserialize(serialize(chosen, NULL))
  new$Petal.Width[1] <- NA
  expect_equal(augment(reopened, new)$.p_value, c(NA, unname(p)[-1]))
})

test_that("the default model selects rows of a factor's level", {
  chosen <- conformal_select(iris[odd, 1:4], iris$Species[odd], iris[-odd, ], label = "setosa", fdr = 0.2)
  expect_true(all(chosen$selected[1:25]))
  expect_warning(predict(chosen, iris[c(2, 52:100), ]), "ranked rows for the surest", class = "confsets_warning")
})
