from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.text.tokens import tokenize
from skcross.text.vocabulary import build_vocabulary, encode, pad, take

texts = st.lists(st.lists(st.sampled_from("abcdef"), max_size=8), min_size=1, max_size=6)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def tokens_of(lists):
    return tokenize([" ".join(words) for words in lists])


@quick
@given(texts, st.integers(1, 3), st.none() | st.integers(1, 4))
def test_vocabulary_matches_a_counter(lists, min_count, max_size):
    counts = Counter(word for words in lists for word in words)
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    expected = [word for word in ranked if counts[word] >= min_count][:max_size]
    assert build_vocabulary(tokens_of(lists), min_count, max_size).tolist() == expected


@quick
@given(texts, st.sampled_from([None, "<unk>"]), st.none() | st.integers(0, 5))
def test_encode_matches_a_loop(lists, unknown, max_length):
    known = ["<unk>", "c", "a"]
    replaced = [[word if word in known else unknown for word in words] for words in lists]
    expected = [[word for word in words if word][:max_length] for words in replaced]
    coded = encode(tokens_of(lists), known, unknown=unknown, max_length=max_length)
    assert coded.to_lists() == expected


def test_take_and_pad():
    coded = encode(tokenize(["a b c", "", "c"]), ["a", "b", "c"])
    chosen = take(coded, np.array([2, 1, 0, 2]), max_length=2)
    assert pad(chosen, fill=-1).tolist() == [[2, -1], [-1, -1], [0, 1], [2, -1]]


@quick
@given(texts)
def test_words_of_one_author_are_left_out(lists):
    authors = np.arange(len(lists)) % 2
    even, odd = ({word for words in lists[start::2] for word in words} for start in (0, 1))
    assert set(build_vocabulary(tokens_of(lists), authors=authors)) == even & odd
