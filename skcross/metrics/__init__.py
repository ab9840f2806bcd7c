"""How good a list, a ranking or a predicted rating is."""

from skcross.metrics.evaluation import evaluate
from skcross.metrics.scorer import RankingScorer, ranking_scorer

__all__ = ["RankingScorer", "evaluate", "ranking_scorer"]
