"""Checks of the options that go with a store, before anything is loaded."""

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
