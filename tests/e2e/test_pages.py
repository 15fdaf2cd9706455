"""Beacons, fetches and forms from a page of another origin, in Chromium."""

import contextlib
import functools
import http.server
import threading

import pytest

from harness import eventually
from harness.chromium import Chromium

FORM = """<!doctype html><meta charset="utf-8">
<form method="post" action="{url}/in/contact?token=pk" enctype="{encoding}">
  <input name="Your name"> <textarea name="text"></textarea>
  <input type="checkbox" name="tags" value="a" checked> <input type="checkbox" name="tags" value="b" checked>
  <button>Send</button>
</form>"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    (home / "thanks.html").write_text("<!doctype html><h1>Thank you</h1>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=home)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.home, server.url = home, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def weir(module_db, module_serve, site):
    module_db.sql("create table t (name text, text text, tags text[], agent text)")
    return module_serve(
        f"""
        cors_origins = {site.url}
        admin_token = admin
        [queue t]
        [source views]
        queue = t
        column.agent = header:X-App or header:User-Agent
        [source contact]
        queue = t
        column.name = @['Your name']
        redirect = {site.url}/thanks.html
        [token site]
        secret = pk
        public = true
        queues = t
        parameters = none
        """
    )


@pytest.fixture(scope="module")
def browser():
    with contextlib.closing(Chromium()) as chromium:
        yield chromium


@pytest.mark.parametrize("path", ["/v1/queues/t/rows", "/in/views"])
@pytest.mark.parametrize("body", ["row", "new Blob([row], {type: 'application/json'})", "new URLSearchParams({name})"])
def test_a_beacon_arrives(weir, site, browser, path, body):
    browser.open(f"{site.url}/thanks.html")
    script = f"((url, name, row = JSON.stringify({{name}})) => navigator.sendBeacon(url, {body}))(...arguments)"
    assert browser.evaluate(script, f"{weir.url}{path}?token=pk", path + body)
    eventually(lambda: path + body in weir.db.column("select name from t"))


def test_a_page_may_send_the_headers_that_a_source_reads(weir, site, browser):
    browser.open(f"{site.url}/thanks.html")
    request = {"method": "PUT", "headers": {"Authorization": "Bearer pk", "X-App": "shop"}, "body": '{"name": "put"}'}
    assert browser.evaluate("fetch(...arguments).then(reply => reply.status)", f"{weir.url}/in/views", request) == 202
    eventually(lambda: weir.db.column("select agent from t where name = 'put'") == ["shop"])


@pytest.mark.parametrize("encoding", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_form_is_stored_and_leads_to_the_redirect(weir, site, browser, encoding):
    page = encoding.partition("/")[0] + ".html"
    (site.home / page).write_text(FORM.format(url=weir.url, encoding=encoding))
    browser.open(f"{site.url}/{page}")
    browser.type("input", encoding)
    browser.type("textarea", "größer & 1+1\n微博")
    browser.click("button")
    browser.wait_for("h1", "Thank you")
    weir.drain()
    rows = weir.db.rows(f"select text, tags from t where name = '{encoding}'")
    assert rows == [("größer & 1+1\r\n微博", ["a", "b"])]
