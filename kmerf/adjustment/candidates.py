"""Functions of the covariates that can enter the nuisance basis."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from kmerf.support.arrays import Float64Array, Int64Array

_MAX_SIGMOID_STEPS = 20
# The Jacobian is rank deficient if the index lies in the basis, so some damping must remain.
_MIN_DAMPING = 1e-9


def build_cosines(quantiles: Float64Array, max_frequency: int) -> Float64Array:
    """Return the cosine basis of one variable's quantiles, from the constant upward."""
    # Chebyshev's recurrence needs only one cosine for each row.
    return np.asarray(chebvander(np.cos(np.pi * quantiles), max_frequency), float)


def build_curve(values: Float64Array, quantiles: Float64Array, max_frequency: int) -> Float64Array:
    """Return a basis for smooth functions of one standardized variable, its square first."""
    return np.c_[values * values, build_cosines(quantiles, max_frequency)[:, 1:]]


def build_surface(first: Float64Array, second: Float64Array, degree: int) -> Float64Array:
    """Return the tensor products of two variables' cosine bases, up to a total `degree`."""
    frequencies = np.arange(degree + 1)
    rows, columns = np.nonzero(frequencies[:, None] + frequencies <= degree)
    return (build_cosines(first, degree)[:, rows] * build_cosines(second, degree)[:, columns])[
        :, 1:
    ]


def find_best_steps(
    values: Float64Array, order: Int64Array, targets: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return each variable's best R-squared from a step function, and that step's threshold.

    `order` sorts each column of `values`. The `targets` are centered and have unit length.
    """
    row_count, columns = len(values), np.arange(values.shape[1])
    ordered, left_counts = values[order, columns], np.arange(1, row_count)[:, None]
    gains = np.zeros(ordered[1:].shape)
    for target in targets.T:
        np.maximum(gains, np.square(target[order[:-1]].cumsum(axis=0)), out=gains)
    # The 2 keeps a single outlying row from being the best step.
    gains *= (ordered[1:] > ordered[:-1]) / (left_counts * (1 - left_counts / row_count) + 2)
    best = gains.argmax(axis=0)
    return gains[best, columns], ordered[best, columns]


def fit_sigmoid(
    index: Float64Array,
    basis: Float64Array,
    target: Float64Array,
    residualize: Callable[[Float64Array], Float64Array],
) -> Float64Array:
    """Return the ``tanh(index + basis @ b + c)`` that best predicts `target`, beside the basis.

    The Levenberg-Marquardt iteration sharpens the sigmoid as far as the data allow. It locates
    an oblique boundary to within a few rows, where a step in a linear fit's direction would
    misclassify about ``sqrt(n)`` of them and bias the test at every n.
    """
    design = np.c_[np.ones(len(index)), index, basis]

    def evaluate(index: Float64Array) -> tuple[float, Float64Array, Float64Array]:
        sigmoid = np.tanh(index)[:, None]
        residual = residualize(sigmoid)[:, 0]
        slope = residual @ target / (residual @ residual + 1e-9)
        return float(slope * (residual @ target)), sigmoid, slope * residual

    (r_squared, sigmoid, fitted), damping = evaluate(index), 1e-3
    for _ in range(_MAX_SIGMOID_STEPS):
        slope = fitted @ sigmoid[:, 0] and (fitted @ fitted) / (fitted @ sigmoid[:, 0])
        jacobian = np.c_[slope * residualize((1 - sigmoid**2) * design), fitted]
        gram, gradient = jacobian.T @ jacobian, jacobian.T @ (target - fitted)
        ridge = np.diag(np.diag(gram) + 1e-12)
        while damping < 1e3:
            trial = index + design @ np.linalg.solve(gram + damping * ridge, gradient)[:-1]
            if (result := evaluate(trial))[0] > r_squared:
                break
            damping *= 10
        else:
            break
        deviance_gain = len(index) * (result[0] - r_squared) / max(1 - result[0], 1e-12)
        index, (r_squared, sigmoid, fitted), damping = (
            trial,
            result,
            max(damping / 10, _MIN_DAMPING),
        )
        if deviance_gain < 0.1:
            break
    return sigmoid
