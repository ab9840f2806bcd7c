"""The routes, the token and the errors."""

import datetime as dt
import hmac
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from skcross.service import monitoring, schemas
from skcross.service.model import Rows
from skcross.service.publishing import Publication, logger
from skcross.service.worker import Worker

Endpoint = Callable[[Request], Awaitable[Response]]


def make_app(publication: Publication, token: str | None) -> Starlette:
    """Load the published model, and return the application that serves it."""
    worker = Worker(publication)

    async def recommend(request: Request) -> Response:
        _admit(request, token)
        asked = schemas.RecommendRequest.model_validate_json(await _read_body(request))
        return _answer("recommendations", *await worker.recommend(asked))

    async def similar(request: Request) -> Response:
        _admit(request, token)
        asked = schemas.SimilarRequest.model_validate_json(await _read_body(request))
        return _answer("similar", *await worker.similar(asked))

    async def health(request: Request) -> Response:
        try:
            _admit(request, token)
        except HTTPException:  # A probe needs no token, and learns no more than this.
            return _json({"status": "ok"})
        state = schemas.Health(
            status="ok",
            model=type(worker.model.model).__name__,
            saved_at=dt.datetime.fromtimestamp(worker.model.saved_at, dt.UTC).isoformat(),
            reload_error=publication.read_failure(),
        )
        return _json(state)

    async def metrics(request: Request) -> Response:
        _admit(request, token)
        text = monitoring.scrape(worker.model.saved_at, publication.failure.exists())
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    async def openapi(request: Request) -> Response:
        _admit(request, token)
        return _json(schemas.openapi(bool(token)))

    async def refuse(request: Request, error: Exception) -> Response:
        return _failure(error)

    routes = [
        Route("/recommend", _counted("/recommend", recommend), methods=["POST"]),
        Route("/similar", _counted("/similar", similar), methods=["POST"]),
        Route("/health", health),
        Route("/metrics", metrics),
        Route("/openapi.json", openapi),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: refuse})


def _admit(request: Request, token: str | None) -> None:
    if not token:
        # A page on any site can make a browser call this machine.
        if "origin" in request.headers:
            raise HTTPException(403, "Requests from web pages need a service that has a token.")
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if scheme.lower() != "bearer" or not is_right:
        advice = "Send the service's token in the header 'Authorization: Bearer <token>'."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


async def _read_body(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > schemas.MAX_BODY_BYTES:
            limit = f"{schemas.MAX_BODY_BYTES:,} bytes"
            raise HTTPException(413, f"The body is over the limit of {limit}: split the request.")
    return body


def _counted(path: str, endpoint: Endpoint) -> Endpoint:
    seconds, successes = monitoring.SECONDS.labels(path), monitoring.REQUESTS.labels(path, 200)

    async def counted(request: Request) -> Response:
        start = perf_counter()
        try:
            response = await endpoint(request)
            successes.inc()
        except Exception as error:
            response = _failure(error)
            monitoring.REQUESTS.labels(path, response.status_code).inc()
        seconds.observe(perf_counter() - start)
        return response

    return counted


def _failure(error: Exception) -> Response:
    match error:
        case HTTPException():
            return _json({"error": error.detail}, error.status_code, error.headers)
        case ClientDisconnect():
            return _json({"error": "The body was cut short."}, 400)
        case ValidationError():
            return _json({"error": schemas.describe(error)}, 422)
        case ValueError():  # Models raise these for bad arguments, with a message for the caller.
            return _json({"error": str(error)[:1000]}, 422)
    logger.error("A request failed.", exc_info=error)
    return _json({"error": "The service failed. Its log says why."}, 500)


def _answer(name: str, rows: Rows, warnings: list[str]) -> Response:
    return _json({name: rows, "warnings": warnings} if warnings else {name: rows})


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    body = to_json(content, inf_nan_mode="null", fallback=str)
    return Response(body, status, headers, "application/json")
