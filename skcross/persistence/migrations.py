"""What each format version changed, so that an older file is converted as it loads.

Classes are named as in a file: by the outermost package that exports them (``"skcross.ALS"``), else
by their module. A conversion is released with its version, and must not follow later changes to
the class: those get a conversion of their own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skcross.persistence.names import public_name

State = dict[str, Any]


class Changes(NamedTuple):
    """How one format version differs from the one before."""

    # From a class's old name to its new one, or to None if it is gone: see `Retired`.
    moved: dict[str, str | None]
    # From a class's present name to a function that edits its saved attributes in place. It also
    # sees those of subclasses and of unfitted models. The objects among them are converted already.
    converted: dict[str, Callable[[State], None]]


class Retired:
    """The attributes of an object whose class is gone, for its owner's conversion to read."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)


def _item_filter_2(state: State) -> None:
    """Every domain was trusted in full."""
    state["trust"] = 1.0
    if "domain_scale_" in state:
        state["trust_"] = np.ones(len(state["domain_scale_"]))


def _graph_filter_2(state: State) -> None:
    state["sharpening"] = 0.0


def _neumf_2(state: State) -> None:
    """NeuMF had no popularity bias, and its layers learned at the full rate."""
    state.update(popularity_weight=0.0, layer_rate=1.0)
    if network := state.get("module_"):
        items = network.items.weight
        network.register_buffer("item_bias", items.new_zeros(len(items)))


def _readers_2(state: State) -> None:
    """DeepCoNN and RecDAN had no popularity bias."""
    state["popularity_weight"] = 0.0
    for side in filter(None, map(state.get, ("source_", "target_"))):
        side.register_buffer("item_bias", side.items.new_zeros(len(side.items)))


def _neural_rating_2(state: State) -> None:
    """Say how the baseline's columns are laid out. Its penalties were not kept."""
    if "baseline_" in state:
        baseline, themes = state["baseline_"], [state["n_factors"]] * ("vocabulary_" in state)
        widths = (*themes, 24) if baseline.item.shape[1] > 2 else ()
        baseline.__dict__.update(descriptor_widths=widths, factor_penalty=5.0)


def _auto_cross_2(state: State) -> None:
    """Every case asked all the experts, and the most trusted source counted in full."""
    if (trust := state.pop("source_trust_", None)) is None:
        return
    state["source_weights_"] = (trust + 0.01) / (trust.max(axis=1, keepdims=True) + 0.01)
    state["matchers_"] = {key: {"meaning of tags": one} for key, one in state["matchers_"].items()}
    kinds = "neighbours", "items", "walk", "cosine", "early ridge", "ridge"
    experts = [f"{side} {kind}" for side in ("target", "sources") for kind in kinds]
    experts += ["joined neighbours", "joined ridge", "broad tastes", "narrow tastes"]
    blend = {"target walk": 1.0, "target items": 0.5, "target early ridge": 1.0}
    blend |= {"sources walk": 0.7, "sources items": 0.3, "joined early ridge": 0.8}
    blend |= {"long walk": 1.3, "peers": 0.4, "friends": 1.0, "friends of friends": 1.0}
    blend |= {"user tags": 0.5, "item tags": 0.2, "meaning of tags": 1.0}
    blend |= {"reviews": 0.2, "same visit": 0.5}
    roster = dict.fromkeys([*experts, *state["clues_"]], 0.0) | blend
    state["rosters_"] = [[roster] * 3] * len(trust)


def _policy_2(state: State) -> None:
    """Rankers were kept by name, and shared among the cases."""
    by_name, choices = state["rankers"], enumerate(state["choices"])
    state["rankers"] = {case: by_name[name] for case, name in choices if name in by_name}


def _ranker_2(state: State) -> None:
    state["softness"] = 0.0


CHANGES = {
    2: Changes(
        moved={
            "skcross.compose.auto.ranker.Network": "skcross.compose.auto.network.Network",
            "skcross.adaptation.rec_dan._Encoded": "skcross.adaptation.encoders.Encoded",
        },
        converted={
            "skcross.AutoCross": _auto_cross_2,
            "skcross.compose.auto.policy.Policy": _policy_2,
            "skcross.compose.auto.ranker.Ranker": _ranker_2,
            "skcross.rating.neural_rating.NeuralRating": _neural_rating_2,
            "skcross.NeuMF": _neumf_2,
            "skcross.DeepCoNN": _readers_2,
            "skcross.RecDAN": _readers_2,
            "skcross.collaborative.item_filter.ItemFilter": _item_filter_2,
            "skcross.GraphFilter": _graph_filter_2,
        },
    ),
}


class Migration:
    """The changes since a file's format `version`, in their order."""

    def __init__(self, version: int) -> None:
        self._steps = [CHANGES[later] for later in sorted(CHANGES) if later > version]

    def present_name(self, name: str) -> str | None:
        """Return today's name of a class, or None if it is gone."""
        for step in self._steps:
            if (moved := step.moved.get(name, name)) is None:
                return None
            name = moved
        return name

    def convert(self, cls: type, state: State) -> State:
        """Return the saved attributes of an instance of `cls` as they would be saved today."""
        for step in self._steps:
            for base in reversed(cls.__mro__):
                if conversion := step.converted.get(public_name(base)):
                    conversion(state)
        return state
