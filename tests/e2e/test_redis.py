"""The Redis store with one server: its settings, its faults and source_list."""

import json
import shutil

import pytest

from harness import eventually

TABLE = "create table t (id serial, n int, note text)"
QUEUE = "[queue t]\nstore = redis\n"


def numbers(db):
    return db.column("select n from t order by id")


def streams(server):
    return server.call("KEYS", "weir:lane:*")


@pytest.mark.quick
def test_a_password_a_user_and_a_database_come_from_the_url(db, serve, redis):
    db.sql(TABLE)
    server = redis(password="other")
    server.call("ACL", "SETUSER", "weir", "on", ">p@ss/word", "~weir:*", "+@all", "-@dangerous", "+info", "+config")
    weir = serve(f"{QUEUE}[redis a]\nurl = redis://weir:p%40ss%2Fword@127.0.0.1:{server.port}/3")
    weir.post({"n": 1}, wait=30).expect(201)
    assert server.call("KEYS", "weir:lane:*", database=3) and not streams(server)

    weir.stop()
    for login, hint in [("weir:guess@", "user and password"), ("", "asks for a password")]:
        weir.configure(f"{QUEUE}[redis a]\nurl = redis://{login}127.0.0.1:{server.port}")
        refused = weir.run("serve")
        assert refused.returncode == 2 and hint in refused.stderr and "guess" not in refused.stderr


