"""Metric names, such as ``"ndcg@10"``."""

from collections.abc import Iterable
from dataclasses import dataclass

from skcross._typing import FloatArray

ACCURACY = ("precision", "recall", "f1", "hit_rate", "map", "ap", "mrr", "ndcg")
VARIETY = ("coverage", "novelty")
ERROR = ("rmse", "mae")

_ALIASES = {"p": "precision", "r": "recall", "hr": "hit_rate", "hit": "hit_rate"}


@dataclass(frozen=True)
class Metric:
    """A parsed metric name.

    Attributes
    ----------
    name : str
        As the caller wrote it.
    kind : str
        The part before the ``@``.
    k : int
        The cut-off, or 0 for a metric that has none.
    """

    name: str
    kind: str
    k: int

    @property
    def is_error(self) -> bool:
        """Whether it is an error of predicted ratings, so that lower is better."""
        return self.kind in ERROR

    def finish(self, mean: FloatArray) -> FloatArray:
        """Turn the mean over users or rows into the metric."""
        return mean**0.5 if self.kind == "rmse" else mean


def parse_metrics(names: str | Iterable[str]) -> list[Metric]:
    """Parse one name or several."""
    metrics = [_parse(name) for name in dict.fromkeys([names] if isinstance(names, str) else names)]
    if not metrics:
        raise ValueError("Name at least one metric, such as 'ndcg@10'.")
    return metrics


def _parse(name: str) -> Metric:
    kind, at, k = str(name).strip().lower().partition("@")
    kind = _ALIASES.get(kind, kind)
    if kind in ("auc", *ERROR) and not at:
        return Metric(name, kind, 0)
    if kind not in (*ACCURACY, *VARIETY):
        with_k = ", ".join(f"{known}@k" for known in (*ACCURACY, *VARIETY))
        raise ValueError(f"Unknown metric {name!r}; choose from {with_k}, auc, rmse and mae.")
    if not k.isdecimal() or not 1 <= int(k) <= 10**9:
        raise ValueError(f"The metric {name!r} needs a cut-off k of at least 1, as in '{kind}@10'.")
    return Metric(name, kind, int(k))
