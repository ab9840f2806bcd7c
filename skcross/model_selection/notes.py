"""The sentences in which a report says how it was measured."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from skcross.data.tables import read_times
from skcross.model_selection.folds import Fold
from skcross.model_selection.splitters import has_times
from skcross.model_selection.splitters.base import Splitter


def describe_split(cv: Any, table: pd.DataFrame, folds: Sequence[Fold]) -> Iterator[str]:
    """Say what is held out, and whether models learn from the future."""
    if isinstance(cv, Splitter):
        yield cv.describe()
    elif hasattr(cv, "split"):
        yield f"The split is by {type(cv).__name__}."
    else:
        yield "cv gave the split."
    if not has_times(table):
        return
    times, test = read_times(table), folds[0].found.index.to_numpy()
    if any(
        np.fmax.reduce(times[fold.train], initial=-np.inf) > np.fmin.reduce(times[fold.found.index])
        for fold in folds
    ):
        yield (
            "Some training rows are later than held-out ones, which flatters the models. A "
            "temporal split at one moment does not."
        )
    elif not np.isnan(times[test]).all():
        start = table["time"].iloc[test[np.nanargmin(times[test])]]
        yield f"The held-out rows begin at time {start}, and no training row is later."
    if n_undated := np.isnan(times[folds[0].train]).sum():
        yield f"{n_undated:,} training rows have no time."


def describe_filters(estimators: Mapping[str, Any]) -> Iterator[str]:
    """Name the steps that come before each model."""
    for name, estimator in estimators.items():
        if isinstance(estimator, Pipeline) and len(estimator) > 1:
            steps = ", ".join(" ".join(repr(step).split()) for _, step in estimator.steps[:-1])
            yield f"{name} learns from the output of {steps}."


def describe_hits(
    found: pd.DataFrame,
    thresholds: Mapping[Hashable, float] | None,
    *,
    exclude_seen: bool,
) -> Iterator[str]:
    """Say which held-out rows count as hits. Without ratings, `thresholds` is None."""
    if thresholds:
        levels = {f"{level:g}" for level in thresholds.values()}
        by_domain = (f"{level:g} in {domain}" for domain, level in thresholds.items())
        below = levels.pop() if len(levels) == 1 else ", ".join(by_domain)
        yield f"{_count(found, 'is_dislike')} are dislikes, rated below {below}, and are no hits."
    elif thresholds is not None:
        yield "No rating is taken for a dislike: every held-out row counts, however it is rated."
    if not exclude_seen:
        yield f"{_count(found, 'is_repeat')} are repeats of a training row. Lists may offer those."
    elif found["is_repeat"].any():
        yield (
            f"{_count(found, 'is_repeat')} are repeats of a training row. They do not count, as "
            "lists leave out what a user has already had. To count them, pass exclude_seen=False "
            "or --include-seen."
        )


def describe_findings(found: pd.DataFrame) -> Iterator[str]:
    """Count the held-out rows that are ignored, that leak, or that no history can predict."""
    if found["has_no_weight"].any():
        yield f"{_count(found, 'has_no_weight')} have weight 0 and do not count."
    if found["is_in_new_domain"].any():
        rows = _count(found, "is_in_new_domain")
        yield f"{rows} are in a domain with no training row and do not count."
    if found["has_twin"].any():
        rest = "none is left without them" if found["has_twin"].all() else "see those without twins"
        yield (
            f"{_count(found, 'has_twin')} have a twin: the user has the same product in training, "
            f"in another domain or under another id. That flatters the figures; {rest}."
        )
    if found["is_new"].any():
        yield (
            f"{_count(found, 'is_new')} are of new items, which have no training row. Only a model "
            "with item features can offer those."
        )


def _count(found: pd.DataFrame, column: str) -> str:
    return f"{found[column].sum():,} of {len(found):,} held-out rows ({found[column].mean():.1%})"
