"""store = postgres: what it survives, what it costs the database, and what several processes share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.flood import Flood
from harness.pgbouncer import PgBouncer

TABLE = "create table t (id int generated always as identity, n int, pad text)"
QUEUE = "[queue t]\nstore = postgres\n"
# The pruner runs twice a second, and the halves change places as often.
QUICK = "history = 500ms\nretain = 1s\n"


def store_size(db):
    return db.value(
        "select pg_total_relation_size('weir.store_blocks_0') + pg_total_relation_size('weir.store_blocks_1')"
    )


@pytest.mark.races
def test_any_process_writes_the_rows_of_one_that_was_killed_and_none_has_a_data_directory(db, serve):
    db.sql(TABLE)
    killed, staying = serve(QUEUE), serve(QUEUE)
    with Flood(killed) as flood:
        flood.more()
        staying.pause()
        flood.more()
        killed.kill()
    staying.resume()
    staying.drain()
    staying.assert_balanced(written=flood.assert_written_once(db))
    assert not killed.data_dir.exists() and not staying.data_dir.exists()


@pytest.mark.quick
def test_a_tier_of_workers_writes_for_front_ends_that_have_none(db, serve):
    db.sql(TABLE)
    front = serve(QUEUE + "returning = id", args=["--no-workers"])
    serve(QUEUE + "returning = id", command="work")
    assert front.post({"n": 1}, wait=30).expect(201)["returned"] == [{"id": 1}]


@pytest.mark.quick
def test_a_journal_can_be_added_to_a_process_that_began_without_a_data_directory(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE)
    weir.reload(QUEUE + "[queue u]\ntable = t")
    eventually(lambda: weir.post({"n": 1}, "u", wait=30).status == 201)
    assert (weir.data_dir / "queues" / "u").exists()


def test_a_post_gets_a_503_while_postgresql_is_away_and_a_crash_loses_nothing(own_postgres, serve):
    db = own_postgres.database(TABLE)
    db.sql(f"alter database {db.name} set synchronous_commit = off")
    weir = serve(QUEUE, db=db)
    weir.pause()
    for n in range(20):
        weir.post({"n": n}).expect(202)
    own_postgres.crash()
    assert weir.post({"n": -1}).expect(503)["code"] == "database_unavailable"
    assert weir.get("/readyz").status == 200 and weir.queue()["accepting"] is False
    own_postgres.start()
    eventually(lambda: weir.post({"n": 20}).status == 202)
    eventually(lambda: weir.request("POST", "/v1/queues/t/resume").status == 200)
    weir.assert_balanced(written=21)
    assert db.column("select n from t order by n") == list(range(21))


def test_a_connection_that_was_closed_while_idle_costs_no_request(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE)
    weir.post({"n": 1}, wait=30).expect(201)
    db.sql(
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
        "where application_name = 'weir' and datname = current_database()"
    )
    weir.post({"n": 2}).expect(202)


def test_a_lost_reply_is_said_to_be_in_doubt_and_a_key_makes_the_retry_safe(db, serve, proxy):
    db.sql(TABLE)
    link = proxy(db.port)
    weir = serve(QUEUE, db=db.through(link))
    weir.post({"n": 0}, wait=30).expect(201)
    link.drop_commit_reply(after=rb"store_append\(")
    key = {"Idempotency-Key": "k"}
    assert "may or may not have been stored" in weir.post({"n": 1}, headers=key).expect(503)["detail"]
    eventually(lambda: weir.post({"n": 1}, headers=key).status == 202)
    weir.assert_balanced(written=2, skipped=1)


@pytest.mark.races
def test_appends_follow_a_slow_one_without_waiting_and_a_failed_one_breaks_no_promise(db, serve, proxy):
    db.sql(
        f"""{TABLE}; create sequence appends; create table failing ();
        create function slow() returns trigger language plpgsql as $$ begin
            perform pg_sleep(0.01);
            if exists (select from failing) and nextval('appends') % 5 = 0 then raise 'no'; end if;
            return new;
        end $$;
        create trigger slow before insert on weir.store_blocks for each row execute function slow()"""
    )
    link = proxy(db.port)
    weir = serve(QUEUE, db=db.through(link))
    with Flood(weir, clients=6) as flood:
        flood.more()
        link.forget()
        eventually(lambda: link.count(b"store_append(") > link.round_trips(b"store_append(") + 5)
        db.sql("insert into failing default values")
        eventually(lambda: db.value("select last_value from appends") > 15)
        db.sql("delete from failing")
        flood.more()
    weir.drain()
    assert flood.refused
    weir.assert_balanced(written=flood.assert_written_once(db))


def test_a_commit_that_the_standby_has_not_confirmed_is_not_acknowledged(own_postgres, serve):
    db = own_postgres.database(TABLE)
    weir = serve("db_connections = 3\n" + QUEUE, db=db)
    weir.post({"n": 0}, wait=30).expect(201)
    own_postgres.require_standby("gone")
    assert "may or may not" in weir.post({"n": 1}).expect(503)["detail"]
    assert "standby" in weir.post({"n": 2}).expect(503)["detail"]
    assert db.weir_connections() == 3
    own_postgres.require_standby("")
    eventually(lambda: weir.post({"n": 3}, wait=30).status == 201)
    assert db.column("select n from t order by n") == [0, 1, 3]


@pytest.mark.parametrize("ordered", ["false", "true"])
def test_a_failover_to_a_lagging_replica_reports_what_it_lost_and_costs_no_later_row(
    own_postgres, serve, proxy, ordered
):
    db = own_postgres.database(TABLE)
    link = proxy(db.port)
    weir = serve(QUEUE + f"ordered = {ordered}", db=db.through(link))
    weir.pause()
    weir.post({"n": 0}).expect(202)
    with own_postgres.replica() as replica:
        replica.promote()
        weir.post([{"n": 1}, {"n": 2}]).expect(202)
        link.target = replica.port
        link.cut()
        eventually(lambda: weir.post({"n": 3}).status == 202)
        eventually(lambda: weir.request("POST", "/v1/queues/t/resume").status == 200)
        weir.assert_balanced(written=2, failed=2)
        assert db.through(replica).column("select n from t order by id") in ([0, 3], [3, 0])[: 1 + (ordered == "false")]
        assert "a failover lost them" in weir.failed()[0]["detail"]
        weir.stop()


def test_locked_tables_hold_up_no_post_and_all_connections_count(db, serve):
    db.sql(TABLE)
    queues = [f"q{n}" for n in range(4)]
    config = "".join(
        f"[queue {name}]\nstore = postgres\ntable = t\nlock_timeout = 1h\nstatement_timeout = 2h\n" for name in queues
    )
    weir = serve("db_connections = 3\n" + config)
    with db.connect() as holder:
        holder.execute("lock table t")
        for n in range(40):
            weir.post({"n": n}, queues[n % 4]).expect(202)
            assert db.weir_connections() <= 3
    eventually(lambda: db.count() == 40)
    weir.configure("db_connections = 2\n" + config)
    refused = weir.run("check")
    assert refused.returncode == 2 and "db_connections must be at least 3" in refused.stderr


def test_capacity_holds_across_processes_that_have_not_heard_of_each_other(db, serve):
    db.sql(TABLE)
    config = "idle_step = 1h\n" + QUEUE + "capacity = 10000"
    servers = [serve(config, args=["--no-workers"]) for _ in range(2)]
    replies = [servers[n % 2].post({"n": n, "pad": "x" * 900}) for n in range(14)]
    assert [reply.status for reply in replies] == [202] * 10 + [503] * 4
    assert all(reply["code"] == "full" for reply in replies[10:])
    servers[0].configure(QUEUE)
    servers[0].run("work", "--stop-when-empty")
    assert db.count() == 10


def test_the_status_tells_that_postgresql_has_refused_a_post_as_full(db, serve):
    db.sql(TABLE)
    config = "idle_step = 1h\nidle_max = 1h\n" + QUEUE + "capacity = 10000"
    filler, other = (serve(config, args=["--no-workers"]) for _ in range(2))
    filler.post({"pad": "x" * 9000}).expect(202)
    assert "in all processes" in other.post({"pad": "x" * 2000}).expect(503)["detail"]
    eventually(lambda: other.queue()["accepting"] is False)
    filler.configure(QUEUE)
    filler.run("work", "--stop-when-empty")
    eventually(lambda: other.queue()["accepting"])


def test_a_purge_counts_the_rows_that_another_process_has_just_added_to_a_lane(db, serve):
    db.sql(TABLE)
    config = "idle_step = 1h\nidle_max = 1h\n" + QUEUE + "ordered = true"
    taker, purger = (serve(config, args=["--no-workers"]) for _ in range(2))
    purger.post({"n": 1}).expect(202)
    taker.configure(QUEUE + "ordered = true")
    taker.run("work", "--stop-when-empty")
    purger.drain()
    taker.post({"n": 7}).expect(202)
    purged = purger.request("POST", "/v1/queues/t/purge", contains='{"n": 7}', timeout=0).expect(200)
    assert (purged["completed"], purged["unsearched"]) == (False, 1)


def test_a_large_job_is_fetched_once_however_many_batches_it_takes(db, serve, proxy):
    db.sql(TABLE)
    body = "n,pad\n" + f"1,{'x' * 1000}\n" * 2000
    serve(QUEUE, args=["--no-workers"]).post(body, content_type="text/csv").expect(202)
    link = proxy(db.port)
    serve(QUEUE + "batch_rows = 50", db=db.through(link), start=False).run("work", "--stop-when-empty")
    assert db.count() == 2000 and link.bytes < 8 * len(body)


@pytest.mark.parametrize("kept", [0, 1], ids=["whole lane", "its end"])
def test_what_a_failover_lost_is_reported_though_no_worker_had_heard_of_it(own_postgres, serve, proxy, kept):
    db = own_postgres.database(TABLE)
    link = proxy(db.port)
    front = serve("history = 1s\n" + QUEUE, db=db.through(link), args=["--no-workers"])
    for n in range(kept):
        front.post({"n": n}).expect(202)
    with own_postgres.replica() as replica:
        replica.promote()
        front.post([{"n": 1}, {"n": 2}]).expect(202)
        link.target = replica.port
        link.cut()
        eventually(lambda: db.through(replica).count(f"weir.lane_heads where rows = {kept + 2}"))
        worker = serve("history = 1s\n" + QUEUE, db=db.through(replica))
        worker.assert_balanced(written=kept, failed=2, pending=0)
        assert "a failover lost them" in worker.failed()[0]["detail"]
        front.drain()
        eventually(lambda: not db.through(replica).count("weir.store_lanes"))
        for weir in (front, worker):
            weir.stop()


def test_the_table_stays_small_beside_an_old_transaction_and_a_paused_queue(db, serve):
    db.sql(TABLE + "; alter table t alter pad set storage main")
    weir = serve(QUICK + QUEUE + "[queue paused]\nstore = postgres\ntable = t")
    weir.pause("paused")
    with db.connect() as old:
        old.execute("set transaction isolation level repeatable read; select txid_current(), count(*) from t")
        for turn in range(2):
            weir.post({"n": -1}, "paused").expect(202)
            for n in range(20):
                weir.post({"n": n, "pad": "x" * 4_000_000}, wait=30).expect(201)
            eventually(lambda: store_size(db) < 64 << 20)
        weir.resume("paused")
        eventually(lambda: db.count() == 42)
        eventually(lambda: store_size(db) < 100_000)


def test_a_written_job_is_deleted_after_retain_though_a_paused_one_lies_beside_it(db, serve):
    db.sql(TABLE)
    weir = serve(QUICK + QUEUE + "[queue paused]\nstore = postgres\ntable = t")
    weir.pause("paused")
    for _ in range(2):
        weir.post({"pad": "kept"}, "paused").expect(202)
        weir.post({"pad": "secret"}, wait=30).expect(201)
        eventually(lambda: not db.count("weir.store_blocks where position('secret' in records) > 0"))
    weir.restart(kill=True).resume("paused")
    eventually(lambda: db.count("t where pad = 'kept'") == 2)


@pytest.mark.races_only
def test_emptying_the_halves_under_load_loses_nothing_also_behind_pgbouncer(db, serve):
    db.sql(TABLE)
    db.sql(f"alter database {db.name} set default_transaction_isolation = 'serializable'")
    config = "history = 500ms\nretain = 0s\n" + QUEUE + "ordered = true"
    with PgBouncer(db, pool_size=8) as pooler:
        servers = [serve(config, db=db.through(pooler)) for _ in range(2)]
        with Flood(servers[0]) as first, Flood(servers[1], first_number=10**6) as second:
            for half in (1, 0, 1, 0):
                eventually(lambda: db.value("select half from weir.store_half") == half)
        servers[0].drain()
        for weir in servers:
            weir.stop()
    assert not first.refused and not second.refused
    assert sorted(db.column("select n from t")) == sorted(first.acknowledged + second.acknowledged)


def test_a_dump_that_holds_the_table_delays_no_post(db, serve):
    db.sql(TABLE)
    weir = serve(QUICK + QUEUE)
    with db.connect() as dump:
        dump.execute("lock table weir.store_blocks in access share mode")
        weir.post({"n": 1}, wait=30).expect(201)
        eventually(lambda: not db.count("weir.store_blocks"))
        assert store_size(db) > 40_000
        weir.post({"n": 2}, wait=30).expect(201)
    eventually(
        lambda: not db.value("select pg_relation_size('weir.store_blocks_0') + pg_relation_size('weir.store_blocks_1')")
    )


def test_a_process_that_is_too_old_for_the_schema_still_accepts(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE)
    build = db.value(
        "update weir.migrations set build = build || 'x', release = '{99}' where build is not null returning build"
    )
    weir.wait_for_log("upgrade weir")
    with ThreadPoolExecutor() as pool:
        assert [reply.status for reply in pool.map(weir.post, [{"n": n} for n in range(8)])] == [202] * 8
    weir.kill()
    db.sql("update weir.migrations set build = %s where build is not null", [build[:-1]])
    weir.start().assert_balanced(written=8)


def test_a_schema_that_was_made_anew_blocks_nothing(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE)
    weir.post({"n": 1}, wait=30).expect(201)
    db.sql("drop schema weir cascade")
    eventually(lambda: weir.post({"n": 2}, wait=30).status == 201)
    assert weir.queue()["state"] == "running" and not weir.failed()
    assert db.column("select n from t order by id") == [1, 2]
