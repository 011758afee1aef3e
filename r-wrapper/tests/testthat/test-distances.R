utils::data("mite", "mite.env", package = "vegan", envir = environment())
proportions <- mite / rowSums(mite)
bray <- vegan::vegdist(proportions)
permutation <- order(sin(1:70))

test_that("a dist is an outcome, aligned by its labels", {
  expected <- run_test(bray ~ ., mite.env)
  expect_identical(expected$p.value, 0.01)
  expect_same(run_test(mite.env, bray), expected)
  expect_same(run_test(vegan::vegdist(proportions) ~ ., cbind(mite.env, proportions)), expected)
  expect_same(run_test(as.matrix(bray) ~ ., mite.env, metric = "precomputed"), expected)
  shuffled <- stats::as.dist(as.matrix(bray)[permutation, permutation])
  expect_same(run_test(mite.env, shuffled), expected)
  expect_same(run_test(shuffled ~ ., mite.env), expected)
  by_name <- run_test(proportions ~ ., mite.env, metric = "braycurtis")
  expect_equal(by_name$covariance, expected$covariance, tolerance = 0.05)
  expect_same(run_test(dist(mpg) ~ wt, mtcars), run_test(mtcars$wt, dist(mtcars$mpg)))
})

test_that("dropped rows are removed from both axes of a distance matrix", {
  is_kept <- mite.env$Topo == "Blanket"
  expected <- run_test(vegan::vegdist(proportions[is_kept, ]) ~ WatrCont, mite.env[is_kept, ])
  expect_same(run_test(bray ~ WatrCont, mite.env, is_kept), expected)
  square <- as.matrix(bray)
  expect_same(run_test(square ~ WatrCont, mite.env, is_kept, metric = "precomputed"), expected)
  incomplete <- transform(mite.env, WatrCont = replace(WatrCont, !is_kept, NA))
  expect_same(run_test(bray ~ WatrCont, incomplete, na.action = na.omit), expected)
  expect_warning(expect_same(run_test(bray ~ WatrCont, incomplete), expected), "26 of 70 rows")
})

test_that("invalid distances raise informative errors", {
  expect_error(run_test(as.matrix(bray) ~ ., mite.env), "precomputed")
  expect_error(run_test(WatrCont ~ Topo + bray, mite.env), "\"bray\" of x is a dist")
  expect_error(run_test(proportions ~ ., mite.env, metric = vegan::vegdist), "pass a dist object")
  mite[5, ] <- 0
  expect_error(run_test(mite ~ ., mite.env, metric = "braycurtis"), "row \"5\"")
})

test_that("kmerf_pairwise() accepts distances", {
  run_pairwise <- \(...) kmerf_pairwise(..., reps = 19, ntrees = 20, seed = 1, adaptive = FALSE)
  expected <- run_pairwise(bray ~ Shrub, mite.env)
  expect_identical(expected$first, c("None", "None", "Few"))
  expect_identical(expected$nobs, c(45L, 44L, 51L))
  expect_identical(run_pairwise(bray, mite.env$Shrub), expected)
  shuffled <- stats::as.dist(as.matrix(bray)[permutation, permutation])
  expect_identical(run_pairwise(shuffled ~ Shrub, mite.env), expected)
})

test_that("the canberra metric agrees with vegan and dist()", {
  actual <- run_test(mite.env, mite, metric = "canberra")$statistic
  expect_equal(actual, run_test(mite.env, vegan::vegdist(mite, "canberra"))$statistic)
  expect_equal(actual, run_test(mite.env, dist(mite, "canberra"))$statistic)
})
