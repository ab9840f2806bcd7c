"""The command line, as a user types it."""

import io
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numba
import pandas as pd
import pytest
from joblib import Parallel, delayed

import skcross
from skcross.cli.messages import working_in_processes
from skcross.cli.model_names import MODEL_NAMES
from skcross.datasets import read_interactions
from skcross.model_selection import WarmSplit, compare
from skcross.preprocessing import MinRating
from skcross.testing import all_estimators
from tests.cli.conftest import DATA

TEXT_IDS = {"user": str, "item": str}


def table(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype=TEXT_IDS, keep_default_na=False)


def test_two_exports_give_the_lists_that_python_gives(run):
    fitting = run("fit book.csv music.csv --target music --model ALS -p n_factors=4 -o m")
    assert not fitting.out
    assert "60 users are in more than one domain" in fitting.err
    model = skcross.ALS(4, random_state=0).fit(read_interactions(["book.csv", "music.csv"]))
    expected = model.recommend(["7", "3"], 3, domain="music")
    lists = table(run("recommend m --users 7 3 -k 3"))
    pd.testing.assert_frame_equal(lists, expected, check_dtype=False)

    run("recommend m --users 7 3 -k 3 -o lists.parquet")
    run("recommend m --users 7 3 -k 3 -o lists.jsonl")
    pd.testing.assert_frame_equal(pd.read_parquet("lists.parquet"), expected)
    lines = pd.read_json("lists.jsonl", lines=True, dtype=TEXT_IDS)
    pd.testing.assert_frame_equal(lines, expected, check_dtype=False)


def test_scores_are_written_with_the_digits_that_they_have(run):
    run("fit book.csv --model als -p n_factors=4 -o m")
    scores = skcross.load("m").recommend()["score"].to_numpy("float32")
    for form in ("csv", "jsonl"):
        lines = run(f"recommend m --format {form}").out.splitlines()[-len(scores) :]
        assert all(f"{score!s}," in line for score, line in zip(scores, lines, strict=True))


def test_a_disliked_item_is_no_hit_under_min_rating(run):
    liked = MinRating(4).fit_transform(read_interactions("book.csv"))
    printed = run("compare book.csv --models popularity --min-rating 4 --split warm --splits 1")
    report = compare([], liked, cv=WarmSplit(n_splits=1, random_state=0))
    assert f"{report.table.loc['popularity', 'ndcg@10']:.4f}" in printed.out


def test_one_product_in_two_domains_is_pointed_out(run):
    command = "--target book --models popularity --split warm --splits 1 -q"
    assert "twin" in run(f"compare book.csv copy=book.csv {command}").out
    assert "twin" not in run(f"compare book.csv music.csv {command}").out


def test_the_default_model(run):
    run("fit book.csv music.csv -o m")
    assert isinstance(skcross.load("m"), skcross.AutoCross)
    assert set(table(run("recommend m --domain book"))["domain"]) == {"book"}


def test_every_estimator_has_a_name():
    pytest.importorskip("torch")
    assert sorted(cls.__name__.lower() for cls in all_estimators()) == MODEL_NAMES


@pytest.mark.parametrize(
    "options",
    [
        "book.csv music.csv --model single-domain:als -p als.n_factors=2 --min-rating 3",
        "book.csv music.csv --model friend_vote --friends friends.csv",
        "--model graphpropagation --user-tags user_tags.csv --item-tags item_tags.csv "
        "--encyclopedia articles.csv --links links.csv",
    ],
)
def test_wrappers_filters_and_side_data(run, options):
    run(f"fit {options} --target music -o m")
    assert table(run("recommend m --users 1 -k 2"))["rank"].tolist() == [1, 2]


