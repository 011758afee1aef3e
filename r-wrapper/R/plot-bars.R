plot_colors <- list(null = "#b4bcc6", observed = "#c2410c", bars = "#2b6a99")
label_cex <- 0.8

# Returns the width of the longest string, in inches.
measure_text <- function(text) max(0, graphics::strwidth(text, "inches", cex = label_cex))

# Draws one horizontal bar per named value, top to bottom. The caller restores the margins.
draw_bars <- function(values, annotations = "", col, ...) {
  labels <- truncate_middle(rev(names(values)), 36L)
  annotations <- truncate_middle(rev(annotations), 36L)
  values <- rev(unname(values))
  left_margin <- min(measure_text(labels), graphics::par("fin")[1L] / 2) + 0.3
  graphics::par(mai = replace(graphics::par("mai"), 2L, left_margin))
  xlim <- range(values, 0)
  # The longest annotation must fit to the right of the longest bar.
  text_fraction <- min((measure_text(annotations) + 0.1) / graphics::par("pin")[1L], 0.5)
  xlim[2L] <- xlim[1L] + diff(xlim) / (1 - text_fraction)
  centers <- graphics::barplot(values, horiz = TRUE, col = rev(col), border = NA, xlim = xlim, ...)
  # axis() would omit overlapping labels.
  graphics::mtext(labels, 2L, line = 0.5, at = centers, las = 1L, cex = label_cex)
  graphics::text(pmax(values, 0), centers, annotations, pos = 4L, cex = label_cex, xpd = TRUE)
  graphics::abline(v = 0)
}

# Keeps the prefix and the suffix, because long names often differ only in their suffix.
truncate_middle <- function(text, width) {
  suffix <- substring(text, nchar(text) - width / 2 + 4L)
  ifelse(nchar(text) > width, paste0(substr(text, 1L, width / 2), "...", suffix), text)
}
