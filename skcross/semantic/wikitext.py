"""Reduce MediaWiki's markup to the words that a reader sees, and the titles that it links to."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from urllib.parse import unquote

FILE, CATEGORY = 6, 14
#: The names that a wiki accepts for these namespaces besides those that its dump lists.
NAMESPACE_ALIASES = {
    **dict.fromkeys(
        ["file", "image", "文件", "档案", "檔案", "图像", "圖像", "图片", "圖片"], FILE
    ),
    **dict.fromkeys(["category", "cat", "分类", "分類"], CATEGORY),
}

_DEEPEST_NESTING = 40
_NOT_PROSE = (
    "ref|references|math|chem|ce|hiero|score|timeline|graph|gallery|imagemap|mapframe|source|"
    "syntaxhighlight|templatedata|includeonly"
)
_FORMATTING = (
    "abbr|b|bdi|bdo|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|s|samp|small|span|strike|"
    "strong|sub|sup|time|tt|u|var|wbr|nowiki|noinclude|onlyinclude"
)
_LAYOUT = (
    "blockquote|br|caption|center|dd|div|dl|dt|h[1-6]|hr|li|ol|p|poem|pre|rb|rp|rt|ruby|section|"
    "table|td|templatestyles|th|tr|ul"
)
_ATTRIBUTES = r"(?=[\s/>])[^<>]*+"

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_VERBATIM = re.compile(r"<(nowiki|pre)>((?:[^<]++|<(?!/?\1>))*+)</\1>", re.IGNORECASE)
_ESCAPES = {ord(mark): f"&#{ord(mark)};" for mark in "<>[]{}|'"}
_LINK_TARGET = re.compile(r"\[\[([^\[\]|\n]++)(?:\||\]\])")
_HIDDEN_ELEMENT = re.compile(
    rf"<({_NOT_PROSE}){_ATTRIBUTES}(?:(?<=/)>|>(?:[^<]++|<(?!/?\1\b))*+</\1\s*>)", re.IGNORECASE
)
# Any other "<" is text, as in "x < y".
_TAG = re.compile(rf"</?(?:({_FORMATTING})|{_LAYOUT}|{_NOT_PROSE}){_ATTRIBUTES}>", re.IGNORECASE)
_INNERMOST_TEMPLATE = re.compile(r"\{\{(?:[^{}]++|\{(?!\{)|\}(?!\}))*+\}\}")
_INNERMOST_LINK = re.compile(r"\[\[([^\[\]|]*+)(?:\|([^\[\]]*+))?\]\]")
_CONVERSION = re.compile(r"-\{(?:([A-Z;\s-]*+)\|)?([^{}]*+)\}-")
_VARIANT = re.compile(r"(?:^|;)(?:[^;:=]*+=>)?\s*(zh(?:-[a-z]++)?)\s*:([^;]*+)", re.IGNORECASE)
_URL = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]++([^\[\]\n]*+)\]|https?://[!-;=?-Z^-z~]++")
_TABLE_STYLE = re.compile(r"\n[ :]*+(?:\{\||\|-).*|(?:\n[|!]|\|\||!!)[^|\n=]*+=[^|\n]*+\|(?!\|)")
_EMPHASIS_OR_SWITCH = re.compile(r"''+|__[A-Z]++__")
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_IMAGE_OPTION = re.compile(
    r"thumb(nail)?|frame(d|less)?|border|left|right|cent(er|re)|none|upright|[\dx]+ ?px|\w+=.*|"
    r"缩略图|縮圖|有框|无框|左|右|居中"
)


def canonical_title(link: str) -> str:
    """Spell a link's target as MediaWiki spells the title of the page."""
    title = html.unescape(unquote(link)).partition("#")[0].replace("_", " ")
    title = " ".join(title.split()).lstrip(":")
    return unicodedata.normalize("NFC", title[:1].upper() + title[1:])


def text_and_links(markup: str, namespaces: Mapping[str, int]) -> tuple[str, list[str]]:
    """Return an article's plain text, and the titles that it links to.

    `namespaces` maps the wiki's namespaces, in lower case, to their numbers.
    """
    markup = _VERBATIM.sub(lambda tag: tag[2].translate(_ESCAPES), _COMMENT.sub("", markup))
    markup = _CONVERSION.sub(_one_variant, markup)
    links = [canonical_title(link) for link in dict.fromkeys(_LINK_TARGET.findall(markup))]

    text = _replace_outwards(_INNERMOST_TEMPLATE, "", _HIDDEN_ELEMENT.sub("", markup))
    text = _TAG.sub(lambda tag: "" if tag[1] else " ", text)
    text = _URL.sub(r"\1", text)
    text = _replace_outwards(_INNERMOST_LINK, lambda link: _label(link, namespaces), text)
    text = _EMPHASIS_OR_SWITCH.sub("", _TABLE_STYLE.sub("\n", "\n" + text))
    return html.unescape(text), links


def _replace_outwards(innermost: re.Pattern, replacement: str | Callable, text: str) -> str:
    for _ in range(_DEEPEST_NESTING):
        text, n_replaced = innermost.subn(replacement, text)
        if not n_replaced:
            break
    return text


def _one_variant(rule: re.Match[str]) -> str:
    """Return what a reader of simplified Chinese sees of ``-{flags|zh-cn:…;zh-tw:…}-``."""
    if set(rule[1] or "") & set("HT-"):  # rules for the rest of the page, or for its title
        return ""
    variants = {code.lower(): text for code, text in _VARIANT.findall(rule[2])}
    return (
        variants.get("zh-cn") or variants.get("zh-hans") or next(iter(variants.values()), rule[2])
    )


def _label(link: re.Match[str], namespaces: Mapping[str, int]) -> str:
    """Return what a link shows: nothing for a category or a translation, an image's caption."""
    target, label = link.groups("")
    prefix, colon, name = target.lstrip(":").partition(":")
    if not colon:
        return label or target
    namespace = namespaces.get(prefix.strip().lower())
    if target.startswith(":"):
        return label or (target if namespace is None else name)
    if namespace == FILE:
        captions = [part for part in label.split("|") if not _IMAGE_OPTION.fullmatch(part.strip())]
        return f" {captions[-1]} " if captions else " "
    if namespace == CATEGORY or (not label and _LANGUAGE.fullmatch(prefix)):
        return ""
    return label or target
