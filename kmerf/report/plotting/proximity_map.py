"""A two-dimensional embedding of the forest's proximities, colored by y."""

from dataclasses import replace

import numpy as np

from kmerf.report.plotting.effects import average_by_cluster
from kmerf.report.plotting.plot_data import PlotData
from kmerf.report.plotting.spec import (
    CLASS_COLORS,
    NEUTRAL_COLOR,
    SEQUENTIAL_COLORS,
    Axis,
    Panel,
    apply_opacity,
)
from kmerf.report.plotting.variables import bin_by_quantile, format_label
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups, compute_group_means

# Lines to the centroids of more clusters would obscure the points.
_MAX_JOINED_CLUSTERS = 200


def build_proximity_panel(plot_data: PlotData, kernel: Float64Array, rows: Int64Array) -> Panel:
    """Plot `rows` of the dataset, whose out-of-bag proximities are `kernel`."""
    dataset, total_rows = plot_data.dataset.take(rows), len(plot_data.dataset.row_indices)
    clusters, strata, cluster_count = dataset.clusters, dataset.strata, dataset.clusters.max() + 1
    # Coloring by the column of y that best fits the embedding would be a selection bias.
    y, cluster_name = plot_data.get_leading_response(), plot_data.get_group_name("clusters")
    y = replace(y, values=y.values[rows])
    title = f"{len(rows):,} of " * (len(rows) < total_rows) + f"{total_rows:,} rows"
    # A cluster's rows are close under the null hypothesis too, and would form a one-color patch.
    if plot_data.is_cluster_level:
        kernel = compute_group_means(compute_group_means(kernel, clusters).T, clusters)
        strata = strata[np.unique(clusters, return_index=True)[1]]
        y = average_by_cluster(y, clusters)
        title = f"One point for each {cluster_name} ({cluster_count:,})"
    points = _compute_principal_coordinates(kernel, strata)
    if 2 * len(np.unique(points.round(6), axis=0)) < len(points):
        points += np.random.default_rng(0).normal(size=points.shape) * np.ptp(points) / 50
        title += ", jittered"
    remarks = [plot_data.condition_remark]
    panel = Panel(*(Axis(format_label(f"Proximity axis {number}", remarks)) for number in (1, 2)))
    if cluster_count < len(points) and cluster_count <= _MAX_JOINED_CLUSTERS:
        title += f", joined by {cluster_name}"
        for cluster in range(cluster_count):
            members = points[clusters == cluster]
            path = np.insert(members, range(len(members)), members.mean(axis=0), axis=0)
            panel.add_path(path[:, 0], path[:, 1], apply_opacity(NEUTRAL_COLOR, 0.5), 0.5)
    bins = bin_by_quantile(y, len(SEQUENTIAL_COLORS))
    indices = np.linspace(0, len(SEQUENTIAL_COLORS) - 1, len(bins.levels)).round().astype(int)
    colors = (
        np.array(CLASS_COLORS[: len(indices)]) if y.levels else np.take(SEQUENTIAL_COLORS, indices)
    )
    # In random order, so that no color is always on top.
    order = np.random.default_rng(0).permutation(len(points))
    panel.add_points(
        points[order, 0], points[order, 1], colors[bins.values[order].astype(int)], 0.85
    )
    panel.add_legend(y.legend_title, bins.levels, colors)
    panel.title = f"Out-of-bag proximity\n{title}"
    return panel


def _compute_principal_coordinates(kernel: Float64Array, strata: Int64Array) -> Float64Array:
    """Return the two leading principal coordinates of `kernel`, centered within strata."""
    from scipy.linalg import eigh

    # The square root upweights distant pairs; without it the embedding collapses onto a few rays.
    gram = np.sqrt(kernel)
    # Self-proximity is uninformative, so use the proximity of the nearest neighbor.
    np.fill_diagonal(gram, 0)
    np.fill_diagonal(gram, gram.max(axis=1))
    for _ in range(2):
        gram = center_within_groups(gram, strata).T
    eigenvalues, eigenvectors = eigh(gram, subset_by_index=(len(gram) - 2, len(gram) - 1))
    eigenvectors *= np.where((eigenvectors**3).sum(axis=0) < 0, -1, 1)
    return (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, ::-1]
