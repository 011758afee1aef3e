# Print the elapsed seconds of one call, for speed.py. The file holds y and then x, by column.
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
data <- as.data.frame(matrix(values, as.integer(arguments[3])))
count <- as.integer(arguments[4])

measure_seconds <- function(call) {
  start <- Sys.time()
  force(call)
  as.double(Sys.time() - start, units = "secs")
}

if (arguments[1] == "ranger") {
  is_classifier <- arguments[5] == "classifier"
  x <- as.matrix(data[-1])
  grow_forest <- function(trees) {
    forest <- ranger::ranger(
      x = x, y = if (is_classifier) factor(data$V1) else data$V1, num.trees = trees,
      mtry = if (is_classifier) floor(sqrt(ncol(x))) else ncol(x), min.node.size = 1,
      importance = "impurity", oob.error = FALSE, num.threads = 1
    )
    predict(forest, x, type = "terminalNodes", num.threads = 1)
  }
  invisible(grow_forest(1))
  cat(measure_seconds(grow_forest(count)))
} else {
  invisible(kmerf::kmerf_test(V1 ~ V2, data, reps = 9))
  run_test <- function() kmerf::kmerf_test(V1 ~ ., data, workers = 2, seed = 0)
  cat(median(replicate(count, measure_seconds(run_test()))))
}
