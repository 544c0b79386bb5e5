"""The address of a platform, which the links to its resources begin with."""

import re

from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter

_SITE = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%/-]*)?", re.IGNORECASE)
# A page of the site, as copied from a browser's address bar.
_PAGE = re.compile(r"/(course/view\.php|mod/\w+/view\.php|courses/course-v1:|dashboard$|my/?$).*")


def address(given: str) -> str | None:
    """The site's address with no closing slash; None if it is not an http or https address."""
    site = _PAGE.sub("", given.strip()).rstrip("/")
    return site if _SITE.fullmatch(site) else None


def literal(site: str | None) -> str:
    """SQL for an `address`."""
    return "NULL::VARCHAR" if site is None else "'{}'".format(site.replace("'", "''"))


def checked(given: str) -> str:
    """The `address` of a site that the user named."""
    if (site := address(given)) is None:
        raise InputError(
            f"{parameter('site')} is not the http or https address of a site. Write it like "
            "https://learn.example.org, with no password or query."
        )
    return site
