"""The named experts of an `AutoCross` of formats 1 and 2, as retrievers and feature makers.

Every parameter is spelled out, because the defaults of those classes may change.
"""

from dataclasses import replace
from typing import Any

from skcross.compose.auto.features.activity import Activity, Friendships
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.matches import ExactMatches
from skcross.compose.auto.query import History
from skcross.compose.auto.retrievers import neighbours
from skcross.compose.auto.retrievers.estimators import FittedOnTags, MatchTags, SameForAll
from skcross.compose.auto.retrievers.item_tables import CoOccurrence, ItemNeighbours
from skcross.compose.auto.retrievers.low_rank import Embedding, LowPass
from skcross.compose.auto.retrievers.popular import MostPopular, PopularAmongPeers
from skcross.compose.auto.retrievers.side_data import FollowPath, Ties
from skcross.compose.auto.stage import Plan
from skcross.compose.auto.target import Fold
from skcross.persistence.conversions import State

_SPACES = {
    "all": Embedding("all", "all", 0.5, 64, 5, nearly_all=0.8),
    "voters": Embedding("members", "all", 0.5, 64, 5, nearly_all=0.8),
    "target": Embedding("members", "target", 0.25, 64, 2),
    "shared": Embedding("shared", "all", 0.25, 64, 2),
}
_RANKS = 4, 8, 16, 32, 64

#: From the end of a feature's old name to the new one.
_MEASURES = {f"cosine {rank}": f"rank {rank}" for rank in _RANKS} | {
    "likeness to its users": "with its users",
    "coherence of its users": "among its users",
    "closest voter": "closest user",
}
#: The features whose old names did not say what made them.
_FACTS = {
    "target popularity": "item: popularity",
    "target rarity": "item: rarity",
    "target share": "target activity: share of its users' rows",
    "sources popularity": "sources activity: number of its users",
} | {
    f"{old}{ending}": f"{new}{ending}"
    for old, new in {
        "target length": "target activity: length",
        "target is empty": "target activity: is empty",
        "target taste": "target activity: popularity",
        "sources length": "sources activity: length",
        "sources is empty": "sources activity: is empty",
        "sources taste": "sources activity: popularity",
        "number of friends": "friendships: number",
        "voting friends": "friendships: number in the target",
        "friends' reach": "friendships: their friends",
    }.items()
    for ending in ("", " of its users")
}


def convert_experts(state: State) -> None:
    """Turn rosters and policies into plans. Their components are fitted at the first request."""
    data, clues, policies = state["data_"], state.pop("clues_"), state.pop("policies_")
    components = _components(
        clues, ["target", "sources", "joined"] if data.n_domains > 1 else ["target"]
    )
    matchers, plans = state.pop("matchers_"), []
    for domain, rosters in enumerate(state.pop("rosters_")):
        # Each domain had its own models of tags.
        own: dict[str, Any] = {
            name: MatchTags(FittedOnTags(model)) for name, model in matchers.get(domain, {}).items()
        }
        if own:
            own["most tagged"] = SameForAll(next(iter(own.values())).model, "side data")
        names = {name: name for name in components} | {name: f"{name} {domain}" for name in own}
        components |= {names[name]: retriever for name, retriever in own.items()}
        policy = policies.get(domain)
        plans.append([_plan(roster, policy, case, names) for case, roster in enumerate(rosters)])
    del state["user_codes_"]
    reviews = data.matrix[:0] if "reviews" in clues else None  # it only shows that there were some
    state.update(components_=components, plans_=plans, stages_={}, reviews_=reviews)
    state.update(unit_=Fold(data).unit, blends_=None)


def _components(clues: dict[str, Any], sides: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {name: FollowPath(path, None) for name, path in clues.items()}
    for name in sides:
        side = "all" if name == "joined" else name
        users = neighbours.UserSimilarity(side, 0.4 if name == "joined" else 1.0, 0.25)
        damping = 0.5 if name == "sources" else 0.25
        table = CoOccurrence(side, 30, 2.0, 0.0, 0.5, longest_history=100, terms_per_row=None)
        found |= {
            f"{name} cosine": neighbours.UserNeighbours(users, 1, 0.0),
            f"{name} neighbours": neighbours.UserNeighbours(users, 3, 0.0),
            f"{name} walk": neighbours.UserNeighbours(users, 1, 0.25),
            f"{name} early ridge": neighbours.UserRidge(users, 2, 4.0, damping),
            f"{name} ridge": neighbours.UserRidge(users, 4, 4.0, damping),
            f"{name} items": ItemNeighbours(table, History(side, max_rows=None)),
            f"{name} activity": Activity(side),
            name: ExactMatches(users, 2.0, 5.0),
        }
    for name, space in _SPACES.items():
        found[f"{name} tastes"] = Cosines(space, 5)
        for clue, path in clues.items():
            found[f"{clue} in {name} tastes"] = Cosines(space, 5, path=path)
    for prefix, space in {"": _SPACES["all"], "voters' ": _SPACES["voters"]}.items():
        found[f"{prefix}broad tastes"] = LowPass(space, 16)
        found[f"{prefix}narrow tastes"] = LowPass(space, 64)
    return found | {
        "friendships": Friendships(Ties()),
        "long walk": neighbours.LongWalk(0.4),
        "peers": PopularAmongPeers(12),
        "popularity": MostPopular(),
    }


def _plan(roster: dict[str, float], policy: Any, case: int, names: dict[str, str]) -> Plan:
    def renamed(feature: str) -> str:
        if (retriever := feature.removesuffix(" level")) in (*roster, "blend"):
            return names.get(retriever, retriever) + ": level" * (retriever != feature)
        maker, _, measure = feature.partition(": ")
        return _FACTS.get(feature) or f"{maker}: {_MEASURES.get(measure, measure)}"

    weights = {names[name]: weight for name, weight in roster.items() if name in names}
    plan = Plan(weights, (), "blend", None, None, n_unseen=128, n_new=0, n_seen=0, n_popular=10)
    if policy is None:
        return plan
    plan = replace(plan, model=names.get(policy.choices[case], policy.choices[case]))
    if (ranker := policy.rankers.get(case)) is None:
        return plan
    pairs, users = (
        {renamed(k): v for k, v in s.items()} for s in (ranker.pair_scales, ranker.user_scales)
    )
    makers = dict.fromkeys(feature.partition(": ")[0] for feature in (*pairs, *users))
    return replace(
        plan,
        ranker=replace(ranker, pair_scales=pairs, user_scales=users),
        feature_makers=tuple(name for name in makers if name in names and name not in weights),
    )
