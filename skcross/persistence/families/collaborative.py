"""The tags and conversions of the factor models and the baselines."""

import numpy as np

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "ALS": "skcross.collaborative.als.ALS",
    "BPR": "skcross.collaborative.bpr.BPR",
    "NeuMF": "skcross.collaborative.neumf.NeuMF",
    "NeuMFNetwork": "skcross.collaborative.neumf._Network",
    "Popularity": "skcross.collaborative.popularity.Popularity",
    "Random": "skcross.collaborative.random.Random",
}


def _neumf_2(state: State) -> None:
    """NeuMF had no popularity bias, and its layers learned at the full rate."""
    state.update(popularity_weight=0.0, layer_rate=1.0)
    if network := state.get("module_"):
        items = network.items.weight
        buffers = network.__dict__.setdefault("_buffers", {})
        buffers["item_bias"] = items.new_zeros(len(items))


def _als_3(state: State) -> None:
    """ALS derived its default alpha from the rows whenever it needed it."""
    if (data := state.get("data_")) is not None:
        density = len(data) / (data.n_users * data.n_items)
        strength = np.log1p(data.weight).mean(dtype=np.float64) / np.log(2)
        state["alpha_"] = state["alpha"] or float(np.clip(0.12 / density, 1, 20) / strength)


CONVERSIONS: Conversions = {
    2: {"NeuMF": _neumf_2},
    3: {"ALS": _als_3},
}
