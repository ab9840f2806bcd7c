"""What the split, dislikes, twins and business rules do to a result, and what the rules cost.

python -m benchmarks.evaluation [splits] [twins] [rules] [speed]
"""

import sys
from collections import Counter

import pandas as pd
from sklearn.frozen import FrozenEstimator

from benchmarks.results import write_table
from benchmarks.timing import race
from skcross import ALS, EASE, Rerank
from skcross.datasets import load_movielens, load_table
from skcross.diagnostics import audit
from skcross.model_selection import LastItemSplit, TemporalSplit, WarmSplit, compare


def films() -> tuple[pd.DataFrame, pd.DataFrame]:
    movielens = load_movielens()
    titles = movielens.titles[["item", "title", "genres"]]
    year = pd.to_numeric(titles["title"].str.extract(r"\((\d{4})\)\s*$")[0])
    rows = movielens.interactions[["user", "item", "rating"]]
    return rows, titles.assign(decade=year // 10 * 10)


def splits() -> None:
    X, rows = load_table("steam").drop(columns="review"), []
    for name, cv in {
        "WarmSplit": WarmSplit("rpg", n_splits=1, random_state=0),
        "LastItemSplit": LastItemSplit("rpg"),
        "TemporalSplit(per_user=True)": TemporalSplit("rpg", per_user=True),
        "TemporalSplit": TemporalSplit("rpg"),
    }.items():
        table = compare([EASE()], X, cv=cv).table["ndcg@10"]
        rows.append({"splitter": f"`{name}`", **table[["ease", "popularity", "trending"]]})
    write_table("evaluation", "splits", pd.DataFrame(rows))


def twins() -> None:
    rows = []
    for name in ("amazon-cloth-sport", "amazon-game-video-cold"):
        X = load_table(name)
        found = audit(X[X["split"] == "train"], X[X["split"] == "test"]).table
        leaks = found.loc["test item's twin in training", ["of", "count", "share"]]
        rows.append(leaks.set_axis(["test rows", "with a twin in training", "share"], axis=1))
    write_table("evaluation", "twins", pd.concat(rows), {"share": ".1%"})

    X, titles = films()
    genres = X.merge(titles)["genres"]
    X = pd.concat(X[genres.str.contains(name)].assign(domain=name) for name in ("Action", "Comedy"))
    report = compare([EASE()], X, cv=WarmSplit("Action", n_splits=1, random_state=0))
    parts = {"all": report, "without twins": report.without_twins}
    rows = [{"rows": name, **part.table["ndcg@10"]} for name, part in parts.items()]
    write_table("evaluation", "genres", pd.DataFrame(rows))


def rules() -> None:
    X, titles = films()
    choices = {
        "none": {},
        "at most 4 of a decade": {"max_per": {"decade": 4}},
        "at most 3 of a genre": {"max_per": {"genres": 3}},
        "at least 1 documentary": {"min_per": {"genres": {"Documentary": 1}}},
        "boost of 0.2 for the 2010s": {"boost": {"decade": {2010: 0.2}}},
        "diversity of 0.5": {"diversity": 0.5},
    }
    train, test = next(WarmSplit(random_state=0).split(X))
    model = FrozenEstimator(EASE().fit(X.iloc[train]))
    models = {name: Rerank(model, item_features=titles, **own) for name, own in choices.items()}
    report = compare(models, X, cv=[(train, test)])
    table = report.table[["ndcg@10"]].join(report.concentration[["distinct_items", "top_share"]])
    table.columns = ["NDCG@10", "distinct films offered", share := "lists with the top film"]
    write_table("evaluation", "rules", table.loc[list(choices)].rename_axis("rule"), {share: ".0%"})


def speed() -> None:
    """Time a quota beside the loop that a user would write over the model's best 100 items."""
    X = load_table("douban")
    products = X[["item", "domain"]].drop_duplicates()
    products["brand"] = pd.factorize(products["item"])[0] % 20
    model = ALS(random_state=0).fit(X)
    shop = Rerank(FrozenEstimator(model), item_features=products, max_per={"brand": 2}).fit()

    def by_hand() -> pd.DataFrame:
        ranking, kept = model.recommend(k=100, domain="music").merge(products, how="left"), []
        for _, own in ranking.groupby("user")["brand"]:
            counts: Counter[int] = Counter()
            for row, brand in own.items():
                if counts[brand] < 2 and counts.total() < 10:
                    counts[brand] += 1
                    kept.append(row)
        return ranking.loc[kept]

    calls = {
        "Rerank": lambda: shop.recommend(domain="music"),
        "no rules": lambda: model.recommend(domain="music"),
        "by hand": by_hand,
    }
    assert calls["Rerank"]()["item"].tolist() == by_hand()["item"].tolist()
    print(race(calls))


if __name__ == "__main__":
    for part in (splits, twins, rules, speed):
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
