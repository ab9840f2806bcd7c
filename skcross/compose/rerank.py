"""Business rules over any model's lists."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray, FloatArray, Table
from skcross.base import Recommender
from skcross.base.history import as_history, is_session
from skcross.base.request import Audience, as_filter_table, read_domains
from skcross.base.snapshots import on_snapshot
from skcross.compose.rules import attributes
from skcross.compose.rules.attributes import Attribute, Quotas, Rules
from skcross.compose.wrapper import Wrapper, updated_copy
from skcross.data import Interactions, SideTables, as_table, encode
from skcross.data.features import take_rows
from skcross.data.tables import is_table, with_ratings
from skcross.exceptions import expecting_unknown_users, warn_of_unknown_users
from skcross.nesting import if_inner_has, recommend, unwrap
from skcross.parameters import Count, Fraction, check_value

if TYPE_CHECKING:
    from skcross.compose.rules.selection import Policy


class Rerank(Wrapper):
    """Apply quotas, boosts and diversity to a model's lists.

    The model's best `n_candidates` items compete for a user's list, with their scores rescaled from
    1 for the first to 0 for the last. The quotas reach as far down the model's ranking as they
    must, so a list is short only if no longer one keeps to the maximums. Lists keep the model's
    ``score``, and ``rank`` gives the new order. Only `recommend` applies the rules.

    Parameters
    ----------
    estimator : estimator
        A skcross model, or a pipeline or search that ends in one. Wrap one that is fitted already
        in ``FrozenEstimator``, and call ``fit()``.
    item_features : table, optional
        ``item[, domain]`` and the columns that the rules name; by default the model's own. A cell
        may hold several values, as a list or as ``a|b``. No rule applies to a missing value. A rule
        on ``"domain"`` needs no table.
    max_per : dict, optional
        The most items of a value in a list: ``{"brand": 2}`` for each brand, or
        ``{"brand": {"acme": 2}}`` for some.
    min_per : dict, optional
        The fewest, in the same form. A minimum gives way to a maximum, to `k` and to the filters.
    boost : dict, optional
        What to add to the rescaled score: ``{"brand": {"acme": 0.2}}``, or ``{"margin": 0.01}``
        for so much per unit of a numeric column. A negative number demotes.
    diversity : float, default=0.0
        From 0 to 1: the weight of an item's similarity to those already chosen, against that of its
        score (maximal marginal relevance). Similarity is the cosine of two items' features or,
        without `item_features`, of their sets of users.
    n_candidates : int, default=100
        How many of the model's items boosts and diversity choose among; at least `k`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    values_ : dict
        The ``item, domain, value`` rows of each column that a rule names.
    features_ : Interactions or None
        The coded `item_features`, if diversity needs them.

    References
    ----------
    Carbonell and Goldstein, "The use of MMR, diversity-based reranking for reordering documents and
    producing summaries", SIGIR 1998.

    Examples
    --------
    >>> from skcross import Popularity
    >>> X = pd.DataFrame({"user": [1, 2, 3, 1, 2, 1], "item": list("aaabbc")})
    >>> products = pd.DataFrame({"item": list("abc"), "brand": ["acme", "acme", "zen"]})
    >>> model = Rerank(Popularity(), item_features=products, max_per={"brand": 1}).fit(X)
    >>> model.recommend(1, k=2, exclude_seen=False)["item"].tolist()
    ['a', 'c']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        item_features: Table = None,
        max_per: Rules | None = None,
        min_per: Rules | None = None,
        boost: Rules | None = None,
        diversity: Fraction = 0.0,
        n_candidates: Count = 100,
    ) -> None:
        self.estimator = estimator
        self.item_features = item_features
        self.max_per = max_per
        self.min_per = min_per
        self.boost = boost
        self.diversity = diversity
        self.n_candidates = n_candidates

    @on_snapshot
    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        domain: Any = None,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        history: Any = None,
    ) -> pd.DataFrame:
        """List the best items that keep to the rules; see :meth:`Recommender.recommend`."""
        from skcross.compose.rules.retrieval import Retrieval  # imports numba

        data = self._fitted_data()
        check_value("k", k, Count)
        options = {"candidates": candidates, "exclude": exclude}
        options = {n: as_filter_table(v, n) if is_table(v) else v for n, v in options.items()}
        if history is not None and not is_session(history):
            history = as_history(history, data)
        options |= {"domain": domain, "exclude_seen": exclude_seen, "history": history}
        if not self._has_rules():
            return recommend(self.estimator_, users, k, **options)

        if users is not None or not is_session(history):
            users = Audience.of(users, data, None if is_session(history) else history).ids
        domains = tuple(read_domains(domain, self._target(), data.catalogue))
        policy, required = self._remember(("policy", domains), lambda: self._policy(domains))
        retrieval = Retrieval(
            self.estimator_,
            data.catalogue,
            policy,
            int(min(k, policy.quotas.longest)),
            int(max(k, self.n_candidates)),
            options,
            required if candidates is None else None,
        )
        with expecting_unknown_users() as unknown:
            lists = retrieval.lists(users)
        warn_of_unknown_users(sum(count for count, _ in unknown), self._fallback_answer)
        return lists

    def recommend_users(self, items: Any, k: int = 10, **options: Any) -> pd.DataFrame:
        """List the model's own audiences; see :meth:`Recommender.recommend_users`."""
        return self._model().recommend_users(items, k, **options)

    @if_inner_has("similar_items")
    def similar_items(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """List the model's own similar items; see :meth:`Recommender.similar_items`."""
        return self._model().similar_items(*arguments, **options)

    @if_inner_has("explain")
    def explain(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Explain the model's own score; see :meth:`Recommender.explain`."""
        return self._model().explain(*arguments, **options)

    def count_rivals(self, X: Table) -> pd.DataFrame:
        """Place rows in the model's rankings, if there is no rule to change them."""
        if self._has_rules():
            raise ValueError(
                "Rules shape lists, which AUC and sampled negatives do not see. Measure Rerank by "
                "a metric such as ndcg@10."
            )
        return self._model().count_rivals(X)

    def _check_table(self, X: Table, y: Any = None, allow_empty: bool = False) -> pd.DataFrame:
        return with_ratings(as_table(X, allow_empty=allow_empty), y if is_regressor(self) else None)

    def _fit_table(self, table: pd.DataFrame) -> None:
        attributes.check_rules(self.max_per, self.min_per, self.boost)
        if not isinstance(self._inner(), Recommender):
            raise TypeError(f"Rerank needs a skcross model, not {self.estimator!r}.")
        features = getattr(self._inner(), "item_features", None)
        features = features if self.item_features is None else self.item_features
        columns = (
            [] if features is None else as_table(features, ["item"], name="item_features").columns
        )
        if absent := [name for name in self._columns() if name not in columns]:
            has = "was not given" if features is None else f"has only {list(columns)}"
            raise ValueError(f"A rule names the column {absent[0]!r}, but item_features {has}.")

        self.estimator_ = self._fitted(clone(self.estimator), table)
        self.data_ = unwrap(self.estimator_)[1].data_
        self.values_: dict[Hashable, pd.DataFrame] = {}
        self.features_: Interactions | None = None
        if features is not None and (self._columns() or self.diversity):
            features = self._checked(features)
            if self.data_.catalogue.find(features).max(initial=-1) < 0:
                raise ValueError("item_features names none of the model's items. Check their ids.")
            self._read(features)
            if self.diversity:
                no_rows = pd.DataFrame({"user": [], "item": []})
                self.features_ = encode(no_rows, SideTables(item_features=features))
        for rules in (self.max_per, self.min_per, self.boost):
            for name, rule in (rules or {}).items():
                attributes.warn_of_absent_values(name, rule, self._attributes()[name])
        attributes.item_boosts(self._attributes(), self.boost or {}, self.data_.n_items)

    def _fit_data(self, data: Interactions) -> None:
        raise TypeError("Rerank takes a table, not coded Interactions.")

    def _update_table(self, table: pd.DataFrame | None, side: dict[str, Table]) -> None:
        features, passed = side.get("item_features"), dict(side)
        if self.item_features is not None and not self.data_.encoders.get("item"):
            passed.pop("item_features", None)
        if table is not None or passed:
            if isinstance(self.estimator_, FrozenEstimator):
                self.estimator_ = self.estimator_.estimator
            self.estimator_ = updated_copy(self.estimator_, table, **passed)
            self.data_ = unwrap(self.estimator_)[1].data_
        if features is not None:
            self._read(features := self._checked(features))
            if self.features_ is not None:
                arrivals = SideTables(item_features=features)
                self.features_ = self.features_.extended(None, arrivals)[0]

    def _checked(self, features: Table) -> pd.DataFrame:
        items = self.data_.catalogue.decode(np.arange(self.data_.n_items))
        return SideTables(item_features=features).checked(items, self._target()).item_features

    def _read(self, features: pd.DataFrame) -> None:
        """Keep the columns that the rules name. An item's values replace those that it had."""
        self.values_ = dict(self.values_)
        given = pd.MultiIndex.from_frame(features[["item", "domain"]])
        for name in features.columns.intersection(self._columns()):
            rows = attributes.read_values(features, name)
            if (old := self.values_.get(name)) is not None:
                is_kept = ~pd.MultiIndex.from_frame(old[["item", "domain"]]).isin(given)
                rows = pd.concat([old[is_kept], rows])
            self.values_[name] = rows.reset_index(drop=True)

    def _attributes(self) -> dict[Hashable, Attribute]:
        def compute() -> dict[Hashable, Attribute]:
            catalogue = self.data_.catalogue
            coded = {name: Attribute.of(rows, catalogue) for name, rows in self.values_.items()}
            return coded | {"domain": Attribute.of_domains(catalogue)}

        return self._remember("attributes", compute)

    def _policy(self, domains: tuple[int, ...]) -> tuple["Policy", pd.DataFrame | None]:
        """Return the rules for a list over `domains`, and the few items that its minimums need."""
        from skcross.compose.rules.selection import Policy

        catalogue, coded = self.data_.catalogue, self._attributes()
        on = np.isin(catalogue.item_domain, domains).astype(int)
        quotas = Quotas.of(coded, self.max_per or {}, self.min_per or {}, on)
        boosts = attributes.item_boosts(coded, self.boost or {}, len(catalogue))
        vectors = self._remember("vectors", self._vectors)
        required = np.flatnonzero(on * (quotas.matrix @ quotas.least))
        are_few = 0 < len(required) < on.sum() / 2
        policy = Policy(quotas, boosts, float(self.diversity), vectors)
        return policy, catalogue.decode(required) if are_few else None

    def _vectors(self) -> sparse.csr_array:
        data, described = self.data_, self.features_
        if not self.diversity:
            return sparse.csr_array((data.n_items, 1), dtype=np.float32)
        if described is None or not described.item_features:
            vectors = data.matrix.sign().T.tocsr()
        else:
            blocks = [sparse.csr_array(block.matrix) for block in described.item_features.values()]
            items = data.catalogue.decode(np.arange(data.n_items))
            rows = described.catalogue.find(items)
            vectors = take_rows(sparse.hstack(blocks, format="csr"), rows)
        return normalize(vectors.astype(np.float32)).sorted_indices()

    def _has_rules(self) -> bool:
        return bool(self.max_per or self.min_per or self.boost or self.diversity)

    def _columns(self) -> list[Hashable]:
        names = {**(self.max_per or {}), **(self.min_per or {}), **(self.boost or {})}
        return [name for name in names if name != "domain"]

    def _model(self) -> Any:
        self._fitted_data()
        return unwrap(self.estimator_)[1]

    def _predict_table(self, table: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
        return self._model()._predict_table(table)

    @property
    def _fits_without_interactions(self) -> bool:  # type: ignore[override]
        is_fitted = isinstance(self.estimator, FrozenEstimator)
        return is_fitted or getattr(self._inner(), "_fits_without_interactions", False)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.__sklearn_is_fitted__() and self.item_features is not None:
            # A saved model holds no column that it does not use.
            table = as_table(self.item_features, ["item"], name="item_features")
            encoder = None if self.features_ is None else self.features_.encoders.get("item")
            used = ["item", "domain", *self._columns(), *(encoder.columns if encoder else ())]
            state["item_features"] = table[table.columns.intersection(used)]
        return state
