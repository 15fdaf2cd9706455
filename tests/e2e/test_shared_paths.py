"""Sources that share a path: a request is stored for all of their queues or for none."""

import gzip
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.flood import Load

DDL = "; ".join(f"create table {name} (id serial, n int check (n <> 13), pad text)" for name in "abc")
STORES = ["journal", "postgres"]


def config(queues="", sources="", **of_queue):
    return "".join(
        f"[queue {name}]\n{queues}\n{of_queue.get(name, '')}\n"
        f"[source {name}]\npath = /events\nwhen = search(@.to, '{name}')\n{sources}\n"
        for name in "abc"
    )


def send(weir, *rows, **options):
    """Each row is the queues that it is for, its number, and perhaps its padding."""
    return weir.request("POST", "/events", [dict(zip(("to", "n", "pad"), row)) for row in rows], **options)


def stored(weir, db=None):
    for name in "abc":
        weir.drain(name)
    return [(db or weir.db).column(f"select n from {name} order by id") for name in "abc"]


def jobs(reply, *keys):
    return [tuple(job[key] for key in keys) for job in reply["jobs"]]


@pytest.fixture(autouse=True)
def tables(db):
    db.sql(DDL)


@pytest.mark.quick
@pytest.mark.parametrize("store", STORES)
def test_each_source_that_takes_rows_gets_a_job(serve, store):
    weir = serve(config(f"store = {store}"))
    reply = send(weir, ("ab", 1), ("b", 2), ("z", 3)).expect(202)
    assert jobs(reply, "source", "queue", "state", "rows") == [("a", "a", "queued", 1), ("b", "b", "queued", 2)]
    assert [weir.job(job["id"], wait=20)["queue"] for job in reply["jobs"]] == ["a", "b"]
    assert jobs(send(weir, ("c", 4)).expect(202), "source", "rows") == [("c", 1)]
    assert jobs(send(weir, ("z", 5)).expect(202), "source", "rows") == [("a", 0)]
    assert send(weir, ("abc", 6), ("c", "x")).expect(422)["detail"].startswith("source c: row 2")
    large = gzip.compress(json.dumps([{"to": "abc", "n": 7, "pad": "x" * 900_000}]).encode())
    weir.request("POST", "/events/", large, headers={"Content-Encoding": "gzip"}).expect(202)
    assert stored(weir) == [[1, 7], [1, 2, 7], [4, 7]]
    counts = [(s["requests"], s["accepted_rows"], s["filtered_rows"]) for s in weir.get("/v1/sources")["items"]]
    assert counts == [(5, 2, 4), (5, 3, 3), (5, 2, 4)]
    operation = weir.get("/openapi.json")
    assert operation.text.count('"/events"') == 1 and "queue c" in operation["paths"]["/events"]["post"]["description"]


@pytest.mark.parametrize("store", STORES)
def test_a_wait_is_for_every_job_and_tells_of_the_worst(db, serve, store):
    weir = serve(config(f"store = {store}", "wait = 3"))
    assert jobs(send(weir, ("abc", 1)).expect(201), "state") == [("done",)] * 3
    assert [db.count(name) for name in "abc"] == [1, 1, 1]
    partial = send(weir, ("abc", 2), ("b", 13)).expect(200)
    assert (partial["queue"], jobs(partial, "state")) == ("b", [("done",), ("partial",), ("done",)])
    assert send(weir, ("a", 3), ("c", 13)).expect(422)["queue"] == "c"
    weir.pause("a")
    weir.pause("b")
    began = time.monotonic()
    assert jobs(send(weir, ("abc", 4)).expect(202), "state") == [("queued",), ("queued",), ("done",)]
    assert time.monotonic() - began < 5.9
    weir.resume("a")
    weir.resume("b")
    assert stored(weir) == [[1, 2, 3, 4], [1, 2, 4], [1, 2, 4]]


def test_a_stop_answers_a_request_that_waits_for_several_jobs(serve):
    weir = serve("drain_timeout = 200ms\n" + config(sources="wait = 600"))
    weir.pause("a")
    weir.pause("b")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(send, weir, ("abc", 1))
        eventually(lambda: weir.db.count("c"))
        weir.stop()
        assert jobs(reply.result().expect(202), "queue") == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize("store", STORES)
