"""The dashboard's views and actions on one weir with 500 queues, in Chromium and briefly in Firefox."""

import contextlib

import pytest

from harness import eventually
from harness.browser import ENTER
from harness.dashboard import COLUMNS, SCREENS, TABLE, cause, confirm, fail_rows, focus, inspect, stretches, visit
from harness.firefox import Firefox
from harness.gateway import Gateway

MARKUP = "<img src=x><b>bad</b>"
LONG_NAME = "q" * 100
OWN_TABLES = "causes repairs pages fixes posts clicks jobs people firefox".split()
EVERYTHING = """
    [queue t]
    [callback tell]
    function = tell
    max_attempts = 1
    [schedule nightly]
    queue = t
    cron = 0 3 1 1 *
    time_zone = Asia/Shanghai
    row = {"id": 0}
    [source shop]
    queue = t
    rows = $.orders[*]
    column.id = @.order.number
    column.note = header:X-Note or query:note
"""
TELL = """create function tell(rows jsonb, info jsonb) returns boolean
          language plpgsql as $$ begin raise '<b>no</b>'; end $$"""


@pytest.fixture(scope="module")
def many(module_db, module_serve):
    """500 queues. A test that changes one has it to itself."""
    module_db.sql(";".join([TABLE, TELL, *(f"create table {name} {COLUMNS}" for name in [*OWN_TABLES, "denied"])]))
    queues = [f"[queue {name}]" for name in OWN_TABLES] + [f"[queue {LONG_NAME}]\ntable = denied"]
    queues += [f"[queue idle{n}]\ntable = t" for n in range(499 - len(queues))]
    return module_serve("\n".join([EVERYTHING, *queues]))


def test_each_constraint_is_a_cause_and_a_button_acts_on_just_the_rows_beside_it(many, module_db, page):
    fail_rows(many, "causes", range(12), amount=-1)
    fail_rows(many, "causes", range(100, 130), note="bad")
    visit(page, many, "queues/causes")
    page.wait_for(cause("23514:polite"), "30 Check constraint polite")
    page.wait_for(cause("23514:positive"), "Failing row contains (0, -1, null)")
    assert "h ago" not in page.text("#failed")  # the browser's clock is wrong

    page.click(f"{cause('23514:polite')} button", "Forget all")
    page.click("dialog button", "Cancel")
    assert focus(page) == "Forget all"
    page.click(f"{cause('23514:positive')} button", "Forget all")
    page.wait_for("dialog", "Forget 12 failed rows of causes?")
    fail_rows(many, "causes", [12], amount=-1)  # nobody has agreed to forget this one
    page.click("dialog .primary")
    many.assert_balanced("causes", failed=31, forgotten=12)

    module_db.sql("alter table causes drop constraint polite")
    page.click(f"{cause('23514:polite')} button", "Retry all")
    many.assert_balanced("causes", failed=1, written=30)


def test_rows_are_found_by_content_and_repaired_with_every_digit(many, module_db, page):
    fail_rows(many, "repairs", range(20), note="bad one")
    fail_rows(many, "repairs", range(20, 23), note="bad two")
    visit(page, many, "queues/repairs")
    page.type("#failed input", '{"note": ' + ENTER)
    page.wait_for("#failed", "JSON")
    page.type("#failed input", '{"note": "bad two"}' + ENTER)
    page.click("#failed button", "Repair")
    page.wait_for("dialog", "Repair 3 rows")
    inspect(page, "repair", thorough=False)
    page.type("dialog textarea", '{"set": {"amount": 9007199254740993.10}, "remove": ["note"]}')
    page.click("dialog .primary")
    page.wait_for("#failed", "No failed row contains that")
    many.assert_balanced("repairs", written=3, failed=20)
    assert module_db.rows("select distinct amount::text, note from repairs") == [("9007199254740993.10", None)]


