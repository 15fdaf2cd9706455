"""An ordered queue keeps one order, though each process has a journal of its own."""

import itertools
import signal
import threading

import pytest

from harness import eventually

TABLE = "create table t (id int generated always as identity, n int)"
ORDERED = "[queue t]\nordered = true\n"


def stores(db):
    return db.column("select store from weir.lane_heads order by store")


def order_of(db):
    return db.column("select n from t where n >= 0 order by id")


class Relay:
    """One client, which sends each number to the next of the running processes as soon as the last has its 202."""

    def __init__(self, *servers):
        self.servers, self.sent, self.lock = list(servers), 0, threading.Lock()
        self._stopping, self._failure = False, None
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        for turn in itertools.count():
            with self.lock:
                if self._stopping:
                    return
                reply = self.servers[turn % len(self.servers)].post({"n": self.sent})
                if reply.status != 202:
                    self._failure = reply.text
                    return
                self.sent += 1
            threading.Event().wait(0.001)

    def use(self, *servers):
        with self.lock:
            self.servers = servers
        goal = self.sent + 30
        eventually(lambda: self.sent >= goal or self._failure)
        assert not self._failure

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()


@pytest.mark.races
@pytest.mark.parametrize("paused", [pytest.param(False, marks=pytest.mark.races_only), True], ids=["running", "paused"])
def test_the_order_holds_while_replicas_come_and_go(db, serve, paused):
    db.sql(TABLE)
    first = serve(ORDERED)
    if paused:
        first.pause()
    with Relay(first) as relay:
        relay.use(first)
        second = serve(ORDERED)
        relay.use(first, second)
        relay.use(second)
        first.stop()
        eventually(lambda: db.count("weir.claims"))
        relay.use(second)
        first.start()
        third = serve(ORDERED)
        relay.use(first, second, third)
        relay.use(first, third)
        second.restart(kill=True)
        relay.use(first, second, third)
    third.resume()
    third.assert_balanced(written=relay.sent)
    assert order_of(db) == list(range(relay.sent))
    assert {"journal", "postgres"} <= set(db.column("select store from weir.lanes"))


@pytest.mark.quick
def test_only_queues_whose_order_matters_need_postgresql_and_only_beside_another_process(db, serve, proxy):
    db.sql("create table t (id int primary key, n int)")
    kinds = {
        "upsert": ("mode = upsert", False),
        "update": ("mode = update", False),
        "said": ("mode = upsert\nversion_column = n\nordered = true", False),
        "versioned": ("mode = upsert\nversion_column = n", True),
        "counter": ("mode = upsert\nincrement = n", True),
        "unordered": ("mode = upsert\nordered = false", True),
        "insert": ("", True),
    }
    config = "".join(f"[queue {name}]\ntable = t\n{keys}\n" for name, (keys, _) in kinds.items())
    link = proxy(db.port)
    weir = serve("drain_timeout = 1ms\n" + config, db=db.through(link))

    def accepting():
        link.refuse()
        statuses = {name: weir.post({"id": 1, "n": 1}, name).status for name in kinds}
        assert weir.get("/readyz").status == 200
        link.restore()
        return statuses

    assert accepting() == dict.fromkeys(kinds, 202)
    other = serve(config)
    eventually(lambda: weir.log.count("go through PostgreSQL") == 3)
    beside_another = {name: 202 if accepts else 503 for name, (_, accepts) in kinds.items()}
    assert accepting() == beside_another

    weir.stop()
    link.refuse()
    weir.start()
    assert accepting() == beside_another
    other.stop()
    eventually(lambda: db.count("weir.claims") == 3)
    eventually(lambda: accepting() == dict.fromkeys(kinds, 202), interval=1)


