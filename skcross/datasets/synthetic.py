"""A small made-up world with planted tastes, on which every family of models can learn."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from skcross._typing import FloatArray, IntArray
from skcross.limits import require_memory
from skcross.parameters import Count, Fraction, Seed, check_value, draw_seed

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_WORDS_PER_KIND = 6  # of each topic: review words, user tags and item tags
_FILLER = np.array(["the", "this", "was", "and", "really", "quite", "one", "with", "some", "it"])
_VERDICTS = np.array(["awful", "poor", "fair", "good", "superb"])
_YEAR = 365 * 24 * 3600


def make_cross_domain(
    n_users: int = 600,
    n_items: int = 200,
    *,
    domains: Sequence[str] = ("book", "music"),
    overlap: float = 0.6,
    relatedness: float = 0.9,
    n_topics: int = 8,
    n_interactions: int = 15,
    random_state: Seed = None,
) -> Bunch:
    """Generate interactions in several domains, with every kind of side data.

    Each item has one topic, a popularity and a quality. Each user has a first and a second topic
    in each domain, picks mostly from those, and rates them higher. Reviews, tags and friendships
    follow the topics too. User tags and item tags have no word in common; only the encyclopedia
    relates them. Item ids start at 0 in every domain.

    Parameters
    ----------
    n_users : int, default=600
        The number of users, in all domains together.
    n_items : int, default=200
        The number of items in each domain.
    domains : sequence of str, default=("book", "music")
        The names of the domains.
    overlap : float, default=0.6
        The share of users who are active in every domain. The others are active in one.
    relatedness : float, default=0.9
        The chance that a user keeps their usual topics in a domain other than the first. At 0, one
        domain says nothing about tastes in another.
    n_topics : int, default=8
        The number of topics.
    n_interactions : int, default=15
        The mean number of picks of a user in a domain. Repeated picks are dropped.
    random_state : int, RandomState or None
        Fixes the result.

    Returns
    -------
    Bunch
        ``interactions`` (user, item, domain, rating, time, review), ``friends`` (user, friend),
        ``user_tags`` (user, tag), ``item_tags`` (item, tag, domain), the encyclopedia's
        ``articles`` (title, text) and ``links`` (source, target), and the planted truth:
        ``user_topics`` (user, domain, topic) and ``item_topics`` (item, domain, topic).

    Examples
    --------
    >>> data = make_cross_domain(random_state=0)
    >>> list(data.interactions.columns)
    ['user', 'item', 'domain', 'rating', 'time', 'review']
    """
    counts = {"n_users": n_users, "n_items": n_items, "n_topics": n_topics}
    for name, count in (counts | {"n_interactions": n_interactions}).items():
        check_value(name, count, Count)
    check_value("overlap", overlap, Fraction)
    check_value("relatedness", relatedness, Fraction)
    if isinstance(domains, str) or not 0 < len(set(domains)) == len(domains):
        raise ValueError(f"domains must be a list of distinct names, not {domains!r}.")
    if not n_topics <= min(n_items, 1000):
        raise ValueError(f"n_topics={n_topics} must be at most n_items={n_items}, and 1000.")
    n_rows = len(domains) * (n_users * n_interactions + n_items)
    require_memory(1000.0 * n_rows, f"Making {n_rows:,} reviews", "Ask for fewer.")

    rng = np.random.default_rng(draw_seed(random_state))
    review_words, user_words, item_words = words = _make_words(n_topics)
    usual = rng.integers(n_topics, size=(n_users, 2))
    generosity = rng.normal(0, 0.4, n_users)
    turn = rng.permutation(n_users)
    is_shared, home = turn < round(overlap * n_users), turn % len(domains)

    tables: dict[str, list[pd.DataFrame]] = {}
    for code, domain in enumerate(domains):
        users = np.flatnonzero(is_shared | (home == code))
        keeps = (code == 0) | (rng.random((n_users, 1)) < relatedness)
        tastes = np.where(keeps, usual, rng.integers(n_topics, size=usual.shape))
        topic = rng.permutation(n_items) % n_topics
        rows = _make_picks(users, tastes, topic, n_interactions, rng)
        user, item = rows["user"].to_numpy(), rows["item"].to_numpy()

        liking = (topic[item, None] == tastes[user]) @ [1.2, 0.7]
        opinion = 2.8 + liking + generosity[user] + rng.normal(0, 0.4, n_items)[item]
        rating = np.clip(np.rint(rng.normal(opinion, 0.4)), 1, 5)
        made = {
            "interactions": rows.assign(
                domain=domain,
                rating=rating,
                time=50 * _YEAR + rng.integers(3 * _YEAR, size=len(rows)),
                review=_make_reviews(review_words, topic[item], rating, rng),
            ),
            "item_tags": _make_tags("item", topic, item_words, rng).assign(domain=domain),
            "user_topics": pd.DataFrame(
                {"user": users, "domain": domain, "topic": tastes[users, 0]}
            ),
            "item_topics": pd.DataFrame({"item": range(n_items), "domain": domain, "topic": topic}),
        }
        for name, table in made.items():
            tables.setdefault(name, []).append(table)

    return Bunch(
        **{name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()},
        friends=_make_friends(usual[:, 0], rng),
        user_tags=_make_tags("user", usual[:, 0], user_words, rng),
        **_make_encyclopedia(words, rng),
    )


def _make_words(n_topics: int) -> np.ndarray:
    """Return distinct invented words, by kind, topic and number."""
    shape = (3, n_topics, _WORDS_PER_KIND)
    spellings = np.array(["".join(parts) for parts in product(_SYLLABLES, repeat=3)], dtype=object)
    # A prime stride visits each spelling once, and keeps neighbouring words unlike.
    return spellings[np.arange(np.prod(shape)) * 7919 % len(spellings)].reshape(shape)


def draw_members(
    wanted: IntArray, group: IntArray, appeal: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Draw a member of each `wanted` group, in proportion to its appeal."""
    members = sparse.csr_array((appeal, (group, np.arange(len(group)))))
    edges = np.r_[0, np.cumsum(members.data)]
    draws = rng.uniform(edges[members.indptr[wanted]], edges[members.indptr[wanted + 1]])
    return members.indices[np.searchsorted(edges, draws, side="right") - 1].astype(np.int64)


