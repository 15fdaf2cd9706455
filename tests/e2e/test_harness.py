"""No test sees what an earlier one did to their database."""

import contextlib

import pytest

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
