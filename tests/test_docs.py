"""The code in the manual runs as it stands, and the manual covers the package."""

import re
import runpy
import shlex
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from matplotlib import pyplot

from skcross.cli import main
from skcross.datasets import make_cross_domain

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/*/*.md")])
SNIPPET = re.compile(
    r"(?P<excuse><!-- not run: [^\n]+ -->\s*)?^```(?P<language>python|sh)\n(?P<code>.*?)^```",
    re.DOTALL | re.MULTILINE,
)
PUBLIC_MODULES = [
    "skcross",
    "skcross.base",
    "skcross.datasets",
    "skcross.diagnostics",
    "skcross.distributed",
    "skcross.metrics",
    "skcross.model_selection",
    "skcross.preprocessing",
    "skcross.testing",
]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text("utf-8")


@pytest.fixture
def exports(tmp_path, monkeypatch):
    """Work in an empty folder with the files that the manual's reader is assumed to have."""
    monkeypatch.chdir(tmp_path)
    data = make_cross_domain(200, 60, domains=["books", "music"], random_state=0)
    data.friends.to_csv("friends.csv", index=False)
    for domain, rows in data.interactions.groupby("domain"):
        rows[["user", "item", "rating", "time"]].to_csv(f"{domain}.csv", index=False)
    yield
    pyplot.close("all")


@each([page for page in PAGES if SNIPPET.search(read(page))])
@pytest.mark.usefixtures("exports")
def test_snippets_run(page, monkeypatch):
    """Python runs as one script. Of shell blocks, the skcross commands run."""
    text, script = read(page), ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)  # where pickle looks for a page's classes
    for snippet in SNIPPET.finditer(text):
        if snippet["language"] == "python":
            lines_above = "\n" * text.count("\n", 0, snippet.start("code"))
            code = compile(lines_above + snippet["code"], page, "exec")
            if not snippet["excuse"]:
                exec(code, vars(script))
        elif not snippet["excuse"]:
            for command in re.findall(r"^skcross (.*)", snippet["code"], re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command


def test_the_dropped_in_baseline_learns(tmp_path, monkeypatch):
    """``compare`` only lists a model that fails, so the gallery would not notice."""
    monkeypatch.chdir(tmp_path)
    for name in "SKCROSS_DATA", "SKCROSS_CACHE":
        monkeypatch.setenv(name, str(tmp_path))
    report = runpy.run_path(str(ROOT / "examples/drop_in_baseline.py"))["report"]
    ndcg = report.table["ndcg@10"]
    assert ndcg["neighbours"] > 2 * ndcg["popularity"]


@each(PAGES)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|\$\$.*?\$\$|`.*?`", "", read(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("section", ["guides", "reference"])
def test_the_readme_lists_every_page(section):
    listed = set(re.findall(rf"\(docs/{section}/(\w+)\.md", read(ROOT / "README.md")))
    assert {page.stem for page in ROOT.glob(f"docs/{section}/*.md")} - listed == {"index"}


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_the_reference_lists_every_public_name(module):
    package = import_module(module)
    names = {name for name in package.__all__ if not isinstance(getattr(package, name), ModuleType)}
    assert names - set(read(ROOT / "docs/reference/api.md").split()) == set()
