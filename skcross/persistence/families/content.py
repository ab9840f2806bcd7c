"""The tags and conversions of the content models and their features."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {}


CONVERSIONS: Conversions = {
    3: {},
}
