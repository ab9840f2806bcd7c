"""The contract that every estimator keeps, written once.

A model derives from one of these classes and fills in its hooks; it never sees a raw id, a filter
or a fallback.
"""

from skcross.base.factors import FactorRecommender
from skcross.base.rating import RatingRecommender
from skcross.base.recommender import Recommender
from skcross.base.routes import Users

__all__ = ["FactorRecommender", "RatingRecommender", "Recommender", "Users"]
