"""HTML from a page's content: a whole document, or a fragment for a notebook."""

import base64
import hashlib
import re
import shlex
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from pacblend._text import printable
from pacblend._version import __version__
from pacblend._views.verdict import Page, Provenance, Verdict

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


def _as_text(value: object) -> str:
    """Control characters spelled out. A quoted name in Arabic or Hebrew leaves numbers in place."""
    if isinstance(value, Markup):
        return value
    text = printable(value)
    return text.replace("' ", "'\u200e ") if _RIGHT_TO_LEFT.search(text) else text


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("pacblend._views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )


def _style(*names: str) -> Markup:
    return Markup("\n".join(_templates().get_template(name).render() for name in names))


def document(page: Page, origin: Provenance) -> str:
    """One file, whose policy allows only its own style sheet and the pictures that it holds."""
    from pacblend._views.images import images

    style = _style("verdict.css", "page.css")
    template = _templates().get_template("page.html")
    return template.render(
        page=page,
        pictures=[(picture, *images(picture)) for picture in page.pictures],
        origin=origin,
        command=["pacblend", *(escape(printable(shlex.quote(word))) for word in origin.arguments)],
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def summary(verdict: Verdict) -> str:
    """A fragment whose styles reach nothing outside it."""
    template = _templates().get_template("summary.html")
    return template.render(verdict=verdict, style=_style("verdict.css"))
