"""Where tags come from: tables, free text, reviews and histories."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from skcross._typing import IntArray, Table
from skcross.data import Ids, Interactions, SideTables, Tags, as_table, encode
from skcross.data.ids import as_column
from skcross.data.tables import is_table, read_weights
from skcross.semantic.pruning import keep_largest
from skcross.text import tokens

Names: TypeAlias = NDArray[np.object_]

_TAGS_PER_OWNER = 300  # where they come from a text or a history
_BLOCK_USERS = 2048
_MOST_WORDS = 5000


@dataclass(frozen=True, eq=False)
class Profiles:
    """The tags of users or items, with one column for all spellings of a tag.

    Attributes
    ----------
    weights : sparse array
        A row per user or item, and a column per tag.
    names, keys : ndarray of str objects
        Each tag as it was first spelled, and in the form in which tags are compared.
    """

    weights: sparse.csr_array
    names: Names
    keys: Names

    @classmethod
    def of(cls, weights: sparse.csr_array, names: Any, known: Self | None = None) -> Self:
        """Merge the columns that spell one tag and drop unused ones; `known` tags come first."""
        used = np.flatnonzero(weights.sum(axis=0))
        names = np.array([str(name) for name in np.asarray(names, dtype=object)[used]], object)
        keys = tag_keys(names)
        if known is not None:
            names, keys = np.r_[known.names, names], np.r_[known.keys, keys]
        codes, keys = pd.factorize(keys)
        merge = _membership(codes[len(codes) - len(used) :], len(keys))
        merged = weights[:, used] @ merge
        merged.sort_indices()
        return cls(merged, names[np.unique(codes, return_index=True)[1]], keys)

    @property
    def n_tagged(self) -> int:
        """The number of users or items that have a tag."""
        return int(np.count_nonzero(np.diff(self.weights.indptr)))

    def tf_idf(self) -> sparse.csr_array:
        """Return rows of length 1 in which rare tags count for more, and large weights for less."""
        rarity = np.log1p(self.weights.shape[0] / self.weights.count_nonzero(axis=0).clip(min=1))
        return normalize(self.weights.sqrt() @ sparse.diags_array(rarity))


def tag_keys(names: Names) -> Names:
    """Return one spelling for "Hip-Hop" and "hip hop", or for 電影 and 电影."""
    words = tokens.tokenize(names).to_lists()
    keys = [" ".join(w) or tokens.normalize(n).strip() for w, n in zip(words, names, strict=True)]
    return np.array(keys, dtype=object)


def user_profiles(data: Interactions, known: Profiles | None = None) -> Profiles:
    """Return each user's own tags, together with those of the items in their history."""
    assert data.item_tags is not None
    confidence = data.to_matrix(np.log1p(data.weight, dtype=np.float64))
    shares, names = normalize(data.item_tags.matrix, "l1"), data.item_tags.names.values
    blocks = [
        keep_largest(confidence[rows] @ shares, _TAGS_PER_OWNER)
        for rows in gen_batches(data.n_users, _BLOCK_USERS)
    ]
    weights = sparse.vstack(blocks, format="csr")
    if data.user_tags is not None:
        # The two sources have different units, so a user who has both gets half of each.
        own = data.user_tags.matrix
        total = np.where(own.sum(axis=1) > 0, own.sum(axis=1), weights.sum(axis=1))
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


def review_tags(data: Interactions) -> Tags:
    """Return tags for the items, drawn from their training reviews."""
    if data.review is None:
        raise ValueError("No item has a tag: give item_tags, or an X with a 'review' column.")
    return _extract_tags(data.review, data.item, data.n_items, "the reviews")


