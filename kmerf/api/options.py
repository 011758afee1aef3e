"""The options that the public functions share, each with its type, default and description."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args, get_type_hints

from kmerf.inputs.distances.metrics import is_metric_name
from kmerf.inputs.validation import RandomState
from kmerf.procedure.settings import Settings, parse_settings
from kmerf.support.messages import format_value


class Option(NamedTuple):
    """An option's default value, and its type and description for numpydoc."""

    default: object
    type_description: str
    description: str


# fmt: off
class TableOptions(TypedDict, total=False):
    """Options for parsing the input tables."""

    data: Annotated[object, Option(None, "data frame, optional",
        "Holds the columns that a formula or the design names.")]
    missing: Annotated[Literal["drop", "keep", "raise"], Option("drop", '{"drop", "keep", "raise"}',
        "Drop rows with missing values and warn, pass missing values in x to the trees, or raise.")]
    duplicates: Annotated[Literal["auto", "keep", "drop", "raise"], Option(
        "auto", '{"auto", "keep", "drop", "raise"}',
        'How to treat rows that repeat x, y and the design. ``"auto"`` keeps ties that chance '
        "explains, drops others with a warning, and raises if those exceed 5% of the rows. The "
        "other values apply to every repeated row.")]
    metric: Annotated[object, Option(None, "str or function, optional",
        'Compare the rows of y by a SciPy metric, such as ``"braycurtis"``, or by a function of '
        'two rows. With ``"precomputed"``, y is a square or condensed matrix of distances. '
        "scikit-bio's ``DistanceMatrix`` needs no metric.")]


class DataOptions(TableOptions, total=False):
    """Options for parsing the input tables, and for the study design."""

    strata: Annotated[object, Option(None, "array_like or column names, optional",
        "Permute only within these groups, such as sites, batches or matched pairs.")]
    clusters: Annotated[object, Option(None, "array_like or column names, optional",
        "Groups of dependent rows, such as repeated measures of a subject. Whole clusters are "
        "permuted among those of equal size or, if that would lose much, flipped in sign.")]
    covariates: Annotated[object, Option(None, "table or column names, optional",
        "Test whether y depends on x given these, which may be of any kind that x takes. In a "
        'formula they follow a bar: ``"y ~ a + b | age + sex"``. The p-value is approximate unless '
        "they are all categories.")]
    time: Annotated[object, Option(None, "array_like, column name or bool, optional",
        "When each row was observed: condition on lagged values of y, approximately. Each stratum "
        "is one series. With `clusters`, it only orders each cluster's rows. True uses a "
        "datetime index, or else the order of the rows. False declares the rows independent. If "
        "unset, serial correlation along a datetime index raises. Several columns, such as "
        '``["year", "quarter"]``, go from coarse to fine.')]
    lags: Annotated[int | None, Option(None, "int, optional",
        "With `time`, test whether lags 1 to `lags` of x predict y given y's own past, as "
        "Granger's test does. A column of x that is near a unit root is differenced first.")]
    event: Annotated[object, Option(None, "array_like or column name, optional",
        "True or 1 where y was observed, False or 0 where it is right-censored. The p-value is "
        "approximate. scikit-survival's record arrays, and ``Surv(time, event)`` in a formula, "
        "need no `event`.")]
    entry: Annotated[object, Option(None, "array_like or column name, optional",
        "The time after which each row is at risk, in the unit of y: for delayed entry and "
        "time-varying covariates. ``Surv(start, stop, event)`` in a formula needs no `entry`. Pass "
        "the subjects as `clusters` if they have several rows.")]


class ForestOptions(TypedDict, total=False):
    """Options for training. Those without an `Option` follow scikit-learn."""

    ntrees: Annotated[int | None, Option(None, "int, optional",
        "The number of trees in a forest: by default 500 (200 in an approximate test), or a forest "
        "object's ``n_estimators``.")]
    forest: Annotated[object, Option("auto", '{"auto", "regressor", "classifier"} or forest object',
        '``"auto"`` classifies text, boolean, unordered categorical or two-valued y. An '
        "object must be a scikit-learn forest of independent trees.")]
    workers: Annotated[int, Option(-1, "int",
        "The number of threads. -1 is all cores, or the ``n_jobs`` of ``joblib.parallel_config``. "
        "It never changes a result.")]
    random_state: Annotated[RandomState, Option(None, "int, Generator or RandomState, optional",
        "The seed. By default one is generated, and recorded in the result.")]
    progress: Annotated[bool | Literal["auto"], Option("auto", 'bool or "auto"',
        '``"auto"`` shows a bar after two seconds, in a terminal or a notebook.')]
    adjustment: Annotated[Literal["flexible", "linear"], Option(
        "flexible", '{"flexible", "linear"}',
        'How an approximate test models the covariates. ``"flexible"`` adds the nonlinear '
        'functions of them that predict x or y. ``"linear"`` assumes a linear, logistic or Cox '
        "model of y, has more power in small samples, and does not test the dispersion.")]
    bootstrap: bool
    criterion: str
    class_weight: object
    max_depth: int | None
    max_features: float | str | None
    max_leaf_nodes: int | None
    max_samples: float | None
    min_samples_leaf: float
    min_samples_split: float


