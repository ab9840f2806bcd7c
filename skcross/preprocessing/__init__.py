"""Pipeline steps that choose which rows a model learns from, and how much."""

from skcross.preprocessing.event_weights import EventWeights
from skcross.preprocessing.filters import MinInteractions, MinRating

__all__ = ["EventWeights", "MinInteractions", "MinRating"]
