"""The tags and conversions of the rating models."""

import numpy as np

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "Bias": "skcross.rating.bias.Bias",
    "CDL": "skcross.rating.cdl.CDL",
    "CDN": "skcross.rating.cdn.CDN",
    "CFGCN": "skcross.rating.cfgcn.CFGCN",
    "CharLSTM": "skcross.rating.char_lstm.CharLSTM",
    "DHCD": "skcross.rating.dhcd.DHCD",
    "MatrixFactorization": "skcross.rating.matrix_factorization.MatrixFactorization",
    "NCF": "skcross.rating.ncf.NCF",
    "RatingBlend": "skcross.rating.rating_blend.RatingBlend",
    "WordLSTM": "skcross.rating.word_lstm.WordLSTM",
    "RatingBaseline": "skcross.rating.baseline.Baseline",
    "RatingSignals": "skcross.rating.signals.Signals",
    "ContentNetwork": "skcross.rating.cdl.ContentNetwork",
    "DomainLayers": "skcross.rating.cdn.DomainLayers",
    "JointNetwork": "skcross.rating.dhcd.JointNetwork",
    "FusionHead": "skcross.rating.ncf.Fusion",
    "ProductHead": "skcross.rating.network.Product",
    "RatingNetwork": "skcross.rating.network.RatingNetwork",
    "ReviewHead": "skcross.rating.review_head.ReviewHead",
    "LanguageNetwork": "skcross.rating.word_lstm.LanguageNetwork",
}


def _neural_rating_2(state: State) -> None:
    """Say how the baseline's columns are laid out. Its penalties were not kept."""
    if "baseline_" in state:
        baseline, themes = state["baseline_"], [state["n_factors"]] * ("vocabulary_" in state)
        widths = (*themes, 24) if baseline.item.shape[1] > 2 else ()
        baseline.__dict__.update(descriptor_widths=widths, factor_penalty=5.0)


def _neural_rating_3(state: State) -> None:
    """Name the baseline's signals, keep the constants of lists, and give reviews their tables."""
    from skcross.rating.signals import Signals

    if "baseline_" not in state:
        return
    baseline, trust, network = state["baseline_"].__dict__, state["trust_"], state["module_"]
    widths = {"user bias": 1, "item bias": 1}
    if embeddings := baseline.pop("descriptor_widths"):
        of_users = "intercept", "bias of the user's items", "user sparsity", "sparse user's bias"
        of_items = "bias of the item's users", "item sparsity", "sparse item's bias"
        widths |= dict.fromkeys(of_users + of_items, 1) | {"factors": 16}
        names = ("review profile", "rater profile")[-len(embeddings) :]
        widths |= zip(names, embeddings, strict=True)
        if baseline["item"].shape[1] > sum(widths.values()):
            widths |= {"recent user bias": 1, "item bias at the time": 16}
    baseline.update(widths=widths, signals=Signals(4.0, 10.0, 4, 4.0))

    if type(head := network.head).__name__ == "DomainLayers":  # its layers did not see the baseline
        weights = head.domains[0].from_user.bias
        head.from_baseline = type(weights)(weights.new_zeros(len(weights)))
    state["network_share_"] = 1.0 if state["baseline"] == "mean" else np.nan if trust else 0.0
    state["similarity_users_"] = np.argsort(-np.bincount(state["data_"].user), kind="stable")[:128]
    state["similarity_trust_"] = max(trust, 0.05)
    if "vocabulary_" in state:
        network.review_users, network.review_items = network.users, network.items
        domains = np.arange(len(network.domain_offsets) - 1)
        network.lstm_of_domain = domains * bool(state.get("lstm_per_domain"))


_NETWORKS = "CDL", "CDN", "CFGCN", "DHCD", "NCF"

CONVERSIONS: Conversions = {
    2: dict.fromkeys(_NETWORKS, _neural_rating_2),
    3: dict.fromkeys(_NETWORKS, _neural_rating_3),
}
