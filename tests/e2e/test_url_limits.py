"""URL queues across processes and faults: concurrency, rate, and requests whose sender or database goes away."""

import os
import resource
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import eventually
from harness.receiver import url_queue


def numbered(count, first=0):
    return [{"n": n} for n in range(first, first + count)]


def received(receiver):
    return sorted(row["n"] for row in receiver.rows)


@pytest.mark.races_only
def test_concurrency_holds_across_processes_and_each_row_is_sent_once(db, serve, proxy, redis, receiver):
    receiver.status = lambda data: time.sleep(data["rows"][0]["n"] % 7 / 1000) or 200
    receiver.answering.clear()
    far = proxy(db.port)
    far.delay = 0.002
    config = url_queue(receiver.url, "concurrency = 5\nworkers = 4\nstore = redis") + redis().section("a")
    processes = [serve(config), serve(config, db=db.through(far))]
    for n in range(0, 600, 20):
        processes[n // 20 % 2].post(numbered(20, n)).expect(202)
    eventually(lambda: receiver.unanswered == 5)
    receiver.answering.set()
    processes[0].assert_balanced(written=600, pending=0)
    assert receiver.peak == 5 and received(receiver) == list(range(600))


def test_the_rate_holds_across_processes(serve, receiver):
    processes = [serve(url_queue(receiver.url, "rate = 40/s")) for _ in range(2)]
    began = time.monotonic()
    for process in processes:
        process.post(numbered(30)).expect(202)
    processes[0].assert_balanced(written=60)
    assert all(at - began >= sent / 40 - 0.01 for sent, at in enumerate(receiver.times))
    assert len(receiver.times) == 60


@pytest.mark.quick
def test_a_higher_rate_does_not_wait_out_the_pause_of_the_lower(serve, receiver):
    weir = serve(url_queue(receiver.url, "rate = 1/h"))
    weir.post(numbered(3)).expect(202)
    weir.assert_balanced(written=1, pending=2)
    weir.reload(url_queue(receiver.url, "rate = 20/s"))
    weir.assert_balanced(written=3)


def test_requests_under_way_hold_no_worker_and_no_transaction(db, serve, receiver):
    db.sql("create table u (n int)")
    receiver.answering.clear()
    weir = serve("db_connections = 2\n" + url_queue(receiver.url, "concurrency = 100") + "[queue u]")
    weir.post(numbered(150)).expect(202)
    eventually(lambda: receiver.unanswered == 100)
    weir.post({"n": 1}, "u", wait=30).expect(201)
    busy = "pg_stat_activity where application_name = 'weir' and datname = current_database() and state <> 'idle'"
    eventually(lambda: not db.count(busy))
    receiver.answering.set()
    weir.assert_balanced(written=150)


def test_a_killed_process_gives_up_its_requests_to_another(serve, receiver):
    receiver.answering.clear()
    config = url_queue(receiver.url, "timeout = 3s\nconcurrency = 3\nmax_attempts = 1")
    first, second = serve(config), serve(config, start=False)
    first.post(numbered(5)).expect(202)
    eventually(lambda: receiver.unanswered == 3)
    first.kill()
    receiver.answering.set()
    second.start().assert_balanced(written=5)
    assert sorted(receiver.ids[3:]) == sorted(set(receiver.ids)) and len(receiver.ids) == 8


def test_a_stop_waits_for_answers_and_leaves_the_rest_for_the_next_start(db, serve, receiver):
    receiver.status = lambda _: time.sleep(0.3) or 200
    weir = serve(url_queue(receiver.url, "concurrency = 2"))
    weir.post(numbered(40)).expect(202)
    eventually(lambda: receiver.unanswered)
    weir.stop()
    assert db.count("weir.jobs") == 40 - len(receiver.requests) > 0 and not db.count("weir.leases")
    receiver.status = 200
    weir.start().assert_balanced(written=40)
    assert received(receiver) == list(range(40))


def test_a_worker_process_stops_when_all_is_sent(db, serve, receiver):
    weir = serve(url_queue(receiver.url))
    eventually(lambda: db.count("weir.queues"))
    weir.stop()
    db.sql("select weir.enqueue('t', jsonb_build_object('n', n)) from generate_series(0, 49) n")
    assert weir.run("work", "--stop-when-empty").returncode == 0
    assert received(receiver) == list(range(50)) and not db.count("weir.jobs")


@pytest.mark.races
def test_answers_outlast_an_outage_and_a_lost_commit_counts_once(db, serve, proxy, receiver):
    receiver.answering.clear()
    line = proxy(db.port)
    weir = serve(url_queue(receiver.url), db=db.through(line))
    weir.post(numbered(20)).expect(202)
    eventually(lambda: receiver.unanswered == 8)
    line.refuse()
    receiver.answering.set()
    eventually(lambda: not receiver.unanswered)
    lost = line.drop_commit_reply(after=rb"lock_answered_requests")
    line.restore()
    assert lost.wait(30)
    weir.assert_balanced(written=20, pending=0)
    assert received(receiver) == list(range(20))


def test_a_slow_name_look_up_delays_no_other_queue_and_no_stop(serve, receiver, tmp_path):
    library, mark = tmp_path / "slow_names.so", tmp_path / "mark"
    source = Path(__file__).with_name("slow_names.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": str(library), "LOOK_UP_MARK": str(mark), "ASAN_OPTIONS": sanitizer}
    weir = serve(url_queue(receiver.url) + url_queue("http://slow.invalid/", "timeout = 100ms", "slow"), env=env)
    weir.post({"n": 0}, "slow").expect(202)
    eventually(mark.exists)
    time.sleep(0.3)  # past its timeout
    weir.post({"n": 1}, wait=10).expect(201)
    eventually(lambda: "cannot be reached" in (weir.queue("slow")["reason"] or ""))
    weir.stop()


def test_hanging_receivers_leave_descriptors_for_clients_and_other_queues(serve, receiver):
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as hanging:
        url, names = f"http://127.0.0.1:{hanging.getsockname()[1]}", ["a", "b"]
        config = url_queue(receiver.url) + "".join(url_queue(url, "concurrency = 600\ntimeout = 1m", n) for n in names)
        weir = serve(config, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512)))
        for name in names:
            weir.post(numbered(600), name).expect(202)
            eventually(lambda: f'under_way{{queue="{name}"}} 0' not in weir.get("/metrics").text)
        weir.post(numbered(20), wait=10).expect(201)
        assert len(os.listdir(f"/proc/{weir.pid}/fd")) < 256
        weir.kill()
