"""What requests may hold and answers do, and the OpenAPI document that says so."""

from difflib import get_close_matches
from importlib.metadata import version
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import models_json_schema
from pydantic_core import core_schema

MAX_BODY_BYTES = 2**20
MAX_K = 1000
MAX_LISTS = 1000
MAX_ROWS = 100_000  # of an answer
MAX_HISTORY = 10_000

T = TypeVar("T")

_ID = core_schema.union_schema(
    [core_schema.int_schema(), core_schema.str_schema(), core_schema.float_schema()],
    custom_error_type="id_type",
    custom_error_message="Input should be a number or text",
)
_SHAPES = "(id)", "(row)", "(list)"


def _shape(value: Any) -> str:
    return "(list)" if isinstance(value, list) else "(row)" if isinstance(value, dict) else "(id)"


# Choosing by shape gives one error for a value, rather than one for each form that it might have.
_BY_SHAPE = Discriminator(
    _shape, custom_error_type="shape", custom_error_message="Input has the wrong shape"
)
Id = Annotated[Any, GetPydanticSchema(lambda *_: _ID)]
Ids = Annotated[
    Annotated[Id, Tag("(id)")] | Annotated[list[Id], Field(max_length=MAX_LISTS), Tag("(list)")],
    _BY_SHAPE,
]
IdOrRow = Annotated[Annotated[Id, Tag("(id)")] | Annotated[T, Tag("(row)")], _BY_SHAPE]
Length = Annotated[int, Field(ge=1, le=MAX_K, description="The length of each list.")]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Pair(_Strict):
    """An item, for one user or for everyone."""

    item: Id
    user: Id | None = None
    domain: Id | None = None


class Interaction(Pair):
    """A row of a history. Rows with no user are one anonymous session."""

    time: Id | None = Field(None, description="A number as in training, or an ISO 8601 date.")
    event: Id | None = None
    weight: float | None = None
    rating: float | None = None
    review: str | None = None


class RecommendRequest(_Strict):
    """The arguments of `recommend`. Give users, a history, or both."""

    users: Ids | None = Field(None, description="By default those of the history.")
    k: Length = 10
    domain: Ids | None = Field(None, description="By default the model's target or only domain.")
    exclude_seen: bool = True
    candidates: list[IdOrRow[Pair]] | None = Field(None, description="The only items to offer.")
    exclude: list[IdOrRow[Pair]] | None = Field(None, description="Items never to offer.")
    history: list[IdOrRow[Interaction]] | None = Field(None, max_length=MAX_HISTORY)

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        if self.users is None and self.history is None:
            raise ValueError('give "users", or the "history" of a session')
        if self.users is None and (named := self._history_users()):
            self.users = named
        self.users = _listed(self.users, self.k)
        return self

    def _history_users(self) -> list[Any]:
        users = (getattr(row, "user", None) for row in self.history or ())
        return [user for user in dict.fromkeys(users) if user is not None]


class SimilarRequest(_Strict):
    """The arguments of `similar_items`."""

    items: Ids
    k: Length = 10
    domain: Id | None = Field(None, description="By default the model's target or only domain.")
    to_domain: Id | None = Field(None, description="The domain to search; by default the same.")
    candidates: list[IdOrRow[Pair]] | None = Field(None, description="The only items to offer.")

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        self.items = _listed(self.items, self.k)
        return self


def _listed(owners: Any, k: int) -> Any:
    listed = owners if isinstance(owners, list | None) else [owners]
    if listed and (len(listed) > MAX_LISTS or len(listed) * k > MAX_ROWS):
        raise ValueError(
            f"{len(listed):,} lists of {k:,} items are asked for, and the limits are {MAX_LISTS:,} "
            f"lists and {MAX_ROWS:,} rows: split the request"
        )
    return listed


def describe(error: ValidationError) -> str:
    """Say where and how a request is wrong, for its first few faults."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:3]:
        where = ".".join(str(step) for step in fault["loc"] if step not in _SHAPES)
        faults.append(f"{where[:80] or 'The body'}: {fault['msg'].removeprefix('Value error, ')}.")
        if fault["type"] == "extra_forbidden":
            names = RecommendRequest.model_fields | SimilarRequest.model_fields
            similar = get_close_matches(where[:80], names.keys() - {where}, n=1, cutoff=0.8)
            faults += [f"Did you mean {name!r}?" for name in similar]
    return " ".join(faults)


class Recommendation(BaseModel):
    """A place in a user's list."""

    user: Id | None
    item: Id
    domain: Id
    score: float | None
    rank: int


class Recommendations(BaseModel):
    """The lists, in the order asked and best first."""

    recommendations: list[Recommendation]
    warnings: list[str] = []


class SimilarItem(BaseModel):
    """A place in an item's list."""

    item: Id
    similar_item: Id
    domain: Id
    score: float | None
    rank: int


class SimilarItems(BaseModel):
    """The lists, in the order asked and most similar first."""

    similar: list[SimilarItem]
    warnings: list[str] = []


class Health(BaseModel):
    """That the service answers and, for a client with the token, from which model."""

    status: str
    model: str | None = None
    saved_at: str | None = None
    reload_error: str | None = None


class Failure(BaseModel):
    """Why a request was refused."""

    error: str


def openapi(needs_token: bool) -> dict[str, Any]:
    """Return the description of the service."""
    models = RecommendRequest, Recommendations, SimilarRequest, SimilarItems, Health, Failure
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def body(model: type[BaseModel]) -> dict[str, Any]:
        content = {"application/json": {"schema": references[model, "validation"]}}
        return {"description": model.__doc__, "content": content}

    def post(name: str, request: type[BaseModel], answer: type[BaseModel]) -> dict[str, Any]:
        responses = {"200": body(answer), "4XX": body(Failure)}
        asked = body(request) | {"required": True}
        return {"post": {"operationId": name, "requestBody": asked, "responses": responses}}

    metrics = {"200": {"description": "Counts of all workers, in Prometheus's text format."}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "skcross", "version": version("skcross")},
        "security": [{"token": []}] if needs_token else [],
        "paths": {
            "/recommend": post("recommend", RecommendRequest, Recommendations),
            "/similar": post("similar", SimilarRequest, SimilarItems),
            "/health": {"get": {"security": [], "responses": {"200": body(Health)}}},
            "/metrics": {"get": {"responses": metrics}},
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
