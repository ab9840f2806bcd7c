"""Where data sets are kept: the user's own folder first, then a cache of downloads."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tarfile import TarError
from typing import TypeVar
from zipfile import BadZipFile

import pandas as pd

FOLDER_VARIABLE = "SKCROSS_DATA"
CACHE_VARIABLE = "SKCROSS_CACHE"
GITHUB = "https://raw.githubusercontent.com"
_MALFORMED = (ValueError, LookupError, EOFError, BadZipFile, TarError, zlib.error)

Parsed = TypeVar("Parsed")


def local_file(name: str) -> Path | None:
    """Return the file `name` in the folder that ``SKCROSS_DATA`` names, if it is there."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and (path := Path(folder, name).expanduser()).is_file():
        return path
    return None


@dataclass(frozen=True)
class Download:
    """A file of a public data set: its official address, its subfolder here and its checksum."""

    url: str
    folder: str = ""
    checksum: str | None = None

    def read(self, parse: Callable[[Path], Parsed], download: bool = True) -> Parsed:
        """Parse the local copy, which is downloaded into the cache if there is none."""
        name = Path(self.folder, self.url.rpartition("/")[2]).as_posix()
        if path := local_file(name):
            return parse(path)

        import pooch

        path = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("skcross"), name).expanduser()
        remedy = f"Save {self.url} as {name} in a folder, and set {FOLDER_VARIABLE} to that folder."
        if not (path.is_file() or download):
            raise FileNotFoundError(f"{name} is not here, and download=False. {remedy}")
        try:
            if not path.is_file():
                pooch.retrieve(
                    self.url, self.checksum, path.name, path.parent, progressbar=os.isatty(2)
                )
        except OSError as error:
            raise FileNotFoundError(f"Could not download {name}: {error}. {remedy}") from error
        try:
            return parse(path)
        except _MALFORMED as error:
            # A proxy or a log-in page may answer in place of the file, and with status 200.
            path.unlink(missing_ok=True)
            raise ValueError(
                f"What was downloaded as {name} is not the data set ({error}), so it was removed "
                f"from the cache. Try again. If that fails too: {remedy}"
            ) from error


def local_table_or(name: str, build: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return the user's own ``<name>.parquet`` if there is one, or else build the table."""
    return load_table(name) if local_file(f"{name}.parquet") else build()


def load_table(name: str) -> pd.DataFrame:
    """Read a table that you keep in the folder that ``SKCROSS_DATA`` names.

    This serves data sets that have no official download. The table is returned as it is stored.

    Parameters
    ----------
    name : str
        The file's name without ``.parquet``.

    Returns
    -------
    DataFrame

    Raises
    ------
    FileNotFoundError
        If the variable is not set or the folder lacks the file.
    """
    if path := local_file(f"{name}.parquet"):
        return pd.read_parquet(path)
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder:
        raise FileNotFoundError(
            f"{FOLDER_VARIABLE} is not set. Set it to a folder that holds {name}.parquet, "
            "or generate data with skcross.datasets.make_cross_domain()."
        )
    tables = sorted(path.stem for path in Path(folder).expanduser().glob("*.parquet"))
    raise FileNotFoundError(
        f"There is no {name}.parquet in {folder}, the folder that {FOLDER_VARIABLE} names. "
        f"Put the file there, or choose one of its tables: {', '.join(tables) or 'it has none'}."
    )
