# %% [markdown]
# # Which features?
#
# A simulated expression study, so that the truth is known: 100 patients and 600 genes. The response
# rises with one gene and follows another in a U shape. The table also records which of 25 clinics
# sent each sample, which has no effect.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import kmerf

rng = np.random.default_rng(3)
x = pd.DataFrame(rng.normal(size=(100, 600))).add_prefix("gene")
x["clinic"] = pd.Categorical(rng.integers(25, size=100))
y = (1.5 * x.gene7 + 2.5 * x.gene42.abs() + rng.normal(scale=0.5, size=100)).rename("response")

table = kmerf.feature_test(x, y, random_state=0)
print(table.head(5).round(3))

# %% [markdown]
# Some column always comes third, and among 601 its own `pvalue` is bound to be small. Two other
# numbers allow for that:
#
# | To report | Keep rows with | Then |
# | --- | --- | --- |
# | columns that you can each defend | `pvalue_adjusted <= 0.05` | 5% risk of any false one |
# | a list to follow up | `qvalue <= 0.1` | on average, up to a tenth is false |

# %% alt="Two genes stand out from the rest"
ax = kmerf.plot_features(table, top=10)

# %% [markdown]
# The best of 599 columns of noise can look like a finding too, so each panel has its adjusted
# p-value.

# %% alt="The response against the two true genes and the best of the rest"
axes = kmerf.plot_effects(x, y, top=3, random_state=0)

# %% [markdown]
# ## Related, or needed?
#
# `feature_test` takes each column alone, so it also finds one that merely moves with a cause.
# `term_test` asks what each adds to the others.

# %%
correlated = x[["gene7", "gene42"]].assign(echo=x.gene7 + rng.normal(scale=0.7, size=100))
marginal = kmerf.feature_test(correlated, y, random_state=0).pvalue_adjusted
conditional = kmerf.term_test(correlated, y, adaptive=True, random_state=0).pvalue_adjusted
print(pd.DataFrame({"alone": marginal, "given the others": conditional}).round(3))

# %% [markdown]
# To look for two columns that act together, give `feature_test` `interactions=True`.
#
# ## Many outcomes
#
# Now the other way round: which of 40 metabolites depend on 20 of the genes? Three do.

# %%
genes = x.iloc[:, :20]
ys = pd.DataFrame(rng.normal(size=(100, 40))).add_prefix("metabolite")
ys["metabolite3"] += 1.5 * genes.gene0
ys["metabolite20"] += 1.5 * genes.gene1**2
ys["metabolite37"] += 3 * (genes.gene2 > 0)

screened = kmerf.screen(genes, ys, ntrees=100, random_state=0)
print(screened.sort_values("pvalue", kind="stable")[["pvalue", "qvalue", "reps"]].head().round(4))

# %% [markdown]
# With 1,000 permutations, a lone discovery among 40 could reach a q-value no lower than 0.04. So
# outcomes near that floor got more, as `reps` shows. A q-value bounds the share of false
# discoveries on average, so one list may still hold one. The rest lie where noise should:

# %% alt="A few p-values lie far above the diagonal"
figure, ax = plt.subplots(figsize=(4, 3.6), layout="constrained")
ax.plot([0, 2], [0, 2], color="#b4bcc6")
ax.scatter(-np.log10(np.arange(1, 41) / 41), -np.log10(np.sort(screened.pvalue)), s=14)
ax.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
plt.show()
