"""Decide on the examples what serves each case of each domain, and report the evidence."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.examples import Examples
from skcross.compose.auto.ranker import Ranker, train_ranker
from skcross.compose.auto.stage import (
    ALONE,
    BLEND,
    CASES,
    CONTENT,
    POPULARITY,
    RANKER,
    SESSION,
    WARM,
    Plan,
)
from skcross.compose.auto.tail import fit_tail

VALIDATION_COLUMNS = ["case", "model", "ndcg@10", "lead", "lead_error", "n_requests", "chosen"]

_LEAST_LISTS = 50
# The leads that decide, in standard errors. Of many retrievers, one is lucky.
_POPULARITY_MARGIN, _ALONE_MARGIN, _RETRIEVER_MARGIN = 1.0, 0.5, 1.5
_PRIOR_NDCG = 2.0  # added to both sums in `reweigh`, so that a few hits change little
_MOST_CHANGE = 4.0


def unvalidated(plan: Plan, optional: Collection[str] = ()) -> Plan:
    """Return the blend that serves without evidence. It leaves out the `optional` retrievers."""
    weights = {name: weight for name, weight in plan.weights.items() if name not in optional}
    return replace(plan, weights=weights, feature_makers=())


def reweigh(plan: Plan, trial: Examples | None, optional: set[str]) -> Plan:
    """Scale each retriever's weight by how it compares with the blend, where it has a score.

    That keeps a useless one from crowding the candidates. One that is `optional` is then dropped,
    as it is without a trial.
    """
    if trial is None:
        return replace(plan, weights=unvalidated(plan, optional).weights)
    lists, weights = trial.lists, {}
    by_blend = trial.ndcg(lists.order_of(BLEND))[trial.requests["has_hit"]]
    for name, weight in plan.weights.items():
        has_scores = np.isfinite(lists.users[:, lists.user_names[f"{name}: level"]])
        # An optional one gets no credit for items that only the blend ranks.
        is_scored = (lists.pairs[:, lists.pair_names[name]] > 0) | (name not in optional)
        scored = replace(trial, hits=trial.hits * is_scored)
        own = scored.ndcg(lists.order_of(name))[trial.requests["has_hit"]]
        ratio = (own[has_scores].sum() + _PRIOR_NDCG) / (by_blend[has_scores].sum() + _PRIOR_NDCG)
        if name not in optional or (has_scores.any() and ratio > 1 / _MOST_CHANGE):
            weights[name] = weight * float(np.clip(ratio, 1 / _MOST_CHANGE, _MOST_CHANGE))
    return replace(plan, weights=weights)


def select(
    case: int,
    plan: Plan,
    examples: Examples,
    of_target: set[str],
    seed: int,
    n_jobs: int | None,
) -> tuple[dict[int, Plan], dict[int, list[tuple[Any, ...]]]]:
    """Train the rankers of one case, for all targets together, and choose a model for each.

    The components named in `of_target` make up the target alone. Return, by target, the plan and
    the rows of the evidence.
    """
    contenders = {RANKER: examples} if len(examples.hits) >= _LEAST_LISTS else {}
    if contenders and case in (WARM, SESSION) and not of_target.issuperset(plan.components):
        contenders[ALONE] = examples.alone(of_target | {"item", "request", "domain"})
    rankers: dict[str, Ranker] = {}
    orders = {}
    for name, given in contenders.items():
        arrays = given.lists, given.gains(), given.of_lists("user")
        rankers[name], logits = train_ranker(*arrays, [seed, case, len(rankers)], n_jobs)
        orders[name] = given, logits
    for name in [POPULARITY, *plan.weights, BLEND]:
        orders[name] = examples, examples.lists.order_of(name)
    ndcg = {name: given.ndcg(logits) for name, (given, logits) in orders.items()}
    # Where no item has a user, popularity is a random order.
    ndcg[POPULARITY] = np.where(
        np.isnan(by_chance := examples.requests["by_chance"]), ndcg[POPULARITY], by_chance
    )
    reported = ndcg
    if plan.n_seen:
        reported = {
            k: given.ndcg(logits, unseen_only=True) for k, (given, logits) in orders.items()
        }
        # One model serves the lists with repeats and those without.
        ndcg = {name: values + reported[name] for name, values in ndcg.items()}

    tail, requests, plans, evidence = fit_tail(examples.tail, plan), examples.requests, {}, {}
    for domain in np.unique(requests["domain"]).tolist():
        is_asked = (requests["domain"] == domain) & (requests["n_hidden"] > 0)
        if not is_asked.any():
            continue
        choice = _choose({k: v[is_asked] for k, v in ndcg.items()}, requests["user"][is_asked])
        plans[domain] = _narrowed(replace(plan, tail=tail), choice, rankers.get(choice), of_target)
        shown = _reported_requests(requests, is_asked)
        results = {name: values[shown] for name, values in reported.items()}
        # The target alone knows nothing of a user who has no row there.
        results.setdefault(ALONE, results[choice if case in (WARM, SESSION) else POPULARITY])
        evidence[domain] = [
            (
                CASES[case],
                name,
                values.mean(),
                *lead(results[choice], values, requests["user"][shown]),
                len(values),
                name == choice,
            )
            for name, values in results.items()
        ]
    return plans, evidence


def _reported_requests(requests: dict[str, np.ndarray], is_asked: BoolArray) -> BoolArray:
    """Report on unseen items, as `recommend` lists them, and on the future if there is enough."""
    shown = is_asked & (requests["n_unseen"] > 0)
    future = shown & requests["is_future"]
    return future if future.sum() >= _LEAST_LISTS else shown if shown.any() else is_asked


def _narrowed(plan: Plan, choice: str, ranker: Ranker | None, of_target: set[str]) -> Plan:
    """Leave out what the choice of popularity, the target alone or one retriever does not use."""
    if choice == POPULARITY:
        return Plan({POPULARITY: 1.0}, model=POPULARITY)
    if choice == ALONE:
        weights = {name: weight for name, weight in plan.weights.items() if name in of_target}
        makers = tuple(name for name in plan.feature_makers if name in of_target)
        tail = plan.tail and {
            k: v for k, v in plan.tail.items() if k in weights or k not in plan.weights
        }
        plan = replace(plan, weights=weights, feature_makers=makers, tail=tail)
    makers = () if ranker is None else plan.feature_makers
    return replace(plan, model=choice, ranker=ranker, feature_makers=makers)


def _choose(ndcg: dict[str, FloatArray], users: IntArray) -> str:
    """Keep the ranker unless another model clearly beats it, and that only if it beats popularity.

    With too few hits for a ranker, the blend serves if it is ahead of popularity. With attributes
    it is the safer of the two, and serves unless it is clearly behind.
    """

    def safe_lead(first: str, second: str, margin: float) -> float:
        gain, error = lead(ndcg[first], ndcg[second], users)
        return gain - margin * error

    if RANKER not in ndcg:
        margin = -_POPULARITY_MARGIN * (CONTENT in ndcg)
        return BLEND if safe_lead(BLEND, POPULARITY, margin) >= 0 else POPULARITY
    best = max(
        (name for name in ndcg if name != POPULARITY),
        key=lambda k: safe_lead(k, RANKER, _ALONE_MARGIN if k == ALONE else _RETRIEVER_MARGIN),
    )
    for name in best, BLEND:
        if safe_lead(name, POPULARITY, _POPULARITY_MARGIN) > 0:
            return name
    return POPULARITY


def lead(first: FloatArray, second: FloatArray, users: IntArray) -> tuple[float, float]:
    """Return the mean paired difference and its standard error, in which a user counts once."""
    difference = first - second
    by_user = np.bincount(users, difference - difference.mean())
    return difference.mean(), float(np.linalg.norm(by_user)) / len(difference)


def summarize(validation: pd.DataFrame) -> pd.DataFrame:
    """Keep the chosen model of each domain and case, with its leads over its two rivals."""
    table = validation.set_index(["domain", "case"])
    summary = table.loc[table["chosen"].astype(bool), ["model", "n_requests", "ndcg@10"]]
    for rival, column in {POPULARITY: "over_popularity", ALONE: "over_alone"}.items():
        rows = table[table["model"] == rival]
        summary[column], summary[f"{column}_error"] = rows["lead"], rows["lead_error"]
    return summary
