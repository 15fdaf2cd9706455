"""Keys with nulls or a partial index, versions that cannot order rows, and the marks of a delete."""

import random

import pytest

from harness import eventually

CSV = {"content_type": "text/csv"}
TRIGGER = """create function f() returns trigger language plpgsql as $$ begin {}; return new; end $$;
    create trigger f before {} on {} for each row execute function f();"""


def refusal(weir, rows, queue="t", **options):
    error = weir.post(rows, queue, **options).expect(422)["errors"][0]
    return error["column"], error["detail"]


@pytest.mark.quick
def test_an_upsert_is_refused_with_a_null_in_its_key(db, serve):
    db.sql("create table t (page text, campaign text, hits int, unique (page, campaign))")
    db.sql("create table numbered (id serial unique, n int); create view v as table numbered")
    weir = serve(
        "[defaults]\nmode = upsert\nconflict = id\n[queue t]\nconflict = page, campaign\n[queue numbered]\n[queue v]"
    )
    for rows, options in [({"page": "/", "campaign": None}, {}), ({"page": "/"}, {}), ("page,campaign\n/,\n", CSV)]:
        column, detail = refusal(weir, rows, **options)
        assert column == "campaign" and "NULLS NOT DISTINCT" in detail
    for queue in ("numbered", "v"):
        assert refusal(weir, {"id": None}, queue)[0] == "id"
        weir.post({"n": 1}, queue, wait=30).expect(201)


# The index, and the condition under which a row is in it.
INDEXES = {
    "nulls": ("(a, b) nulls not distinct", "true"),
    "partial": ("(a, b) where n < 80", "n < 80"),
    "both": ("(a, b) nulls not distinct where n < 80", "n < 80"),
}


@pytest.mark.parametrize("extra", ["", ", note text check (note <> '')"], ids=["on_conflict", "update_first"])
@pytest.mark.parametrize("index", INDEXES)
def test_every_mode_goes_by_its_index_as_single_statements_would(db, serve, index, extra):
    if "nulls" in INDEXES[index][0] and db.version < 15:
        pytest.skip("NULLS NOT DISTINCT came with PostgreSQL 15")
    definition, within = INDEXES[index]
    for table in ("t", "twin"):
        db.sql(f"create table {table} (a int, b text, n int{extra}); create unique index on {table} {definition}")
    match = f"a is not distinct from %(a)s::int and b is not distinct from %(b)s::text and {within}"
    insert = f"insert into twin values (%(a)s, %(b)s, %(n)s) on conflict (a, b) where {within} do"
    statements = {
        "upsert": f"{insert} update set n = excluded.n",
        "update": f"update twin set n = %(n)s where {match}",
        "delete": f"delete from twin where {match}",
        "skip_duplicates": f"{insert} nothing",
    }
    weir = serve(
        "[defaults]\ndelete_when = gone\nconflict = a, b\n"
        + "".join(f"[queue {mode}]\ntable = t\nmode = {mode}\n" for mode in statements)
    )
    chance, nulls = random.Random(index), [None] * ("nulls" in definition)
    for mode, statement in statements.items():
        rows = [
            {"a": chance.choice([*range(6), *nulls]), "b": chance.choice([*"xy", *nulls]), "n": chance.randrange(100)}
            | ({"gone": chance.random() < 0.2} if mode == "upsert" else {})
            for _ in range(12 if mode == "delete" else 100)
        ]
        rows += [{**rows[-1], "n": 90}] * 2
        with db.connect() as twin:
            written = sum(
                twin.execute(statements["delete"] if row.get("gone") else statement, row).rowcount for row in rows
            )
        weir.post(rows, mode, wait=30).expect(201)
        assert db.rows("table t order by 1, 2, 3") == db.rows("table twin order by 1, 2, 3"), mode
        weir.assert_balanced(mode, written=written)


def test_a_null_key_keeps_its_version_and_its_place(db, serve):
    if db.version < 15:
        pytest.skip("NULLS NOT DISTINCT came with PostgreSQL 15")
    db.sql("create table parents (n int primary key); insert into parents values (1)")
    db.sql("create table t (a int, b int, v int, n int references parents, unique nulls not distinct (a, b))")
    weir = serve(
        "[queue t]\nmode = upsert\nconflict = a, b\nversion_column = v\ndelete_when = gone\n"
        "backoff = 200ms\nmax_attempts = 99"
    )
    weir.post([{"a": 1, "b": None, "v": 5, "gone": True}, {"a": 1, "v": 4}], wait=30).expect(201)
    weir.post([{"a": 2, "b": None, "v": 1, "n": 2}, {"a": 2, "v": 1, "n": 1}, {"a": 3, "v": 1, "n": 1}]).expect(202)
    weir.assert_balanced(written=1, skipped=2)
    assert db.column("select a from t") == [3]
    db.sql("insert into parents values (2)")
    weir.assert_balanced(written=3)
    assert db.rows("select a, n from t order by a") == [(2, 1), (3, 1)]


