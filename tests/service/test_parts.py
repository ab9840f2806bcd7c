"""What needs no running server."""

import asyncio
from uuid import UUID

import pandas as pd
import pytest

import skcross
from skcross.data import Ids
from skcross.exceptions import expecting_unknown_users

pytest.importorskip("starlette")

from starlette.exceptions import HTTPException
from starlette.requests import Request

from skcross.service import app, serve, server
from skcross.service.batching import Batcher
from skcross.service.ids import IdReader
from skcross.service.model import ServedModel
from skcross.service.schemas import RecommendRequest

X = pd.DataFrame({"user": [1, 2, 2, 3], "item": list("aabc")})


@pytest.fixture
def no_listening(monkeypatch):
    monkeypatch.setattr(server.uvicorn.Config, "bind_socket", lambda _: pytest.fail("it listens"))
    monkeypatch.setattr(server.signal, "signal", lambda *_: None)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
@pytest.mark.parametrize("token", [None, " \n"])
def test_any_address_but_loopback_needs_a_token(no_listening, host, token):
    with pytest.raises(ValueError, match="needs a token"):
        serve("never opened", host=host, token=token)


@pytest.mark.parametrize(
    ("host", "token"), [("127.0.0.1", None), ("::1", None), ("localhost", None), ("::", "secret")]
)
def test_otherwise_it_goes_on_to_the_file(no_listening, tmp_path, host, token):
    with pytest.raises(FileNotFoundError, match="absent"):
        serve(tmp_path / "absent", host=host, token=token)


@pytest.mark.parametrize(
    ("saved", "cause"), [(skcross.Popularity(), "not fitted"), ({}, "not a recommender")]
)
def test_a_file_that_cannot_serve_is_refused_at_the_start(no_listening, tmp_path, saved, cause):
    skcross.save(saved, tmp_path / "model")
    with pytest.raises((TypeError, ValueError), match=cause):
        serve(tmp_path / "model")


def test_a_web_page_cannot_call_a_service_that_has_no_token():
    app._admit(Request({"type": "http", "headers": []}), None)
    with pytest.raises(HTTPException, match="403"):
        app._admit(Request({"type": "http", "headers": [(b"origin", b"null")]}), None)


@pytest.mark.parametrize(
    ("known", "given", "expected"),
    [
        (["007", "7"], [7, "007", 7.0], ["7", "007", "7"]),
        ([2**60 + 1], [str(2**60 + 1), "guest"], [2**60 + 1, "guest"]),
        ([UUID(int=1)], [str(UUID(int=1))], [UUID(int=1)]),
        ([7, "ann"], [7, "7"], [7, "7"]),
    ],
)
def test_ids_take_the_known_type(known, given, expected):
    assert repr(IdReader(Ids("user", pd.Index(known)))(given)) == repr(expected)


def together(model, asked):
    """Return the answers to requests that arrive at once, and the size of each batch."""
    sizes = []

    async def submit():
        batcher = Batcher(lambda model, batch: sizes.append(len(batch)) or model.answer(batch))
        return await asyncio.gather(*(batcher.submit(model, model.read(each)) for each in asked))

    return asyncio.run(submit()), sizes


@pytest.mark.parametrize("wrap", [lambda model: model, skcross.SingleDomain])
def test_requests_that_arrive_together_share_a_call_unless_they_differ(wrap):
    model = ServedModel(wrap(skcross.Popularity()).fit(X), 0)
    asked = [{"users": [3, 1]}, {"users": 1}, {"users": 9}, {"users": []}, {"users": 2, "k": 1}]
    requests = [RecommendRequest(**each) for each in asked]
    with expecting_unknown_users():
        assert together(model, requests) == ([*map(model.recommend, requests)], [4, 1])


@pytest.mark.parametrize("kind", [skcross.ALS, skcross.NextItem, skcross.Random])
def test_sessions_that_share_a_call_stay_apart(kind, interactions):
    model = ServedModel(kind().fit(interactions), 0)
    visits = [[3, 5], [5], [], [8, 3, 1], [10**6]]
    dated = [[{"item": i, "domain": "book", "time": 9e9 - i} for i in v] for v in visits[:2]]
    asked = [{"history": visit} for visit in visits + dated]
    asked += [{"users": user, "history": visit} for user in (0, -1) for visit in visits[:2]]
    asked += [{"users": [0, 1], "exclude": list(range(50))}, {"users": [1]}]
    asked += [{"users": [1, 0], "exclude": [{"user": 0, "item": item} for item in range(50)]}]
    requests = [RecommendRequest(**each, domain="music") for each in asked]
    with pytest.warns(UserWarning, match="knows none"), expecting_unknown_users():
        alone, (joined, sizes) = [*map(model.recommend, requests)], together(model, requests)
    assert joined == alone
    assert max(sizes) >= len(visits)


def test_dates_and_events_are_read_as_in_a_table(interactions):
    rows = interactions.assign(
        event=interactions["rating"].map({5: "buy", 1: "bin"}).fillna("view")
    )
    model = ServedModel(skcross.NextItem(event_weights={"buy": 9, "bin": 0}).fit(rows), 0)
    times = "2030-03-01T12:00:00+09:00", "2030-03-01 05:30", "2030-03-01", "2030-03-01T09:00:00.5Z"
    visit = zip([3, 5, 8, 9], times, ["buy", "view", "new", "bin"], strict=True)
    history = [{"item": item, "time": time, "event": event} for item, time, event in visit]
    request = RecommendRequest(history=history, domain="book")
    expected = model.model.recommend(history=pd.DataFrame(history), domain="book")
    assert model.answer([model.read(request)]) == [expected.to_dict("records")]
    with pytest.raises(ValueError, match="neither a number nor an ISO 8601 date"):
        model.read(RecommendRequest(history=[{"item": 3, "time": "today!"}], domain="book"))


def test_a_request_that_fails_its_batch_sends_the_others_back():
    model = ServedModel(skcross.Popularity().fit(X), 0)
    model.answer = lambda batch: 1 / 0
    assert together(model, [RecommendRequest(users=1)] * 2) == ([None, None], [2])
