"""Metric names, such as ``"ndcg@10"``."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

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
        The part before the ``@``, or ``"custom"``.
    k : int
        The cut-off, or 0 for a metric that has none.
    scorer : callable or None
        The function of a custom metric.
    """

    name: str
    kind: str
    k: int
    scorer: Callable[..., Any] | None = None

    @property
    def is_error(self) -> bool:
        """Whether it is an error of predicted ratings, so that lower is better."""
        return self.kind in ERROR

    def is_of_lists(self, n_negatives: int | None) -> bool:
        """Tell whether it is measured on the lists of ``recommend``."""
        return self.kind in VARIETY or (self.kind in ACCURACY and not n_negatives)

    def finish(self, mean: FloatArray) -> FloatArray:
        """Turn the mean over users or rows into the metric."""
        return mean**0.5 if self.kind == "rmse" else mean


def parse_metrics(given: Any, *, allow_custom: bool = False) -> list[Metric]:
    """Parse one name or several. With `allow_custom`, also functions, or a dict of either."""

    def parse(one: Any) -> Metric:
        if allow_custom and callable(one):
            return Metric(getattr(one, "__name__", type(one).__name__), "custom", 0, one)
        return _parse(one)

    if allow_custom and isinstance(given, Mapping):
        metrics = [replace(parse(one), name=name) for name, one in given.items()]
    else:
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        metrics = list(map(parse, dict.fromkeys([given] if is_one else given)))
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError("Two metrics have one name. Pass a dict of them, by names of your own.")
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
