# %% [markdown]
# # How it works
#
# This follows the published test, which `independence_test` runs by default. In these simulated
# data, y depends on the first of five columns in a way that no straight line would show.

# %%
import matplotlib.pyplot as plt
import numpy as np

import kmerf

rng = np.random.default_rng(0)
n = 80
x = rng.uniform(-1, 1, (n, 5))
y = x[:, 0] ** 2 + rng.normal(scale=0.1, size=n)

# %% [markdown]
# ## From a forest to a kernel
#
# A tree sorts the rows into leaves. The *proximity* of two rows is the share of trees in which
# they share a leaf. The trees split where that helps to predict y, so proximity follows the
# column that matters and ignores the other four.

# %% alt="The data, and the proximities from one tree and from 500"
kernel = kmerf.proximity_kernel(x, y, random_state=0)
figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
axes[0].scatter(x[:, 0], y, s=14)
axes[0].set(xlabel="x0", ylabel="y", title="The data")
one_tree = kmerf.proximity_kernel(x, y, ntrees=1, random_state=0)
kmerf.plot_kernel(one_tree, y, ax=axes[1]).set_title("One tree")
kmerf.plot_kernel(kernel, y, ax=axes[2]).set_title("500 trees")
plt.show()

# %% [markdown]
# ## Centring and correlating
#
# Some rows are close to everything, and some far. *U-centring* takes those row effects out of
# the proximities, and out of y's own kernel, which is minus its distances. The statistic is the
# correlation of what is left.


# %% alt="The two centered kernels look alike"
def center_kernel(matrix):
    matrix = matrix - np.diag(np.diag(matrix))
    sums = matrix.sum(axis=1) / (n - 2)
    centered = matrix - sums - sums[:, None] + sums.sum() / (n - 1)
    return centered - np.diag(np.diag(centered))


def compute_y_kernel(y):
    return -np.abs(y[:, None] - y)


order = np.ix_(np.argsort(y), np.argsort(y))
centered_x, centered_y = center_kernel(kernel), center_kernel(compute_y_kernel(y))
figure, axes = plt.subplots(1, 2, figsize=(7, 3.4), layout="constrained")
for ax, matrix, title in zip(
    axes, (centered_x, centered_y), ("Centered proximity", "Centered kernel of y"), strict=True
):
    limit = np.quantile(np.abs(matrix), 0.98)
    ax.imshow(matrix[order], cmap="RdBu", vmin=-limit, vmax=limit)
    ax.set_title(title)
plt.show()

result = kmerf.independence_test(x, y, random_state=0)
norms = np.linalg.norm(centered_x) * np.linalg.norm(centered_y)
print(f"by hand {(centered_x * centered_y).sum() / norms:.6f}")
print(f"kmerf   {result.statistic:.6f}")

# %% [markdown]
# ## Why the forest must be grown again
#
# A forest fits noise too. Take two classes that have nothing to do with x. Shuffling them
# against the *same* kernel compares a y that the forest has seen with ones that it has not, and
# the real one always wins. Growing a new forest for each shuffle makes the contest fair.

# %% alt="Only shuffles with a forest of their own reach the observed statistic"
random_labels = rng.integers(2, size=n)
observed_kernel = kmerf.proximity_kernel(x, random_labels, random_state=0)
fixed_forest_null = [
    kmerf.kernel_correlation(observed_kernel, compute_y_kernel(rng.permutation(random_labels)))
    for _ in range(200)
]
refit_result = kmerf.independence_test(
    x, random_labels, method="permutation", reps=200, random_state=0
)

figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
ax.hist(fixed_forest_null, 15, color="tan", label="Shuffled against the same forest")
ax.hist(refit_result.null_distribution, 25, color="#b4bcc6", label="A new forest for each shuffle")
ax.axvline(refit_result.statistic, color="#c2410c", label="Observed, on pure noise")
ax.set(xlabel="Statistic", ylabel="Count")
figure.legend(loc="outside upper center", ncols=3, fontsize="small")
plt.show()
exceedance_count = np.sum(np.array(fixed_forest_null) >= refit_result.statistic)
print(f"same forest: p = {(1 + exceedance_count) / 201:.3f}")
print(f"new forests: p = {refit_result.pvalue:.3f}")

# %% [markdown]
# ## Why the race is exact
#
# A thousand full forests are slow, and mostly wasted: a p-value needs only to know which shuffles
# reach the data's score. So each shuffle gets a tree, then more, until it plainly lies above or
# below. Once 10 to 25 have reached the data, the p-value is clear enough and no more are drawn.
#
# The same rule scores the data and every shuffle, each from its own trees. On noise the data is
# just one more shuffle, and so is equally likely to finish in any place. Stopping early can
# misplace a close rival, but cannot favour the data. On 200 data sets of noise, the share of
# p-values at or below any level is that level, to within chance:

# %% alt="The p-values of noise lie along the diagonal"
null_datasets = rng.normal(size=(200, 20, 4))
pvalues = np.array(
    [
        kmerf.independence_test(
            rows[:, 1:], rows[:, 0], reps=199, ntrees=30, random_state=seed
        ).pvalue
        for seed, rows in enumerate(null_datasets)
    ]
)
figure, ax = plt.subplots(figsize=(3.8, 3.6), layout="constrained")
ax.plot([0, 1], [0, 1], color="#b4bcc6")
ax.ecdf(pvalues)
ax.set(xlabel="Level", ylabel="Fraction of p-values at or below it")
plt.show()
print(f"at 5%: {np.mean(pvalues <= 0.05):.3f}")

# %% [markdown]
# ## What the adaptive test adds
#
# Trees split where the mean of y changes, so they are slow to see a change in its spread.
# `adaptive=True` pools the forest's evidence with that of fixed terms: slopes, curves, spreads,
# products of columns and summaries of rows. Every shuffle is pooled in the same way, so the test
# stays exact. Here only the spread of y follows a column, and each test gets the same 12 data sets:

# %%
rejection_counts = {"published": 0, "adaptive": 0}
for seed in range(12):
    x = rng.uniform(0, 1, (n, 10))
    y = x[:, 0] * rng.normal(size=n)
    for adaptive in False, True:
        result = kmerf.independence_test(x, y, adaptive=adaptive, reps=99, random_state=seed)
        rejection_counts[result.test] += int(result.pvalue <= 0.05)
print("Found at the 5% level:", rejection_counts)

# %% [markdown]
# [The method](../../docs/method.md) and [the adaptive test](../../docs/adaptive.md) have the
# arguments, and [calibration and power](../../docs/validation.md) has larger runs.
