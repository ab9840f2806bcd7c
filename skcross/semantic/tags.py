"""Where tags come from: tables, free text, reviews and histories."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer
from sklearn.preprocessing import normalize

from skcross._typing import IntArray, Table
from skcross.base.request import column_names
from skcross.data import Features, Ids, Interactions, SideTables, as_table
from skcross.data.features import TAGS
from skcross.data.tables import is_table, read_weights
from skcross.linalg.products import pruned_product
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import reciprocal, scaled
from skcross.text.tags import tag_keys, without_symbols
from skcross.text.tokens import Tokens, tokenize
from skcross.text.vocabulary import build_vocabulary, encode

Names: TypeAlias = NDArray[np.object_]

TAGS_PER_OWNER = 300  # where they come from a text or a history
_MOST_WORDS = 5000


@dataclass(frozen=True, eq=False)
class Profiles:
    """The tags of users or items, with one column for all spellings of a tag."""

    weights: sparse.csr_array  #: A row per user or item, and a column per tag.
    names: Names  #: Each tag as it was first spelled.
    keys: Names  #: Each tag in the form in which tags are compared.
    keeps_symbols: bool = True  #: In files of formats 1 and 2, keys do not tell "<" from ">".

    @classmethod
    def of(cls, weights: sparse.csr_array, names: Any, known: Self | None = None) -> Self:
        """Merge the columns that spell one tag and drop unused ones; `known` tags come first."""
        used = np.flatnonzero(weights.sum(axis=0))
        names = np.array([str(name) for name in np.asarray(names, dtype=object)[used]], object)
        keeps_symbols = known is None or known.keeps_symbols
        keys = tag_keys(names) if keeps_symbols else without_symbols(tag_keys(names))
        if known is not None:
            names, keys = np.r_[known.names, names], np.r_[known.keys, keys]
        codes, keys = pd.factorize(keys)
        merge = _membership(codes[len(codes) - len(used) :], len(keys))
        merged = weights[:, used] @ merge
        merged.sort_indices()
        return cls(merged, names[np.unique(codes, return_index=True)[1]], keys, keeps_symbols)

    def columns(self, tags: slice) -> Self:
        """Return the profiles in some of the tags."""
        parts = self.weights[:, tags], self.names[tags], self.keys[tags]
        return type(self)(*parts, self.keeps_symbols)

    def tf_idf(self) -> sparse.csr_array:
        """Return rows of length 1 in which rare tags count for more, and large weights for less."""
        rarity = np.log1p(self.weights.shape[0] / self.weights.count_nonzero(axis=0).clip(min=1))
        return normalize(self.weights.sqrt() @ sparse.diags_array(rarity))


def user_profiles(data: Interactions, max_tags: int, known: Profiles | None = None) -> Profiles:
    """Return each user's own tags, together with the `max_tags` strongest of their history."""
    assert data.item_tags is not None
    items = np.unique(data.item)
    confidence = data.to_matrix(np.log1p(data.weight))[:, items]
    tags, names = data.item_tags.matrix[items], data.item_tags.names.values
    shares = scaled(tags, reciprocal(tags.sum(axis=1)))
    weights = pruned_product(confidence, shares, max_tags).astype(np.float64)
    if data.user_tags is not None:
        # The two sources have different units, so a user who has both gets half of each.
        own, trained = data.user_tags.matrix, data.training.user_features[TAGS].matrix
        unit = trained.data.min() if trained.nnz else 1
        total = np.where(own.sum(axis=1) > 0, own.sum(axis=1), unit * weights.sum(axis=1))
        balanced = sparse.diags_array(total) @ normalize(weights, "l1")
        weights = sparse.hstack([own, balanced], format="csr")
        names = np.r_[data.user_tags.names.values.to_numpy(object), names.to_numpy(object)]
    return Profiles.of(weights, names, known)


def item_profiles(
    data: Interactions, domain: int | None = None, known: Profiles | None = None
) -> Profiles:
    """Return the tags of one domain's items, or of all."""
    assert data.item_tags is not None
    span = slice(None) if domain is None else data.span(domain)
    return Profiles.of(data.item_tags.matrix[span], data.item_tags.names.values, known)


def side_tables(user_tags: Table, item_tags: Table) -> SideTables:
    """Return the two tables as side data, with tags in place of any free text."""
    return SideTables(None, _as_tag_table(user_tags, "user"), _as_tag_table(item_tags, "item"))


def review_tags(data: Interactions) -> Features:
    """Return tags for the items, from the words of their reviews that two users wrote."""
    if data.review is None:
        raise ValueError("No item has a tag: give item_tags, or an X with a 'review' column.")
    tokens = tokenize(data.review)
    shared = encode(tokens, build_vocabulary(tokens, authors=data.user))
    return _extract_tags(shared, data.item, data.n_items, "the words that two reviewers share")


def _as_tag_table(table: Table, owner: str) -> Table:
    """Turn a table that has ``text`` in place of ``tag`` into tags; return any other as it is."""
    columns = column_names(table) if is_table(table) else ()
    if "tag" in columns or "text" not in columns:
        return table
    frame = as_table(table, [owner], name=f"{owner}_tags")
    frame = frame[read_weights(frame, f"{owner}_tags") > 0]
    # Texts by pair stay by pair, so that those of held-out pairs are not used.
    ids = [column for column in ("user", "item", "domain") if column in frame.columns]
    owners = frame.groupby(ids, sort=False, observed=True).ngroup().to_numpy()
    first_rows = np.unique(owners, return_index=True)[1]
    tags = _extract_tags(tokenize(frame["text"]), owners, len(first_rows), f"{owner}_tags")
    entries = tags.matrix.tocoo()
    rows = frame[ids].iloc[first_rows[entries.row]].reset_index(drop=True)
    return rows.assign(tag=tags.names.values.take(entries.col), weight=entries.data)


def _extract_tags(tokens: Tokens, owners: IntArray, n_owners: int, source: str) -> Features:
    """Return the words of highest tf-idf in the texts of each owner."""
    codes, distinct = pd.Series(tokens.words, dtype="string").str.removesuffix("'s").factorize()
    words = pd.Series(distinct)
    counts = _membership(owners, n_owners).T.tocsr() @ tokens.counts()
    counts = counts @ _membership(codes, len(words))
    is_content = (words.str.len() > 1) & ~words.isin(ENGLISH_STOP_WORDS) & ~words.str.contains("'")
    if not is_content.any():
        raise ValueError(f"No tag can be extracted from {source}: the texts hold no content words.")
    spread = pd.DataFrame({"owners": counts.count_nonzero(axis=0), "word": words})[is_content]
    vocabulary = spread.sort_values(["owners", "word"], ascending=[False, True]).head(_MOST_WORDS)
    vocabulary = vocabulary.sort_values("word")
    counts = counts[:, vocabulary.index.to_numpy()]
    counts.sort_indices()
    weights = TfidfTransformer(norm=None, sublinear_tf=True).fit_transform(counts)
    names = Ids("tag", pd.Index(vocabulary["word"], dtype=object))
    return Features(keep_largest(sparse.csr_array(weights), TAGS_PER_OWNER), names)


def _membership(groups: IntArray, n_groups: int) -> sparse.csr_array:
    ones, offsets = np.ones(len(groups)), np.arange(len(groups) + 1)
    return sparse.csr_array((ones, groups, offsets), shape=(len(groups), n_groups))
