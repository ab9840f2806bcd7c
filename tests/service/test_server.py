"""A real server on loopback, with two workers and a token."""

import http.client
import json
import os
import re
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import psutil
import pytest

import skcross
from skcross.datasets import make_cross_domain

pytest.importorskip("starlette")
pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")

TOKEN = "a-secret-for-this-test"
# Ids that were read from a file are text.
X = make_cross_domain(120, 60, overlap=1, random_state=0).interactions
X = X[["user", "item", "domain"]].astype(str)
MUSIC = {"domain": "music"}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


class Service:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "shop.skcross"
        self.replace(skcross.EASE(50.0).fit(X))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        command = "-m", "skcross", "serve", self.path, "--port", str(self.port), "--workers", "2"
        settings = os.environ | {"SKCROSS_TOKEN": TOKEN, "TMPDIR": str(folder)}
        self.process = psutil.Popen([sys.executable, *command], env=settings)

    def replace(self, model):
        self.model = model
        skcross.save(model, self.path)

    def ask(self, path, body=None, token=TOKEN):
        """Return the status and the answer, over a new connection."""
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            link.request("GET" if body is None else "POST", path, content, headers)
            response = link.getresponse()
            text = response.read().decode()
        return response.status, text if text.startswith("#") else json.loads(text)

    def lists(self, **body):
        status, answer = self.ask("/recommend", body)
        assert status == 200, answer
        return pd.DataFrame(answer["recommendations"])

    def workers(self):
        """Return the processes that have started to listen."""
        assert self.process.poll() is None
        sockets = {child: child.net_connections() for child in self.process.children()}
        listening = [c for c, own in sockets.items() if any(s.status == "LISTEN" for s in own)]
        return [child for child in listening if list(self.folder.glob(f"*/counter_{child.pid}.db"))]

    def count(self, sample):
        found = re.search(rf"^{re.escape(sample)} (\S+)", self.ask("/metrics")[1], re.MULTILINE)
        return float(found[1]) if found else 0


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("service"))
    try:
        wait_until(lambda: len(service.workers()) == 2)
        yield service
    finally:
        service.process.terminate()
        assert service.process.wait(60) == 0
    assert not list(service.folder.glob("skcross-serve-*"))


def assert_same(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"users": ["7", "3", "7", "stranger"], "k": 4},
        {"users": "7", "exclude_seen": False},
        {"users": [str(user) for user in range(100)]},
        {"users": ["7"], "candidates": ["1", "2", "3", "4", "5"], "exclude": ["2"]},
        {"users": ["7", "8"], "candidates": [{"user": "8", "item": str(n)} for n in range(9)]},
        {"users": ["7", "8"], "k": 60, "exclude": [{"user": "8", "item": "1"}]},
        {"users": ["7", "new"], "history": [{"user": "new", "item": "1", "domain": "book"}]},
    ],
)
def test_answers_equal_pythons(service, options):
    tables = {
        name: pd.DataFrame(rows)
        for name, rows in options.items()
        if isinstance(rows, list) and isinstance(rows[0], dict)
    }
    expected = service.model.recommend(**options | tables, **MUSIC)
    assert_same(service.lists(**options, **MUSIC), expected)


def test_a_history_alone_asks_only_about_its_users(service):
    rows = [{"user": "new", "item": "1", "domain": "book", "time": "2024-01-31T12:00:00Z"}]
    expected = service.model.recommend(["new"], history=pd.DataFrame(rows), **MUSIC)
    assert_same(service.lists(history=rows, **MUSIC), expected)


@pytest.mark.parametrize("visit", [["1", "2"], [], [{"item": "1", "domain": "book"}]])
def test_an_anonymous_session(service, visit):
    history = pd.DataFrame(visit) if len(visit) == 1 else visit
    expected = service.model.recommend(history=history, **MUSIC)
    assert expected["user"].tolist() == [None] * 10
    assert_same(service.lists(history=visit, **MUSIC), expected)


def test_one_list_over_two_domains(service):
    options = {"users": ["7", "8"], "domain": ["book", "music"]}
    assert_same(service.lists(**options), service.model.recommend(**options))


def test_a_warning_reaches_the_client_every_time(service):
    for _ in range(5):
        _, answer = service.ask("/recommend", {"users": 7, "exclude": ["none"], **MUSIC})
        assert "exclude" in answer["warnings"][0]


def test_numbers_find_ids_that_were_read_as_text(service):
    expected = service.model.recommend(["7"], candidates=list("12345"), **MUSIC)
    assert_same(service.lists(users=[7], candidates=[1, 2, 3, 4, 5.0], **MUSIC), expected)


