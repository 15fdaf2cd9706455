"""Several processes on one database, and what becomes of their rows when one stops."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.flood import Flood
from harness.haproxy import HaProxy

TABLE = "create table t (id int generated always as identity, n int)"


def warnings(weir, queue="t"):
    return " ".join(weir.queue(queue)["warnings"])


@pytest.mark.races
def test_a_stop_writes_a_post_whose_sync_was_under_way(db, serve, on_faulty_disk, tmp_path):
    db.sql(TABLE)
    weir = serve(env=on_faulty_disk)
    weir.post({"n": 1}, wait=30).expect(201)
    (tmp_path / "hanging").touch()
    with ThreadPoolExecutor() as pool:
        late = pool.submit(weir.post, {"n": 271828})
        files = weir.data_dir / "queues"
        eventually(lambda: any(b"271828" in file.read_bytes() for file in files.rglob("*.v1")), "the job is written")
        weir.signal(signal.SIGTERM)
        eventually(lambda: weir.get("/readyz").status == 503)
        assert weir.queue()["accepting"] is False
        (tmp_path / "hanging").unlink()
        late.result().expect(202)
    assert weir.wait() == 0
    assert db.column("select n from t order by n") == [1, 271828]


@pytest.mark.quick
def test_a_stop_writes_what_it_put_in_redis(db, serve, redis):
    db.sql(TABLE)
    weir = serve("[queue t]\nstore = redis\nbatch_rows = 10\nrest = 20ms\n" + redis().section("a"))
    weir.post([{"n": n} for n in range(200)]).expect(202)
    weir.stop()
    assert db.count() == 200


@pytest.mark.quick
def test_posts_are_taken_during_shutdown_delay_and_a_second_signal_ends_it(db, serve):
    db.sql(TABLE)
    weir = serve("shutdown_delay = 1h\n[queue t]")
    weir.signal(signal.SIGTERM)
    eventually(lambda: weir.get("/readyz").status == 503)
    assert weir.post({"n": 1}).expect(202).headers["Connection"] == "close"
    weir.stop()
    assert db.count() == 1


@pytest.mark.parametrize("keys", ["store = postgres", "store = redis", "ordered = true"])
def test_a_queue_that_is_full_for_all_replicas_takes_none_out_of_service(db, serve, redis, keys):
    db.sql(TABLE + "; alter table t add s text")
    section = redis().section("a") if "redis" in keys else ""
    first, second = [serve(f"[queue t]\n{keys}\ncapacity = 64KiB\n{section}") for _ in range(2)]
    first.pause()
    for weir in first, second:
        eventually(lambda: weir.post({"s": "x" * 9000}).expect(503) and not weir.queue()["accepting"], "it is full")
        weir.get("/readyz").expect(200)


def test_a_rolling_restart_behind_haproxy_fails_no_request(db, serve, tmp_path):
    db.sql(TABLE)
    servers = [serve("shutdown_delay = 1500ms\n[queue t]") for _ in range(2)]
    with HaProxy(tmp_path, servers) as balancer, Flood(balancer) as flood:
        for weir in servers:
            flood.more()
            times_up = balancer.times_up(weir)
            weir.restart()
            eventually(lambda: balancer.times_up(weir) > times_up)
        flood.more()
    assert not flood.refused and not flood.unknown
    for weir in servers:
        weir.drain()
    flood.assert_written_once(db)


def test_rows_that_no_process_has_are_shown_until_they_come_back_or_are_given_up(db, serve):
    db.sql(TABLE)
    leaving, staying = serve("hand_over = false\n[queue t]"), serve()
    leaving.pause()
    job = leaving.post([{"n": 1}, {"n": 2}]).expect(202)["id"]
    leaving.stop()
    last_line = leaving.log.splitlines()[-1]
    assert "2 acknowledged rows" in last_line and str(leaving.data_dir) in last_line and "weir work" in last_line
    staying.resume()

    assert "2 rows are in a journal that no running process has" in warnings(staying)
    assert staying.metric('rows_stranded{queue="t"}') == 2
    staying.wait_for_log("no running process has")
    assert "warning: 2 rows" in staying.cli("status").stdout
    drained = staying.cli("drain", "t")
    assert drained.returncode == 1 and "2 rows" in drained.stderr

    staying.request("POST", "/v1/queues/t/resume", recover="forget").expect(200)
    staying.assert_balanced(forgotten=2, pending=0)
    assert not warnings(staying) and staying.job(job)["state"] == "failed"
    staying.drain()
    leaving.start()
    staying.assert_balanced(forgotten=0, written=2)


@pytest.mark.parametrize("setting", ["table = u", "mode = skip_duplicates"])
def test_processes_that_disagree_about_a_queue_are_warned_about(db, serve, setting):
    db.sql("create table t (n int unique); create table u (n int)")
    first = serve()
    serve("[queue t]\ntable = public.t")
    assert not warnings(first)
    serve(f"[queue t]\n{setting}")
    eventually(lambda: "disagree" in warnings(first))
