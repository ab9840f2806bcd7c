import bz2
import copy
import gzip
import lzma
import tracemalloc
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skcross import Encyclopedia, ESAMatcher, ESAVectorizer, GraphPropagation
from skcross.semantic import indexing
from skcross.semantic.wikitext import NAMESPACE_ALIASES, text_and_links
from skcross.text.tokens import tokenize

JAZZ = """{{Infobox|genre={{nowrap|boxword}}|see=[[Drum]]}}<!-- hidden [[Blues]] -->
'''Jazz''' uses [[piano|keyboards]], [[Sax#History]]s and [[Jazz]].<ref name="a">footword</ref>

It&nbsp;swings<ref name="a" /> in [[Nowhere]] and [[Loop]]. [http://example.org/urlword bebop]

[[File:Band.jpg|thumb|captionword]] <math>mathword</math>
[[Category:Catword]]"""


def page(title, text, ns=0, redirect=None):
    pointer = f'<redirect title="{redirect}" />' if redirect else ""
    revision = f"<revision><text>{escape(text)}</text></revision>"
    return f"<page><title>{title}</title><ns>{ns}</ns>{pointer}{revision}</page>"


def dump(*pages):
    schema = "http://www.mediawiki.org/xml/export-0.11/"
    return f'<mediawiki xmlns="{schema}">\n{"".join(pages)}</mediawiki>'


PAGES = (
    page("Jazz", JAZZ),
    page("Sax", "#REDIRECT [[alto_sax]]"),
    page("Alto sax", "", redirect="Saxophone"),
    page("Loop", "", redirect="Loop"),
    page("Talk:Jazz", "talkword [[Jazz]]", ns=1),
    page("Piano", "keys and strings"),
    page("Saxophone", "a reed used in [[jazz]]"),
    page("Drum", "skins"),
    page("Blues", "twelve bars"),
    page("Blank", ""),
)
DUMP = dump(*PAGES)


def index(tmp_path, content, name="dump.xml", **options):
    (tmp_path / name).write_bytes(content)
    return Encyclopedia.from_dump(tmp_path / name, **{"verbose": False} | options)


def links(wiki):
    return {tuple(wiki.titles[[*pair]]) for pair in zip(*wiki.links_.nonzero(), strict=True)}


def assert_same(one, other):
    assert_array_equal(one.titles, other.titles)
    assert_array_equal(one.terms_, other.terms_)
    assert_allclose(one.weights_.toarray(), other.weights_.toarray(), rtol=1e-6)
    assert_array_equal(one.links_.toarray(), other.links_.toarray())


def test_dump_keeps_articles_and_resolves_links(tmp_path):
    wiki = index(tmp_path, DUMP.encode())
    assert list(wiki.titles) == ["Jazz", "Piano", "Saxophone", "Drum", "Blues"]
    from_jazz = {("Jazz", target) for target in ("Piano", "Saxophone", "Drum")}
    assert links(wiki) == from_jazz | {("Saxophone", "Jazz")}
    assert_allclose(wiki.links_.sum(axis=1), [1, 0, 1, 0, 0])


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        ("if a < b then c > d", "if a b then c d"),
        ("x<y and z>w, <5 kg<br/>or <b>bo</b>ld", "x y and z w 5 kg or bold"),
        ("a<ref>x<i>y</i> < z</ref> b<ref name=c/> d<math>e<f</math>", "a b d"),
        ("<nowiki>[[a|b]] {{c}}</nowiki> &lt;b&gt;", "a b c b"),
        ("{{a|{{b|{{c|{{d|{{e|{f}}}}}}}}}}}} g {{open", "g open"),
        ("{| class=a\n|-style=b\n! scope=c | d\n| e || align=f | g\n|}", "d e g"),
        ("[[File:A.jpg|thumb|a [[b|c]] [http://d.org e]|20px]] [[Image:F.png|left]]", "a c e"),
        ("[[Alien: Covenant]] [[fr:Jazz]] [[:Category:Jazz]] __NOTOC__", "alien covenant jazz"),
        ("-{zh-tw:軟體;zh-cn:软件}- -{zh-hk:電影}- -{乾隆}-", "软件 电影 乾隆"),
        ("-{H|zh-cn:激光;zh-tw:雷射}- -{A|zh-hans:信息;zh-hant:資訊}-", "信息"),
        ("音乐[[分类:艺术]][[分類:艺术|*]][[category:艺术]][[檔案:A.jpg|縮圖|钢琴]]", "音乐 钢琴"),
    ],
)
def test_markup_is_read_as_mediawiki_shows_it(markup, seen):
    text, _ = text_and_links(markup, NAMESPACE_ALIASES)
    assert tokenize([text]).to_lists() == [seen.split()]


def test_a_wikis_own_names_of_namespaces_are_no_words(tmp_path):
    site = '<siteinfo><namespaces><namespace key="0"/><namespace key="14">Категория</namespace>'
    pages = page("Джаз", "суинг [[Категория:Музика]]"), page("Рок", "китара")
    wiki = index(tmp_path, dump(site, "</namespaces></siteinfo>", *pages).encode())
    assert {term.decode() for term in wiki.terms_} == {"суинг", "китара"}


def test_chinese_links_reach_a_page_in_either_script(tmp_path):
    pages = [
        page("导演", "[[電影]] [[音乐]] [[戲院]] [[後]]"),
        page("戏院", "#重定向 [[电影院]]"),
        *(page(title, "文字") for title in ["电影", "音樂", "電影院", "後", "后"]),
    ]
    found = links(index(tmp_path, dump(*pages).encode()))
    assert found == {("导演", title) for title in ["电影", "音樂", "電影院", "後"]}


