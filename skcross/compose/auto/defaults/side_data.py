"""The components that learn from friends, tags, reviews and tables of features."""

from scipy import sparse

from skcross.base import Recommender
from skcross.compose.auto.defaults.design import WITH_ROWS, Design
from skcross.compose.auto.defaults.rows import Spaces
from skcross.compose.auto.features.activity import Friendships, Hubness
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.matches import TableMatches
from skcross.compose.auto.query import History
from skcross.compose.auto.retrievers import content
from skcross.compose.auto.retrievers.estimators import Fitted, FittedOnTags, MatchTags, SameForAll
from skcross.compose.auto.retrievers.item_tables import ItemNeighbours
from skcross.compose.auto.retrievers.side_data import (
    FollowPath,
    Path,
    ThroughFriends,
    ThroughItemFeatures,
    ThroughReviews,
    ThroughUserFeatures,
    Ties,
    Votes,
)
from skcross.compose.auto.stage import CONTENT
from skcross.compose.auto.target import Shared
from skcross.compose.auto.timeline import has_order
from skcross.content.content_filter import ContentFilter
from skcross.data.features import TAGS, Features
from skcross.semantic.encyclopedia import Encyclopedia
from skcross.semantic.esa_matcher import ESAMatcher
from skcross.semantic.google_distance_matcher import GoogleDistanceMatcher
from skcross.semantic.graph_propagation import GraphPropagation
from skcross.semantic.lexical_matcher import LexicalMatcher
from skcross.text.tags import tag_keys


def add_friends_and_user_tags(design: Design, spaces: Spaces) -> None:
    """Add the paths to other users. Some of them also place a user in the `spaces`."""
    data = design.data

    def add(name: str, path: Shared[Path], weight: float, places_users: bool = False) -> None:
        design.retrieve(name, _follow(design, path), weight, weight, weight)
        for space, (embedding, cases) in spaces.items() if places_users else ():
            design.describe(f"{name} in {space} cosines", Cosines(embedding, path=path), cases)

    if data.friends is not None:
        design.describe("friendships", Friendships(Ties()))
        add("friends", ThroughFriends(votes=Votes(activity_damping=0)), 1.0)
        add("close friends", ThroughFriends(friend_damping=0.5), 0.0, places_users=True)
        if (data.weight != data.weight[:1]).any():
            add("friends' favourites", ThroughFriends(1, 0.5, Votes(1, by_weight=True)), 0.5)
        add("two hops of friends", ThroughFriends(2), 1.0)
        if design.is_exact:
            add("three hops of friends", ThroughFriends(3), 0.5, places_users=True)
    if data.user_tags is not None:
        add("user tags", ThroughUserFeatures((TAGS,)), 0.5, places_users=True)


def add_item_tags(design: Design, encyclopedia: Encyclopedia | None) -> None:
    """Add items with equal tags, and the models that relate users' tags to those of items."""
    data = design.data
    if (of_items := data.item_tags) is None:
        return
    design.retrieve("item tags", _follow(design, ThroughItemFeatures((TAGS,))), warm=0.2, cold=0.2)
    of_users = data.user_tags if data.user_tags and data.user_tags.matrix.nnz else None
    models: dict[str, Recommender] = {}
    if encyclopedia is not None and (of_users or design.has_sources):
        models["meaning of tags"] = GraphPropagation(ESAMatcher(encyclopedia=encyclopedia))
        models["co-occurrence of tags"] = GoogleDistanceMatcher(encyclopedia=encyclopedia)
    # These models score every item, which large data can afford only if asked to.
    elif of_users and (not len(data) or (design.is_exact and _share_a_tag(of_users, of_items))):
        models["meaning of tags"] = GraphPropagation(LexicalMatcher())
    if not (models and of_items.matrix.nnz):
        return
    fitted = {name: FittedOnTags(model, bool(of_users)) for name, model in models.items()}
    if of_users and not data.taggings:
        design.same_in_all_folds += fitted.values()
    for name, model in fitted.items():
        design.retrieve(name, MatchTags(model), 0.6, 0.6, 0.6)
    most_tagged = SameForAll(fitted["meaning of tags"], "side data")
    design.retrieve("most tagged", most_tagged, 0.001, 0.001, 0.001)


def add_reviews(design: Design) -> None:
    """Add items whose reviews share words."""
    design.retrieve("reviews", _follow(design, ThroughReviews()), warm=0.2, cold=0.2)


def add_attributes(design: Design) -> None:
    """Add what the columns of ``item_features`` and ``user_features`` say."""
    data, add = design.data, design.retrieve
    of_items, of_users = (
        [name for name in blocks if name != TAGS]
        for blocks in (data.item_features, data.user_features)
    )
    if blocks := tuple(k for k in of_users if sparse.issparse(data.user_features[k].matrix)):
        add("user attributes", _follow(design, ThroughUserFeatures(blocks)), 0.1, 0.2, no_rows=1.0)
    if not of_items and not of_users:
        return
    model, whole = (
        Fitted(ContentFilter(popularity_prior=0, n_jobs=1)),
        History("every", max_rows=256),
    )
    add(CONTENT, content.ContentFactors(model, whole), 0.2, 0.3, no_rows=0.3 if of_users else None)
    if not of_items:
        return
    table = content.SimilarAttributes(model)
    add("similar attributes", ItemNeighbours(table, whole, "attributes"), warm=0.7, cold=0.7)
    add("expected popularity", SameForAll(model, "attributes"), 0.02, 0.02, 0.02)
    design.describe("attribute matches", TableMatches(table, whole, "attributes"), WITH_ROWS)
    design.describe("hubness", Hubness(model), WITH_ROWS)
    if design.is_exact:
        add("content filter", content.WholeContentFilter(model, whole), warm=0.7, cold=1.5)
    add("shared attributes", content.SharedAttributes(model, whole), warm=0.0, cold=0.0)
    if has_order(data.events):
        recent = History("every", half_life=1)
        add(
            "similar to recent items",
            ItemNeighbours(table, recent, "attributes"),
            warm=0.5,
            cold=0.5,
        )
        add("recent attributes", content.SharedAttributes(model, recent), warm=0.0, cold=0.0)
    design.set(n_new=32)


def _follow(design: Design, path: Shared[Path]) -> FollowPath:
    return FollowPath(path, None if design.is_exact else 100, History("every"))


def _share_a_tag(*sides: Features) -> bool:
    of_users, of_items = (tag_keys(map(str, tags.names.values)) for tags in sides)
    return not set(of_users).isdisjoint(of_items)
