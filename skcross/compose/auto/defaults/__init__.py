"""Which components given data get, their first weights in the blend, and the folds."""

from typing import Any

from skcross.compose.auto.defaults import events, rows, side_data
from skcross.compose.auto.defaults.design import Design
from skcross.compose.auto.retrievers.extra import ExtraEstimator, FittedOnTable
from skcross.compose.auto.stage import RESERVED_NAMES
from skcross.compose.auto.timeline import has_order
from skcross.data import Interactions
from skcross.exceptions import ParameterError
from skcross.semantic.encyclopedia import Encyclopedia

_MOST_EXACT_ROWS = 450_000
_MOST_EXACT_TARGETS = 2


def choose_design(
    data: Interactions,
    n_targets: int,
    trust: float,
    retrieval: str,
    has_reviews: bool,
    encyclopedia: Encyclopedia | None,
    extra_estimators: dict[str, Any],
) -> Design:
    """Return the components for `data`, given the `trust` in the best source."""
    is_small = len(data) <= _MOST_EXACT_ROWS and n_targets <= _MOST_EXACT_TARGETS
    # Where rows have an order, tables are as accurate.
    is_exact = retrieval == "exact" or (
        retrieval == "auto" and is_small and not has_order(data.events)
    )
    design = Design(data, n_targets, is_exact)
    rows.add_popularity(design)
    neighbours, spaces = rows.add_exact(design, trust) if is_exact else rows.add_tables(design)
    rows.add_ratings(design, neighbours)
    events.add_events(design, neighbours)
    side_data.add_friends_and_user_tags(design, spaces)
    side_data.add_item_tags(design, encyclopedia)
    if has_reviews:
        side_data.add_reviews(design)
    side_data.add_attributes(design)
    for name, estimator in extra_estimators.items():
        if name in (*design.components, *RESERVED_NAMES) or ": " in name:
            raise ParameterError(f"AutoCross uses the name {name!r} itself: choose another.")
        design.retrieve(
            name, ExtraEstimator(FittedOnTable(estimator)), warm=1.0, cold=1.0, no_rows=1.0
        )
    return design
