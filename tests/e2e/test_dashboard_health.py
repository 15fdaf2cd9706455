"""The dashboard marks what is in trouble and says why: among 200 queues, with two processes, for a token that reads."""

import contextlib

import pytest

from harness import eventually
from harness.browser import ENTER
from harness.dashboard import SCREENS, TABLE, confirm, fail_rows, inspect, visit
from harness.receiver import SECRET, Receiver, url_queue

ADMIN, READER = "admin-0123456789abcdef", "reader-0123456789abcdef"
DDL = f"{TABLE}; create table child (id bigint references t)"
CONFIG = f"""
admin_token = {ADMIN}
[token reader]
secret = {READER}
may = read
[queue child]
backoff = 1h
[queue small]
table = t
capacity = 64KiB
[queue lossy]
table = t
store = memory
capacity = 64KiB
when_full = drop
[queue ticks]
table = t
[queue busy]
table = t
[queue zz_wrong]
table = t
[schedule broken]
queue = ticks
every = 1s
row = {{"id": 1, "note": "bad"}}
[schedule rare]
queue = ticks
every = 630m
row = {{"id": -1}}
""" + "".join(
    f"[queue idle{n}]\ntable = t\n" for n in range(192)
)


@pytest.fixture(scope="module")
def endpoint():
    with contextlib.closing(Receiver()) as server:
        server.status = lambda data: 204 if data["rows"] == [{}] else 500
        yield server


@pytest.fixture(scope="module")
def pair(module_db, module_serve, endpoint):
    """The process that serves the pages, and another."""
    module_db.sql(DDL)
    hook = f"[callback hook]\nurl = {endpoint.url}\nsecret = {SECRET}\nmax_attempts = 2\nbackoff = 1h\n"
    config = CONFIG + hook + url_queue(endpoint.url, "backoff = 1ms, 1ms, 1h", "mail")
    config += url_queue(endpoint.url, "rate = 1/h", "zz_slow")
    return module_serve(config), module_serve(config)


@pytest.fixture
def look(pair, page):
    def signed_in(address="", token=READER):
        visit(page, pair[0], address)
        page.type("#sign-in input", token + ENTER)

    return signed_in


def names(page):
    return page.text("#queues strong").split()


def test_queues_that_fail_or_fall_behind_come_first_and_columns_sort(pair, page, look):
    other = pair[1]
    for _ in range(3):
        other.post({}, "zz_slow").expect(202)
    other.post([{"id": -n, "note": "bad" if n < 13 else ""} for n in range(10, 3010)], "busy", wait=30).expect(200)
    fail_rows(other, "zz_wrong", range(500), note="bad")
    look()
    page.wait_for("[data-key=zz_wrong]", "failing")
    assert all(part in page.text("[data-key=zz_wrong] .callout") for part in ["100% of the latest rows", "polite"])
    page.wait_for("[data-key=zz_slow] .badge", "behind")
    assert names(page)[:3] == ["ticks", "zz_wrong", "zz_slow"] and "of 200" in page.text("#queues .pager")
    assert page.text("[data-key=busy] :is(.badge, .callout)") == "running"  # 3 of its 3,000 rows have failed
    inspect(page, "troubles")

    page.emulate(*SCREENS["desktop"])
    page.click("#queues th button", "Pending")
    eventually(lambda: names(page)[0] == "zz_slow")
    page.click("#queues th button", "Queue")
    eventually(lambda: names(page)[:3] == ["busy", "child", "idle0"])
    page.click("#queues th button", "Queue")
    page.reload()
    eventually(lambda: names(page)[:2] == ["zz_wrong", "zz_slow"])
    assert page.text("#queues [aria-sort=descending]") == "Queue"
    page.emulate(*SCREENS["phone"])
    page.choose("#sort", "Sort by failed")
    eventually(lambda: names(page)[:3] == ["zz_wrong", "ticks", "busy"])


def test_a_queue_stays_where_it_is_under_the_pointer(pair, page, look):
    look("?search=idle18")
    page.point_at("[data-key=idle185]")
    before = names(page)
    pair[1].pause("idle187")
    page.wait_for("[data-key=idle187]", "paused")
    assert names(page) == before
    page.point_at("#home")
    eventually(lambda: names(page)[0] == "idle187")
    pair[1].resume("idle187")


