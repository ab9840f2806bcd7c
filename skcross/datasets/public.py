"""Public data sets, from those who collected them."""

import csv
import re
import tarfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from urllib.parse import unquote
from zipfile import ZipFile

import pandas as pd
from sklearn.utils import Bunch

from skcross.data.files.reading import read_interactions
from skcross.datasets.storage import GITHUB, Download, local_table_or
from skcross.parameters import check_value

_GROUPLENS = "https://files.grouplens.org/datasets"
_SNAP = "https://snap.stanford.edu/data"
_AMAZON = {
    2014: f"{_SNAP}/amazon/productGraph/categoryFiles/reviews_{{}}_5.json.gz",
    2018: "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_v2/categoryFilesSmall/{}_5.json.gz",
}
_LASTFM = Download(
    f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
    checksum="md5:296d61afe4e8632b173fc2dd3be20ce2",
)
# Its publishers replace this file from time to time, so no checksum holds for it.
_MOVIELENS = Download(f"{_GROUPLENS}/movielens/ml-latest-small.zip")
_WIKISPEEDIA_TEXTS = Download(f"{_SNAP}/wikispeedia/wikispeedia_articles_plaintext.tar.gz")
_WIKISPEEDIA_LINKS = Download(f"{_SNAP}/wikispeedia/wikispeedia_paths-and-graph.tar.gz")
_GOODBOOKS = f"{GITHUB}/zygmuntz/goodbooks-10k/6dd165b555a7b47b2dd36743a425776e641ff50c"
_SHELVES_A_BOOK = 30


def _tag_tables(assignments: pd.DataFrame) -> dict[str, pd.DataFrame]:
    counts = {
        f"{owner}_tags": assignments.groupby([owner, "tag"]).size().reset_index(name="weight")
        for owner in ("user", "item")
    }
    return {**counts, "tag_assignments": assignments}


def load_lastfm(*, download: bool = True) -> Bunch:
    """Load Last.fm's play counts, friendships and tags: 1,892 users and 17,632 artists.

    From HetRec 2011 (Cantador, Brusilovsky and Kuflik), for non-commercial use.

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    Bunch
        ``interactions`` (user, item, domain, weight), ``friends`` (user, friend), ``titles``
        (item, title), ``tag_assignments`` (user, item, tag), and their counts as ``user_tags``
        and ``item_tags``. People tag what they play, so in an evaluation give a model
        ``tag_assignments`` as its tags: it then uses only those of its training pairs.
    """
    return _LASTFM.read(_parse_lastfm, download)


def _parse_lastfm(path: Path) -> Bunch:
    with ZipFile(path) as archive:

        def read(name: str, *columns: str, **options: Any) -> pd.DataFrame:
            # Artists' names hold bare quotes.
            options |= {"sep": "\t", "quoting": csv.QUOTE_NONE}
            return _read_member(archive, f"{name}.dat", columns, **options)

        plays = read("user_artists", "user", "item", "weight")
        friends = read("user_friends", "user", "friend")
        titles = read("artists", "item", "title")
        words = read("tags", "id", "tag", encoding="latin-1").set_index("id")["tag"]
        assignments = read("user_taggedartists", "user", "item", "tag")
    plays.insert(2, "domain", "music")
    assignments["tag"] = assignments["tag"].map(words)
    return Bunch(interactions=plays, friends=friends, titles=titles, **_tag_tables(assignments))


def load_movielens(*, download: bool = True) -> Bunch:
    """Load MovieLens latest-small: about 100,000 ratings by 600 users, with tags and genres.

    By Harper and Konstan (2015), for research use.

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    Bunch
        ``interactions`` (user, item, domain, rating, time in Unix seconds), ``titles`` (item,
        title, genres), ``tag_assignments`` (user, item, tag), and their counts as ``user_tags``
        and ``item_tags``.
    """
    return _MOVIELENS.read(_parse_movielens, download)


def _parse_movielens(path: Path) -> Bunch:
    with ZipFile(path) as archive:

        def read(name: str, *columns: str) -> pd.DataFrame:
            return _read_member(archive, f"ml-latest-small/{name}.csv", columns)

        ratings = read("ratings", "user", "item", "rating", "time")
        titles = read("movies", "item", "title", "genres")
        assignments = read("tags", "user", "item", "tag")
    ratings.insert(2, "domain", "movie")
    return Bunch(interactions=ratings, titles=titles, **_tag_tables(assignments))


def _read_member(archive: ZipFile, name: str, columns: Sequence[str], **options: Any) -> Any:
    """Read a file's first columns under our own names. "null" and "NA" are words here."""
    with archive.open(name) as stream:
        first = range(len(columns))
        return pd.read_csv(
            stream, header=0, names=columns, usecols=first, na_filter=False, **options
        )


