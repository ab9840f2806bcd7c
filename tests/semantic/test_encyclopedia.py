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
    index(tmp_path, DUMP.encode())  # imports gensim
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
