x <- mtcars[c("wt", "hp", "qsec")]
y <- mtcars$mpg

test_that("containers give the same result", {
  expected <- run_test(x, y)
  expect_identical(expected$p.value, 0.01)
  expect_named(expected$importance, names(x))
  expect_same(run_test(as.matrix(x), matrix(y)), expected)
  expect_same(run_test(tibble::as_tibble(x), mtcars["mpg"]), expected)
  expect_same(run_test(Matrix::Matrix(as.matrix(x), sparse = TRUE), y), expected)
  expect_same(run_test(Matrix::Matrix(as.matrix(x), sparse = FALSE), y), expected)
  expect_same(run_test(data.frame(x[1], both = I(as.matrix(x[2:3]))), y), expected)
  expect_named(run_test(unname(as.matrix(x)), y)$importance, c("x1", "x2", "x3"))
  expect_named(run_test(x$wt, y)$importance, "x")
})

test_that("dates and ordered factors keep their order", {
  ranks <- rank(x$wt, ties.method = "first")
  days <- as.Date("2020-01-01") + ranks
  for (column in list(days, as.POSIXct(days), as.POSIXlt(days), days - days[1], ordered(ranks))) {
    expect_same(run_test(column, y), run_test(ranks, y))
  }
  expect_match(run_test(x, ordered(mtcars$cyl))$details[["Forest"]], "regression")
  expect_match(run_test(x, factor(mtcars$cyl))$details[["Forest"]], "classification")
})

test_that("NA of every type is a missing value", {
  labels <- letters[mtcars$cyl]
  columns <- list(
    x$wt, as.integer(x$hp), x$hp > 120, labels, factor(labels), ordered(labels),
    as.Date("2020-01-01") + x$hp
  )
  for (column in columns) {
    column[3] <- NA
    expect_warning(result <- run_test(column, y), "1 of 32 rows", class = "kmerf_warning")
    expect_same(result, run_test(column[-3], y[-3]))
    expect_warning(expect_identical(run_test(x$qsec, column)$nobs, 31), "1 of 32 rows")
  }
})

test_that("an NA level is a category", {
  with_na_level <- factor(replace(mtcars$cyl, mtcars$cyl == 8, NA), exclude = NULL)
  cylinders <- factor(mtcars$cyl)
  expect_same(run_test(with_na_level, y), run_test(cylinders, y))
  expect_same(run_test(x, with_na_level), run_test(x, cylinders))
  expect_same(run_test(x, y, strata = with_na_level), run_test(x, y, strata = cylinders))
  comparisons <- kmerf_pairwise(y, with_na_level, reps = 19)
  expect_identical(comparisons$second, c("6", "NA level", "NA level"))
  is.na(with_na_level) <- 1
  expect_warning(run_test(with_na_level, y), "1 of 32 rows")
})

test_that("the string NA is a level, and column names are preserved", {
  special <- data.frame(c("NA", "EU")[mtcars$am + 1], x$wt)
  names(special) <- c("<b>50%$", "gr\u00f6\u00dfe")
  expect_silent(result <- run_test(special, y))
  expect_identical(result$nobs, 32)
  expect_named(result$importance, names(special))
})

test_that("formulas select columns and rows", {
  cars <- mtcars[c("mpg", names(x), "cyl")]
  expect_same(run_test(mpg ~ . - cyl, cars), run_test(x, y))
  expect_same(run_test(mpg ~ wt * hp + qsec, data = cars), run_test(x, y))
  expect_same(run_test(y ~ log(x$wt)), run_test(log(x$wt), y))
  expect_same(run_test(cbind(mpg, cyl) ~ ., cars), run_test(x, cars[c("mpg", "cyl")]))
  is_light <- cars$wt < 3.5
  expect_same(run_test(mpg ~ . - cyl, cars, wt < 3.5), run_test(x[is_light, ], y[is_light]))
  expected <- kmerf_test(x, y, strata = cars$cyl, seed = 1)
  expect_same(kmerf_test(mpg ~ ., cars, strata = cyl, seed = 1), expected)
  expect_same(run_test(mpg ~ ., cars, strata = cyl), run_test(x, y, strata = cars$cyl))
  expect_same(kmerf_test(mpg ~ ., cars, strata = "cyl", seed = 1), expected)
  expect_same(kmerf_test(mpg ~ ., cars, strata = ~cyl, seed = 1), expected)
  expect_same(kmerf_test(mpg ~ ., cars, strata = cars$cyl, seed = 1), expected)
  expect_same(kmerf_test(cars[-1], y, strata = "cyl", seed = 1), expected)
  expect_silent(run_test(Ozone ~ ., airquality, na.action = na.omit))
  expect_error(run_test(Ozone ~ ., airquality, na.action = na.fail), "missing values")
  expect_error(run_test(mpg ~ . - cly, cars), "cly")
  expect_error(kmerf_test(mpg ~ ., cars, strata = "cly"), "not a column")
})

test_that("errors use R syntax, with no traceback", {
  expect_error(run_test(dist(x), y), "distances as y")
  expect_error(run_test(x, mtcars$absent), "y is NULL")
  expect_error(run_test(cbind(1:32, Inf), y), "^Column \"x2\" .* NA to mark", class = "kmerf_error")
  expect_error(kmerf_test(x, y, seed = -1), "^seed must be")
  expect_error(kmerf_test(x, y, random_state = 1), "Use seed")
  expect_error(run_test(x, y, adaptive = "yes"), "TRUE or FALSE")
  expect_error(run_test(x, y, adaptive = NA), "must not be NA")
  expect_error(run_test(paste0(x$hp, "%"), y), "as.numeric\\(\\).*factor\\(\\)")
  expect_error(run_test(x, y, 5), "must be named")
})

