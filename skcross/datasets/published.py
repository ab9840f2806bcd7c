"""Data sets as papers prepared them, from the papers' own repositories."""

from itertools import product
from pathlib import Path
from typing import Literal

import pandas as pd

from skcross.datasets.storage import GITHUB, Download, local_table_or
from skcross.parameters import check_value

_DOUBAN = f"{GITHUB}/fengzhu1/GA-DTCDR/b9f22b3cbdc78efa3d41e1f3ea60a2c14c9be13f/Data"
_GOWALLA = f"{GITHUB}/gusye1234/LightGCN-PyTorch/master/data/gowalla"
_DISENCDR = f"{GITHUB}/cjx96/DisenCDR/4e6d60bad4d5/dataset"
_CDRIB = f"{GITHUB}/cjx96/CDRIB/bd9894565ce0/dataset"

# In CDRIB's files, only the ids below this are one person in both domains.
_N_SHARED_USERS, _VIDEO_USER_OFFSET = 2179, 100_000


def _read_tabs(url: str, folder: str, download: bool, *more: str) -> pd.DataFrame:
    columns = ["user", "item", *more]
    types = {"user": "int64", "item": "int64"}
    options = {"sep": "\t", "names": columns, "usecols": range(len(columns)), "dtype": types}
    return Download(url, folder).read(
        lambda path: _with_rows(pd.read_csv(path, **options)), download
    )


def _with_rows(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise ValueError("it has no rows")
    return table


def load_douban(*, download: bool = True) -> pd.DataFrame:
    """Load Douban's book and music ratings: 165,750 rows by 2,216 users, 1,566 of them in both.

    By Zhu et al., "DTCDR" (CIKM 2019) and "GA-DTCDR" (IJCAI 2020).

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    DataFrame
        ``user, item, domain, rating``.
    """

    def read(domain: str) -> pd.DataFrame:
        url = f"{_DOUBAN}/douban_{domain}/ratings.dat"
        ratings = _read_tabs(url, f"douban/{domain}", download, "rating")
        ratings.insert(2, "domain", domain)
        return ratings

    return local_table_or(
        "douban", lambda: pd.concat(map(read, ["book", "music"]), ignore_index=True)
    )


def load_gowalla(*, download: bool = True) -> pd.DataFrame:
    """Load Gowalla's check-ins, in the split that NGCF and LightGCN report on.

    By Cho, Myers and Leskovec (KDD 2011), split by Wang et al. (SIGIR 2019).

    Parameters
    ----------
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    DataFrame
        ``user, item, domain, split``, where the split is "train" or "test".
    """

    def parse(path: Path) -> pd.DataFrame:
        # A line is a user and then their items.
        fields = pd.Series(path.read_text().splitlines(), dtype=object).str.split()
        pairs = pd.DataFrame({"user": fields.str[0], "item": fields.str[1:]}).explode("item")
        return _with_rows(pairs.dropna().astype("int64"))

    def read(split: str) -> pd.DataFrame:
        pairs = Download(f"{_GOWALLA}/{split}.txt", "gowalla").read(parse, download)
        return pairs.assign(domain="places", split=split)

    return local_table_or(
        "gowalla", lambda: pd.concat(map(read, ["train", "test"]), ignore_index=True)
    )


def load_amazon_split(
    name: Literal["cloth-sport", "game-video-cold"], *, download: bool = True
) -> pd.DataFrame:
    """Load a pair of Amazon categories, in the split that cross-domain papers report on.

    Parameters
    ----------
    name : {"cloth-sport", "game-video-cold"}
        The leave-one-out split of DisenCDR (Cao et al., SIGIR 2022), or the cold-user split of
        CDRIB (Cao et al., ICDE 2022). CDRIB's files reuse the ids from 2179 up for other people,
        so 100000 is added to those of video.
    download : bool, default=True
        Whether to download what is neither in ``SKCROSS_DATA`` nor in the cache.

    Returns
    -------
    DataFrame
        ``user, item, domain, split``, where the split is "train", "valid" or "test".
    """
    check_value("name", name, Literal["cloth-sport", "game-video-cold"])
    if name == "cloth-sport":
        root, pair, splits = _DISENCDR, ("cloth", "sport"), ["train", "test"]
    else:
        root, pair, splits = _CDRIB, ("game", "video"), ["train", "valid", "test"]

    def build() -> pd.DataFrame:
        parts = []
        for (domain, other), split in product([pair, pair[::-1]], splits):
            url = f"{root}/{domain}_{other}/{split}.txt"
            part = _read_tabs(url, f"amazon-{name}/{domain}", download)
            if domain == "video":
                part.loc[part["user"] >= _N_SHARED_USERS, "user"] += _VIDEO_USER_OFFSET
            parts.append(part.assign(domain=domain, split=split))
        return pd.concat(parts, ignore_index=True)

    return local_table_or(f"amazon-{name}", build)
