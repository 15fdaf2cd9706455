"""The dashboard while something is down or refuses: a receiver, a store, PostgreSQL, weir itself, or the token."""

import signal

from harness import eventually
from harness.browser import ENTER
from harness.dashboard import TABLE, confirm, fail_rows, inspect, stretches, visit
from harness.receiver import SECRET


def test_callbacks_are_retried_by_queue_and_stay_listed_while_they_wait(db, serve, receiver, page):
    db.sql(TABLE)
    receiver.status = 500
    config = (
        f"[queue t]\n[queue u]\ntable = t\n[callback hook]\nurl = {receiver.url}\nsecret = {SECRET}\nmax_attempts = "
    )
    weir = serve(config + "1")
    for n in range(26):
        weir.post({"id": n}, "t" if n else "u", callback="hook").expect(202)
    eventually(lambda: weir.get("/v1/calls", state="failed")["total"] == 26)
    weir.restart(config + "2\nbackoff = 1h")
    visit(page, weir, "queues/t")
    page.wait_for("#calls", "1–10 of 25")
    page.click("#calls tbody button", "Retry")
    page.wait_for("#calls h2", "24 failed of 25")
    assert "waiting" in page.text("#calls tbody")
    page.double_click("#calls button", "Retry all")
    confirm(page, "Retry 24 failed callbacks of t?")
    page.wait_for("#calls h2", "0 failed of 25")
    assert [call["queue"] for call in weir.get("/v1/calls", state="failed")["items"]] == ["u"]
    page.click("nav a", "Callbacks")
    page.wait_for("#calls h2", "1 failed of 26")
    inspect(page, "callbacks")


def test_it_says_why_requests_are_refused(db, serve, redis, page):
    db.sql(TABLE)
    server = redis()
    queues = "[queue t]\n[queue small]\ntable = t\ncapacity = 64KiB\n[queue far]\ntable = t\nstore = redis\n"
    weir = serve("drain_timeout = 1m\n" + queues + server.section("east"))
    visit(page, weir)
    page.wait_for("#pulse", "Live")
    weir.pause("small")
    eventually(lambda: weir.post({"id": 1, "note": "x" * 8000}, "small").status == 503)
    server.kill()
    page.wait_for("#pulse", "2 refusing")
    assert "Requests are refused by small and 1 more" in page.text("#banners")
    assert "full" in page.text("[data-key=small] .callout") and "Redis" in page.text("[data-key=far] .callout")
    assert "running" not in page.text("[data-key=small], [data-key=far]")
    inspect(page, "refusing", thorough=False)
    visit(page, weir, "queues/far")
    page.wait_for("#servers", "Redis server")
    inspect(page, "redis", thorough=False)
    visit(page, weir, "queues/small")
    accepted = weir.counts("small")["accepted"]
    page.wait_for("#stores td.number-cell", f"{accepted} {accepted}")
    assert accepted > 1 and page.text("#stores tbody strong") == "journal"
    visit(page, weir, "queues")

    with db.connect() as holder:
        holder.execute("lock table t")
        weir.post({"id": 2}).expect(202)
        weir.signal(signal.SIGTERM)
        page.wait_for("[data-key=t]", "Requests are refused: weir is stopping")
        weir.kill()


def test_an_outage_of_postgresql_is_one_banner_and_what_is_not_known_says_so(db, serve, proxy, page):
    db.sql(TABLE)
    link = proxy(db.port)
    weir = serve("[queue t]\n" + "".join(f"[queue other{n}]\ntable = t\n" for n in range(39)), db=db.through(link))
    weir.post([{"id": 1}, {"id": 2, "note": "bad"}], wait=30).expect(200)
    weir.pause()
    weir.stop()
    link.refuse()
    weir.start(ready=False)
    visit(page, weir)
    page.wait_for("#banners", "PostgreSQL is out of reach")
    assert page.count(".callout") == 1 and set(page.text("#queues .badge").split()) == {"unknown"}
    inspect(page, "no-database", thorough=False)
    visit(page, weir, "queues/t")
    page.wait_for("#failed", "Unknown while PostgreSQL is out of reach")
    assert page.text("#written-figure") == "Written unknown total unknown"
    assert "unknown" in page.text("#failed-figure") and "blocked" not in page.text("body")
    link.restore()
    page.wait_for("#heading", "paused")
    page.wait_for("#written-figure", "1 in all")
    assert page.text("#banners") == ""


def test_a_stop_is_a_gap_each_queue_keeps_its_own_figures_and_a_removed_one_goes(db, serve, page):
    db.sql(TABLE)
    weir = serve("[queue t]\n[queue gone]\ntable = t")
    weir.post([{"id": n} for n in range(1234)], wait=30).expect(201)
    weir.post({"id": -1}, "gone", wait=30).expect(201)
    weir.pause()
    weir.post([{"id": -2}] * 3).expect(202)
    visit(page, weir)
    page.wait_for("#written-figure", "1,235 in all")
    eventually(lambda: stretches(page, "#backlog .pending"))

    weir.kill()
    page.wait_for("#banners", "Offline: weir does not answer")
    assert "unknown" in page.text("#accepted-figure")
    page.click("#queues a", "gone")
    page.wait_for("#written-figure", "Written unknown 1 in all")
    assert stretches(page, "#backlog .pending") == []
    page.evaluate("scrollTo(0, 5000)")
    assert 0 < page.evaluate("document.querySelector('#offline').getBoundingClientRect().top") < 150
    inspect(page, "offline", thorough=False)

    weir.configure("[queue t]")
    weir.start()
    page.click("#home")
    eventually(lambda: page.text("#queues strong") == "t")
    assert page.text("#pulse") == "1 paused"
    eventually(lambda: len(stretches(page, "#backlog .pending")) == 2)
    inspect(page, "overview-1", thorough=False)


def test_signing_in_and_out(db, serve, page):
    db.sql(TABLE)
    config = "[queue t]\n[token app]\nsecret = poster"
    weir = serve(config)
    visit(page, weir, "queues/t")
    page.wait_for("#sign-in", "No token may read")
    assert page.count("input") == 0
    inspect(page, "no-token", thorough=False)
    weir.restart("admin_token = sesame\n" + config)
    fail_rows(weir, "t", [1], note="bad")
    page.click("#sign-in button")
    for token, complaint in [("wrong", "not one of those"), ("poster", "needs admin_token"), ("x" * 20000, "too long")]:
        page.type("#sign-in input", token + ENTER)
        page.wait_for("#sign-in .problem", complaint)
    inspect(page, "sign-in")
    page.reload()
    page.type("#sign-in input", " sesame " + ENTER)
    page.wait_for("#heading", "failing")
    page.reload()

    page.click(".cause button", "Show rows")
    page.click(".failed-row button", "Fix")
    page.type("dialog textarea", '{"id": 2}')
    weir.reload("admin_token = changed\n" + config)
    eventually(lambda: weir.get("/v1/workers").status == 200)
    page.evaluate("document.querySelector('dialog form').requestSubmit()")
    page.type("#sign-in input", "changed" + ENTER)
    page.wait_for("dialog .problem", "token")
    assert page.value("dialog textarea") == '{"id": 2}'
    page.click("dialog button", "Cancel")

    page.click("#session button", "Sign out")
    page.wait_for("#sign-in", "Sign in")
    assert page.evaluate("sessionStorage.length") == 0 and page.evaluate("document.querySelector('.cause')") is None
    weir.assert_balanced(failed=1, written=0, pending=0)
