"""A result as an R object in this process."""

from typing import Any

from kmerf.report.serialization import serialize_fields


def to_htest(fields: dict[str, object]) -> Any:
    """Convert the fields of a result to an R ``htest``."""
    try:
        from rpy2 import robjects
    except ImportError as error:
        raise ImportError("to_r requires R and rpy2: pip install rpy2") from error

    def make_vector(values: list[Any], attributes: dict[str, list[Any]]) -> Any:
        vector_types = {str: robjects.StrVector, bool: robjects.BoolVector}
        vector = vector_types.get(type(values[0]), robjects.FloatVector)(values)
        for name, value in attributes.items():
            vector.do_slot_assign(name, make_vector(value, {}))
        return vector

    # The user's own conversion rules, such as pandas2ri, must not apply to the result.
    with robjects.default_converter.context():
        vectors = {
            field: make_vector(**vector) for field, vector in serialize_fields(fields).items()
        }
        htest = robjects.ListVector(vectors)
        htest.rclass = robjects.StrVector(["kmerf_test", "htest"])
    return htest
