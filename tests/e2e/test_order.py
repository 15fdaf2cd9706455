"""An ordered queue has one order: among lanes, weir.enqueue and rows that wait."""

import json
import random

import pytest

from harness import eventually

LOG = """create table log (at serial, k text, v int);
    create function f() returns trigger language plpgsql as
        $$ begin insert into log (k, v) values (new.k, new.v); return null; end $$;
    create trigger f after insert or update on t for each row execute function f();"""
CHILDREN = (
    "create table parent (id int primary key); insert into parent values (0);"
    "create table t (k {key} primary key, v int, parent int references parent);" + LOG
)
PATIENT = "[queue t]\nmode = upsert\nmax_attempts = 1000\nbackoff = 200ms\n"


def history(db):
    """For each key, its values in the order in which they were written."""
    return dict(db.rows("select k, array_agg(v order by at) from log group by k"))


def enqueue(db, rows):
    return db.value("select weir.enqueue('t', %s)", [json.dumps(rows)])


def known_to_sql(db):
    eventually(lambda: db.value("select count(*) from weir.queues"))


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("store", ["journal", "redis", "postgres"])
def test_enqueued_and_posted_rows_are_written_as_they_came(db, serve, redis, store, paused):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(f"[queue t]\nmode = upsert\nbatch_rows = 7\nstore = {store}\n[redis a]\nurl = {redis().url}")
    known_to_sql(db)
    if paused:
        weir.pause()
    rng = random.Random(1)
    for n in range(0, 120, 3):
        rows = [{"k": 1, "v": v} for v in range(n, n + 3)]
        enqueue(db, rows) if rng.random() < 0.5 else weir.post(rows).expect(202)
    weir.resume()
    weir.assert_balanced(written=120)
    assert history(db) == {"1": list(range(120))}


def test_the_order_does_not_depend_on_the_clocks_agreeing(db, serve, shifted_clock):
    db.sql(CHILDREN.format(key="int"))
    weir = serve("[queue t]\nmode = upsert", env=shifted_clock(-3600))
    known_to_sql(db)
    weir.pause()
    for v in range(10):
        enqueue(db, {"k": 1, "v": v}) if v % 2 else weir.post({"k": 1, "v": v}).expect(202)
        db.sql("select pg_sleep(0.1)")
    weir.resume()
    weir.assert_balanced(written=10)
    assert history(db) == {"1": list(range(10))}


@pytest.mark.quick
@pytest.mark.parametrize("rows_per_post", [1, 300])
def test_a_row_that_waits_holds_back_the_later_rows_of_its_key_and_no_others(db, serve, rows_per_post):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    rng = random.Random(rows_per_post)
    rows = [{"k": rng.randrange(40), "v": v, "parent": int(rng.random() < 0.1)} for v in range(300)]
    for at in range(0, 300, rows_per_post):
        weir.post(rows[at : at + rows_per_post]).expect(202)
    free, everything, held = {}, {}, set()
    for row in rows:
        held |= {row["k"]} if row["parent"] else set()
        everything.setdefault(str(row["k"]), []).append(row["v"])
        if row["k"] not in held:
            free.setdefault(str(row["k"]), []).append(row["v"])
    weir.assert_balanced(written=sum(map(len, free.values())), pending=0)
    assert history(db) == free
    db.sql("insert into parent values (1)")
    weir.assert_balanced(written=300)
    assert history(db) == everything
    assert db.value("select count(*) from weir.holds") == 0


@pytest.mark.parametrize(
    "key, spellings",
    [
        ("numeric(6, 1)", ["1.50", "1.5", "1.54"]),
        ("timestamptz", ["2026-01-01T00:00:00Z", "2026-01-01 08:00+08", "1 Jan 2026 00:00"]),
        ("text collate any_case", ["ann", "ANN", "Ann"]),
        ("inet", ["::1", "0:0::1", "::1/128"]),
        ("char(4)", ["a", "a ", "a   "]),
        ("jsonb", [{"a": 1.0}, {"a": 1}, {"a": 1.0}]),
        ("float8", ["0", "-0", "0e3"]),
        ("numeric[]", ["{1.0}", "{1}", "{1.00}"]),
    ],
)
def test_keys_are_the_same_however_they_are_spelled(db, serve, key, spellings):
    if "any_case" in key and not db.create_any_case():
        pytest.skip("this PostgreSQL was built without ICU")
    db.sql(CHILDREN.format(key=key))
    weir = serve(PATIENT + "on_invalid = keep")
    for v, spelling in enumerate(spellings):
        weir.post(
            [
                {"k": spelling, "v": v, "parent": int(v == 0)},
                {"k": None if key[:4] in ("text", "char", "json") else "?"},
            ]
        ).expect(202)
        weir.assert_balanced(delayed=v + 1, failed=v + 1, written=0)
    db.sql("insert into parent values (1)")
    weir.assert_balanced(written=3)
    assert db.column("select v from log order by at") == [0, 1, 2]


