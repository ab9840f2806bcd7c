"""The tags and conversions of the coded data and the filters."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "Catalogue": "skcross.data.catalogue.Catalogue",
    "Ids": "skcross.data.ids.Ids",
    "Interactions": "skcross.data.interactions.Interactions",
    "Muted": "skcross.data.interactions.Muted",
    "Tags": "skcross.data.interactions.Tags",
    "MinInteractions": "skcross.preprocessing.filters.MinInteractions",
    "MinRating": "skcross.preprocessing.filters.MinRating",
}


CONVERSIONS: Conversions = {
    3: {},
}
