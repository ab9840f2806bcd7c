"""Data to learn from: your own files, public data sets and generators."""

from skcross.data.files.reading import read_interactions, read_side_data
from skcross.datasets.public import (
    load_amazon,
    load_goodbooks_tags,
    load_lastfm,
    load_movielens,
    load_wikispeedia,
)
from skcross.datasets.published import load_amazon_split, load_douban, load_gowalla
from skcross.datasets.shop import make_shop
from skcross.datasets.storage import load_table
from skcross.datasets.synthetic import make_cross_domain

__all__ = [
    "load_amazon",
    "load_amazon_split",
    "load_douban",
    "load_goodbooks_tags",
    "load_gowalla",
    "load_lastfm",
    "load_movielens",
    "load_table",
    "load_wikispeedia",
    "make_cross_domain",
    "make_shop",
    "read_interactions",
    "read_side_data",
]
