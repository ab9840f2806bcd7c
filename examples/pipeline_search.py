"""A pipeline and a grid search
============================

Tune a pipeline for users who are new to a domain, and see whether the other domain helped.
"""

from pathlib import Path

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcross
from skcross import ALS, EASE, EMCDR, SingleDomain
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import ColdUserSplit, compare
from skcross.preprocessing import MinInteractions

X = make_cross_domain(random_state=0).interactions
cv = ColdUserSplit(target="music", n_splits=3, random_state=0)

search = GridSearchCV(
    make_pipeline(MinInteractions(per_item=3), ALS(random_state=0)),
    {"als__n_factors": [16, 64]},
    scoring=ranking_scorer("ndcg@10"),
    cv=cv,
).fit(X)
print(skcross.recommend(search, users=X.user.unique()[:3], k=5, domain="music"))

# The search is tuned again inside each split, so no held-out row chooses its parameters.
models = {
    "tuned als": search,
    "ease": EASE(),
    "emcdr": EMCDR(target="music", random_state=0),
    "alone": SingleDomain(ALS(random_state=0)),
}
report = compare(models, X, cv=cv)
print(report)

folder = Path("build/examples")
folder.mkdir(parents=True, exist_ok=True)
report.plot().savefig(folder / "pipeline_search.png")
