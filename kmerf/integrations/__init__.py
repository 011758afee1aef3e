"""Adapters for scikit-learn, causal-learn and pgmpy. Each is imported on first use."""

from kmerf.integrations.pgmpy_adapter import PgmpyTest

__all__ = ["PgmpyTest", "register_causal_learn"]


def register_causal_learn() -> None:
    """Register ``"kmerf"`` as a conditional independence test of causal-learn.

    Its ``pc``, ``fci`` and ``CIT`` then accept that name, and forward the keyword arguments of
    `PgmpyTest` to the test. In `categorical`, columns are given by index. The registration lasts
    for the process, so a worker process must repeat it.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> kmerf.integrations.register_causal_learn()
    >>> data = np.random.default_rng(0).normal(size=(200, 3))
    >>> data[:, 2] += data[:, 0] ** 2 + data[:, 1] ** 2
    >>> result = pc(data, 0.01, "kmerf", show_progress=False, random_state=0)
    >>> [str(edge) for edge in result.G.get_graph_edges()]
    ['X1 --> X3', 'X2 --> X3']
    """
    from causallearn.utils.cit import register_ci_test

    from kmerf.integrations.causal_learn_adapter import TEST_NAME, CausalLearnTest

    register_ci_test(TEST_NAME, CausalLearnTest)
