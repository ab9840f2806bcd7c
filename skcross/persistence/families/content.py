"""The tags of the content models and their features."""

from skcross.persistence.conversions import Tags

TAGS: Tags = {
    "FeatureEncoder": "skcross.features.encoder.FeatureEncoder",
    "CategoriesColumn": "skcross.features.columns.Categories",
    "DatesColumn": "skcross.features.columns.Dates",
    "EncodedTextsColumn": "skcross.features.columns.EncodedTexts",
    "FirstWordColumn": "skcross.features.columns.FirstWord",
    "NumbersColumn": "skcross.features.columns.Numbers",
    "VectorsColumn": "skcross.features.columns.Vectors",
    "WordPairsColumn": "skcross.features.columns.WordPairs",
    "ContentFilter": "skcross.content.content_filter.ContentFilter",
    "FeatureWeighting": "skcross.content.weighting.Weighting",
    "TfidfCosine": "skcross.content.tfidf.TfidfCosine",
    "WordsColumn": "skcross.features.columns.Words",
}
