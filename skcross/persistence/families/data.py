"""The tags and conversions of the coded data and the filters."""

import pandas as pd

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "Catalogue": "skcross.data.catalogue.Catalogue",
    "Ids": "skcross.data.ids.Ids",
    "Interactions": "skcross.data.interactions.Interactions",
    "Muted": "skcross.data.interactions.Muted",
    "Tags": "skcross.data.features.Features",
    "Events": "skcross.data.events.Events",
    "EventWeights": "skcross.preprocessing.event_weights.EventWeights",
    "MinInteractions": "skcross.preprocessing.filters.MinInteractions",
    "MinRating": "skcross.preprocessing.filters.MinRating",
}


def _interactions_3(state: State) -> None:
    """Tags were the only features."""
    for owner in "user", "item":
        tags = state.pop(f"{owner}_tags", None)
        state[f"{owner}_features"] = {} if tags is None else {"tags": tags}
    state.update(encoders={}, taggings={}, events=None, event_weights=None)
    state.update(weight_unit=1.0, row_weight=1.0, min_rating=None, rating_thresholds={})


def _muted_3(state: State) -> None:
    """Stand in for the ids of the items outside the catalogue, which were not kept."""
    state["lost"] = pd.DataFrame({"user": [], "item": [], "domain": []})


CONVERSIONS: Conversions = {
    3: {"Interactions": _interactions_3, "Muted": _muted_3},
}
