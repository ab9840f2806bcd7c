"""Differences between models, paired over users."""

import pandas as pd
from scipy import stats

from benchmarks.results import format_cell


def paired_gains(per_user: pd.DataFrame, pairs: dict[str, tuple[str, str]]) -> pd.Series:
    """Write each pair's mean difference in NDCG@10, with its 95% interval over distinct users."""
    values = per_user.pivot_table("ndcg@10", "user", "model", observed=True)

    def gain(model: str, other: str) -> str:
        low, high = stats.ttest_rel(values[model], values[other]).confidence_interval()
        mean, low, high = (format_cell(x, "+.3f") for x in ((low + high) / 2, low, high))
        return f"{mean} ({low} to {high})"

    return pd.Series({name: gain(*pair) for name, pair in pairs.items()})
