import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.text.tokens import tokenize


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("80s 80's 80’s", ["80s"] * 3),
        ("U2, type 2", ["u2", "type", "2"]),
        ("hip-hop Hip Hop hip_hop hip–hop", ["hip", "hop"] * 4),
        ("C++, C# & R&B #tag 1+1", ["c++", "c#", "r&b", "tag", "1", "1"]),
        ("'Don’t' Björk ＵＫ", ["don't", "bjork", "uk"]),
        ("Български език", ["български", "език"]),
        ("我喜歡U2和電影。", ["我", "喜欢", "u2", "和", "电影"]),
        (" ?! ", []),
    ],
)
def test_words_keep_their_meaning(text, words):
    assert tokenize([text]).to_lists() == [words]


@pytest.mark.parametrize("container", [list, iter, pd.Series, lambda x: np.array(x, object)])
def test_missing_texts_have_no_words(container):
    tokens = tokenize(container([None, "a b", np.nan, "", pd.NA, 7]))
    assert tokens.to_lists() == [[], ["a", "b"], [], [], [], ["7"]]


@pytest.mark.parametrize("texts", [[], [None], [""], pd.Series(["a", "", ""]).iloc[1:]])
def test_no_words_at_all(texts):
    assert tokenize(texts).counts().shape == (len(texts), 0)


def test_one_string_is_refused():
    with pytest.raises(TypeError, match="one string"):
        tokenize("jazz piano")


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.text("abC1ж -.\n—", max_size=20), max_size=6))
def test_agrees_with_a_regular_expression(texts):
    expected = [re.findall(r"\w+", text.lower()) for text in texts]
    tokens = tokenize(texts)
    assert tokens.to_lists() == expected
    for row, words in zip(tokens.counts().toarray(), expected, strict=True):
        assert dict(zip(tokens.words[row > 0], row[row > 0], strict=True)) == Counter(words)


def test_english_does_not_load_the_segmenter():
    code = "import sys, skcross.text.tokens as t; t.tokenize(['é']); print('rjieba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_vowel_signs_stay_in_their_words():
    assert tokenize(["हिन्दी संगीत।", "काम, कीमा"]).to_lists() == [["हिन्दी", "संगीत"], ["काम", "कीमा"]]
