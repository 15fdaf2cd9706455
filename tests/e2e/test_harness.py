"""What other tests rely on: they see nothing of an earlier test, and a fault in a page fails them."""

import contextlib

import pytest

from harness import eventually
from harness.reuse import ReusedDatabase

STATE = """select (select count(*) from pg_class), (select count(*) from pg_proc), (select count(*) from weir.pauses),
                  (select restarts from weir.installation), nextval('weir.epochs'), current_setting('work_mem'),
                  (select count(*) from pg_attribute where attname = 'restarts')"""


@pytest.mark.parametrize(
    "change, is_kept",
    [
        ("create type e as enum ('a'); create table t (e e); create function f(t) returns int return 1", True),
        ("insert into weir.pauses values ('t'); update weir.installation set restarts = 7", True),
        ("create table weir.t ()", False),
        ("drop function weir.identify cascade", False),
        ("alter table weir.installation rename restarts to other", False),
        ("alter database {name} set work_mem = '1GB'", False),
    ],
)
def test_the_reused_database_is_reset_or_replaced(postgres, migrated, change, is_kept):
    with contextlib.closing(ReusedDatabase(postgres, migrated)) as reused:
        with reused.borrow() as first:
            before = first.rows(STATE)
            first.sql(change.format(name=first.name))
        with reused.borrow() as second:
            assert second.admin.rows(STATE) == before and (second.name == first.name) == is_kept


@pytest.mark.parametrize(
    "markup, fault",
    [
        ("<script>throw new Error('thrown')</script>", "thrown"),
        ("<script>Promise.reject(new Error('rejected'))</script>", "rejected"),
        ("<script>console.error('logged')</script>", "logged"),
        ("<meta http-equiv=Content-Security-Policy content='script-src x'><script>1</script>", "Security Policy"),
    ],
)
def test_a_fault_in_a_page_is_noticed(page, markup, fault):
    page.open(f"data:text/html,{markup}")
    (found,) = eventually(page.faults)
    assert fault in found


def test_a_click_waits_until_nothing_covers_its_button(page):
    page.open("data:text/html,<button onclick='this.innerText = 1'>0</button><p style='position: fixed; inset: -9em'>")
    page.evaluate("setTimeout(() => document.querySelector('p').remove(), 300)")
    page.click("button")
    assert page.text("button") == "1"


def test_a_click_follows_a_button_that_moves_and_reaches_nothing_else(page):
    buttons = "<button id=a onclick='this.innerText++'>0</button><button onmouseup='this.innerText++'>0</button>"
    page.open(f"data:text/html,{buttons}")
    page.evaluate("addEventListener('pointerdown', () => a.style.float = 'right', {once: true})")
    page.click("#a")
    assert page.text("button") == "1 0"
