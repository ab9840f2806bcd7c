"""The tags and conversions of the rating models."""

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
    "WordLSTM": "skcross.rating.word_lstm.WordLSTM",
    "RatingBaseline": "skcross.rating.baseline.Baseline",
    "ContentNetwork": "skcross.rating.cdl.ContentNetwork",
    "DomainLayers": "skcross.rating.cdn.DomainLayers",
    "JointNetwork": "skcross.rating.joint.JointNetwork",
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


CONVERSIONS: Conversions = {
    2: dict.fromkeys(["CDL", "CDN", "CFGCN", "DHCD", "NCF"], _neural_rating_2),
    3: {},
}