def test_a_queue_whose_rows_are_retried_says_why_and_when(pair, page, look):
    job = pair[1].post({"id": 1}, "mail")["id"]
    pair[1].post([{"id": 404}, {"id": 405}], "child").expect(202)
    pair[0].post({"nope": 1}, "child").expect(422)
    look("queues/mail")
    page.wait_for("#explanations", "Attempt 3 of 10 failed: the receiver answered 500")
    assert "1 row waits for a retry, due in " in page.text("#explanations")
    assert page.text("#heading .badge") == "retrying" and "1 of them to retry" in page.text("#backlog-figure")
    inspect(page, "retrying")
    page.click("#explanations a")
    page.wait_for("#heading", job)
    visit(page, pair[0], "queues/child")
    page.wait_for("#explanations", "2 rows wait for a retry")
    assert all(part in page.text("#explanations") for part in ["1 of 4", "foreign key", "1 request got 422", "nope"])


def test_a_schedule_whose_jobs_fail_is_marked(page, look):
    look("queues/ticks")
    page.wait_for("#schedules [data-key=broken]", "jobs have failed")
    assert page.text("[data-key=broken] .badge") == "failing" and "polite" in page.text("[data-key=broken] .callout")
    assert "active every 10 h 30 min" in page.text("#schedules [data-key=rare]").replace("When ", "")
    inspect(page, "schedules", thorough=False)


def test_processes_are_listed_and_named_before_a_restart(pair, page, look):
    look("workers", ADMIN)
    page.wait_for("#heading", "in 2 processes")
    first, second = (process["name"] for process in pair[0].get("/v1/workers")["processes"])
    assert page.text("#processes td:first-child") == f"{first} serves this page {second}"
    inspect(page, "processes")
    page.click("#heading button", "Restart")
    page.wait_for("dialog", f"{first}, {second}")


def test_callbacks_are_filtered_and_those_that_wait_are_sent_now(pair, endpoint, page, look):
    weir = pair[0]
    jobs = [weir.post({"id": n}, "idle0", callback="hook")["id"] for n in (1001, 1002, 1003)]
    eventually(lambda: [call["attempts"] for call in weir.get("/v1/calls")["items"]] == [1, 1, 1])
    look("callbacks", ADMIN)
    page.click("#calls tbody button", "Run now")
    page.wait_for("#calls h2", "1 failed of 3")
    inspect(page, "calls")
    page.choose("#calls header select", "Only failed")
    page.reload()
    eventually(lambda: page.text("#calls .badge") == "failed")
    page.click("#calls tbody button", "Drop")
    assert eventually(lambda: sum(f"failed call for job {job} of idle0" in page.text("dialog") for job in jobs)) == 1
    page.click("dialog button", "Cancel")

    page.choose("#calls header select", "Only waiting")
    eventually(lambda: page.text("#calls .badge") == "waiting waiting")
    endpoint.status = lambda data: 204 if data["rows"][0].get("id", 0) > 1000 else 500
    page.click("#calls button", "Run all now")
    confirm(page, "Run 2 waiting callbacks of all queues now?")
    page.wait_for("#calls", "No callback waits.")
    assert page.text("#calls h2") == "Callbacks: 1 failed of 1"

    page.choose("#calls header select", "Failed and waiting")
    page.point_at("#calls tbody")
    pointed = page.text("#calls tbody small")
    for n in range(8):
        weir.post({"id": 600 + n}, "idle0", callback="hook").expect(202)
    page.wait_for("#calls h2", "1 failed of 9")
    eventually(lambda: page.count("#calls tbody") == 9)
    assert page.text("#calls tbody small").startswith(pointed)


def test_dropping_is_not_refusing_and_a_refusal_by_another_process_is_shown_steadily(pair, page, look):
    weir, other = pair
    row = {"id": 2000, "note": "x" * 8000}
    for queue in ("lossy", "small"):
        weir.pause(queue)
    eventually(lambda: weir.post(row, "lossy").expect(202) and weir.queue("lossy")["dropping"])
    look()
    page.wait_for("#pulse", "1 dropping")
    assert "drops new rows" in page.text("[data-key=lossy]") and page.text("#banners") == ""
    assert weir.queue("lossy")["accepting"]

    eventually(lambda: other.post(row, "small").status == 503)
    other.resume("small")
    other.drain("small")
    page.wait_for("[data-key=small]", "1 request got 503 in the last minute")
    assert page.text("#pulse") == "1 refusing" and "Requests are refused by small" in page.text("#banners")
    assert weir.queue("small")["accepting"] and other.queue("small")["accepting"]
    inspect(page, "refused", thorough=False)
