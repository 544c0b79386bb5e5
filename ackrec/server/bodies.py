"""What callers send and get, as pydantic classes, which also make the OpenAPI description."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator

from ackrec.planning.levels import MASTERED, WEAK
from ackrec.recommending.ranking import MAX_TOP
from data_pipeline.graph.targets import By
from data_pipeline.tables.reading.cells import cell_text
from data_pipeline.tables.schema import MAX_ID_CHARACTERS, DateOrder

LIST_LENGTH = 10
T = TypeVar("T")


def _cell(value: Any) -> str:
    """A JSON value as a cell of a CSV file would hold it."""
    if isinstance(value, list | dict):
        raise ValueError("should be text or a number")
    text = cell_text(value).strip()
    if len(text) > MAX_ID_CHARACTERS:
        raise ValueError(f"is longer than the limit of {MAX_ID_CHARACTERS:,} characters")
    if text.encode(errors="replace").decode() != text:
        raise ValueError("is not valid Unicode")
    return text


def _id(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("should be text or a whole number")
    if not (text := _cell(value)):
        raise ValueError("is empty")
    return text


def _typed(*types: str, **limits: int) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), **limits})


Id = Annotated[
    str, PlainValidator(_id), _typed("string", "integer", minLength=1, maxLength=MAX_ID_CHARACTERS)
]
Cell = Annotated[str, PlainValidator(_cell), _typed("string", "number", "null")]
Correct = Annotated[str, PlainValidator(_cell), _typed("boolean", "number", "string")]
Top = Annotated[int, Field(ge=1, le=MAX_TOP, strict=True)]
Level = Annotated[float, Field(ge=0, le=1, strict=True)]
# Validation stops at the first fault, of what may be a million.
FailFastList = Annotated[list[T], Field(fail_fast=True)]


class EventRow(BaseModel):
    """A row of a data folder's table. As in a file, another column matters only as its time."""

    model_config = ConfigDict(extra="allow")

    user_id: Id | None = Field(
        default=None, description="May be left out. A request is about one learner."
    )
    timestamp: Cell = Field(
        default="", description="Such as 2024-03-01T14:05:00Z, or Unix seconds."
    )
    order: Cell = Field(default="", description="Orders rows that have no timestamp.")


class ViewRow(EventRow):
    video_id: Id


class ClickRow(EventRow):
    concept_id: Id


class EnrollmentRow(EventRow):
    course_id: Id
    left: Cell = Field(default="", description="When the learner withdrew.")


class AnswerRow(EventRow):
    question_id: Id
    correct: Correct = Field(description="0, 1, true or false.")
    credit: Cell = Field(default="", description="The mark, from 0 to 1.")


class LearnerRequest(BaseModel):
    """A stored learner, new activity, or both. Nothing that is posted is kept."""

    model_config = ConfigDict(extra="forbid")

    user_id: Id | None = None
    top: Top | None = Field(
        default=None, description="The length of a list or a plan; 10 by default."
    )
    views: FailFastList[ViewRow] | None = None
    clicks: FailFastList[ClickRow] | None = None
    enrollments: FailFastList[EnrollmentRow] | None = None
    answers: FailFastList[AnswerRow] | None = None
    dates: DateOrder | None = Field(
        default=None, description="How to read a date such as 01/02/2024."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_one_unknown_field(cls, given: Any) -> Any:
        """Drop all unknown fields but one, as reporting each would hold up the server."""
        known = cls.model_fields
        if not isinstance(given, dict) or len(given) <= len(known):
            return given
        unknown = next(name for name in given if name not in known)
        return {name: given[name] for name in (*known, unknown) if name in given}


class FilteredRequest(LearnerRequest):
    """What requests for lists and for plans share."""

    courses: FailFastList[Id] | None = Field(default=None, description="Only from these courses.")
    own_courses: bool = Field(
        default=False, strict=True, description="Only from the learner's own courses."
    )
    other_courses: bool = Field(
        default=False, strict=True, description="Only what lies outside their own courses."
    )
    exclude: FailFastList[Id] | None = Field(default=None, description="Concepts to leave out.")
    as_of: Cell = Field(default="", description="Only what is open at this time; by default now.")
    language: Id | None = Field(default=None, description="Of the reasons, such as en or zh.")


class ListRequest(FilteredRequest):
    by: By = Field(default="concept", description="List concepts, or unwatched resources.")


class PlanRequest(FilteredRequest):
    goal: Id | None = Field(
        default=None, description="A concept's id or name, for the whole route to it."
    )
    weak: Level = Field(default=WEAK, description="A met concept is reviewed below this mastery.")
    mastered: Level = Field(
        default=MASTERED,
        description="From this mastery on, an unmet one is left out if mostly answered right.",
    )


class MasteryRequest(LearnerRequest):
    practised: bool = Field(
        default=False, strict=True, description="Only the concepts with answers."
    )


class Recommendation(BaseModel):
    user_id: str | None
    rank: int
    concept_id: str | None = Field(description="Null for a video that has no concept.")
    name: str | None
    score: float
    reason: str
    video_id: str | None
    course_id: str | None
    title: str | None
    url: str | None


class Mastery(BaseModel):
    user_id: str | None
    concept_id: str
    name: str
    mastery: float
    answers: int
    right: int
    low: float
    high: float
    predicted: float


class Step(BaseModel):
    user_id: str | None
    step: int
    concept_id: str
    name: str
    action: Literal["learn", "review"]
    reason: str
    video_id: str | None
    title: str | None
    url: str | None


class Reply(BaseModel):
    starter: bool = Field(description="Whether the model had no history of the learner.")
    notes: list[str] = Field(description="Warnings, such as posted ids that were left out.")


class ListReply(Reply):
    items: list[Recommendation]
    held_out: bool | None = Field(
        default=None, description="Only under a holdout: whether this is the plain syllabus."
    )


class MasteryReply(Reply):
    items: list[Mastery]


class PlanReply(Reply):
    items: list[Step]


class Health(BaseModel):
    status: Literal["ok"]
    model: str = Field(description="The start of the SHA-256 of the file in use.")
    tracer: str | None
    stale: bool = Field(description="Whether a newer file could not be loaded.")
    catalogue: str | None
    store: Literal["up", "down"] | None = Field(default=None, description="Only with a store.")


class Problem(BaseModel):
    detail: str = Field(description="The field, the cause and the remedy.")
