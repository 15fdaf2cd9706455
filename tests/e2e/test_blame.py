"""A bad row hurts only itself, and a good row is never blamed: the cases that an error's code does not settle."""

import shutil

import pytest

from harness import eventually
from harness.postgres import SYSTEM_USER

MANY = 600  # enough bad rows for the loop inside the server to take over


def numbered(count, **columns):
    return [{"n": n, **columns} for n in range(count)]


def causes(weir):
    return {
        (item["sqlstate"], item["column"]): item["rows"] for item in weir.get("/v1/queues/t/failed/summary")["items"]
    }


@pytest.fixture
def extension_table(db):
    db.admin.sql("create extension hstore; create extension ltree; create extension postgis")
    db.sql("create table t (n int, tags hstore, path ltree, words tsquery, place geometry(point), paths ltree[])")


BAD_VALUES = {"tags": "no pairs", "path": "shop..tools", "words": "a & & b", "place": "POINT(1", "paths": ["a..b"]}


@pytest.mark.usefixtures("extension_table")
def test_a_value_that_its_type_refuses_fails_at_once_with_its_column(db, serve):
    weir = serve()
    for column, value in [*BAD_VALUES.items(), ("place", "LINESTRING(0 0, 1 1)")]:
        (error,) = weir.post({"path": "fine", column: value}, wait=30).expect(422)["errors"]
        assert error["column"] == column
    errors = weir.post([{"n": 1}, {"tags": "no pairs"}], atomic=True, wait=30).expect(422)["errors"]
    assert "atomic" in errors[0]["detail"] and "atomic" not in errors[1]["detail"]
    weir.delete("/v1/queues/t/failed", all=True)

    rows = [row for _ in range(50) for column, value in BAD_VALUES.items() for row in ({column: value}, {"n": 1})]
    weir.post(rows, wait=30).expect(200)
    assert {column: rows for (_, column), rows in causes(weir).items()} == dict.fromkeys(BAD_VALUES, 50)
    assert db.count() == 250


PARTITIONED = """create table t (n int check (n <> 13), day date) partition by range (day);
    create table january partition of t for values from ('2027-01-01') to ('2027-02-01')"""


def test_rows_wait_for_their_partition_and_hold_up_no_others(db, serve):
    db.sql(PARTITIONED)
    weir = serve("[queue t]\nmax_attempts = 1")
    early = weir.post(numbered(MANY, day="2027-02-01") + [{"n": 13, "day": "2027-01-01"}]).expect(202)["id"]
    weir.post({"n": -1, "day": "2027-01-31"}, wait=30).expect(201)
    weir.assert_balanced(delayed=MANY, written=1, failed=1)
    assert "no partition" in " ".join(weir.queue()["warnings"])
    weir.wait_for_log("rows wait for a partition")

    db.sql("update weir.jobs set run_at = now() + interval '1 day'")  # so that only the new partition can wake them
    db.sql("create table february partition of t for values from ('2027-02-01') to ('2027-03-01')")
    assert weir.job(early, wait=30)["state"] == "partial"
    weir.assert_balanced(written=MANY, failed=2)
    assert not weir.queue()["warnings"]


def test_rows_without_a_partition_fail_after_partition_wait(db, serve):
    db.sql(PARTITIONED)
    (error,) = serve("[queue t]\npartition_wait = 300ms").post({"day": "2030-01-01"}, wait=30).expect(422)["errors"]
    assert "no partition" in error["detail"]


def test_a_full_lock_table_fails_no_row(own_postgres, serve):
    own_postgres.restart(max_locks_per_transaction=10, max_connections=20)
    db = own_postgres.database(
        """create table t (n int);
        create function f() returns trigger language plpgsql as
        $$ begin perform pg_advisory_xact_lock(1, new.n); return new; end $$;
        create trigger f before insert on t for each row execute function f()"""
    )
    weir = serve("[queue t]\nmax_attempts = 1", db=db)
    weir.post(numbered(10000), wait=30).expect(201)
    assert "out of shared memory" in own_postgres.log and db.count() == 10000


