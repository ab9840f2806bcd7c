"""Stream the articles, links and redirects of a MediaWiki XML dump."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from tqdm.auto import tqdm

from skcross.semantic.wikitext import NAMESPACE_ALIASES, canonical_title

_DECOMPRESSORS: dict[str, Any] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
_ARTICLE_NAMESPACE = "0"
_REDIRECT = re.compile(r"\s*#(?:REDIRECT|重定向)\s*:?\s*\[\[([^\]|]+)", re.IGNORECASE)


class Page(NamedTuple):
    """A page of the article namespace; ``redirect`` is its target, if it only points elsewhere."""

    title: str
    markup: str
    redirect: str | None
    namespaces: dict[str, int]  # of its wiki, by their names in lower case


def read_pages(path: Path, verbose: bool) -> Iterator[Page]:
    """Yield the pages of the article namespace, holding one in memory at a time."""
    size = path.stat().st_size
    with (
        path.open("rb") as file,
        tqdm.wrapattr(file, "read", total=size, desc="Indexing", disable=not verbose) as watched,
    ):
        decompress = _DECOMPRESSORS.get(path.suffix.lower())
        try:
            yield from _parse(decompress(watched) if decompress else watched, path)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, ElementTree.ParseError) as error:
            raise ValueError(
                f"The dump {path} is truncated, damaged or not XML (plain, .bz2, .gz or .xz): "
                f"{error}"
            ) from error


def _parse(stream: IO[bytes], path: Path) -> Iterator[Page]:
    events = ElementTree.iterparse(stream, events=("start", "end"))
    _, root = next(events)
    if not root.tag.endswith("mediawiki"):
        raise ValueError(f"{path} is not a MediaWiki dump: its root element is <{root.tag}>.")
    page_tag, site_tag = (root.tag.removesuffix("mediawiki") + tag for tag in ("page", "siteinfo"))
    namespaces = dict(NAMESPACE_ALIASES)
    for event, page in events:
        if event == "end" and page.tag == site_tag:
            named = (each for each in page.iterfind(".//{*}namespace[@key]") if each.text)
            namespaces |= {str(each.text).lower(): int(each.attrib["key"]) for each in named}
        if event == "start" or page.tag != page_tag:
            continue
        if page.findtext("{*}ns", _ARTICLE_NAMESPACE).strip() == _ARTICLE_NAMESPACE:
            revisions = page.findall("{*}revision/{*}text")
            markup = (revisions[-1].text or "") if revisions else ""
            title = page.findtext("{*}title", "")
            yield Page(title, markup, _redirect_target(page, markup), namespaces)
        root.clear()


def _redirect_target(page: ElementTree.Element, markup: str) -> str | None:
    redirect = page.find("{*}redirect[@title]")
    if redirect is not None:
        return canonical_title(redirect.attrib["title"])
    written = _REDIRECT.match(markup)
    return canonical_title(written[1]) if written else None
