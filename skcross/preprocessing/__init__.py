"""Pipeline steps that choose which rows a model learns from."""

from skcross.preprocessing.filters import MinInteractions, MinRating

__all__ = ["MinInteractions", "MinRating"]
