# %% [markdown]
# # Drift between two tables
#
# A model was trained on one table, and another has arrived. Is it from the same distribution, and
# if not, what changed?
#
# Wolberg, Street and Mangasarian measured 30 features of the cell nuclei in 569 breast biopsies.
# The table ships with scikit-learn. Take the first half of the file as the training data, and the
# second as the new batch.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer

import kmerf

nuclei, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
batches = {"training": nuclei[:285], "new": nuclei[285:]}

result = kmerf.ksample_test(batches, adaptive=True, random_state=0)
print(result.summary())

# %% [markdown]
# The halves differ beyond doubt, but not by much: the effect size says that the forest can barely
# tell which half a row is from. With enough rows any drift is significant, so let the p-value say
# whether there is any, and the effect size whether to care.
#
# ## What changed?

# %% alt="Many features are higher in the training data"
ax = kmerf.plot_features(kmerf.ksample_features(batches, random_state=0), top=12)

# %% [markdown]
# Many features moved, and the same way. That suggests one cause, such as a different mix of cases.

# %%
diagnosis = is_benign.map({0: "malignant", 1: "benign"}).rename("diagnosis")
for name, batch in batches.items():
    print(f"{name:9} {np.mean(diagnosis[batch.index] == 'malignant'):.0%} malignant")

# %% [markdown]
# ## Is it only the mix of cases?
#
# `strata` compares benign with benign, and malignant with malignant.

# %%
stratified = kmerf.ksample_test(batches, strata=diagnosis, adaptive=True, random_state=0)
print(f"p = {stratified.pvalue:.3f}, R-squared = {stratified.rsquared:.2f}")

# %% alt="The leading feature differs between batches, but hardly within diagnoses"
figure, axes = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
for ax, strata in zip(axes, [None, diagnosis], strict=True):
    kmerf.plot_effects(batches, strata=strata, columns="worst concave points", ax=ax)

# %% [markdown]
# Nearly all of it is. What is left is borderline, and predicts next to nothing. A model of these
# tumours would need its base rate corrected more than it would need new features.
#
# ## Faults in a pipeline
#
# Now split the rows at random, so that there is no drift, and then break the new batch in three
# ways. Two of them would pass a check of each column's mean.

# %%
rng = np.random.default_rng(0)
shuffled = nuclei.sample(frac=1, random_state=0)
training, clean = shuffled[:285], shuffled[285:]

corrupted = clean.copy()
texture = corrupted["mean texture"]
corrupted["mean texture"] = texture.mean() + 2 * (texture - texture.mean())  # A noisier instrument.
corrupted.loc[rng.random(len(corrupted)) < 0.2, "mean symmetry"] = np.nan  # Missing values.
corrupted["area error"] *= 10  # A change of unit.

baseline = kmerf.ksample_test(training, clean, adaptive=True, random_state=0)
print(f"before the faults: p = {baseline.pvalue:.2f}")
differences = kmerf.ksample_features({"training": training, "new": corrupted}, random_state=0)
print(differences[["pvalue_adjusted", "effect", "estimate"]].head(5).round(3))

# %% alt="A change of unit, of spread, and of missing values"
axes = kmerf.plot_effects({"training": training, "new": corrupted}, top=3, random_state=0)

# %% [markdown]
# `estimate` is the new batch's mean minus the old one's, in the column's own unit.
#
# Gaps count as a difference between samples, and a warning gives each one's share of them. To
# compare only complete rows, pass `missing="drop"`.
#
# ## Monitoring
#
# - Testing every day at 0.05 raises a false alarm about every 20 days. Lower the level, and raise
#   `reps` so that the p-value can reach it.
# - Drop dates and running numbers first: they differ between any two batches.
# - If one customer or patient has several rows, pass `clusters`.
# - For more than two batches, `pairwise_test(x, batch, reference="training")` says which differ.