def test_rows_in_the_journal_of_a_killed_process_come_first_until_they_are_given_up(db, serve):
    db.sql(TABLE)
    killed = serve(ORDERED)
    killed.pause()
    killed.post({"n": 0}).expect(202)
    eventually(lambda: stores(db) == ["journal"])
    killed.kill()
    db.sql("update weir.processes set seen_at = now() - interval '1 hour'")
    db.sql("update weir.claims set asked_at = now() - interval '1 hour'")
    other = serve(ORDERED)
    other.resume()
    assert other.post({"n": 1}, wait=1).status == 202
    assert other.queue()["state"] == "blocked" and "recover=forget" in other.queue()["reason"]

    killed.start()
    other.assert_balanced(written=2)
    assert order_of(db) == [0, 1]
    eventually(lambda: other.queue()["state"] == "running")

    other.stop()
    eventually(lambda: db.count("weir.claims"))
    killed.pause()
    killed.post({"n": 2}).expect(202)
    eventually(lambda: stores(db).count("journal") == 3)
    killed.kill()
    db.sql("update weir.processes set seen_at = now() - interval '1 hour'")
    db.sql("update weir.claims set asked_at = now() - interval '1 hour'")
    other.start().post({"n": 3}).expect(202)
    other.request("POST", "/v1/queues/t/resume", recover="forget").expect(200)
    other.assert_balanced(written=3, forgotten=1)
    assert order_of(db) == [0, 1, 3]


def test_rows_that_a_killed_process_has_not_reported_come_first_if_it_is_soon_back(db, serve, proxy):
    db.sql(TABLE)
    link = proxy(db.port)
    killed = serve(ORDERED, db=db.through(link))
    link.refuse()
    killed.post({"n": 0}).expect(202)
    killed.kill()
    link.restore()
    other = serve(ORDERED)
    other.post({"n": 1}).expect(202)
    assert db.value("select now() - asked_at from weir.claims").total_seconds() >= 5
    db.sql("select weir.enqueue('t', '{\"n\": 2}')")
    killed.start()
    other.assert_balanced(written=3)
    assert order_of(db) == [0, 1, 2]


def test_a_process_that_starts_during_an_outage_writes_after_the_rows_that_were_handed_over(db, serve, proxy):
    db.sql(TABLE)
    leaving = serve(ORDERED)
    leaving.pause()
    leaving.post([{"n": n} for n in range(50)]).expect(202)
    leaving.stop()
    db.sql("delete from weir.pauses")
    link = proxy(db.port)
    link.refuse()
    fresh = serve(ORDERED + "batch_rows = 5", db=db.through(link), ready=False)
    fresh.post({"n": 50}).expect(202)
    link.restore()
    fresh.assert_balanced(written=51)
    assert order_of(db) == list(range(51))


def test_an_enqueued_job_waits_for_the_journal_of_another_process(db, serve):
    db.sql(TABLE)
    front = serve(ORDERED)
    front.signal(signal.SIGUSR2)
    front.wait_for_log("the workers are paused")
    front.post({"n": 0}).expect(202)
    db.sql("select weir.enqueue('t', '{\"n\": 1}')")
    other = serve(ORDERED)
    assert other.post({"n": 2}, wait=1).status == 202
    assert db.count() == 0
    front.signal(signal.SIGCONT)
    other.assert_balanced(written=3)
    assert order_of(db) == [0, 1, 2]


def test_the_order_holds_when_the_store_is_changed_to_postgres_and_back(db, serve):
    db.sql(TABLE)
    weir = serve(ORDERED)
    weir.pause()
    with Relay(weir) as relay:
        for store in ("postgres", "journal", "postgres", "memory"):
            relay.use(weir)
            weir.reload(ORDERED + f"store = {store}")
            eventually(lambda: weir.queue()["store"] == store)
        relay.use(weir)
    weir.resume()
    weir.assert_balanced(written=relay.sent)
    assert order_of(db) == list(range(relay.sent))


def test_two_connections_are_too_few_beside_another_process_and_the_refusal_says_so(db, serve):
    db.sql(TABLE)
    first = serve("db_connections = 2\n" + ORDERED)
    first.post({"n": 0}, wait=30).expect(201)
    serve(ORDERED)
    first.wait_for_log("go through PostgreSQL")
    assert "db_connections" in first.post({"n": 1}).expect(503)["detail"]


def test_a_queue_that_drops_when_full_also_does_so_when_postgresql_finds_it_full(db, serve):
    db.sql("create table t (pad text)")
    config = "idle_step = 1h\nidle_max = 1h\n" + ORDERED + "store = memory\nwhen_full = drop\ncapacity = 10000"
    filler, other = serve(config), serve(config)
    filler.pause()
    filler.wait_for_log("through PostgreSQL")
    filler.post({"pad": "x" * 9000}).expect(202)
    assert other.post({"pad": "x" * 2000}).expect(202)["state"] == "dropped"
    eventually(lambda: filler.counts()["dropped"] == 1)
