"""Match users to items by how often their tags occur in one article."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import FloatArray, IntArray
from skcross.semantic.bridge import Similarity
from skcross.semantic.encyclopedia import Encyclopedia, check_encyclopedia
from skcross.semantic.matcher import Matcher
from skcross.semantic.tags import Names, Profiles

_BLOCK_TAGS = 256


@dataclass(eq=False, repr=False)
class GoogleDistanceMatcher(Matcher):
    """Relate tags by one minus their normalised Google distance, with articles as the web pages.

    A tag counts in the articles that hold all of its words. Choose it as a baseline for
    `ESAMatcher`, which covers more tags of several words. The fit compares every user tag with
    every item tag. With ``literal=True`` a score is the mean similarity of all pairs of tags.

    Parameters
    ----------
    {tag_parameters}
    encyclopedia : Encyclopedia
        The articles. Clones share it.
    {scoring_parameters}

    Attributes
    ----------
    {tag_attributes}

    References
    ----------
    Cilibrasi and Vitányi, "The Google Similarity Distance", IEEE TKDE 2007.

    Examples
    --------
    >>> articles = {"title": ["Jazz", "Football"], "text": ["bebop, saxophone", "goal, striker"]}
    >>> matcher = GoogleDistanceMatcher(encyclopedia=Encyclopedia.from_frame(articles))
    >>> matcher.similarity(["bebop"], ["saxophone", "striker"])
    array([[1., 0.]], dtype=float32)
    """

    encyclopedia: Encyclopedia | None = None

    def _vectors(self, tags: Names) -> sparse.csr_array:
        """Return 1 where an article holds every term of a tag."""
        counts, postings = check_encyclopedia(self.encyclopedia).look_up(tags)
        terms = counts.sign()
        postings.data = np.ones_like(postings.data)
        blocks = []
        for rows in gen_batches(len(tags), _BLOCK_TAGS):
            found = terms[rows] @ postings
            needed = np.repeat(terms[rows].sum(axis=1), np.diff(found.indptr))
            found.data = (found.data == needed).astype(np.float32)
            found.eliminate_zeros()
            blocks.append(found)
        return sparse.vstack(blocks, format="csr")

    def _comparison(self, left: sparse.csr_array, right: sparse.csr_array) -> Similarity:
        count_together = super()._comparison(left, right)
        log_left, log_right = (np.log(side.sum(axis=1).clip(min=1)) for side in (left, right))
        log_articles = np.log(np.float32(left.shape[1]))

        def similarity(rows: IntArray) -> FloatArray:
            together = count_together(rows)
            larger = np.maximum(log_left[rows, None], log_right)
            room = log_articles - np.minimum(log_left[rows, None], log_right)
            with np.errstate(divide="ignore", invalid="ignore"):
                distance = (larger - np.log(together)) / room
            return np.where((together > 0) & (room > 0), (1 - distance).clip(min=0), 0)

        return similarity

    def _lengths(self, profiles: Profiles) -> FloatArray:
        return profiles.weights.sum(axis=1)
