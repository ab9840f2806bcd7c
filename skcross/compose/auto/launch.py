"""Serve a domain that has hardly any rows yet, by rehearsing its launch on one that has."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcross.compose.auto.holdout import Split, Splitter
from skcross.compose.auto.stage import BLEND, CASES, COLD, POPULARITY, Plan
from skcross.compose.auto.training import Training

NOTHING, NOT_VALIDATED = "nothing to go on", "blend, not validated"

_LEAST_USERS, _MOST_USERS = 50, 3000
_MOST_EARLY_USERS = 25
_LEAST_LIFT = 1.5


def launching_domains(splitter: Splitter) -> list[int]:
    """Return the targets that have no rows or, given attributes, too few users to learn from."""
    data = splitter.data
    n_members = np.bincount(data.activity.indices, minlength=data.n_domains)
    most = _MOST_EARLY_USERS if splitter.has_attributes else 0
    return [domain for domain in splitter.targets if n_members[domain] <= most < n_members.max()]


def rehearse_launch(training: Training, plans: list[Plan]) -> tuple[Plan, list[tuple[Any, ...]]]:
    """Return the plan for the users of other domains, and the rows of the evidence.

    The domain that shares the most users with the others loses all its rows. Popularity is then a
    random order, so without a clear lead over it, side data have said nothing.
    """
    data, sides = training.splitter.data, ("side data", "attributes")
    weights = {k: v for k, v in plans[COLD].weights.items() if training.components[k].side in sides}
    if not weights:
        return Plan({POPULARITY: 1.0}, model=POPULARITY), _without_evidence(NOTHING)
    blend = replace(plans[COLD], weights=weights, feature_makers=())
    is_active = data.activity.astype(bool)
    n_shared = (is_active.sum(axis=1) > 1).astype(int) @ is_active
    if n_shared.max(initial=0) < _LEAST_USERS:
        return blend, _without_evidence(NOT_VALIDATED)

    stand_in = int(n_shared.argmax())
    makers = tuple(
        name for name in plans[COLD].feature_makers if training.components[name].side in sides
    )
    splitter = replace(training.splitter, targets=[stand_in], quota=_MOST_USERS)
    rehearsal = replace(
        training, splitter=splitter, source_weights=np.zeros_like(training.source_weights)
    )
    own_plans = [replace(blend, feature_makers=makers)] * len(plans)
    _, chosen, evidence = rehearsal.run(own_plans, [Split("domain", 0, 1)], set(), is_final=False)
    rows = evidence[stand_in]
    # The blend is judged, as a ranker can learn which of the stand-in's items are popular.
    ndcg = {model: value for _, model, value, *_ in rows}
    if rows and ndcg[BLEND] > _LEAST_LIFT * ndcg[POPULARITY]:
        return chosen[stand_in][COLD], rows
    nothing = [(case, NOTHING, *rest) for case, _, *rest in rows if rest[-1]]
    return blend, nothing + [(*row[:-1], False) for row in rows]


def _without_evidence(model: str) -> list[tuple[Any, ...]]:
    return [(CASES[COLD], model, np.nan, np.nan, np.nan, 0, True)]
