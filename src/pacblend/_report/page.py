"""HTML from a page's content: a whole document, or a fragment for a notebook."""

import base64
import hashlib
import shlex
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pacblend._report.content import Origin, Page, Verdict
from pacblend._text import printable
from pacblend._version import __version__


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("pacblend._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )


def _style(*names: str) -> Markup:
    return Markup("\n".join(_templates().get_template(name).render() for name in names))


def document(page: Page, origin: Origin) -> str:
    """One file, whose policy allows only its own style sheet and the pictures that it holds."""
    from pacblend._report.images import images

    style = _style("verdict.css", "page.css")
    template = _templates().get_template("page.html")
    return template.render(
        page=page,
        pictures=[(picture, *images(picture)) for picture in page.pictures],
        origin=origin,
        command=["pacblend", *map(shlex.quote, origin.arguments)],
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def summary(verdict: Verdict) -> str:
    """A fragment whose styles reach nothing outside it."""
    template = _templates().get_template("summary.html")
    return template.render(verdict=verdict, style=_style("verdict.css"))
