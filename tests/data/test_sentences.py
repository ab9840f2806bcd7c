"""A pretrained sentence model as the text encoder."""

import numpy as np
import pandas as pd
import pytest

import skcross
from skcross.features import sentences

MODEL = "Xenova/all-MiniLM-L6-v2"

pytest.importorskip("onnxruntime")


def test_meaning_links_titles_and_a_saved_model_needs_no_encoder(tmp_path, monkeypatch):
    titles = ["espresso beans", "puppy biscuits", "coffee grinder", "dog leash", "garden hose"]
    try:
        vectors = sentences.encode_sentences(MODEL, titles)
    except OSError as error:
        pytest.skip(f"The model cannot be downloaded: {error}")
    padded = sentences.encode_sentences(MODEL, ["a much longer text than the other", titles[0]])
    np.testing.assert_allclose(padded[1], vectors[0], atol=1e-4)

    products = pd.DataFrame({"item": range(5), "title": titles})
    X = pd.DataFrame({"user": [0, 1], "item": [0, 1]})
    skcross.save(skcross.ContentFilter(products, text_encoder=MODEL).fit(X), tmp_path / "model")
    monkeypatch.setattr(sentences, "_load", None)
    lists = skcross.load(tmp_path / "model").recommend(k=1, candidates=[2, 3, 4])
    assert lists["item"].tolist() == [2, 3]


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(OSError, match=r"onnx/model\.onnx"):
        sentences.encode_sentences(str(tmp_path), ["text"])
