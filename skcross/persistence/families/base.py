"""The tags and conversions of what all estimators share."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "Biases": "skcross.base.biases.Biases",
    "Recommender": "skcross.base.recommender.Recommender",
    "FactorRecommender": "skcross.base.factors.FactorRecommender",
    "RatingRecommender": "skcross.base.rating.RatingRecommender",
    "SingleDomain": "skcross.compose.single_domain.SingleDomain",
}


CONVERSIONS: Conversions = {
    3: {},
}