def test_dump_keeps_prose_and_drops_markup(tmp_path):
    terms = {term.decode() for term in index(tmp_path, DUMP.encode()).terms_}
    assert {"keyboard", "swing", "bebop", "captionword"} <= terms
    assert {term for term in terms if term.endswith("word")} == {"captionword"}
    assert not terms & {"nbsp", "ref", "hidden", "piano", "redirect"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dump.xml-p1p9.bz2", bz2.compress(DUMP[:99].encode()) + bz2.compress(DUMP[99:].encode())),
        ("dump.xml.gz", gzip.compress(DUMP.encode())),
        ("dump.xml.xz", lzma.compress(DUMP.encode())),
        ("wide.xml", DUMP.replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["multistream", "gzip", "xz", "utf-16"],
)
def test_compression_and_encoding_do_not_matter(tmp_path, name, content):
    assert_same(index(tmp_path, content, name), index(tmp_path, DUMP.encode()))


def test_batches_do_not_matter(tmp_path, monkeypatch, planted):
    whole = index(tmp_path, DUMP.encode())
    monkeypatch.setattr(indexing, "_BATCH_CHARACTERS", 4)
    assert_same(index(tmp_path, DUMP.encode()), whole)
    assert_same(Encyclopedia.from_frame(planted.articles, planted.links), planted.wiki)


def test_several_files_equal_one(tmp_path):
    paths = [tmp_path / f"{number}.xml" for number in range(len(PAGES))]
    for path, one_page in zip(paths, PAGES, strict=True):
        path.write_text(dump(one_page))
    assert_same(Encyclopedia.from_dump(paths, verbose=False), index(tmp_path, DUMP.encode()))
    with pytest.raises(ValueError, match="only once"):
        Encyclopedia.from_dump(paths * 2)


def test_short_articles_can_be_skipped_and_progress_is_shown(tmp_path, capsys):
    wiki = index(tmp_path, DUMP.encode(), min_words=4, verbose=True)
    assert list(wiki.titles) == ["Jazz", "Saxophone"]
    assert "100%" in capsys.readouterr().err


def test_memory_does_not_follow_the_dump(tmp_path):
    index(tmp_path, DUMP.encode())  # the first call imports modules
    path = tmp_path / "large.xml"
    path.write_text(dump(page("Jazz", "swing"), *[page("Talk:Jazz", "x" * 10_000, ns=1)] * 1000))
    tracemalloc.start()
    Encyclopedia.from_dump(path, verbose=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.bz2", bz2.compress(DUMP.encode())[:-40], "truncated"),
        ("cut.gz", gzip.compress(DUMP.encode())[:-40], "truncated"),
        ("cut.xml", DUMP.encode()[:-12], "truncated"),
        ("empty.xml", b"", "truncated"),
        ("plain.bz2", DUMP.encode(), "damaged"),
        ("page.xml", b"<html></html>", "not a MediaWiki dump"),
        ("talk.xml", dump(page("Talk:A", "words", ns=1)).encode(), "no article"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_dumps_name_their_fault(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        index(tmp_path, content, name)


def test_frame_drops_useless_links():
    wiki = Encyclopedia.from_frame(
        pl.DataFrame({"title": ["A", "B", "C"], "text": ["one", None, "three"]}),
        pd.DataFrame({"source": list("AAAAAZ"), "target": list("BBCAZA")}),
    )
    assert_array_equal(wiki.links_.toarray(), [[0, 0.5, 0.5], [0, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("articles", "links", "cause"),
    [
        ({"title": ["A"]}, None, "text"),
        ({"title": [], "text": []}, None, "no rows"),
        ({"title": [None], "text": ["a"]}, None, "missing title"),
        ({"title": ["A"], "text": ["?"]}, None, "no words"),
        ({"title": ["A"], "text": ["a"]}, {"source": [0], "target": [1]}, "titles"),
    ],
)
def test_bad_frames_name_their_fault(articles, links, cause):
    with pytest.raises(ValueError, match=cause):
        Encyclopedia.from_frame(articles, links)


def mapped_file(wiki):
    array = wiki.weights_.data
    while not isinstance(array, np.memmap):
        array = array.base
    return str(array.filename)


def test_reopens_memory_mapped_even_in_workers(tmp_path, planted, wiki):
    path = tmp_path / "wiki"
    planted.wiki.save(path)
    loaded = Encyclopedia.load(path)
    assert_same(loaded, planted.wiki)
    (sent,) = Parallel(n_jobs=2)([delayed(copy.copy)(loaded)])
    assert mapped_file(sent) == mapped_file(loaded) == str(path.resolve())

    wiki.save(path)
    assert_same(Encyclopedia.load(path), wiki)
    vectors = (ESAVectorizer(w).transform(planted.item_tags["tag"]) for w in (loaded, planted.wiki))
    assert_array_equal(*(matrix.toarray() for matrix in vectors))


def test_bad_saved_files_name_their_fault(tmp_path, planted):
    path = tmp_path / "wiki"
    planted.wiki.save(path)
    whole = path.read_bytes()
    for content, cause in [(whole[:-8], "truncated"), (whole[:70], "truncated"), (b"", "not a")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            Encyclopedia.load(path)


def test_clones_share_it(wiki):
    model = GraphPropagation(ESAMatcher(encyclopedia=wiki))
    assert clone(model).matcher.encyclopedia is wiki
    assert copy.deepcopy(model).matcher.encyclopedia is wiki


def test_links_may_all_leave_the_articles():
    articles, links = {"title": ["A", "B"], "text": ["a", "b"]}, {"source": ["A"], "target": ["Z"]}
    assert Encyclopedia.from_frame(articles, links).links_.nnz == 0
