"""run_at and unique on a post, and a queue's priority."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.gate import closed_gate, gate_sql, wait_at_gate
from harness.receiver import url_queue

TABLE = "create table t (id serial, n int check (n > 0), at timestamptz default clock_timestamp());"


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql(TABLE)
    return module_serve("[queue t]\n[queue other]\ntable = t")


def state(weir, rows, queue="t", **options):
    return weir.job(weir.post(rows, queue, **options).expect(202)["id"], wait=30)["state"]


@pytest.mark.quick
def test_a_job_runs_no_sooner_than_run_at_and_at_once_if_that_is_past(weir):
    soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=0.4)
    assert state(weir, {"n": 1}, run_at=soon.isoformat()) == "done"
    assert weir.db.value("select at from t where n = 1") >= soon
    assert weir.post({"n": 2}, run_at="2001-01-01T00:00:00Z").expect(202)["state"] == "queued"
    eventually(lambda: weir.db.count("t where n = 2"))
    assert state(weir, {"n": 3}, run_at="2099-01-01T00:00:00Z", ttl=0.05) == "expired"


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    ["2099-01-31T08:00:00Z", "2099-01-31T16:00:00+08:00", "2099-01-31t03:00-0500", "2099-01-31%2008:00:00.000+00"],
)
def test_run_at_is_read_with_its_offset(weir, text):
    job = weir.request("POST", f"/v1/queues/t/rows?run_at={text}", {"n": 4}).expect(202)
    assert job["state"] == "delayed"
    weir.drain()
    due = weir.db.value(
        "select extract(epoch from run_at - '2099-01-31 08:00Z') from weir.jobs where job = %s", [job["id"]]
    )
    assert 0 <= due < 5 and weir.job(job["id"])["run_at"].startswith("2099-01-31T08:00:0")


@pytest.mark.parametrize(
    "text", ["2099-01-31T08:00:00", "2099-01-31", "2099-02-30T08:00:00Z", "99-01-31T08:00Z", "tomorrow", "1798192800"]
)
def test_a_run_at_that_could_be_misread_is_refused(weir, text):
    assert "offset" in weir.post({"n": 4}, run_at=text).expect(400)["detail"]


def test_run_at_excludes_delay(weir):
    assert "either" in weir.post({"n": 4}, run_at="2099-01-31T08:00:00Z", delay=1).expect(400)["detail"]


def test_a_unique_key_is_held_until_its_job_ends_in_any_way(weir):
    first = weir.post({"n": 10}, unique="a", delay=600).expect(202)["id"]
    second = weir.post({"n": 11}, unique="a", wait=30)
    assert second["state"] == "duplicate" and second["id"] != first
    assert weir.job(second["id"])["duplicate_of"] == first
    assert state(weir, {"n": 12}, unique="b") == state(weir, {"n": 13}, "other", unique="a") == "done"
    weir.delete(f"/v1/jobs/{first}").expect(200)
    assert state(weir, {"n": -1}, unique="a") == "failed"
    assert state(weir, {"n": 14}, unique="a", delay=600, ttl=0.05) == "expired"
    assert state(weir, {"n": 15}, unique="a") == state(weir, {"n": 16}, unique="a") == "done"
    assert weir.db.column("select n from t where n between 10 and 19 order by n") == [12, 13, 15, 16]


def test_a_unique_key_is_held_in_the_lane_too_and_a_duplicate_counts_in_its_group(weir):
    group = weir.request("POST", "/v1/groups", {}).expect(201)["id"]
    weir.pause()
    jobs = [weir.post({"n": 20}, unique="c", group=group).expect(202)["id"] for _ in range(3)]
    weir.resume()
    assert sorted(weir.job(job, wait=30)["state"] for job in jobs) == ["done", "duplicate", "duplicate"]
    weir.request("POST", f"/v1/groups/{group}/close", {"jobs": 3}).expect(200)
    assert weir.get(f"/v1/groups/{group}", wait=30)["at_end"] and weir.db.count("t where n = 20") == 1


def test_send_takes_run_at_and_refuses_unique(weir):
    refused = weir.cli("send", "t", "-", "--unique", "k", input='{"n": 30}')
    assert refused.returncode == 2 and "duplicate" in refused.stderr
    soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=0.3)
    assert weir.cli("send", "t", "-", "--run-at", soon.isoformat(), input='{"n": 30}').returncode == 0
    assert weir.db.value("select at from t where n = 30") >= soon


@pytest.mark.races_only
def test_racing_processes_give_each_unique_key_to_one_job_and_keys_are_pruned(db, serve, receiver):
    receiver.answering.clear()
    processes = [serve("history = 1s\n" + url_queue(receiver.url, "workers = 4\nconcurrency = 50")) for _ in range(2)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: processes[n % 2].post({"n": n % 25}, unique=n % 25).expect(202), range(200)))
    processes[0].assert_balanced(skipped=175, pending=25)
    receiver.answering.set()
    processes[0].assert_balanced(written=25)
    assert sorted(row["n"] for row in receiver.rows) == list(range(25))
    eventually(lambda: not db.count("weir.unique_keys"))


def test_the_higher_queue_gets_the_next_free_worker(db, serve):
    db.sql(TABLE + gate_sql("t"))
    priorities = {"low": -1, "usual": 0, "high": 5}
    queues = "".join(f"[queue {q}]\ntable = t\nbatch_rows = 1\npriority = {p}\n" for q, p in priorities.items())
    weir = serve(queues + "[category Default]\ndefault_workers = 1\nmax_workers = 1\nmax_active_workers = 1")
    with closed_gate(db):
        for n, queue in enumerate(priorities, 1):
            weir.post([{"n": n}] * 4, queue).expect(202)
            wait_at_gate(db)
    weir.drain("low")
    assert db.column("select n from t order by id") == [1] + [3] * 4 + [2] * 4 + [1] * 3
