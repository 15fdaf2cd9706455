"""No surprises in the dashboard: Back and a reload lose nothing, and a confirmation names what it acts on."""

import contextlib

import pytest

from harness import eventually
from harness.browser import ENTER
from harness.dashboard import COLUMNS, cause, confirm, fail_rows, inspect, visit
from harness.gateway import Gateway

QUEUES = "places shrinking people steady drafts erased named typed".split()


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql(";".join(f"create table {name} {COLUMNS}" for name in QUEUES))
    return module_serve("".join(f"[queue {name}]\n" for name in QUEUES) + "[source shop]\nqueue = drafts")


@pytest.fixture
def gateway(weir):
    with contextlib.closing(Gateway(weir.port)) as proxy:
        yield proxy


def leave_and_return(page):
    page.evaluate("document.querySelector('#sections a:last-child').click()")
    page.wait_for("#categories", "Default")
    page.go(-1)


def top_of(page, selector):
    return round(page.evaluate("document.querySelector(arguments[0]).getBoundingClientRect().top", selector))


def test_back_and_a_reload_show_the_same_search_cause_page_and_place(weir, page):
    fail_rows(weir, "places", range(35), note="bad")
    fail_rows(weir, "places", range(35, 40), note="bad too")
    visit(page, weir, "queues/places")
    page.type("#failed input", '{"note": "bad"} ' + ENTER)
    page.wait_for(".tally", "35")
    page.click(".cause button", "Show rows")
    page.click(".rows button", "Next")
    page.wait_for(".rows .pager", "11–20 of 35")
    assert 0 < top_of(page, ".failed-row") < 250  # the new page is read from its start
    place = page.evaluate("scrollY")

    for go in (leave_and_return, lambda page: page.reload()):
        go(page)
        page.wait_for(".rows .pager", "11–20 of 35")
        assert page.value("#failed input") == '{"note": "bad"}' and page.evaluate("scrollY") == place > 0


def test_a_page_is_numbered_by_the_rows_that_are_left(weir, page):
    fail_rows(weir, "shrinking", range(10), note="bad first")
    fail_rows(weir, "shrinking", range(10, 35), note="bad")
    visit(page, weir, "queues/shrinking?cause=23514:polite&rows-page=3")
    page.wait_for(".rows .pager", "21–30 of 35")
    weir.delete("/v1/queues/shrinking/failed", contains='{"note": "bad first"}').expect(200)
    page.wait_for(".rows .pager", "21–25 of 25")
    assert page.text(".failed-row pre").startswith('{"id": 30,')


def test_a_confirmation_names_the_search_and_the_cause(weir, page):
    fail_rows(weir, "people", [7, 8], note="bad")
    visit(page, weir, "queues/people")
    page.type("#failed input", '{"id": 7}' + ENTER)
    page.wait_for(".tally", "1")
    page.type("#failed input", '{"id": 8}')
    page.click(".cause button", "Forget all")
    page.wait_for("dialog", "Forget 1 failed row of people? Cause: Check constraint · polite")
    assert 'Only those that contain {"id": 7}' in page.text("dialog")
    inspect(page, "forget", thorough=False)
    page.click("dialog button", "Cancel")
    page.click(".cause button", "Show rows")
    page.click(".failed-row button", "Forget")
    confirm(page, '{"id": 7, "note": "bad"}')
    weir.assert_balanced("people", failed=1, forgotten=1)


def test_a_list_keeps_its_order_under_the_pointer(weir, page):
    fail_rows(weir, "steady", range(2), note="bad")
    fail_rows(weir, "steady", [2], amount=-1)
    visit(page, weir, "queues/steady")
    page.point_at(cause("23514:polite"))
    fail_rows(weir, "steady", range(3, 7), amount=-1)
    page.wait_for(".tally", "2 5")
    page.point_at("#failed h2")
    page.wait_for(".tally", "5 2")


def test_a_request_in_doubt_is_not_written_twice_after_back_or_a_reload(weir, gateway, page):
    visit(page, gateway, "queues/drafts")
    gateway.loses_replies = True
    page.choose("#post select", "CSV")
    page.type("#post textarea", "id\n1")
    page.click("#post button")
    page.wait_for("#post output", "may have been accepted")
    gateway.loses_replies = False
    leave_and_return(page)
    page.wait_for("#post output", "may have been accepted")
    page.reload()
    page.click("#post button")
    page.wait_for("#post output", "1 row written")
    leave_and_return(page)
    page.wait_for("#post output", "1 row written")
    weir.assert_balanced("drafts", written=1, failed=0, pending=0)


def test_a_pasted_body_outlives_a_failed_poll_and_back(gateway, page):
    visit(page, gateway, "queues/drafts")
    page.click("#sources summary", "Try")
    page.type("#sources [name=body]", '{"id": 9}')
    gateway.failing_path = "/v1/sources"
    page.wait_for("#sources", "This may be out of date")
    assert page.evaluate("document.activeElement.value") == '{"id": 9}'
    gateway.failing_path = None
    leave_and_return(page)
    page.click("#sources button", "Try")
    page.wait_for("#sources output", '{"id":9}')


@pytest.mark.parametrize("action", ["Fix", "Repair"])
def test_text_typed_in_a_dialog_outlives_back_until_it_is_cancelled(weir, page, action):
    fail_rows(weir, "typed", [1], note="bad")
    visit(page, weir, "workers")
    visit(page, weir, "queues/typed?cause=23514:polite")
    page.click("#failed button", action)
    first = page.value("dialog textarea")
    page.type("dialog textarea", '{"half": ')
    page.go(-1)
    page.wait_for("#categories", "Default")
    page.go(1)
    for text in ('{"half": ', first):
        page.click("#failed button", action)
        assert page.value("dialog textarea") == text
        page.click("dialog button", "Cancel")


def test_an_erasure_of_nothing_warns_and_its_outcome_stays(weir, page):
    visit(page, weir, "queues/erased")
    page.type("#purge input", '{"id": 7}' + ENTER)
    confirm(page, '{"id": 7}')
    page.wait_for("#purge .warn", "Nothing matched")
    page.reload()
    page.wait_for("#purge output", 'Check the keys and the values. {"id": 7}')


def test_a_search_ignores_outer_blanks_and_no_field_hides_a_member_of_its_form(weir, page):
    hiding = (
        "[...document.querySelectorAll('form [name]')].map(e => e.name).filter(n => n in HTMLFormElement.prototype)"
    )
    for name in ("mine", "other"):
        weir.post({"id": len(name)}, "named", name=name, wait=30).expect(201)
    visit(page, weir, "jobs")
    page.type("#jobs [name=job-name]", "mine " + ENTER)
    eventually(lambda: page.text("#jobs strong") == "mine")
    assert page.evaluate(hiding) == []
    visit(page, weir, "queues/drafts")
    page.wait_for("#sources", "shop")
    assert page.evaluate(hiding) == []