def test_the_multixact_stop_fails_no_row(own_postgres, serve):
    db = own_postgres.database("create table parent (n int primary key); create table t (n int references parent)")
    db.sql("insert into parent values (1)")
    own_postgres.stop()
    last = 2**31 - 65536 * 16  # past the point at which the server makes no more
    own_postgres.tool("pg_resetwal", "-m", f"{last},1", own_postgres.data)
    segment = own_postgres.data / f"pg_multixact/offsets/{last // 65536:04X}"
    segment.write_bytes(bytes(262144))
    if SYSTEM_USER:
        shutil.chown(segment, SYSTEM_USER)
    own_postgres.start(autovacuum_work_mem="1MB", autovacuum_vacuum_cost_delay=100, autovacuum_vacuum_cost_limit=1)
    weir = serve("[queue t]\nmax_attempts = 1", db=db)
    with db.connect() as reader:
        reader.execute("select from parent for key share")
        job = weir.post([{"n": 1}] * 100 + [{"n": None}]).expect(202)["id"]
        eventually(lambda: "MultiXactIds" in (weir.queue()["reason"] or ""))
    assert weir.job(job, wait=30)["state"] == "done"


DEFERRABLE = """create table parent (n int primary key); create table orphans (n int);
    create table checked_now (n int references parent deferrable initially immediate);
    create table checked_later (n int references parent deferrable initially deferred);
    create function insert_both(n int) returns void language plpgsql as $$ begin
        begin
            insert into checked_now values (n);
        exception when foreign_key_violation then
            insert into orphans values (n);
        end;
        insert into checked_later values (n);
        insert into parent select n where n % 5 <> 0;
    end $$;
    create function f(r jsonb) returns void language sql as $$ select insert_both((r ->> 'n')::int) $$;
    create function done(r jsonb, i jsonb) returns boolean language sql as
    $$ select insert_both((r -> 0 ->> 'n')::int); select true $$"""


def test_constraints_stay_as_they_were_declared(db, serve):
    db.sql(f"{DEFERRABLE}; create table u (n int)")
    weir = serve("[queue t]\nfunction = f\nmax_attempts = 1\n[queue u]\n[callback done]\nfunction = done")
    weir.post(numbered(100), wait=30).expect(200)
    assert causes(weir) == {("23503", None): 20}
    assert (db.count("orphans"), db.count("checked_later")) == (80, 80)

    weir.pause("u")
    for n in 101, 102, 103:
        weir.post({"n": n}, "u", callback="done").expect(202)
    weir.resume("u")
    eventually(lambda: db.count("orphans") == 83)


def test_a_row_that_a_foreign_table_refuses_at_commit_fails_alone(db, serve):
    db.sql("create table remote (n int unique deferrable initially deferred); insert into remote values (7), (31)")
    db.admin.sql(
        f"""create extension postgres_fdw;
        create server s foreign data wrapper postgres_fdw
            options (host '127.0.0.1', port '{db.port}', dbname '{db.name}');
        create user mapping for app server s options (user 'app', password_required 'false');
        create foreign table t (n int) server s options (table_name 'remote'); grant insert on t to app"""
    )
    weir = serve()
    errors = weir.post(numbered(50), wait=30).expect(200)["errors"]
    assert [(error["row"], error["sqlstate"]) for error in errors] == [(8, "23505"), (32, "23505")]
    assert db.column('select "constraint" from weir.failed_rows') == ["remote_n_key"] * 2
    assert db.column("select n from remote order by n") == list(range(50))
    assert "foreign table" in weir.run("check", "--listen", "127.0.0.1:0").stdout


def test_a_row_that_jsonb_cannot_hold_reaches_a_callback_as_text(db, serve):
    db.sql("create table t (n int, body json); create table calls (rows jsonb)")
    db.sql(
        "create function f(r jsonb, i jsonb) returns boolean language sql as 'insert into calls select r; select true'"
    )
    weir = serve("[queue t]\n[callback f]\nfunction = f")
    huge = '{"body": {"deep": [1e200000]}}'
    weir.post(f'[{{"n": 1}}, {huge}]', callback="f", wait=30).expect(201)
    assert eventually(lambda: db.column("select rows from calls")) == [[{"n": 1}, huge]]


