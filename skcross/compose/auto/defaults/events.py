"""The components that learn from order, time, repeats and the kinds of event."""

import numpy as np

from skcross.compose.auto.defaults.design import WITH_ROWS, Design
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.times import Pace, Repeats, Trends
from skcross.compose.auto.query import History
from skcross.compose.auto.retrievers.estimators import Fitted, NextItems, SameForAll, Transitions
from skcross.compose.auto.retrievers.item_tables import (
    CoOccurrence,
    ItemNeighbours,
    SameItem,
    Successors,
    TwoHops,
)
from skcross.compose.auto.retrievers.low_rank import GraphEmbedding
from skcross.compose.auto.retrievers.popular import PopularAtTheTime
from skcross.compose.auto.stage import REPEATS, WARM
from skcross.compose.auto.timeline import has_order
from skcross.data.events import events_of
from skcross.sequential.next_item import NextItem
from skcross.sequential.trending import Trending

_LEAST_REPEATS = 0.03
_MOST_KINDS = 5
_LONG_LOG = 1_000_000
_WEIGHT_WITHOUT_ORDER = 0.25  # of the retrievers that ignore the order, where there is one


def add_events(design: Design, table: CoOccurrence) -> None:
    """Add what the single events say, where they are kept."""
    if (events := design.data.events) is None:
        return
    kinds = _add_kinds(design, table)
    if not has_order(events):
        return
    _add_order(design, table, is_cheap=len(events) < _LONG_LOG)
    if design.has_dates:
        design.retrieve("trending", SameForAll(Fitted(Trending())), warm=0.5, cold=0.7, no_rows=0.7)
        design.retrieve("popular at the time", PopularAtTheTime(), warm=3.0, cold=1.5)
        design.describe("trends", Trends())
    if len(events) > (1 + _LEAST_REPEATS) * len(design.data):
        design.retrieve(
            REPEATS, ItemNeighbours(SameItem(), History("target", half_life=64)), warm=0.0
        )
        design.describe("repeats", Repeats(kinds=kinds), [WARM])
        design.set([WARM], n_seen=48)


def _add_kinds(design: Design, table: CoOccurrence) -> tuple[int, ...]:
    """Add the neighbours of each common kind of event, if there are several. Return their codes."""
    events = events_of(design.data)
    if events.kind is None or events.kinds is None:
        return ()
    counts = np.bincount(events.kind[events.kind >= 0])
    n_kinds = min(int(np.count_nonzero(counts)), _MOST_KINDS)
    kinds = tuple(np.argsort(-counts, kind="stable")[:n_kinds].tolist()) if n_kinds > 1 else ()
    for kind in kinds:
        history = History(half_life=4 if has_order(events) else None, kind=kind)
        name = f"neighbours by {events.kinds.values[kind]} events"
        design.retrieve(name, ItemNeighbours(table, history), warm=0.0, cold=0.0)
    return kinds


def _add_order(design: Design, table: CoOccurrence, is_cheap: bool) -> None:
    # Many retrievers agree on what comes next, and a short log can afford a longer list.
    design.set(
        takes_roots=True, n_unseen=256 if is_cheap else 128, n_proposed=256 if is_cheap else 64
    )
    design.scale_weights(WARM, _WEIGHT_WITHOUT_ORDER)
    add, model = design.retrieve, Fitted(NextItem(n_jobs=1))
    last, last_four, last_six = (History(half_life=1, max_rows=n) for n in (1, 4, 6))
    add("next item", NextItems(model), warm=2.0, cold=1.0)
    add("near the last item", ItemNeighbours(Transitions(model), last), warm=0.0, cold=0.0)
    add("successors", ItemNeighbours(Successors(), last_six), warm=0.7, cold=0.3)
    add(
        "two steps on", ItemNeighbours(TwoHops(Successors(), 15, 80), last_four), warm=0.3, cold=0.3
    )
    if is_cheap:
        add(
            "predecessors", ItemNeighbours(Successors(backwards=True), last_six), warm=0.0, cold=0.0
        )
        add("successors of the last item", ItemNeighbours(Successors(), last), warm=0.0, cold=0.0)
    add("recent item neighbours", ItemNeighbours(table, History(half_life=2)), warm=0.0, cold=0.0)
    graph = GraphEmbedding(Transitions(model), 128 if is_cheap else 64, 100 if is_cheap else 20)
    design.describe("transition cosines", Cosines(graph, 3, History(half_life=1.5)), WITH_ROWS)
    design.describe("pace", Pace(), WITH_ROWS)