def test_the_keyboard_turns_pages_and_never_loses_its_place(many, page):
    fail_rows(many, "pages", range(1200), note="bad")
    visit(page, many, "queues/pages")
    page.press_enter("#failed button", "Show rows")
    page.wait_for(".rows .pager", "1–10 of 1,200")
    assert focus(page) == "Hide rows"
    page.press_enter(".rows button", "Next", times=4)
    page.wait_for(".rows .pager", "41–50 of 1,200")
    assert page.text(".failed-row pre").startswith('{"id": 40,') and focus(page) == "Next"

    page.press_enter(".failed-row button", "Forget")
    page.press_enter("dialog .primary")
    page.wait_for(".rows .pager", "41–50 of 1,199")
    eventually(lambda: '"id": 40,' not in page.text(".rows"))
    assert page.evaluate("document.activeElement.matches('.cause')")
    page.choose(".rows select", "250 a page")
    page.wait_for(".rows .pager", "1–250 of 1,199")

    page.focus(".cause button", "Next")
    many.delete("/v1/queues/pages/failed", all=True).expect(200)
    page.wait_for("#failed", "No failed rows")
    assert focus(page) == "failed"


def test_the_editor_shows_what_is_wrong_and_keeps_every_digit_and_markup_as_text(many, module_db, page):
    amount = "0.12345678901234567890123450"
    row = '{"id": 9007199254740993,\n "amount": %s, "note": "%s"}' % (amount, MARKUP)
    many.post(row, "fixes", wait=30, name=MARKUP).expect(422)
    visit(page, many, "queues/fixes")
    page.click(".cause button", "Show rows")
    page.click(".failed-row button", "Fix")
    assert page.value("dialog textarea") == row
    assert page.evaluate("document.querySelectorAll('main img, main b, dialog img, dialog b').length") == 0

    page.type("dialog textarea", '{"id": 1,\n "note": "好",, "amount": 1}')
    page.click("dialog .primary")
    page.wait_for("dialog .problem", "line 2, column 14")
    assert page.evaluate("document.activeElement.selectionStart") == 23
    inspect(page, "fix")
    page.type("dialog textarea", '{"id": "seven"}')
    page.click("dialog .primary")
    page.wait_for("dialog .problem", "failed again")
    assert "seven" in page.text("dialog .problem")
    page.type("dialog textarea", row.replace("bad", "好"))
    page.click("dialog .primary")
    page.wait_for("#notices", "The row is fixed")
    assert focus(page) != "BODY"
    stored = module_db.rows("select id, amount::text, note from fixes")
    assert stored == [(9007199254740993, amount, MARKUP.replace("bad", "好"))]


def test_a_request_is_followed_to_its_end(many, module_db, page):
    many.pause("posts")
    visit(page, many, "queues/posts")
    page.wait_for("#columns", "id bigint")
    page.type("#post textarea", '{"id": 1, "<b>x</b>": 2}')
    page.click("#post button")
    page.wait_for("#post output", "422 invalid Row 1, <b>x</b>")
    page.choose("#post select", "CSV")
    page.type("#post textarea", "id,note\n9007199254740993,good\n2,bad\n3,good")
    page.click("#post button")
    page.wait_for("#post output", "queued 3 rows accepted")
    many.resume("posts")
    page.wait_for("#post output", "partial 2 of 3 rows written, 1 failed")
    assert module_db.column("select id from posts order by id") == [3, 9007199254740993]

    page.type("#post textarea", "id\n4")
    visit(page, many, "queues/idle1")  # a form belongs to one queue, so no text moves to another
    page.wait_for("#post", "Rows for idle1")
    assert page.value("#post textarea") == ""


