"""A seeded random mix of every control, on two processes at once. WEIR_TEST_SEED picks another seed."""

import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

SEED = int(os.environ.get("WEIR_TEST_SEED", 1))
CLIENTS, STEPS = 4, 60
DDL = """
create table parent (n int primary key);
create table t (id int not null, n int check (n > 0), parent int references parent)
"""


class Actor:
    """One client, with rows of its own."""

    def __init__(self, number, processes):
        self.random = random.Random(f"{SEED} {number}")
        self.ids = itertools.count(number * 100_000)
        self.processes = processes
        self.jobs = {}  # the ids of each job's rows
        self.valid, self.cancelled = set(), set()

    def play(self):
        moves = [self.post] * 9 + [self.cancel, self.release] * 2
        moves += [self.pause, self.resume, self.resume, self.retry, self.forget, self.fix, self.restart, self.audit]
        self.post(self.processes[0])
        for _ in range(STEPS):
            self.random.choice(moves)(self.random.choice(self.processes))
        return self

    def post(self, weir):
        faults = [{}] * 6 + [{"n": 0}, {"parent": 1}]
        rows = [{"id": next(self.ids), **self.random.choice(faults)} for _ in range(self.random.randint(1, 4))]
        options = self.random.choice([{}, {}, {"delay": 0.05}, {"delay": 3600}, {"ttl": 0.02}, {"atomic": True}])
        job = weir.post(rows, backoff="10ms", max_attempts=2, **options).expect(202)["id"]
        self.jobs[job] = {row["id"] for row in rows}
        if "ttl" not in options and "atomic" not in options:
            self.valid |= {row["id"] for row in rows if len(row) == 1}

    def recent_job(self):
        return self.random.choice(list(self.jobs)[-4:])

    def cancel(self, weir):
        job = self.recent_job()
        if weir.delete(f"/v1/jobs/{job}").expect(200, 409).status == 200:
            self.cancelled |= self.jobs[job]

    def release(self, weir):
        delay = self.random.choice([0, 0.05, 3600])
        weir.request("POST", f"/v1/jobs/{self.recent_job()}/release", delay=delay).expect(200, 409)

    def pause(self, weir):
        weir.pause(timeout=self.random.choice([0, 10]))

    def resume(self, weir):
        weir.resume()

    def retry(self, weir):
        weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)

    def forget(self, weir):
        weir.delete("/v1/queues/t/failed", job=self.recent_job()).expect(200)

    def fix(self, weir):
        for row in weir.failed(limit=2):
            weir.put(f"/v1/queues/t/failed/{row['id']}", {"id": json.loads(row["payload"])["id"]}).expect(202, 404)

    def restart(self, weir):
        weir.request("POST", "/v1/workers/restart").expect(202)

    def audit(self, weir):
        counts = weir.counts()
        assert min(counts.values()) >= 0 and 2 * counts["accepted"] == sum(counts.values()), counts


@pytest.mark.races_only
def test_the_counts_balance_after_a_random_mix(db, serve):
    db.sql(DDL)
    processes = [serve(), serve()]
    with ThreadPoolExecutor(CLIENTS) as pool:
        actors = list(pool.map(Actor.play, [Actor(number, processes) for number in range(CLIENTS)]))
    jobs = {job: ids for actor in actors for job, ids in actor.jobs.items()}
    weir = processes[0]
    weir.resume()
    for process in processes:
        process.drain()
    for job in db.column("select distinct job from weir.jobs"):
        weir.request("POST", f"/v1/jobs/{job}/release").expect(200, 409)

    counts = weir.assert_balanced(accepted=sum(map(len, jobs.values())), pending=0, delayed=0)
    written = db.column("select id from t")
    cancelled = set().union(*(actor.cancelled for actor in actors))
    assert len(set(written)) == len(written) == counts["written"]
    assert len(cancelled) == counts["cancelled"] and not cancelled & set(written)
    assert set().union(*(actor.valid for actor in actors)) - cancelled <= set(written)
    assert counts["failed"] == db.count("weir.failed_rows")
    for job, ids in jobs.items():
        found = len(ids.intersection(written))
        states = {"done"} if found == len(ids) else {"partial"} if found else {"failed", "expired", "cancelled"}
        assert weir.job(job)["state"] in states
