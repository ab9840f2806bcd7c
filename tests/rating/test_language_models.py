import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import skcross
from skcross import CharLSTM, WordLSTM

SMALL = {"embedding_size": 8, "hidden_size": 16, "random_state": 0}
WORDS = np.array([a + b for a in "abc" for b in "wxyz"])


def random_reviews(n_reviews, seed):
    picks = np.random.default_rng(seed).choice(WORDS, (n_reviews, 25))
    return pd.DataFrame({"review": [" ".join(row) for row in picks]})


@pytest.fixture(scope="module", params=[WordLSTM, CharLSTM])
def model(request):
    model = request.param(max_length=20, max_epochs=4, batch_size=8, learning_rate=0.03, **SMALL)
    return model.fit(random_reviews(200, 0))


def test_random_words_are_as_perplexing_as_they_are_many(model):
    assert model.perplexity(random_reviews(100, 1)) == pytest.approx(len(WORDS), rel=0.08)


def test_perplexity_pools_tokens_and_skips_missing_reviews(model):
    X = pd.DataFrame({"review": ["aw", None, "bx cy az bw bw", ""]})
    losses = model.review_losses(X)
    assert losses["n_tokens"].tolist() == [2, 0, 6, 0]
    alone = 2 * np.log(model.perplexity(X[:1])) + 6 * np.log(model.perplexity(X[2:3]))
    assert model.score(X) == pytest.approx(-alone / 8, rel=1e-5)


def test_unknown_tokens_are_counted(model):
    losses = model.review_losses(pd.DataFrame({"review": ["aw", "q aw q"]}))
    assert losses["n_unknown"].tolist() == [0, 2]


def test_samples_depend_on_the_seed_and_not_on_the_batch_size(model):
    X = random_reviews(7, 0)
    first, again, other = (
        model.generate(X, temperature=1, max_length=5, batch_size=size, random_state=seed).tolist()
        for size, seed in [(7, 0), (2, 0), (7, 1)]
    )
    assert first == again != other
    assert all(0 < len(review.split()) <= 5 and "<" not in review for review in first)


def test_survives_saving(model, tmp_path):
    skcross.save(model, tmp_path / "model")
    X = random_reviews(3, 2)
    assert skcross.load(tmp_path / "model").perplexity(X) == model.perplexity(X)


def test_bad_input_is_named(model):
    with pytest.raises(ValueError, match="no 'review' column"):
        clone(model).fit(pd.DataFrame({"text": ["a"]}))
    with pytest.raises(ValueError, match="empty or missing"):
        clone(model).fit(pd.DataFrame({"review": ["", None]}))
    with pytest.raises(ValueError, match="empty or missing"):
        model.perplexity(pd.DataFrame({"review": [None]}))
    with pytest.raises(ValueError, match="temperature"):
        model.generate(random_reviews(1, 0), temperature=-1)
    with pytest.raises(NotFittedError):
        clone(model).generate(random_reviews(1, 0))


def test_rows_of_weight_zero_teach_nothing():
    X = pd.DataFrame({"review": ["kept", "muted"], "weight": [1, 0]})
    assert "muted" not in WordLSTM(min_count=1, max_epochs=1, **SMALL).fit(X).vocabulary_
