# %% [markdown]
# # Feature selection and causal discovery
#
# scikit-learn's wine data has 13 measurements of 178 wines from three cultivars. Which of the other
# 12 does the intensity of the color depend on? Each selector here bounds the family-wise error rate
# at 5%.

# %%
from functools import partial

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectFwe, f_regression

import kmerf

wine, cultivar = load_wine(return_X_y=True, as_frame=True)
x, color = wine.drop(columns="color_intensity"), wine.color_intensity

selectors = {
    "F-test": SelectFwe(f_regression),
    "score_features": SelectFwe(partial(kmerf.score_features, random_state=0)),
    "KMERFSelector": kmerf.KMERFSelector(random_state=0),
}
masks = {name: selector.fit(x, color).get_support() for name, selector in selectors.items()}
table = pd.DataFrame(masks, x.columns).assign(effect=selectors["KMERFSelector"].table_.effect)
print(table.replace({True: "yes", False: "-"}).to_string())

# %% [markdown]
# The F-test measures correlation, so it misses the curves. Are the other selections false? With the
# colors shuffled, any selection is, and 5 of 100 shuffles should have one, give or take 4:

# %%
rng = np.random.default_rng(0)
fits = [
    kmerf.KMERFSelector(reps=199, random_state=seed).fit(x, rng.permutation(color))
    for seed in range(100)
]
print(sum(fit.get_support().any() for fit in fits), "of 100")

# %% [markdown]
# ## Which links are direct?
#
# Many of these columns follow the color only because the cultivars differ in both. The PC algorithm
# removes the edge between two variables if some set of the others makes them independent. Here it
# runs with three tests. Fisher's z and KCI read the cultivar's code as a number.

# %%
kmerf.integrations.register_causal_learn()
data = wine[["color_intensity", "flavanoids", "total_phenols", "alcohol"]].assign(cultivar=cultivar)
tests = {"fisherz": {}, "kci": {}, "kmerf": {"categorical": [4], "random_state": 0}}
edges = {}
for test, options in tests.items():
    graph = pc(data.to_numpy(), 0.01, test, show_progress=False, **options).G.graph
    edges[test] = {" - ".join(data.columns[pair]): "yes" for pair in np.argwhere(np.triu(graph))}
print(pd.DataFrame(edges).fillna("-"))

# %% [markdown]
# The true graph is unknown, and the tests agree on three edges. A missing edge means only that one
# test did not reject. kmerf drops the edge between cultivar and flavanoids at this test:

# %%
covariates = data[["color_intensity", "total_phenols"]]
result = kmerf.independence_test(
    data.cultivar.astype("category"), data.flavanoids, covariates=covariates, random_state=0
)
print(f"p = {result.pvalue:.2f}, residual fraction = {result.residual_fraction:.2f}")

# %% [markdown]
# Those two covariates explain most of the cultivar, so 178 wines leave little to test it with.
# Check an edge that matters in this way before you report it as absent.
# [Integrations](../../docs/integrations.md) has results on graphs that are known.
