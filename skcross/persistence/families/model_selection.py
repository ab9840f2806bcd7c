"""The tags and conversions of splitters, scorers, reports and business rules."""

from skcross.persistence.conversions import Conversions, State, Tags

TAGS: Tags = {
    "BridgeUserSplit": "skcross.model_selection.splitters.users.BridgeUserSplit",
    "ColdUserSplit": "skcross.model_selection.splitters.users.ColdUserSplit",
    "TemporalSplit": "skcross.model_selection.splitters.temporal.TemporalSplit",
    "WarmSplit": "skcross.model_selection.splitters.warm.WarmSplit",
    "LastItemSplit": "skcross.model_selection.splitters.temporal.LastItemSplit",
    "ColdItemSplit": "skcross.model_selection.splitters.items.ColdItemSplit",
    "NewDomainSplit": "skcross.model_selection.splitters.users.NewDomainSplit",
    "RankingScorer": "skcross.metrics.scorer.RankingScorer",
    "Metric": "skcross.metrics.names.Metric",
    "Report": "skcross.model_selection.report.Report",
    "ReportSettings": "skcross.model_selection.results.Settings",
    "Tally": "skcross.metrics.tally.Tally",
    "Audit": "skcross.diagnostics.auditing.Audit",
    "TransferMatrix": "skcross.diagnostics.gains.TransferMatrix",
    "Rerank": "skcross.compose.rerank.Rerank",
}


def _count_every_row(state: State) -> None:
    state.update(exclude_seen=True, min_rating=None)


def _gather_settings(state: State) -> None:
    from skcross.model_selection.results import Settings

    runs = state["table"][["fit_seconds", "serve_seconds", "error"]]
    options = state["confidence"], state.pop("_seed"), state.pop("_n_negatives")
    state.update(_settings=Settings(state["metrics"], runs, *options, pooled=()), notes=[])
    parts = "without_twins", "new_items", "among_new_items", "concentration", "examples"
    state.update(dict.fromkeys(parts))


CONVERSIONS: Conversions = {
    3: {"RankingScorer": _count_every_row, "Report": _gather_settings},
}
