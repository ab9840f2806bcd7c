"""From scores to exact top-k lists."""

from skcross.ranking.scorers import BlockScorer, Eligible, FactorScorer, ItemIndex, Lists, Scorer

__all__ = ["BlockScorer", "Eligible", "FactorScorer", "ItemIndex", "Lists", "Scorer"]
