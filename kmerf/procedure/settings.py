"""The validated arguments of a test."""

from dataclasses import dataclass, replace

from kmerf.forest.options import ForestSpec, parse_forest_spec
from kmerf.inputs.validation import (
    RandomState,
    resolve_seed,
    resolve_worker_count,
    validate_bool,
    validate_choice,
    validate_integer,
)

MAX_REPS = 10_000_000
# Mean predictions converge on fewer trees than a proximity kernel does.
_DEFAULT_RESIDUAL_TREE_COUNT = 200


@dataclass(frozen=True)
class Settings:
    """The options of a test that do not depend on the data."""

    method: str
    reps: int
    forest: ForestSpec
    residual_forest: ForestSpec
    adaptive: bool | None
    adjustment: str
    workers: int
    seed: int
    progress: bool | str

    @property
    def is_sequential(self) -> bool:
        """True unless every permutation is scored with every tree."""
        return self.method != "permutation"


def parse_settings(
    *,
    ntrees: int,
    forest: object,
    workers: int,
    random_state: RandomState,
    progress: bool | str,
    forest_options: dict[str, object],
    method: str,
    reps: int,
    adaptive: bool | None,
    adjustment: str,
) -> Settings:
    """Validate the arguments that do not depend on the data."""
    spec = parse_forest_spec(forest, ntrees, forest_options)
    reps = validate_integer("reps", reps)
    if reps > MAX_REPS:
        raise ValueError(f"reps must be at most {MAX_REPS:,}; got {reps:,}.")
    if random_state is None:
        random_state = getattr(spec.estimator, "random_state", None)
    is_default = ntrees is None and spec.estimator is None
    return Settings(
        method=validate_choice("method", method, "auto", "race", "permutation", "holdout"),
        reps=reps,
        forest=spec,
        residual_forest=replace(spec, ntrees=_DEFAULT_RESIDUAL_TREE_COUNT) if is_default else spec,
        adaptive=None if adaptive is None else validate_bool("adaptive", adaptive),
        adjustment=validate_choice("adjustment", adjustment, "flexible", "linear"),
        workers=resolve_worker_count(workers),
        progress=validate_choice("progress", progress, "auto", True, False),
        seed=resolve_seed(random_state),
    )
