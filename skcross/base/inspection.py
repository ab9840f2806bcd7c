"""The calls that look into a fitted model, which exist only where it fills their hooks."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from sklearn.utils.metaestimators import available_if

from skcross.base import serving
from skcross.base.hooks import Hooks
from skcross.parameters import Count, check_value


class Inspection(Hooks):
    """The part of :class:`~skcross.base.Recommender` that is about items and reasons."""

    @available_if(lambda self: self._fills("_similarity", "_similarity_scorer"))
    def similar_items(
        self,
        items: Any,
        k: int = 10,
        domain: Hashable | None = None,
        to_domain: Hashable | None = None,
    ) -> pd.DataFrame:
        """List the items most like each of `items`, in their own domain or in another.

        Parameters
        ----------
        items : id or collection of ids
            Known items of `domain`.
        k : int, default=10
            The length of a list.
        domain : hashable, optional
            By default the model's `target`, else the only domain.
        to_domain : hashable, optional
            The domain to search; by default `domain`.

        Returns
        -------
        pandas.DataFrame
            ``item, similar_item, domain, score, rank``, where ``domain`` is `to_domain`.
        """
        catalogue = self._fitted_data().catalogue
        check_value("k", k, Count)
        source = self._find_domain(domain)
        destination = source if to_domain is None else catalogue.find_domain(to_domain)
        ids = catalogue.items[source]
        local = catalogue.require_in(source, ids.select(items)) - catalogue.offsets[source]
        lists = serving.most_similar(self, local + catalogue.offsets[source], destination, k)
        return serving.to_table(
            self, ids.decode(local), lists, destination, ("item", "similar_item")
        )

    @available_if(lambda self: self._fills("_explain"))
    def explain(
        self, user: Hashable, item: Hashable, domain: Hashable | None = None, k: int | None = 10
    ) -> pd.DataFrame:
        """List the items, tags, friends or words that contributed most to a score.

        Parameters
        ----------
        user, item : id
            A known user, and a known item of `domain`.
        domain : hashable, optional
            By default the model's `target`, else the only domain.
        k : int or None, default=10
            The most rows to return; ``None`` returns all.

        Returns
        -------
        pandas.DataFrame
            ``kind, name, domain, contribution``, largest first.
        """
        data, code = self._fitted_data(), self._find_domain(domain)
        check_value("k", k, Count | None)
        user_code = int(data.users.require([user])[0])
        item_code = int(data.catalogue.require_in(code, [item])[0])
        if not serving.knows(self, code)[user_code]:
            raise ValueError(
                f"Nothing links user {user!r} to this domain, so they get {self._fallback_answer} "
                "and there is no personal score to explain."
            )
        parts = self._explain(user_code, item_code)
        parts = parts[parts["contribution"] != 0]
        parts = parts.sort_values("contribution", ascending=False, kind="stable")
        return parts.iloc[:k].reset_index(drop=True)
