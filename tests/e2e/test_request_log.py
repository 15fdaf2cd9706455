"""A request can be followed: from its line in the log to its failed rows, and to the endpoint that gets its rows."""

import json
import os
import re
import socket
import subprocess
import threading

import pytest

from harness import BINARY, eventually
from harness.receiver import SECRET, url_queue
from harness.support import clean_environment

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE_ID}-00f067aa0ba902b7-01"
ADMIN = "admin_token = the-administrator\n"
JSON_LOG = "log_format = json\n"


def ids(request_id):
    return {"X-Request-Id": request_id, "traceparent": TRACEPARENT}


def lines(log, message="request"):
    return [line for line in map(json.loads, log.split("\n")[:-1]) if message in line["message"]]


def line_of(weir, request_id):
    [line] = eventually(lambda: [line for line in lines(weir.log) if line.get("request_id") == request_id])
    return line


def send_raw(weir, text):
    client = socket.create_connection(("127.0.0.1", weir.port))
    client.sendall(text)
    return client


def post_many(weir, count, body=b"{}", headers=None):
    connection = weir.connection()
    for _ in range(count):
        connection.request("POST", "/v1/queues/t/rows?dry_run=true", body, headers or {})
        connection.getresponse().read()
    connection.close()


@pytest.mark.quick
def test_a_line_says_who_was_refused_and_why(db, serve):
    db.sql("create table t (n int check (n > 0))")
    weir = serve(
        f"{ADMIN}{JSON_LOG}request_timeout = 1s\n[queue t]\n[queue full]\ntable = t\ncapacity = 1KiB\n"
        "store = memory\nwhen_full = drop\n[source hook]\nqueue = t\n[token app]\nsecret = of-the-app\nqueues = full"
    )
    weir.post({"n": 1}, headers=ids("fine")).expect(202)
    invalid = weir.post({"n": "s3cr3t"}, headers=ids("invalid")).expect(422)
    assert invalid.headers["X-Request-Id"] == "invalid"
    weir.request("POST", "/in/hook", {}, headers={**ids("stranger"), "Authorization": "Bearer s3cr3t"}).expect(401)
    weir.post({}, headers={**ids("other"), "Authorization": "Bearer of-the-app"}).expect(403)
    weir.request("POST", '/s3cr3t"/s3cr3t', {}, headers=ids("lost")).expect(404)
    weir.post({}, delay='s3cr3t"s3cr3t', headers=ids("parameter")).expect(400)
    weir.get("/v1/queues/t/failed", contains='{"n": s3cr3t}', headers=ids("pattern")).expect(400)
    failed = weir.post({"n": 0}, wait=10, headers=ids("failed")).expect(422)
    weir.pause("full")
    eventually(lambda: weir.post([{"n": 1}] * 50, "full", headers=ids("dropped"))["state"] == "dropped")
    head = "POST /in/hook HTTP/1.1\r\nHost: a\r\nX-Request-Id: slow\r\nContent-Length: 9\r\n\r\n"
    with send_raw(weir, head.encode()) as slow:
        assert b" 408 " in slow.recv(100)

    expected = {
        "invalid": {"status": 422, "queue": "t", "token": "admin_token", "trace_id": TRACE_ID, "code": "invalid"},
        "stranger": {
            "status": 401,
            "queue": "t",
            "source": "hook",
            "cause": "the token is not one of those configured",
        },
        "other": {"status": 403, "queue": "t", "token": "app", "method": "POST", "route": "/v1/queues/{queue}/rows"},
        "lost": {"status": 404, "code": "not_found"},
        "parameter": {"status": 400, "code": "bad_request"},
        "pattern": {"status": 400, "method": "GET"},
        "failed": {"status": 422, "job": failed["id"], "cause": "the job's state is failed"},
        "dropped": {"status": 202, "queue": "full", "cause": "the queue is full, and when_full = drop"},
        "slow": {"status": 408, "source": "hook", "code": "timeout"},
    }
    for request_id, fields in expected.items():
        assert line_of(weir, request_id).items() >= fields.items()
    assert 'column "n": error 22P02' in line_of(weir, "invalid")["cause"]
    assert len(lines(weir.log)) == len(expected) and "s3cr3t" not in weir.log


