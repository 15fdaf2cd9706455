"""Clients that post numbered rows until told to stop, and remember which were acknowledged."""

import contextlib
import http.client
import itertools
import json
import math
import threading
import time

from .support import eventually

SLOW_POSTS_A_SECOND = 30


class Load:
    """While its `with` block lasts, each client runs _run(its number) in a thread.

    They post at full speed during more() and just after it, when most tests strike. Otherwise they go on slowly.
    """

    def __init__(self, clients):
        self.acknowledged = []
        self._slow_from = math.inf
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(client,)) for client in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def more(self, rows=100):
        """Returns once that many more rows are acknowledged."""
        goal, self._slow_from = len(self.acknowledged) + rows, math.inf
        eventually(lambda: len(self.acknowledged) >= goal, "posts are accepted", timeout=60, interval=0.005)
        self._slow_from = time.monotonic() + 0.1

    def _goes_on(self):
        is_slow = time.monotonic() > self._slow_from
        return not self._stopping.wait(is_slow * len(self._threads) / SLOW_POSTS_A_SECOND)


class Flood(Load):
    """Posts to one process. Each row is row(number); a job has up to `max_rows` of them."""

    def __init__(self, weir, queue="t", clients=3, max_rows=5, first_number=1, row=lambda n: {"n": n}, headers=None):
        super().__init__(clients)
        self.refused, self.unknown = [], []
        self._weir, self._queue, self._max_rows = weir, queue, max_rows
        self._row, self._headers = row, headers or {}
        self._numbers = itertools.count(first_number)

    def _run(self, _client):
        connection = self._weir.connection()
        for job in itertools.count():
            if not self._goes_on():
                break
            numbers = [next(self._numbers) for _ in range(1 + job % self._max_rows)]
            try:
                body = json.dumps([self._row(n) for n in numbers])
                connection.request("POST", f"/v1/queues/{self._queue}/rows", body, self._headers)
                reply = connection.getresponse()
                reply.read()
                (self.acknowledged if reply.status == 202 else self.refused).extend(numbers)
            except (OSError, http.client.HTTPException):
                self.unknown.extend(numbers)
                connection.close()
                time.sleep(0.02)
        connection.close()

    def assert_written_once(self, db, table="t"):
        """Every acknowledged row is there once, and no refused one. Returns how many rows there are."""
        written = db.column(f"select n from {table}")
        assert len(written) == len(set(written)), "rows were written twice"
        assert set(self.acknowledged) <= set(written), "acknowledged rows were lost"
        assert set(written) <= set(self.acknowledged) | set(self.unknown), "refused rows were written"
        return len(written)


class NumberedLoad(Load):
    """Each client posts its rows one after another, to the processes in turn, so that the table shows their order."""

    TABLE = "create table t (id serial, client int, n int)"

    def __init__(self, processes, clients=6):
        super().__init__(clients)
        self.processes, self.statuses = processes, set()

    def _run(self, client):
        for n in itertools.count():
            with contextlib.suppress(OSError, http.client.HTTPException):
                status = self.processes[n % len(self.processes)].post({"client": client, "n": n}).status
                self.statuses.add(status)
                if status == 202:
                    self.acknowledged.append((client, n))
            if not self._goes_on():
                return

    def assert_written_once(self, db, weir, ordered):
        acknowledged = set(self.acknowledged)
        assert self.statuses <= {202, 503}
        eventually(lambda: acknowledged <= set(db.rows("select client, n from t")), "each acknowledged row is written")
        eventually(lambda: weir.assert_balanced(pending=0, failed=0)["written"] == db.count())
        rows = db.rows("select client, n from t order by id")
        assert len(rows) == len(set(rows))
        if ordered:
            in_order = [row for row in rows if row in acknowledged]
            assert sorted(in_order, key=lambda row: row[0]) == sorted(in_order)
