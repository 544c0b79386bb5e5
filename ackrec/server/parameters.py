"""What a GET about a learner takes in its path and query.

One pydantic call checks them all. FastAPI's own way works through each parameter that a route
declares, given or not, and takes about as long as making a list in a batch.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError

from ackrec.planning.levels import MASTERED, WEAK
from ackrec.recommending.ranking import MAX_TOP
from ackrec.server.bodies import LIST_LENGTH, Id
from data_pipeline.base.messages import InputError
from data_pipeline.graph.targets import By
from data_pipeline.tables.schema import DateOrder

LearnerId = Annotated[Id, Path(description="Percent-encoded, as in a%2Fb for a/b.")]
_REPEATABLE = ("courses", "exclude")


class LearnerParameters(BaseModel):
    user_id: LearnerId

    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        """The request's checked parameters, as fields of a body."""
        query = request.query_params
        given = {one: query.getlist(one) if one in _REPEATABLE else query[one] for one in query}
        try:
            return vars(cls.model_validate(given | request.path_params))
        except ValidationError as error:
            faults = [fault | {"loc": ("query", *fault["loc"])} for fault in error.errors()]
            raise RequestValidationError(faults) from None

    @classmethod
    def described(cls) -> dict[str, Any]:
        """What FastAPI would have put in the OpenAPI description, had it read them itself."""
        parameters = []
        for name, schema in cls.model_json_schema()["properties"].items():
            is_path = name == "user_id"
            parameter = {"name": name, "in": "path" if is_path else "query", "required": is_path}
            if "description" in schema:
                parameter["description"] = schema["description"]
            parameters.append(parameter | {"schema": schema})
        return {"parameters": parameters}


class MasteryParameters(LearnerParameters):
    practised: bool = Field(default=False, description="Only the concepts with answers.")


class FilterParameters(LearnerParameters):
    """What lists and plans share."""

    courses: list[Id] | None = Field(
        default=None, description="Only from this course; may be repeated."
    )
    own_courses: bool = Field(default=False, description="Only from the learner's courses.")
    other_courses: bool = Field(default=False, description="Only from outside them.")
    exclude: list[Id] | None = Field(
        default=None, description="Never this concept; may be repeated."
    )
    as_of: Id | None = Field(
        default=None, description="Only what is open at this time; by default now."
    )
    language: Id | None = Field(default=None, description="Of the reasons, such as en or zh.")
    dates: DateOrder | None = Field(default=None, description="How to read as_of.")


class ListParameters(FilterParameters):
    top: int = Field(default=LIST_LENGTH, ge=1, le=MAX_TOP)
    by: By = "concept"


class PlanParameters(FilterParameters):
    top: int | None = Field(default=None, ge=1, le=MAX_TOP)
    goal: Id | None = Field(default=None, description="A concept's id or name.")
    weak: float = Field(default=WEAK, ge=0, le=1)
    mastered: float = Field(default=MASTERED, ge=0, le=1)


class StrictRoute(APIRoute):
    """Refuses a query parameter that the route does not describe.

    A misspelt `top`, or a field that only a body takes, would give a wrong list unnoticed.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        # Monitors and links add parameters of their own to /health and to the page.
        if not self.path.startswith("/v1/"):
            return handler
        described = (self.openapi_extra or {}).get("parameters", ())
        known = [parameter.alias for parameter in self.dependant.query_params]
        known += [parameter["name"] for parameter in described if parameter["in"] == "query"]

        async def strict(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    raise InputError(
                        f"{name[:60]}: not a query parameter of this route, which takes "
                        f"{', '.join(known) or 'none'}. Other fields go in the body of a POST."
                    )
            return await handler(request)

        return strict