def _stray(topics: IntArray, among: IntArray, chance: float, rng: np.random.Generator) -> IntArray:
    return np.where(rng.random(topics.shape) < chance, rng.choice(among, topics.shape), topics)


def _make_picks(
    users: IntArray, tastes: IntArray, topic: IntArray, mean_count: int, rng: np.random.Generator
) -> pd.DataFrame:
    user = np.repeat(users, 1 + rng.poisson(rng.gamma(4, (mean_count - 1) / 4, len(users))))
    wanted = _stray(tastes[user, (rng.random(len(user)) < 0.3).astype(int)], topic, 0.15, rng)
    item = draw_members(wanted, topic, rng.lognormal(0, 0.8, len(topic)), rng)
    return pd.DataFrame({"user": user, "item": item}).drop_duplicates(ignore_index=True)


def _draw_words(
    words: np.ndarray, topics: IntArray, count: int, rng: np.random.Generator
) -> np.ndarray:
    about = _stray(np.tile(topics[:, None], count), np.arange(len(words)), 0.1, rng)
    return words[about, rng.integers(words.shape[1], size=about.shape)]


def _make_reviews(
    words: np.ndarray, topics: IntArray, rating: FloatArray, rng: np.random.Generator
) -> pd.Series:
    body = _draw_words(words, topics, 8, rng)
    body[:, ::2] = rng.choice(_FILLER, body[:, ::2].shape)
    verdict = pd.Series(_VERDICTS[rating.astype(int) - 1], dtype=object)
    return verdict.str.cat(pd.DataFrame(body), sep=" ").astype(str)


def _make_tags(
    owner: str, topics: IntArray, words: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    tags = _draw_words(words, topics, 3, rng)
    table = pd.DataFrame({owner: np.arange(len(topics)).repeat(3), "tag": tags.ravel()})
    return table.drop_duplicates(ignore_index=True)


def _make_friends(topics: IntArray, rng: np.random.Generator) -> pd.DataFrame:
    user = np.arange(len(topics)).repeat(4)
    friend = draw_members(
        _stray(topics[user], topics, 0.15, rng), topics, np.ones(len(topics)), rng
    )
    ties = pd.DataFrame({"user": np.r_[user, friend], "friend": np.r_[friend, user]})
    ties = ties[ties["user"] != ties["friend"]].drop_duplicates()
    return ties.sort_values(["user", "friend"], ignore_index=True)


def _make_encyclopedia(words: np.ndarray, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Write an article per review word, mixing its topic's words of all kinds."""
    titles = np.char.capitalize(words[0].astype(str))
    topics = np.arange(len(titles)).repeat(titles.shape[1])
    text = np.c_[
        _draw_words(np.hstack(list(words)), topics, 20, rng), rng.choice(_FILLER, (len(topics), 10))
    ]
    articles = {"title": titles.ravel(), "text": [" ".join(row) for row in text]}
    targets = _draw_words(titles, topics, 3, rng)
    links = pd.DataFrame({"source": titles.ravel().repeat(3), "target": targets.ravel()})
    links = links[links["source"] != links["target"]].drop_duplicates(ignore_index=True)
    return {"articles": pd.DataFrame(articles), "links": links}
