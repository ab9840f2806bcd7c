"""Friends only: NSCR
==================

A fifth of Last.fm's users who have friends lose all their interactions and tags, and are served
through their friends. Without Last.fm in SKCROSS_DATA, planted data stand in.
"""

from pathlib import Path

from skcross import NSCR, FriendVote, SocialRegularization
from skcross.datasets import load_lastfm, make_cross_domain
from skcross.model_selection import BridgeUserSplit, compare

try:
    data = load_lastfm(download=False)
    item_tags = data.tag_assignments  # a model uses only the tags of its training pairs
except FileNotFoundError as error:
    print(f"Using planted data in place of Last.fm: {error}")
    data = make_cross_domain(domains=["music"], random_state=0)
    item_tags = data.item_tags

models = {
    "NSCR": NSCR(data.friends, item_tags, random_state=0),
    "social regularization": SocialRegularization(data.friends, random_state=0),
    "friend vote": FriendVote(data.friends),
}
cv = BridgeUserSplit(data.friends, n_splits=1, random_state=0)
report = compare(models, data.interactions, cv=cv)
print(report)
Path("build/examples").mkdir(parents=True, exist_ok=True)
report.plot().savefig("build/examples/nscr.png")
