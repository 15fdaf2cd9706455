"""A process that stops copies the rows that it could not write to PostgreSQL, for any other to write."""

import shutil
import time

import pytest

from harness import eventually

TABLE = "create table t (id int generated always as identity, n int)"


@pytest.mark.races
@pytest.mark.parametrize("obstacle", ["paused", "locked", "missing"])
@pytest.mark.parametrize("store", ["journal", "memory"])
def test_rows_that_are_handed_over_keep_their_order_and_come_before_newer_ones(db, serve, obstacle, store):
    db.sql(TABLE)
    config = f"drain_timeout = 500ms\n[queue t]\nordered = true\nbatch_rows = 7\nstore = {store}"
    leaving = serve(config)
    with db.connect() as holder:
        if obstacle == "paused":
            leaving.pause()
        elif obstacle == "locked":
            holder.execute("lock table t")
        else:
            db.sql("alter table t rename to away")
        for first in range(0, 100, 10):
            leaving.post([{"n": first + n} for n in range(10)]).expect(202)
        leaving.stop()
        assert "handed 100 rows over" in leaving.log and leaving.log.endswith("stopped\n")
        staying = serve(config, ready=False)
        staying.post({"n": 100}).expect(202)
    db.sql("alter table if exists away rename to t")
    staying.resume()
    staying.assert_balanced(written=101)
    assert db.column("select n from t order by id") == list(range(101))
    leaving.start().drain()
    assert db.count() == 101


@pytest.mark.quick
def test_a_hand_over_keeps_a_begun_job_ids_delays_keys_and_callbacks(db, serve):
    db.sql(f"{TABLE}; create table calls (rows jsonb)")
    db.sql(
        "create function f(r jsonb, i jsonb) returns boolean language sql as 'insert into calls select r; select true'"
    )
    config = "drain_timeout = 100ms\n[callback f]\nfunction = f\n[queue t]\nordered = true\n"
    leaving = serve(config + "batch_rows = 2\nrest = 1h")
    leaving.post("n\n1\n2\n3\n4\n5\n", content_type="text/csv", callback="f").expect(202)
    eventually(lambda: db.count() == 2)
    leaving.pause()
    keyed = leaving.post({"n": 6}, headers={"Idempotency-Key": "k"}).expect(202)["id"]
    delayed = leaving.post({"n": 7}, delay=3600).expect(202)["id"]
    cancelled = leaving.post({"n": 8}).expect(202)["id"]
    leaving.stop()
    assert "handed 6 rows over" in leaving.log

    staying = serve(config)
    assert staying.job(keyed)["state"] == "queued" and not staying.queue()["warnings"]
    staying.delete(f"/v1/jobs/{cancelled}").expect(200)
    staying.resume()
    assert staying.post({"n": 6}, headers={"Idempotency-Key": "k"}, wait=30).expect(201)["id"] == keyed
    assert db.column("select n from t order by id") == [1, 2, 3, 4, 5, 6]
    assert staying.job(delayed)["state"] == "delayed"
    assert eventually(lambda: db.column("select jsonb_array_length(rows) from calls")) == [5]
    staying.assert_balanced(written=6, delayed=1, skipped=1, cancelled=1)


def test_a_lane_that_is_both_in_the_journal_and_handed_over_counts_once_and_is_written_once(db, serve):
    db.sql(TABLE)
    weir = serve()
    weir.pause()
    for _ in range(2):
        weir.post([{"n": n} for n in range(10)]).expect(202)
        weir.restart()
    assert weir.log.count("handed 10 rows over") == 2
    other = serve()
    for each in (weir, other):
        each.assert_balanced(accepted=20, pending=20)
        assert len(each.queue()["lanes"]) == 2
    weir.resume()
    weir.assert_balanced(written=20)
    assert db.count() == 20
    eventually(lambda: not db.count("weir.store_lanes"))


