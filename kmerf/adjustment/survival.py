"""Cox's proportional hazards model, with Breslow's baseline hazard in each stratum."""

import numpy as np

from kmerf.adjustment.models import Groups, LikelihoodModel
from kmerf.adjustment.transforms import standardize
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array

# Larger log hazard ratios only mean separation, and would cost the cumulative sums their digits.
_MAX_LOG_HAZARD = 10.0
# Time-varying coefficients change between this many periods, which have equally many events.
PERIOD_COUNT = 4
# With fewer events, fitting them adds more error than non-proportional hazards do.
MIN_TIME_VARYING_EVENTS = 200


class RiskSets:
    """The distinct event times of each stratum, and the range of them that each row is at risk.

    A row is at risk in the interval ``(entry, time]``. Sums over either axis take linear time.
    """

    def __init__(
        self, times: Float64Array, events: BoolArray, strata: Int64Array, entries: Float64Array
    ) -> None:
        from scipy.sparse import csr_array

        self.times, self.entries = times, entries
        distinct_times, ranks = np.unique(np.stack([entries, times]), return_inverse=True)
        keys = strata * len(distinct_times) + ranks.reshape(2, -1)
        event_keys, counts = np.unique(keys[1, events], return_counts=True)
        self.start, self.stop = np.searchsorted(event_keys, keys, side="right")
        self.events, self.event_counts = events[:, None], counts[:, None]
        rows = np.arange(len(times))
        self._boundaries = csr_array(
            (np.repeat([-1.0, 1.0], len(rows)), (np.r_[self.start, self.stop], np.r_[rows, rows])),
            shape=(len(counts) + 1, len(rows)),
        )

    def sum_over_rows(self, values: Float64Array) -> Float64Array:
        """Return, for each event time, the sum over the rows at risk."""
        return (self._boundaries @ values)[:0:-1].cumsum(axis=0)[::-1]

    def sum_over_times(self, values: Float64Array) -> Float64Array:
        """Return, for each row, the sum over the event times at which it is at risk."""
        totals = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
        return totals[self.stop] - totals[self.start]


class CoxModel(LikelihoodModel):
    """The partial likelihood. Its `residuals` are the martingale residuals."""

    def __init__(
        self, basis: Float64Array, groups: Groups, risk_sets: RiskSets, name: str = "Cox"
    ) -> None:
        super().__init__(basis, groups)
        self.risk_sets, self.name = risk_sets, name

    def update(self) -> None:
        """Set `residuals`, and `weights` to the expected event counts."""
        self._hazards = np.exp(self.linear_predictor.clip(-_MAX_LOG_HAZARD, _MAX_LOG_HAZARD))
        self._totals = self.risk_sets.sum_over_rows(self._hazards)
        self.weights = self._integrate(np.ones_like(self._totals)) + 1e-12
        self.residuals = self.risk_sets.events - self.weights

    def apply_information(self, centered: Float64Array) -> Float64Array:
        """Return ``H @ centered``, which sums covariances within the risk sets."""
        return self.weights * centered - self._integrate(self._average_risk_sets(centered))

    def compute_contributions(self, terms: Float64Array, column: int) -> Float64Array:
        """Return the score residuals of Lin and Wei, with the jackknife's (HC3) correction.

        HC2 is too small for them, since a few long survivors carry much of the information.
        """
        means, risk_sets = self._average_risk_sets(terms), self.risk_sets
        observed_means = risk_sets.events * means[risk_sets.stop - 1]
        return self.inflation**2 * (
            terms * self.residuals - observed_means + self._integrate(means)
        )

    def _average_risk_sets(self, values: Float64Array) -> Float64Array:
        return self.risk_sets.sum_over_rows(self._hazards * values) / self._totals

    def _integrate(self, values: Float64Array) -> Float64Array:
        """Integrate functions of the event time against each row's cumulative hazard."""
        increments = self.risk_sets.event_counts / self._totals
        return self._hazards * self.risk_sets.sum_over_times(values * increments)


class TimeVaryingCoxModel(CoxModel):
    """A fitted Cox model, refitted with covariate effects that change over the follow-up.

    Under non-proportional hazards a Cox model's residuals follow the covariates within each
    period, which biases the score if x affects the censoring. The rows of this model are
    episodes: the parts of each observation's follow-up that fall in one period.
    """

    def __init__(self, model: CoxModel, covariate_count: int) -> None:
        times, entries = model.risk_sets.times, model.risk_sets.entries
        events = model.risk_sets.events[:, 0]
        cuts = np.unique(np.quantile(times[events], np.arange(1, PERIOD_COUNT) / PERIOD_COUNT))
        starts = np.maximum(entries[:, None], np.r_[-np.inf, cuts])
        stops = np.minimum(times[:, None], np.r_[cuts, np.inf])
        rows, periods = np.nonzero(starts < stops)
        stops, strata = stops[rows, periods], model.groups.strata[rows]
        risk_sets = RiskSets(
            stops, events[rows] & (stops == times[rows]), strata, starts[rows, periods]
        )
        trend = standardize(np.arange(len(cuts) + 1.0))[periods, None]
        risk = standardize(model.center(model.linear_predictor))[rows]
        # The risk score gets a curve in time, and each covariate a trend if the events allow it.
        count = covariate_count * (events.sum() >= 10 * covariate_count)
        varying = np.c_[risk * trend, risk * (trend**2 - 1), model.basis[rows, :count] * trend]
        super().__init__(np.c_[model.basis[rows], varying], Groups(strata, rows), risk_sets)
        self.observations = rows
        self.fit(np.zeros((len(rows), 1)))

    def residualize(self, values: Float64Array) -> Float64Array:
        """Return the residuals by episode of `values` by observation."""
        return super().residualize(values[self.observations])
