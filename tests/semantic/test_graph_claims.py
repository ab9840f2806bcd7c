"""Each mechanism of the plain graph gains on data that are made to need it."""

import numpy as np
import pandas as pd
from scipy import stats

from skcross import Encyclopedia, ESAMatcher, GraphPropagation
from skcross.metrics import evaluate

N_TOPICS, N_OWNERS, N_WORDS = 20, 200, 4


def ndcg_by_topic(link_weight, slang, propagates=True):
    """Give each topic an article in its users' words, linked to one in its items' words."""
    rng, topics = np.random.default_rng(0), np.arange(N_TOPICS)

    def words(kind, topic):
        return [f"{kind}{topic}x{word}" for word in range(N_WORDS)]

    def tags(owner, kind_of):
        rows = [
            (each, tag)
            for each in range(N_OWNERS)
            for kind in kind_of(each)
            for tag in rng.choice(words(kind, each % N_TOPICS), 2, replace=False)
        ]
        return pd.DataFrame(rows, columns=[owner, "tag"])

    # Every article also mentions a word of the other side, which for half of them is any word.
    texts = [
        " ".join(
            [*words(kind, topic) * 3, words(other, topic if topic % 2 else rng.choice(topics))[0]]
        )
        for kind, other in ("ui", "iu")
        for topic in topics
    ]
    links = {"source": topics, "target": topics + N_TOPICS}
    wiki = Encyclopedia.from_frame({"title": range(len(texts)), "text": texts}, links)

    # No article holds the slang "s". The first users know nothing else.
    user_tags = tags("user", lambda user: "u" if not slang else "s" if user < 60 else "us")
    matcher = ESAMatcher(user_tags, tags("item", lambda _: "i"), wiki, link_weight=link_weight)
    model = GraphPropagation(matcher) if propagates else matcher
    model.set_params(**GraphPropagation.PAPER).fit()

    owners = pd.DataFrame({"id": range(N_OWNERS), "topic": np.arange(N_OWNERS) % N_TOPICS})
    truth = owners.head(60).merge(owners, on="topic").set_axis(["user", "topic", "item"], axis=1)
    ndcg = evaluate(model.recommend(range(60)), truth, ["ndcg@10"], per_user=True)
    return ndcg["ndcg@10"].to_numpy().reshape(-1, N_TOPICS).mean(axis=0)


def test_links_gain_where_related_articles_share_no_words():
    linked, plain = (ndcg_by_topic(weight, slang=False) for weight in (0.5, 0))
    assert stats.ttest_rel(linked, plain, alternative="greater").pvalue < 0.001


def test_propagation_gains_where_the_encyclopedia_misses_a_users_tags():
    graph, direct = (ndcg_by_topic(0.5, slang=True, propagates=each) for each in (True, False))
    assert stats.ttest_rel(graph, direct, alternative="greater").pvalue < 0.001
