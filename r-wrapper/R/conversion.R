# Converts arguments for Python, and Python's results for R.

serialize_argument <- function(value, argument_name) {
  validate_not_null(value, argument_name)
  if (inherits(value, "named_samples")) {
    sample_names <- bundled$as_utf8(names(value), "A sample name")
    return(stats::setNames(lapply(value, serialize_argument, argument_name), sample_names))
  }
  # reticulate converts an array as one buffer, but a vector element by element.
  fields <- bundled$serialize_table(value, argument_name)
  lapply(fields, \(field) if (is.numeric(field)) as.array(field) else field)
}

serialize_option <- function(value, name, row_count) {
  if (is.null(value)) {
    return(NULL)
  }
  if (name %in% c(design_arguments, "groups", "data")) {
    return(serialize_design(value, name, row_count))
  }
  if (is.function(value)) { # Python's threads cannot call R.
    raise_error(name, " must not be an R function. For custom distances, pass a dist object as y.")
  }
  # reticulate would convert NA to TRUE, "NA" or the minimum integer.
  if (is.atomic(value) && anyNA(value)) raise_error(name, " must not be NA.")
  if (is.character(value)) value[] <- bundled$as_utf8(value, name)
  if (name == "metric" && identical(tolower(value), "canberra")) value <- "meancanberra"
  if (length(value) > 1L && !is.null(names(value))) as.list(value) else value
}

serialize_design <- function(value, argument_name, row_count) {
  if (inherits(value, "per_sample_values")) {
    return(unname(lapply(value, serialize_argument, argument_name)))
  }
  if (inherits(value, "formula")) {
    return(as.list(all.vars(value)))
  }
  if (is_column_names(value, row_count)) {
    return(as.list(bundled$as_utf8(value, argument_name)))
  }
  if (is_boolean(value)) value else serialize_argument(value, argument_name)
}

raise_error <- function(...) bundled$raise_error(...)

validate_not_null <- function(value, label) {
  if (is.null(value)) raise_error(label, " is NULL. Check for a misspelled column name.")
}

is_boolean <- function(value) isTRUE(value) || isFALSE(value)

is_column_names <- function(value, row_count) {
  is.character(value) && is.null(dim(value)) && length(value) < max(row_count, 2L) &&
    !anyDuplicated(value)
}

count_rows <- function(value) {
  if (inherits(value, "dist")) {
    return(attr(value, "Size"))
  }
  is_column_list <- is.list(value) && !is.object(value) && length(value)
  if (is_column_list || inherits(value, "named_samples")) count_rows(value[[1L]]) else NROW(value)
}

deserialize_fields <- function(fields) {
  lapply(fields, \(field) do.call(structure, c(list(field$values), field$attributes)))
}

as_htest <- function(fields, data_name) {
  result <- deserialize_fields(fields)
  result$data.name <- data_name
  structure(result, class = c("kmerf_test", "htest"))
}

# Truncates to one line, because do.call() passes entire data sets as expressions.
format_expression <- function(expression) {
  lines <- deparse(expression, width.cutoff = 60L, nlines = 2L)
  if (length(lines) > 1L) paste(lines[1L], "...") else lines
}
