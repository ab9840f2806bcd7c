"""Measure what each domain adds to each other one."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import stats
from sklearn.base import clone

from skcross._typing import BoolArray, IntArray, Table
from skcross.data import as_table, encode
from skcross.metrics.names import VARIETY, parse_metrics
from skcross.model_selection import WarmSplit, compare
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
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> TransferMatrix:
    """Tell whether each domain helps each other one, by how much, and how surely.

    For each target, :func:`~skcross.model_selection.compare` fits the estimator on the target's
    rows alone and then with each source's, and judges all on the same held-out rows. That is
    ``n_splits * n_domains²`` fits.

    Parameters
    ----------
    X : table
        The interactions, in at least two domains.
    estimator : estimator, optional
        A model, pipeline or search; by default `CMF`. Its `target`, if any, is set to each in turn.
    cv : splitter, optional
        A skcross splitter, whose `target` is set likewise. By default `WarmSplit`, thrice; a
        `ColdUserSplit` asks about users who are new to the target.
    sources, targets : domain or list of domains, optional
        The rows and the columns to measure; by default all.
    metric : str, default="ndcg@10"
        A measure of the accuracy of a ranking.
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
    cv = copy.copy(WarmSplit(n_splits=3, random_state=random_state) if cv is None else cv)
    if not hasattr(cv, "target"):
        raise ValueError("cv must be a splitter that has a target, such as WarmSplit().")

    table = as_table(X)
    data = encode(table)
    names, domain = data.catalogue.domains.values.tolist(), data.catalogue.encode(table)[1]
    from_, into = (
        [data.catalogue.find_domain(name) for name in _listed(given, names)]
        for given in (sources, targets)
    )
    pairs = {target: [source for source in from_ if source != target] for target in into}
    if not (n_pairs := sum(map(len, pairs.values()))):
        raise ValueError(f"A transfer matrix needs two different domains; X has {names}.")

    shared, cells = data.activity.sign().T @ data.activity.sign(), {}
    for target in filter(pairs.get, pairs):
        cv.target = names[target]
        trial = _Trial(_aimed(estimator, cv.target), table, parsed.name, n_jobs)
        splits, alone = None, None
        for source in pairs[target]:
            cell = {"shared_users": shared[source, target], "error": None}
            try:
                splits = splits or list(cv.split(table))
                alone = trial.run(splits, domain == target) if alone is None else alone
                together = trial.run(splits, np.isin(domain, [source, target]))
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
class _Trial:
    estimator: Any
    table: pd.DataFrame
    metric: str
    n_jobs: int | None

    def run(self, splits: list[tuple[IntArray, IntArray]], allowed: BoolArray) -> pd.Series:
        """Return the metric by user, once per split, after learning from the `allowed` rows."""
        report = compare(
            {"model": self.estimator},
            self.table,
            cv=[(train[allowed[train]], test) for train, test in splits],
            metrics=self.metric,
            n_jobs=self.n_jobs,
        )
        if "model" in report.errors:
            raise ValueError(report.errors["model"])
        own = report.per_user[report.per_user["model"] == "model"]
        return own[self.metric].set_axis(pd.factorize(own["user"])[0])


def _listed(given: Any, default: list[Hashable]) -> Iterable[Hashable]:
    if given is None:
        return default
    return given if is_list_like(given) else [given]


def _aimed(estimator: Any, target: Hashable) -> Any:
    paths = [path for path in estimator.get_params() if path.rpartition("__")[2] == "target"]
    return clone(estimator).set_params(**dict.fromkeys(paths, target))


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