def test_a_large_backlog_goes_in_several_transactions_and_damage_costs_only_its_job(db, serve):
    db.sql("create table t (n int, pad text)")
    leaving = serve("hand_over = false\n[queue t]")
    leaving.pause()
    for n in range(30):
        leaving.post({"n": n, "pad": ("y" if n == 7 else "x") * 700_000}).expect(202)
    leaving.stop()
    for segment in (leaving.data_dir / "queues").rglob("*.v1"):
        segment.write_bytes(segment.read_bytes().replace(b"yyyy", b"zzzz", 1))
    leaving.configure("[queue t]")
    leaving.start().stop()
    shutil.rmtree(leaving.data_dir)
    assert db.value("select count(distinct xmin::text) from weir.store_blocks") > 1

    leaving.start().resume()
    leaving.assert_balanced(written=29, failed=1)
    assert db.column("select n from t order by n") == [n for n in range(30) if n != 7]


def test_a_stop_while_postgresql_is_away_says_in_its_last_line_what_is_left(db, serve, proxy):
    db.sql(TABLE)
    link = proxy(db.port)
    weir = serve("drain_timeout = 200ms\n[queue t]", db=db.through(link))
    link.refuse()
    weir.post([{"n": 1}, {"n": 2}]).expect(202)
    weir.stop()
    assert f"2 acknowledged rows that only the data directory {weir.data_dir} has" in weir.log.splitlines()[-1]


@pytest.mark.parametrize("store", ["journal", "memory"])
def test_a_process_that_a_later_release_has_replaced_hands_over_and_keeps_the_order(db, serve, store):
    db.sql(TABLE)
    config = f"drain_timeout = 200ms\n[queue t]\nordered = true\nstore = {store}"
    old = serve(config)
    old.pause()
    old.post({"n": 1}).expect(202)
    eventually(lambda: db.count("weir.lane_heads"))
    build = db.value(
        "update weir.migrations set build = build || 'x', release = '{99}' where build is not null returning build"
    )
    db.sql("update weir.claims set asked_at = now() - interval '15 seconds'")  # as the later one would have
    old.wait_for_log("through PostgreSQL")
    old.post({"n": 2}).expect(202)
    old.stop()
    assert "handed 1 rows over" in old.log and old.log.endswith("stopped\n")

    db.sql("update weir.migrations set build = %s where build is not null", [build[:-1]])
    new = serve(config)
    new.resume()
    new.assert_balanced(written=2)
    assert db.column("select n from t order by id") == [1, 2]


def test_a_copy_takes_no_room_once_the_journal_has_been_written(db, serve):
    db.sql("create table t (pad text)")
    config = "history = 500ms\n[queue t]\ncapacity = 10000\n"
    weir = serve(config)
    weir.pause()
    weir.post({"pad": "x" * 9000}).expect(202)
    weir.restart(config + "store = postgres")
    time.sleep(1.5)  # from then on the store is seldom read, so the copy is pruned unseen
    weir.resume()
    eventually(lambda: not db.count("weir.store_lanes"))
    eventually(lambda: weir.post({"pad": "x" * 9000}).status == 202)


def test_a_hand_over_that_was_cut_short_goes_on_from_the_position(db, serve):
    db.sql(TABLE)
    config = "retain = 0s\ndrain_timeout = 100ms\n[queue t]\nordered = true\n"
    weir = serve(config)
    weir.pause()
    for n in range(4):
        weir.post({"n": n}).expect(202)
    weir.stop()
    db.sql("delete from weir.store_blocks; update weir.store_lanes set sealed_jobs = 0; delete from weir.pauses")
    db.sql("update weir.lane_heads set store = 'journal'")
    weir.configure(config + "batch_rows = 2\nrest = 1h")
    weir.start()
    eventually(lambda: db.count() == 2)
    weir.stop()
    assert "handed 2 rows over" in weir.log
    serve(config).assert_balanced(written=4)


def test_a_job_that_was_synced_too_late_for_the_copy_is_written_from_the_journal(db, serve):
    db.sql(TABLE)
    weir = serve()
    weir.pause()
    weir.post({"n": 1}).expect(202)
    weir.stop()
    db.sql("delete from weir.store_blocks; delete from weir.store_lanes; update weir.lane_heads set jobs = 0, rows = 0")
    weir.start()
    assert db.column("select store from weir.lane_heads") == ["journal"]
    weir.resume()
    weir.assert_balanced(written=1)
