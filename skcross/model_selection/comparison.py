"""Fit and measure several estimators on the same splits."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skcross._typing import Table
from skcross.data import as_table
from skcross.data.dislikes import RatingThreshold, rating_thresholds
from skcross.data.tables import read_ratings, with_ratings
from skcross.metrics.names import Metric, parse_metrics
from skcross.metrics.scorer import check_sampling
from skcross.metrics.tally import Tally, all_cases
from skcross.model_selection.entries import find_item_data, name_estimators, with_baselines
from skcross.model_selection.examples import ExampleUsers
from skcross.model_selection.folds import Fold, Protocol, without_views
from skcross.model_selection.notes import (
    describe_filters,
    describe_findings,
    describe_hits,
    describe_split,
)
from skcross.model_selection.report import Report
from skcross.model_selection.results import Settings
from skcross.model_selection.splitters import TemporalSplit, WarmSplit, has_times
from skcross.model_selection.trial import Outcome, Trial, judges_rankings, predicts_ratings
from skcross.parameters import ProperFraction, Seed, check_value, draw_seed

_Outcomes = dict[str, list[Outcome]]


def compare(
    estimators: Mapping[str, Any] | Sequence[Any],
    X: Table,
    y: Any = None,
    *,
    cv: Any = None,
    metrics: Any = None,
    exclude_seen: bool = True,
    min_rating: RatingThreshold = "auto",
    item_features: Table = None,
    notes: str | Iterable[str] = (),
    n_negatives: int | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: bool | None = None,
) -> Report:
    """Compare estimators on the same splits, with intervals and paired differences.

    Baselines join every comparison: `Popularity` for rankings, `Bias` and `RatingBlend` for
    ratings, `Trending` if there are times, `BuyAgain` if repeats count, and TF-IDF for new items.
    An estimator that fails is reported with its cause; the others' results are kept.

    Parameters
    ----------
    estimators : dict or list
        Models, pipelines or search objects, by name. A search is tuned inside each training set.
        A model may also be anything with ``fit(X)`` and ``recommend(users, k)``, or a scikit-learn
        regressor.
    X : table
        The interactions.
    y : array-like, optional
        The ratings, in place of the ``rating`` column.
    cv : splitter, int or iterable of (train, test), optional
        By default a `TemporalSplit` if `X` has times, else one `WarmSplit`. A number gives that
        many of `WarmSplit`.
    metrics : str, callable, list or dict, optional
        Names as in :func:`~skcross.metrics.evaluate`, or ``auc``; the first orders the table. By
        default RMSE and MAE if all models predict ratings, else NDCG@10 and recall@10. A function
        ``metric(model, held_out)`` returns a number, or a Series by user, which gets an interval.
        Higher is better.
    exclude_seen : bool, default=True
        Whether lists leave out a user's training items. Held-out rows that repeat those then do
        not count. With False, they are hits like any other.
    min_rating : "auto", float or None, default="auto"
        A held-out row that is rated below this is no hit. "auto" is the middle of each domain's
        rating scale, if it has one. None counts every row, as most papers do.
    item_features : table, optional
        For the TF-IDF baseline and the titles on the page; by default those of a model.
    notes : str or list of str, optional
        Sentences to open the report with, such as where the data came from.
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
    >>> compare({"als": ALS(random_state=0)}, X, cv=cv).best()
    ['als']
    """
    table, named = with_ratings(as_table(X), y), name_estimators(estimators)
    if metrics is None:
        is_rating = bool(named) and all(map(predicts_ratings, named.values()))
        metrics = ["rmse", "mae"] if is_rating else ["ndcg@10", "recall@10"]
    parsed = parse_metrics(metrics, allow_custom=True)
    check_sampling(parsed, n_negatives)
    check_value("confidence", confidence, ProperFraction)
    check_value("exclude_seen", exclude_seen, bool)
    if any(metric.is_error for metric in parsed):
        read_ratings(table)
    thresholds = rating_thresholds(table, min_rating)
    item_data = find_item_data(named, item_features)

    seed, is_ranking = draw_seed(random_state), judges_rankings(parsed)
    if cv is None and has_times(table):
        cv = TemporalSplit()
    elif cv is None or isinstance(cv, Integral):
        cv = WarmSplit(n_splits=1 if cv is None else int(cv), random_state=seed)
    protocol = Protocol(table, thresholds, exclude_seen)
    folds = protocol.folds(check_cv(cv).split(table))
    if not item_data:
        folds = [without_views(fold, ["new_items", "among_new_items"]) for fold in folds]
    elif not all(metric.is_of_lists(n_negatives) for metric in parsed):
        folds = [without_views(fold, ["among_new_items"]) for fold in folds]

    found = pd.concat(fold.found for fold in folds)
    remarks = [*describe_split(cv, table, folds), *describe_filters(named)]
    remarks += describe_findings(found)
    if is_ranking:
        rated = thresholds if "rating" in table.columns else None
        remarks += describe_hits(found, rated, exclude_seen=exclude_seen)
        if not all(len(fold.views["all"].relevant) for fold in folds):
            raise ValueError(
                f"A split has no held-out row that counts as a hit. {' '.join(remarks)} Change cv, "
                "min_rating or exclude_seen."
            )

    named = with_baselines(named, table, cv, folds, parsed, item_data, exclude_seen=exclude_seen)
    if not named:
        raise ValueError("The held-out domain has no training row: give compare item_features.")
    example_users = ExampleUsers.of(table, folds[0], seed) if is_ranking else None
    trials = [
        Trial(
            table, fold, parsed, exclude_seen, n_negatives, seed + n, None if n else example_users
        )
        for n, fold in enumerate(folds)
    ]
    outcomes = _run(named, trials, n_jobs, verbose)
    settings = _settings(outcomes, parsed, confidence, seed, n_negatives)
    # A result on only some of the splits would not be paired with the others.
    outcomes = {name: own for name, own in outcomes.items() if not any(o.error for o in own)}
    views = {name: _gather(outcomes, name, protocol, folds) for name in folds[0].views}
    main = views.pop("all")
    if main is None:
        raise ValueError("No held-out row is relevant: each has a weight of 0.")
    report = Report(
        *main,
        settings,
        notes=[
            *([notes] if isinstance(notes, str) else notes),
            *remarks,
            *_network_shares(outcomes),
        ],
        parts={name: Report(*view, settings) for name, view in views.items() if view},
    )
    samples = {name: own[0].sample for name, own in outcomes.items() if own[0].sample}
    if example_users and samples:
        ranked = {name: samples[name] for name in report.table.index if name in samples}
        report.concentration = example_users.concentration(ranked, item_data.get("item_features"))
        report.examples = example_users.examples(ranked, item_data.get("item_features"))
    return report


def _run(
    named: dict[str, Any], trials: list[Trial], n_jobs: int | None, verbose: bool | None
) -> _Outcomes:
    jobs = [(name, trial) for name in named for trial in trials]
    running = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(trial.run)(named[name]) for name, trial in jobs
    )
    outcomes: _Outcomes = {name: [] for name in named}
    disable = None if verbose is None else not verbose
    with tqdm(total=len(jobs), unit="fit", leave=False, disable=disable) as progress:
        for name, _ in jobs:
            progress.set_description(str(name))
            outcomes[name].append(next(running))
            progress.update()
    return outcomes


def _settings(
    outcomes: _Outcomes,
    metrics: list[Metric],
    confidence: float,
    seed: int,
    n_negatives: int | None,
) -> Settings:
    errors = {name: each.error for name, own in outcomes.items() for each in own if each.error}
    if len(errors) == len(outcomes):
        causes = "; ".join(f"{name}: {error}" for name, error in errors.items())
        raise ValueError(f"Every estimator failed. {causes}")
    runs = pd.DataFrame(index=pd.Index(list(outcomes), name="model"))
    for time in ("fit_seconds", "serve_seconds"):
        runs[time] = [np.mean([getattr(each, time) for each in own]) for own in outcomes.values()]
    runs["error"] = pd.Series(errors, index=list(outcomes), dtype=object)
    pooled = {name for own in outcomes.values() for each in own for name in each.pooled}
    return Settings(metrics, runs, confidence, seed, n_negatives, pooled)


def _network_shares(outcomes: _Outcomes) -> list[str]:
    shares = {name: np.mean([each.network_share for each in own]) for name, own in outcomes.items()}
    return [
        f"The network of {name} gives {share:.0%} of a prediction, and its baseline the rest."
        for name, share in shares.items()
        if not np.isnan(share)
    ]


def _gather(
    outcomes: _Outcomes, view: str, protocol: Protocol, folds: Sequence[Fold]
) -> tuple[pd.DataFrame, dict[str, Tally]] | None:
    """Return the cases of one view over all folds, and each model's tally of them."""
    cases, parts = [], {name: [] for name in outcomes}  # type: ignore[var-annotated]
    for number, fold in enumerate(folds):
        tallies = {name: own[number].tallies.get(view) for name, own in outcomes.items()}
        if not any(tallies.values()):
            continue
        asked = all_cases(filter(None, tallies.values()))
        cases.append(asked.assign(split=number, history=protocol.history_sizes(asked, fold.train)))
        for name, tally in tallies.items():
            parts[name].append((tally or Tally.empty(asked)).aligned(asked))
    if not cases:
        return None
    return pd.concat(cases, ignore_index=True), {name: Tally.concat(parts[name]) for name in parts}
