"""Reweigh a roster by a brief first rehearsal, so that no useless expert crowds the shortlist."""

import numpy as np

from skcross.compose.auto.cases import Roster
from skcross.compose.auto.rehearsal import Rehearsal
from skcross.compose.auto.shortlist import BLEND

_DOUBT = 2.0  # NDCG that is added to both sums: a few hits change little
_MOST_CHANGE = 4.0


def audition(roster: Roster, trial: Rehearsal) -> Roster:
    """Scale each weight by how the expert compares with the blend, where it has an opinion."""
    lists, reweighed = trial.lists, dict(roster)
    by_blend = trial.ndcg(lists.order_of(BLEND))
    for name in roster.keys() & lists.experts:
        asked = np.flatnonzero(np.isfinite(lists.user_features[f"{name} level"]))
        own = trial.ndcg(lists.order_of(name))
        ratio = (own[asked].sum() + _DOUBT) / (by_blend[asked].sum() + _DOUBT)
        reweighed[name] *= float(np.clip(ratio, 1 / _MOST_CHANGE, _MOST_CHANGE))
    return reweighed
