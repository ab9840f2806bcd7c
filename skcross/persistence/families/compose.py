"""The tags and conversions of `AutoCross`."""

from skcross.persistence.conversions import Conversions, State, Tags

_PARTS = {
    "stage": "Plan Stage",
    "query": "History WeightedHistory",
    "scores": "Table Factors",
    "timeline": "Timeline Clock",
    "retrievers.neighbours": "UserSimilarity UserGraph UserNeighbours UserRidge LongWalk",
    "retrievers.item_tables": "ItemNeighbours CoOccurrence TwoHops Successors SameItem",
    "retrievers.low_rank": "Embedding GraphEmbedding Projection LowPass",
    "retrievers.residuals": "Residuals",
    "retrievers.popular": "MostPopular PopularAmongPeers PopularAtTheTime",
    "retrievers.side_data": (
        "FollowPath Ties Votes ThroughFriends ThroughUserFeatures ThroughItemFeatures "
        "ThroughReviews"
    ),
    "retrievers.estimators": (
        "Fitted SameForAll LatentFactors Transitions NextItems FittedOnTags MatchTags"
    ),
    "retrievers.content": "SimilarAttributes ContentFactors WholeContentFilter SharedAttributes",
    "retrievers.extra": "FittedOnTable ExtraEstimator",
    "features.activity": "Activity Friendships Ratings Hubness",
    "features.cosines": "Cosines",
    "features.matches": "TableMatches ExactMatches",
    "features.times": "Trends Pace Repeats",
}

TAGS: Tags = {
    "AutoCross": "skcross.compose.auto_cross.AutoCross",
    "Clue": "skcross.compose.auto.retrievers.side_data.Path",
    "Policy": None,
    "Ranker": "skcross.compose.auto.ranker.Ranker",
    "RankerNetwork": "skcross.compose.auto.network.Network",
} | {
    # A part that is renamed gets a line above, under the tag that it has here.
    f"AutoCross.{name}": f"skcross.compose.auto.{module}.{name}"
    for module, names in _PARTS.items()
    for name in names.split()
}


def _auto_cross_2(state: State) -> None:
    """Every case asked all the experts, and the most trusted source counted in full."""
    if (trust := state.pop("source_trust_", None)) is None:
        return
    state["source_weights_"] = (trust + 0.01) / (trust.max(axis=1, keepdims=True) + 0.01)
    state["matchers_"] = {key: {"meaning of tags": one} for key, one in state["matchers_"].items()}
    kinds = "neighbours", "items", "walk", "cosine", "early ridge", "ridge"
    experts = [f"{side} {kind}" for side in ("target", "sources") for kind in kinds]
    experts += ["joined neighbours", "joined ridge", "broad tastes", "narrow tastes"]
    blend = {"target walk": 1.0, "target items": 0.5, "target early ridge": 1.0}
    blend |= {"sources walk": 0.7, "sources items": 0.3, "joined early ridge": 0.8}
    blend |= {"long walk": 1.3, "peers": 0.4, "friends": 1.0, "friends of friends": 1.0}
    blend |= {"user tags": 0.5, "item tags": 0.2, "meaning of tags": 1.0}
    blend |= {"reviews": 0.2, "same visit": 0.5}
    roster = dict.fromkeys([*experts, *state["clues_"]], 0.0) | blend
    state["rosters_"] = [[roster] * 3] * len(trust)


def _policy_2(state: State) -> None:
    """Rankers were kept by name, and shared among the cases."""
    by_name, choices = state["rankers"], enumerate(state["choices"])
    state["rankers"] = {case: by_name[name] for case, name in choices if name in by_name}


def _ranker_2(state: State) -> None:
    state["softness"] = 0.0


def _ranker_3(state: State) -> None:
    state["farthest"] = 8.0


def _auto_cross_3(state: State) -> None:
    """Every row was a liking, and experts were names in place of objects."""
    state.update(min_rating=None, retrieval="exact")
    if "rosters_" in state:
        from skcross.persistence.experts import convert_experts

        convert_experts(state)


CONVERSIONS: Conversions = {
    2: {"AutoCross": _auto_cross_2, "Policy": _policy_2, "Ranker": _ranker_2},
    3: {"AutoCross": _auto_cross_3, "Ranker": _ranker_3},
}
