"""Users and items as sparse rows: an id, attributes and, for some models, friends."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray
from skcross.data import Features, Interactions
from skcross.data.features import TAGS
from skcross.linalg.scaling import scaled, unit_rows
from skcross.social.ties import has_rows

# Against an id's 1. Longer attributes pull the best-known items towards their whole category.
_ATTRIBUTE_LENGTH = 0.35


class Inputs(NamedTuple):
    """The rows of the users and of the items, over one set of columns; the item ids come first.

    `of_newcomers` marks the columns that a user without interactions can have too.
    """

    users: sparse.csr_array
    items: sparse.csr_array
    of_newcomers: BoolArray


def build_inputs(
    data: Interactions,
    tags: Literal["binary", "damped"] | None,
    max_tags: int | None = None,
    friends: sparse.csr_array | None = None,
    cold_user_tags: bool = False,
) -> Inputs:
    """Lay out the inputs, without those that training never sees.

    Only the users who have rows have an id and, unless `cold_user_tags`, tags. A tag that users and
    items share is one column, and only the `max_tags` commonest are kept. ``"binary"`` tags are 0
    or 1. ``"damped"`` ones are log(1 + weight / least weight), and a row's attributes are then
    scaled to length 0.35. With None there are no attributes. `friends` are further user inputs.
    """
    trained = np.r_[np.ones(data.n_items, dtype=bool), has_rows(data)]
    blocks = [sparse.eye_array(len(trained), format="csr")]
    of_newcomers = [np.zeros(len(trained), dtype=bool)]
    if tags is not None:
        matrix = _joined_tags(data, trained | cold_user_tags)
        if max_tags is not None:
            matrix = matrix[:, np.argsort(-matrix.count_nonzero(axis=0), kind="stable")[:max_tags]]
        sides = (data.item_features, data.n_items), (data.user_features, data.n_users)
        columns = sparse.block_diag([_feature_columns(*side) for side in sides], format="csr")
        values = matrix.sign() if tags == "binary" else unit_rows(matrix.log1p())
        values = sparse.hstack([values, columns], format="csr")
        blocks.append(values if tags == "binary" else _ATTRIBUTE_LENGTH * unit_rows(values))
        of_newcomers += [np.full(matrix.shape[1], cold_user_tags), np.full(columns.shape[1], True)]
    if friends is not None:
        blocks.append(sparse.vstack([sparse.csr_array((data.n_items, data.n_users)), friends]))
        of_newcomers.append(np.full(data.n_users, True))
    rows = sparse.hstack(blocks, format="csr", dtype=np.float32)
    rows.eliminate_zeros()
    seen = np.flatnonzero(trained @ abs(rows))
    rows = rows[:, seen]
    return Inputs(rows[data.n_items :], rows[: data.n_items], np.concatenate(of_newcomers)[seen])


def _feature_columns(blocks: dict[str, Features], n_rows: int) -> sparse.csr_array:
    matrices = [sparse.csr_array(block.matrix) for name, block in blocks.items() if name != TAGS]
    return sparse.hstack([sparse.csr_array((n_rows, 0)), *matrices], format="csr")


def _joined_tags(data: Interactions, used: BoolArray) -> sparse.csr_array:
    """Stack the items' tags on the users', with one column for each name and no unused row."""
    sides = [(data.item_tags, used[: data.n_items]), (data.user_tags, used[data.n_items :])]
    names = [pd.Series(tags.names.values, dtype=object) for tags, _ in sides if tags]
    vocabulary = pd.Index(pd.concat(names).unique() if names else [], object, tupleize_cols=False)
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