def test_a_source_is_tried_and_nothing_is_stored(many, page):
    accepted = many.queue()["counts"]["accepted"]
    visit(page, many, "queues/t")
    page.wait_for("#sources", "shop Path /in/shop Rows $.orders[*]")
    page.click("#sources summary", "Try")
    page.type("#sources [name=body]", '{"orders": [{"order": {"number": 9007199254740993}, "amount": 1.10}]}')
    page.type("#sources [name=query]", "note=a+%22],+query" + ENTER)
    page.wait_for("#sources output", "would be accepted 1 row")
    assert all(part in page.text("#sources output pre") for part in ["9007199254740993", "1.10", 'a \\"], query"'])

    for headers, body, reply in [
        ("X-Note", "{}", 'A header is "Name: value"'),
        ("", '{"order": 1}', "$.orders"),
        (
            f"X-Note: {MARKUP}",
            '{"orders": [{"order": {"number": "x"}}]}',
            'would be refused 1 row · 1 invalid Row 1: column "id"',
        ),
    ]:
        page.type("#sources [name=headers]", headers)
        page.type("#sources [name=body]", body)
        page.click("#sources button", "Try")
        page.wait_for("#sources output", reply)
    assert MARKUP in page.text("#sources output pre") and many.queue()["counts"]["accepted"] == accepted


def test_a_double_click_acts_once_and_a_lost_reply_writes_nothing_twice(many, page):
    with contextlib.closing(Gateway(many.port)) as gateway:
        visit(page, gateway, "queues/clicks")
        page.type("#post textarea", '{"id": 1}')
        page.double_click("#post button", between=lambda: page.wait_for("#post output", "1 row written"))
        page.double_click("#heading button", "Pause", between=lambda: page.wait_for("#notices", "Paused"))
        assert page.count("#heading [aria-busy]") == 0 and focus(page) == "Resume"
        assert many.queue("clicks")["state"] == "paused"
        page.click("#heading button", "Resume")

        gateway.loses_replies = True
        page.type("#post textarea", '{"id": 2}')
        page.click("#post button")
        page.wait_for("#post output", "The reply was not weir's, but 502 Bad Gateway")
        gateway.loses_replies = False
        page.click("#post button")
        page.wait_for("#post output", "1 row written")
        many.assert_balanced("clicks", written=2, failed=0, pending=0)
        page.open("about:blank")


def test_jobs_are_found_released_and_cancelled(many, page):
    first, second = (many.post({"id": n}, "jobs", delay=3600, name=f"job {n}")["id"] for n in (1, 2))
    many.post({"id": 3}, "jobs", wait=30, headers={"Idempotency-Key": "k"}).expect(201)
    visit(page, many, "queues/jobs")
    page.wait_for("#waiting", "in 60 min")
    page.click("#waiting a", "job 1")
    page.wait_for("#job", "delayed")
    inspect(page, "job")
    page.click("#job button", "Release")
    page.wait_for("#job", "done")

    page.click("nav a", "Jobs")
    page.wait_for("#jobs", first)
    inspect(page, "jobs")
    page.type("#jobs [name=key]", "k" + ENTER)
    eventually(lambda: page.count("#jobs tbody") == 1 and "done" in page.text("#jobs tbody"))
    visit(page, many, "jobs?queue=jobs&state=waiting")
    page.click("#jobs a", "job 2")
    page.click("#job button", "Cancel")
    confirm(page, 'Cancel the job "job 2" of jobs?')
    page.wait_for("#job", "cancelled")
    assert many.job(second)["state"] == "cancelled"


def test_a_person_is_erased(many, page):
    fail_rows(many, "people", [7, 8], note="bad")
    many.post({"id": 7}, "people", delay=3600).expect(202)
    visit(page, many, "queues/people")
    page.type("#purge input", '{"id": 7}' + ENTER)
    confirm(page, 'Erase the rows of people that contain {"id": 7}?')
    page.wait_for("#purge output", "Erased 1 failed row, 1 waiting row and 0 other copies. The stores will hold none")
    many.assert_balanced("people", failed=1, forgotten=1, cancelled=1)


