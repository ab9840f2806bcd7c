"""A recommender that finds out by itself what helps in each domain."""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import Recommender
from skcross.compose.auto import explanation
from skcross.compose.auto.defaults import choose_design
from skcross.compose.auto.launch import is_launching, plan_launch
from skcross.compose.auto.query import Query
from skcross.compose.auto.scorer import TwoStageScorer
from skcross.compose.auto.selection import VALIDATION_COLUMNS, summarize, unvalidated
from skcross.compose.auto.source_trust import linked_domains, source_trust, source_weights
from skcross.compose.auto.splitter import Splitter
from skcross.compose.auto.stage import CASES, COLD, CONTENT, Plan, Stage
from skcross.compose.auto.taggings import with_taggings
from skcross.compose.auto.target import Fold, Target
from skcross.compose.auto.timeline import has_order, without_duplicates
from skcross.compose.auto.training import Training
from skcross.content.content_filter import ContentFilter
from skcross.data import Interactions, SideTables
from skcross.data.dislikes import RatingThreshold
from skcross.data.growth import Growth
from skcross.exceptions import ParameterError
from skcross.linalg.scaling import damping, scaled
from skcross.nesting import innermost
from skcross.parameters import Count, Jobs, Positive, Seed, draw_seed
from skcross.ranking import Scorer
from skcross.semantic import tags
from skcross.semantic.encyclopedia import Encyclopedia
from skcross.text.tokens import tokenize

_MOST_LAG = 0.05  # the share of new rows after which an update builds every table anew
_WEIGHT_OF_NEW_SOURCE = 0.5
_WEIGHT_OF_ATTRIBUTES = 0.25  # in the likeness of two items
_SHARE_FOR_FOLDS = 0.6  # of a time budget; the rankers' cost follows that of the folds


