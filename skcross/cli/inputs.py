"""The files that the options name, and the ids in them."""

import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import skcross
from skcross.data import Ids, Interactions
from skcross.data.files.atomic import check_destination
from skcross.data.files.reading import SIDE_DATA, read_interactions, read_side_data

_SIDE_TABLES = ("friends", "user_tags", "item_tags")
_FILE_OPTIONS = (
    *_SIDE_TABLES,
    *("encyclopedia", "links", "word_vectors", "users_file", "candidates", "exclude"),
)


def _split_domain(argument: str) -> tuple[str | None, str]:
    """Read DOMAIN=FILE, unless the whole is the name of a file."""
    domain, _, path = argument.partition("=")
    return (domain, path) if domain and path and not Path(argument).exists() else (None, argument)


def check_output(output: str, arguments: Iterable[str], options: Namespace) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    target = check_destination(output)
    inputs = [_split_domain(argument)[1] for argument in arguments]
    inputs += filter(None, (getattr(options, name, None) for name in _FILE_OPTIONS))
    if target.is_file() and any(Path(file).expanduser().resolve() == target for file in inputs):
        raise ValueError(f"{output} is one of the inputs. Write to another file.")


def read_files(arguments: Iterable[str], options: Namespace) -> pd.DataFrame:
    """Read the interactions of FILE and DOMAIN=FILE arguments."""
    return read_interactions(
        list(map(_split_domain, arguments)),
        columns=options.columns,
        encoding=options.encoding,
        decimal=options.decimal,
        time_format=options.time_format,
        sheet=options.sheet,
    )


def read_table(path: str, kind: str, options: Namespace) -> pd.DataFrame:
    """Read a table other than the interactions."""
    columns = options.side_columns
    if isinstance(columns, dict):
        required, optional = SIDE_DATA[kind]
        columns = {role: columns[role] for role in required + optional if role in columns}
    return read_side_data(
        path, kind, columns=columns, encoding=options.encoding, decimal=options.decimal
    )


def read_side(options: Namespace) -> dict[str, Any]:
    """Return the side data that were given, by the names of the models' parameters."""
    paths = {name: getattr(options, name) for name in _SIDE_TABLES}
    side = {name: read_table(path, name, options) for name, path in paths.items() if path}
    if options.encyclopedia:
        side["encyclopedia"] = _read_encyclopedia(options)
    elif options.links:
        raise ValueError("--links joins the articles of --encyclopedia, which is missing.")
    if options.word_vectors:
        side["word_vectors"] = _read_word_vectors(options.word_vectors)
    return side


def _read_word_vectors(name: str) -> Any:
    from gensim.models import KeyedVectors

    path = Path(name).resolve()  # gensim would also fetch an address.
    try:
        return KeyedVectors.load_word2vec_format(path, binary=".bin" in path.suffixes)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{name} is not in word2vec's format, which opens with the number of words and of "
            f"dimensions ({error})."
        ) from error


def _read_encyclopedia(options: Namespace) -> Any:
    path = options.encyclopedia
    is_saved, is_dump = path.endswith(".encyclopedia"), ".xml" in Path(path).name
    if options.links and (is_saved or is_dump):
        raise ValueError(f"{path} has its own links: leave --links out.")
    if is_saved:
        return skcross.Encyclopedia.load(path)
    if is_dump:
        return skcross.Encyclopedia.from_dump(path, verbose=not options.quiet)
    links = read_table(options.links, "links", options) if options.links else None
    return skcross.Encyclopedia.from_frame(read_table(path, "articles", options), links)


def as_known(texts: Iterable[str], *known: Ids) -> list[Any]:
    """Turn ids that were read as text into those of a model that was fitted on other types."""
    if all(ids.values.inferred_type == "string" for ids in known):
        return list(texts)
    by_text = {str(value): value for ids in known for value in ids.values.tolist()}
    numeric = not any(isinstance(value, str) for value in by_text.values())

    def newcomer(text: str) -> Any:
        return int(text) if numeric and re.fullmatch(r"0|-?[1-9][0-9]*", text) else text

    return [by_text[text] if text in by_text else newcomer(text) for text in texts]


def _with_known_ids(table: pd.DataFrame, data: Interactions) -> pd.DataFrame:
    known = {
        "user": [data.everyone],
        "item": data.catalogue.items,
        "domain": [data.catalogue.domains],
    }
    roles = known.keys() & table.columns
    return table.assign(**{role: as_known(table[role], *known[role]) for role in roles})


def read_item_filter(path: str | None, data: Interactions, options: Namespace) -> Any:
    """Read a file of candidates or exclusions for a fitted model, if one was named."""
    return None if path is None else _with_known_ids(read_table(path, "items", options), data)


def read_history(data: Interactions, options: Namespace) -> pd.DataFrame | None:
    """Read the fresh interactions for a fitted model, if any were named."""
    if not options.history:
        return None
    history = read_files(options.history, options)
    domains = list(map(str, data.catalogue.domains.values))
    files = [Path(file).name for file in options.history]
    unknown = set(history["domain"].unique()).difference(domains)
    if stems := [name for name in unknown if any(file.startswith(name) for file in files)]:
        if len(domains) > 1:
            raise ValueError(
                f"Say which domain the history {stems[0]!r} is in: --history DOMAIN=FILE, with one "
                f"of {', '.join(domains)}."
            )
        history["domain"] = history["domain"].replace(stems, domains[0])
    return _with_known_ids(history, data)
