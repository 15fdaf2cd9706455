"""What the dashboard's tests share.

SCREEN=phone runs every test at a phone's width. SCREENSHOTS names a directory for a picture of every view.
"""

import os
from pathlib import Path

SCREENS = {"desktop": (1280, 800), "phone": (360, 740)}
COLUMNS = """(id bigint primary key, amount numeric constraint positive check (amount > 0),
              note text constraint polite check (note !~ 'bad'))"""
TABLE = f"create table t {COLUMNS}"
STICKING_OUT = """[...document.querySelectorAll('body *:not(svg *)')]
                  .filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML.slice(0, 80))"""


def visit(page, weir, address=""):
    page.open(f"{weir.url}/#/{address}")


def cause(name):
    return f".cause[data-key='{name}']"


def fail_rows(weir, queue, ids, **values):
    weir.post([{"id": n, **values} for n in ids], queue, wait=30).expect(422)


def confirm(page, question):
    page.wait_for("dialog", question)
    page.click("dialog .primary")


def focus(page):
    """The focused button's label, or else the focused element's id or tag."""
    return page.evaluate("(e => e.matches('button') ? e.innerText : e.id || e.tagName)(document.activeElement)")


def stretches(page, line):
    """The heights of the points in each unbroken part of a chart's line, where 100 is the bottom."""
    path = page.evaluate("document.querySelector(arguments[0])?.getAttribute('d') ?? ''", f"{line} .trace")
    return [[float(point.split(",")[1]) for point in part[:-2].split()] for part in path.split("M")[1:]]


def inspect(page, name, thorough=True):
    """Holds the view to every screen and to axe-core: in light and dark, on a desktop and a phone."""
    directory = os.environ.get("SCREENSHOTS")
    size = page.evaluate("[innerWidth, innerHeight]")
    page.emulate(320, 568)
    assert page.evaluate("document.documentElement.scrollWidth") == 320, page.evaluate(STICKING_OUT)
    for screen, scheme in [("desktop", "light"), ("phone", "dark"), ("desktop", "dark"), ("phone", "light")]:
        width, height = SCREENS[screen]
        page.emulate(width, height, scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        overflowing = (
            "[...document.querySelectorAll('.card')].filter(e => e.scrollWidth > e.offsetWidth).map(e => e.id)"
        )
        assert page.evaluate(overflowing) == []
        if directory or (thorough and (screen == "desktop") == (scheme == "light")):
            page.evaluate("scrollTo(0, 0)")
            assert page.violations() == []
        if directory:
            page.emulate(width, height if page.count("dialog") else page.evaluate("document.body.scrollHeight"), scheme)
            Path(directory, f"{name}-{screen}-{scheme}.png").write_bytes(page.screenshot())
    page.emulate(*size)