def test_a_model_fitted_in_python_on_numbers(run, tmp_path):
    model = skcross.ALS(4, random_state=0).fit(DATA.interactions)
    skcross.save(model, "m")
    (tmp_path / "stock.csv").write_text("item\n1\n2\n3\n999\n")
    (tmp_path / "gone.csv").write_text("user,item\n7,1\n")
    (tmp_path / "new.csv").write_text("user,item\n500,2\n")
    (tmp_path / "who.csv").write_text("user\n7\n500\n")
    printed = run(
        "recommend m --domain music --users-file who.csv --include-seen --candidates stock.csv "
        "--exclude gone.csv --history book=new.csv"
    )
    assert table(printed).groupby("user")["item"].agg(set).to_dict() == {
        "7": {"2", "3"},
        "500": {"1", "2", "3"},
    }
    assert "warning" not in printed.err
    assert "warning: 1 user" in run("recommend m --domain music --users 500").err


def test_history_of_the_only_domain_may_have_any_name(run, tmp_path):
    run("fit book.csv --model als -p n_factors=4 -o m")
    (tmp_path / "new.2024.csv").write_text("user,item\nann,2\n")
    printed = run("recommend m --users ann -k 100 --history new.2024.csv")
    assert not printed.err
    assert set(table(printed)["item"]) == set(read_interactions("book.csv")["item"]) - {"2"}


def test_word_vectors_from_a_file(run, tmp_path):
    words = sorted(set(" ".join(DATA.interactions["review"]).split()))
    lines = "".join(f"{word} {n} 1\n" for n, word in enumerate(words))
    (tmp_path / "vectors.txt").write_text(f"{len(words)} 2\n{lines}")
    pytest.importorskip("torch")
    run("fit music.csv --model textmemorynetwork --word-vectors vectors.txt -p max_epochs=1 -o m")
    assert skcross.load("m").word_vectors.words.tolist() == words


def test_ids_stay_text_in_a_spreadsheet(run, tmp_path):
    items = ["=1+1", "+1", "-1", "@x", "007", "NA"]
    (tmp_path / "odd.csv").write_text("user,item\n=me,a\n" + "".join(f"u,{i}\n" for i in items))
    run("fit odd.csv --model popularity -o m")
    lists = table(run("recommend m --users =me"))
    assert set(lists["user"]) == {"'=me"}
    assert set(lists["item"]) == {"'=1+1", "'+1", "'-1", "'@x", "007", "NA"}
    assert set(table(run("recommend m --users =me --raw-ids"))["item"]) == set(items)
    assert '"item":"=1+1"' in run("recommend m --users =me --format jsonl").out


def test_the_demo(run, tmp_path):
    printed = run("compare --html page.html")
    assert "failed" not in printed.out
    assert "warning" not in printed.err
    for name in ("AutoCross leads because", "popularity", "trending", "AutoCross recommends"):
        assert name in printed.out
    assert "autocross" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "split", ["warm", "last-item", "cold --target book", "bridge --friends friends.csv"]
)
def test_compare_on_files(run, split):
    printed = run(f"compare book.csv music.csv --models random --metrics auc --split {split} -q")
    assert "auc" in printed.out
    assert "random" in printed.out
    assert not printed.err


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("", 2, "required"),
        ("fit book.csv", 2, "--output"),
        ("fit book.csv -o m --model asl", 2, "Did you mean als?"),
        ("recommend m -k 0", 2, "at least 1"),
        ("fit nothing.csv -o m --model als", 1, "There is no file nothing.csv"),
        ("fit -o m", 1, "Name a file"),
        ("fit book.csv -o book.csv", 1, "is one of the inputs"),
        ("fit book.csv -o no/m", 1, "there is no folder"),
        ("fit friends.csv -o m --model als", 1, "--columns item=NAME"),
        ("fit book.csv -o m --friends book.csv", 1, "--side-columns friend=NAME"),
        ("fit book.csv -o m --word-vectors music.csv", 1, "music.csv is not in word2vec's format"),
        ("fit book.csv -o m --model als --target music", 1, "choose one of ['book']"),
        ("fit book.csv -o m --model als -p factors=3", 1, "als has n_factors"),
        ("fit book.csv -o m --model als -p n_factors=many", 1, "whole number"),
        ("fit book.csv -o m --model als -p n_factors=1000000000", 1, "GB of memory"),
        ("fit book.csv -o m --model als -p bpr.n_factors=3", 1, "not in use"),
        ("fit book.csv -o m --model als:bpr", 1, "does not wrap"),
        ("fit book.csv -o m --model als --friends friends.csv", 1, "--friends is of no use"),
        ("fit book.csv -o m --model als --encoding klingon", 1, "no encoding"),
        ("compare book.csv --split new-domain --target book", 1, "give --item-features"),
        ("compare book.csv --keep 0.1", 1, "--split new-domain"),
        ("compare book.csv --split temporal --columns time=", 1, "--columns time=NAME"),
        ("compare book.csv --min-rating high", 2, "a number, auto or none"),
        ("compare book.csv --event-weights view", 2, "like view=1"),
        ("compare book.csv --split cold", 1, "--target"),
        ("compare book.csv --models als --metrics luck", 1, "Unknown metric"),
        ("recommend book.csv", 1, "not a model saved by skcross"),
        ("recommend m -o lists.xlsx", 1, "Cannot write .xlsx"),
    ],
)
def test_a_mistake_gets_a_message_and_a_code(run, tmp_path, command, code, cause):
    printed = run(command, code)
    assert cause in printed.err
    assert not printed.out
    assert not (tmp_path / "m").exists()


