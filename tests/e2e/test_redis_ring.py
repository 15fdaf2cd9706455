"""Two weir processes on a ring of plain Redis servers, under load and through faults."""

import re
import signal

import pytest

from harness import eventually
from harness.flood import NumberedLoad

TABLE = NumberedLoad.TABLE


def sections(servers, draining=""):
    return "".join(
        server.section(name) + f"draining = {name in draining}\n".lower() for name, server in servers.items()
    )


def server_status(weir, name):
    return next((server for server in weir.queue()["servers"] if server["name"] == name), None)


def count_polls(server):
    return int(re.search(r"hgetall:calls=(\d+)", server.call("INFO", "commandstats"))[1])


def has_streams(server):
    return bool(server.call("KEYS", "weir:lane:*"))


@pytest.mark.races
@pytest.mark.parametrize("ordered", [pytest.param(False, marks=pytest.mark.races_only), True])
def test_nothing_is_lost_or_repeated_while_processes_and_servers_come_and_go(db, serve, redis, ordered):
    db.sql(TABLE)
    queue = "[queue t]\nstore = redis\n" + ("ordered = true\nshard_by = client\n" if ordered else "")
    servers = {name: redis() for name in "abc"}
    processes = first, second = [serve(queue + sections(servers)) for _ in range(2)]

    with NumberedLoad(processes, clients=12) as load:
        load.more()
        first.restart(kill=True)
        load.more()
        servers["b"].kill()
        load.more()
        servers["b"].start()
        for weir in processes:
            eventually(lambda: server_status(weir, "b")["reachable"], "b is back")

        first.pause()  # so that each key's jobs wait on its old server and on its new one at once
        load.more()
        servers["d"] = redis()
        for draining in ("", "a"):
            for weir in processes:
                weir.reload(queue + sections(servers, draining))
                load.more(50)
        eventually(lambda: server_status(second, "a")["draining"] and not server_status(second, "a")["empty"])
        first.resume()
        eventually(lambda: server_status(second, "a")["empty"], "a is empty")
        load.more()

    assert has_streams(servers["d"])
    load.assert_written_once(db, second, ordered)


@pytest.mark.quick
def test_a_key_keeps_to_one_server_and_only_an_unordered_queue_goes_around_a_dead_one(db, serve, redis):
    db.sql(TABLE)
    servers = {name: redis() for name in "ab"}
    queue = "table = t\nstore = redis\nshard_by = client\n"
    weir = serve(f"[queue t]\n{queue}[queue strict]\n{queue}ordered = true\n{sections(servers)}")
    for name in ("t", "strict"):
        for n in range(5):
            weir.post({"client": 7, "n": n}, queue=name, wait=30).expect(201)
    [home] = [name for name, server in servers.items() if has_streams(server)]

    servers[home].kill()
    eventually(lambda: not server_status(weir, home)["reachable"], "the server is seen to be down")
    weir.post({"client": 7, "n": 5}, wait=30).expect(201)
    assert f"Redis server {home}" in weir.post({"client": 7, "n": 5}, queue="strict").expect(503)["detail"]
    servers[home].start()
    eventually(lambda: weir.post({"client": 7, "n": 6}, queue="strict", wait=30).expect(201))


def test_an_ordered_queue_that_has_moved_waits_for_the_jobs_on_its_old_server(db, serve, redis):
    db.sql(TABLE)
    servers = {name: redis() for name in "ab"}
    queues = "[queue t]\nstore = redis\nordered = true\n"
    current = serve(queues + sections(servers, draining="b"))
    outdated = serve(queues + sections(servers, draining="b"))
    current.pause()
    outdated.post({"n": 1}).expect(202)
    current.reload(queues + sections(servers, draining="a"))
    eventually(lambda: server_status(current, "a")["draining"])
    current.post({"n": 2}).expect(202)
    assert has_streams(servers["b"]) and "newer list of Redis servers" in outdated.post({"n": 0}).expect(503)["detail"]

    polls = count_polls(servers["a"])  # so that only the rule on rings, and no lack of news, holds the new lane
    outdated.kill()
    eventually(lambda: count_polls(servers["a"]) > polls + 10, "the old server is polled")
    servers["a"].kill()
    current.resume()
    assert current.post({"n": 3}, wait=1)["state"] == "queued" and db.count() == 0
    servers["a"].start()
    current.drain()
    assert db.column("select n from t order by id") == [1, 2, 3]


def test_a_frozen_server_is_passed_over_and_its_jobs_are_settled_when_it_thaws(db, serve, redis):
    db.sql(TABLE)
    servers = {name: redis() for name in "ab"}
    weir = serve("[queue t]\nstore = redis\n" + sections(servers))
    with NumberedLoad([weir], clients=4) as load:
        load.more()
        servers["a"].process.send_signal(signal.SIGSTOP)
        weir.wait_for_log("Redis server a: it does not answer")
        weir.post({"client": 99, "n": 0}).expect(202)
        servers["a"].process.send_signal(signal.SIGCONT)
        weir.wait_for_log("Redis server a takes jobs again")
        load.more()
    weir.drain()
    rows = db.rows("select client, n from t")
    assert set(load.acknowledged) <= set(rows) and len(rows) == len(set(rows))


@pytest.mark.parametrize("how, mode", [("SIGKILL", "insert"), ("SIGSTOP", "insert"), ("SIGSTOP", "upsert")])
def test_another_worker_takes_the_lane_of_one_that_dies_or_freezes_inside_a_batch(db, serve, redis, how, mode):
    """An insert leaves the server inside a COPY, and an upsert between statements."""
    db.sql("create table t (n int primary key)")
    rows = 3
    config = f"[queue t]\nstore = redis\nmode = {mode}\nlock_timeout = 50s\n" + redis().section("a")
    front, first = serve(config, args=["--no-workers"]), serve(config, command="work")
    with db.connect() as holder:
        holder.execute("lock table t in share mode")
        job = front.post([{"n": n} for n in range(rows)]).expect(202)["id"]
        eventually(lambda: db.count("pg_locks where relation = 't'::regclass and not granted"))
        first.kill() if how == "SIGKILL" else first.signal(signal.SIGSTOP)
    try:
        serve(config, command="work")
        assert front.job(job, wait=12)["state"] == "done"
    finally:
        if first.process:
            first.signal(signal.SIGCONT)
    front.post({"n": rows}, wait=30).expect(201)
    assert db.column("select n from t order by n") == list(range(rows + 1))
