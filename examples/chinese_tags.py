"""Chinese tags
============

Match Chinese tags across vocabularies, in simplified or traditional characters.

Douban's tags are dealt at random to two sides. Each reader is known by one book's tags from the
first side, and should be offered that book, which the catalogue knows by tags of the second only.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from skcross import Encyclopedia, ESAMatcher, GraphPropagation, LexicalMatcher
from skcross.datasets import load_table, make_cross_domain
from skcross.model_selection import compare

try:
    book_tags, articles = load_table("douban-book-tags"), load_table("zhwiki-articles")
    book_tags = book_tags[book_tags.groupby("item")["tag"].transform("size") >= 9]
    posts = ["我喜歡科幻小說和宇宙飛船", "最近在读经济和金融方面的书"]
except FileNotFoundError as error:
    print(f"Using planted words in place of Chinese ones: {error}")
    planted = make_cross_domain(domains=["book"], random_state=0)
    book_tags, articles = planted.item_tags[["item", "tag"]], planted.articles
    posts = articles["text"].head(2).tolist()

wiki = Encyclopedia.from_frame(articles)
for_readers = book_tags["tag"].isin(
    book_tags["tag"].drop_duplicates().sample(frac=0.5, random_state=0)
)
user_tags = book_tags[for_readers].rename(columns={"item": "user"})
item_tags = book_tags[~for_readers]
books = np.intersect1d(user_tags["user"], item_tags["item"])

warnings.filterwarnings("ignore", "No tag of a user")  # the lexical baseline finds no match
matcher = ESAMatcher(user_tags, item_tags, wiki)
models = {
    "literal lexical": LexicalMatcher(user_tags, item_tags, **LexicalMatcher.PAPER).fit(),
    "literal ESA": ESAMatcher(user_tags, item_tags, wiki, **ESAMatcher.PAPER).fit(),
    "literal graph": GraphPropagation(matcher, **GraphPropagation.PAPER).fit(),
    "ESA": matcher.fit(),
    "graph over ESA": GraphPropagation(matcher).fit(),
}
truth, rows = pd.DataFrame({"user": books, "item": books}), np.arange(len(books))
# The models are frozen, and the one training row leaves the popularity baseline at chance.
frozen = {name: FrozenEstimator(model) for name, model in models.items()}
print(compare(frozen, truth, cv=[(rows[:1], rows[1:])], metrics=["auc", "recall@100"]))
print(f"\n{wiki} covers {matcher.coverage_:.0%} of the tags.")

# Newcomers who only wrote a post need no refit.
newcomers = pd.DataFrame({"user": [-1, -2], "text": posts})
model = models["graph over ESA"].with_tags(user_tags=newcomers)
for user, post in newcomers.itertuples(index=False):
    item = model.recommend(user, k=1)["item"].item()
    print(f"\n{post}\n{model.explain(user, item, k=3)[['name', 'item_tag', 'concept']]}")