def add_tags(data: Interactions, user_tags: Table, item_tags: Table) -> Interactions:
    """Code `data` again with more tags, which may name new users and items."""
    assert data.item_tags is not None
    users = pd.DataFrame({"user": as_column(data.users.values)})
    items = data.catalogue.decode(np.arange(data.n_items))
    new = side_tables(user_tags, item_tags).checked(items, None)
    if new.user_tags is not None:
        data.users.encode(new.user_tags["user"])  # raises for ids of the wrong type
    if new.item_tags is not None:
        data.catalogue.encode(new.item_tags)  # and for unknown domains

    def joined(tags: Tags | None, owners: pd.DataFrame, more: pd.DataFrame | None) -> Table:
        tables = [] if tags is None else [_tag_table(tags, owners)]
        tables += [] if more is None else [more.assign(weight=read_weights(more))]
        return pd.concat(tables, ignore_index=True) if tables else None

    rows = data.to_frame()
    if (muted := data.muted) is not None:
        known = muted.item >= 0
        seen = data.catalogue.decode(muted.item[known]).assign(weight=0.0)
        seen["user"] = as_column(muted.everyone.decode(muted.user[known]))
        rows = pd.concat([rows, seen], ignore_index=True)
    all_user_tags = joined(data.user_tags, users, new.user_tags)
    return encode(
        rows, SideTables(None, all_user_tags, joined(data.item_tags, items, new.item_tags))
    )


def _as_tag_table(table: Table, owner: str) -> Table:
    """Turn a table that has ``text`` in place of ``tag`` into tags; return any other as it is."""
    columns = getattr(table, "column_names", getattr(table, "columns", ()))
    if not is_table(table) or "tag" in columns or "text" not in columns:
        return table
    frame = as_table(table, [owner], name=f"{owner}_tags")
    frame = frame[read_weights(frame, f"{owner}_tags") > 0]
    ids = [column for column in (owner, "domain") if column in frame.columns]
    owners = frame.groupby(ids, sort=False, observed=True).ngroup().to_numpy()
    first_rows = np.unique(owners, return_index=True)[1]
    tags = _extract_tags(frame["text"], owners, len(first_rows), f"{owner}_tags")
    return _tag_table(tags, frame[ids].iloc[first_rows])


def _extract_tags(texts: Any, owners: IntArray, n_owners: int, source: str) -> Tags:
    """Return the words of highest tf-idf in the texts of each owner."""
    tokenized = tokens.tokenize(texts)
    codes, distinct = pd.Series(tokenized.words, dtype="string").str.removesuffix("'s").factorize()
    words = pd.Series(distinct)
    counts = _membership(owners, n_owners).T.tocsr() @ tokenized.counts()
    counts = counts @ _membership(codes, len(words))
    telling = (words.str.len() > 1) & ~words.isin(ENGLISH_STOP_WORDS) & ~words.str.contains("'")
    if not telling.any():
        raise ValueError(f"No tag can be extracted from {source}: the texts hold no content words.")
    spread = pd.DataFrame({"owners": counts.count_nonzero(axis=0), "word": words})[telling]
    vocabulary = spread.sort_values(["owners", "word"], ascending=[False, True]).head(_MOST_WORDS)
    vocabulary = vocabulary.sort_values("word")
    counts = counts[:, vocabulary.index.to_numpy()]
    counts.sort_indices()
    weights = TfidfTransformer(norm=None, sublinear_tf=True).fit_transform(counts)
    names = Ids("tag", pd.Index(vocabulary["word"], dtype=object))
    return Tags(keep_largest(sparse.csr_array(weights), _TAGS_PER_OWNER), names)


def _tag_table(tags: Tags, owners: pd.DataFrame) -> pd.DataFrame:
    """Lay coded tags out as a table, given a row of ids for each owner."""
    entries = tags.matrix.tocoo()
    names = tags.names.values.take(entries.col)
    return owners.iloc[entries.row].assign(tag=names, weight=entries.data).reset_index(drop=True)


def _membership(groups: IntArray, n_groups: int) -> sparse.csr_array:
    ones, offsets = np.ones(len(groups)), np.arange(len(groups) + 1)
    return sparse.csr_array((ones, groups, offsets), shape=(len(groups), n_groups))
