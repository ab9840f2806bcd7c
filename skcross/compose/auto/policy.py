"""What orders the shortlist in each case, as decided on the rehearsals."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.compose.auto.cases import CASES, WARM, Roster, target_alone
from skcross.compose.auto.ranker import Ranker, train_ranker
from skcross.compose.auto.rehearsal import Rehearsal
from skcross.compose.auto.shortlist import BLEND, POPULARITY, Shortlists

RANKER, ALONE = "ranker", "target alone"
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
        cls, rehearsals: list[Rehearsal], rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Self, list[tuple[Any, ...]]]:
        """Train the rankers and choose among all models. Also return the rows of the evidence."""
        rankers, choices, evidence = {}, list(cls().choices), []
        for rehearsal in rehearsals:
            case, lists, trained, ndcg = rehearsal.case, rehearsal.lists, {}, {}
            if len(rehearsal.user) >= _LEAST_LESSONS:
                lessons = {RANKER: rehearsal} | ({ALONE: rehearsal.alone()} if case == WARM else {})
                for name, own in lessons.items():
                    trained[name], logits = train_ranker(own, rng, n_jobs)
                    ndcg[name] = own.ndcg(logits)
            for name in [POPULARITY, *lists.experts]:
                ndcg[name] = rehearsal.ndcg(lists.order_of(name))

            choices[case] = choice = _choose(rehearsal, ndcg)
            if case != WARM:  # the target alone knows nothing of such a user
                ndcg[ALONE] = ndcg[POPULARITY]
            if choice in trained:
                rankers[case] = trained[choice]
            for name, values in ndcg.items():
                lead = rehearsal.lead(ndcg[choice], values)
                evidence.append(
                    (CASES[case], name, values.mean(), *lead, len(values), name == choice)
                )
        return cls(rankers, tuple(choices)), evidence

    def narrow(self, roster: Roster, case: int) -> Roster:
        """Leave out the experts that the choice of popularity, or of the target alone, rejects."""
        if self.choices[case] == POPULARITY:
            return {POPULARITY: 1.0}
        return target_alone(roster) if self.choices[case] == ALONE else roster

    def logits(self, lists: Shortlists, case: int) -> FloatArray:
        """Return a number for each listed item, from the model that serves `case`."""
        if case in self.rankers:
            return self.rankers[case].logits(lists)
        return lists.order_of(self.choices[case])


def _choose(rehearsal: Rehearsal, ndcg: dict[str, FloatArray]) -> str:
    """Keep the ranker if it clearly beats popularity, and no rival clearly beats it."""
    if RANKER not in ndcg:
        return max(BLEND, POPULARITY, key=lambda name: ndcg[name].mean())
    safe_leads = {}
    for name, values in ndcg.items():
        lead, error = rehearsal.lead(values, ndcg[RANKER])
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
