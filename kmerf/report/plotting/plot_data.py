"""The columns of x and y as a test uses them, adjusted for the design."""

import numpy as np

from kmerf.adjustment.fitting import NuisanceFit
from kmerf.adjustment.series import is_time_series
from kmerf.adjustment.transforms import standardize
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.dataset import Dataset
from kmerf.inputs.distances.metrics import is_absolute_difference
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import NumericTable, to_dense
from kmerf.inputs.encoding.response import is_cluster_level_response
from kmerf.report.plotting.spec import CLASS_COLORS, Axis
from kmerf.report.plotting.variables import (
    MAX_LEVELS,
    PlotVariable,
    build_variable,
    choose_duration_unit,
    get_source_column,
)
from kmerf.statistics.estimates.kaplan_meier import SurvivalSample
from kmerf.support.arrays import Float64Array
from kmerf.support.grouping import center_within_groups
from kmerf.support.messages import DataError, format_value, join_names, truncate_name
from kmerf.support.principal_components import compute_principal_components


class PlotData:
    """The user's columns, in the rows of the adjusted `dataset`.

    `has_residuals` is True if a model of the covariates or the past was fitted, and `is_adjusted`
    also if there are only strata. `conditions` names what was adjusted for.
    """

    def __init__(
        self,
        raw_dataset: Dataset,
        y: NumericTable,
        y_table: Table | None,
        dataset: EncodedDataset,
        fit: NuisanceFit | None,
        adjustment: str,
    ) -> None:
        self.raw_dataset, self.y, self.y_table, self.dataset = raw_dataset, y, y_table, dataset
        covariates = raw_dataset.design.get("covariates")
        names = [join_names(list(covariates.names))] if covariates else []
        self.fit, self.adjustment = fit, adjustment
        names += ["the past"] * is_time_series(dataset)
        self.has_residuals = bool(names and fit)
        self.is_adjusted = self.has_residuals or bool(dataset.strata.any())
        self.conditions = " and ".join(filter(None, [self.get_group_name("strata"), *names]))
        self.condition_remark = f"given {self.conditions}" * bool(
            self.is_adjusted and self.conditions
        )
        self.is_censored = dataset.events is not None
        is_clustered = dataset.clusters.max() + 1 < len(dataset.row_indices)
        is_clustered &= dataset.entries is None
        self.is_cluster_level = is_clustered and is_cluster_level_response(
            dataset.response.labels, dataset.clusters
        )
        self.is_distances = not (
            raw_dataset.metric is None or is_absolute_difference(raw_dataset.metric, y)
        )

    def get_group_name(self, argument_name: str) -> str:
        """Return the name of the "strata" or the "clusters", or "" if there are none."""
        if argument_name not in self.raw_dataset.design:
            return ""
        names = [str(name) for name in self.raw_dataset.design[argument_name].names]
        default = {"strata": "stratum", "clusters": "cluster"}[argument_name]
        return default if names[0].startswith(argument_name) else truncate_name(" and ".join(names))

    def get_raw_column(self, column_index: int, max_levels: int = MAX_LEVELS) -> PlotVariable:
        """Return a column of x, unadjusted."""
        x, raw, rows = self.dataset.predictors, self.raw_dataset, self.dataset.row_indices
        if column_index not in x.column_indices:
            raise DataError(
                f"{format_value(x.names[column_index])} was not tested, since it is constant, an "
                "identifier or determined by the covariates. Remove it from columns."
            )
        return build_variable(raw.x, column_index, raw.x_table, rows, max_levels)

    def get_column(self, column_index: int) -> PlotVariable:
        """Return a column of x, adjusted if it is numeric."""
        variable = self.get_raw_column(column_index)
        if variable.levels or not self.has_residuals:
            return self._center_variable(variable)
        residuals = self._get_column_residuals(column_index)
        residuals = np.where(np.isnan(variable.values), np.nan, residuals)
        return self._standardize_residuals(variable.name, residuals)

    def get_responses(self) -> list[PlotVariable]:
        """Return the columns of y, its principal coordinates, or its excess events."""
        y, rows = self.dataset.response, self.dataset.row_indices
        if self.is_censored:
            remarks = ("observed minus expected", self.condition_remark)
            return [
                PlotVariable("Excess events", self._get_response_residuals()[:, 0], (), remarks)
            ]
        names = list(map(truncate_name, y.names or [y.name]))
        if self.is_distances:
            names = [
                f"Principal coordinate {index + 1} of y" for index in range(y.targets.shape[1])
            ]
        if self.has_residuals and not y.is_categorical:
            residuals = self._get_response_residuals()[:, : len(names)]
            return list(map(self._standardize_residuals, names, residuals.T, strict=True))
        if self.is_distances:
            variables = list(map(PlotVariable, names, y.scale * y.targets.T, strict=True))
        else:
            values, max_levels = self.y.values[rows], len(CLASS_COLORS)
            variables = [
                build_variable(self.y, index, self.y_table, rows, max_levels, y.is_categorical)
                for index in np.flatnonzero(values.min(axis=0) < values.max(axis=0)).tolist()
            ]
        return list(map(self._center_variable, variables))

    def get_leading_response(self) -> PlotVariable:
        """Return y, or its first principal component or coordinate."""
        responses = self.get_responses()
        if len(responses) == 1 or self.is_distances:
            return responses[0]
        targets = standardize(self.residualize(self.dataset.response.targets))
        scores = compute_principal_components(targets, 1)[:, 0]
        return PlotVariable("Principal component 1 of y", scores, remarks=(self.condition_remark,))

    def get_survival_times(self) -> tuple[Axis, SurvivalSample]:
        """Return the axis of the recorded times, and the rows in its unit."""
        rows, name = self.dataset.row_indices, self.y.names[0]
        unit_seconds, remark = choose_duration_unit(get_source_column(self.y_table, name))
        times = PlotVariable(truncate_name(name), self.y.values[rows, 0] / unit_seconds)
        entries = self.dataset.entries
        entries = np.full(len(rows), -np.inf) if entries is None else entries / unit_seconds
        events = self.raw_dataset.design["event"].values[rows, 0] == 1
        sample = SurvivalSample(times.values, events, entries, self.dataset.clusters)
        return times.add_remark(remark).axis, sample

    def residualize(self, values: Float64Array) -> Float64Array:
        """Return the least squares residuals of columns on the strata and any fitted covariates."""
        if self.fit:
            return self.fit.residualize_rows(values)
        return center_within_groups(values, self.dataset.strata)

    def _get_column_residuals(self, column_index: int) -> Float64Array:
        """Return the residuals of a numeric column of x, one for each row of `dataset`."""
        assert self.fit
        features = np.flatnonzero(self.dataset.predictors.column_indices == column_index)
        return self.residualize(to_dense(self.fit.linear_terms[:, features[:1]]))[:, 0]

    def _get_response_residuals(self) -> Float64Array:
        """Return residuals for each column or coordinate of y, or martingale residuals."""
        assert self.fit
        return self.fit.residuals[self.fit.observations]

    def _standardize_residuals(self, name: str, residuals: Float64Array) -> PlotVariable:
        """Scale `residuals` to unit variance: they have no unit if the fit was to ranks."""
        values = residuals.copy()
        is_present = ~np.isnan(values)
        values[is_present] = standardize(values[is_present, None])[:, 0]
        return PlotVariable(name, values, remarks=("standardized residual", self.condition_remark))

    def _center_variable(self, variable: PlotVariable) -> PlotVariable:
        """Subtract the stratum means from a numeric variable, if there are strata."""
        if variable.levels or not self.is_adjusted:
            return variable
        unit = "in days" if variable.scale == "date" else variable.describe_log("log10")
        remarks = (*variable.remarks, unit, f"centered within {self.conditions}")
        values = center_within_groups(variable.values, self.dataset.strata)
        return PlotVariable(variable.name, values, remarks=remarks)
