"""Launch a new domain
===================

A grocer starts to sell kitchenware. How good are the lists before the first sale, and how do they
improve as the first customers come? ``AutoCross`` can join the models below, but takes minutes.

The data are Amazon's Food and Kitchen (Bian et al., WWW 2025) with their titles (Xin et al., TOIS
2025), if SKCROSS_DATA holds ``amazon-food-kitchen.parquet`` (user, item, domain) and
``amazon-food-kitchen-items.parquet`` (item, domain, title). Otherwise they are generated.
"""

import warnings
from pathlib import Path

import pandas as pd

from skcross import ContentFilter, Popularity
from skcross.content.tfidf import TfidfCosine
from skcross.datasets import load_table, make_shop
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import ranking_scorer
from skcross.model_selection import NewDomainSplit


def load() -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Return the rows of titled items, the catalogue, and the domain to launch."""
    try:
        products = load_table("amazon-food-kitchen-items").dropna(subset="title")
        X, target = load_table("amazon-food-kitchen"), "kitchen"
    except FileNotFoundError as error:
        print(f"Launching music in a generated bookshop: {error}")
        shop = make_shop(random_state=0)
        X, products, target = shop.interactions, shop.item_features, "music"
    return X.merge(products)[["user", "item", "domain"]], products, target


def show_first_lists(X: pd.DataFrame, products: pd.DataFrame, target: str) -> None:
    earlier = X[X["domain"] != target]
    model = ContentFilter(products).fit(earlier)
    for user in earlier["user"].drop_duplicates()[:3]:
        bought = earlier[earlier["user"] == user].merge(products)["title"]
        offered = model.recommend(user, k=3, domain=target).merge(products)
        print(f"\nUser {user} bought:", *bought[:5].str[:80], sep="\n  ")
        print("and is offered:", *offered["title"].str[:80], sep="\n  ")
        reason = model.explain(user, offered["item"][0], domain=target, k=1)["name"].item()
        print(f"The first is offered mainly for: {reason}")


def curve(X: pd.DataFrame, products: pd.DataFrame, target: str) -> pd.DataFrame:
    models = {
        "popularity": Popularity(),
        "TF-IDF": TfidfCosine(products),
        "ContentFilter": ContentFilter(products),
    }
    ndcg, rows = ranking_scorer("ndcg@10"), {}
    for keep in 0, 0.01, 0.03, 0.1, 0.3:
        train, test = next(NewDomainSplit(target, keep=keep, random_state=0).split(X))
        rows[100 * keep] = {
            name: ndcg(model.fit(X.iloc[train]), X.iloc[test])
            for name, model in models.items()
            if keep or name != "popularity"  # which does not know a domain without rows
        }
    return pd.DataFrame(rows).T[list(models)].rename_axis(f"% of users with rows in {target}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnknownUserWarning)
    X, products, target = load()
    show_first_lists(X, products, target)
    results = curve(X, products, target)
    print(f"\nNDCG@10 for the other users\n{results.round(4).to_string()}")
    Path("build/examples").mkdir(parents=True, exist_ok=True)
    axes = results.plot(marker="o", ylabel="NDCG@10 for the other users", figsize=(6.4, 3.6))
    axes.figure.savefig("build/examples/new_domain.png", bbox_inches="tight")
