"""From tables of titles, categories, prices and vectors to blocks of numbers."""

from skcross.features.encoder import FeatureEncoder

__all__ = ["FeatureEncoder"]
