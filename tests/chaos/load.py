"""Clients that post jobs of every kind, and remember what they were told.

A row's values follow from its job's number and its own, so nothing is remembered for each row.
"""

import csv
import dataclasses
import functools
import gzip
import hmac
import http.client
import io
import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

NOTES = ["plain ", 'a "quote", a comma ', "\\N \\. \t", "two\nlines ", "größer 微博 😀 ", "'); --"]
CLIENTS_FOR_EACH_QUEUE = 2
TRICKLE = 130  # requests a second, at most, from all clients of a load
BULK_SIZES, SMALL_SIZES = (100, 400, 1500), (1, 2, 5)
JSON, NDJSON, CSV = "application/json", "application/x-ndjson", "text/csv"
EVENTS = "application/vnd.events+json"  # nested, for a source
SOURCE = """
[source {0}]
verify = github
secret = chaos
key = header:X-Delivery
rows = $.events[*]
column.job = $.job
column.note = @.data.note
column.amount = @.data.amount
"""


@dataclasses.dataclass
class Job:
    number: int
    queue: str
    client: int
    rows: int  # numbered from 1
    has_bad_row: bool  # one more, numbered 0
    answer: str = "unknown"  # or acknowledged, or refused
    resends: int = 0  # with its idempotency key


@functools.cache
def template(content_type, rows, has_bad_row):
    """A body with @ in place of the job's number."""
    numbers = list(range(1, rows + 1))
    if has_bad_row:
        numbers.insert(rows // 2, 0)
    notes = [(n, NOTES[n % len(NOTES)] + "@") for n in numbers]
    if content_type == CSV:
        text = io.StringIO()
        csv.writer(text).writerows([("job", "n", "note", "amount"), *(("@", n, note, f"@.{n}") for n, note in notes)])
        return text.getvalue().encode()
    if content_type == EVENTS:
        events = [f'{{"n":{n},"data":{{"note":{json.dumps(note)},"amount":@.{n}}}}}' for n, note in notes]
        return f'{{"events":[{",".join(events)}],"job":@}}'.encode()
    objects = [f'{{"job":@,"n":{n},"note":{json.dumps(note)},"amount":@.{n}}}' for n, note in notes]
    return ("\n".join(objects) if content_type == NDJSON else f"[{','.join(objects)}]").encode()


class Load:
    """Posts in bulk while `acknowledged` is below `goal`, and otherwise a trickle."""

    def __init__(self, weir, queues, plan):
        self.jobs = []
        self.undelayed = []  # the jobs that were acknowledged at the first try, and have no delay
        self.acknowledged = self.goal = 0  # in rows
        self._weir, self._plan = weir, plan
        self._queues = list(queues) * CLIENTS_FOR_EACH_QUEUE
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._queues))
        self._clients = [self._pool.submit(self._run, *each) for each in enumerate(self._queues)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._pool.shutdown()
        for client in self._clients:
            client.result()

    def _run(self, client, queue):
        chance = random.Random(f"{self._plan.seed} client {client}")
        while not self._stopping.is_set():
            bulk = self.acknowledged < self.goal
            rows = chance.choice(BULK_SIZES if bulk else SMALL_SIZES)
            job = Job(next(self._numbers), queue, client, rows, has_bad_row=chance.random() < 0.03)
            self._deliver(job, chance)
            with self._lock:
                self.jobs.append(job)
                self.acknowledged += job.rows if job.answer == "acknowledged" else 0
            if not bulk or job.answer != "acknowledged":
                time.sleep(max(self._plan.pause, len(self._queues) / TRICKLE))

    def _deliver(self, job, chance):
        content_type = chance.choice([JSON, NDJSON, CSV, CSV, EVENTS])
        body = template(content_type, job.rows, job.has_bad_row).replace(b"@", b"%d" % job.number)
        headers, query = {"Content-Type": content_type}, {}
        if chance.random() < 0.1:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        if content_type == EVENTS:
            headers["X-Hub-Signature-256"] = "sha256=" + hmac.digest(b"chaos", body, "sha256").hex()
        elif job.queue.startswith("unordered") and chance.random() < 0.1:
            query["delay"] = 0.2
        if has_key := chance.random() < 0.2:
            headers["X-Delivery" if content_type == EVENTS else "Idempotency-Key"] = str(job.number)
        job.answer = self._post(job, body, headers, query)
        if job.answer == "acknowledged" and not query:
            self.undelayed.append(job)
        while has_key and job.answer == "unknown" and not self._stopping.wait(0.05):
            job.resends += 1
            if self._post(job, body, headers, query) == "acknowledged":
                job.answer = "acknowledged"

    def _post(self, job, body, headers, query):
        path = f"/in/{job.queue}" if headers["Content-Type"] == EVENTS else f"/v1/queues/{job.queue}/rows"
        try:
            reply = self._weir.request("POST", path, body, headers=headers, **query).expect(202, 503)
        except (OSError, http.client.HTTPException):
            return "unknown"
        if reply.status == 202:
            return "acknowledged"
        return "unknown" if "may or may not" in reply.text else "refused"
