"""The tags and conversions of the domain adaptation models."""

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "DANN": "skcross.adaptation.dann.DANN",
    "DeepCoNN": "skcross.adaptation.deep_conn.DeepCoNN",
    "LogisticMF": "skcross.adaptation.logistic_mf.LogisticMF",
    "RecDAN": "skcross.adaptation.rec_dan.RecDAN",
    "TDAR": "skcross.adaptation.tdar.TDAR",
    "TextCF": "skcross.adaptation.text_cf.TextCF",
    "TextMemoryNetwork": "skcross.adaptation.text_memory_network.TextMemoryNetwork",
    "DomainEmbeddings": "skcross.adaptation.embeddings.Embeddings",
    "TextFeatures": "skcross.adaptation.features.TextFeatures",
    "EncodedSide": "skcross.adaptation.rec_dan.Encoded",
}


def _readers_2(state: State) -> None:
    """DeepCoNN and RecDAN had no popularity bias."""
    state["popularity_weight"] = 0.0
    for side in filter(None, map(state.get, ("source_", "target_"))):
        side._buffers["item_bias"] = side.items.new_zeros(len(side.items))


CONVERSIONS: Conversions = {
    2: {"DeepCoNN": _readers_2, "RecDAN": _readers_2},
}
