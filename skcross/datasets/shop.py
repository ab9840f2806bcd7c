"""A made-up shop whose customers follow their tastes, the order of a series and new releases."""

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skcross.datasets.synthetic import draw_members
from skcross.limits import require_memory
from skcross.parameters import Count, Seed, check_value, draw_seed

# A theme's genre of books, its genre of music, and the nouns of its titles.
_THEMES = [
    ("crime", "jazz", "Alibi Alley Detective Smoke Witness"),
    ("science fiction", "electronic", "Orbit Signal Circuit Comet Machine"),
    ("fantasy", "metal", "Dragon Crown Sword Tower Oath"),
    ("romance", "soul", "Promise Heart Letter Kiss Wedding"),
    ("history", "classical", "Empire Court Voyage Cathedral Century"),
    ("nature", "folk", "River Meadow Harvest Forest Sparrow"),
    ("western", "country", "Saddle Canyon Ranch Trail Frontier"),
    ("travel", "reggae", "Island Harbour Market Lagoon Caravan"),
]
_ADJECTIVES = ("Silent", "Golden", "Last", "Hidden", "Broken", "Midnight", "Distant", "Winter")
_VOLUMES = ("I", "II", "III")
_DOMAINS = np.array(["book", "music"])
_OPENING, _DAYS = pd.Timestamp("2023-01-01"), 730
_FOLLOWS_SERIES, _STRAYS = 0.45, 0.15
_NOVELTY_DAYS, _N_BROWSED = 60, 12


def make_shop(n_users: Count = 1500, *, random_state: Seed = None) -> Bunch:
    """Generate two years of orders in a shop of books and music, and its catalogue.

    Three patterns are planted. A customer has two favourite themes, each of which joins a genre of
    books to one of music. An item is often followed by the next volume of its series. And items
    are released throughout and sell best while they are new, when only the catalogue describes
    them.

    Parameters
    ----------
    n_users : int, default=1500
        The number of customers. There are 480 items in each domain.
    random_state : int, RandomState or None
        Fixes the result.

    Returns
    -------
    Bunch
        ``interactions`` (user, item, domain, rating, time) and ``item_features`` (item, domain,
        title, genre, price, released).

    Examples
    --------
    >>> list(make_shop(100, random_state=0).item_features.columns)
    ['item', 'domain', 'title', 'genre', 'price', 'released']
    """
    check_value("n_users", n_users, Count)
    require_memory(1e4 * n_users, f"Making {n_users:,} customers", "Ask for fewer.")
    rng = np.random.default_rng(draw_seed(random_state))
    items = _make_items(rng)
    rows = _make_orders(n_users, items, rng).sort_values("day", ignore_index=True)
    bought = items.iloc[rows["code"]].reset_index(drop=True)
    return Bunch(
        interactions=pd.concat(
            [rows["user"], bought[["item", "domain"]], rows["rating"]], axis=1
        ).assign(time=_dates(rows["day"], "s")),
        item_features=items[["item", "domain", "title", "genre", "price"]].assign(
            released=_dates(items["day"], "D")
        ),
    )


def _dates(days: pd.Series, precision: str) -> pd.Series:
    return (_OPENING + pd.to_timedelta(days, "D")).dt.floor(precision).dt.as_unit("us")


def _make_items(rng: np.random.Generator) -> pd.DataFrame:
    """Return the catalogue, with the volumes of each series in a row."""
    series = [
        (number % 2, theme, genres[number % 2], f"The {adjective} {noun}")
        for theme, (*genres, nouns) in enumerate(_THEMES)
        for noun in nouns.split()
        for number, adjective in enumerate(rng.permutation(_ADJECTIVES))
    ]
    items = pd.DataFrame(series, columns=["domain", "theme", "genre", "series"])
    items["day"] = rng.uniform(-_DAYS / 2, _DAYS - 30, len(items))
    items["appeal"] = rng.lognormal(0, 0.5, len(items))
    items = items.merge(pd.DataFrame({"volume": range(len(_VOLUMES))}), how="cross")
    return items.assign(
        # Shuffled, the ids say nothing about order or content.
        item=[f"sku-{number:04}" for number in rng.permutation(len(items))],
        domain=_DOMAINS[items["domain"]],
        shelf=2 * items["theme"] + items["domain"],
        title=items["series"] + " " + np.take(_VOLUMES, items["volume"]),
        price=rng.integers(6, 25, len(items)) - 0.01,
        day=items["day"] + 14 * items["volume"],
    )


def _make_orders(n_users: int, items: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Let all customers take their first step at once, then their second, and so on."""
    released, appeal, volume, theme, shelf = (
        items[name].to_numpy() for name in ("day", "appeal", "volume", "theme", "shelf")
    )
    favourites = rng.integers(len(_THEMES), size=(n_users, 2))
    pause = rng.gamma(4, 8, n_users)  # the mean number of days between two orders
    user, day = np.arange(n_users), rng.uniform(0, _DAYS, n_users)
    last, steps = np.full(n_users, len(items) - 1), []
    while len(user):
        wanted = favourites[user, (rng.random(len(user)) < 0.3).astype(int)]
        strays = rng.random(len(user)) < _STRAYS
        wanted[strays] = rng.integers(len(_THEMES), size=strays.sum())
        shelves = np.repeat(2 * wanted + rng.integers(2, size=len(user)), _N_BROWSED)
        browsed = draw_members(shelves, shelf, appeal / (1 + volume), rng).reshape(len(user), -1)
        age = day[:, None] - released[browsed]
        novelty = np.where(age < 0, 0, 0.2 + np.exp(-np.abs(age) / _NOVELTY_DAYS))
        chosen = (novelty / rng.exponential(size=age.shape)).argmax(axis=1)
        code = browsed[np.arange(len(user)), chosen]

        sequel = (last + 1) % len(items)
        follows = (volume[sequel] > 0) & (released[sequel] < day)
        code = np.where(follows & (rng.random(len(user)) < _FOLLOWS_SERIES), sequel, code)
        is_liked = (theme[code, None] == favourites[user]).any(axis=1)
        rating = np.clip(np.rint(rng.normal(3 + 1.3 * is_liked, 0.8)), 1, 5)
        step = pd.DataFrame({"user": user, "code": code, "rating": rating, "day": day})
        steps.append(step[released[code] < day])

        day = day + rng.exponential(pause[user])
        stays = (day < _DAYS) & (rng.random(len(user)) < 0.97)
        user, day, last = user[stays], day[stays], code[stays]
    return pd.concat(steps).drop_duplicates(["user", "code"])
