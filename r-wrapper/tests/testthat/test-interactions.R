run_terms <- function(...) kmerf_terms(..., reps = 199, ntrees = 8, seed = 1, workers = 1)

test_that("a product has a row for each term, and agrees with the analysis of variance", {
  table <- run_terms(breaks ~ wool * tension, warpbreaks)
  expect_identical(table$term, c("wool", "tension", "wool:tension"))
  expect_identical(table$exact, c(TRUE, TRUE, FALSE))
  result <- run_test(yield ~ N:P | N + P, npk)
  expect_identical(result$test, "interaction")
  expect_lt(abs(result$p.value - anova(lm(yield ~ N * P, npk))["N:P", "Pr(>F)"]), 0.15)
  expect_output(print(summary(result)), "the mean of yield has no interaction N:P")
})

test_that("an interaction without its main effects is an error that shows the spellings", {
  expect_error(run_test(yield ~ N:P, npk), "y ~ N:P | N + P", fixed = TRUE)
  expect_error(run_test(yield ~ N / block, npk), "cluster(block)", fixed = TRUE)
  expect_same(run_test(yield ~ N * P, npk), run_test(yield ~ N + P, npk))
})

test_that("a random intercept declares clusters", {
  chicks <- as.data.frame(ChickWeight)
  expected <- run_test(weight ~ Time + cluster(Chick), chicks)
  expect_identical(expected$p.value, 0.01)
  expect_same(run_test(weight ~ Time + (1 | Chick), chicks), expected)
  expect_same(run_test(weight ~ Time + (1 + Time | Chick), chicks), expected)
  expect_error(run_test(weight ~ Time + (1 | Diet / Chick), chicks), "outermost")
})
