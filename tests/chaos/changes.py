"""Clients that add to counters and delete them, and the check of the table against a model.

A client has keys of its own, and sends each job until it is acknowledged, so exactly one result is right. Its keys move
on from job to job: a later delete cannot hide what went wrong earlier.
"""

import dataclasses
import http.client
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

QUEUE = "changes"
TABLE = f"create table {QUEUE} (client int, key int, total bigint, primary key (client, key));"
SETTINGS = "mode = upsert\ndelete_when = gone\nincrement = total\nreturning = total\n"
CLIENTS, ROWS, NEW_KEYS, KEYS = 2, 30, 5, 15  # the last three for each job
LAST_JOB_SECONDS = 60


@dataclasses.dataclass
class ChangeJob:
    rows: list
    returned: list | None = None  # if it was waited for, and ended in time


class ChangeLoad:
    def __init__(self, weir, plan):
        self.jobs = []  # in order, for each client
        self._weir, self._plan = weir, plan
        self._stopping = threading.Event()
        self._gives_up_at = float("inf")

    def __enter__(self):
        self._pool = ThreadPoolExecutor(CLIENTS)
        self._clients = [self._pool.submit(self._run, client) for client in range(CLIENTS)]
        return self

    def __exit__(self, failure, *_):
        self._gives_up_at = time.monotonic() + (0 if failure else LAST_JOB_SECONDS)
        self._stopping.set()
        self._pool.shutdown()
        for client in () if failure else self._clients:
            client.result()

    def _run(self, client):
        chance = random.Random(f"{self._plan.seed} changes {client}")
        for number in itertools.count():
            keys = chance.choices(range(number * NEW_KEYS, number * NEW_KEYS + KEYS), k=ROWS)
            changes = [{"gone": True} if chance.random() < 0.25 else {"total": chance.randrange(1, 1000)} for _ in keys]
            job = ChangeJob([{"client": client, "key": key, **change} for key, change in zip(keys, changes)])
            query = {"wait": 1} if chance.random() < 0.3 else {}
            while not self._post(job, f"{client} {number}", query):
                assert time.monotonic() < self._gives_up_at, "the last job of changes is not accepted"
                time.sleep(0.05)
            self.jobs.append(job)
            if self._stopping.wait(self._plan.pause):
                return

    def _post(self, job, key, query):
        try:
            reply = self._weir.post(job.rows, QUEUE, headers={"Idempotency-Key": key}, **query)
        except (OSError, http.client.HTTPException):
            return False
        if reply.status == 201:
            job.returned = reply["returned"]
        # A job that was lost beyond replay ends as failed.
        return reply.expect(201, 202, 503, *([200, 422] if "XX001" in reply.text else [])).status != 503


def apply(totals, row):
    """Returns what the row should get back."""
    key = row["client"], row["key"]
    if "gone" in row:
        return {"total": totals.pop(key)} if key in totals else None
    totals[key] = totals.get(key, 0) + row["total"]
    return {"total": totals[key]}


def check_changes(stage, jobs):
    """Returns a sentence for each kind of broken promise."""
    totals, written, misinformed = {}, 0, 0
    for job in jobs:
        returned = [apply(totals, row) for row in job.rows]
        written += len(returned) - returned.count(None)
        misinformed += job.returned not in (None, returned)
    stored = {(client, key): total for client, key, total in stage.db.rows(f"select * from {QUEUE}")}
    wrong = sorted(key for key in totals.keys() | stored.keys() if totals.get(key) != stored.get(key))
    lost = stage.db.value("select coalesce(sum(rows), 0) from weir.failed_rows where queue = %s and lost", [QUEUE])
    excused = lost if stage.may_have_gaps else 0
    counts = stage.weir.assert_balanced(QUEUE, pending=0, delayed=0, failed=excused)

    findings = []
    if len(wrong) > excused:
        findings.append(f"{QUEUE}: totals differ from the model, for {len(wrong)} keys such as {wrong[:5]}")
    if misinformed and not excused:
        findings.append(f"{QUEUE}: wrong values came back, for {misinformed} jobs")
    if counts["written"] != written and not excused:
        findings.append(f"{QUEUE}: {written} rows should be written, but the counts say {counts}")
    return findings
