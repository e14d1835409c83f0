"""The pages that the commands write, in a real browser."""

import base64
import hashlib
import json
import os
import shlex
import shutil

import pandas as pd
import pytest

from pacblend import __version__
from pacblend._cli import main

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
COMMANDS = {
    "3 models": ["fit", "few rows & more.csv", "--baseline", "gamma", "--seed", "7"],
    "segments": ["fit", "segments.csv", "--baseline", "alpha", "--by", "<i>", "--metric", "mae,r2"],
    "500 models": ["fit", "wide.csv", "--method", "uniform"],
    "compare": ["compare", "few rows & more.csv", "--methods", "best", "exponentiated-gradient"],
    "regress": ["regress", "gross.csv"],
}
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
    .filter(e => e.innerText && e.innerText.trim())
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""
LABELS = """() => [...document.querySelectorAll("text")].map(t => {
    const {left, right, top, bottom} = t.getBoundingClientRect(), m = t.getScreenCTM();
    const size = parseFloat(getComputedStyle(t).fontSize) * Math.hypot(m.a, m.b);
    return {text: t.textContent, left, right, top, bottom, size};
})"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, draw, awkward_names):
    folder = tmp_path_factory.mktemp("report")
    grid = [f"gradient_boosting_depth{j % 9}_trees{j}" for j in range(500 - len(awkward_names))]
    X, y = draw()
    X.assign(y=y).to_csv(folder / "few rows & more.csv", index=False)
    names = pd.Series([*awkward_names, *["all the rest"] * 400][:400], index=X.index)
    X.assign(y=y, **{"<i>": names}).to_csv(folder / "segments.csv", index=False)
    y[17] = 1000
    X.assign(y=y).to_csv(folder / "gross.csv", index=False)
    X, y = draw(100, [*awkward_names, *grid])
    (1e6 * X.assign(y=y)).round().to_csv(folder / "wide.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("There is no chromium on the PATH. Install Debian's package of that name.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module", params=COMMANDS)
def report(request, browser, folder):
    """The arguments of a command, and the page that it wrote."""
    command, table, *flags = COMMANDS[request.param]
    path = folder / f"{request.param}.html"
    arguments = [command, str(folder / table), "--target", "y", *flags, "--report", str(path)]
    assert main(arguments) == 0
    return arguments, path


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def events(tab):
    """Whatever the page logs, throws or fetches."""
    seen = []

    def note(event):
        seen.append(getattr(event, "url", None) or str(event))

    for kind in "console", "pageerror", "request":
        tab.on(kind, note)
    yield seen
    for kind in "console", "pageerror", "request":
        tab.remove_listener(kind, note)


def overlap(a, b):
    """Whether two labels cover each other, by more than the empty edges of their boxes."""
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
    return across > 1 and down > 0.4 * a["size"]


@pytest.mark.parametrize("width", [360, 1280], ids=["phone", "desktop"])
def test_it_stands_alone_and_is_readable(report, tab, events, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(report[1].as_uri())
    assert tab.locator(".pb-tile, .pb-question").first.bounding_box()["y"] < 400
    assert tab.evaluate("document.querySelector('style').sheet.cssRules.length") > 10
    assert tab.evaluate("document.documentElement.scrollHeight") < 9000
    tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate(SMALLEST_TEXT) >= 12
    assert tab.locator("script, a, iframe, img:not(picture img)").count() == 0
    images = tab.evaluate("[...document.images].map(i => [i.currentSrc, i.width, i.naturalWidth])")
    assert [event for event in events if not event.startswith("data:")] == [report[1].as_uri()]

    assert images
    tab.goto("about:blank")
    for source, shown, natural in images:
        assert natural > 0
        svg = base64.b64decode(source.partition(",")[2]).decode()
        style = f"body {{ margin: 0 }} svg {{ width: {shown}px; height: auto }}"
        tab.set_content(f"<style>{style}</style>{svg[svg.index('<svg') :]}")
        labels = tab.evaluate(LABELS)
        assert min(label["size"] for label in labels) >= 10
        assert [x["text"] for x in labels if x["left"] < -1 or x["right"] > shown + 1] == []
        pairs = [(a, b) for k, a in enumerate(labels) for b in labels[:k] if overlap(a, b)]
        assert [(a["text"], b["text"]) for a, b in pairs] == []


def test_it_says_how_to_repeat_it(report, tab):
    arguments, path = report
    tab.goto(path.as_uri())
    assert shlex.split(tab.inner_text("#command")) == [
        "pacblend",
        *map(os.path.basename, arguments),
    ]
    assert str(path.parent) not in path.read_text()
    with open(arguments[1], "rb") as table:
        assert tab.inner_text("#digest") == hashlib.file_digest(table, "sha256").hexdigest()
    seed = {"fit": "7" if "--seed" in arguments else "0", "compare": "0", "regress": "none needed"}
    _, version, shown_seed, _ = tab.locator("#repeat dd").all_inner_texts()
    assert (version, shown_seed) == (f"pacblend {__version__}", seed[arguments[0]])
    sections = tab.locator("section")
    assert (sections.first.get_attribute("id"), sections.last.get_attribute("id")) == (
        "verdict",
        "repeat",
    )


@pytest.mark.parametrize("report", ["500 models"], indirect=True)
def test_every_name_is_there_as_text(report, tab, awkward_names):
    tab.goto(report[1].as_uri())
    names = tab.locator("details tbody th").all_text_contents()
    assert len(names) == 500
    assert {name.replace("\x07", r"\x07") for name in awkward_names} <= set(names)


@pytest.mark.parametrize("report", ["segments"], indirect=True)
def test_the_estimate_comes_first_and_segments_stay_text(report, tab, awkward_names):
    tab.goto(report[1].as_uri())
    headings = [text.split("\n")[0] for text in tab.locator(".pb-question").all_inner_texts()]
    assert [text.split()[0] for text in headings] == ["Is", "What", "Metrics", "By", "How"]
    assert headings[-2].startswith("By <i>")
    names = tab.locator("#verdict tbody th").all_text_contents()
    assert {name.replace("\x07", r"\x07") for name in awkward_names} <= set(names)


def test_json_stays_alone_and_warnings_reach_the_page(cli, tmp_path):
    (tmp_path / "two.csv").write_text("size,y\n1.5,2\n4,3\n")
    page = tmp_path / "report.html"
    status, out, err = cli(
        "regress", tmp_path / "two.csv", "--target=y", "--json", "--report", page
    )
    assert (status, json.loads(out)["rows"]) == (0, 2)
    assert "passes through every one" in err
    assert "passes through every one" in page.read_text()


@pytest.mark.parametrize("command", ["fit", "compare", "regress"])
def test_a_bad_path_is_refused_before_any_work(cli, folder, command):
    table = folder / "gross.csv"
    for path, cause in (table, "also an input"), (folder / "no" / "r.html", "no such folder"):
        status, out, err = cli(command, table, "--target", "y", "--report", path)
        assert (status, out) == (2, "")
        assert cause in err
