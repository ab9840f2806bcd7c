"""What ``skcross compare`` runs on when no file is named."""

from argparse import Namespace
from typing import Any

import pandas as pd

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


def explain_demo(report: Any) -> str:
    """Show one of the default model's lists, and say why it leads if it does."""
    rows = report.examples[report.examples["user"] == report.examples["user"].iloc[0]]
    titles = rows["title"].mask(rows["is_hit"], rows["title"] + " (bought next)")
    lines = []
    for source, heading in (
        ("history", "One held-out customer had bought, latest first:"),
        ("autocross", "AutoCross recommends:"),
    ):
        lines += ["", heading, *("  " + titles[rows["source"] == source])]
    return "\n".join(lines + ["", _REASON] * (report.best() == ["autocross"]))
