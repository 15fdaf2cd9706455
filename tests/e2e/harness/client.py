"""weir's HTTP interface, as tests use it."""

import contextlib
import dataclasses
import http.client
import json
import urllib.parse

from .support import TIMEOUT, eventually

OUTCOMES = ("pending", "delayed", "written", "skipped", "failed", "expired", "cancelled", "forgotten")


def ended_with(failed, of):
    """The status of a post that has waited for its job to end, when so many of its rows failed."""
    return 201 if not failed else 200 if failed < of else 422


@dataclasses.dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)

    def __getitem__(self, name):
        return self.json[name]

    def expect(self, *statuses):
        __tracebackhide__ = True
        assert self.status in statuses, f"expected {statuses}, got {self.status}: {self.body[:1000]!r}"
        return self


class Client:
    """Each request has a connection of its own, so threads may share a client."""

    def __init__(self, port=None, token=None, tls=None):
        self.port = port
        self.token = token  # sent with every request
        self.tls = tls  # an ssl.SSLContext

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def connection(self, timeout=2 * TIMEOUT):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=timeout, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)

    def request(self, method, path, body=None, /, *, headers=None, content_type="application/json", **query):
        """A dict or a list goes as JSON, text as UTF-8, an iterator in chunks. A header set to None is left out."""
        if isinstance(body, (dict, list)):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        sent = {
            "Content-Type": None if body is None else content_type,
            "Authorization": self.token and f"Bearer {self.token}",
            **(headers or {}),
        }
        query = {name: str(value).lower() if isinstance(value, bool) else value for name, value in query.items()}
        if query:
            path += ("&" if "?" in path else "?") + urllib.parse.urlencode(query)
        with contextlib.closing(self.connection()) as connection:
            connection.request(method, path, body, {name: value for name, value in sent.items() if value is not None})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def post(self, rows, queue="t", **options):
        """Posts rows. Any other POST is request("POST", path)."""
        return self.request("POST", f"/v1/queues/{queue}/rows", rows, **options)

    def job(self, job_id, **query):
        return self.get(f"/v1/jobs/{job_id}", **query).expect(200, 202).json

    def queue(self, queue="t"):
        return self.get(f"/v1/queues/{queue}").expect(200).json

    def counts(self, queue="t"):
        """Up to a second old: see assert_balanced."""
        return self.queue(queue)["counts"]

    def metric(self, series):
        lines = self.get("/metrics").expect(200).text.splitlines()
        (value,) = [line.split()[-1] for line in lines if line.startswith(f"weir_{series} ")]
        return float(value)

    def failed(self, queue="t", **query):
        return self.get(f"/v1/queues/{queue}/failed", **query).expect(200)["items"]

    def pause(self, queue="t", **query):
        return self.request("POST", f"/v1/queues/{queue}/pause", **query).expect(200).json

    def resume(self, queue="t"):
        self.request("POST", f"/v1/queues/{queue}/resume").expect(200)

    def drain(self, queue="t", timeout=TIMEOUT):
        """Returns once every job accepted so far has left its lane, even if PostgreSQL is away for a while."""

        def drained():
            return self.request("POST", f"/v1/queues/{queue}/drain", timeout=5).expect(200)["completed"]

        eventually(drained, f"{queue} is drained", timeout)

    def assert_balanced(self, queue="t", **expected):
        """Waits until the counts balance, with the counts given as keywords. Returns all the counts."""
        __tracebackhide__ = True

        def balanced():
            counts = self.counts(queue)
            assert min(counts.values()) >= 0, counts
            assert counts["accepted"] == sum(counts[outcome] for outcome in OUTCOMES), counts
            assert {name: counts[name] for name in expected} == expected, counts
            return counts

        return eventually(balanced, interval=0.05)
