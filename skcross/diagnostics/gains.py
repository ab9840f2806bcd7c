"""Measure what each domain adds to each other one."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import stats
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from skcross._typing import BoolArray, Table
from skcross.data import as_table, encode
from skcross.data.dislikes import RatingThreshold, rating_thresholds
from skcross.metrics.names import VARIETY, Metric, parse_metrics
from skcross.model_selection.folds import Fold, Protocol
from skcross.model_selection.splitters import TemporalSplit, WarmSplit, has_times
from skcross.model_selection.trial import Trial
from skcross.nesting import set_everywhere
from skcross.parameters import ProperFraction, Seed, check_value
from skcross.transfer.cmf import CMF

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = ["alone", "together", "gain", "gain_low", "gain_high"]


@dataclass(frozen=True, repr=False)
class TransferMatrix:
    """What :func:`transfer_matrix` found. Print it or plot it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per source and target: the metric when the model learns from the target ``alone`` and
        from both ``together``; the paired ``gain``, from ``gain_low`` to ``gain_high``; the
        ``verdict`` (helps, hurts, unclear or failed); the number of ``shared_users``; and the
        ``error`` of a pair that could not be measured.
    metric : str
        The metric's name.
    confidence : float
        The chance that all the intervals hold at once.
    """

    table: pd.DataFrame
    metric: str
    confidence: float

    @property
    def matrix(self) -> pd.DataFrame:
        """The gains, as sources by targets."""
        return self.table["gain"].unstack()

    def plot(self) -> "Figure":
        """Draw the matrix of relative gains, and each gain with its interval."""
        from skcross.diagnostics.drawing import draw_gains

        return draw_gains(self.table, self.metric)

    def __repr__(self) -> str:
        shown = self.table.drop(columns="error").reset_index()
        sections = [
            f"{self.metric} in each target, with {self.confidence:.0%} intervals over users, "
            "corrected for the number of pairs.",
            shown.to_markdown(tablefmt="simple", index=False, floatfmt=".4f", intfmt=","),
            *(f"{pair} failed: {error}" for pair, error in self.table["error"].dropna().items()),
        ]
        return "\n\n".join(sections)


def transfer_matrix(
    X: Table,
    estimator: Any = None,
    *,
    cv: Any = None,
    sources: Iterable[Hashable] | None = None,
    targets: Iterable[Hashable] | None = None,
    metric: str = "ndcg@10",
    min_rating: RatingThreshold = "auto",
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> TransferMatrix:
    """Tell whether each domain helps each other one, by how much, and how surely.

    For each target, the estimator is fitted on the target's rows alone and then with each source's,
    and all are judged on the same held-out rows, without those that have a twin in training. That
    is ``n_splits * n_domains²`` fits.

    Parameters
    ----------
    X : table
        The interactions, in at least two domains.
    estimator : estimator, optional
        A model, pipeline or search; by default `CMF`. Its `target`, if any, is set to each in turn.
    cv : splitter, optional
        A skcross splitter, whose `target` is set likewise. By default a `TemporalSplit` if `X` has
        times, else three of `WarmSplit`. A `ColdUserSplit` asks about users new to the target.
    sources, targets : domain or list of domains, optional
        The rows and the columns to measure; by default all.
    metric : str, default="ndcg@10"
        A measure of the accuracy of a ranking.
    min_rating : "auto", float or None, default="auto"
        The lowest rating of a hit, as in :func:`~skcross.model_selection.compare`.
    confidence : float, default=0.95
        The chance that all the intervals hold at once.
    n_jobs : int, optional
        How many fits to run at once.
    random_state : int, RandomState or None, default=0
        Fixes the default estimator and splits.

    Returns
    -------
    TransferMatrix

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> from skcross.model_selection import ColdUserSplit
    >>> X = make_cross_domain(random_state=0).interactions
    >>> cv = ColdUserSplit(n_splits=1, random_state=0)
    >>> transfer_matrix(X, cv=cv, targets=["music"]).table["verdict"].to_dict()
    {('book', 'music'): 'helps'}
    """
    check_value("confidence", confidence, ProperFraction)
    parsed = parse_metrics([metric])[0]
    if parsed.is_error or parsed.kind in VARIETY:
        raise ValueError(
            f"metric must measure a ranking's accuracy, as ndcg@10 does, not {metric}."
        )
    estimator = CMF(random_state=random_state) if estimator is None else estimator
    table = as_table(X)
    if cv is None:
        warm = WarmSplit(n_splits=3, random_state=random_state)
        cv = TemporalSplit() if has_times(table) else warm
    cv = copy.copy(cv)
    if not hasattr(cv, "target"):
        raise ValueError("cv must be a splitter that has a target, such as WarmSplit().")

    data = encode(table)
    names, domain = data.catalogue.domains.values.tolist(), data.catalogue.encode(table)[1]
    from_, into = (
        [data.catalogue.find_domain(name) for name in _listed(given, names)]
        for given in (sources, targets)
    )
    pairs = {target: [source for source in from_ if source != target] for target in into}
    if not (n_pairs := sum(map(len, pairs.values()))):
        raise ValueError(f"A transfer matrix needs two different domains; X has {names}.")

    protocol = Protocol(table, rating_thresholds(table, min_rating), exclude_seen=True)
    shared, cells = data.activity.sign().T @ data.activity.sign(), {}
    for target in filter(pairs.get, pairs):
        cv.target = names[target]
        trials = _Trials(
            set_everywhere(clone(estimator), "target", cv.target), table, parsed, n_jobs
        )
        folds, alone = None, None
        for source in pairs[target]:
            cell = {"shared_users": shared[source, target], "error": None}
            try:
                folds = folds or protocol.folds(cv.split(table))
                alone = trials.run(folds, domain == target) if alone is None else alone
                together = trials.run(folds, np.isin(domain, [source, target]))
                cell |= _gain(alone, together, (1 - confidence) / n_pairs)
            except ValueError as error:
                cell |= {"verdict": "failed", "error": str(error)}
            cells[names[source], names[target]] = cell

    columns = [*_MEASURES, "verdict", "shared_users", "error"]
    index = pd.MultiIndex.from_tuples(cells, names=["source", "target"])
    result = pd.DataFrame(cells.values(), index, columns)
    if result["error"].notna().all():
        raise ValueError(f"No pair of domains could be measured. {result['error'].iloc[0]}")
    return TransferMatrix(result, parsed.name, confidence)


@dataclass(frozen=True)
class _Trials:
    estimator: Any
    table: pd.DataFrame
    metric: Metric
    n_jobs: int | None

    def run(self, folds: list[Fold], allowed: BoolArray) -> pd.Series:
        """Return the metric by user, once per fold, after learning from the `allowed` rows."""
        trials = []
        for fold in folds:
            views = {"all": fold.views.get("without_twins", fold.views["all"])}
            if not len(views["all"].relevant):
                raise ValueError("Every held-out row is a dislike, a repeat or has a twin.")
            fold = replace(fold, train=fold.train[allowed[fold.train]], views=views)
            trials.append(Trial(self.table, fold, [self.metric]))
        outcomes = Parallel(self.n_jobs)(delayed(trial.run)(self.estimator) for trial in trials)
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            raise ValueError(errors[0])
        values = pd.concat(outcome.tallies["all"].per_user([self.metric]) for outcome in outcomes)
        return values[self.metric.name].set_axis(pd.factorize(values.index)[0])


def _listed(given: Any, default: list[Hashable]) -> Iterable[Hashable]:
    if given is None:
        return default
    return given if is_list_like(given) else [given]


def _gain(alone: pd.Series, together: pd.Series, risk: float) -> dict[str, Any]:
    """Return the mean difference with a t interval, in which a user's splits count as one draw."""
    difference = together - alone.to_numpy()
    gain = difference.mean()
    deviations = (difference - gain).groupby(level=0).sum()
    error = deviations.sem() * len(deviations) / difference.count()
    margin = stats.t.isf(risk / 2, len(deviations) - 1) * error
    measures = [alone.mean(), together.mean(), gain, gain - margin, gain + margin]
    verdict = "helps" if gain > margin else "hurts" if gain < -margin else "unclear"
    return dict(zip(_MEASURES, measures, strict=True)) | {"verdict": verdict}
