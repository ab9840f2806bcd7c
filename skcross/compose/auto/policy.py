"""What orders the shortlist in each case, as decided on the rehearsals."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.compose.auto.cases import CASES, WARM
from skcross.compose.auto.ranker import Ranker, train_ranker
from skcross.compose.auto.rehearsal import Rehearsal
from skcross.compose.auto.shortlist import BLEND, Shortlists

RANKER, ALONE, POPULARITY = "ranker", "target alone", "popularity"
VALIDATION_COLUMNS = ["case", "model", "ndcg@10", "lead", "lead_error", "n_requests", "chosen"]

_LEAST_LESSONS = 50
# The lead over the ranker that a rival needs, in standard errors. Among many experts one is lucky.
_HANDICAPS, _EXPERT_HANDICAP = {POPULARITY: -1.0, ALONE: 0.5}, 1.5


@dataclass(frozen=True, eq=False)
class Policy:
    """The name of the model that serves each of `CASES` in a domain, and the rankers, by case."""

    rankers: dict[int, Ranker] = field(default_factory=dict)
    choices: tuple[str, ...] = (BLEND,) * len(CASES)

    @classmethod
    def learn(
        cls, rehearsals: dict[int, Rehearsal], rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Self, list[tuple[Any, ...]]]:
        """Train the rankers and choose among all models. Also return the rows of the evidence."""
        rankers, choices, evidence = {}, list(cls().choices), []
        for case, rehearsal in rehearsals.items():
            lists, trained, logits = rehearsal.lists, {}, {}
            if len(rehearsal.user) >= _LEAST_LESSONS:
                prefixes = {RANKER: "", ALONE: "target"} if case == WARM else {RANKER: ""}
                for name, prefix in prefixes.items():
                    trained[name], logits[name] = train_ranker(
                        lists, rehearsal.gains(), rehearsal.user, prefix, rng, n_jobs
                    )
            experts = [
                name for name in lists.pair_features if f"{name} level" in lists.user_features
            ]
            logits |= {name: _single(name, lists) for name in [POPULARITY, *experts]}
            ndcg = {name: rehearsal.ndcg(values) for name, values in logits.items()}
            if case != WARM:  # the target alone knows nothing of such a user
                ndcg[ALONE] = ndcg[POPULARITY]

            choices[case] = choice = _choose(ndcg)
            if choice in trained:
                rankers[case] = trained[choice]
            for name, values in ndcg.items():
                lead = _lead(ndcg[choice], values)
                evidence.append(
                    (CASES[case], name, values.mean(), *lead, len(values), name == choice)
                )
        return cls(rankers, tuple(choices)), evidence

    def logits(self, lists: Shortlists, case: int) -> FloatArray:
        """Return a number for each listed item, from the model that serves `case`."""
        if case in self.rankers:
            return self.rankers[case].logits(lists)
        return _single(self.choices[case], lists)


def _single(name: str, lists: Shortlists) -> FloatArray:
    """Order by one expert, and its ties by the blend."""
    features = lists.pair_features
    return features["target popularity" if name == POPULARITY else name] + 1e-5 * features[BLEND]


def _lead(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return the mean paired difference and its standard error."""
    difference = first - second
    return difference.mean(), difference.std() / np.sqrt(len(difference))


def _choose(ndcg: dict[str, FloatArray]) -> str:
    """Keep the ranker if it clearly beats popularity, and no rival clearly beats it."""
    if RANKER not in ndcg:
        return max(BLEND, POPULARITY, key=lambda name: ndcg[name].mean())
    safe_leads = {}
    for name, values in ndcg.items():
        lead, error = _lead(values, ndcg[RANKER])
        safe_leads[name] = lead - error * _HANDICAPS.get(name, _EXPERT_HANDICAP)
    return max(safe_leads, key=safe_leads.__getitem__)


def summarize(validation: pd.DataFrame) -> pd.DataFrame:
    """Keep the chosen model of each domain and case, with its leads over its two rivals."""
    table = validation.set_index(["domain", "case"])
    summary = table.loc[table["chosen"].astype(bool), ["model", "n_requests", "ndcg@10"]]
    for rival, column in {POPULARITY: "over_popularity", ALONE: "over_alone"}.items():
        rows = table[table["model"] == rival]
        summary[column], summary[f"{column}_error"] = rows["lead"], rows["lead_error"]
    return summary
