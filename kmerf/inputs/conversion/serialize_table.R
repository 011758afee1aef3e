# Serializes an R table for r_adapter.py. The R package and rpy2 both run this file.
#
# `form` is "table", "sparse", "dist" or "Surv". `values` holds all columns as doubles. `coded`
# has the 0-based index, kind and levels of each column whose values are level codes. Strings are
# stored in lists, because both bridges convert a vector of length 1 to a scalar.
# A "table" may have three more fields. `explicit` has one boolean per column, TRUE if a formula
# named it. `integer_columns` has the 0-based indices of the complete integer columns, and
# `date_columns` those of the dates, as seconds since the epoch in their own wall-clock time.
# `interactions` has a formula's interaction terms, as lists of types.py's FormulaVariable.
serialize_table <- function(value, argument_name) {
  row_index <- get_row_index(value)
  labels <- row_index$labels
  if (is.character(labels)) labels <- as.list(escape_invalid_utf8(labels))
  metadata <- list(argument_name = argument_name, row_kind = row_index$kind, row_labels = labels)
  metadata$interactions <- attr(value, "kmerf_interactions")
  c(serialize_values(value, argument_name), metadata)
}

raise_error <- function(...) stop(..., call. = FALSE)

serialize_values <- function(value, argument_name) {
  unwrapped <- if (is.list(value) && length(value) == 1L) unclass(value)[[1L]] else value
  if (inherits(unwrapped, "dist")) {
    return(list(form = "dist", values = as.double(unwrapped), shape = attr(unwrapped, "Size")))
  }
  if (inherits(unwrapped, "Surv")) {
    return(serialize_survival(unwrapped, argument_name))
  }
  if (inherits(value, "sparseMatrix")) {
    return(serialize_sparse(value, argument_name))
  }
  if (inherits(value, "Matrix")) value <- as.matrix(value)
  if (length(dim(value)) > 2L) {
    raise_error(
      argument_name, " must have at most 2 dimensions; got ", length(dim(value)),
      ". Reshape it to one row per observation."
    )
  }
  if (is.matrix(value) && is.numeric(value) && !inherits(value, "integer64")) {
    names <- make_column_names(colnames(value), ncol(value), argument_name)
    return(list(form = "table", names = as.list(names), values = as.double(value), coded = list()))
  }
  serialize_columns(as_columns(value, argument_name), argument_name, attr(value, "kmerf_explicit"))
}

serialize_columns <- function(columns, argument_name, explicit_names) {
  table <- list(form = "table", names = as.list(names(columns)), coded = list())
  if (!is.null(explicit_names)) table$explicit <- as.list(names(columns) %in% explicit_names)
  is_date <- vapply(columns, inherits, NA, c("Date", "POSIXt"), USE.NAMES = FALSE)
  if (any(is_date)) table$date_columns <- as.list(which(is_date) - 1L)
  is_integer <- vapply(unname(columns), \(x) is.integer(x) && !is.object(x) && !anyNA(x), NA)
  if (any(is_integer)) table$integer_columns <- as.list(which(is_integer) - 1L)
  for (index in which(vapply(columns, is.object, NA) | !vapply(columns, is.numeric, NA))) {
    name <- names(columns)[index]
    label <- if (name == argument_name) name else sprintf('Column "%s" of %s', name, argument_name)
    column <- encode_column(columns[[index]], label)
    columns[[index]] <- column$values
    if (!is.null(column$kind)) {
      table$coded <- c(table$coded, list(list(index - 1L, column$kind, as.list(column$levels))))
    }
  }
  row_counts <- unique(lengths(columns))
  if (length(row_counts) > 1L) {
    raise_error(
      "The columns of ", argument_name, " must have equal lengths; got ", toString(row_counts), "."
    )
  }
  c(table, list(values = as.double(unlist(columns, use.names = FALSE))))
}

