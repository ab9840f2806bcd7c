"""From scores to exact top-k lists."""

from skcross.ranking.factors import FactorScorer, ItemIndex
from skcross.ranking.lists import Eligible, Lists
from skcross.ranking.scorers import BlockScorer, Scorer, start_numba

__all__ = ["BlockScorer", "Eligible", "FactorScorer", "ItemIndex", "Lists", "Scorer", "start_numba"]
