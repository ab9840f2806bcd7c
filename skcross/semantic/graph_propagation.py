"""Propagate from users to items over their tags and a bridge of related tags.

A holds the users' tags, B the items' tags, and M the largest similarities between the two
vocabularies. Over users, user tags, item tags and items, with D the row sums of W::

    W = [0   A    0   0 ]       S = D^-½ W D^-½
        [Aᵀ  0    γM  0 ]       score(u, i) = [(I - αS)⁻¹]_ui = Σ_n αⁿ [Sⁿ]_ui
        [0   γMᵀ  0   Bᵀ]
        [0   0    B   0 ]

Nothing is trained: `TagGraph` solves the system. The paper's equations were not available, so these
are a reconstruction from its abstract.
"""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.linalg.scaling import scaled
from skcross.parameters import Positive, ProperFraction, check_parameters
from skcross.semantic.bridge import aligned_edges, nearest_edges
from skcross.semantic.domain_model import Affinity
from skcross.semantic.lexical_matcher import LexicalMatcher
from skcross.semantic.matcher import Matcher
from skcross.semantic.tag_graph import TagGraph
from skcross.semantic.tag_recommender import TagRecommender
from skcross.semantic.tags import Profiles

_BRIDGE_SHARE = 0.1  # of the weight of one side's tagging edges


@dataclass(eq=False, repr=False)
class GraphPropagation(TagRecommender):
    """Score by all paths in the graph user - user tag - item tag - item (manifold ranking).

    The matcher's similarity joins the two vocabularies. Paths also run through other users and
    items, so a tag of unknown meaning borrows it from the tags that it is used with. Choose it
    over the bare matcher when many tags are rare or uncovered.

    The sum ``(I - alpha S)⁻¹`` is exact and is solved over the tags only, so the cost is cubic in
    the number of tags and linear in users and items. Above 12,000 tags a side, conjugate
    gradients solve it for each block of users instead.

    Parameters
    ----------
    matcher : LexicalMatcher, ESAMatcher, GoogleDistanceMatcher or EmbeddingMatcher, optional
        Gives the tags, their similarity, `n_neighbors` and `popularity`; it is not fitted. By
        default a `LexicalMatcher`, which takes the tags from the reviews in `X`.
    alpha : float, default=0.6
        α, the factor that each step of a path costs, between 0 and 1.
    bridge_weight : float, default=1.0
        γ, the weight of the edges between tags, against those from users and items to their tags.
    literal : bool, default=False
        Use the plain graph, our reconstruction of the paper's: the bridge holds the similarities
        as they are, and there is no prior. A literal `matcher` has the same effect.

    Attributes
    ----------
    {tag_attributes}

    References
    ----------
    After Yang, He, Qin, Xiao and Wang, "A Graph-based Recommendation across Heterogeneous
    Domains", CIKM 2015. The propagation is that of Zhou et al., "Ranking on Data Manifolds",
    NIPS 2003.

    Examples
    --------
    >>> from skcross import Encyclopedia, ESAMatcher
    >>> from skcross.datasets import make_cross_domain
    >>> data = make_cross_domain(random_state=0)
    >>> wiki = Encyclopedia.from_frame(data.articles, data.links)
    >>> model = GraphPropagation(ESAMatcher(data.user_tags, data.item_tags, wiki)).fit()
    >>> model.recommend(users=[0, 1], k=3, domain="music").shape
    (6, 5)
    """

    matcher: Matcher | None = None
    _: KW_ONLY
    alpha: ProperFraction = 0.6
    bridge_weight: Positive = 1.0
    literal: bool = False

    # `partial_fit` reads fresh tags by putting them in place of the parameters of these names.
    user_tags = property(lambda self: vars(self).get("user_tags", self._matcher().user_tags))
    item_tags = property(lambda self: vars(self).get("item_tags", self._matcher().item_tags))

    def _matcher(self) -> Matcher:
        matcher = LexicalMatcher() if self.matcher is None else self.matcher
        if not isinstance(matcher, Matcher):
            raise TypeError(f"matcher must be a matcher such as ESAMatcher, not {matcher!r}.")
        check_parameters(matcher)
        return matcher

    def _is_literal(self) -> bool:
        return self.literal or super()._is_literal()

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        matcher = self._matcher()
        similarity, k = matcher._tag_similarity(users, items), matcher.n_neighbors
        user_edges, item_edges = users.weights, items.weights
        if self._is_literal():
            bridge = nearest_edges(similarity, (len(users.names), len(items.names)), k)
        else:
            item_edges = item_edges * (user_edges.sum() / item_edges.sum())
            bridge = aligned_edges(similarity, users, items, popularity, k)
            bridge = _balanced(bridge, user_edges, item_edges)
        return TagGraph.of(user_edges, self.bridge_weight * bridge, item_edges, self.alpha).solved()

    def _lengths(self, profiles: Profiles) -> FloatArray:
        # The root of the degree completes the normalisation of S. The whole degree also removes
        # the drift of a walk towards well-connected items, which the prior then replaces.
        degree = profiles.weights.sum(axis=1)
        return np.sqrt(degree) if self._is_literal() else degree


def _balanced(
    bridge: sparse.csr_array, user_edges: sparse.csr_array, item_edges: sparse.csr_array
) -> sparse.csr_array:
    """Weigh the bridge by the use of its tags, whose counts would otherwise dwarf a cosine."""
    bridge = scaled(
        bridge, np.sqrt(user_edges.sum(axis=0)), np.sqrt(item_edges.sum(axis=0)), np.float64
    )
    return bridge * (_BRIDGE_SHARE * user_edges.sum() / bridge.sum()) if bridge.nnz else bridge
