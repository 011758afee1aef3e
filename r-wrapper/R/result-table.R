# Calls a Python function that returns a DataFrame. Its index becomes the columns `index_names`.
call_python_for_table <- function(function_name, tables, options, index_names) {
  response <- call_python(function_name, tables, options)
  frame <- list2DF(deserialize_fields(response$columns))
  names(frame)[seq_along(index_names)] <- index_names
  frame[] <- lapply(frame, \(column) replace(column, is.na(column), NA)) # NaN becomes NA.
  class(frame) <- c("kmerf_table", "data.frame")
  exact <- response$attributes$exact
  if (!is.null(exact) && !any(frame$exact)) frame$exact <- NULL # The attribute has it.
  paragraph <- response$attributes$methods
  structure(frame, seed = options$random_state, exact = exact, methods = paragraph)
}

estimate_columns <- c("estimate", "conf_low", "conf_high", "estimand")
# These columns give an interval at any level.
interval_columns <- c("std_error", "estimate_df", "contrast_count")

#' @export
print.kmerf_table <- function(x, digits = 3L, ...) {
  frame <- as.data.frame(x)
  if (!any(nzchar(frame[["reason"]]))) frame[["reason"]] <- NULL
  labels <- frame[intersect(label_columns, names(frame))]
  has_estimates <- length(labels) && nrow(frame) && all(estimate_columns %in% names(frame))
  if (has_estimates) {
    estimates <- frame[estimate_columns]
    frame <- frame[!names(frame) %in% c(estimate_columns, interval_columns)]
  }
  # A fraction near 0 would otherwise turn its whole column to scientific notation.
  fractions <- intersect(c("partial_rsquared", "rsquared", "residual_fraction"), names(frame))
  frame[fractions] <- lapply(frame[fractions], round, digits)
  print(frame, digits = digits, ...)
  if (isFALSE(attr(x, "exact")) && is.null(frame[["exact"]])) cat("The p-values are approximate.\n")
  if (has_estimates) print_estimates(labels, estimates, digits, ...)
  invisible(x)
}

# Each row is formatted by itself, because each has its own unit.
print_estimates <- function(labels, estimates, digits, ...) {
  if (all(is.na(estimates$estimate))) {
    reasons <- unique(sub("^none: ", "", estimates$estimand[nzchar(estimates$estimand)]))
    if (length(reasons)) writeLines(strwrap(paste0("No estimates: ", toString(reasons), ".")))
    return()
  }
  numbers <- apply(as.matrix(estimates[1:3]), 1L, function(row) {
    # Round to the precision that shows `digits` digits of the interval's width.
    width <- unname(row[3L] - row[2L])
    if (isTRUE(width > 0)) row <- round(row, digits - 1L - floor(log10(width)))
    format(row, trim = TRUE)
  })
  intervals <- sprintf("%s (%s, %s)", numbers[1L, ], numbers[2L, ], numbers[3L, ])
  labels$`estimate (95% CI)` <- ifelse(is.na(estimates$estimate), "", intervals)
  labels$estimand <- estimates$estimand
  cat("\n")
  do.call(print, c(list(labels), utils::modifyList(list(right = FALSE), list(...))))
}

label_columns <- c("term", "feature", "outcome", "first", "second")

# The data frame method drops these attributes when it selects columns.
#' @export
`[.kmerf_table` <- function(x, ...) {
  result <- NextMethod()
  if (!is.data.frame(result)) {
    return(result)
  }
  for (name in c("seed", "exact", "methods")) attr(result, name) <- attr(x, name)
  result
}
