"""What ``skcross compare`` runs on when no file is named."""

from argparse import Namespace
from typing import Any

import pandas as pd
from sklearn.base import clone

import skcross
from skcross.cli.model_names import model_class
from skcross.datasets import make_cross_domain, make_shop

_SHOP = (
    "No file was named, so this is a demo on a generated shop. Its customers keep to themes that "
    "join books to music, often go on to a series' next volume, and favour new releases."
)
_REASON = (
    "AutoCross leads because it combines what each of the others knows alone: who bought what\n"
    "(ease), what follows what (nextitem), and the titles and genres of new items (contentfilter)."
)
DEMO_MODELS = ["autocross", "ease", "nextitem", "contentfilter"]
# Their models need no friends, tags or reviews, which the shop lacks.
_FAMILIES = {"collaborative", "compose", "content", "sequential", "transfer"}


def demo_data(options: Namespace) -> tuple[pd.DataFrame, dict[str, Any], str]:
    """Return interactions, side data that suit the chosen models, and a note on them."""
    options.target = options.target or "music"
    names = [layer for name in options.models or () for layer in name.split(":")]
    families = {model_class(name).__module__.split(".")[1] for name in names}
    if families <= _FAMILIES and options.split != "bridge":
        shop = make_shop(random_state=options.seed)
        return shop.interactions, {"item_features": shop.item_features}, _SHOP
    data = make_cross_domain(random_state=options.seed)
    side = {name: data[name] for name in ("friends", "user_tags", "item_tags")}
    side["encyclopedia"] = skcross.Encyclopedia.from_frame(data.articles, data.links)
    note = "No file was named, so this is a demo on generated reviews, friends and tags."
    return data.interactions, side, note


def explain_demo(
    report: Any, models: dict[str, Any], table: pd.DataFrame, options: Namespace
) -> str:
    """Say why the default model leads, if it does, and show one of its lists."""
    if options.models or options.split or report.table.index[0] != "autocross":
        return ""
    titles = make_shop(random_state=options.seed).item_features.set_index("item")
    names = titles["title"] + " (" + titles["genre"] + ")"
    recent = table[table["domain"] == options.target].iloc[::-1]
    user = recent["user"][recent.groupby("user")["item"].transform("size") > 3].iloc[0]
    model = clone(models["autocross"]).fit(table)
    lists = skcross.recommend(model, user, 3, domain=options.target)
    lines = ["", _REASON, "", f"Customer {user} last bought:"]
    lines += [
        f"  {row.time:%Y-%m-%d}  {names[row.item]}"
        for row in table[table["user"] == user].tail(3).itertuples()
    ]
    lines += ["AutoCross recommends:"]
    lines += [f"  {row.rank}. {names[row.item]}" for row in lists.itertuples()]
    return "\n".join(lines)
