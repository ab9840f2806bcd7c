"""Business rules, from the caller's columns and values to arrays over the catalogue."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.data import Catalogue
from skcross.data.interactions import pair_matrix
from skcross.data.tables import read_numbers
from skcross.exceptions import ParameterError, warn
from skcross.parameters import Number, Whole, check_value

#: For each attribute, one number for all its values, or a number for each of some.
Rules = Mapping[Hashable, Any]

_NO_LIMIT = 2**31 - 1


class Attribute(NamedTuple):
    """One column: `matrix` is items by `values`, true where an item has the value."""

    matrix: sparse.csr_array
    values: pd.Index

    @classmethod
    def of(cls, rows: pd.DataFrame, catalogue: Catalogue) -> Self:
        """Code ``item, domain, value`` rows, leaving out the items that `catalogue` lacks."""
        value, values = pd.factorize(rows["value"])
        shape = len(catalogue), len(values)
        return cls(pair_matrix(catalogue.find(rows), value, shape), pd.Index(values))

    @classmethod
    def of_domains(cls, catalogue: Catalogue) -> Self:
        """Return the domain as an attribute."""
        shape = len(catalogue), len(catalogue.domains)
        matrix = pair_matrix(np.arange(len(catalogue)), catalogue.item_domain, shape)
        return cls(matrix, catalogue.domains.values)

    def per_value(self, rule: Any, default: float) -> FloatArray:
        """Return the number that `rule` gives each value."""
        if not isinstance(rule, Mapping):
            return np.full(len(self.values), float(rule))
        return np.array([rule.get(value, default) for value in self.values.tolist()], dtype=float)


@dataclass(frozen=True)
class Quotas:
    """The limits on a list over some domains.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        The catalogue's items by the values that have a limit.
    most, least : ndarray
        How many items of each value a list may hold, and should hold.
    longest : int
        No list within the limits is longer.
    can_overlap : bool
        Whether an item may fall under several maximums.
    """

    matrix: sparse.csr_array
    most: IntArray
    least: IntArray
    longest: int
    can_overlap: bool

    @classmethod
    def of(
        cls, attributes: Mapping[Hashable, Attribute], max_per: Rules, min_per: Rules, on: IntArray
    ) -> Self:
        """Gather the limits, and cut them to what the items that are `on` offer can meet."""
        matrices = [sparse.csr_array((len(on), 0), dtype=bool)]
        most = least = np.empty(0, dtype=np.int64)
        longest = int(on.sum())
        for name in {**max_per, **min_per}:
            attribute = attributes[name]
            highs = attribute.per_value(max_per.get(name, _NO_LIMIT), _NO_LIMIT)
            lows = attribute.per_value(min_per.get(name, 0), 0)
            limited = np.flatnonzero((highs < _NO_LIMIT) | (lows > 0))
            matrix = attribute.matrix[:, limited]
            n_items = on @ matrix
            possible = np.minimum(highs[limited], n_items)
            longest = int(np.min(possible + on.sum() - n_items, initial=longest))
            longest = min(longest, int(possible.sum() + on @ (np.diff(matrix.indptr) == 0)))
            matrices.append(matrix)
            most = np.r_[most, highs[limited].clip(max=_NO_LIMIT).astype(np.int64)]
            least = np.r_[least, np.minimum(lows[limited], possible).astype(np.int64)]
        matrix = sparse.hstack(matrices, format="csr")
        n_maximums = matrix @ (most < _NO_LIMIT).astype(int)
        return cls(matrix, most, least, longest, bool(n_maximums.max() > 1))


def check_rules(max_per: Any, min_per: Any, boost: Any) -> None:
    """Raise an error unless each is a mapping of attributes to numbers, or to mappings of those."""
    kinds = ("max_per", max_per, Whole), ("min_per", min_per, Whole), ("boost", boost, Number)
    for parameter, rules, kind in kinds:
        if not isinstance(rules, Mapping | None):
            raise ParameterError(
                f"{parameter} must be a dict such as {{'brand': 2}}, not {rules!r}."
            )
        for name, rule in (rules or {}).items():
            for number in rule.values() if isinstance(rule, Mapping) else [rule]:
                check_value(f"{parameter}[{name!r}]", number, kind)


def read_values(features: pd.DataFrame, name: Hashable) -> pd.DataFrame:
    """Return a column as ``item, domain, value`` rows. A cell may hold a list, or ``a|b``."""
    rows = features[["item", "domain"]].assign(value=features[name])
    if rows["value"].dtype.kind in "biufmM":
        return rows.dropna()
    cells = rows["value"].astype(object)
    if pd.api.types.infer_dtype(cells) != "string":
        return rows.assign(value=cells).explode("value").dropna()
    rows = rows.assign(value=cells.str.split("|")).explode("value").dropna()
    rows = rows.assign(value=rows["value"].str.strip())
    return rows[rows["value"] != ""]


def warn_of_absent_values(name: Hashable, rule: Any, attribute: Attribute) -> None:
    """Tell the caller of a value that a rule names and no item has, as it may be misspelled."""
    if isinstance(rule, Mapping):
        values = attribute.values[attribute.matrix.sum(axis=0) > 0].tolist()
        if absent := [value for value in rule if value not in values]:
            warn(f"No item has the {name} {absent[0]!r}; some values are {values[:10]}.")


def item_boosts(attributes: Mapping[Hashable, Attribute], boost: Rules, n_items: int) -> FloatArray:
    """Add up each item's boosts. One number for a whole column is multiplied by its values."""
    total = np.zeros(n_items)
    for name, rule in boost.items():
        attribute = attributes[name]
        amounts = attribute.per_value(rule, 0)
        if not isinstance(rule, Mapping):
            try:
                amounts *= read_numbers(pd.DataFrame({name: attribute.values}), name)  # type: ignore[arg-type]
            except ValueError:
                raise ParameterError(
                    f"The column {name!r} holds no numbers, so boost must name its values, as in "
                    f"{{{name!r}: {{{attribute.values.tolist()[0]!r}: {rule}}}}}."
                ) from None
        total += attribute.matrix @ amounts
    return total
