"""The loaders, on miniatures of the official files that a server on this machine hands out."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pooch
import pytest

from skcross import datasets
from skcross.datasets import public


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = next((b for end, b in self.server.files.items() if self.path.endswith(end)), None)
        self.send_response(404 if body is None else 200)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body or b"")

    def log_message(self, *message):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Send every download to the loopback server, and keep none of the user's folders."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked = {}, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    retrieve = pooch.retrieve

    def retrieve_here(url, *arguments, **options):
        here = f"http://127.0.0.1:{server.server_port}/{url.removeprefix('https://')}"
        return retrieve(here, *arguments, **options)

    monkeypatch.setattr(pooch, "retrieve", retrieve_here)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SKCROSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SKCROSS_DATA", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def rows(table):
    return table.to_numpy().tolist()


LASTFM = zipped(
    {
        "user_artists.dat": "userID\tartistID\tweight\r\n2\t51\t13883\r\n",
        "user_friends.dat": "userID\tfriendID\r\n2\t275\r\n",
        "artists.dat": 'id\tname\turl\tpictureURL\r\n51\t"Weird Al" Yankovic\tx\t\r\n',
        "tags.dat": "tagID\ttagValue\r\n1\tnull\r\n2\tespañol\r\n".encode("latin-1"),
        "user_taggedartists.dat": "userID\tartistID\ttagID\tday\n2\t51\t1\t1\n2\t51\t2\t1\n"
        "3\t51\t2\t1\n",
    }
)


def test_lastfm_is_checked_and_downloaded_once(server, monkeypatch):
    checksum = f"md5:{hashlib.md5(LASTFM).hexdigest()}"
    monkeypatch.setattr(public, "_LASTFM", replace(public._LASTFM, checksum=checksum))
    server.files["hetrec2011-lastfm-2k.zip"] = LASTFM
    datasets.load_lastfm()
    data = datasets.load_lastfm()
    assert len(server.asked) == 1
    assert rows(data.interactions) == [[2, 51, "music", 13883]]
    assert rows(data.friends) == [[2, 275]]
    assert rows(data.item_tags) == [[51, "español", 2], [51, "null", 1]]
    assert rows(data.titles) == [[51, '"Weird Al" Yankovic']]


def test_a_wrong_checksum_leaves_nothing_in_the_cache(server, tmp_path):
    server.files["hetrec2011-lastfm-2k.zip"] = LASTFM
    with pytest.raises(ValueError, match="MD5 hash"):
        datasets.load_lastfm()
    assert not list((tmp_path / "cache").iterdir())


def test_the_users_folder_comes_first(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SKCROSS_DATA", str(tmp_path))
    (tmp_path / "hetrec2011-lastfm-2k.zip").write_bytes(LASTFM)
    pd.DataFrame({"user": [1]}).to_parquet(tmp_path / "douban.parquet")
    assert len(datasets.load_lastfm().interactions) == 1
    assert rows(datasets.load_douban()) == rows(datasets.load_table("douban")) == [[1]]
    assert not server.asked
    with pytest.raises(FileNotFoundError, match=r"no steam\.parquet.*douban"):
        datasets.load_table("steam")


def test_missing_data_say_what_to_do(server):
    with pytest.raises(FileNotFoundError, match="SKCROSS_DATA is not set"):
        datasets.load_table("steam")
    with pytest.raises(FileNotFoundError, match="download=False"):
        datasets.load_movielens(download=False)
    assert not server.asked
    with pytest.raises(FileNotFoundError, match=r"404.*set SKCROSS_DATA"):
        datasets.load_movielens()


def test_movielens(server):
    server.files["ml-latest-small.zip"] = zipped(
        {
            "ml-latest-small/ratings.csv": "userId,movieId,rating,timestamp\n1,3,4.5,964981247\n",
            "ml-latest-small/movies.csv": 'movieId,title,genres\n3,"Up, Up",Comedy|Drama\n',
            "ml-latest-small/tags.csv": "userId,movieId,tag,timestamp\n1,3,NA,1445714994\n",
        }
    )
    data = datasets.load_movielens()
    assert rows(data.interactions) == [[1, 3, "movie", 4.5, 964981247]]
    assert rows(data.user_tags) == [[1, "NA", 1]]
    assert rows(data.titles) == [[3, "Up, Up", "Comedy|Drama"]]


@pytest.mark.parametrize(("year", "name"), [(2014, "reviews_Toys_5"), (2018, "Small/Toys_5")])
def test_amazon_keeps_the_latest_of_a_repeated_pair(server, year, name):
    reviews = [
        {"reviewerID": "A", "asin": "007", "overall": stars, "unixReviewTime": time}
        for stars, time in [(5, 1_400_000_000), (1, 1_300_000_000)]
    ]
    server.files[f"{name}.json.gz"] = gzip.compress("\n".join(map(json.dumps, reviews)).encode())
    table = datasets.load_amazon("Toys", year=year)
    assert rows(table.drop(columns="time")) == [["A", "007", "Toys", 5]]
    with pytest.raises(ValueError, match="no category"):
        datasets.load_amazon("../Toys")


def test_amazon_keeps_one_copy_of_a_review_of_several_sizes(server):
    reviews = [
        {"reviewerID": user, "asin": asin, "overall": 5, "unixReviewTime": 1e9, "reviewText": text}
        for user, asin, text in [
            ("A", "M", "Fits"),
            ("A", "L", "Fits"),
            ("A", "X", "Warm"),
            ("B", "M", "Fits"),
        ]
    ]
    server.files["Toys_5.json.gz"] = gzip.compress("\n".join(map(json.dumps, reviews)).encode())
    table = datasets.load_amazon("Toys", year=2018)
    assert rows(table[["user", "item"]]) == [["A", "L"], ["A", "X"], ["B", "M"]]


@pytest.mark.parametrize("page", ["<html>\n<body>Please log in</body>\n</html>", ""])
@pytest.mark.parametrize(
    "load",
    [
        datasets.load_movielens,
        datasets.load_douban,
        datasets.load_gowalla,
        datasets.load_goodbooks_tags,
        datasets.load_wikispeedia,
        lambda: datasets.load_amazon("Toys"),
        lambda: datasets.load_amazon_split("cloth-sport"),
    ],
)
def test_an_error_page_is_not_kept(server, tmp_path, load, page):
    server.files[""] = page
    with pytest.raises(ValueError, match="is not the data set"):
        load()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_wikispeedia(server):
    server.files["plaintext.tar.gz"] = tarred({"plaintext_articles/%C3%85land.txt": "Islands"})
    links = "# FORMAT: linkSource linkTarget\n\n%C3%85land\tBaltic_Sea\n"
    server.files["graph.tar.gz"] = tarred({"wikispeedia_paths-and-graph/links.tsv": links})
    data = datasets.load_wikispeedia()
    assert rows(data.articles) == [["Åland", "Islands"]]
    assert rows(data.links) == [["Åland", "Baltic_Sea"]]


def test_goodbooks_keeps_the_commonest_shelves(server):
    server.files["/books.csv"] = "book_id,goodreads_book_id,title\n1,900,Emma\n"
    server.files["/tags.csv"] = "tag_id,tag_name\n" + "".join(f"{n},t{n}\n" for n in range(40))
    counts = "".join(f"900,{n},{n}\n" for n in range(40))
    server.files["/book_tags.csv"] = f"goodreads_book_id,tag_id,count\n{counts}"
    assert rows(datasets.load_goodbooks_tags()) == [
        [1, "Emma", f"t{n}", n] for n in range(39, 9, -1)
    ]


def test_douban_and_gowalla(server):
    server.files |= {"book/ratings.dat": "1\t2\t4\n", "music/ratings.dat": "1\t2\t5\n"}
    assert rows(datasets.load_douban()) == [[1, 2, "book", 4], [1, 2, "music", 5]]
    server.files |= {"train.txt": "0 1 2\n1\n", "test.txt": "0 3\n"}
    assert rows(datasets.load_gowalla().drop(columns="domain")) == [
        [0, 1, "train"],
        [0, 2, "train"],
        [0, 3, "test"],
    ]


def test_only_the_shared_users_of_a_published_split_are_joined(server):
    server.files[".txt"] = "2178\t1\t1\n2179\t1\t1\n"
    cold = datasets.load_amazon_split("game-video-cold")
    assert cold.groupby("user")["domain"].nunique().to_dict() == {2178: 2, 2179: 1, 102179: 1}
    assert set(cold["split"]) == {"train", "valid", "test"}
    assert set(datasets.load_amazon_split("cloth-sport")["user"]) == {2178, 2179}
