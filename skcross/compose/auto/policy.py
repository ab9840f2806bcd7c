"""What orders the shortlist in each case, as decided on the rehearsals."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.ranker import Ranker, train_ranker
from skcross.compose.auto.rehearsal import CASES, Rehearsal
from skcross.compose.auto.shortlist import Shortlists

RANKER, ALONE, POPULARITY, BLEND = "ranker", "target alone", "popularity", "blend"
VALIDATION_COLUMNS = ["case", "model", "ndcg@10", "lead", "lead_error", "n_requests", "chosen"]

_LEAST_LESSONS = 50


@dataclass(frozen=True, eq=False)
class Policy:
    """The rankers of one domain, and the name of the model that serves each of `CASES`."""

    rankers: dict[str, Ranker] = field(default_factory=dict)
    choices: tuple[str, ...] = (BLEND,) * len(CASES)

    @classmethod
    def learn(
        cls, rehearsal: Rehearsal, rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Self, list[tuple[Any, ...]]]:
        """Train the rankers and choose among all models. Also return the rows of the evidence."""
        lists, gains = rehearsal.lists, rehearsal.gains()
        is_lesson = rehearsal.hits.any(axis=1)
        rankers, logits = {}, {}
        if is_lesson.sum() >= _LEAST_LESSONS:
            for name, prefix in {RANKER: "", ALONE: "target "}.items():
                rankers[name], logits[name] = train_ranker(
                    lists, gains, rehearsal.user, prefix, rng, n_jobs
                )
        experts = [name for name in lists.pair_features if f"{name} level" in lists.user_features]
        logits |= {name: _single(name, lists) for name in [POPULARITY, *experts]}
        results = {name: rehearsal.ndcg(values) for name, values in logits.items()}

        choices, evidence = list(cls().choices), []
        for case in np.unique(rehearsal.case):
            asked = rehearsal.case == case
            ndcg = {name: values[asked] for name, values in results.items()}
            if (is_lesson & asked).sum() >= _LEAST_LESSONS:
                choices[case] = _choose(ndcg)
            elif ndcg[POPULARITY].mean() > ndcg[BLEND].mean():
                choices[case] = POPULARITY
            for name, values in ndcg.items():
                lead = _lead(ndcg[choices[case]], values)
                is_chosen = name == choices[case]
                evidence.append((CASES[case], name, values.mean(), *lead, len(values), is_chosen))
        used = {name: ranker for name, ranker in rankers.items() if name in choices}
        return cls(used, tuple(choices)), evidence

    def logits(self, lists: Shortlists, case: IntArray) -> FloatArray:
        """Return a number for each listed item, from the model of its user's case."""
        logits, choice = np.empty(lists.items.shape), np.array(self.choices)[case]
        for name in np.unique(choice):
            values = (
                self.rankers[name].logits(lists) if name in self.rankers else _single(name, lists)
            )
            logits[choice == name] = values[choice == name]
        return logits


def _single(name: str, lists: Shortlists) -> FloatArray:
    """Order by one expert, and its ties by the blend."""
    features = lists.pair_features
    return features["target popularity" if name == POPULARITY else name] + 1e-5 * features[BLEND]


def _lead(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return the mean paired difference and its standard error."""
    difference = first - second
    return difference.mean(), difference.std() / np.sqrt(len(difference))


def _choose(ndcg: dict[str, FloatArray]) -> str:
    """Keep the ranker unless a rival leads it by more than luck would give one of so many.

    Popularity and the target alone are owed a guarantee, so they need a smaller lead.
    """
    safe_leads = {}
    for name, values in ndcg.items():
        lead, error = _lead(values, ndcg[RANKER])
        safe_leads[name] = lead - error * (0.5 if name in (POPULARITY, ALONE) else 1.5)
    return max(safe_leads, key=safe_leads.__getitem__)


def summarize(validation: pd.DataFrame) -> pd.DataFrame:
    """Keep the chosen model of each domain and case, with its leads over its two rivals."""
    table = validation.set_index(["domain", "case"])
    summary = table.loc[table["chosen"].astype(bool), ["model", "n_requests", "ndcg@10"]]
    for rival, column in {POPULARITY: "over_popularity", ALONE: "over_alone"}.items():
        rows = table[table["model"] == rival]
        summary[column], summary[f"{column}_error"] = rows["lead"], rows["lead_error"]
    return summary
