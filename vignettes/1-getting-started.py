# %% [markdown]
# # Getting started
#
# Does the depth of a wine's color depend on the rest of its chemistry, and how? Forina and
# colleagues measured 13 constituents of 178 Italian wines. The table ships with scikit-learn.

# %%
import textwrap

from sklearn.datasets import load_wine

import kmerf

wines, cultivar = load_wine(return_X_y=True, as_frame=True)
wines = wines.rename(columns={"color_intensity": "color", "od280/od315_of_diluted_wines": "od"})

# %% [markdown]
# ## Is there anything?
#
# Choose the test before you look at the data. `adaptive=True` suits a new question. Leave it out
# to reproduce or compare with the published KMERF test. Taking the smaller of their two p-values
# is not valid.

# %%
result = kmerf.independence_test("color ~ .", data=wines, adaptive=True, random_state=0)
print(result.summary())

# %% [markdown]
# - **P-value.** No shuffle of the colors looked as dependent as the real ones, which puts the
#   p-value at its floor. More `reps` would lower it.
# - **Effect size.** The share of the variation in color that the forest predicts for wines it has
#   not seen. Report this, as `result.rsquared` and `result.conf_int()`. The statistic means
#   something only beside its own permutations.
# - **Importance.** How much of the variation each column's splits account for. It describes and
#   does not test, and columns that carry the same information share it.
# - **Seed.** Pass it as `random_state` to get the same numbers again.

# %% alt="The statistic beside its permutations, and the top importances"
axes = result.plot()

# %% [markdown]
# ## Which columns, and how?
#
# `feature_test` gives each column a p-value, and another that allows for having tried them all.

# %%
features = kmerf.feature_test("color ~ .", data=wines, random_state=0)
features["correlation"] = wines.corrwith(wines.color)
print(features[["pvalue_adjusted", "effect", "correlation"]].round(3))

# %% [markdown]
# Flavanoids are among the clearest, although their correlation with color is weak. `plot_effects`
# shows why: dark wines have either few of them or many.

# %% alt="Color rises with alcohol, falls with hue, and follows flavanoids in a U shape"
axes = kmerf.plot_effects("color ~ .", data=wines, top=3, random_state=0)

# %% [markdown]
# `plot_proximity` takes all the columns at once. It puts wines together if trees that saw neither
# of them still find them alike. Noise would mix the colors.

# %% alt="The wines lie in three groups of different color"
ax = kmerf.plot_proximity("color ~ .", data=wines, random_state=0)

# %% [markdown]
# ## What the p-value does not say
#
# **It does not say why.** Those three groups are a hint: the wines come from three cultivars,
# which differ in nearly everything. Given the cultivar, the U shape gives way to a rise.

# %% alt="Within cultivars, color rises with flavanoids"
wines["cultivar"] = cultivar
axes = kmerf.plot_effects("color ~ .", data=wines, strata="cultivar", columns="flavanoids")

# %% [markdown]
# **It does not measure strength.** A column that explains little can come near the same floor.

# %%
for column in ["alcohol", "ash"]:
    marginal = kmerf.independence_test(wines[column], wines.color, adaptive=True, random_state=0)
    print(f"{column:8} p = {marginal.pvalue:.3f}, R-squared = {marginal.rsquared:.2f}")

# %% [markdown]
# **A large one is not proof of independence.** With few rows, only a strong effect shows.
#
# What it does say: if color were independent of these columns, and the wines of each other, a
# p-value of at most 0.05 would come up at most 5% of the time, at any sample size.
#
# ## For the paper

# %%
for paragraph in result.methods().splitlines():
    print(textwrap.fill(paragraph, 88))

# %% [markdown]
# `result.summary().as_latex()` gives the table, and `result.summary_frame()` one row to stack
# with others. If your rows come in groups, read [study designs](4-study-designs.md) next.