@pytest.mark.quick
def test_all_requests_or_none_are_logged(db, serve):
    db.sql("create table t (n int)")
    weir = serve("request_log = all\n[queue t]")
    job = weir.post({"n": 1}, headers=ids("a b")).expect(202)["id"]
    weir.wait_for_log(
        rf"info    request status=202 method=POST route=/v1/queues/{{queue}}/rows queue=t "
        rf'request_id="a b" trace_id={TRACE_ID} job={job} ms=\d+\n'
    )
    post_many(weir, 300, headers={"X-Request-Id": "many"})
    eventually(lambda: weir.log.count("request_id=many") == 300)
    head = "POST /v1/queues/t/rows?wait=60&delay=60 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"
    send_raw(weir, head.encode()).close()
    weir.wait_for_log("status=499 .* job=")

    weir.reload("log_level = error\n[queue t]\n[queue u]\ntable = t")
    eventually(lambda: weir.post({}, "u").expect(202))
    weir.post("{", headers=ids("wanted")).expect(400)
    weir.wait_for_log("request_id=wanted")
    weir.reload("request_log = none\n[queue t]\n[queue v]\ntable = t")
    eventually(lambda: weir.post({}, "v").expect(202))
    weir.post("{", headers=ids("unwanted")).expect(400)
    weir.stop()
    assert "unwanted" not in weir.log


def test_a_line_for_a_shared_path_names_the_queue_of_its_job(db, serve):
    db.sql("create table a (n int); create table b (n int)")
    sections = "".join(f"[queue {q}]\n[source {q}]\npath = /both\nwhen = @.n == {n}\n" for n, q in enumerate("ab"))
    weir = serve(f"{JSON_LOG}request_log = all\n{sections}")
    job = weir.request("POST", "/both", {"n": 1}, headers=ids("second")).expect(202)["id"]
    assert line_of(weir, "second").items() >= {"source": "b", "queue": "b", "job": job}.items()


def test_malformed_ids_are_ignored_and_others_stay_text(db, serve):
    db.sql("create table t (n int check (n > 0))")
    weir = serve(f"{JSON_LOG}[queue t]")
    quoting = '", "status": 200, "a": "\\ %s \' @traceparent=x'
    later_version = "01" + TRACEPARENT[2:] + "-more"
    cases = [
        (quoting, later_version, quoting, TRACEPARENT),
        ("x" * 200, TRACEPARENT.upper(), "x" * 200, None),
        ("x" * 201, TRACEPARENT + "-more", None, None),
        ("a\x1b[2J", "ff" + TRACEPARENT[2:], None, None),
        (b"\xff", TRACEPARENT.replace(TRACE_ID, "0" * 32), None, None),
        ("a\tb", TRACEPARENT[:36] + "0" * 16 + "-01", None, None),
        ("", TRACEPARENT[:-1], None, None),
    ]
    for request_id, traceparent, kept_id, kept_trace in cases:
        reply = weir.post({"n": 0}, wait=10, headers={"X-Request-Id": request_id, "traceparent": traceparent})
        [row] = weir.failed(job=reply.expect(422)["id"])
        assert (reply.headers["X-Request-Id"], row["request_id"], row["traceparent"]) == (kept_id, kept_id, kept_trace)
    assert line_of(weir, quoting)["status"] == 422
    twice = b"GET /healthz HTTP/1.1\r\nHost: a\r\nX-Request-Id: first\r\nX-Request-Id: second\r\n\r\n"
    with send_raw(weir, twice) as client:
        assert re.match(rb"HTTP/1.1 200 .*X-Request-Id: first\r", client.recv(1000), re.S)