def test_an_atomic_job_waits_whole_and_holds_all_its_keys(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    weir.post({"k": 1, "v": 0, "parent": 1}).expect(202)
    held = weir.post([{"k": 1, "v": 1}, {"k": 2, "v": 1}], atomic=True)["id"]
    weir.post([{"k": 2, "v": 2}, {"k": 3, "v": 2}]).expect(202)
    weir.assert_balanced(written=1, delayed=4)
    assert weir.job(held)["errors"][0]["sqlstate"] == "WR004"
    weir.restart(kill=True)
    db.sql("insert into parent values (1)")
    weir.assert_balanced(written=5)
    assert history(db) == {"1": [0, 1], "2": [1, 2], "3": [2]}


@pytest.mark.parametrize("end", ["fails", "expires", "cancelled", "released", "purged"])
def test_however_a_waiting_row_goes_the_rows_behind_it_follow(db, serve, end):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    options = {"fails": {"max_attempts": 2, "backoff": 2}, "expires": {"ttl": 2}}.get(end, {"backoff": 600})
    first = weir.post({"k": 1, "v": 0, "parent": 1}, **options)["id"]
    weir.post([{"k": 1, "v": 1}, {"k": 1, "v": 2}]).expect(202)
    weir.drain()
    if end == "cancelled":
        weir.delete(f"/v1/jobs/{first}").expect(200)
    elif end == "released":
        weir.request("POST", f"/v1/jobs/{first}/release", delay=600).expect(200)
    elif end == "purged":
        weir.request("POST", "/v1/queues/t/purge", contains='{"parent": 1}').expect(200)
    weir.assert_balanced(written=2)
    assert history(db) == {"1": [1, 2]}


@pytest.mark.parametrize("erased, written", [(1, {"1": [1]}), (2, {"1": [0, 1], "2": [1]})])
def test_a_purge_lets_go_of_what_waited_only_for_the_erased_rows(db, serve, erased, written):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    weir.post([{"k": 1, "v": 0}, {"k": 2, "v": 0, "parent": 1}], atomic=True, backoff=600).expect(202)
    weir.post([{"k": 1, "v": 1}, {"k": 2, "v": 1}]).expect(202)
    weir.request("POST", "/v1/queues/t/purge", contains=json.dumps({"k": erased, "v": 0})).expect(200)
    eventually(lambda: history(db) == written)


def test_a_job_behind_two_rows_goes_on_when_one_is_cancelled_while_the_other_is_written(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    weir.post({"k": 1, "v": 0, "parent": 1}).expect(202)
    second = weir.post({"k": 2, "v": 0, "parent": 2}, backoff=600)["id"]
    weir.post([{"k": 1, "v": 1}, {"k": 2, "v": 1}], atomic=True).expect(202)
    weir.drain()
    waits = "pg_stat_activity where wait_event = 'advisory' and datname = current_database()"
    with db.connect() as slow:  # what DELETE /v1/jobs/{id} does, with a commit that comes late
        cancel = f"select changed from {db.internal('cancel_waiting_job')}(%s)"
        eventually(lambda: slow.execute(cancel, [second]).fetchone()[0] or slow.rollback())
        db.sql("insert into parent values (1)")
        eventually(lambda: history(db) or db.count(waits))
    eventually(lambda: history(db) == {"1": [0, 1], "2": [1]})


def test_the_rows_of_a_released_job_keep_their_order(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT + "batch_rows = 1")
    job = weir.post([{"k": 1, "v": 0, "parent": 1}, {"k": 1, "v": 1}], backoff="10ms,10ms,600s")["id"]
    eventually(lambda: db.count("weir.jobs where attempts = 3"))
    weir.drain()
    db.sql("insert into parent values (1)")
    weir.request("POST", f"/v1/jobs/{job}/release", delay=0).expect(200)
    assert weir.job(job, wait=20)["state"] == "done"
    assert history(db) == {"1": [0, 1]}


def test_rows_that_are_retried_together_go_in_the_order_in_which_they_were_sent(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    weir.post({"k": 1, "v": 0, "parent": 1}, max_attempts=2).expect(202)
    weir.post({"k": 1, "v": 1, "parent": "none"}, on_invalid="keep").expect(202)  # fails first, as it needs no turn
    weir.assert_balanced(failed=2)
    weir.request("POST", "/v1/queues/t/failed/retry", {"set": {"parent": 0}}, all=True).expect(202)
    weir.assert_balanced(written=2)
    assert history(db) == {"1": [0, 1]}


def test_the_rows_behind_a_key_are_not_all_stored_again_each_time_that_one_waits(db, serve):
    db.sql(CHILDREN.format(key="int"))
    serve(PATIENT + "batch_rows = 100")
    known_to_sql(db)
    db.sql(
        """select weir.enqueue('t', jsonb_build_object('k', 1, 'v', v, 'parent', least(v, 4)))
           from generate_series(1, 300) v"""
    )
    last_entries = []
    for parent in range(1, 5):
        eventually(lambda: db.count("log") == parent - 1 and db.count("weir.jobs where held") == 300 - parent)
        last_entries.append(
            db.value("select id from weir.jobs join weir.holds on row_id = id order by place desc limit 1")
        )
        db.sql("insert into parent values (%s)", [parent])
    eventually(lambda: history(db) == {"1": list(range(1, 301))})
    assert len(set(last_entries)) == 1


def test_a_delayed_row_has_left_the_order(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT)
    weir.post({"k": 1, "v": 0}, delay=600).expect(202)
    weir.post({"k": 1, "v": 1}, wait=20).expect(201)
    weir.post({"k": 1, "v": 2, "parent": 1}).expect(202)
    weir.post({"k": 1, "v": 3}, delay=0.3, wait=20).expect(201)


def test_a_job_whose_time_has_passed_in_its_lane_has_left_the_order_in_all_its_batches(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve(PATIENT + "batch_rows = 1")
    weir.post({"k": 1, "v": 0, "parent": 1}).expect(202)
    weir.drain()
    weir.pause()
    weir.post([{"k": 1, "v": 1}, {"k": 1, "v": 2}], delay=0.001).expect(202)
    weir.resume()
    eventually(lambda: history(db) == {"1": [1, 2]})


def test_rows_with_a_key_are_tried_again_by_default_and_others_are_not(db, serve):
    db.sql(CHILDREN.format(key="int"))
    weir = serve("[queue t]\nmode = upsert\n[queue log]\ntable = t\nordered = true")
    weir.post({"k": 1, "parent": 1}, "log", wait=20).expect(422)
    job = weir.post({"k": 1, "parent": 1})["id"]
    eventually(lambda: weir.job(job)["state"] == "delayed")
    db.sql("insert into parent values (1)")
    assert weir.job(job, wait=20)["state"] == "done"


def test_without_a_key_a_row_that_waits_for_its_partition_holds_back_all(db, serve):
    db.sql(
        "create table t (k int, v int) partition by list (k); create table t0 partition of t for values in (0);" + LOG
    )
    weir = serve("[queue t]\nordered = true")
    for first in range(0, 90, 30):
        weir.post([{"k": int(v % 20 == 5), "v": v} for v in range(first, first + 30)]).expect(202)
    weir.assert_balanced(written=5, delayed=85)
    db.sql("create table t1 partition of t for values in (1)")
    weir.assert_balanced(written=90)
    assert db.column("select v from log order by at") == list(range(90))


@pytest.mark.parametrize("rows_per_key", [1, 2])
def test_thousands_of_keys_wait_for_a_partition(db, serve, rows_per_key):
    db.sql("create table t (k int primary key, v int) partition by range (k)")
    weir = serve(PATIENT)
    weir.post([{"k": v // rows_per_key, "v": v % rows_per_key} for v in range(10000 // rows_per_key)]).expect(202)
    weir.drain()
    db.sql("create table t0 partition of t default")
    weir.assert_balanced(written=10000 // rows_per_key)
    assert db.count(f"t where v <> {rows_per_key - 1}") == 0


def test_many_rows_that_wait_among_rows_that_undo_them_cost_few_statements(db, serve):
    db.sql(CHILDREN.format(key="int") + "create sequence statements;")
    db.sql(
        """create function note() returns trigger language plpgsql as
            $$ begin if current_query() not like 'do %' then perform nextval('statements'); end if; return null; end $$;
        create trigger note before insert on t execute function note()"""
    )
    weir = serve(PATIENT + "delete_when = gone")
    likes = [{"k": v // 3, "v": v, "parent": v // 3 % 2, "gone": v % 3 == 1} for v in range(600)]
    job = weir.post(likes, backoff=600)["id"]
    weir.assert_balanced(written=300, delayed=300)
    assert db.value("select last_value from statements") < 150
    db.sql("insert into parent values (1)")
    weir.request("POST", f"/v1/jobs/{job}/release", delay=0).expect(200)
    weir.assert_balanced(written=600)
    assert history(db) == {str(k): [3 * k, 3 * k + 2] for k in range(200)}


def test_an_upsert_of_partial_rows_applies_them_in_order(db, serve):
    db.sql("create table t (k int primary key, v int, note text); insert into t values (2), (4);" + LOG)
    serve("[queue t]\nmode = upsert").post([{"k": k, "v": k} for k in range(1, 6)], wait=20).expect(201)
    assert db.column("select v from log order by at") == [1, 2, 3, 4, 5]


VERSIONS = {
    "int": lambda n: n * 4,  # 8 and 12, which a text would sort the other way
    "timestamptz": lambda n: f"2026-01-0{n}T00:00:00+0{n}",
}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("kind", VERSIONS)
def test_an_older_row_does_not_bring_back_one_that_was_deleted(db, serve, kind, together):
    db.sql(f"create table t (k int primary key, v {kind}, note text check (note <> ''))")
    weir = serve("[queue t]\nmode = upsert\ndelete_when = gone\nversion_column = v")
    steps = [
        (1, 1, 0),
        (1, 3, 1),
        (1, 2, 0),
        (2, 3, 1),
        (2, 1, 1),
        (2, 2, 0),
        (3, 1, 1),
        (3, 2, 0),
        (4, 2, 1),
        (4, 2, 0),
    ]
    rows = [
        {"k": k, "v": VERSIONS[kind](v), "gone": bool(gone), **({"note": "x"} if k % 2 else {})} for k, v, gone in steps
    ]
    for body in [rows] if together else rows:
        weir.post(body, wait=20).expect(201)
    assert db.column("select k from t order by k") == [3, 4]


def test_queues_of_one_table_share_their_deletes_until_history_is_over(db, serve):
    db.sql("create table t (k int primary key, v int); create table other (k int primary key, v int)")
    config = "[defaults]\nversion_column = v\nmode = upsert\n[queue t]\n[queue other]\n"
    config += "[queue gone]\ntable = t\nmode = delete"
    weir = serve(config)
    weir.post({"k": 1, "v": 5}, "gone", wait=20).expect(201)
    for queue in ("t", "other"):
        weir.post({"k": 1, "v": 4}, queue, wait=20).expect(201)
    assert db.rows("select (select count(*) from t), (select count(*) from other)") == [(0, 1)]
    db.sql("insert into t values (1, 1)")  # by another way, so that the key has a new life
    weir.post({"k": 1, "v": 2}, wait=20).expect(201)
    assert db.rows("select * from t") == [(1, 2)]
    weir.restart("history = 1s\n" + config)
    eventually(lambda: db.value("select count(*) from weir.deleted_keys") == 0)


def test_a_delete_is_not_missed_by_an_older_row_in_an_open_batch_of_another_process(db, serve):
    db.sql(
        """create table t (k int primary key, v int);
        create function f() returns trigger language plpgsql as
            $$ begin perform pg_advisory_xact_lock_shared(1); return null; end $$;
        create trigger f after insert on t for each row execute function f()"""
    )
    first, second = (serve("[queue t]\nmode = upsert\ndelete_when = gone\nversion_column = v") for _ in range(2))
    waiting = "select count(*) from pg_stat_activity where wait_event = 'advisory' and datname = current_database()"
    with db.connect() as gate:
        gate.execute("select pg_advisory_xact_lock(1)")
        first.post({"k": 1, "v": 1}).expect(202)
        eventually(lambda: db.value(waiting) == 1)
        second.post({"k": 1, "v": 2, "gone": True}).expect(202)
        eventually(lambda: db.value(waiting) == 2 or second.counts()["skipped"])
    first.assert_balanced(pending=0, accepted=2)
    assert db.rows("select * from t") == []