test_that("whole numbers are counts", {
  expect_same(run_test(x, y, min_samples_leaf = 4), run_test(x, y, min_samples_leaf = 4 / 32))
  expect_same(run_test(x, y, max_samples = 1, max_features = NULL), run_test(x, y))
})

test_that("declared missing values and 64-bit integers need no loaded package", {
  scores <- replace(x$hp, 1:3, c(999, 999, -5))
  labelled <- haven::labelled_spss(scores, na_values = 999, na_range = c(-9, -1))
  expect_warning(result <- run_test(labelled, y), "3 of 32 rows")
  expect_same(result, run_test(x$hp[-(1:3)], y[-(1:3)]))
  text <- haven::labelled_spss(c("x", letters[mtcars$cyl[-1]]), na_values = "x")
  expect_warning(run_test(text, y), "1 of 32 rows")
  signed <- bit64::as.integer64(x$hp - 150)
  expect_same(run_test(signed, y), run_test(x$hp, y))
  expect_same(run_test(cbind(signed, -signed), y), run_test(cbind(x$hp, -x$hp), y))
  sites <- bit64::as.integer64(2)^60L + as.integer(mtcars$cyl)
  expect_same(run_test(x, y, strata = sites), run_test(x, y, strata = mtcars$cyl))

  file <- tempfile(fileext = ".rds")
  saveRDS(list2DF(list(y = y, labelled = labelled, signed = signed)), file)
  output <- run_in_new_session(c(
    sprintf("saved <- readRDS('%s')", file), "options(warn = -1)",
    "kmerf_test(saved$signed, saved$y, reps = 9)$nobs",
    "kmerf_test(y ~ sqrt(as.numeric(labelled)), saved, reps = 9)$nobs"
  ))
  expect_identical(output, c("[1] 32", "[1] 29"))
})

test_that("invalid UTF-8 is an error, and a declared encoding is converted", {
  towns <- c("Orl\xe9ans", "Paris")[mtcars$am + 1]
  Encoding(towns) <- "UTF-8" # This makes it invalid in any locale.
  expect_error(run_test(data.frame(towns), y), "\"towns\" of x .*Orl<e9>ans.*fileEncoding")
  expect_error(run_test(x, factor(towns, unique(towns))), "^y contains invalid UTF-8")
  expect_error(run_test(stats::setNames(x[1], towns[4]), y), "column name")
  Encoding(towns) <- "latin1"
  expect_same(run_test(towns, y), run_test(enc2utf8(towns), y))
  expect_named(run_test(stats::setNames(x[1], towns[4]), y)$importance, "Orl\u00e9ans")
})

test_that("Surv() is never coerced to numeric columns", {
  times <- survival::Surv(y, mtcars$am)
  expect_error(run_test(times, y), "only be the outcome")
  expect_error(run_test(wt ~ hp + times, x), "\"times\" of x is a Surv object")
  expect_error(run_test(cbind(times, wt) ~ hp, x), "\"times\" of y is a Surv object")
  expect_error(run_test(x, survival::Surv(y, y + 1, type = "interval2")), "but only right")
  expect_error(run_test(x, survival::Surv(y, mtcars$am, type = "left")), "only right")
  expect_error(run_test(x, survival::Surv(y, factor(mtcars$cyl))), "several causes")
})

test_that("row numbers saved by write.csv() are dropped", {
  file <- tempfile(fileext = ".csv")
  sorted <- data.frame(noise = sin(1:60), group = rep(c("a", "b"), each = 30))
  utils::write.csv(sorted, file)
  expected <- run_test(group ~ noise, sorted)$p.value
  read_raw_names <- function(file) utils::read.csv(file, check.names = FALSE)
  for (read in c(utils::read.csv, read_raw_names, data.table::fread)) {
    expect_warning(result <- run_test(group ~ ., read(file)), "dropped", class = "kmerf_warning")
    expect_identical(result$p.value, expected)
  }
})

test_that("dates are serialized as wall-clock seconds since the epoch", {
  noon <- as.POSIXct(c("1970-07-02 12:00:00.5", NA), tz = "America/New_York")
  dates <- list(count = 1:2, day = as.Date(c("1970-01-02", NA)), noon, as.POSIXlt(noon))
  serialized <- bundled$serialize_table(dates, "x")
  expect_identical(serialized$date_columns, list(1L, 2L, 3L))
  expect_identical(serialized$values, c(1, 2, 86400, NA, rep(c(182.5 * 86400 + 0.5, NA), 2)))
})

test_that("hourly times stay distinct and ordered when daylight saving time ends", {
  hours <- as.POSIXct("2020-10-31", tz = "America/New_York") + 3600 * 0:47
  expect_identical(diff(bundled$serialize_table(hours, "time")$values), rep(3600, 47))
  days <- seq(hours[1], by = "DSTday", length.out = 4)
  expect_identical(diff(bundled$serialize_table(days, "time")$values), rep(86400, 3))
})
