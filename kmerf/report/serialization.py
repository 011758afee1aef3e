"""Serialize results as vectors with attributes, for both reticulate and rpy2."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class RVector(NamedTuple):
    """The values and attributes of an R vector."""

    values: Sequence[object]
    attributes: Mapping[str, Sequence[object]]


def serialize_fields(fields: Mapping[str, object]) -> dict[str, dict[str, Any]]:
    """Return each field's values and attributes. The index of a Series becomes ``names``."""
    return {field: _to_r_vector(value)._asdict() for field, value in fields.items()}


def _to_r_vector(value: Any) -> RVector:
    if isinstance(value, RVector):
        return value
    names = {"names": list(map(str, value.index))} if isinstance(value, pd.Series) else {}
    return RVector(np.ravel(value).tolist(), names)
