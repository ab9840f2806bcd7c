"""The tags and conversions of splitters, scorers and reports."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "BridgeUserSplit": "skcross.model_selection.splitters.users.BridgeUserSplit",
    "ColdUserSplit": "skcross.model_selection.splitters.users.ColdUserSplit",
    "TemporalSplit": "skcross.model_selection.splitters.pairs.TemporalSplit",
    "WarmSplit": "skcross.model_selection.splitters.pairs.WarmSplit",
    "RankingScorer": "skcross.metrics.scorer.RankingScorer",
    "Metric": "skcross.metrics.names.Metric",
    "Report": "skcross.model_selection.report.Report",
    "Audit": "skcross.diagnostics.auditing.Audit",
    "TransferMatrix": "skcross.diagnostics.gains.TransferMatrix",
}


CONVERSIONS: Conversions = {
    3: {},
}