class AutoCross(Recommender):
    """Learn which models and which data to trust, for each domain and kind of user.

    The model to start with and to deploy: it has nothing to tune and needs no torch. It has two
    stages. Retrievers (neighbours, low-rank filters and popularity, and whatever times, attributes,
    friends, tags and reviews allow) choose a few hundred candidates at most, and a small neural
    ranker orders them. The ranker learns from held-out training rows, which with times are the
    latest ones. It serves unless popularity, the target alone or a single retriever does better.

    A fit takes time and memory linear in the rows. With tables, a request costs only the user's
    history and candidates. A candidate's score is its estimated share of the user's next choice,
    and all other unseen items score 0 or less.

    Parameters
    ----------
    target : hashable, optional
        The domain to learn for; by default each of them. Any other is served by a fixed blend.
    item_features, user_features : table, optional
        ``item[, domain]`` or ``user``, and any other columns, as in `ContentFilter`. Items, users
        and domains that only these tables name can be served.
    text_encoder : transformer or str, optional
        What reads their text columns, as in `ContentFilter`.
    friends : table, optional
        ``user, friend[, weight]``.
    user_tags, item_tags : table, optional
        ``user, tag[, weight]`` and ``item, tag[, weight][, domain]``, or ``user, item, tag`` rows.
        With both, `X` is optional.
    encyclopedia : Encyclopedia, optional
        Relates tags by their meaning; without it, only equal tags match.
    extra_estimators : list of (str, estimator), optional
        Further retrievers: anything with ``fit`` and ``recommend``. A copy is fitted on each fold,
        and one that validates badly is dropped.
    event_weights : dict, optional
        What a row's weight is multiplied by for each value of its ``event`` column. Without it,
        the ranker learns what each kind of event says.
    min_rating : "auto", float or None, default="auto"
        The lowest rating that is a liking. Lower ones teach nothing and are not offered again.
        ``"auto"`` takes the middle of a scale of a few levels; with None every row is a liking.
    retrieval : {"auto", "exact", "tables"}, default="auto"
        Exact retrievers pass over the training rows for each request, and are a little more
        accurate on rows without times. ``"auto"`` takes them there, up to 450,000 pairs and two
        targets.
    n_rounds : int, optional
        How many times rows are held out, which the time of a fit follows. By default it falls from
        8 on small data to 1 on millions of rows. A short log with dates gets further cuts in time.
    time_budget : float, optional
        Seconds after which to aim to be done, by running fewer folds. At least a short one is run.
        The result then depends on the machine's speed.
    n_jobs : int, optional
        The number of threads; by default all. It does not change the result.
    random_state : int, RandomState or None, default=0
        Fixes the result.

    Attributes
    ----------
    summary_ : pandas.DataFrame
        For each domain and case, the chosen model, its validated NDCG@10, and its gains over
        popularity and over the target alone, with their standard errors.
    validation_ : pandas.DataFrame
        The same for every model that was tried: its NDCG@10 and the chosen one's lead over it.
    trust_ : pandas.DataFrame
        Targets by sources: the share of a shared user's target rows that their neighbours in the
        source explain better than popularity does.
    components_ : dict
        The retrievers and feature makers by name, with their parameters.
    columns_ : pandas.DataFrame
        How each column of `item_features` and `user_features` was read.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions[["user", "item", "domain"]]
    >>> model = AutoCross(target="music", n_rounds=2).fit(X)
    >>> bool(model.summary_.loc[("music", "cold"), "over_popularity"] > 0)
    True
    """

    _details: ClassVar[tuple[str, ...]] = ("rating", "review", "events")
    _fits_without_interactions: ClassVar[bool] = True

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        item_features: Table = None,
        user_features: Table = None,
        text_encoder: Any = None,
        friends: Table = None,
        user_tags: Table = None,
        item_tags: Table = None,
        encyclopedia: Encyclopedia | None = None,
        extra_estimators: Sequence[tuple[str, Any]] | None = None,
        event_weights: Mapping[Hashable, float] | None = None,
        min_rating: RatingThreshold = "auto",
        retrieval: Literal["auto", "exact", "tables"] = "auto",
        n_rounds: Count | None = None,
        time_budget: Positive | None = None,
        n_jobs: Jobs = None,
        random_state: Seed = 0,
    ) -> None:
        self.target = target
        self.item_features = item_features
        self.user_features = user_features
        self.text_encoder = text_encoder
        self.friends = friends
        self.user_tags = user_tags
        self.item_tags = item_tags
        self.encyclopedia = encyclopedia
        self.extra_estimators = extra_estimators
        self.event_weights = event_weights
        self.min_rating = min_rating
        self.retrieval = retrieval
        self.n_rounds = n_rounds
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _side_tables(self) -> SideTables:
        tagged = tags.side_tables(self.user_tags, self.item_tags)
        return replace(SideTables.of(self), user_tags=tagged.user_tags, item_tags=tagged.item_tags)

    def _fit(self, data: Interactions) -> None:
        deadline = time.time() + _SHARE_FOR_FOLDS * (self.time_budget or np.inf)
        if not data.n_users:
            raise ValueError("AutoCross knows no user: give it X or user_tags.")
        extra_estimators = _named(self.extra_estimators if len(data) else None)
        words = None if data.review is None else tokenize(data.review).counts()
        self.data_ = data = with_taggings(self.data_)
        if has_order(data.events):
            self.data_ = data = without_duplicates(data)
        elif data.events is not None and data.events.kind is None:
            self.data_ = data = replace(data, events=None)
        targets = list(range(data.n_domains)) if self.target is None else [self._find_domain(None)]
        trust = self._estimate_trust(targets)

        has_reviews = words is not None and words.nnz > 0
        design = choose_design(
            data,
            len(targets),
            trust,
            self.retrieval,
            has_reviews,
            self.encyclopedia,
            extra_estimators,
        )
        self.components_, plans = design.components, design.plans

        (splits, quota), seed = design.folds(self.n_rounds), draw_seed(self.random_state)
        splitter = Splitter(
            data, targets, self._has_side_data(), plans[COLD].n_new > 0, quota, seed
        )
        whole = Target(Fold(data), targets[0], self.source_weights_[targets[0]])
        built: dict[Hashable, Any] = {each: whole.get(each) for each in design.same_in_all_folds}
        training = Training(
            splitter, words, self.components_, built, self.source_weights_, deadline, self.n_jobs
        )
        stages, chosen, evidence = training.run(plans, splits, set(extra_estimators))
        self.blends_: list[Plan] | None = [unvalidated(plan, extra_estimators) for plan in plans]
        is_early = is_launching(data, splitter.has_attributes)
        if launching := [domain for domain in targets if is_early[domain]]:
            plan, launch = plan_launch(training, plans)
            for domain in launching:
                others = [row for row in evidence[domain] if row[0] != CASES[COLD]]
                chosen[domain][COLD], evidence[domain] = plan, others + launch
        self.stages_ = {domain: stage.used_by(chosen[domain]) for domain, stage in stages.items()}
        self.plans_ = [chosen.get(domain, self.blends_) for domain in range(data.n_domains)]
        self.content_weight_ = _WEIGHT_OF_ATTRIBUTES
        self.reviews_ = training.reviews(np.ones(len(data), dtype=bool))
        self.unit_ = whole.fold.unit

        names = data.catalogue.domains.values
        rows = [(names[domain], *row) for domain, own in evidence.items() for row in own]
        self.validation_ = pd.DataFrame(rows, columns=["domain", *VALIDATION_COLUMNS])
        self.summary_ = summarize(self.validation_)

    def _estimate_trust(self, targets: list[int]) -> float:
        """Set `trust_` and the weights of the sources, and return the highest trust."""
        data, names = self.data_, self.data_.catalogue.domains.values
        trust = np.array([source_trust(data, domain) for domain in targets])
        self.source_weights_ = linked_domains(data).astype(np.float64)
        self.source_weights_[targets] *= source_weights(trust)
        shown = np.where(np.equal.outer(targets, range(data.n_domains)), np.nan, trust)
        self.trust_ = pd.DataFrame(shown, names[targets].rename("target"), names.rename("source"))
        return float(trust.max())

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Keep the rankers, and fit the components again. The costliest may lag a little."""
        if self.blends_ is None:
            raise ValueError(
                "This AutoCross was saved by skcross 0.2, which kept too little to update it. Fit "
                "it again on all the rows, or until then pass fresh rows as history=."
            )
        if has_order(self.data_.events):
            self.data_ = without_duplicates(self.data_)
        data, old = self.data_, growth.previous_domains
        weights = np.where(linked_domains(data), _WEIGHT_OF_NEW_SOURCE, 0.0)
        kept = np.ix_(growth.domains, growth.domains)
        weights[kept] = np.where(self.source_weights_ > 0, self.source_weights_, weights[kept])
        self.source_weights_ = weights
        # What was chosen for a domain with hardly any rows would ignore those that have come since.
        was, still = (is_launching(rows, self.blends_[COLD].n_new > 0) for rows in (before, data))
        is_outgrown = was[old] & ~still | (old < 0)
        self.plans_ = [
            self.blends_ if is_outgrown[n] else self.plans_[c] for n, c in enumerate(old)
        ]
        outgrown = data.catalogue.domains.values[is_outgrown]
        self.validation_ = self.validation_[~self.validation_["domain"].isin(outgrown)]
        self.summary_ = summarize(self.validation_) if len(outgrown) else self.summary_
        if self.reviews_ is not None:
            self.reviews_ = growth.item_rows(self.reviews_)

        fold, stages = Fold(data, self.reviews_), {}
        for code, stage in self.stages_.items():
            domain = int(growth.domains[code])
            n_rows = np.array([len(data), data.item_degree[data.span(domain)].sum()])
            is_stale = (n_rows > (1 + _MOST_LAG) * stage.n_tabled_rows).any()
            reusable = {} if is_stale else stage.hand_on(growth, fold, domain)
            target = Target(fold, domain, weights[domain], reusable)
            fitted = Stage.fit(target, self.components_, self.plans_[domain])
            stages[domain] = (
                fitted if is_stale else replace(fitted, n_tabled_rows=stage.n_tabled_rows)
            )
        self.stages_, self.unit_ = stages, fold.unit

    def _has_side_data(self) -> BoolArray:
        data, found = self.data_, np.zeros(self.data_.n_users, dtype=bool)
        if data.friends is not None:
            found |= (
                data.friends.sum(axis=0) + data.friends.sum(axis=1)
            ) > 2 * data.friends.diagonal()
        for block in data.user_features.values():
            found |= np.abs(block.matrix).sum(axis=1) > 0
        return found

    def _stage(self, domain: int) -> Stage:
        """Return the fitted components. Those of a domain that was no target are made on demand."""

        def fit() -> Stage:
            target = Target(Fold(self.data_, self.reviews_), domain, self.source_weights_[domain])
            return Stage.fit(target, self.components_, self.plans_[domain])

        return self.stages_.get(domain) or self._remember(("stage", domain), fit)

    def _user_state(self, rows: Interactions, domain: int) -> tuple[Interactions, IntArray]:
        return rows, np.arange(rows.n_users) if rows is self.data_ else self._trained_codes(rows)

    def _user_scorer(self, state: tuple[Interactions, IntArray], domain: int) -> TwoStageScorer:
        rows, codes = state

        def make_query(users: IntArray) -> Query:
            in_session = np.full(len(users), rows is not self.data_)
            return Query.of(rows, users, codes[users], self.unit_, in_session)

        return TwoStageScorer(self._stage(domain), self.plans_[domain], make_query, self.n_jobs)

    def _serves(self, rows: Interactions, state: Any, domain: int) -> BoolArray:
        has_side_data = self._remember("side data", lambda: np.append(self._has_side_data(), False))
        if self.data_.item_features or self.reviews_ is not None:
            return has_side_data[state[1]] | (np.diff(rows.matrix.indptr) > 0)
        return has_side_data[state[1]] | rows.reaches(domain)

    def _popularity(self, domain: int) -> np.ndarray:
        """Give unknown users the list of `Trending` where it is a retriever."""
        components = self.stages_[domain].components if domain in self.stages_ else {}
        if "trending" not in components:
            return super()._popularity(domain)
        return components["trending"].factors_.vectors[:, 0]

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        """Score by the cosine of the items' audiences, and less by that of their attributes."""

        def audiences() -> sparse.csr_array:
            rows = Fold(self.data_).rows
            return scaled(rows, columns=damping(rows.power(2).sum(axis=0), 0.5)).T.tocsr()

        units = self._remember("audiences", audiences)
        by_user = self._remember(
            ("audiences", domain), lambda: units[self.data_.span(domain)].T.tocsr()
        )

        def score(items: IntArray) -> FloatArray:
            scores = (units[items + self.data_.span(source).start] @ by_user).toarray()
            if (content := self._content(domain)) is not None:
                scores += self.content_weight_ * content._item_scorer(source, domain).block(items)
            return scores

        return self._block_scorer(domain, score)

    def _content(self, domain: int) -> ContentFilter | None:
        return (
            self._stage(domain).components[CONTENT].model_ if CONTENT in self.components_ else None
        )

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Return how much the score falls without an item of the history, or some side data."""
        data, domain = self.data_, int(self.data_.catalogue.item_domain[item])
        scorer = self._user_scorer(self._trained_state(domain), domain)
        query = scorer.make_query(np.array([user]))
        likeness = explanation.likeness(data, self._content(domain), item)[query.pairs["item"]]
        parts = self._item_contributions(
            *explanation.falls_without_items(scorer, query, item, likeness)
        )
        side = explanation.falls_without_side_data(scorer, query, item)
        return pd.concat([parts, side], ignore_index=True) if len(side) else parts

    columns_ = ContentFilter.columns_


def _named(extra_estimators: Any) -> dict[str, Any]:
    """Check `extra_estimators`, and return them by name."""
    given = [] if extra_estimators is None else extra_estimators
    pairs = given if isinstance(given, list | tuple) else [given]
    for pair in pairs:
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise ParameterError(
                f"extra_estimators must be a list of (name, estimator) pairs, but holds {pair!r}."
            )
        if not (hasattr(pair[1], "fit") and hasattr(innermost(pair[1]), "recommend")):
            raise ParameterError(f"The extra estimator {pair[0]!r} needs fit and recommend.")
        if any(clone(model, safe=False) is model for model in (pair[1], innermost(pair[1]))):
            raise ParameterError(
                f"The extra estimator {pair[0]!r} is frozen, so it has seen the rows that would "
                "validate it. Pass one that can be fitted again."
            )
    if len(named := dict(pairs)) < len(pairs):
        raise ParameterError("The names in extra_estimators must differ.")
    return named
