"""Checks of the options that go with a store, before anything is loaded."""

import os

from ackrec.server.lti.addresses import is_loopback
from ackrec.server.lti.settings import LtiTool, read_tool
from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter


def check_live_options(
    store: object,
    holdout: float | None,
    keep_days: float | None,
    token: str | None,
    xapi_token: str | None,
) -> None:
    for name, value in (("holdout", holdout), ("keep_days", keep_days)):
        if value is not None and store is None:
            raise InputError(
                f"{parameter(name)} needs a store. Add {parameter('store', 'ackrec.db')}."
            )
    if holdout is not None and not 0 <= holdout <= 1:
        raise InputError(
            f"{parameter('holdout', holdout)} is not a share from 0 to 1. For one learner in ten, "
            f"write {parameter('holdout', 0.1)}."
        )
    if keep_days is not None and not 0 < keep_days <= 36_500:
        raise InputError(
            f"{parameter('keep_days', keep_days)} is not above 0 and up to 36,500. To keep "
            "everything, leave it out."
        )
    if token and token == xapi_token:
        raise InputError(
            "The xAPI token equals the API's token, so the LMS could read every learner's data. "
            "Give it one of its own."
        )


def checked_tool(lti: str | os.PathLike[str] | None, token: str | None) -> LtiTool | None:
    """The settings in an lti.toml, if one is given."""
    tool = None if lti is None else read_tool(lti)
    if tool is not None and not token and not is_loopback(tool.url):
        raise InputError(
            f"At {tool.url}, other machines could read learners' data, so the server needs a "
            "token. Set ACKREC_TOKEN to a long random text, such as `openssl rand -hex 32` prints."
        )
    return tool
