"""Drop in a baseline
==================

A model from another library joins a comparison through two hooks. It gets a sparse matrix and
returns scores; skcross does the ids, the seen items, the ranking and the statistics. Here it is
implicit's item-to-item model, on Douban if that is on the machine and otherwise on generated data.
"""

from pathlib import Path

from implicit.nearest_neighbours import ItemItemRecommender
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from skcross import EASE
from skcross.base import Recommender
from skcross.datasets import load_douban, make_cross_domain
from skcross.model_selection import WarmSplit, compare
from skcross.parameters import Count


class ItemNeighbors(Recommender):
    def __init__(self, n_neighbors: Count = 100):
        self.n_neighbors = n_neighbors

    def _fit(self, data):
        solver = ItemItemRecommender(K=self.n_neighbors)
        matrix = sparse.csr_matrix(normalize(data.matrix, axis=0), dtype=float)  # as implicit needs
        solver.fit(matrix, show_progress=False)
        self.similarity_ = solver.similarity

    def _score(self, users, domain):
        scores = self.data_.matrix[users] @ self.similarity_
        return scores[:, self.data_.span(domain)].toarray()


try:
    X = load_douban(download=False)
except FileNotFoundError:
    print("Using generated data.")
    X = make_cross_domain(random_state=0).interactions

# %%
# It is now an ordinary estimator, so it can be tuned. Its rival gets a search of the same size.

cv = WarmSplit(target="music", n_splits=1, random_state=0)
neighbors = GridSearchCV(ItemNeighbors(), {"n_neighbors": [20, 100, 500]}, cv=cv)
ease = GridSearchCV(EASE(), {"regularization": [50, 250, 1000]}, cv=cv)
report = compare({"neighbours": neighbors, "ease": ease}, X, cv=cv)
print(report)

folder = Path("build/examples")
folder.mkdir(parents=True, exist_ok=True)
report.plot().savefig(folder / "drop_in_baseline.png")
