"""The claims of a launch's id_token that are read. Names and custom parameters never are."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ackrec.server.lti.settings import OneOrMore

LTI_CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
# The length is LTI's own limit.
_Id = Annotated[str, Field(max_length=255, pattern=r"^[^\x00-\x1f]+$")]


class _Claims(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, frozen=True)


class LaunchContext(_Claims):
    id: _Id
    title: str | None = None


class LaunchPresentation(_Claims):
    locale: str | None = None


class LaunchClaims(_Claims):
    iss: str
    aud: OneOrMore[str]
    azp: str | None = None
    sub: _Id
    nonce: str
    iat: float
    exp: float
    nbf: float = 0
    locale: str | None = None
    version: str = Field(validation_alias=f"{LTI_CLAIM}version")
    message_type: str = Field(validation_alias=f"{LTI_CLAIM}message_type")
    deployment_id: str = Field(validation_alias=f"{LTI_CLAIM}deployment_id")
    roles: OneOrMore[str] = Field((), validation_alias=f"{LTI_CLAIM}roles")
    context: LaunchContext | None = Field(None, validation_alias=f"{LTI_CLAIM}context")
    presentation: LaunchPresentation = Field(
        LaunchPresentation(), validation_alias=f"{LTI_CLAIM}launch_presentation"
    )
