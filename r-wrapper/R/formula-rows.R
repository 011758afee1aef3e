# Aligns a formula's variables by row name, then applies `subset` and `na.action`.

# A variable from outside `data` may have a different row order, so it keeps its own index.
attach_row_index <- function(value, label, row_index = bundled$get_row_index(value)) {
  if (is.function(value)) raise_error(label, " is a function. Check for a misspelled column name.")
  structure(bundled$load_class_methods(value, label), kmerf_rows = row_index)
}

# If `is_precomputed`, y is a square distance matrix, which is subset along both axes.
select_rows <- function(tables, scope, subset, na.action, is_precomputed) {
  variables <- do.call(c, unname(tables))
  argument_names <- factor(rep(names(tables), lengths(tables)), names(tables))
  row_counts <- vapply(variables, count_rows, 1)
  mismatch <- match(TRUE, row_counts != row_counts[1L])
  if (!is.na(mismatch)) {
    counts <- paste(row_counts, "rows in", names(row_counts))[c(1L, mismatch)]
    raise_error("The variables of formula must have equal lengths; got ", toString(counts), ".")
  }
  if (NROW(scope$data) != row_counts[1L]) scope$row_index <- NULL
  is_pairwise <- vapply(variables, inherits, NA, "dist") | (is_precomputed & argument_names == "y")
  frame <- align_variables(variables, is_pairwise, scope$row_index)
  if (!is.null(subset) || !is.null(na.action)) {
    frame <- filter_rows(frame$variables, is_pairwise, frame$row_index, subset, na.action)
  }
  lapply(split(frame$variables, argument_names), structure, kmerf_rows = frame$row_index)
}

take_rows <- function(value, indices, is_pairwise) {
  if (inherits(value, "dist")) {
    return(stats::as.dist(as.matrix(value)[indices, indices]))
  }
  if (length(dim(value)) != 2L || inherits(value, "Surv")) {
    return(value[indices])
  }
  value[indices, if (is_pairwise) indices else TRUE, drop = FALSE]
}

align_variables <- function(variables, is_pairwise, data_index) {
  row_numbers <- seq_len(count_rows(variables[[1L]]))
  row_indexes <- lapply(variables, attr, "kmerf_rows")
  # If there is `data`, a variable without row names is assumed to have its row order.
  needs_alignment <- function(row_index) {
    !is.null(row_index) && (is.null(data_index) || row_index$kind != "unnamed")
  }
  external <- which(vapply(row_indexes, needs_alignment, NA))
  row_indexes <- c(if (!is.null(data_index)) list(data = data_index), row_indexes[external])
  if (length(unique(row_indexes)) > 1L) {
    tables <- lapply(row_indexes, \(row_index) structure(row_numbers, kmerf_rows = row_index))
    orders <- lapply(call_python("align_rows", tables), as.integer)
    row_indexes <- Map(subset_row_index, row_indexes, orders)
    orders <- utils::tail(orders, length(external))
    is_reordered <- !vapply(orders, identical, NA, row_numbers)
    targets <- external[is_reordered]
    variables[targets] <- Map(
      take_rows, variables[targets], orders[is_reordered], is_pairwise[targets]
    )
  }
  # The result keeps the most informative kind of row index.
  row_indexes <- c(row_indexes, list(list(kind = "numbers", labels = row_numbers)))
  kinds <- vapply(row_indexes, `[[`, "", "kind")
  priorities <- match(kinds, c("periods", "names", "numbers", "digits"))
  list(variables = variables, row_index = row_indexes[[which.min(priorities)]])
}

subset_row_index <- function(row_index, indices) {
  if (row_index$kind != "unnamed") row_index$labels <- row_index$labels[indices]
  row_index
}

filter_rows <- function(variables, is_pairwise, row_index, subset, na.action) {
  labels <- row_index$labels
  indices <- stats::setNames(seq_along(labels), if (is.character(subset)) labels)
  if (is.logical(subset)) subset <- subset & !is.na(subset)
  if (!is.null(subset)) indices <- unname(indices[subset])
  if (anyNA(indices)) raise_error("subset is out of bounds for ", length(labels), " rows.")
  columns <- lapply(variables[!is_pairwise], take_rows, indices, FALSE)
  if (!is.null(na.action)) {
    frame <- structure(columns, class = "data.frame", row.names = seq_along(indices))
    frame <- match.fun(na.action)(frame)
    indices <- indices[as.integer(row.names(frame))]
    columns <- as.list(frame)
  }
  variables[!is_pairwise] <- columns
  variables[is_pairwise] <- lapply(variables[is_pairwise], take_rows, indices, TRUE)
  list(variables = variables, row_index = subset_row_index(row_index, indices))
}
