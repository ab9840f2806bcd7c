"""Match users to items by the encyclopedia articles that hold their tags' words."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from skcross.parameters import Count, NonNegative
from skcross.semantic.encyclopedia import Encyclopedia
from skcross.semantic.esa_vectorizer import ESAVectorizer
from skcross.semantic.matcher import Matcher
from skcross.semantic.tags import Names


@dataclass(eq=False, repr=False)
class ESAMatcher(Matcher):
    """Relate tags by explicit semantic analysis: the cosine of their weights over articles.

    Choose it when users and items are tagged in different words, and an encyclopedia in their
    language is at hand; `explain` then names the article that links two tags. The fit compares
    every user tag with every item tag, and needs no interactions.

    Parameters
    ----------
    {tag_parameters}
    encyclopedia : Encyclopedia
        The articles. Clones share it.
    n_concepts : int or None, default=1000
        The strongest articles kept for each tag.
    link_weight : float, default=0.1
        The share of an article's weight added to the articles it links to; 0 is plain ESA.
    {scoring_parameters}

    Attributes
    ----------
    {tag_attributes}

    References
    ----------
    Gabrilovich and Markovitch, "Computing Semantic Relatedness using Wikipedia-based Explicit
    Semantic Analysis", IJCAI 2007.

    Examples
    --------
    >>> import pandas as pd
    >>> articles = {"title": ["Jazz", "Football"], "text": ["bebop, saxophone", "goal, striker"]}
    >>> model = ESAMatcher(
    ...     user_tags=pd.DataFrame({"user": ["ann", "bob"], "tag": ["bebop", "goals"]}),
    ...     item_tags=pd.DataFrame({"item": ["Bird", "Pelé"], "tag": ["saxophone", "striker"]}),
    ...     encyclopedia=Encyclopedia.from_frame(articles),
    ... ).fit()
    >>> model.explain("ann", "Bird", k=1)[["name", "item_tag", "concept"]]
        name   item_tag concept
    0  bebop  saxophone    Jazz
    """

    #: The tag-graph paper's baseline: the cosine of plain ESA vectors.
    PAPER: ClassVar[dict[str, Any]] = {"literal": True, "link_weight": 0.0}

    encyclopedia: Encyclopedia | None = None
    _: KW_ONLY
    n_concepts: Count | None = 1000
    link_weight: NonNegative = 0.1

    def _vectorizer(self) -> ESAVectorizer:
        return ESAVectorizer(
            self.encyclopedia, n_concepts=self.n_concepts, link_weight=self.link_weight
        )

    def _vectors(self, tags: Names) -> sparse.csr_array:
        return self._vectorizer().transform(tags)

    def _shared_concepts(self, tags: Names, others: Names) -> Names:
        products = self._vectors(tags) * self._vectors(others)
        concepts = np.full(len(tags), None)
        if len(shared := np.flatnonzero(products.sum(axis=1))):
            strongest = products[shared].argmax(axis=1)
            concepts[shared] = self._vectorizer().get_feature_names_out()[strongest]
        return concepts
