x <- mtcars[c("wt", "hp")]
y <- stats::setNames(mtcars$mpg, rownames(mtcars))
permutation <- order(sin(1:32))
numbered <- data.frame(x, mpg = y, row.names = NULL)

test_that("rows are aligned by name", {
  expected <- run_test(x, y)
  expect_same(run_test(x, y[permutation]), expected)
  expect_same(run_test(as.matrix(x), mtcars[permutation, ]["mpg"]), expected)
  expect_same(run_test(Matrix::Matrix(as.matrix(x), sparse = TRUE), y[permutation]), expected)
  expect_same(run_test(y[permutation] ~ ., x), expected)
  expect_same(run_test(y[permutation] ~ ., x, hp > 99), run_test(y ~ ., x, hp > 99))
  expect_same(
    run_test(y ~ ., x, strata = mtcars[permutation, ]["am"]), run_test(x, y, strata = mtcars$am)
  )
  row.names(numbered) <- 1000L + 1:32
  expect_same(run_test(numbered[1:2], numbered[permutation, ][3]), expected)
})

test_that("rows are aligned by position unless both tables have row names", {
  expected <- run_test(x[permutation, ], unname(y))
  expect_false(identical(get_estimates(expected), get_estimates(run_test(x, y))))
  expect_same(run_test(numbered[permutation, 1:2], numbered$mpg), expected)
  expect_same(run_test(numbered[permutation, 1:2], tibble::as_tibble(numbered[3])), expected)
  expect_same(run_test(x[permutation, ], numbered[3]), expected)
  expect_same(run_test(x[permutation, ], stats::setNames(y, mtcars$cyl)), expected)
  expected <- run_test(x[1:16, ], unname(y)[17:32])
  expect_same(run_test(numbered[1:16, 1:2], numbered[17:32, ][3]), expected)
  sorted <- numbered[permutation, ]
  fit <- lm(mpg ~ hp, sorted)
  expect_same(run_test(fitted(lm(mpg ~ hp)) ~ wt, sorted), run_test(sorted$wt, fitted(fit)))
})

test_that("an ambiguous alignment is an error", {
  expect_error(run_test(numbered[1:2], numbered[permutation, ][3]), "row numbers 1 to 32")
  expect_error(run_test(as.matrix(numbered[permutation, 1:2]), numbered[3]), "row numbers 1 to 32")
  expect_error(run_test(x, stats::setNames(y, toupper(names(y)))), "named \"MAZDA RX4\"")
  expect_error(run_test(x, y[permutation], strata = mtcars$am), "strata has no names")
  expect_error(run_test(ts(x), stats::lag(ts(y))), "ts.intersect")
  expect_error(kmerf_ksample(split(numbered, mtcars$am), strata = mtcars$vs), "split\\(\\) it")
})

test_that("the kernel has the names of the retained rows", {
  kernel <- kmerf_kernel(mpg ~ wt, mtcars, hp > 99, ntrees = 5)
  expect_identical(dimnames(kernel), rep(list(rownames(mtcars)[mtcars$hp > 99]), 2))
  expect_warning(kernel <- kmerf_kernel(x, replace(y, 2, NA), ntrees = 5), "1 of 32")
  expect_identical(rownames(kernel), rownames(x)[-2])
  expect_warning(kernel <- kmerf_kernel(x$wt, replace(y, 2, NA), ntrees = 5), "1 of 32")
  expect_identical(rownames(kernel), as.character(1:32)[-2])
  kernel <- kmerf_kernel(x, y, ntrees = 5)
  expect_identical(
    kmerf_correlation(kernel, -as.matrix(dist(y[permutation]))),
    kmerf_correlation(kernel, -as.matrix(dist(y)))
  )
})
