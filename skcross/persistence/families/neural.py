"""The tags and conversions of the layers that neural models share."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "PairMLP": "skcross.neural.pairs.PairMLP",
}


CONVERSIONS: Conversions = {
    3: {},
}
