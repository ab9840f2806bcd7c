"""The experts on the meaning of tags."""

import copy
from dataclasses import replace

import numpy as np

from skcross._typing import IntArray
from skcross.data import Interactions
from skcross.semantic.encyclopedia import Encyclopedia
from skcross.semantic.esa_matcher import ESAMatcher
from skcross.semantic.google_distance_matcher import GoogleDistanceMatcher
from skcross.semantic.graph_propagation import GraphPropagation
from skcross.semantic.lexical_matcher import LexicalMatcher
from skcross.semantic.tag_recommender import TagRecommender

#: Models of tags, by the name that each has as an expert.
Matchers = dict[str, TagRecommender]


def fit_matchers(
    data: Interactions, targets: list[int], encyclopedia: Encyclopedia | None
) -> dict[int, Matchers]:
    """Return the models of tags for each target that allows them, under the codes of `data`.

    None sees a row of its target, so one fit serves every rehearsal.
    """

    def fit(rows: np.ndarray) -> Matchers:
        models: Matchers = {"meaning of tags": GraphPropagation(LexicalMatcher())}
        if encyclopedia is not None:
            models = {
                "meaning of tags": GraphPropagation(ESAMatcher(encyclopedia=encyclopedia)),
                "company of tags": GoogleDistanceMatcher(encyclopedia=encyclopedia),
            }
        for model in models.values():
            model.data_, model._cache_ = replace(data.take(rows), friends=None), {}
            model._fit_coded(model.data_)
        return models

    if data.item_tags is None or not data.item_tags.matrix.nnz:
        return {}
    if data.user_tags is not None and data.user_tags.matrix.nnz:
        return dict.fromkeys(targets, fit(np.arange(0)))
    if encyclopedia is None:
        return {}  # the clue "item tags" already matches equal tags
    is_tagged = np.diff(data.item_tags.matrix.indptr)[data.item] > 0
    sources = {domain: is_tagged & (data.domain != domain) for domain in targets}
    return {domain: fit(rows) for domain, rows in sources.items() if rows.any()}


def fold_in(matchers: Matchers, data: Interactions, domain: int, users: IntArray) -> Matchers:
    """Return copies that know the users of a fold-in's `data`, by what the originals were given."""
    folded = {}
    for name, matcher in matchers.items():
        rows = data.take((data.domain != domain) & (matcher.data_.user_tags is None))
        folded[name] = model = copy.copy(matcher)
        model.data_, model._cache_ = replace(rows, friends=None, trained=matcher.data_), {}
        model._fold_in(users)
    return folded
