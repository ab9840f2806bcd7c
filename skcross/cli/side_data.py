"""Everything that a fit can be given besides the interactions."""

from pathlib import Path
from typing import Any

import skcross
from skcross.cli.inputs import Reader


def read_side_data(reader: Reader) -> dict[str, Any]:
    """Return the side tables and resources for text, by the names of the models' parameters."""
    side, options = reader.side_tables(), reader.options
    if options.encyclopedia:
        side["encyclopedia"] = _read_encyclopedia(reader)
    elif options.links:
        raise ValueError("--links joins the articles of --encyclopedia, which is missing.")
    if options.word_vectors:
        side["word_vectors"] = _read_word_vectors(options.word_vectors)
    if options.text_encoder:
        side["text_encoder"] = options.text_encoder
    return side


def _read_word_vectors(name: str) -> Any:
    try:
        from gensim.models import KeyedVectors
    except ImportError as error:
        raise ImportError("--word-vectors needs gensim: pip install gensim") from error

    path = Path(name).resolve()  # gensim would also fetch an address.
    try:
        return KeyedVectors.load_word2vec_format(path, binary=".bin" in path.suffixes)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{name} is not in word2vec's format, which opens with the number of words and of "
            f"dimensions ({error})."
        ) from error


def _read_encyclopedia(reader: Reader) -> Any:
    options = reader.options
    path = options.encyclopedia
    is_saved, is_dump = path.endswith(".encyclopedia"), ".xml" in Path(path).name
    if options.links and (is_saved or is_dump):
        raise ValueError(f"{path} has its own links: leave --links out.")
    if is_saved:
        return skcross.Encyclopedia.load(path)
    if is_dump:
        return skcross.Encyclopedia.from_dump(path, verbose=not options.quiet)
    links = reader.table(options.links, "links") if options.links else None
    return skcross.Encyclopedia.from_frame(reader.table(path, "articles"), links)
