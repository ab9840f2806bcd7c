"""Results on the splits, and under the protocols, that papers report on.

python -m benchmarks.published [gowalla] [cloth_sport] [game_video]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import show, timed
from skcross import AutoCross, GraphFilter, Popularity
from skcross.datasets import load_amazon_split, load_gowalla
from skcross.diagnostics import audit
from skcross.metrics import ranking_scorer

GF_CF = GraphFilter(**GraphFilter.PAPER)
AMONG_999 = ranking_scorer(["hit_rate@10", "ndcg@10"], n_negatives=999)


def train_and_test(X: pd.DataFrame) -> list[pd.DataFrame]:
    """Leave the validation rows out, as nothing is tuned."""
    return [X.loc[X["split"] == name, ["user", "item", "domain"]] for name in ("train", "test")]


def fitted_models(train: pd.DataFrame) -> dict[str, Any]:
    return {type(m).__name__: m.fit(train) for m in (Popularity(), GraphFilter(), AutoCross())}


def gowalla() -> None:
    train, test = train_and_test(load_gowalla())
    scorer, rows = ranking_scorer(["recall@20", "ndcg@20"]), {}
    for name, model in {"GraphFilter()": GraphFilter(), "GF-CF": GF_CF}.items():
        result, seconds = timed(lambda model=model: scorer(model.fit(train), test))
        rows[name] = result | {"seconds": seconds}
    show("Gowalla: fit, rank all items for all users, and judge", pd.DataFrame(rows).T)


def cloth_sport() -> None:
    train, test = train_and_test(load_amazon_split("cloth-sport"))
    leaks, rows = audit(train, test).leaks, {}
    for name, model in fitted_models(train).items():
        for domain, held_out in test.groupby("domain"):
            parts = [part for _, part in held_out.groupby(leaks)]
            results = pd.DataFrame([AMONG_999(model, part) for part in parts])
            overall = np.average(results, axis=0, weights=[len(part) for part in parts])
            rows[f"{domain}, {name}"] = {
                **dict(zip(results, overall, strict=True)),
                **results.iloc[0].add_suffix(", no twins"),
            }
    show("Cloth and Sport, among 999 negatives", pd.DataFrame(rows).T.sort_index())
    print(f"\nTest rows that leak: {leaks.groupby(test['domain']).mean().round(3).to_dict()}")


def game_video() -> None:
    train, test = train_and_test(load_amazon_split("game-video-cold"))
    rows = {
        f"{domain}, {name}": AMONG_999(model, held_out)
        for name, model in fitted_models(train).items()
        for domain, held_out in test.groupby("domain")
    }
    show("Cold users of Game and Video, among 999 negatives", pd.DataFrame(rows).T.sort_index())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gowalla, cloth_sport, game_video)}
    for name in sys.argv[1:] or parts:
        parts[name]()
