# Finds the columns of `data` that an expression references, so that `.` can exclude them.
# A reference may be indirect: `factor(d[, 1]) ~ .` must not test y against itself.

subsetting_functions <- c("[", "[[", "$", "getElement", "pull", "select", "subset", "with")
lookup_functions <- c("eval", "get", "mget")
metadata_functions <- c(
  "colnames", "dim", "length", "names", "ncol", "NCOL", "nrow", "NROW", "rownames"
)

find_referenced_columns <- function(expression, scope) {
  c(intersect(all.vars(expression), names(scope$data)), find_indirect_references(expression, scope))
}

find_indirect_references <- function(expression, scope) {
  if (is.name(expression)) {
    return(find_aliased_columns(expression, scope))
  }
  name <- get_function_name(expression)
  if (!is.call(expression) || name %in% metadata_functions) {
    return(NULL)
  }
  is_subset <- name %in% subsetting_functions &&
    length(find_contained_columns(try_evaluate(expression[[2L]], scope), scope)) > 1L
  if (!is_subset && !name %in% lookup_functions) {
    return(unlist(lapply(as.list(expression)[-1L], find_indirect_references, scope)))
  }
  # A one-column table keeps its column name, which identifies scale(d)[, 1].
  if (name == "[[") expression[[1L]] <- quote(`[`)
  if (name == "[" && length(expression) == 4L) expression$drop <- FALSE
  find_contained_columns(try_evaluate(expression, scope), scope)
}

find_aliased_columns <- function(symbol, scope) {
  value <- try_evaluate(symbol, scope)
  is_alias <- !uses_data(symbol, scope) || inherits(value, "Surv")
  columns <- if (is_alias) find_contained_columns(value, scope)
  # A reference to the entire table, as in resid(lm(y ~ a, d)), selects no column.
  if (!all(names(scope$data) %in% columns)) columns
}

# Returns NULL for a subexpression that cannot be evaluated alone, such as a function body.
try_evaluate <- function(expression, scope) {
  tryCatch(suppressWarnings(eval(expression, scope$data, scope$environment)), error = \(error) NULL)
}

# Returns the columns of `data` that `value` contains, by name or as identical values.
find_contained_columns <- function(value, scope) {
  if (length(dim(value)) == 2L && !is.null(colnames(value)) && !inherits(value, "Surv")) {
    return(intersect(colnames(value), names(scope$data)))
  }
  if (!is.atomic(value) && !is.list(value)) {
    return(NULL)
  }
  columns <- if (is.matrix(value)) asplit(unclass(value), 2L) else if (is.list(value)) value
  columns <- if (is.null(columns)) list(value) else unclass(columns)
  columns <- lapply(columns[lengths(columns) == NROW(scope$data)], strip_attributes)
  is_contained <- function(column) any(vapply(columns, identical, NA, strip_attributes(column)))
  names(Filter(is_contained, as.list(scope$data)))
}

strip_attributes <- function(column) {
  if (is.numeric(column)) as.double(unclass(column)) else as.vector(column)
}
