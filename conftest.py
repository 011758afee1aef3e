"""Settings shared by the tests and the docstring examples."""

import importlib.util
import os

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("quick", deadline=None, derandomize=True, max_examples=60, database=None)
settings.load_profile("quick")

# Collecting a module's doctests imports it. This one has none, and imports an optional package.
collect_ignore = ["kmerf/integrations/causal_learn_adapter.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Skip what needs R where there is none, except in CI, where that must fail."""
    may_skip = not importlib.util.find_spec("rpy2") and os.environ.get("CI") != "true"
    for item in items:
        if item.name.endswith(".to_r"):
            item.add_marker(pytest.mark.r)
        if item.name.endswith((".register_causal_learn", ".PgmpyTest")):
            item.add_marker(pytest.mark.integrations)
        if may_skip and item.get_closest_marker("r"):
            item.add_marker(pytest.mark.skip(reason="R is not installed"))
