# %% [markdown]
# # A time series
#
# Rows that follow each other in time cannot be shuffled freely: two series that each drift will
# seem related when they are not. This uses 50 years of quarterly US accounts, from the Federal
# Reserve Bank of St. Louis and the Bureau of Labor Statistics, which ship with statsmodels.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata
from statsmodels.tsa.api import VAR

import kmerf

economy = macrodata.load_pandas().data
economy.index = pd.period_range("1959Q1", periods=len(economy), freq="Q")

# %% [markdown]
# ## A finding that is not there
#
# Does unemployment depend on a random walk, made up just now? `time=False` treats the quarters as
# independent. `time=True` takes the dates from the index, and asks whether x says anything about y
# beyond y's own past.

# %% alt="Unemployment seems to follow a random walk, until its past is allowed for"
rng = np.random.default_rng(0)
walks = pd.DataFrame(rng.normal(size=(len(economy), 10)).cumsum(axis=0), economy.index)
walks, unemployment = walks.add_prefix("walk"), economy.unemp.rename("unemployment")

figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
for ax, time in zip(axes, [False, True], strict=True):
    kmerf.plot_effects(walks.walk0, unemployment, time=time, ax=ax, random_state=0)

# %% [markdown]
# The same goes for most walks:

# %%
for time in False, True:
    options = {"time": time, "reps": 99, "ntrees": 50, "random_state": 0}
    results = [kmerf.independence_test(walks[name], unemployment, **options) for name in walks]
    print(f"time={time!s:5} {sum(result.pvalue <= 0.05 for result in results)} of 10 significant")

# %% [markdown]
# Without `time`, kmerf raises if x and y are both autocorrelated along an index of dates, and asks
# you to choose. `time` can also name a column of dates.
#
# ## What leads investment?
#
# Does the past year of any of these series predict the growth of investment, beyond investment's
# own past? That is Granger's question, and `lags` asks it.

# %%
names = {"realcons": "consumption", "realdpi": "income", "realgovt": "government", "m1": "money"}
changes = 100 * np.log(economy[list(names)]).diff().rename(columns=names)
changes[["interest", "inflation"]] = economy[["tbilrate", "infl"]].diff()
changes = changes.dropna()
investment = (100 * np.log(economy.realinv).diff()).rename("investment").dropna()

result = kmerf.independence_test(changes, investment, time=True, lags=4, random_state=0)
print(result.summary())

# %% [markdown]
# The p-value is approximate, since the past has to be fitted. Here is each series alone, beside
# Granger's F-test, which assumes linear effects and a constant variance:

# %%
features = kmerf.feature_test(changes, investment, time=True, lags=4, random_state=0)
table = features[["pvalue", "pvalue_adjusted"]].copy()
for name in changes:
    model = VAR(np.c_[investment, changes[name]]).fit(4)
    table.loc[name, "granger"] = model.test_causality(0, 1).pvalue
print(table.round(3))

# %% [markdown]
# To see the shape of one lag's effect, shift the series yourself:

# %% alt="Investment rises a quarter after consumption does"
lagged = changes.shift(1).dropna()
axes = kmerf.plot_effects(lagged, investment[lagged.index], time=True, top=3, random_state=0)

# %% [markdown]
# Consumption leads most clearly. That is Granger's sense of cause, prediction, and no more: firms
# and households may both be acting on the same news.
#
# ## How far ahead?
#
# Give each lag a column, and the corrected p-values allow for having tried them all.

# %% alt="The evidence for each lag of consumption"
lags = pd.DataFrame({f"lag {lag}": changes.consumption.shift(lag) for lag in range(1, 7)}).dropna()
by_lag = kmerf.feature_test(lags, investment[lags.index], time=True, random_state=0)
ax = kmerf.plot_features(by_lag)

# %% [markdown]
# The quarter just before has the most evidence, and the one a year before comes next.

# %% [markdown]
# ## Several series
#
# For a panel, name the series in `strata`, as in `time="year", strata="firm"`: each is then tested
# against its own past. With many short series, `clusters="subject"` exchanges whole subjects
# instead, which is exact.
