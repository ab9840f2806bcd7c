"""Users and items as sparse rows of features: an id, tags and, for some models, friends."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray
from skcross.data import Interactions
from skcross.linalg.scaling import scaled

# Against an id's 1. Longer tags pull the best-known items towards their whole category.
_TAG_LENGTH = 0.35


@dataclass(frozen=True)
class Features:
    """The rows of the users and of the items, over one set of columns; the item ids come first.

    `is_social` marks the columns that a user without interactions can have too.
    """

    users: sparse.csr_array
    items: sparse.csr_array
    is_social: BoolArray


def build_features(
    data: Interactions,
    anchors: BoolArray,
    *,
    tags: Literal["binary", "damped"] | None,
    max_tags: int | None = None,
    friends: sparse.csr_array | None = None,
    cold_user_tags: bool = False,
) -> Features:
    """Lay out the features, without those that training never sees.

    Parameters
    ----------
    data : Interactions
        The training rows and the tags.
    anchors : ndarray of bool
        The users who have rows. Only they have an id.
    tags : {"binary", "damped", None}
        Tags as 0 or 1; as log(1 + weight / least weight), scaled to length 0.35 in each row; or
        not at all. A tag that users and items share is one feature.
    max_tags : int, optional
        Keep only so many tags, those of the most users and items.
    friends : scipy.sparse.csr_array, optional
        Further features of the users.
    cold_user_tags : bool
        Keep the tags of the users who have no rows.
    """
    ids = sparse.eye_array(data.n_items + data.n_users, dtype=np.float32, format="csr")
    trained = np.r_[np.ones(data.n_items, dtype=bool), anchors]
    blocks = [ids]
    if tags is not None and (data.item_tags or data.user_tags):
        matrix = _joined_tags(data, trained | cold_user_tags)
        if max_tags is not None:
            matrix = matrix[:, np.argsort(-matrix.count_nonzero(axis=0), kind="stable")[:max_tags]]
        blocks.append(matrix.sign() if tags == "binary" else _damped(matrix))
    if friends is not None:
        blocks.append(sparse.vstack([sparse.csr_array((data.n_items, data.n_users)), friends]))
    rows = sparse.hstack(blocks, format="csr", dtype=np.float32)
    rows.eliminate_zeros()
    n_social = data.n_users * (friends is not None)
    first_social = len(trained) if cold_user_tags else rows.shape[1] - n_social
    columns = np.flatnonzero(trained @ rows)
    rows = rows[:, columns]
    return Features(rows[data.n_items :], rows[: data.n_items], columns >= first_social)


def _joined_tags(data: Interactions, used: BoolArray) -> sparse.csr_array:
    """Stack the items' tags on the users', with one column for each name and no unused row."""
    sides = [(data.item_tags, used[: data.n_items]), (data.user_tags, used[data.n_items :])]
    names = [pd.Series(tags.names.values, dtype=object) for tags, _ in sides if tags]
    vocabulary = pd.Index(pd.concat(names).unique(), dtype=object, tupleize_cols=False)
    blocks = []
    for tags, rows in sides:
        block = sparse.csr_array((len(rows), len(vocabulary)))
        if tags:
            columns = vocabulary.get_indexer(tags.names.values.astype(object))
            matrix = scaled(tags.matrix, rows, dtype=np.float64)
            matrix.eliminate_zeros()
            weights = matrix.data / matrix.data.min(initial=np.inf)
            block = sparse.csr_array((weights, columns[matrix.indices], matrix.indptr), block.shape)
        blocks.append(block)
    return sparse.vstack(blocks, format="csr")


def _damped(weights: sparse.csr_array) -> sparse.csr_array:
    return _TAG_LENGTH * normalize(weights.log1p())