def test_of_500_queues_those_in_trouble_come_first_on_a_short_page(many, module_db, page):
    module_db.sql("revoke insert on denied from app")
    many.post({"id": 1}, LONG_NAME).expect(202)
    many.pause("idle400")
    visit(page, many)
    page.wait_for("#queues tbody:nth-of-type(1)", "Permission denied for table denied")
    page.wait_for("#queues", "idle400")
    assert page.text("#pulse") == "1 blocked" and "1–10 of 500" in page.text("#queues")
    assert page.evaluate("document.body.scrollHeight") < 3500
    inspect(page, "overview-500")

    page.emulate(*SCREENS["desktop"])
    page.choose("#queues select", "250 a page")
    page.evaluate("scrollTo(0, 5000)")
    top = "document.querySelector(arguments[0]).getBoundingClientRect().top"
    assert page.evaluate(top, "#masthead") == 0 and 0 < page.evaluate(top, "#queues th") < 100

    page.type("#queues input", "idle4 PAUSED")
    eventually(lambda: page.text("#queues strong") == "idle400")
    page.reload()
    eventually(lambda: page.text("#queues strong") == "idle400")
    page.click("#queues a")
    page.wait_for("#heading", "idle400 paused")
    assert page.evaluate("location.href").endswith("#/queues/idle400")
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded and all(url.startswith(many.url + "/") for url in loaded)


def test_a_page_with_everything_fits_every_screen(many, page):
    many.post({"id": 1, "note": "bad" * 200}, callback="tell", wait=30).expect(422)
    many.post({"id": 2}, delay=3600).expect(202)
    visit(page, many, "queues/t")
    page.click(".cause button", "Show rows")
    page.wait_for(".failed-row", "badbad")
    page.wait_for("#calls", "<b>no</b>")
    page.wait_for("#schedules", "0 3 1 1 * · Asia/Shanghai")
    page.click("#sources summary", "Mapped columns")
    page.click("#sources summary", "Try")
    page.type("#sources [name=body]", '{"orders": [{"order": {"number": 1}}, {"amount": "much"}]}')
    page.click("#sources button", "Try")
    page.wait_for("#sources output", "2 rows")
    inspect(page, "queue")
    page.click("nav a", "Workers")
    page.wait_for("#categories", "Default")
    inspect(page, "workers")
    page.click("#heading button", "Restart")
    inspect(page, "confirm", thorough=False)
    confirm(page, "Restart the workers")
    page.wait_for("#notices", "Each worker is replaced")
    visit(page, many, "queues/nope")
    page.wait_for("#page", "There is no such queue")


def test_the_first_rate_and_the_chart_are_what_weir_measured_before_the_page_was_opened(many, page):
    def rate():
        many.post([{"id": 1}] * 100, "idle7").expect(202)
        return many.queue("idle7")["rates"]["accepted"]

    many.pause("idle7")
    measured = eventually(rate, interval=0.5)
    visit(page, many, "queues/idle7")
    shown = eventually(lambda: page.text("#accepted-figure strong")).split()[0]
    assert min(abs(float(shown) - each) for each in (measured, many.queue("idle7")["rates"]["accepted"])) <= 0.5
    heights = eventually(lambda: sum(stretches(page, "#flow .accepted"), []))
    assert min(heights) < 100


def test_it_works_in_firefox(many, tmp_path):
    with contextlib.closing(Firefox(tmp_path)) as page:
        visit(page, many)
        page.type("#queues input", "firefox")
        page.click("#queues a", "firefox")
        page.type("#post textarea", '[{"id": 1}, {"id": 2, "note": "bad"}]')
        page.click("#post button")
        page.wait_for("#post output", "1 of 2 rows written")
        page.click(".cause button", "Show rows")
        page.click(".failed-row button", "Fix")
        page.type("dialog textarea", '{"id": 2}')
        page.click("dialog .primary")
        page.wait_for("#notices", "The row is fixed")
        page.wait_for("#failed", "No failed rows")
        eventually(lambda: focus(page) == "failed" and stretches(page, "#backlog .pending"))
        many.assert_balanced("firefox", written=2)
        many.post({"id": 3}, "firefox", delay=3600).expect(202)
        page.click("#example button", "Copy")
        page.wait_for("#notices", "Copied")
        for section, selector, text in [
            ("Jobs", "#jobs tbody", "firefox"),
            ("Callbacks", "#calls h2", "Callbacks"),
            ("Workers", "#processes", "serves this page"),
        ]:
            page.click("nav a", section)
            page.wait_for(selector, text)
        page.evaluate("history.go(-4)")
        eventually(lambda: page.count("#queues") and page.value("#queues input") == "firefox")
