"""The tags and conversions of what all estimators share."""

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "Biases": "skcross.base.biases.Biases",
    "Recommender": "skcross.base.recommender.Recommender",
    "FactorRecommender": "skcross.base.factors.FactorRecommender",
    "RatingRecommender": "skcross.base.rating.RatingRecommender",
    "SingleDomain": "skcross.compose.single_domain.SingleDomain",
}


def _recommender_3(state: State) -> None:
    """Store the numbers that were in the code."""
    if "data_" in state:
        state["settings_"] = {"folding_penalty": 0.1, "folding_users": 20_000, "scale_users": 64}


CONVERSIONS: Conversions = {
    3: {"Recommender": _recommender_3},
}
