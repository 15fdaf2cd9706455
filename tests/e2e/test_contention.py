"""Work that could get in the way of other work: locks, large bodies, and old transactions."""

import gzip
import random
import socket
import struct
from pathlib import Path

import pytest

from harness import eventually

FOUR_WORKERS = "".join(f"[category {name}]\ndefault_workers = 4\n" for name in ("Default", "SQL"))
COUNTERS = """create table counters (k int primary key, n int); insert into counters select generate_series(0, 99), 0;
    create function f(r jsonb) returns void language sql as
    $$ update counters set n = n + 1 where k = (r ->> 'k')::int;
       select pg_sleep(0.0001) where (r ->> 'k')::int = 0 $$"""


@pytest.mark.races
@pytest.mark.parametrize("processes", [1, 2])
def test_batches_that_lock_the_same_rows_take_turns(own_postgres, serve, processes):
    db = own_postgres.database(COUNTERS)
    servers = [serve(f"[queue t]\nfunction = f\nbatch_rows = 500\n{FOUR_WORKERS}", db=db) for _ in range(processes)]
    keys = random.Random(1)
    servers[0].pause()
    for n in range(60):
        servers[n % processes].post([{"k": keys.randrange(100)} for _ in range(500)]).expect(202)
    servers[0].resume()
    servers[0].assert_balanced(written=30000, failed=0, delayed=0)
    assert db.value("select sum(n) from counters") == 30000
    assert db.count("weir.conflicts where serial_until > '-infinity'") == 1
    assert own_postgres.log.count("deadlock detected") <= 3


def test_batches_run_side_by_side_again_after_a_while(db, serve):
    db.sql("create function f(r jsonb) returns void language sql as 'select pg_sleep(0.3)'")
    weir = serve(f"[queue t]\nfunction = f\n{FOUR_WORKERS}")
    sleeping = "pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    db.sql("insert into weir.conflicts values ('t', now(), now() + interval '1 hour', '1 hour')")
    for _ in range(60):
        weir.post({}).expect(202)
    seen = []
    eventually(lambda: seen.append(db.count(sleeping)) or weir.counts()["written"] >= 3)
    assert max(seen) == 1
    db.sql("update weir.conflicts set serial_until = now()")
    eventually(lambda: db.count(sleeping) >= 3)
    weir.pause(timeout=0)


@pytest.mark.races
def test_locked_tables_hold_no_more_than_two_workers(db, serve):
    locked = "abcdef"
    db.sql("".join(f"create table {name} (n int);" for name in locked + "t"))
    queues = "".join(f"[queue {name}]\nlock_timeout = 1h\nstatement_timeout = 2h\n" for name in locked + "t")
    weir = serve(f"db_connections = 4\n{queues}")
    with db.connect() as holder:
        holder.execute(f"lock {', '.join(locked)} in share mode")
        for name in locked:
            weir.post({"n": 1}, name).expect(202)
        for name in locked:
            eventually(lambda: f"backend {holder.info.backend_pid}" in (weir.queue(name)["reason"] or ""), name)
        weir.post({"n": 1}, wait=30).expect(201)
    for name in locked:
        weir.assert_balanced(name, written=1)


@pytest.mark.quick
@pytest.mark.parametrize("extra, order", [("", [1, 2, 3]), (", id serial", [3, 1, 2])])
def test_an_ordered_upsert_goes_in_key_order_only_where_nothing_can_tell(db, serve, extra, order):
    db.sql(f"create table t (k int primary key, n int{extra})")
    weir = serve("[queue t]\nmode = upsert\nordered = true")
    weir.post([{"k": k, "n": 0} for k in (3, 1, 2)], wait=30).expect(201)
    assert db.value("select array_agg(k order by ctid) from t") == order


@pytest.mark.races
def test_large_bodies_are_checked_on_another_thread_even_if_their_clients_leave(db, serve):
    def thread_names():
        return {path.read_text().strip() for path in Path(f"/proc/{weir.process.pid}/task").glob("*/comm")}

    db.sql("create table t (n int)")
    weir = serve()
    headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
    weir.post(gzip.compress(b'{"n":1}\n'), headers=headers).expect(202)
    assert "http-check" not in eventually(thread_names)
    rows = b'{"n":1}\n' * 20000
    weir.post(gzip.compress(rows), headers=headers).expect(202)
    assert "http-check" in eventually(thread_names)

    bad = gzip.compress(rows + b'{"n":"x"}')
    head = "".join(f"{name}: {value}\r\n" for name, value in {**headers, "Content-Length": len(bad)}.items())
    for _ in range(5):
        with socket.create_connection(("127.0.0.1", weir.port)) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(f"POST /v1/queues/t/rows HTTP/1.1\r\nHost: localhost\r\n{head}\r\n".encode() + bad)
    assert weir.post(bad, headers=headers).expect(422)["errors"][0]["row"] == 20001
    weir.assert_balanced(accepted=20001, written=20001)


def test_an_idle_weir_seldom_steps_over_jobs_that_an_old_transaction_keeps(db, serve):
    def calls(function):
        return db.value(f"select sum(calls) from pg_stat_user_functions where funcname = 'internal_{function}'") or 0

    db.admin.sql(f"alter database {db.name} set track_functions = 'pl'")
    db.sql("create table t (n int)")
    serve("idle_max = 20ms\n[queue t]")
    with db.connect() as old:
        old.execute("select pg_current_xact_id()")
        db.sql(
            """insert into weir.jobs (job, queue, category, run_at, delayed, first_row, rows, accepted_at, options,
                                      body_bytes, attempts)
            select gen_random_uuid(), 'gone', 'Default', 'tomorrow', true, 1, 1, now(), '', 0, 0
            from generate_series(1, 100000);
            delete from weir.jobs"""
        )
        start = calls("read_installation")
        eventually(lambda: calls("read_installation") > start + 100)
        polls, searches = calls("read_installation"), calls("read_due_work")
        eventually(lambda: calls("read_installation") > polls + 100)
        assert calls("read_due_work") - searches < (calls("read_installation") - polls) / 4
        db.sql("select weir.enqueue('t', '{\"n\": 1}')")
        eventually(lambda: db.count() == 1)