def test_a_partial_index_is_read_once_its_table_is_unlocked_and_two_are_ambiguous(db, serve):
    db.sql(
        "create table t (code text, n int, deleted_at date); create unique index on t (code) where deleted_at is null"
    )
    with db.connect() as holder:
        holder.execute("lock t")
        weir = serve("[queue t]\nmode = upsert\nconflict = code")
        weir.post({"nope": 1}).expect(422)
        job = weir.post([{"code": "a", "n": 1}, {"code": "a", "n": 2}]).expect(202)["id"]
    assert weir.job(job, wait=30)["state"] == "done"
    assert db.column("select n from t") == [2]
    db.sql("create unique index on t (code) where n > 5")
    assert "several partial unique indexes" in weir.run("check").stdout


def test_a_number_is_no_version_for_a_text_column(db, serve):
    db.sql("create table t (id int primary key, rev varchar(30))")
    weir = serve("[queue t]\nmode = upsert\nversion_column = rev\ndelete_when = gone")
    for rows, options in [({"id": 1, "rev": 9}, {}), ({"id": 1, "rev": 9, "gone": 1}, {}), ("id,rev\n1,10\n", CSV)]:
        column, detail = refusal(weir, rows, **options)
        assert column == "rev" and "10 sorts below 9" in detail
    assert "10 sorts below 9" in refusal(weir, [{"id": 1, "rev": "10"}, {"id": 1, "rev": "9"}])[1]
    weir.post([{"id": 1, "rev": "0008"}, {"id": 3, "rev": "1784111400"}], wait=30).expect(201)
    weir.post("id,rev\n1,0010\n1,0009\n2,2026-07-15\n", wait=30, **CSV).expect(201)
    assert db.column("select rev from t order by id") == ["0010", "2026-07-15", "1784111400"]


def test_a_time_marks_a_delete_unless_it_stands_for_never(db, serve):
    db.sql("create table t (id int primary key, deleted_at timestamptz); insert into t select generate_series(0, 19)")
    weir = serve(
        "[queue t]\nmode = upsert\ndelete_when = deleted_at\n[queue u]\ntable = t\nmode = upsert\ndelete_when = at"
    )
    marks = ["2026-07-15T10:30:00Z", "2026-07-15 10:30:00.5", "2026-07-15", 1784111400, "1784111400000", True, "yes"]
    weir.post([{"id": n, "deleted_at": mark} for n, mark in enumerate([*marks, None])], wait=30).expect(201)
    weir.post("id,at\n8,2026-07-15 10:30\n9,\n10,false\n11,0\n", "u", wait=30, **CSV).expect(201)
    assert db.column("select id from t where id < 12 order by id") == [7, 9, 10, 11]
    for mark in (
        "0001-01-01T00:00:00Z",
        "0000-00-00 00:00:00",
        "1970-01-01",
        "9999-12-31",
        "infinity",
        "maybe",
        2,
        -1,
        {},
    ):
        assert refusal(weir, {"id": 12, "at": mark}, "u")[0] == "at", mark


STORED = "id int primary key, n int, at timestamptz(0)"
# The tables, the one with the trigger, and the queue's settings.
STAMPED = {
    "upsert": (f"create table t ({STORED})", "t", "mode = upsert"),
    "update_first": (f"create table t ({STORED}, note text)", "t", "mode = upsert\nreturning = n"),
    "update": (f"create table t ({STORED})", "t", "mode = update"),
    "settings": (f"create table t ({STORED})", "t", "mode = upsert\nset.app.n = n"),
    "view": (f"create table s ({STORED}); create view t as table s", "s", "mode = upsert\nconflict = id"),
    "partition": (
        f"create table t ({STORED}) partition by list (id); create table p partition of t default",
        "p",
        "mode = upsert",
    ),
}


@pytest.mark.parametrize("kind", STAMPED)
def test_the_status_says_when_a_trigger_stamps_the_version(db, serve, kind):
    tables, table, settings = STAMPED[kind]
    stamp = "if new.n = 3 then new.at := now(); end if"
    db.sql(f"{tables}; insert into t values (1), (2); {TRIGGER.format(stamp, 'update', table)}")
    weir = serve(f"[queue t]\nversion_column = at\n{settings}")

    def post(*numbers):
        rows = [{"id": key, "n": n, "at": f"2020-01-0{n}T00:00:00.4Z"} for n in numbers for key in (1, 2)]
        weir.post(rows, wait=30).expect(201)

    post(2, 1)
    weir.assert_balanced(written=2, skipped=2)
    assert weir.queue()["warnings"] == []
    post(3, 4)
    weir.assert_balanced(written=4, skipped=4)
    (warning,) = weir.queue()["warnings"]
    assert 'a trigger has overwritten the version_column, "at"' in warning
    db.sql(f"drop trigger f on {table}")
    eventually(lambda: weir.queue()["warnings"] == [])
