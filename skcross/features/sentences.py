"""Run a pretrained sentence model in ONNX Runtime, which needs no torch."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from skcross._typing import FloatArray, IntArray
from skcross.parallel import thread_count

_MAX_TOKENS = 256
_TEXTS_PER_BATCH = 32


def encode_sentences(model: str, texts: list[str]) -> FloatArray:
    """Return the mean token vector of each text.

    `model` is a folder, or a name on the Hugging Face Hub, that holds ``tokenizer.json`` and
    ``onnx/model.onnx``.
    """
    tokenizer, session = _load(model)
    wanted = [each.name for each in session.get_inputs()]
    # Texts of like length need little padding.
    order, means = np.argsort([len(text) for text in texts], kind="stable"), []
    for batch in gen_batches(len(texts), _TEXTS_PER_BATCH):
        encodings = tokenizer.encode_batch([texts[index] for index in order[batch]])
        ids, mask = _padded(encodings)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        states = session.run(None, {name: inputs[name] for name in wanted})[0]
        shares = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)
        means.append(np.einsum("bt,btd->bd", shares, states))
    return np.concatenate(means)[np.argsort(order)]


def _padded(encodings: list[Any]) -> tuple[IntArray, IntArray]:
    """Cut and pad the tokens here, as each version of the tokeniser has other options for it."""
    lengths = np.array([min(sum(each.attention_mask), _MAX_TOKENS) for each in encodings])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, dtype=np.int64)
    ids[mask] = np.concatenate([each.ids[:n] for each, n in zip(encodings, lengths, strict=True)])
    return ids, mask.astype(np.int64)


@lru_cache(maxsize=1)
def _load(model: str) -> tuple[Any, Any]:
    try:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer
    except ImportError as error:
        raise ImportError(
            f"text_encoder={model!r} needs {error.name}: pip install 'skcross[embeddings]'."
        ) from error

    def find(file: str) -> str:
        return str(Path(model, file)) if Path(model).is_dir() else hf_hub_download(model, file)

    try:
        tokenizer = Tokenizer.from_file(find("tokenizer.json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count(None)
        session = onnxruntime.InferenceSession(find("onnx/model.onnx"), options)
    except Exception as error:  # Each of the three libraries has errors of its own.
        raise OSError(
            f"text_encoder={model!r} must be a folder, or a model on the Hugging Face Hub, with "
            f"tokenizer.json and onnx/model.onnx, such as 'Xenova/all-MiniLM-L6-v2'. {error}"
        ) from error
    # From version 1 a tokeniser encodes once it is compiled; transformers may hold an older one.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, session