def test_several_domains_need_a_choice(run):
    run("fit book.csv music.csv --model popularity -o m")
    assert "--domain: book, music" in run("recommend m", 1).err
    DATA.interactions[["user", "item"]].to_csv("new.csv")
    assert "DOMAIN=FILE" in run("recommend m --domain book --history new.csv", 1).err


def test_a_run_that_compiles_says_so_once(run, monkeypatch):
    fit = skcross.Popularity._fit

    def compile_and_fit(model, data):
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
        fit(model, data)

    run("fit book.csv --model popularity -o m")
    assert "Compiling" not in run("fit book.csv --model popularity -o m").err
    monkeypatch.setattr(skcross.Popularity, "_fit", compile_and_fit)
    said = run("fit book.csv --model popularity -o m").err
    assert said.count("Compiling") == said.count("s of compilation") == 1


def test_workers_that_compile_say_so_once(capfd):
    with working_in_processes(Namespace(quiet=False)):
        found = Parallel(2)(delayed(lambda n=n: numba.njit(lambda: n)())() for n in range(4))
    said = capfd.readouterr().err
    assert found == [0, 1, 2, 3]
    assert said.count("Compiling") == said.count("include compilation") == 1


def test_fit_says_how_to_name_a_column_of_times(run):
    Path("shop.csv").write_text("user,item,Wann\n1,2,2024-01-05\n")
    said = run("fit shop.csv --model popularity -o m").err
    assert "1 row, 1 user, 1 item" in said
    assert "If one of 'Wann' holds them, add --columns time=NAME" in said


def test_ctrl_c(run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(skcross.Popularity, "_fit", interrupt)
    assert run("fit book.csv --model popularity -o m -q", 130).err == "skcross: interrupted\n"


def test_a_closed_pipe_is_quiet(run):
    run("fit book.csv --model popularity -o m")
    command = [sys.executable, "-m", "skcross", "recommend", "m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_help_imports_no_heavy_library():
    script = "import sys, skcross.cli; skcross.cli.main(['fit', '--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "--friends" in words
    assert not {"numpy", "pandas", "sklearn", "torch"} & set(words)


def test_serving_loads_no_statistics_until_they_are_used():
    script = """
import sys, skcross.cli.startup
skcross.cli.startup.import_libraries()
import skcross.cli.recommend, skcross.persistence
from skcross import ALS, AutoCross
from scipy import stats
print("scipy.stats.distributions" in sys.modules, stats.norm.cdf(0))
from scipy.stats import rankdata
print(*rankdata([5, 3]))
"""
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert words == ["False", "0.5", "2.0", "1.0"]
