"""The explorer page as one document, so that only one route needs to be open without a token."""

import base64
import hashlib
from importlib.resources import files

# They become one script, in which each may use what those before it declare.
_SCRIPTS = ("elements.js", "requests.js", "finder.js", "map.js", "learner.js", "page.js")


def explorer_page(needs_token: bool) -> tuple[str, dict[str, str]]:
    """The page, and the headers that let only its own script and style run."""
    theme = (files("ackrec.reports") / "templates" / "theme.css").read_text(encoding="utf-8")
    page, style = _read("page.html"), theme + _read("page.css")
    script = "\n".join(map(_read, _SCRIPTS))
    page = page.replace("<body>", "<body data-needs-token>") if needs_token else page
    page = page.replace("<style></style>", f"<style>{style}</style>")
    page = page.replace("<script></script>", f'<script type="module">{script}</script>')
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    return page, {"content-security-policy": policy, "referrer-policy": "same-origin"}


def _read(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
