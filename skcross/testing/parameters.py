"""The parameters with which skcross's own estimators fit quickly on planted data."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import Bunch

import skcross

Parameters = dict[str, Any]


def _encyclopedia(data: Bunch) -> Parameters:
    from skcross.semantic.encyclopedia import Encyclopedia

    return {"encyclopedia": Encyclopedia.from_frame(data.articles, data.links)}


def _word_vectors(data: Bunch) -> Parameters:
    from skcross.text.tokens import tokenize
    from skcross.text.vectors import WordVectors

    tokens = tokenize(data.articles["text"])
    return {"word_vectors": WordVectors(tokens.words, tokens.counts().T.toarray())}


def _small(name: str, data: Bunch, **more: Any) -> Any:
    estimator = getattr(skcross, name)
    return estimator(**more | quick_parameters(estimator, data))


_RATING_NETWORK = {"n_factors": 4, "max_epochs": 1, "max_batches": 3}
_REVIEW_WRITER = _RATING_NETWORK | {"embedding_size": 4, "hidden_size": 8}
_SOCIAL_RANKER = {"n_factors": 8, "max_epochs": 1, "learning_rate": 0.2}

_QUICK: dict[str, Parameters | Callable[[Bunch], Parameters]] = {
    # Collaborative models and estimators of estimators
    "AutoCross": {"n_rounds": 2},
    "GraphFilter": {"n_factors": 4},
    "SingleDomain": lambda _: {"estimator": skcross.ALS(8, max_epochs=2)},
    "Rerank": lambda _: {"estimator": skcross.ALS(8, max_epochs=2)},
    # Sequences and content
    "SASRec": {"n_factors": 8, "max_epochs": 1},
    # Social models
    "FactorizationMachine": _SOCIAL_RANKER,
    "NSCR": _SOCIAL_RANKER,
    "SocialRegularization": _SOCIAL_RANKER,
    # Tag models
    "EmbeddingMatcher": _word_vectors,
    "ESAMatcher": _encyclopedia,
    "GoogleDistanceMatcher": _encyclopedia,
    "GraphPropagation": lambda data: {
        "matcher": _small("ESAMatcher", data, user_tags=data.user_tags, item_tags=data.item_tags)
    },
    # Rating models
    "CDL": _RATING_NETWORK,
    "CDN": _RATING_NETWORK,
    "CFGCN": _REVIEW_WRITER,
    "DHCD": _REVIEW_WRITER,
    "NCF": _RATING_NETWORK,
    # Adaptation by reviews
    "DANN": lambda _: {"factorization": skcross.LogisticMF(8, max_epochs=2), "hidden_layers": (8,)},
    "DeepCoNN": {"vector_size": 8, "max_words": 10, "n_filters": 8, "width": 8},
    "RecDAN": {"n_factors": 4, "vector_size": 8, "max_words": 10, "hidden_layers": (8,)},
    "TDAR": lambda data: {"text_cf": _small("TextCF", data, max_epochs=2), "hidden_layers": (8,)},
    "TextCF": lambda data: {"n_factors": 8, "text_network": _small("TextMemoryNetwork", data)},
    "TextMemoryNetwork": {"vector_size": 8, "n_topics": 16, "max_epochs": 1},
}


def quick_parameters(estimator: type, data: Bunch) -> Parameters:
    """Return the parameters for one of skcross's classes, and none for any other."""
    is_ours = estimator.__module__.startswith("skcross.")
    found = _QUICK.get(estimator.__name__, {}) if is_ours else {}
    return found(data) if callable(found) else found
