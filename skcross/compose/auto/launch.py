"""Serve a domain that has hardly any rows yet, with a plan that is validated on a proxy domain."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcross._typing import BoolArray
from skcross.compose.auto.holdout import Split
from skcross.compose.auto.stage import BLEND, CASES, COLD, POPULARITY, RANKER, Plan
from skcross.compose.auto.training import Training
from skcross.data import Interactions

NOTHING, NOT_VALIDATED = "nothing to go on", "blend, not validated"

_LEAST_USERS, _MOST_USERS = 50, 3000
_MOST_EARLY_USERS = 25
_LEAST_LIFT = 1.5


def is_launching(data: Interactions, has_attributes: bool) -> BoolArray:
    """Tell which domains have no rows or, given attributes, too few users to learn from."""
    n_members = np.bincount(data.activity.indices, minlength=data.n_domains)
    most = _MOST_EARLY_USERS if has_attributes else 0
    return (n_members <= most) & (most < n_members.max())


def plan_launch(training: Training, plans: list[Plan]) -> tuple[Plan, list[tuple[Any, ...]]]:
    """Return the plan for the users of other domains, and the rows of the evidence.

    The proxy is the domain that shares the most users with the others. It loses all its rows.
    Popularity is then a random order, so without a clear lead over it, side data have said nothing.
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

    proxy = int(n_shared.argmax())
    makers = tuple(
        name for name in plans[COLD].feature_makers if training.components[name].side in sides
    )
    splitter = replace(training.splitter, targets=[proxy], quota=_MOST_USERS)
    on_proxy = replace(
        training, splitter=splitter, source_weights=np.zeros_like(training.source_weights)
    )
    own_plans = [replace(blend, feature_makers=makers)] * len(plans)
    _, chosen, evidence = on_proxy.run(own_plans, [Split("domain", 0, 1)], set(), is_final=False)
    if not (rows := evidence[proxy]):
        return blend, _without_evidence(NOT_VALIDATED)
    # The blend is what is judged, as a ranker can learn which of the proxy's items are popular.
    ndcg = {model: value for _, model, value, *_ in rows if model != RANKER}
    is_useful = ndcg[BLEND] > _LEAST_LIFT * ndcg[POPULARITY]
    model = (
        f"side data, validated on {data.catalogue.domains.values[proxy]}" if is_useful else NOTHING
    )
    case, *_, n_requests, _ = rows[0]
    evidence_rows = [
        (case, model if k == BLEND else k, v, ndcg[BLEND] - v, np.nan, n_requests, k == BLEND)
        for k, v in ndcg.items()
    ]
    return chosen[proxy][COLD] if is_useful else blend, evidence_rows


def _without_evidence(model: str) -> list[tuple[Any, ...]]:
    return [(CASES[COLD], model, np.nan, np.nan, np.nan, 0, True)]
