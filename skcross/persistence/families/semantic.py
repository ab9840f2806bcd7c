"""The tags and conversions of the models of tags and text."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "EmbeddingMatcher": "skcross.semantic.embedding_matcher.EmbeddingMatcher",
    "Encyclopedia": "skcross.semantic.encyclopedia.Encyclopedia",
    "ESAMatcher": "skcross.semantic.esa_matcher.ESAMatcher",
    "ESAVectorizer": "skcross.semantic.esa_vectorizer.ESAVectorizer",
    "GoogleDistanceMatcher": "skcross.semantic.google_distance_matcher.GoogleDistanceMatcher",
    "GraphPropagation": "skcross.semantic.graph_propagation.GraphPropagation",
    "LexicalMatcher": "skcross.semantic.lexical_matcher.LexicalMatcher",
    "Crossing": "skcross.semantic.crossing.Crossing",
    "TagPrior": "skcross.semantic.crossing.Prior",
    "TagProfiles": "skcross.semantic.tags.Profiles",
    "TagGraph": "skcross.semantic.tag_graph.TagGraph",
    "WordVectors": "skcross.text.vectors.WordVectors",
}


CONVERSIONS: Conversions = {
    3: {},
}
