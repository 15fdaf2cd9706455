"""Many queues on one Redis server share a thread, a connection and a poll."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually

TABLE = "create table t (n int)"


def queues(count, keys=""):
    return "".join(f"[queue q{n}]\ntable = t\nstore = redis\n{keys.format(n=n)}" for n in range(count))


def calls(server, command):
    found = re.search(rf"cmdstat_{command}:calls=(\d+)", server.call("INFO", "commandstats"))
    return int(found[1]) if found else 0


def threads(weir):
    return len(os.listdir(f"/proc/{weir.pid}/task"))


def test_idle_queues_add_no_thread_connection_or_command(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    weir = serve("idle_max = 20ms\n" + queues(200, "source_list = list{n}\n") + server.section("a"))
    server.call("LPUSH", "list137", '{"n": 137}')
    eventually(lambda: db.column("select n from t") == [137])
    assert threads(weir) <= 64 and len(server.call("CLIENT", "LIST").splitlines()) <= 10

    server.call("CONFIG", "RESETSTAT")
    eventually(lambda: calls(server, "exists") >= 20, "the lists are polled")
    catalogs, scripts, polls = (calls(server, command) for command in ("hgetall", "evalsha", "exists"))
    assert catalogs < 2 * polls and scripts < 2 * polls


@pytest.mark.races_only
def test_another_process_hears_of_jobs_in_any_queue_at_its_next_poll(db, serve, redis):
    db.sql(TABLE)
    config = "idle_step = 500ms\nidle_max = 500ms\n" + queues(200) + redis().section("a")
    front, _ = serve(config, args=["--no-workers"]), serve(config, command="work")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: front.post({"n": n}, queue=f"q{n}").expect(202), range(0, 200, 5)))
    eventually(lambda: db.column("select n from t order by n") == list(range(0, 200, 5)))


def test_a_change_that_was_not_announced_is_found_all_the_same(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    worker = serve(queues(5) + server.section("a"), command="work")
    worker.wait_for_log("Redis server a: appendfsync is always")
    front = serve(queues(5) + f"[redis a]\nurl = {server.url}/1", args=["--no-workers"])
    front.post({"n": 1}, queue="q3").expect(202)
    front.stop()
    for key in [*server.call("KEYS", "weir:lane:*", database=1), "weir:lanes:q3"]:
        server.call("MOVE", key, 0, database=1)
    eventually(lambda: db.count() == 1)


def test_a_queue_whose_key_is_unusable_does_not_stop_the_others(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    server.call("SET", "weir:lanes:q0", "not a hash")
    weir = serve(queues(2) + server.section("a"), ready=False)
    assert "WRONGTYPE" in weir.post({"n": 0}, queue="q0").expect(503)["detail"]
    weir.post({"n": 1}, queue="q1", wait=30).expect(201)
    server.call("DEL", "weir:lanes:q0")
    weir.wait_for_log("queue q0: Redis server a takes jobs again")
    eventually(lambda: weir.post({"n": 0}, queue="q0", wait=30).expect(201))


@pytest.mark.races
def test_a_removed_server_is_disconnected_and_can_come_back(db, serve, redis):
    db.sql(TABLE)
    first, second = redis(), redis()
    weir = serve(queues(3) + first.section("a"))
    for n, (old, new) in enumerate([(first, second), (second, first), (first, second)]):
        weir.post({"n": n}, queue="q1", wait=30).expect(201)
        weir.reload(queues(3) + new.section("a"))
        eventually(lambda: len(old.call("CLIENT", "LIST").splitlines()) == 1, "weir has left the old server")
    weir.post({"n": 3}, queue="q1", wait=30).expect(201)
    assert db.column("select n from t order by n") == [0, 1, 2, 3]