class KernelOptions(DataOptions, ForestOptions, total=False):
    """Options of the functions that train a single forest."""


class PermutationOptions(DataOptions, ForestOptions, total=False):
    """Options of the functions that permute y."""

    reps: Annotated[int, Option(1000, "int",
        "The number of permutations. The minimum attainable p-value is ``1 / (reps + 1)``.")]


class TestOptions(PermutationOptions, total=False):
    """Options of the joint tests of all columns of x."""

    adaptive: Annotated[bool | None, Option(None, "bool, optional",
        "Combine the forest's statistic with Bayes factors for linear, nonlinear and dispersion "
        "effects, interactions and dense alternatives. By default True with `covariates`, `time` "
        "or `event`, or clusters that cannot be permuted. Otherwise False: the published test.")]
    method: Annotated[Literal["auto", "race", "permutation", "holdout"], Option(
        "auto", '{"auto", "race", "permutation", "holdout"}',
        '``"permutation"`` trains a full forest for each permutation. ``"race"`` is a sequential '
        "Monte Carlo test that trains more trees for permutations near the observed statistic. "
        '``"holdout"`` trains one forest on a subset of the rows and tests the others. ``"auto"`` '
        'selects ``"race"`` unless the data is large. An approximate test always uses `reps` sign '
        "flips instead.")]
# fmt: on


_FOREST_OPTIONS_DESCRIPTION = (
    "Options of scikit-learn's random forests. ``max_features``, ``min_samples_leaf``, "
    "``min_samples_split``, ``max_depth``, ``max_samples`` and ``bootstrap`` run on the compiled "
    "engine; any other runs on scikit-learn, which is far slower."
)


def _get_declared_options(options_class: type) -> dict[str, Option]:
    hints = get_type_hints(options_class, include_extras=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


_ALL_OPTIONS = _get_declared_options(TestOptions)


def with_shared_options[Function: Callable[..., Any]](
    without: tuple[str, ...] = (), **defaults: object
) -> Callable[[Function], Function]:
    """Expand ``**options`` in a function's signature, and at ``{options}`` in its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, kwargs = signature.parameters.values()
        declared = _get_declared_options(get_args(kwargs.annotation)[0])
        accepted = {name: option for name, option in declared.items() if name not in without}

        @functools.wraps(function)
        def wrapper(*arguments: object, **options: object) -> object:
            for name in options.keys() & _ALL_OPTIONS.keys() - accepted.keys():
                raise TypeError(f"{name} is not an argument of {function.__name__}.")
            return function(*arguments, **defaults | options)

        for name, option in accepted.items():
            default = defaults.get(name, option.default)
            parameters.append(inspect.Parameter(name, kwargs.KEYWORD_ONLY, default=default))
        parameters.append(inspect.Parameter("forest_options", kwargs.VAR_KEYWORD))
        vars(wrapper)["__signature__"] = signature.replace(parameters=parameters)
        entries = [
            (f"{name} : {option.type_description}", option.description)
            for name, option in accepted.items()
        ]
        text = "\n".join(
            f"{header}\n{textwrap.indent(textwrap.fill(body, 84), '    ')}"
            for header, body in [*entries, ("**forest_options", _FOREST_OPTIONS_DESCRIPTION)]
        )
        wrapper.__doc__ = (inspect.getdoc(function) or "").replace("{options}", text)
        return cast(Function, wrapper)

    return decorate


def parse_options(arguments: Mapping[str, object]) -> tuple[Settings, dict[str, Any]]:
    """Return the validated settings, and the `DataOptions` with their defaults filled in."""
    options: dict[str, Any] = {
        name: arguments.get(name, option.default) for name, option in _ALL_OPTIONS.items()
    }
    if isinstance(method := options["method"], str) and is_metric_name(method):
        raise ValueError(f"For distances, use metric={format_value(method)} instead of method.")
    data_options = {name: options.pop(name) for name in _get_declared_options(DataOptions)}
    forest_options = {name: value for name, value in arguments.items() if name not in _ALL_OPTIONS}
    return parse_settings(**options, forest_options=forest_options), data_options
