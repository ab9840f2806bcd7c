"""The tags and conversions of the factor models and the baselines."""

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
        vars(network).setdefault("_buffers", {})["item_bias"] = items.new_zeros(len(items))


CONVERSIONS: Conversions = {
    2: {"NeuMF": _neumf_2},
    3: {},
}
