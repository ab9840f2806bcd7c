"""Stream the articles, links and redirects of a MediaWiki XML dump."""

import bz2
import gzip
import html
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from tqdm.auto import tqdm

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
}
_ARTICLE_NAMESPACE = "0"
_USUAL_TEMPLATE_DEPTH = 4
_REDIRECT = re.compile(r"\s*#REDIRECT\s*:?\s*\[\[([^\]|]+)", re.IGNORECASE)
_LINK = re.compile(r"\[\[([^\[\]|\n]+)(?:\||\]\])")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_INNERMOST_TEMPLATE = re.compile(r"\{\{[^{}]*+\}\}")
_FOOTNOTE = re.compile(r"<ref\b[^<>]*+(?:(?<=/)>|>[^<]*+</ref>)")
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:]*+\|)?([^\[\]|:]*+)\]\]")
_OTHER_MARKUP = re.compile(r"[<>\[\]{}|]")


class Page(NamedTuple):
    """A page of the article namespace; ``redirect`` is its target, if it only points elsewhere."""

    title: str
    markup: str
    redirect: str | None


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
    page_tag = root.tag.removesuffix("mediawiki") + "page"
    for event, page in events:
        if event == "start" or page.tag != page_tag:
            continue
        if page.findtext("{*}ns", _ARTICLE_NAMESPACE).strip() == _ARTICLE_NAMESPACE:
            revisions = page.findall("{*}revision/{*}text")
            markup = (revisions[-1].text or "") if revisions else ""
            yield Page(page.findtext("{*}title", ""), markup, _redirect_target(page, markup))
        root.clear()


def _redirect_target(page: ElementTree.Element, markup: str) -> str | None:
    redirect = page.find("{*}redirect[@title]")
    if redirect is not None:
        return canonical_title(redirect.attrib["title"])
    written = _REDIRECT.match(markup)
    return canonical_title(written[1]) if written else None


def canonical_title(link: str) -> str:
    """Spell a link's target as MediaWiki spells the title of the page."""
    title = " ".join(html.unescape(link).partition("#")[0].replace("_", " ").split()).lstrip(":")
    return unicodedata.normalize("NFC", title[:1].upper() + title[1:])


def text_and_links(markup: str) -> tuple[str, list[str]]:
    """Return an article's plain paragraphs, in any order, and the titles that it links to."""
    from gensim.corpora.wikicorpus import filter_wiki

    markup = _COMMENT.sub("", markup)
    links = [canonical_title(link) for link in dict.fromkeys(_LINK.findall(markup))]

    # gensim walks its input character by character. Templates, footnotes and plain links are most
    # of the markup; with them gone, it only has to see the few paragraphs that hold anything else.
    for _ in range(_USUAL_TEMPLATE_DEPTH):
        markup = _INNERMOST_TEMPLATE.sub("", markup)
    markup = "".join(_PLAIN_LINK.split(_FOOTNOTE.sub("", markup)))
    plain: list[str] = []
    marked: list[str] = []
    for paragraph in html.unescape(markup).split("\n\n"):
        (marked if _OTHER_MARKUP.search(paragraph) else plain).append(paragraph)
    return "\n\n".join([*plain, filter_wiki("\n\n".join(marked) + "\n")]), links
