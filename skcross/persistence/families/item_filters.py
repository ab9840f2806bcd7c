"""The tags and conversions of the item filters."""

import numpy as np

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "EASE": "skcross.collaborative.ease.EASE",
    "GraphFilter": "skcross.collaborative.graph_filter.GraphFilter",
}


def _item_filter_2(state: State) -> None:
    """Every domain was trusted in full."""
    state["trust"] = 1.0
    if "domain_scale_" in state:
        state["trust_"] = np.ones(len(state["domain_scale_"]))


def _graph_filter_2(state: State) -> None:
    _item_filter_2(state)
    state["sharpening"] = 0.0


CONVERSIONS: Conversions = {
    2: {"EASE": _item_filter_2, "GraphFilter": _graph_filter_2},
    3: {},
}
