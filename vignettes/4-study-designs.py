# %% [markdown]
# # Study designs
#
# A permutation test assumes that the shuffles it makes were as likely as the data. When rows
# come in groups, you have to say so, to the plots as well as to the tests.
#
# ## Strata
#
# Four simulated labs each shift both an assay and an outcome. Within a lab the two are unrelated.

# %% alt="A slope in the pooled data, and none within labs"
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import grunfeld

import kmerf

rng = np.random.default_rng(0)
study = pd.DataFrame({"lab": np.repeat(np.arange(4), 25)})
study["assay"], study["outcome"] = 1.5 * study.lab.to_numpy() + rng.normal(size=(2, 100))

figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
for ax, strata in zip(axes, [None, "lab"], strict=True):
    kmerf.plot_effects("outcome ~ assay", data=study, strata=strata, ax=ax, random_state=0)

# %% [markdown]
# The first p-value is a true statement about the pooled data and a false finding about the assay.
# `strata` shuffles only within a lab. Matched pairs are strata of two rows.
#
# ## Repeated measures
#
# Grunfeld's (1958) data, from statsmodels, follows 11 US firms for 20 years. Do a firm's accounts
# depend on whether its name has an even number of characters?

# %%
firms = grunfeld.load_pandas().data
firms["even"] = firms.firm.str.len() % 2 == 0
formula = "even ~ invest + value + capital"
for name, clusters in ("firms ignored", None), ("whole firms", "firm"):
    result = kmerf.independence_test(formula, data=firms, clusters=clusters, random_state=0)
    print(f"{name:14} p = {result.pvalue:.3f}, R-squared = {result.rsquared:.2f}")

# %% [markdown]
# The forest recognises each firm from its accounts, and so predicts anything that is constant
# within a firm. There are 11 independent observations here, not 220. With `clusters`, the label is
# shuffled among whole firms, and each tree is judged on firms that it has not seen.

# %% alt="The rows seem to part by the label, but the 11 firms do not"
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, clusters in zip(axes, [None, "firm"], strict=True):
    kmerf.plot_proximity(formula, data=firms, clusters=clusters, ax=ax, random_state=0)

# %% [markdown]
# That was no unlucky label. With a random one for each firm, 40 times over:

# %%
null_labelings = [rng.permutation(np.arange(11) % 2)[firms.firm.factorize()[0]] for _ in range(40)]
accounts = firms[["invest", "value", "capital"]]
for name, clusters in ("firms ignored", None), ("whole firms", firms.firm):
    results = [
        kmerf.independence_test(accounts, labels, clusters=clusters, reps=99, random_state=seed)
        for seed, labels in enumerate(null_labelings)
    ]
    print(f"{name:14} {sum(result.pvalue <= 0.05 for result in results)} of 40 significant")

# %% [markdown]
# ## Which design?
#
# | The question | Use |
# | --- | --- |
# | Do subjects with different y differ in x? | `clusters=subject` |
# | Within a subject, site or pair, does y move with x? | `strata=subject` |
# | The first, with subjects at several sites | `clusters=subject, strata=site` |
# | Does x matter beyond age, or another measurement? | [`covariates=age`](5-clinical-study.md) |
# | Does x matter beyond y's own past? | [`time=date`](7-time-series.md) |
#
# With strata and clusters the p-value stays exact, unless the clusters' sizes differ too much. With
# the last two it is approximate.
