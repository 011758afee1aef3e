test_that("kmerf_pairwise() gives identical results for tables and formulas", {
  run_pairwise <- function(...) kmerf_pairwise(..., reps = 99, ntrees = 40, seed = 1, workers = 1)
  cars <- mtcars[c("mpg", "qsec", "cyl")]
  expected <- run_pairwise(cars[1:2], cars$cyl)
  expect_identical(paste(expected$first, expected$second), c("4 6", "4 8", "6 8"))
  expect_equal(expected$pvalue_adjusted, stats::p.adjust(expected$pvalue, "holm"))
  expect_identical(expected$nobs, c(18L, 25L, 21L))
  expect_identical(run_pairwise(cars, "cyl"), expected)
  expect_identical(run_pairwise(. ~ cyl, cars), expected)
  expect_identical(cars |> run_pairwise(cbind(mpg, qsec) ~ cyl), expected)
  expect_identical(run_pairwise(mpg ~ cyl, cars, reference = 8)$second, c("4", "6"))
  expect_identical(run_pairwise(mpg ~ am + vs, mtcars, reference = "0, 0")$second[1], "0, 1")
  expect_error(run_pairwise(mpg ~ cyl, cars, reference = 5), "the groups are \"4\"")
})

test_that("a term is a variable, a table or a block", {
  run_terms <- function(...) kmerf_terms(..., reps = 19, ntrees = 20, seed = 1, adaptive = FALSE)
  births <- MASS::birthwt
  health <- list(health = c("ht", "ui"))
  expected <- run_terms(bwt ~ lwt + ht + ui, births, terms = health)
  expect_identical(expected$term, c("lwt", "health"))
  # The methods and the effects name the variables, which these calls label differently.
  get_numbers <- function(table) as.list(table)[names(table) != "effect"]
  from_table <- run_terms(births[c("lwt", "ht", "ui")], births$bwt, terms = health)
  from_list <- run_terms(list(lwt = births$lwt, health = births[7:8]), births$bwt)
  expect_identical(get_numbers(from_table), get_numbers(expected))
  expect_identical(get_numbers(from_list), get_numbers(expected))
  expect_identical(
    run_terms(bwt ~ age + log(age) + poly(lwt, 2) + smoke * ui, births)$term,
    c("age + log(age)", "poly(lwt, 2)", "smoke", "ui", "smoke:ui")
  )
  mother <- list(mother = c("age", "poly(lwt, 2)"))
  actual <- run_terms(bwt ~ age + poly(lwt, 2) + ui, births, terms = mother)
  expect_identical(actual$term[1], "mother")
  expect_error(run_terms(bwt ~ age, births, terms = "age"), "named list")
})