def test_similar_items(service):
    options = {"to_domain": "book", "candidates": [str(item) for item in range(30)], **MUSIC}
    _, answer = service.ask("/similar", {"items": [3], **options})
    expected = service.model.similar_items(["3"], **options)
    assert_same(pd.DataFrame(answer["similar"]), expected)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/recommend", b"{users", 422, "Invalid JSON"),
        ("/recommend", b"[" * 5000, 422, "Invalid JSON"),
        ("/recommend", b" " * (2**20 + 1), 413, "1,048,576 bytes"),
        ("/recommend", {}, 422, '"users"'),
        ("/recommend", {"user": 7}, 422, "user: Extra.*mean 'users'"),
        ("/recommend", {"users": [7, None]}, 422, "users.1: .*number or text"),
        ("/recommend", {"users": [True]}, 422, "users.0: .*number or text"),
        ("/recommend", {"users": [1e17]}, 422, "Send it as text"),
        ("/recommend", {"users": 7, "k": 0}, 422, "k: .* 1"),
        ("/recommend", {"users": 7, "k": 1001}, 422, "k: .* 1000"),
        ("/recommend", {"users": [7] * 1001}, 422, "users: .* 1000"),
        ("/recommend", {"users": [7] * 101, "k": 1000}, 422, "100,000 rows"),
        ("/recommend", {"users": 7}, 422, "several domains"),
        ("/recommend", {"users": 7, "domain": "toys"}, 422, "Unknown domain 'toys'"),
        ("/recommend", {"history": [{"sku": 1}]}, 422, "history.0.sku"),
        ("/recommend", {"users": 7, "exclude": [1, {"item": 2}]}, 422, "both ids and rows"),
        ("/similar", {"items": ["none"], **MUSIC}, 422, "knows no item 'none'"),
        ("/recommend", None, 405, "Method"),
        ("/elsewhere", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(service, path, body, status, cause):
    answer = service.ask(path, body)
    assert answer[0] == status
    assert re.search(cause, answer[1]["error"])


@pytest.mark.parametrize("token", [None, "wrong"])
def test_without_the_token_only_health_answers(service, token):
    for path, body in ("/recommend", {}), ("/similar", {}), ("/metrics", None):
        assert service.ask(path, body, token)[0] == 401
    assert service.ask("/health", None, token) == (200, {"status": "ok"})


def test_the_description_is_whole(service):
    _, document = service.ask("/openapi.json")
    assert set(document["paths"]) == {"/recommend", "/similar", "/health", "/metrics"}
    named = re.findall(r"#/components/schemas/(\w+)", json.dumps(document))
    assert set(named) == document["components"]["schemas"].keys()


def test_requests_at_once_get_their_own_lists_and_all_are_counted(service):
    samples = (
        'skcross_requests_total{path="/recommend",status="200"}',
        "skcross_unknown_users_total",
    )
    before = [service.count(sample) for sample in samples]
    users = [str(user) for user in range(125)]
    with ThreadPoolExecutor(16) as pool:
        lists = pd.concat(pool.map(lambda user: service.lists(users=[user], **MUSIC), users))
    assert_same(lists.reset_index(drop=True), service.model.recommend(users, **MUSIC))
    assert [service.count(sample) for sample in samples] == [before[0] + 125, before[1] + 5]


def test_no_request_fails_during_ten_reloads(service):
    def best(model):
        return pytest.approx(model.recommend("7", 1, **MUSIC)["score"][0], rel=1e-5)

    def keep_asking():
        while not done.wait(0.02):
            _, answer = service.ask("/recommend", {"users": 7, "k": 1, **MUSIC})
            scores.append(answer["recommendations"][0]["score"])

    done, scores, expected = threading.Event(), [], [best(service.model)]
    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for penalty in range(1, 11):
                service.replace(skcross.EASE(float(penalty)).fit(X))
                expected.append(best(service.model))
                wait_until(lambda: scores[-3:] == expected[-1:] * 3 or clients[0].done())
        finally:
            done.set()
    for client in clients:
        client.result()
    assert all(score in expected for score in scores)


def test_the_old_model_outlives_a_damaged_file_and_a_killed_worker(service):
    whole = service.path.read_bytes()
    os.truncate(service.path, len(whole) // 2)
    wait_until(lambda: service.ask("/health")[1]["reload_error"])
    assert re.search("shop.skcross is truncated", service.ask("/health")[1]["reload_error"])
    assert service.count("skcross_reload_failed") == 1

    killed, other = service.workers()
    killed.kill()
    wait_until(lambda: not killed.is_running())
    expected = service.model.recommend("7", **MUSIC)
    assert_same(service.lists(users=7, **MUSIC), expected)
    wait_until(lambda: len(service.workers()) == 2)
    other.suspend()  # so that the new worker must answer
    try:
        assert_same(service.lists(users=7, **MUSIC), expected)
    finally:
        other.resume()

    service.path.write_bytes(whole)
    wait_until(lambda: service.ask("/health")[1]["reload_error"] is None)