serialize_sparse <- function(value, argument_name) {
  for (class in c("dMatrix", "generalMatrix", "CsparseMatrix")) value <- methods::as(value, class)
  names <- make_column_names(colnames(value), ncol(value), argument_name)
  list(
    form = "sparse", names = as.list(names), values = value@x, rows = value@i, starts = value@p,
    shape = dim(value)
  )
}

serialize_survival <- function(value, argument_name) {
  if (attr(value, "type") %in% c("mright", "mcounting")) raise_multiple_causes(argument_name)
  if (!attr(value, "type") %in% c("right", "counting")) {
    raise_error(
      argument_name, " is a Surv object of type \"", attr(value, "type"), "\", but only right ",
      "censoring is supported: Surv(time, event) or Surv(start, stop, event)."
    )
  }
  columns <- rev(seq_len(ncol(value)))
  names <- as.list(c("event", "survival time", "entry")[seq_along(columns)])
  list(form = "Surv", names = names, values = as.double(unclass(value)[, columns]))
}

raise_multiple_causes <- function(label) {
  raise_error(
    label, " has a status with several causes. Select one, as in Surv(time, status == 2), which ",
    "tests that cause-specific hazard, and censors the other causes."
  )
}

# Returns the row labels and their kind. r_row_names.py defines the kinds, and aligns tables.
get_row_index <- function(value) {
  if (!is.null(attr(value, "kmerf_rows"))) {
    return(attr(value, "kmerf_rows"))
  }
  series <- Find(stats::is.ts, c(list(value), if (is.list(value)) unclass(value)))
  if (!is.null(series)) {
    start <- round(stats::tsp(series)[1L] * stats::frequency(series))
    return(list(kind = "periods", labels = as.integer(start) + seq_len(NROW(series)) - 1L))
  }
  labels <- get_row_labels(value)
  if (is.null(labels) || anyNA(labels) || anyDuplicated(labels)) {
    return(list(kind = "unnamed", labels = integer()))
  }
  is_digits <- !is.data.frame(value) && all(grepl("^[0-9]+$", labels, useBytes = TRUE))
  kind <- if (is.integer(labels)) "numbers" else if (is_digits) "digits" else "names"
  list(kind = kind, labels = labels)
}

get_row_labels <- function(value) {
  if (inherits(value, "dist")) {
    return(if (!is.null(attr(value, "Labels"))) as.character(attr(value, "Labels")))
  }
  if (is.data.frame(value)) {
    # These classes reset their row numbers whenever they are reordered.
    is_renumbered <- inherits(value, c("tbl_df", "data.table")) && .row_names_info(value) < 0L
    return(if (!is_renumbered) attr(value, "row.names"))
  }
  if (length(dim(value))) rownames(value) else if (is.atomic(value)) names(value)
}

make_column_names <- function(names, column_count, prefix) {
  suffixes <- if (column_count == 1L) "" else seq_len(column_count)
  defaults <- paste0(prefix, suffixes, recycle0 = TRUE)
  if (is.null(names)) {
    return(defaults)
  }
  as_utf8(ifelse(is.na(names) | names == "", defaults, names), "A column name")
}

escape_invalid_utf8 <- function(text) iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")

as_utf8 <- function(text, label) {
  text <- enc2utf8(as.character(text))
  invalid <- text[!validUTF8(text)]
  if (length(invalid)) {
    raise_error(
      label, " contains invalid UTF-8, such as \"", escape_invalid_utf8(invalid[1L]),
      "\". Declare the file's encoding, as in read.csv(file, fileEncoding = \"latin1\"), ",
      "or convert the strings with iconv()."
    )
  }
  text
}

