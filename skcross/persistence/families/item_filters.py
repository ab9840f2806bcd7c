"""The tags and conversions of the item filters."""

import numpy as np

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "EASE": "skcross.collaborative.ease.EASE",
    "GraphFilter": "skcross.collaborative.graph_filter.GraphFilter",
    "FilterTables": "skcross.collaborative.filter_tables.FilterTables",
}


def _item_filter_2(state: State) -> None:
    """Every domain was trusted in full."""
    state["trust"] = 1.0
    if "domain_scale_" in state:
        state["trust_"] = np.ones(len(state["domain_scale_"]))


def _graph_filter_2(state: State) -> None:
    _item_filter_2(state)
    state["sharpening"] = 0.0


def _ease_3(state: State) -> None:
    """There were no tables, and the weight of popularity was fixed."""
    state["retrieval"] = "exact"
    if "domain_scale_" in state:
        state.update(tables_=None, popularity_weight_=0.75, n_fitted_rows_=len(state["data_"]))


def _graph_filter_3(state: State) -> None:
    state["retrieval"] = "exact"
    if "domain_scale_" in state:
        state.update(tables_=None, popularity_weight_=0.5, n_fitted_rows_=len(state["data_"]))


CONVERSIONS: Conversions = {
    2: {"EASE": _item_filter_2, "GraphFilter": _graph_filter_2},
    3: {"EASE": _ease_3, "GraphFilter": _graph_filter_3},
}