def test_a_key_makes_a_retry_safe_for_every_queue(serve, store):
    weir = serve(config(f"store = {store}", "key = header:X-Id"))
    first, again = (send(weir, ("ac", 1), headers={"X-Id": "k"}).expect(202) for _ in range(2))
    assert jobs(first, "id") == jobs(again, "id")
    assert "Idempotent-Replayed" in again.headers and "Idempotent-Replayed" not in first.headers
    weir.restart(kill=True)
    send(weir, ("ac", 1), headers={"X-Id": "k"}).expect(202)
    assert stored(weir) == [[1], [], [1]]


@pytest.mark.parametrize("store", STORES)
def test_a_full_queue_refuses_the_requests_that_have_rows_for_it(serve, store):
    settings = config(f"store = {store}", b="capacity = 64KiB")
    weir = serve(settings)
    other = serve(settings) if store == "postgres" else weir  # so that only PostgreSQL knows how full it is
    weir.pause("b")
    send(weir, ("abc", 1, "x" * 40_000)).expect(202)
    assert "queue b is full" in send(other, ("abc", 2, "x" * 40_000)).expect(503)["detail"]
    eventually(lambda: all(source["refused"] for source in other.get("/v1/sources")["items"]))
    send(other, ("ac", 3, "x" * 40_000)).expect(202)
    weir.resume("b")
    eventually(lambda: send(other, ("abc", 4, "x" * 40_000)).status == 202)
    assert list(map(sorted, stored(weir))) == [[1, 3, 4], [1, 4], [1, 3, 4]]


@pytest.mark.parametrize("fault", ["full", "broken"])
def test_a_request_that_a_failing_disk_refuses_reaches_no_queue(serve, on_faulty_disk, tmp_path, fault):
    weir = serve(config(), env=on_faulty_disk)
    send(weir, ("abc", 1)).expect(202)
    (tmp_path / fault).touch()
    send(weir, ("abc", 2)).expect(503)
    (tmp_path / fault).unlink()
    eventually(lambda: send(weir, ("abc", 3)).status == 202)
    weir.restart(kill=True)
    assert stored(weir) == [[1, 3]] * 3


@pytest.mark.parametrize("is_torn", [False, True], ids=["whole", "torn"])
def test_a_request_that_only_the_write_ahead_log_has_is_dumped_and_written_whole_or_not_at_all(serve, is_torn):
    weir = serve(config())
    for name in "abc":
        weir.pause(name)
    first = send(weir, ("abc", 1)).expect(202)
    last = send(weir, ("ab", 2), ("c", 2, "<last>")).expect(202)
    weir.kill()
    for path in weir.data_dir.glob("queues/*/*/*.v1"):  # as a power cut may leave them
        path.write_bytes(bytes(path.stat().st_size))
    if is_torn:
        (log,) = weir.data_dir.glob("wal/*")
        log.write_bytes(log.read_bytes().replace(b"<last>", bytes(6)))

    ids = jobs(first, "id") + jobs(last, "id") * (not is_torn)
    assert f"intact jobs: {len(ids)}, faults: 0" in weir.run("journal", "verify").stdout
    assert sorted((json.loads(line)["id"],) for line in weir.run("journal", "dump").stdout.splitlines()) == sorted(ids)
    weir.start()
    for name in "abc":
        weir.resume(name)
    assert stored(weir) == [[1] if is_torn else [1, 2]] * 3


class Senders(Load):
    """Clients that go on through refusals and kills. Each sends its own rising numbers to the servers in turn."""

    def __init__(self, servers, clients):
        super().__init__(clients)
        self.servers = servers

    def _run(self, client):
        for turn, n in enumerate(itertools.count(100 + client, len(self._threads))):
            if not self._goes_on():
                return
            servers = self.servers
            try:
                weir = servers[turn % len(servers)]
                weir.post({"n": -1}, "abc"[turn % 3])
                if send(weir, ("abc", n)).status == 202:
                    self.acknowledged.append(n)
            except OSError:
                time.sleep(0.01)


@pytest.mark.races
@pytest.mark.parametrize("store", STORES)
def test_no_kill_leaves_a_request_in_only_some_queues(serve, store):
    weir = serve(config(f"store = {store}"))
    with Senders([weir], 6) as senders:
        for _ in range(3):
            senders.more(30)
            weir.restart(kill=True)
        senders.more(30)
    a, b, c = (sorted(n for n in numbers if n > 0) for numbers in stored(weir))
    assert a == b == c == sorted({*a, *senders.acknowledged})


