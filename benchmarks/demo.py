"""Check the reason that the demo gives for AutoCross's lead, by taking each signal away.

python -m benchmarks.demo
"""

import pandas as pd

from benchmarks.results import write_table
from skcross import EASE, AutoCross, ContentFilter, NextItem
from skcross.datasets import make_shop
from skcross.metrics import ranking_scorer
from skcross.model_selection import TemporalSplit


def measure(seed):
    shop = make_shop(random_state=seed)
    X, products = shop.interactions, shop.item_features
    train, test = (X.iloc[rows] for rows in next(TemporalSplit("music").split(X)))
    unordered = train.drop(columns="time").sample(frac=1, random_state=seed)

    def auto(**side):
        return AutoCross("music", random_state=seed, **side)

    contenders = {
        "AutoCross": (auto(item_features=products), train),
        "without the catalogue": (auto(), train),
        "without time and order": (auto(item_features=products), unordered),
        "without books": (auto(item_features=products), train[train["domain"] == "music"]),
        "NextItem": (NextItem(), train),
        "ContentFilter": (ContentFilter(item_features=products), train),
        "EASE": (EASE(), train),
    }
    score = ranking_scorer("ndcg@10")
    return {name: score(model.fit(rows), test) for name, (model, rows) in contenders.items()}


if __name__ == "__main__":
    scores = pd.DataFrame({f"seed {n}": measure(n) for n in range(3)})
    write_table("demo", "signals", scores.rename_axis("model"), keep=False)
