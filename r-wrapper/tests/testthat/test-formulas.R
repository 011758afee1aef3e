cars <- mtcars[c("mpg", "wt", "hp", "qsec", "cyl")]

# Returns the variable names of each argument, without running a test.
get_variable_names <- function(formula, data = cars, ...) {
  arguments <- parse_formula(formula, data, NULL, NULL, parent.frame(), ...)$arguments
  names(arguments)[1:2] <- c("x", "y")
  lapply(arguments, names)
}

test_that("the dot excludes every column that the left side references", {
  name <- "mpg"
  copy <- cars$mpg
  mpg_table <- cars[1]
  sides <- alist(
    scale(mpg), as.factor(cars[, 1]), cars[[1]], log(cars[["mpg"]]), cars[[name]] > 20, cars$mpg,
    get(name), sqrt(eval(as.name(name))), scale(cars)[, 1], log(cars)[[1]], copy, -copy,
    as.matrix(mpg_table), with(cars, mpg), rev(cars)[, ncol(cars)], subset(cars, select = 1),
    stats::prcomp(cars[1])$x[, 1], vapply(mpg, function(value) value[1], 1), unname(t(t(mpg_table)))
  )
  for (side in sides) {
    formula <- eval(bquote(.(side) ~ .))
    expect_identical(get_variable_names(formula)$x, names(cars)[-1], info = deparse(side))
  }
  expect_identical(get_variable_names(rowSums(cars[1:3]) ~ .)$x, c("qsec", "cyl"))
  expect_identical(get_variable_names(dist(cars[-(1:2)]) ~ .)$x, c("mpg", "wt"))
  expect_same(run_test(log(cars[, 1]) ~ ., cars), run_test(cars[-1], log(cars$mpg)))
})

test_that("the dot includes columns that the left side does not reference", {
  cubed <- cars$wt^3
  two_columns <- cars[1:2]
  expect_identical(get_variable_names(cubed ~ .)$x, names(cars))
  expect_identical(get_variable_names(seq_len(nrow(two_columns)) ~ .)$x, names(cars))
  expect_identical(get_variable_names(mtcars[, 5] ~ .)$x, names(cars))
  expect_identical(get_variable_names(stats::resid(lm(mpg ~ wt, cars)) ~ .)$x, names(cars)[-(1:2)])
  expect_identical(get_variable_names(I(mpg / wt) ~ . + wt)$x, c("hp", "qsec", "cyl", "wt"))
})

test_that("special terms declare the design", {
  expect_same(run_test(mpg ~ . + strata(cyl), cars), run_test(mpg ~ ., cars, strata = cyl))
  expect_same(
    run_test(Diet ~ weight + survival::cluster(Chick), ChickWeight),
    run_test(Diet ~ weight, ChickWeight, clusters = Chick)
  )
  expect_identical(get_variable_names(mpg ~ . + strata(cyl), strata = hp > 99)$x, c("wt", "qsec"))
  expect_length(get_variable_names(mpg ~ . + strata(cyl), strata = hp > 99)$strata, 2)
  expect_identical(get_variable_names(mpg ~ ., strata = cars[, 5])$x, c("wt", "hp", "qsec"))
  expected <- list(x = c("qsec", "cyl"), y = "mpg", covariates = c("wt", "hp"))
  expect_identical(get_variable_names(mpg ~ . | wt + hp), expected)
  expect_identical(get_variable_names(mpg ~ qsec + cyl | .), expected)
  expect_identical(get_variable_names(mpg ~ . + Condition(wt + hp)), expected)
  expect_identical(get_variable_names(mpg ~ ., covariates = ~ wt + hp), expected)
  expect_identical(get_variable_names(mpg ~ ., covariates = c("wt", "hp")), expected)
  expect_identical(get_variable_names(mpg ~ ., covariates = cars[2:3]), expected)
  expect_identical(get_variable_names(mpg ~ ., covariates = cbind(wt, hp)), expected)
  expect_identical(get_variable_names(mpg ~ I(wt > 3 | hp > 99))$x, "I(wt > 3 | hp > 99)")
  expect_error(run_test(mpg ~ wt + offset(hp), cars), "offset\\(hp\\) is not supported")
  expect_error(run_test(mpg ~ wt + (wt | cyl), cars), "Declare grouped rows")
  expect_error(run_test(mpg ~ wt + Error(cyl), cars), "Declare grouped rows")
  expect_error(run_test(mpg ~ strata(cyl), cars), "no predictors")
})

