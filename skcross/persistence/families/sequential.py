"""The tags and conversions of the models of time and order."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {}


CONVERSIONS: Conversions = {
    3: {},
}
