"""Serving from a vector index
===========================

Load a model's vectors into faiss (``pip install faiss-cpu``), and get the model's own lists.
"""

import faiss

from skcross import ALS
from skcross.datasets import make_cross_domain

X = make_cross_domain(random_state=0).interactions
model = ALS(32, random_state=0).fit(X)
users, items = model.user_vectors(domain="music"), model.item_vectors("music")

index = faiss.IndexFlatIP(items.shape[1])
index.add(items.to_numpy())
_, places = index.search(users.to_numpy(), 10)

# An index does not know what a user has seen.
lists = model.recommend(users.index, 10, domain="music", exclude_seen=False)
is_same = items.index[places.ravel()] == lists["item"]
print(f"{is_same.mean():.1%} of {len(lists):,} listed items are the same.")
