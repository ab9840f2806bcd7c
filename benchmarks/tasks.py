"""The real cold and warm tasks with shared users. SKCROSS_DATA names the folder of the tables."""

from dataclasses import dataclass

import pandas as pd

from skcross.datasets import load_table
from skcross.model_selection import ColdUserSplit, WarmSplit


@dataclass(frozen=True)
class Task:
    """A fifth of the shared users (cold) or of the rows (warm) of one domain is held out."""

    table: str
    target: str
    is_cold: bool

    @property
    def name(self) -> str:
        return f"{self.table}: {self.target}, {'cold' if self.is_cold else 'warm'}"

    def load(self) -> pd.DataFrame:
        return load_table(self.table)[["user", "item", "domain"]]

    def splitter(self, n_splits: int = 1, random_state: int = 0) -> ColdUserSplit | WarmSplit:
        kind = ColdUserSplit if self.is_cold else WarmSplit
        return kind(self.target, n_splits=n_splits, random_state=random_state)

    def split(self, random_state: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        X = self.load()
        train, test = next(self.splitter(1, random_state).split(X))
        return X.iloc[train], X.iloc[test]


def _cold_and_warm(*targets: tuple[str, str]) -> list[Task]:
    return [Task(table, target, is_cold) for table, target in targets for is_cold in (True, False)]


#: The tasks on which defaults are chosen.
DEVELOPMENT = _cold_and_warm(
    ("douban", "music"), ("amazon-toys-beauty", "beauty"), ("steam", "rpg")
)

#: The tasks that only judge them.
REPORTING = _cold_and_warm(
    ("douban", "book"),
    ("amazon-toys-beauty", "toys"),
    ("amazon-cloth-sport", "sport"),
    ("amazon-game-video-cold", "video"),
    ("ciao-interactions", "1"),
)
