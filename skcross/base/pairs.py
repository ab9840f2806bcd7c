"""Score the (user, item, domain) rows of a table, and place them in their users' rankings."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, FloatArray
from skcross.base.request import Audience
from skcross.base.routes import Routes
from skcross.data import Ids
from skcross.data.tables import rows_by_domain

if TYPE_CHECKING:
    from skcross.base.recommender import Recommender


def predict(model: "Recommender", table: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
    """Return each row's score, and whether it came from the fallback."""
    data = model.data_
    users = data.encode_users(table["user"])
    items = data.catalogue.encode(table, model._target())[0]
    scores, unknown = np.empty(len(table)), users < 0
    for name, rows in rows_by_domain(table, model._target()):
        domain = data.catalogue.find_domain(name)
        known, new = rows[items[rows] >= 0], rows[items[rows] < 0]
        routes = Routes(model, domain, users[known])
        for served, scorer, codes in routes:
            own = known[served]
            scores[own] = scorer.pairs(codes, items[own] - data.span(domain).start)
        scores[new] = model._score_unknown_item(users[new], domain)
        scores[rows] = model._to_scale(scores[rows], domain)
        unknown[known] = routes.unknown
    return scores, unknown


def count_rivals(model: "Recommender", table: pd.DataFrame) -> FloatArray:
    """Count the other unseen items above, level with and below each of some distinct rows."""
    data = model.data_
    items = data.catalogue.encode(table, model._target())[0]
    counts = np.full((len(table), 3), np.nan)
    for name, rows in rows_by_domain(table, model._target()):
        domain, rows = data.catalogue.find_domain(name), rows[items[rows] >= 0]
        users, owner = Ids.factorize("user", table["user"].iloc[rows])
        audience, span = Audience.of(users.values, data), data.span(domain)
        seen = data.seen[audience.seen_rows][:, span]
        # An entry holds its row of the table, counted from 1.
        wanted = sparse.csr_array((rows + 1, (owner, items[rows] - span.start)), shape=seen.shape)
        for served, scorer, codes in Routes(model, domain, audience.codes):
            own = wanted[served]
            counts[own.data - 1] = scorer.count_rivals(codes, own, seen[served])
    return counts
