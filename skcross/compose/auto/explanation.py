"""Explain a score by how much it falls without an item of the history, or without side data."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scorer import TwoStageScorer
from skcross.compose.auto.stage import CONTENT, cases_of
from skcross.content.content_filter import ContentFilter
from skcross.data import Interactions
from skcross.data.rows import ranges
from skcross.linalg.scaling import damping

_MOST_ITEMS = 48
_LATEST_ITEMS = 8
_MOST_ROWS = 400_000  # of all the histories that are scored again


def falls_without_items(
    scorer: TwoStageScorer, query: Query, item: int, likeness: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return items of the one user of `query`, and the fall in the score of `item` without each.

    Of a long history, only the latest items and those of the greatest `likeness` are tried.
    """
    history = query.pairs["item"]
    priority = likeness.astype(np.float64)
    if query.events is not None:
        priority[np.isin(history, query.events.item[-_LATEST_ITEMS:])] = np.inf
    n_tried = np.clip(_MOST_ROWS // max(len(history), 1), _LATEST_ITEMS + 2, _MOST_ITEMS)
    tried = np.sort(history[np.argsort(-priority, kind="stable")[:n_tried]])
    dropped = np.append(tried, -1)
    queries = query.take(np.zeros_like(dropped)).keep(lambda user, own: own != dropped[user])
    scores = _score(scorer, queries, item)
    return tried, scores[-1] - scores[:-1]


def falls_without_side_data(scorer: TwoStageScorer, query: Query, item: int) -> pd.DataFrame:
    """Return the fall in the score of `item` without each kind of side data.

    The fall without the items' attributes is shared among those that the user and item have in
    common, in proportion to their parts in the score of `ContentFilter`.
    """
    components = scorer.stage.components
    groups: dict[str, list[str]] = {}
    for name in scorer.plans[cases_of(query, scorer.stage.span, scorer.plans)[0]].weights:
        if (side := components[name].side) in ("side data", "attributes"):
            groups.setdefault(side if side == "attributes" else name, []).append(name)
    score = _score(scorer, query, item)[0] if groups else 0
    falls = {k: score - _score(scorer, query, item, names)[0] for k, names in groups.items()}
    rows = []
    if "attributes" in falls:
        parts = components[CONTENT].model_._explain(int(query.codes[0]), item)
        shared = parts[parts["kind"] == "feature"]
        if (total := shared["contribution"].sum()) > 0:
            shares = shared["contribution"] * falls.pop("attributes") / total
            rows = [("feature", *each) for each in zip(shared["name"], shares, strict=True)]
    rows += [("side data", *each) for each in falls.items()]
    return pd.DataFrame(rows, columns=["kind", "name", "contribution"]).assign(domain=None)


def _score(
    scorer: TwoStageScorer, query: Query, item: int, without: Collection[str] = ()
) -> FloatArray:
    items = np.full((len(query), 1), item - scorer.stage.span.start, np.int32)
    return scorer.scores_at(query, items, without)[:, 0]


def likeness(data: Interactions, content: ContentFilter | None, item: int) -> FloatArray:
    """Return the cosine of `item` with each item by audience, plus that by attributes."""
    rows, _ = ranges(data.matrix.indptr, data.user[data.item == item])
    scale = damping(data.item_degree + 1, 0.5)
    cosines = np.bincount(data.item[rows], minlength=data.n_items) * scale * scale[item]
    if content is None:
        return cosines
    return cosines + content.features_ @ content.features_[[item]].toarray()[0]
