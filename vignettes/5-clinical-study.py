# %% [markdown]
# # A clinical study
#
# Two questions that a plain test of independence cannot answer: whether a measurement adds to what
# is already known, and whether it bears on survival when some patients are still alive.
#
# ## Do blood tests add to an examination?
#
# Efron, Hastie, Johnstone and Tibshirani (2004) give baseline measurements of 442 patients with
# diabetes, and a score of the disease's progression a year later. The table ships with
# scikit-learn. Age, sex, body mass index and blood pressure cost nothing to record. Do six serum
# measurements say anything more?

# %%
import textwrap

import pandas as pd
from sklearn.datasets import load_diabetes
from statsmodels.datasets import heart

import kmerf

serum = ["cholesterol", "ldl", "hdl", "ratio", "triglycerides", "glucose"]
patients = load_diabetes(as_frame=True, scaled=False).frame
patients.columns = ["age", "sex", "bmi", "bp", *serum, "progression"]

formula = "progression ~ . | age + sex + bmi + bp"
result = kmerf.independence_test(formula, data=patients, random_state=0)
print(result.summary())

# %% [markdown]
# Covariates follow the bar. kmerf fits them to both sides, curves included, and tests what is
# left by flipping signs. Since that rests on a fit, the p-value is approximate, and says so.
# The effect size is a share of what the covariates leave, so it is smaller than without them:

# %%
unadjusted = kmerf.independence_test(
    patients[serum], patients.progression, adaptive=True, random_state=0
)
comparison = pd.concat({"alone": unadjusted.summary_frame(), "adjusted": result.summary_frame()})
columns = ["pvalue", "exact", "rsquared", "rsquared_low", "rsquared_high"]
print(comparison.droplevel(1)[columns].round(3))

# %% [markdown]
# ### Which of them?
#
# `ratio` is total cholesterol over HDL, and `triglycerides` is probably on a log scale.

# %%
features = kmerf.feature_test(formula, data=patients, random_state=0)
print(features[["pvalue_adjusted", "effect"]].round(3))

# %% alt="Given the covariates, progression rises with triglycerides and falls with HDL"
axes = kmerf.plot_effects(formula, data=patients, top=3, random_state=0)

# %% [markdown]
# The axes show what the test saw: each patient's distance from what their age, sex, body mass
# index and blood pressure would suggest.
#
# ### Which would you order?
#
# The five lipids nearly determine each other, so each would hide the rest. `term_test` can take
# them as one block, and asks what each term adds to the other and to the covariates.

# %%
terms = kmerf.term_test(formula, data=patients, terms={"lipids": serum[:5]}, random_state=0)
print(terms[["pvalue_adjusted", "partial_rsquared", "estimate", "conf_low", "conf_high"]].round(3))

# %% [markdown]
# The lipids add to everything else. So does glucose, on weaker evidence. Its estimate is the
# change in progression for each unit of glucose. A block has no single slope.
#
# ## Survival
#
# Miller (1976) gives the days that 69 patients lived after a heart transplant at Stanford, and
# their age. The table ships with statsmodels. For those who were still alive, the time is only a
# lower bound. `Surv` takes the time, and whether it ended in the event.

# %%
transplants = heart.load_pandas().data.rename(columns={"survival": "days", "censors": "died"})
print(f"{transplants.died.sum():.0f} of {len(transplants)} died")

survival = kmerf.independence_test("Surv(days, died) ~ age", data=transplants, random_state=0)
print(survival.summary())

# %% alt="The oldest third of the patients died sooner"
axes = kmerf.plot_effects("Surv(days, died) ~ age", data=transplants, random_state=0)

# %% [markdown]
# The oldest third fared worst, and the other two much alike. The p-value is small, but 69
# patients are too few for a forest to predict any one patient's time: the effect size cannot be
# told from 0. The test assumes that, at any age, being censored says nothing of a patient's
# prospects.
#
# Covariates and designs combine with survival, as in `"Surv(days, died) ~ marker | age"` with
# `strata="hospital"`. The plot then shows adjusted hazard ratios.
#
# ## For the paper
#
# `kmerf.describe_methods(terms)` does the same for a table.

# %%
print(textwrap.fill(result.methods().splitlines()[0], 88))
