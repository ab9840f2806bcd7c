"""What every model of reviews can do: write them, and say how surprising it finds them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from skcross._typing import IntArray, Table
from skcross.data import Interactions, as_table
from skcross.parameters import Count, NonNegative, Seed, check_value
from skcross.rating.corpus import exact_losses
from skcross.rating.network import group_rows
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import NO_TEXT, PADDING, UNKNOWN, as_targets, read_words
from skcross.text.tokens import Tokens

REVIEW_PARAMETERS = """embedding_size, hidden_size : int
        The widths of a token's vector and of the LSTM.
    vocabulary_size : int or None
        The most tokens to know. Any other is ``<unk>``.
    min_count : int
        How often a token must occur in training to be known. Above 1, two users must have used it.
    max_length : int
        Only the first so many words of a review are read.
    n_sampled : int or None
        About how many tokens stand for the vocabulary in each training step. ``None`` trains with
        the full softmax. Perplexity is exact either way."""


@dataclass(eq=False, repr=False, kw_only=True)
class ReviewWriter:
    """Gives an estimator the parameters of a review head, `generate` and `perplexity`.

    The estimator keeps its tokens in ``vocabulary_``, and the head in ``module_.reviews``.
    """

    _separator: ClassVar[str] = " "

    embedding_size: Count = 64
    hidden_size: Count = 128
    vocabulary_size: Count | None = 10_000
    min_count: Count = 5
    max_length: Count = 100
    n_sampled: Count | None = 400
    max_batches: Count | None = 200
    init: Literal["svd", "random"] = "svd"
    random_state: Seed = None

    if TYPE_CHECKING:
        data_: Interactions = field(init=False)
        module_: Any = field(init=False)
        vocabulary_: np.ndarray = field(init=False)

    def _new_head(
        self, texts: Tokens, context_size: int, n_lstms: int, rng: np.random.Generator
    ) -> ReviewHead:
        counts = np.bincount(texts.codes, minlength=len(texts.words))
        sizes = context_size, self.embedding_size, self.hidden_size
        head = ReviewHead(counts, *sizes, self.n_sampled, n_lstms)
        if self.init == "svd":
            head.init_embeddings(texts, rng)
        return head

    def _head(self) -> ReviewHead:
        if not hasattr(self.module_, "reviews"):
            raise ValueError(
                f"This {type(self).__name__} has learned no reviews. Fit it with a review_weight "
                "above 0, on a table whose 'review' column has words that two users wrote."
            )
        return self.module_.reviews

    @torch.no_grad()
    def _contexts(self, X: Table) -> tuple[Tensor, IntArray]:
        """Return the context vector of each row, and which LSTM it uses."""
        table = as_table(X, allow_empty=True)
        items, domains = self.data_.catalogue.encode(table)
        users = self.data_.encode_users(table["user"])
        return self.module_.context(users, items), self.module_.lstm_of_domain[domains]

    def _units(self, words: Tokens) -> Tokens:
        """Turn words into the tokens that the model predicts."""
        return words

    def generate(
        self,
        X: Table,
        *,
        temperature: float = 0.0,
        max_length: int | None = None,
        batch_size: int = 256,
        random_state: Seed = None,
    ) -> np.ndarray:
        """Write a review for each row.

        A review is an imitation. It may be false about the item, contradict the predicted rating
        or repeat training text.

        Parameters
        ----------
        X : table
            The (user, item, domain) rows. An unknown user or item is taken for an average one.
        temperature : float, default=0
            0 takes the likeliest word each time. Above 0 words are sampled: 1 follows the model.
        max_length : int, optional
            The most words in a review; by default as many as were read in training.
        batch_size : int, default=256
            How many reviews are written at once.
        random_state : int, RandomState or None
            Fixes the samples; by default the estimator's own.

        Returns
        -------
        ndarray of str objects, of shape (n_rows,)
            Lower-case words without punctuation.
        """
        check_is_fitted(self)
        check_value("temperature", temperature, NonNegative)
        check_value("max_length", max_length, Count | None)
        check_value("batch_size", batch_size, Count)
        head, (contexts, lstms) = self._head(), self._contexts(X)
        rng = check_random_state(self.random_state if random_state is None else random_state)
        n_words = max_length or self.max_length
        reviews = np.empty(len(lstms), dtype=object)
        for group in group_rows(lstms, np.arange(len(lstms))):
            for rows in np.split(group, range(batch_size, len(group), batch_size)):
                draws = torch.from_numpy(rng.random((len(rows), self._most_tokens(n_words))))
                written = head.write(contexts[rows], draws, temperature, lstms[rows[0]]).numpy()
                texts = (self._separator.join(self.vocabulary_[r[r != PADDING]]) for r in written)
                reviews[rows] = [" ".join(text.split()[:n_words]) for text in texts]
        return reviews

    def perplexity(self, X: Table) -> float:
        """Return the perplexity per word of the reviews of `X`, all taken together.

        Perplexities compare only under one vocabulary and one `max_length`.

        Parameters
        ----------
        X : table
            Rows with a ``review`` column. Those without text are left out.

        Returns
        -------
        float
        """
        return perplexity_of(self.review_losses(X))

    def review_losses(self, X: Table) -> pd.DataFrame:
        """Return what `perplexity` adds up, for each row.

        Parameters
        ----------
        X : table
            Rows with a ``review`` column.

        Returns
        -------
        pandas.DataFrame
            ``loss``, the exact negative log-likelihood of the first `max_length` words;
            ``n_tokens``, the number of those words, and 1 for the end if it is reached; and
            ``n_unknown``, how many tokens are outside the vocabulary.
        """
        check_is_fitted(self)
        head, (contexts, lstms) = self._head(), self._contexts(X)
        words, ends = read_words(review_column(X), self.max_length)
        targets = as_targets(self._units(words), ends, self.vocabulary_)
        unknown = np.searchsorted(np.flatnonzero(targets.codes == UNKNOWN), targets.offsets)
        columns = {
            "loss": exact_losses(head, targets, np.arange(len(targets)), contexts, lstms),
            "n_tokens": np.diff(words.offsets) + ends,
            "n_unknown": np.diff(unknown),
        }
        return pd.DataFrame(columns)

    def _most_tokens(self, n_words: int) -> int:
        return n_words


def review_column(X: Table) -> np.ndarray:
    """Return the reviews of a table."""
    table = as_table(X, (), allow_empty=True)
    if "review" not in table.columns:
        raise ValueError(f"X has no 'review' column; its columns are {list(table.columns)}.")
    return table["review"].astype("string").to_numpy(dtype=object, na_value="")


def perplexity_of(losses: pd.DataFrame) -> float:
    """Pool the result of `ReviewWriter.review_losses`."""
    if not losses["n_tokens"].any():
        raise ValueError(NO_TEXT)
    return float(np.exp(losses["loss"].sum() / losses["n_tokens"].sum()))