@pytest.mark.parametrize("store", ["journal", "memory", "redis", "postgres"])
def test_each_job_keeps_its_own_ids(db, serve, redis, receiver, store):
    db.sql("create table p (n int primary key); create table t (n int references p, who text)")
    receiver.status = 500
    weir = serve(
        f"[defaults]\nstore = {store}\nmax_attempts = 2\nbackoff = 10ms\n[queue t]\n"
        f"{url_queue(receiver.url, name='url')}"
        f"[callback hook]\nurl = {receiver.url}/hook\nsecret = {SECRET}\nmax_attempts = 1\n"
        + (f"[redis a]\nurl = {redis().url}" if store == "redis" else "")
    )
    sent = {
        "plain": {},
        "next": {},
        "atomic": {"atomic": True},
        "delayed": {"delay": 0.1},
        "called": {"callback": "hook"},
    }
    for queue in ("t", "url"):
        weir.pause(queue)  # so that the jobs share a batch
        for who, parameters in sent.items():
            weir.post({"n": 1, "who": who}, queue, headers=ids(who), **parameters).expect(202)
        weir.post({"n": 1, "who": None}, queue).expect(202)
        purged = [{"n": 1, "who": "purged"}, {"n": 2}]
        job = weir.post(purged, queue, delay=3600, headers=ids("purged")).expect(202)["id"]
        weir.resume(queue)
        weir.request("POST", f"/v1/queues/{queue}/purge", contains='{"n": 2}').expect(200)
        weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
        weir.assert_balanced(queue, failed=7)
        weir.request("POST", f"/v1/queues/{queue}/failed/retry", all=True).expect(202)
        for row in eventually(lambda queue=queue: len(rows := weir.failed(queue)) == 7 and rows):
            who = json.loads(row["payload"])["who"]
            assert (row["request_id"], row["traceparent"]) == (who, who and TRACEPARENT)

    eventually(lambda: [path for path, _, _ in receiver.requests].count("/hook") == 2)
    assert len(receiver.requests) == 7 * 4 + 2
    for _, headers, body in receiver.requests:
        who = json.loads(body)["data"]["rows"][0]["who"]
        assert (headers.get("X-Request-Id"), headers.get("traceparent")) == (who, who and TRACEPARENT)


def test_a_flood_of_refusals_is_counted_and_hides_no_other(db, serve):
    db.sql("create table t (n int)")
    weir = serve(f"{ADMIN}{JSON_LOG}[queue t]")
    post_many(weir, 1000)
    weir.post("{", headers=ids("another")).expect(400)
    line_of(weir, "another")

    def logged():
        return [line for line in lines(weir.log) if line.get("status") == 401]

    def left_out():
        return sum(line["count"] for line in lines(weir.log, "left out requests with status 401"))

    eventually(lambda: len(logged()) + left_out() == 1000)
    assert 100 <= len(logged()) < 500


def test_failed_deliveries_are_logged_at_a_bounded_rate(serve, receiver):
    receiver.status = 500
    weir = serve(JSON_LOG + url_queue(receiver.url, "max_attempts = 1"))
    job = weir.post([{}] * 50, headers=ids("mail")).expect(202)["id"]
    weir.assert_balanced(failed=50)
    weir.stop()
    logged = lines(weir.log, "delivery failed")
    expected = {"queue": "t", "job": job, "attempt": 1, "status": 500, "request_id": "mail", "trace_id": TRACE_ID}
    assert 5 <= len(logged) < 10 and logged[0].items() >= expected.items()
    assert sum(line["count"] for line in lines(weir.log, "left out failed deliveries of t")) == 50 - len(logged)


@pytest.mark.races
@pytest.mark.parametrize("is_read_later", [True, False])
def test_a_log_that_nobody_reads_delays_nothing(db, serve, is_read_later):
    db.sql("create table t (n int)")
    config = f"{JSON_LOG}request_log = all\n[queue t]\n"
    weir = serve(config, start=False)
    reading, writing = os.pipe()
    command = [BINARY, "serve", "--config", weir.config_path]
    weir.process = subprocess.Popen(command, stderr=writing, env=clean_environment())
    os.close(writing)
    with open(reading) as log:
        weir.wait_ready()
        count = 9000 if is_read_later else 500
        post_many(weir, count, headers={"X-Request-Id": '"' * 200})
        weir.reload(config + "[queue u]\ntable = t")
        eventually(lambda: weir.post({"n": 1}, "u", wait=10).expect(201))
        if not is_read_later:
            weir.stop()
            return
        read = []
        reader = threading.Thread(target=lambda: read.extend(log))
        reader.start()
        eventually(lambda: any("too slow" in line for line in read))
        weir.stop()
        reader.join()
    text = "".join(read)
    [left_out] = lines(text, "its reader was too slow")
    assert left_out["count"] > 0 and left_out["count"] + len(lines(text)) > count and lines(text, "reloaded")
