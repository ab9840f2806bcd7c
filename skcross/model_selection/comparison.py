"""Fit and measure several estimators on the same splits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skcross._typing import IntArray, Table
from skcross.collaborative.popularity import Popularity
from skcross.data import as_table, encode
from skcross.data.tables import read_ratings, read_weights, with_ratings
from skcross.metrics.names import Metric, parse_metrics
from skcross.metrics.scorer import check_sampling, measure
from skcross.metrics.tally import Tally
from skcross.model_selection.report import Report
from skcross.model_selection.splitters import WarmSplit
from skcross.nesting import innermost
from skcross.parameters import ProperFraction, Seed, check_value, draw_seed
from skcross.rating.bias import Bias

_HISTORY_EDGES = (1, 6, 21, 101)
_HISTORY_SIZES = ("1-5", "6-20", "21-100", "101+")
_HISTORY_LABELS = ("none", *(f"{size} elsewhere" for size in _HISTORY_SIZES), *_HISTORY_SIZES)


def compare(
    estimators: Mapping[str, Any] | Sequence[Any],
    X: Table,
    y: Any = None,
    *,
    cv: Any = None,
    metrics: str | Iterable[str] | None = None,
    n_negatives: int | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: bool | None = None,
) -> Report:
    """Compare estimators on the same splits, with intervals and paired differences.

    `Popularity` joins every comparison of rankings, and `Bias` every comparison of ratings. An
    estimator that fails is reported with its cause; the others' results are kept.

    Parameters
    ----------
    estimators : dict or list
        Models, pipelines or search objects, by name. A search is tuned inside each training set.
    X : table
        The interactions.
    y : array-like, optional
        The ratings, in place of the ``rating`` column.
    cv : splitter, int or iterable of (train, test), optional
        By default one `WarmSplit` of all domains; a number gives that many.
    metrics : str or list of str, optional
        Names as in :func:`~skcross.metrics.evaluate`, or ``auc``; the first orders the table. By
        default RMSE and MAE if all models predict ratings, else NDCG@10 and recall@10.
    n_negatives : int, optional
        Rank each held-out row among only this many sampled items, to match a paper.
    confidence : float, default=0.95
        The level of the intervals.
    n_jobs : int, optional
        How many fits to run at once, in separate processes. Their times then affect each other.
    random_state : int, RandomState or None, default=0
        Fixes the bootstrap, the sampled negatives and the default splits.
    verbose : bool, optional
        Whether to show a progress bar; by default only in a terminal or a notebook.

    Returns
    -------
    Report
        Print it, or use its ``table``, ``by_history``, ``plot()`` and ``to_html(path)``.

    Examples
    --------
    >>> from skcross import ALS
    >>> from skcross.datasets import make_cross_domain
    >>> from skcross.model_selection import ColdUserSplit
    >>> X = make_cross_domain(random_state=0).interactions
    >>> cv = ColdUserSplit("music", n_splits=2, random_state=0)
    >>> compare({"als": ALS(random_state=0)}, X, cv=cv).table.index.tolist()
    ['als', 'popularity']
    """
    table, named = with_ratings(as_table(X), y), _name(estimators)
    if metrics is None:
        is_rating = bool(named) and all(map(_predicts_ratings, named.values()))
        metrics = ["rmse", "mae"] if is_rating else ["ndcg@10", "recall@10"]
    parsed = parse_metrics(metrics)
    check_sampling(parsed, n_negatives)
    check_value("confidence", confidence, ProperFraction)
    read_weights(table)
    if any(metric.is_error for metric in parsed):
        read_ratings(table)
    named = _with_baselines(named, parsed)

    seed = draw_seed(random_state)
    if cv is None or isinstance(cv, Integral):
        cv = WarmSplit(n_splits=1 if cv is None else int(cv), random_state=seed)
    splits = list(check_cv(cv).split(table))
    if not splits or not all(len(test) for _, test in splits):
        raise ValueError("cv leaves no test user: every split needs held-out rows.")

    jobs = [(name, number) for name in named for number in range(len(splits))]
    running = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_run)(named[name], table, splits[number], parsed, n_negatives, seed + number)
        for name, number in jobs
    )
    runs: dict[str, list[_Run]] = {name: [] for name in named}
    disable = None if verbose is None else not verbose
    with tqdm(total=len(jobs), unit="fit", leave=False, disable=disable) as progress:
        for name, _ in jobs:
            progress.set_description(str(name))
            runs[name].append(next(running))
            progress.update()
    return _report(runs, table, splits, parsed, confidence, seed, n_negatives)


@dataclass(frozen=True)
class _Run:
    """One estimator on one split: its tally and times, or why it failed."""

    tally: Tally | None = None
    fit_seconds: float = np.nan
    serve_seconds: float = np.nan
    error: str | None = None


def _run(
    estimator: Any,
    table: pd.DataFrame,
    split: tuple[IntArray, IntArray],
    metrics: Sequence[Metric],
    n_negatives: int | None,
    seed: int,
) -> _Run:
    train, test = table.iloc[split[0]], table.iloc[split[1]]
    try:
        is_rating = _predicts_ratings(estimator)
        metrics = [metric for metric in metrics if is_rating or not metric.is_error]
        if not metrics:
            raise ValueError("It ranks items and predicts no ratings; ask for a ranking metric.")
        start = perf_counter()
        model = clone(estimator).fit(train, train.get("rating") if is_rating else None)
        fit_seconds = perf_counter() - start
        # The first call of a process loads compiled code, which is no model's fault.
        measure(model, test[read_weights(test) > 0].iloc[:1], metrics, n_negatives, seed)
        start = perf_counter()
        tally = measure(model, test, metrics, n_negatives, seed)
        return _Run(tally, fit_seconds, perf_counter() - start)
    except Exception as error:
        return _Run(error=f"{type(error).__name__}: {str(error).strip()}")


def _report(
    runs: dict[str, list[_Run]],
    table: pd.DataFrame,
    splits: list[tuple[IntArray, IntArray]],
    metrics: list[Metric],
    confidence: float,
    seed: int,
    n_negatives: int | None,
) -> Report:
    # A result on only some of the splits would not be paired with the others.
    errors = {name: run.error for name, own in runs.items() for run in own if run.error}
    tallies = {
        name: [run.tally for run in own if run.tally is not None]
        for name, own in runs.items()
        if name not in errors
    }
    if not tallies:
        causes = "; ".join(f"{name}: {error}" for name, error in errors.items())
        raise ValueError(f"Every estimator failed. {causes}")
    cases = [
        tally.cases.assign(split=number, history=_history(tally.cases, table.iloc[train]))
        for number, (tally, (train, _)) in enumerate(
            zip(next(iter(tallies.values())), splits, strict=True)
        )
    ]
    facts = {
        "fit_seconds": [np.mean([run.fit_seconds for run in own]) for own in runs.values()],
        "serve_seconds": [np.mean([run.serve_seconds for run in own]) for own in runs.values()],
        "error": pd.Series(errors, index=list(runs), dtype=object),
    }
    return Report(
        pd.concat(cases, ignore_index=True),
        {name: Tally.concat(parts) for name, parts in tallies.items()},
        pd.DataFrame(facts, index=pd.Index(list(runs), name="model")),
        metrics,
        confidence,
        seed,
        n_negatives,
    )


def _history(cases: pd.DataFrame, train: pd.DataFrame) -> pd.Categorical:
    """Label each case by its user's training pairs in its domain or, if none, in the others."""
    data = encode(train)
    user = data.users.find(cases["user"])
    domain = data.catalogue.domains.find(cases["domain"])
    here = np.where((user < 0) | (domain < 0), 0, data.activity[user, domain])
    anywhere = np.where(user < 0, 0, data.activity.sum(axis=1)[user])
    size = np.searchsorted(_HISTORY_EDGES, np.where(here > 0, here, anywhere), side="right")
    codes = size + len(_HISTORY_SIZES) * (here > 0)
    return pd.Categorical.from_codes(codes, _HISTORY_LABELS, ordered=True)


def _predicts_ratings(estimator: Any) -> bool:
    model = innermost(estimator)
    return hasattr(model, "__sklearn_tags__") and is_regressor(model)


def _name(estimators: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(estimators, Mapping):
        return dict(estimators)
    if hasattr(estimators, "fit"):
        estimators = [estimators]
    named: dict[str, Any] = {}
    for estimator in estimators:
        _add(named, type(innermost(estimator)).__name__.lower(), estimator)
    return named


def _with_baselines(named: dict[str, Any], metrics: Sequence[Metric]) -> dict[str, Any]:
    for baseline in dict.fromkeys(Bias if metric.is_error else Popularity for metric in metrics):
        if not any(type(estimator) is baseline for estimator in named.values()):
            _add(named, baseline.__name__.lower(), baseline())
    return named


def _add(named: dict[str, Any], name: str, estimator: Any) -> None:
    names = (name, *(f"{name}-{number}" for number in range(2, len(named) + 2)))
    named[next(free for free in names if free not in named)] = estimator