def load_amazon(
    categories: str | Sequence[str], *, year: Literal[2014, 2018] = 2014, download: bool = True
) -> pd.DataFrame:
    """Load Amazon's 5-core reviews, with a domain for each category.

    By McAuley et al. (2015) and Ni, Li and McAuley (2019). A large category is gigabytes.

    Parameters
    ----------
    categories : str or list of str
        As in the names of the published files: ``["Toys_and_Games", "Beauty"]``.
    year : {2014, 2018}, default=2014
        The edition.
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    DataFrame
        ``user, item, domain, rating, time, review``, without the copies that would leak from a
        test set into training. A review that is listed under several sizes or colours of a product
        is kept once, and of the rows that repeat a user and an item only the latest.
    """
    check_value("year", year, Literal[2014, 2018])
    names = [categories] if isinstance(categories, str) else list(categories)
    if odd := [name for name in names if not re.fullmatch(r"\w+", name)]:
        raise ValueError(f"{odd[0]!r} is no category. They are spelled like 'Toys_and_Games'.")

    def read(name: str) -> pd.DataFrame:
        file = Download(_AMAZON[year].format(name), "amazon")
        return file.read(lambda path: read_interactions({name: path}), download)

    reviews = pd.concat(map(read, dict.fromkeys(names)), ignore_index=True)
    if year == 2018:
        # Always the first ASIN, so that a product's reviews stay together.
        copy = reviews.columns.intersection(["user", "rating", "time", "review"]).tolist()
        reviews = reviews.sort_values(["item", "domain"]).drop_duplicates(copy).sort_index()
    reviews = reviews.sort_values("time", kind="stable")
    latest = reviews.drop_duplicates(["user", "item", "domain"], keep="last")
    return latest.sort_index().reset_index(drop=True)


def load_goodbooks_tags(*, download: bool = True) -> pd.DataFrame:
    """Load the 30 commonest Goodreads shelves of 10,000 books.

    From goodbooks-10k (Zając, 2017), under CC BY-SA 4.0.

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    DataFrame
        ``item, title, tag, weight``, where the weight is how often the book was so shelved.
    """

    def build() -> pd.DataFrame:
        def read(name: str, *columns: str) -> pd.DataFrame:
            parse = partial(pd.read_csv, usecols=columns, keep_default_na=False)
            return Download(f"{_GOODBOOKS}/{name}.csv", "goodbooks").read(parse, download)

        books = read("books", "book_id", "goodreads_book_id", "title")
        counts = read("book_tags", "goodreads_book_id", "tag_id", "count")
        tags = read("tags", "tag_id", "tag_name")
        table = counts.merge(books, on="goodreads_book_id").merge(tags, on="tag_id")
        table = table.rename(columns={"book_id": "item", "tag_name": "tag", "count": "weight"})
        table = table.sort_values(["item", "weight"], ascending=[True, False], kind="stable")
        commonest = table.groupby("item").head(_SHELVES_A_BOOK).reset_index(drop=True)
        return commonest[["item", "title", "tag", "weight"]]

    return local_table_or("goodbooks-item-tags", build)


def load_wikispeedia(*, download: bool = True) -> Bunch:
    """Load the 4,604 linked articles of the 2007 Schools Wikipedia, for an `Encyclopedia`.

    From Wikispeedia (West, Pineau and Precup, 2009; West and Leskovec, 2012), under the GFDL.

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    Bunch
        ``articles`` (title, text) and ``links`` (source, target).
    """

    def read_articles() -> pd.DataFrame:
        texts = _WIKISPEEDIA_TEXTS.read(partial(_unpack, r"[^.].*\.txt"), download)
        return pd.DataFrame(sorted(texts.items()), columns=["title", "text"])

    def read_links() -> pd.DataFrame:
        texts = _WIKISPEEDIA_LINKS.read(partial(_unpack, r"links\.tsv"), download)
        lines = texts["links"].splitlines()
        pairs = [unquote(line).split("\t") for line in lines if line and not line.startswith("#")]
        return pd.DataFrame(pairs, columns=["source", "target"])

    return Bunch(
        articles=local_table_or("wikispeedia-articles", read_articles),
        links=local_table_or("wikispeedia-links", read_links),
    )


def _unpack(pattern: str, file: Path) -> dict[str, str]:
    """Return the text of the files in a tar archive whose names match, by their decoded stems."""
    texts = {}
    with tarfile.open(file) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            if re.fullmatch(pattern, path.name) and (stream := archive.extractfile(member)):
                texts[unquote(path.stem)] = stream.read().decode()
    return texts
