"""The tags and conversions of the models of tags and text."""

from skcross.persistence.conversions import Conversions, State, Tags, rebuild

TAGS: Tags = {
    "EmbeddingMatcher": "skcross.semantic.embedding_matcher.EmbeddingMatcher",
    "Encyclopedia": "skcross.semantic.encyclopedia.Encyclopedia",
    "ESAMatcher": "skcross.semantic.esa_matcher.ESAMatcher",
    "ESAVectorizer": "skcross.semantic.esa_vectorizer.ESAVectorizer",
    "GoogleDistanceMatcher": "skcross.semantic.google_distance_matcher.GoogleDistanceMatcher",
    "GraphPropagation": "skcross.semantic.graph_propagation.GraphPropagation",
    "LexicalMatcher": "skcross.semantic.lexical_matcher.LexicalMatcher",
    "Crossing": None,
    "TagDomainModel": "skcross.semantic.domain_model.DomainModel",
    "TagRecommender": "skcross.semantic.tag_recommender.TagRecommender",
    "TagPrior": "skcross.semantic.prior.Prior",
    "TagProfiles": "skcross.semantic.tags.Profiles",
    "TagGraph": "skcross.semantic.tag_graph.TagGraph",
    "WordVectors": "skcross.text.vectors.WordVectors",
}


def _tag_recommender_3(state: State) -> None:
    """Keep with the model the numbers that were constants, or were read from the parameters."""
    from skcross.semantic.domain_model import DomainModel

    if "crossings_" not in state:
        return
    is_graph = "matcher" in state
    matcher = vars(state["matcher"]) if state.get("matcher") is not None else state
    given = 0 if state["literal"] or matcher["literal"] else matcher.get("popularity")
    state["max_history_tags_"], state["models_"] = 300, []
    for old in state.pop("crossings_"):
        if old is not None:
            fields = {"n_related": 10, "n_sampled": 64, **vars(old)}
            chosen = fields.pop("chosen_power", 1.0)
            fields["power"] = chosen if given is None else given
            fields["smoothing"] = 0 if is_graph else 0.3 * min(old.affinity.shape[1] / 40, 1) ** 2
        state["models_"].append(None if old is None else rebuild(DomainModel, **fields))


def _prior_3(state: State) -> None:
    for counts in "tag", "user":
        state[f"{counts}_reliability"] = state.pop(f"{counts}_trust")


def _profiles_3(state: State) -> None:
    state["keeps_symbols"] = False


CONVERSIONS: Conversions = {
    3: {"TagRecommender": _tag_recommender_3, "TagPrior": _prior_3, "TagProfiles": _profiles_3},
}
