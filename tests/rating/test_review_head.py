import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.rating.char_lstm import spell
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import (
    END,
    PADDING,
    UNKNOWN,
    as_targets,
    learn_vocabulary,
    read_words,
)

N_WORDS = 40
reviews = st.lists(st.integers(0, N_WORDS - 1), min_size=1, max_size=8)


def make_head(n_sampled=None):
    torch.manual_seed(0)
    head = ReviewHead(1000 // np.arange(1, N_WORDS + 1), 3, 4, 5, n_sampled)
    head.output.weight.data[:, :-1].normal_()
    return head


def padded(texts):
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(t) for t in texts], True, PADDING)


def next_word_chances(head, prefix, context):
    """Step by step, with no batching."""
    state = None
    for token in [END, *prefix]:
        step = torch.cat([context, head.tokens.weight[token]])
        hidden, state = head.lstms[0](step[None], state)
    logits = head.output.weight[:, :-1] @ hidden[0] + head.output.weight[:, -1]
    return logits.softmax(0).detach()


@settings(max_examples=15)
@given(st.lists(reviews, min_size=1, max_size=4))
def test_each_loss_depends_only_on_the_words_before_it(texts):
    head = make_head()
    contexts = torch.randn(len(texts), 3)
    expected = torch.stack(
        [
            -next_word_chances(head, text[:at], context)[token].log()
            for text, context in zip(texts, contexts, strict=True)
            for at, token in enumerate(text)
        ]
    )
    torch.testing.assert_close(head.log_loss(padded(texts), contexts), expected)
    torch.testing.assert_close(head.loss(padded(texts), contexts), expected.sum())


def test_the_full_training_loss_has_the_gradient_of_cross_entropy():
    head, context = make_head(), torch.randn(1, 3, requires_grad=True)
    (found,) = torch.autograd.grad(head.loss(padded([[7]]), context), context)
    hidden, _ = head.lstms[0](torch.cat([context[0], head.tokens.weight[END]])[None])
    logits = head.output.weight[:, :-1] @ hidden[0] + head.output.weight[:, -1]
    torch.testing.assert_close(found, torch.autograd.grad(-logits.log_softmax(0)[7], context)[0])


@pytest.mark.parametrize("token", [0, 5, 39])
def test_sampling_leaves_the_denominator_unbiased(token):
    head, context = make_head(n_sampled=15), torch.randn(1, 3)
    with torch.no_grad():
        estimates = torch.stack([head.loss(padded([[token]]), context) for _ in range(300)]).exp()
    assert estimates.std() > 0
    exact = 1 / next_word_chances(head, [], context[0])[token]
    assert estimates.mean().item() == pytest.approx(exact.item(), rel=0.03)


def test_a_zero_output_layer_is_as_perplexed_as_the_vocabulary_is_large():
    head = make_head()
    head.output.weight.data.zero_()
    losses = head.log_loss(padded([[3, 4, END], [9]]), torch.randn(2, 3))
    assert losses.mean().exp() == pytest.approx(N_WORDS)


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_samples_follow_the_tempered_distribution(temperature):
    head, context = make_head(), torch.randn(1, 3)
    draws = torch.arange(5000, dtype=torch.float64)[:, None] / 5000
    first = head.write(context.expand(5000, -1), draws, temperature)[:, 0]
    expected = next_word_chances(head, [], context[0]) ** (1 / temperature)
    expected[[END, UNKNOWN]] = 0
    found = first.bincount(minlength=N_WORDS) / 5000
    torch.testing.assert_close(found, expected / expected.sum(), atol=1e-3, rtol=0)


def test_only_a_whole_review_has_an_end():
    words, ends = read_words(np.array(["a b", None, "a a b", "rare a"], dtype=object), 2)
    targets = as_targets(words, ends, learn_vocabulary(words, 2, None, np.arange(len(words))))
    assert targets.to_lists() == [["a", "<unk>", "<end>"], [], ["a", "a"], ["<unk>", "a", "<end>"]]


@given(st.lists(st.text("abé1я ,", max_size=12), min_size=1, max_size=5))
@settings(max_examples=25)
def test_spelling_keeps_every_word(texts):
    words, _ = read_words(np.array(texts, dtype=object), 100)
    assert ["".join(each).split() for each in spell(words).to_lists()] == words.to_lists()
