#' Test whether several samples share a distribution
#'
#' This is [kmerf_test()] of the stacked samples against each row's sample label.
#'
#' @param x,y Two samples of any sizes, or in `x` alone a list of samples, as from [split()].
#'   Data frames match their columns by name. A column that separates the samples perfectly, such
#'   as the one that they were split by, is an error.
#' @param ... More samples, unnamed, and any named arguments of [kmerf_test()]. Each design
#'   argument, such as `strata`, is a column name of the samples, one value per stacked row, or a
#'   list with one element per sample. Here `missing` is `"keep"` by default. With `time`,
#'   separate windows of a series are compared by contiguous blocks, of which each needs 4.
#'
#' @inherit kmerf_test return
#' @seealso [kmerf_features()] finds the columns that differ, and [kmerf_pairwise()] the samples.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kmerf_ksample(split(iris[1:4], iris$Species), seed = 1)
#' }
#' @export
kmerf_ksample <- function(x, y, ...) {
  if (missing(x) || is_formula(x)) {
    raise_error("x must be a sample or a list of samples. For a formula, use kmerf_test().")
  }
  dots <- list(...)
  is_sample <- !nzchar(methods::allNames(dots))
  samples <- if (missing(y) && is_sample_list(x)) x else list(x)
  samples <- c(samples, if (!missing(y)) list(y), dots[is_sample])
  call <- build_ksample_call(samples, dots[!is_sample])
  fields <- call_python("ksample_test", call$tables, call$options)
  as_htest(fields, fields$data.name$values)
}

is_sample_list <- function(value) is.list(value) && !inherits(value, c("data.frame", "POSIXlt"))

# Returns the tables and options for a function that accepts x and y, or a list of samples.
build_call <- function(x, y, options) {
  if (missing(y)) {
    if (!is_sample_list(x)) raise_error("y is missing. Pass x and y, a formula or a sample list.")
    return(build_ksample_call(x, options))
  }
  list(tables = list(x = x, y = y), options = do.call(build_options, options, quote = TRUE))
}

build_ksample_call <- function(samples, options) {
  if (length(samples) < 2L) raise_error("x must have 2 or more samples; got ", length(samples), ".")
  labels <- methods::allNames(samples)
  is_named <- all(nzchar(labels)) && !anyNA(labels) && !anyDuplicated(labels)
  for (name in intersect(design_arguments, names(options))) {
    value <- options[[name]]
    if (is_sample_list(value)) {
      if (is_named && setequal(names(value), labels)) value <- value[labels]
      options[[name]] <- structure(value, class = "per_sample_values")
    } else if (NROW(value) == sum(vapply(samples, NROW, 1)) && is_interleaved(samples)) {
      raise_error(
        "The row order of ", name, " is ambiguous: the samples were split from a table whose ",
        "order differs from the stacked order. Name a column of the samples, or split() it too."
      )
    }
  }
  if (!is_named) names(samples) <- paste("sample", seq_along(samples))
  tables <- list(x = structure(samples, class = "named_samples"))
  list(tables = tables, options = do.call(build_options, options, quote = TRUE))
}

# Returns TRUE if the samples were split from one data frame, and stacking reorders its rows.
is_interleaved <- function(samples) {
  row_numbers <- unlist(lapply(samples, attr, "row.names"), use.names = FALSE)
  is.integer(row_numbers) && is.unsorted(row_numbers) && !anyDuplicated(row_numbers)
}
