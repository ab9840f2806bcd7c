# mypy: ignore-errors
"""The hooks of the models that do not yet score a state."""


class FormerHooks:
    """What `Hooks` replaces."""

    def _score_pairs(self, users, items):
        raise NotImplementedError

    def _knows(self, domain):
        return self.data_.reaches(domain)

    def _similarity(self, items, domain):
        raise NotImplementedError

    def _scorer(self, domain):
        pairs = self._score_pairs if self._fills("_score_pairs") else None
        return self._block_scorer(domain, lambda users: self._score(users, domain), pairs)

    def _similarity_scorer(self, domain):
        return self._block_scorer(domain, lambda items: self._similarity(items, domain))

    def _remember_for_items(self, key, compute):
        shared = self._remember("items", dict)
        if key not in shared:
            shared[key] = compute()
        return shared[key]


class Shifted:
    """A scorer of catalogue codes, asked by codes within a domain."""

    def __init__(self, scorer, start):
        self.scorer, self.start = scorer, start

    def top_k(self, items, eligible, k):
        """Return the best items."""
        return self.scorer.top_k(items + self.start, eligible, k)
