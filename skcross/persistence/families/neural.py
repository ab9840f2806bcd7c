"""The tags of the layers that neural models share."""

from skcross.persistence.conversions import Tags

TAGS: Tags = {
    "PairMLP": "skcross.neural.pairs.PairMLP",
}