# Returns a named list of columns, with nested matrices and data frames flattened.
as_columns <- function(value, prefix) {
  if (is.matrix(value)) {
    cells <- if (inherits(value, "integer64")) load_class_methods(value, prefix) else unclass(value)
    columns <- lapply(seq_len(ncol(value)), \(index) cells[, index])
    return(stats::setNames(columns, make_column_names(colnames(value), ncol(value), prefix)))
  }
  if (!is.list(value) || inherits(value, "POSIXlt")) {
    return(stats::setNames(list(value), prefix))
  }
  columns <- as.list(value)
  # write.csv() stores row numbers as a first column with an empty name.
  has_index_column <- identical(which(names(columns) == ""), 1L) && length(columns) > 1L
  names(columns) <- make_column_names(names(columns), length(columns), prefix)
  if (has_index_column) names(columns)[1L] <- ""
  is_nested <- lengths(lapply(columns, dim)) == 2L
  is_nested[is_nested] <- !vapply(columns[is_nested], inherits, NA, c("dist", "Surv"))
  if (!any(is_nested)) {
    return(columns)
  }
  flatten_column <- function(column, name, is_table) {
    inner <- if (is_table) as_columns(column, "") else list(column)
    stats::setNames(inner, if (length(inner) == 1L) name else paste(name, names(inner), sep = "."))
  }
  do.call(c, unname(Map(flatten_column, columns, names(columns), is_nested)))
}

# readRDS() does not load the package that defines a column's class. Without its S3 methods,
# integer64 bits are read as doubles, SPSS missing values as valid, and subsetting drops Surv.
load_class_methods <- function(column, label) {
  packages <- c(integer64 = "bit64", haven_labelled_spss = "haven", Surv = "survival")
  for (class in intersect(names(packages), class(column))) {
    if (!requireNamespace(packages[[class]], quietly = TRUE)) {
      raise_error(label, " has class ", class, ". Install ", packages[[class]], " to read it.")
    }
  }
  if (inherits(column, "haven_labelled_spss")) column[is.na(column)] <- NA
  column
}

encode_column <- function(column, label) {
  if (inherits(column, c("dist", "Surv"))) {
    class <- if (inherits(column, "dist")) "dist" else "Surv"
    raise_error(label, " is a ", class, " object, which is only valid as the entire y.")
  }
  column <- load_class_methods(column, label)
  if (is.factor(column) || is.character(column) || is.logical(column)) {
    kind <- if (is.ordered(column)) "ordered" else if (is.character(column)) "text" else "factor"
    return(encode_levels(column, kind, label))
  }
  if (inherits(column, "integer64") && any(abs(column) >= 2^53, na.rm = TRUE)) {
    return(encode_levels(column, "integer", label)) # Doubles would merge consecutive IDs.
  }
  list(values = replace(convert_to_double(column, label), is.na(column), NA))
}

encode_levels <- function(column, kind, label) {
  if (!is.factor(column)) {
    text <- replace(as.character(column), is.na(column), NA)
    column <- factor(text, unique(text))
  }
  # An NA level, from addNA() or factor(exclude = NULL), is a category and not a missing value.
  levels <- make.unique(replace(as_utf8(levels(column), label), is.na(levels(column)), "NA level"))
  list(kind = kind, levels = levels, values = as.integer(column))
}

convert_to_double <- function(column, label) {
  if (inherits(column, "Date")) {
    return(86400 * as.double(column))
  }
  if (inherits(column, "POSIXt")) {
    return(convert_to_wall_clock(column))
  }
  if (inherits(column, "difftime")) {
    return(as.double(column, units = "secs"))
  }
  if (!is.numeric(column)) {
    raise_error(
      label, " must be numeric, logical, character, a factor or a date; got ", typeof(column), "."
    )
  }
  as.double(column)
}

# If the end of daylight saving time would merge or reorder times, all use the standard offset.
convert_to_wall_clock <- function(column) {
  instants <- as.double(as.POSIXct(column))
  wall_clock <- as.double(as.POSIXct(as.POSIXlt(column), tz = "UTC"))
  is_monotone <- identical(rank(instants), rank(wall_clock))
  if (is_monotone) wall_clock else instants + min(wall_clock - instants, na.rm = TRUE)
}
