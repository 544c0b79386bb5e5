"""Forms from the learner's browser, and pages to it, with the headers that protect them."""

from collections.abc import Sequence
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from ackrec.reports.learner_page import style_hash

# Anyone may post to these routes. A launch, the largest form, takes a few kilobytes.
_MAX_FORM_BYTES = 100_000
_NO_REFERRER = {"referrer-policy": "no-referrer"}


async def form_fields(request: Request) -> dict[str, str]:
    """The fields of a posted form. One that is too large has none."""
    body = await request.body()
    if len(body) > _MAX_FORM_BYTES:
        return {}
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def page_reply(
    html: str, frame_origins: Sequence[str], status: int = 200, style: str | None = None
) -> HTMLResponse:
    """A page that can run no script, load nothing, and be framed only by these sites.

    `style` is the policy's source of styles, by default the learner's page's own.
    """
    ancestors = " ".join(frame_origins) or "'none'"
    policy = (
        f"default-src 'none'; style-src {style or style_hash()}; img-src data:; "
        f"base-uri 'none'; form-action 'self'; frame-ancestors {ancestors}"
    )
    return HTMLResponse(html, status, {"content-security-policy": policy, **_NO_REFERRER})


def redirect_reply(url: str) -> RedirectResponse:
    return RedirectResponse(url, 302, _NO_REFERRER)
