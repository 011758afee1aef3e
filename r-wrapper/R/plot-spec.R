# Renders a PlotSpec of kmerf/report/plotting/spec.py with base graphics.

draw_plot_spec <- function(spec) {
  spec$panels <- lapply(spec$panels, lapply, function(field) {
    if (is.null(names(field))) {
      return(unlist(field))
    }
    list2DF(lapply(field, \(column) c(unlist(column), logical())))
  })
  panel_count <- length(spec$panels)
  is_grid <- panel_count > 1L
  old_par <- graphics::par(c("mar", "mgp", "tcl", if (is_grid) c("mfrow", "cex", "oma")))
  on.exit(graphics::par(old_par))
  if (is_grid) {
    column_count <- if (panel_count == 4L) 2L else min(panel_count, 3L)
    graphics::par(mfrow = c(ceiling(panel_count / column_count), column_count))
    graphics::par(cex = 0.75, oma = c(0, 0, 1.5 * nzchar(spec$title), 0))
  }
  graphics::par(mgp = c(2, 0.5, 0), tcl = -0.3)
  for (panel in spec$panels) draw_panel(panel, if (!is_grid) spec$title)
  if (is_grid) graphics::mtext(spec$title, outer = TRUE, font = 2L, cex = label_cex)
  invisible(spec)
}

count_lines <- function(text) max(1L, lengths(strsplit(as.character(text), "\n", fixed = TRUE)))

draw_panel <- function(panel, figure_title) {
  title <- paste(Filter(nzchar, c(figure_title, panel$title)), collapse = "\n")
  panel <- add_date_ticks(panel)
  layout <- set_margins(panel, title)
  graphics::plot.new()
  draw_marks(panel)
  draw_axes(panel, layout$rotate_xticks)
  # Centered text may extend on both sides by the width of the narrower margin.
  margins <- graphics::par("mai")
  max_widths <- graphics::par("pin") + 1.8 * c(min(margins[c(2L, 4L)]), min(margins[c(1L, 3L)]))
  fit_cex <- function(text, axis) min(1, max_widths[axis] * label_cex / measure_text(text))
  graphics::title(title, cex.main = fit_cex(title, 1L), font.main = 1L)
  xlabel_line <- layout$xtick_lines + count_lines(panel$xlabel) - 1
  graphics::title(xlab = panel$xlabel, line = xlabel_line, cex.lab = fit_cex(panel$xlabel, 1L))
  ylabel_line <- layout$ytick_lines
  graphics::title(ylab = panel$ylabel, line = ylabel_line, cex.lab = fit_cex(panel$ylabel, 2L))
  if (nrow(panel$legend)) {
    limits <- graphics::par("usr")
    graphics::legend(
      limits[2L], limits[4L], panel$legend$label,
      fill = panel$legend$color, title = if (nzchar(panel$legend_title)) panel$legend_title,
      title.adj = 0, border = NA, bty = "n", cex = label_cex, x.intersp = 0.4, xpd = NA
    )
  }
}

# Returns the margin lines that the tick labels occupy, and whether those of x are rotated.
set_margins <- function(panel, title) {
  line <- graphics::par("csi")
  figure_size <- graphics::par("fin")
  ytick_width <- measure_text(panel$yticks$label)
  ytick_lines <- 0.9 + if (nrow(panel$yticks)) ytick_width / line else label_cex
  legend_widths <- c(measure_text(panel$legend$label), measure_text(panel$legend_title))
  right <- if (nrow(panel$legend)) max(legend_widths + c(2, 0.5) * line) else line
  left <- line * (ytick_lines + count_lines(panel$ylabel) + 0.5)
  # The caps keep the plot region nonempty, and may clip long labels.
  horizontal <- pmin(c(left, right), 0.4 * figure_size[1L])
  labels <- panel$xticks$label
  label_width <- measure_text(labels)
  rotate_xticks <- 1.1 * length(labels) * label_width > figure_size[1L] - sum(horizontal)
  xtick_lines <- 0.9 + if (rotate_xticks) label_width / line else label_cex * count_lines(labels)
  title_lines <- 0.7 + count_lines(title) * nzchar(title)
  vertical <- line * c(xtick_lines + count_lines(panel$xlabel) + 0.5, title_lines)
  graphics::par(mai = c(rbind(pmin(vertical, c(0.5, 0.3) * figure_size[2L]), horizontal)))
  list(xtick_lines = xtick_lines, ytick_lines = ytick_lines, rotate_xticks = rotate_xticks)
}

get_limits <- function(panel) {
  list(
    x = range(panel$boxes$left, panel$boxes$right, panel$points$x, panel$paths$x, finite = TRUE),
    y = range(
      panel$boxes$bottom, panel$boxes$top, panel$points$y, panel$paths$y, panel$ylimits,
      finite = TRUE
    )
  )
}

# The coordinates of a date axis are days since 1970-01-01.
add_date_ticks <- function(panel) {
  for (axis in c("x", "y")) {
    field <- paste0(axis, "ticks")
    if (panel[[paste0(axis, "scale")]] == "date" && !nrow(panel[[field]])) {
      times <- pretty(.POSIXct(86400 * get_limits(panel)[[axis]], "UTC"), n = 4L)
      panel[[field]] <- data.frame(position = as.numeric(times) / 86400, label = format(times))
    }
  }
  panel
}

draw_marks <- function(panel) {
  boxes <- panel$boxes
  points <- panel$points
  limits <- get_limits(panel)
  log_axes <- paste(c("x", "y")[c(panel$xscale, panel$yscale) == "log"], collapse = "")
  graphics::plot.window(limits$x, limits$y, log = log_axes)
  if (nrow(boxes)) {
    graphics::rect(
      boxes$left, boxes$bottom, boxes$right, boxes$top,
      col = boxes$color, border = NA
    )
  }
  for (band in split(panel$bands, panel$bands$band)) {
    outline <- list(x = c(band$x, rev(band$x)), y = c(band$bottom, rev(band$top)))
    graphics::polygon(outline, col = band$color[1L], border = NA)
  }
  if (nrow(points)) {
    graphics::points(points$x, points$y, pch = 16L, col = points$color, cex = points$size)
  }
  for (path in split(panel$paths, panel$paths$path)) {
    graphics::lines(path$x, path$y, col = path$color[1L], lwd = path$width[1L])
  }
  segments <- panel$segments
  if (nrow(segments)) {
    graphics::segments(
      segments$x, segments$bottom,
      y1 = segments$top, col = segments$color, lwd = segments$width
    )
  }
  texts <- panel$texts
  if (nrow(texts)) graphics::text(texts$x, texts$y, texts$label, col = texts$color, cex = 0.7)
}

draw_axes <- function(panel, rotate_xticks) {
  graphics::box(bty = "l")
  for (side in 1:2) {
    ticks <- list(panel$xticks, panel$yticks)[[side]]
    if (nrow(ticks)) {
      is_rotated <- side == 2L || rotate_xticks
      # Without gap.axis, axis() would omit adjacent labels.
      graphics::axis(
        side, ticks$position, ticks$label,
        cex.axis = label_cex, gap.axis = -1, las = 2L * is_rotated,
        padj = if (is_rotated) 0.5 else 1, mgp = c(2, 0.5 * is_rotated, 0)
      )
    } else {
      graphics::axis(side, cex.axis = label_cex)
    }
  }
}