def test_an_evicting_server_is_refused(db, serve, redis):
    db.sql(TABLE)
    server = redis("--maxmemory-policy", "allkeys-lru")
    weir = serve(QUEUE + server.section("a"), start=False)
    for command in ("serve", "check"):
        refused = weir.run(command)
        assert refused.returncode and "set maxmemory-policy noeviction" in refused.stdout + refused.stderr
    server.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
    assert "survives a crash or a power cut" in weir.run("check").stdout
    weir.start()
    server.call("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
    eventually(lambda: "noeviction" in weir.post({"n": 1}).expect(503)["detail"], interval=0.2)


def test_a_job_whose_reply_was_lost_is_acknowledged_and_written_once(db, serve, redis, proxy):
    db.sql(TABLE)
    way = proxy(redis().port)
    weir = serve(f"{QUEUE}[redis a]\nurl = redis://127.0.0.1:{way.port}")
    weir.post({"n": 1}).expect(202)
    dropped = way.drop_reply(rb"EVALSHA(?s:.*)unanswered")
    job = weir.post({"n": 2, "note": "unanswered"}).expect(202)
    assert dropped.is_set() and weir.job(job["id"], wait=30)["state"] == "done"
    weir.wait_ready()
    weir.post({"n": 3}, wait=30).expect(201)
    assert numbers(db) == [1, 2, 3]
    weir.assert_balanced(accepted=3, written=3)


@pytest.mark.parametrize("noticed_by", ["weir", "postgresql"])
def test_a_server_that_was_rolled_back_is_reported_and_hides_no_new_job(db, serve, redis, tmp_path, noticed_by):
    db.sql(TABLE)
    server = redis()
    weir = serve(QUEUE + server.section("a"))
    weir.post({"n": 1}, wait=30).expect(201)
    shutil.copytree(server.home, tmp_path / "older", ignore=shutil.ignore_patterns("log"))
    weir.post({"n": 2}, wait=30).expect(201)
    weir.pause()
    weir.post([{"n": 3}, {"n": 4}]).expect(202)
    if noticed_by == "postgresql":
        eventually(lambda: db.value("select sum(rows) from weir.lane_heads") == 4, "PostgreSQL has heard of the job")
        weir.kill()
        db.sql("update weir.lane_heads set seen_at = seen_at - interval '1 hour'")

    server.kill()
    shutil.copytree(tmp_path / "older", server.home, dirs_exist_ok=True)
    server.start()
    if noticed_by == "postgresql":
        weir.start()
    weir.wait_for_log("Redis server a has lost the last 2 jobs")
    weir.wait_ready()
    weir.post({"n": 5}).expect(202)
    weir.resume()
    weir.assert_balanced(accepted=5, written=3, failed=2)
    assert numbers(db) == [1, 2, 5] and "has lost jobs with 2 rows" in weir.failed()[0]["detail"]


@pytest.mark.parametrize("lost", ["the stream", "everything"])
def test_keys_that_vanish_become_failed_rows_and_newer_jobs_are_written(db, serve, redis, lost):
    db.sql(TABLE)
    server = redis()
    weir = serve(QUEUE + server.section("a"))
    weir.post({"n": 1}, wait=30).expect(201)
    weir.pause()
    weir.post({"n": 2}).expect(202)
    server.call(*(["DEL", *streams(server)] if lost == "the stream" else ["FLUSHALL"]))
    server.call("SCRIPT", "FLUSH")
    weir.post({"n": 3}).expect(202)
    weir.resume()
    weir.assert_balanced(accepted=3, written=2, failed=1)
    assert numbers(db) == [1, 3] and "Redis server a has lost" in weir.log


def test_a_server_out_of_memory_gives_503_until_drained_jobs_make_room(db, serve, redis):
    db.sql(TABLE)
    server = redis("--maxmemory", "4mb")
    weir = serve("retain = 1h\n" + QUEUE + server.section("a"))
    weir.pause()
    accepted = 0
    while (reply := weir.post({"n": accepted, "note": "x" * 100_000})).status == 202:
        accepted += 1
    assert accepted > 5 and "out of memory" in reply.expect(503)["detail"]
    weir.resume()
    eventually(lambda: not streams(server), "the drained stream is removed")
    weir.wait_for_log("Redis server a takes jobs again")
    weir.post({"n": accepted}, wait=30).expect(201)
    assert numbers(db) == list(range(accepted + 1))


def test_a_separate_worker_drains_what_a_front_end_accepted(db, serve, redis):
    db.sql(TABLE)
    config = "retain = 100ms\n" + QUEUE + "capacity = 64KiB\n" + (server := redis()).section("a")
    front = serve(config, args=["--no-workers"])
    assert [front.post({"n": n, "note": "x" * 6000}).status for n in range(11)] == [202] * 10 + [503]

    worker = serve(config, command="work", args=["--stop-when-empty"])
    assert worker.wait() == 0 and not worker.data_dir.exists()
    assert numbers(db) == list(range(10))
    front.wait_ready()
    eventually(lambda: not streams(server), "the drained stream is removed")
    front.assert_balanced(accepted=10, written=10)


@pytest.mark.races
def test_two_processes_empty_a_source_list_oldest_first_and_once(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    config = QUEUE + "source_list = weibo_list\nordered = true\ncapacity = 64KiB\n" + server.section("a")
    first, second = serve(config), serve(config)
    for start in range(0, 2000, 100):
        server.call("LPUSH", "weibo_list", *(json.dumps({"n": n}) for n in range(start, start + 100)))
        if start == 1000:
            first.kill()
    second.assert_balanced(accepted=2000, written=2000)
    assert numbers(db) == list(range(2000)) and server.call("LLEN", "weibo_list") == 0


def test_a_list_entry_that_is_not_json_becomes_a_failed_row(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    bad = ['a:1:{s:1:"n";i:7;}', '{"n": 8,\n"note": "cut', b'{"note": "\xe9"}', "", "42"]
    server.call("LPUSH", "weibo_list", '{\n  "n": 1\n}', *bad, '[{"n": 2}, {"n": 3}]')
    weir = serve(QUEUE + "source_list = weibo_list\n" + server.section("a"))
    weir.assert_balanced(accepted=8, written=3, failed=5)
    assert numbers(db) == [1, 2, 3]
    kept = [json.loads(row["payload"]) for row in weir.failed()]
    assert sorted(kept, key=str) == sorted([*bad[:2], '{"note": "\\xE9"}', "", 42], key=str)


def test_a_list_that_has_filled_its_server_is_still_emptied(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    server.call("LPUSH", "weibo_list", *(json.dumps({"n": n, "note": str(n) * 20_000}) for n in range(100)))
    server.call("CONFIG", "SET", "maxmemory", "3mb")
    weir = serve(QUEUE + "source_list = weibo_list\ncapacity = 1MiB\n" + server.section("a"), ready=False)
    weir.assert_balanced(accepted=100, written=100)


def test_entries_that_cannot_be_read_cost_only_their_own_jobs(db, serve, redis):
    db.sql(TABLE)
    server = redis()
    weir = serve(QUEUE + "batch_rows = 1\n" + server.section("a"))
    weir.pause()
    for n in range(6):
        weir.post({"n": n}).expect(202)
    [stream] = streams(server)
    entries = server.call("XRANGE", stream, "-", "+")
    server.call("DEL", stream)
    for n, (entry, fields) in enumerate(entries):
        server.call("XADD", stream, entry, *fields[:-1], "rot" if n in (1, 2, 3) else fields[-1])
    weir.resume()
    weir.assert_balanced(accepted=6, written=3, failed=3)
    assert numbers(db) == [0, 4, 5]