@pytest.mark.races
def test_ordered_queues_keep_their_order_while_a_second_process_comes_and_goes(db, serve):
    settings = config(a="ordered = true", c="ordered = true")
    first = serve(settings)
    with Senders([first], 1) as sender:
        sender.more(30)
        second = serve(settings)
        sender.servers = [first, second]
        sender.more(30)
        second.stop()
        sender.servers = [first]
        eventually(lambda: db.count("weir.claims") == 2)
        sender.more(30)
    a, b, c = ([n for n in numbers if n > 0] for numbers in stored(first))
    assert a == c == sorted(b) == sorted({*a, *sender.acknowledged})
    assert set(db.column("select store from weir.lanes where queue = 'b'")) == {"journal", "postgres"}


def test_a_failover_is_replayed_for_every_queue(own_postgres, serve, proxy):
    db = own_postgres.database(DDL)
    line = proxy(db.port)
    weir = serve(config(sources="wait = 20\nkey = header:X-Id"), db=db.through(line))
    with own_postgres.replica() as standby:
        standby.promote()
        for n in (1, 2, 1):
            send(weir, ("abc", n), headers={"X-Id": str(n)}).expect(201)
        own_postgres.crash()
        line.target = standby.port
        eventually(lambda: stored(weir, db.through(standby)) == [[1, 2]] * 3)
        weir.stop()


def test_one_queue_can_have_two_sources_and_each_reads_what_it_needs_of_the_request(db, serve):
    weir = serve(
        "admin_token = admin\n[token app]\nsecret = app\nqueues = a\n[queue a]\n"
        "[source plain]\nqueue = a\npath = /events, /plain\ntoken = $.key\nrows = $.row\nreply = 204\n"
        "[source more]\nqueue = a\npath = /events\ntoken = $.key\nrows = $.row\nreply = 204\n"
        "column.n = header:X-N\ncolumn.pad = client_ip"
    )
    weir.token = None
    for path, key, status in (("/events", "wrong", 401), ("/events", "app", 204), ("/plain", "app", 204)):
        weir.request("POST", path, {"key": key, "row": {"n": 1}}, headers={"X-N": "2"}).expect(status)
    eventually(lambda: db.rows("select n, pad from a order by n") == [(1, None), (1, None), (2, "127.0.0.1")])


def test_each_source_reads_the_body_by_its_own_settings(serve):
    weir = serve(
        "[queue a]\n[queue b]\n[queue c]\n[source a]\npath = /events\nrows = $.x[*]\non_invalid = keep\n"
        "[source b]\npath = /events\nrows = $.x[*]\ncolumn.n = $.y[0].n\non_invalid = keep\n"
        "[source c]\npath = /events\nrows = $.y[*]"
    )
    body = b'{"x": [{"n": 1}, {"n": 2}], "y": [{"n": 3}]} {"y": [{"n": 4, "pad": "?"}], "x": [{"n": 5}]}'
    weir.request("POST", "/events", gzip.compress(body), headers={"Content-Encoding": "gzip"}).expect(202)
    assert "source c" in weir.request("POST", "/events", body.replace(b"?", b"\xe9")).expect(400)["detail"]
    assert stored(weir) == [[1, 2, 5], [3, 3, 4], [3, 4]]


def test_a_dry_run_checks_for_every_source_and_stores_nothing(serve):
    weir = serve(config(sources="dry_run = true"))
    assert send(weir, ("abc", 1)).expect(202).json == {"state": "checked", "rows": 3}
    send(weir, ("c", "x")).expect(422)
    assert stored(weir) == [[], [], []]


def test_sources_that_cannot_share_a_path_are_refused(serve):
    for settings, words in [
        (config() + "reply = 204", "the same reply"),
        (config() + "format = csv", "the same format"),
        (config() + "wait = 5", "the same wait"),
        (config(sources="verify = github\nsecret = one") + "[source d]\nqueue = a\npath = /events/", "the same verify"),
        ("admin_token = admin\n" + config() + "[token app]\nsecret = app\nsources = a, b", "add c to its sources"),
        (config("store = memory"), "give both store = journal"),
        (config(b="store = postgres"), "postgres (queue b)"),
        ("[redis r]\nurl = redis://127.0.0.1:1\n" + config("store = redis"), "redis (queue a)"),
    ]:
        done = serve(settings, start=False).run("check")
        assert done.returncode == 2 and "has the path /events too" in done.stderr and words in done.stderr, done.stderr
