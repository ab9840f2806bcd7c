"""The result of a comparison."""

from collections.abc import Mapping, Sequence
from os import PathLike

import pandas as pd

from skcross.data.files.atomic import replacing
from skcross.metrics.tally import Tally
from skcross.model_selection import presentation
from skcross.model_selection.results import Results, Settings

_TITLES = {
    "without_twins": "Without twins",
    "new_items": "New items, in lists of the whole catalogue",
    "among_new_items": "New items, ranked among themselves",
}


class Report(Results):
    """What :func:`compare` found. Print it, plot it, or write it as a page.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per model, best first. For each metric ``m``: its value ``m``, its interval ``m_low``
        to ``m_high``, the paired difference from the best model ``m_diff``, with ``m_diff_low``,
        ``m_diff_high`` and the p-value ``m_p``, all three corrected for the number of models. Then
        ``fit_seconds`` and ``serve_seconds`` per split, and the ``error`` of a model that failed.
    notes : list of str
        The caller's notes, then the split, the filters, and which held-out rows count.
    by_history : pandas.DataFrame
        The table by how many training rows a user has in the held-out domain, or elsewhere if there
        are none, with the number of ``users``.
    by_domain : pandas.DataFrame
        The table by domain.
    per_user : pandas.DataFrame
        Every measurement: a row per model, split, user and domain.
    without_twins : Report or None
        If some users have a held-out product in training too, in another domain or under another
        id: the report without those rows, and with those products left out of the lists.
    new_items, among_new_items : Report or None
        If models have item features: the report on the held-out rows of items that have no training
        row, in lists of the whole catalogue and in lists of only such items.
    concentration : pandas.DataFrame or None
        For each model, on the first split and its largest domain: the ``distinct_items`` in its
        lists, and the ``top_item``, its ``top_title`` and the ``top_share`` of lists that hold it.
    examples : pandas.DataFrame or None
        ``user, source, item, domain, title, is_hit``: a few users' latest training items, their
        held-out items, and the start of each model's list.
    errors : dict
        The cause of each failure, by model.
    metrics : list of Metric
        The metrics.
    confidence : float
        The level of the intervals.
    """

    def __init__(
        self,
        cases: pd.DataFrame,
        tallies: dict[str, Tally],
        settings: Settings,
        *,
        notes: Sequence[str] = (),
        parts: Mapping[str, "Report"] | None = None,
    ) -> None:
        super().__init__(cases, tallies, settings)
        self.notes = list(notes)
        self.without_twins = (parts or {}).get("without_twins")
        self.new_items = (parts or {}).get("new_items")
        self.among_new_items = (parts or {}).get("among_new_items")
        self.concentration: pd.DataFrame | None = None
        self.examples: pd.DataFrame | None = None

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Return the report as one self-contained page, and write it to `path` if given."""
        page = presentation.as_html(
            self, self.notes, self._parts(), self.concentration, self.examples
        )
        if path is not None:
            with replacing(path) as stream:
                stream.write(page.encode(errors="backslashreplace"))
        return page

    def __repr__(self) -> str:
        return presentation.as_text(self, self.notes, self._parts())

    def _parts(self) -> dict[str, Results]:
        parts = {title: getattr(self, name) for name, title in _TITLES.items()}
        first = self.metrics[0].name
        # Where no model knows the new items, a table of zeros would add nothing to the notes.
        return {
            title: part
            for title, part in parts.items()
            if part and (part is self.without_twins or part.table[first].any())
        }
