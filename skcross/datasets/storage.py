"""Where data sets are kept: the user's own folder first, then a cache of downloads."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

FOLDER_VARIABLE = "SKCROSS_DATA"
CACHE_VARIABLE = "SKCROSS_CACHE"


def local_file(name: str) -> Path | None:
    """Return the file `name` in the folder that ``SKCROSS_DATA`` names, if it is there."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and (path := Path(folder, name).expanduser()).is_file():
        return path
    return None


@dataclass(frozen=True)
class Download:
    """A file of a public data set: its name here, its official address and its checksum."""

    name: str
    url: str
    checksum: str | None = None

    def fetch(self, download: bool = True) -> Path:
        """Return the local copy, which is downloaded into the cache if there is none."""
        if path := local_file(self.name):
            return path

        import pooch

        cache = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("skcross")).expanduser()
        path = cache / self.name
        remedy = f"Save {self.url} as {self.name} in a folder, and set {FOLDER_VARIABLE} to it."
        if not (download or path.is_file()):
            raise FileNotFoundError(f"{self.name} is not here, and download=False. {remedy}")
        try:
            # A progress bar only where somebody watches.
            pooch.retrieve(
                self.url, self.checksum, path.name, path.parent, progressbar=os.isatty(2)
            )
        except OSError as error:
            raise FileNotFoundError(f"Could not download {self.name}: {error}. {remedy}") from error
        return path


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