test_that("design arguments are evaluated in the caller's environment", {
  run_in_function <- function() {
    blocks <- cars$cyl
    min_hp <- 99
    run_test(mpg ~ wt, cars, hp > min_hp, strata = blocks)
  }
  expect_same(run_in_function(), run_test(mpg ~ wt, cars, hp > 99, strata = cyl))
})

test_that("a formula may be a string, or follow piped data", {
  expected <- run_test(mpg ~ wt + hp, cars)
  expect_identical(run_test("mpg ~ wt + hp", cars), expected)
  expect_identical(run_test(formula = "mpg ~ wt + hp", data = cars), expected)
  expect_identical(cars |> run_test(mpg ~ wt + hp), expected)
  expect_identical(cars |> run_test("mpg ~ wt + hp"), expected)
  expect_identical(cars |> run_test(formula = mpg ~ wt + hp), expected)
  expect_identical(run_test(data = cars, mpg ~ wt + hp), expected)
  expect_same(cars |> run_test(mpg ~ wt, hp > 99), run_test(mpg ~ wt, cars[cars$hp > 99, ]))
  expect_identical(dim(cars |> kmerf_kernel(mpg ~ wt, ntrees = 5)), c(32L, 32L))
  expect_error(kmerf_ksample(mpg ~ cyl, cars), "use kmerf_test")
})

test_that("serialized tables mark the columns that the formula names", {
  get_explicit <- function(formula, ...) {
    arguments <- parse_formula(formula, cars, NULL, NULL, parent.frame(), ...)$arguments
    lapply(unname(arguments), function(table) unlist(bundled$serialize_table(table, "x")$explicit))
  }
  expect_identical(get_explicit(mpg ~ . + wt | cyl), list(c(FALSE, FALSE, TRUE), TRUE, TRUE))
  expect_identical(get_explicit(cbind(mpg, cyl) ~ log(wt)), list(TRUE, c(TRUE, TRUE)))
  expect_identical(get_explicit(as.matrix(cars[1:2]) ~ hp), list(TRUE, c(FALSE, FALSE)))
  expect_identical(get_explicit(mpg ~ wt | hp, covariates = cars[4])[[3]], c(TRUE, FALSE))
  expect_null(bundled$serialize_table(cars, "x")$explicit)
})

test_that("strata(na.group = TRUE) makes missing values a stratum", {
  expected <- run_test(mpg ~ wt + strata(cyl), cars)
  cars$cyl[cars$cyl == 8] <- NA
  expect_same(run_test(mpg ~ wt + strata(cyl, na.group = TRUE), cars), expected)
  expect_warning(run_test(mpg ~ wt + strata(cyl, na.group = FALSE), cars), "14 of 32 rows")
})

test_that("frailty terms are an error, but a column named frailty is a predictor", {
  for (term in c("frailty", "frailty.gamma", "frailty.t", "survival::frailty.gaussian")) {
    expect_error(run_test(sprintf("mpg ~ wt + %s(cyl)", term), cars), "Declare grouped rows")
  }
  expect_error(run_test(mpg ~ wt, cars, covariates = ~ frailty.gamma(cyl)), "Declare grouped rows")
  cars$frailty.score <- cars$hp
  expect_identical(get_variable_names(mpg ~ frailty.score, cars)$x, "frailty.score")
})

test_that("a lag that does not shift, or that ignores the design, is an error", {
  cars$day <- seq_len(32)
  expect_error(run_test(mpg ~ lag(mpg), cars), "lag\\(mpg\\) is not lagged")
  lag <- function(values) c(NA, utils::head(values, -1)) # As in dplyr.
  expect_error(run_test(mpg ~ lag(wt), cars[32:1, ], time = day), "ignores time")
  expect_error(run_test(mpg ~ lag(wt) + strata(cyl), cars), "ignores strata")
  expect_identical(get_variable_names(mpg ~ lag(wt), cars, time = day)$x, "lag(wt)")
  expect_length(get_variable_names(mpg ~ ave(wt, cyl, FUN = lag) + strata(cyl), cars)$x, 1)
  cars$lag <- cars$wt
  expect_identical(get_variable_names(mpg ~ lag + strata(cyl), cars)$x, "lag")
})