MIXED = """create table parent (n int primary key); insert into parent values (1);
    create table t (n int primary key, parent int references parent deferrable initially deferred,
                    size int check (size > 0), owner text, note text not null default '');
    alter table t enable row level security, force row level security;
    create policy own on t using (true) with check (owner is null);
    create function f() returns trigger language plpgsql as
    $$ begin if new.note = 'raise' then raise 'no %', new.n using errcode = '22000'; end if; return new; end $$"""
KINDS = [
    {"parent": 2},
    {},
    {"n": 0},
    {"size": -1},
    {},
    {"owner": "other"},
    {"note": "raise"},
    {"note": 'it\'s \\ "$1"'},
]


@pytest.mark.parametrize("setting", ["", "mode = skip_duplicates", "mode = upsert\nincrement = size"])
@pytest.mark.parametrize("kinds", [KINDS[1:], KINDS])
def test_many_bad_rows_end_as_they_would_one_at_a_time(postgres, migrated, db, serve, proxy, setting, kinds):
    rows = [{"n": n, **kinds[n % len(kinds)]} for n in range(100)]
    results, link = [], proxy(db.port)
    for database, batch_rows in (db.through(link), 10000), (twin := postgres.clone(migrated), 1):
        database.sql(f"{MIXED}; create trigger f before insert on t for each row execute function f()")
        weir = serve(f"[queue t]\nmax_attempts = 1\nordered = true\nbatch_rows = {batch_rows}\n{setting}", db=database)
        weir.post(rows, wait=60).expect(200)
        failed = [(row["row"], row["sqlstate"], row["detail"]) for row in weir.failed(limit=1000)]
        results.append((database.rows("select * from t order by n"), sorted(failed), weir.assert_balanced(pending=0)))
        weir.stop()
    postgres.drop(twin)
    assert results[0] == results[1]
    assert link.count(b"weir.loop_statements"), "the loop inside the server was not tried"


FUNCTION = """create function f(r jsonb) returns void language plpgsql as $$ begin
        insert into t values ((r ->> 'n')::int);
        case (r ->> 'n')::int % 5 when 1 then perform weir.fail('no'); when 2 then perform weir.discard();
            when 3 then perform weir.release('1 hour'); when 4 then assert weir.attempt() = 2; else null; end case;
    end $$"""


@pytest.mark.parametrize(
    "ddl, setting, counts",
    [
        ("insert into t select generate_series(0, 4999)", "", {"failed": 5000}),
        ("alter table t add foreign key (n) references parent initially deferred", "", {"delayed": 5000}),
        ("alter table t add check (n % 3 = 0)", "mode = upsert", {"failed": 3333}),
        (FUNCTION, "function = f", {"written": 1000, "failed": 1000, "cancelled": 1000, "delayed": 2000}),
    ],
    ids=["duplicates", "deferred keys", "upsert", "function"],
)
def test_round_trips_do_not_grow_with_the_bad_rows(db, serve, proxy, ddl, setting, counts):
    db.sql(f"create table parent (n int primary key); create table t (n int primary key); {ddl}")
    link = proxy(db.port)
    weir = serve(f"idle_max = 1h\n[queue t]\nbackoff = 1h\n{setting}", db=db.through(link))
    weir.post(numbered(5000)).expect(202)
    weir.drain()
    assert link.count(b"rollback to attempt") < 200
    weir.assert_balanced(**counts)


def test_a_function_that_turns_slow_loses_no_whole_statement_timeout(db, serve):
    db.sql("create table t (n int); create sequence calls")
    db.sql(
        """create function f(r jsonb) returns void language sql as
        $$ select nextval('calls'), pg_sleep((r ->> 'sleep')::float); insert into t select 1 $$"""
    )
    weir = serve("[queue t]\nfunction = f\nlock_timeout = 1ms\nstatement_timeout = 1h")
    weir.post(numbered(5000, sleep=0), wait=30).expect(201)
    weir.post(numbered(5000, sleep=0.05)).expect(202)
    eventually(lambda: db.count() > 5000, "slow rows are committed")
    assert db.value("select last_value from calls") < 5200
    weir.pause(timeout=0)
    assert not weir.failed()
