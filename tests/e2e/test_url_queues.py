"""URL queues: what is sent, and what each reply does to its rows."""

import contextlib
import json
import subprocess
import time

import psycopg
import pytest

from harness import ROOT, eventually, free_port
from harness.receiver import SECRET, Receiver, url_queue

VERIFY = """
    const { Webhook } = require("standardwebhooks");
    const [secret, headers, body] = process.argv.slice(1);
    new Webhook(secret).verify(body, JSON.parse(headers));
"""
CALLBACK = "[callback done]\nfunction = done"
CALLS = """
    create table calls (rows jsonb, info jsonb);
    create function done(rows jsonb, info jsonb) returns boolean language sql as
    'insert into calls values (rows, info); select false'"""


def status_in_row(data):
    return data["rows"][0].get("status", 200)


def test_a_row_is_sent_signed_with_every_digit_and_counts_as_written(db, serve, receiver):
    weir = serve(url_queue(receiver.url.replace("//", "//me:hush@") + "/mail?key=hush"))
    job = weir.post('{"n": 9007199254740993.10, "to": "微博"}', wait=30, name="welcome").expect(201)["id"]
    ((path, headers, body),) = receiver.requests
    assert path == "/mail?key=hush" and "9007199254740993.10" in body and json.loads(body)["type"] == "job.run"
    (data,) = receiver.data
    assert data["rows"][0]["to"] == "微博"
    assert data["info"].items() >= {"job": job, "queue": "t", "name": "welcome", "attempt": 1, "row": 1}.items()
    subprocess.run(["node", "-e", VERIFY, SECRET, json.dumps(headers), body], cwd=ROOT / "tests", check=True)
    weir.assert_balanced(written=1, pending=0)
    assert weir.queue()["target"] == receiver.url + "/mail"
    assert "hush" not in weir.log + weir.run("check").stdout and not db.count("weir.jobs")
    weir.post({"n": 1}, dry_run=True).expect(202)
    weir.post("[1]").expect(422)


@pytest.mark.quick
def test_a_job_is_cut_into_requests_and_an_atomic_one_is_not(serve, receiver):
    weir = serve(url_queue(receiver.url, "rows_per_request = 2"))
    weir.post("n\n1\n2\n3\n4\n5\n", content_type="text/csv", wait=30).expect(201)
    sent = sorted((data["info"]["row"], [row["n"] for row in data["rows"]]) for data in receiver.data)
    assert sent == [(1, ["1", "2"]), (3, ["3", "4"]), (5, ["5"])] and len(set(receiver.ids)) == 3
    weir.post([{"n": 1}] * 5, atomic=True, wait=30).expect(201)
    assert len(receiver.data[-1]["rows"]) == 5
    receiver.status = 422
    weir.post([{"n": 1}, {"n": 2}, {"n": 3}], wait=30).expect(422)
    assert sorted((row["row"], json.loads(row["payload"])["n"]) for row in weir.failed()) == [(1, 1), (2, 2), (3, 3)]
    weir.assert_balanced(written=10, failed=3)


@pytest.mark.quick
def test_a_repeated_form_field_is_sent_as_an_array_also_after_a_retry(serve, receiver):
    receiver.status = 422
    weir = serve(url_queue(receiver.url))
    form = "topic=news&to=li&topic=offers&size[]=s"
    weir.post(form, content_type="application/x-www-form-urlencoded", name="contact", wait=30).expect(422)
    receiver.status = 200
    weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)
    weir.assert_balanced(written=1)
    assert receiver.rows == [{"topic": ["news", "offers"], "to": "li", "size[]": "s"}] * 2
    assert [data["info"]["name"] for data in receiver.data] == ["contact"] * 2


def test_the_reply_decides_the_row_and_failed_rows_can_be_fixed_and_retried(serve, receiver):
    receiver.status, receiver.reply_body = status_in_row, b"no such\r\nuser \xff\0" + b"x" * 200_000
    weir = serve(url_queue(receiver.url, "backoff = 20ms\nmax_attempts = 3"))
    statuses = [200, 299, 307, 400, 410, 422, 500]
    assert weir.post([{"status": status} for status in statuses], wait=30).expect(200)["failed"] == 5
    failed = {row["sqlstate"]: row for row in weir.failed()}
    attempts = {"WR307": 3, "WR400": 3, "WR410": 1, "WR422": 1, "WR500": 3}
    assert {sqlstate: row["attempts"] for sqlstate, row in failed.items()} == attempts
    assert failed["WR422"]["detail"].startswith("the receiver answered 422: no such  user")
    assert len(failed["WR422"]["detail"]) < 320
    assert {path for path, _, _ in receiver.requests} == {"/"} and len(set(receiver.ids)) == len(statuses)
    assert [data["info"]["attempt"] for data in receiver.data if status_in_row(data) == 500] == [1, 2, 3]
    assert weir.metric('url_attempts_total{queue="t",result="failed"}') == 11
    assert weir.metric('url_attempts_total{queue="t",result="succeeded"}') == 2

    weir.put(f"/v1/queues/t/failed/{failed['WR422']['id']}", {"status": 201}).expect(202)
    weir.assert_balanced(written=3, failed=4)
    receiver.status = 204
    weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)
    weir.assert_balanced(written=7, failed=0)
    assert weir.job(failed["WR422"]["job"])["state"] == "done"


def test_retry_after_counts_if_it_is_longer_than_the_backoff(db, serve, receiver):
    receiver.status, receiver.reply_headers = 429, {"Retry-After": "3600"}
    weir = serve(url_queue(receiver.url, "backoff = 1ms"))
    job = weir.post({"n": 1}).expect(202)["id"]
    weir.post({"n": 2}, backoff="3h").expect(202)
    weir.assert_balanced(delayed=2)
    assert db.column("select round(extract(epoch from run_at - now()) / 3600) from weir.jobs order by 1") == [1, 3]
    receiver.status = 200
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    assert weir.job(job, wait=30)["state"] == "done" and receiver.data[-1]["info"]["attempt"] == 2


def test_silence_uses_an_attempt(serve, receiver):
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "timeout = 300ms\nbackoff = 1ms\nmax_attempts = 2"))
    (error,) = weir.post({"n": 1}, wait=30).expect(422)["errors"]
    assert error["sqlstate"] == "WR040" and "no answer" in error["detail"]
    eventually(lambda: len(receiver.requests) == 2)
    assert weir.metric('url_attempt_seconds_total{queue="t"}') >= 0.5


def test_a_receiver_out_of_reach_blocks_the_queue_and_uses_no_attempt(serve):
    port = free_port()
    weir = serve(url_queue(f"http://127.0.0.1:{port}", "max_attempts = 1"))
    job = weir.post([{"n": n} for n in range(30)]).expect(202)["id"]
    short = weir.post({"n": -1}, ttl=0.3).expect(202)["id"]
    unwanted = weir.post({"n": -2}).expect(202)["id"]
    eventually(lambda: weir.queue()["state"] == "blocked")
    assert "cannot be reached" in weir.queue()["reason"] and "cannot be reached" in weir.run("check").stdout
    assert weir.job(short, wait=30)["state"] == "expired"
    weir.delete(f"/v1/jobs/{unwanted}").expect(200)
    assert not weir.request("POST", "/v1/queues/t/drain", timeout=0.1)["completed"]
    assert weir.metric('url_attempts_total{queue="t",result="unreachable"}') > 0
    with contextlib.closing(Receiver(port)) as receiver:
        weir.drain()
        assert weir.job(job)["state"] == "done"
        assert sorted(row["n"] for row in receiver.rows) == list(range(30))
        assert {data["info"]["attempt"] for data in receiver.data} == {1}
    eventually(lambda: weir.queue()["state"] == "running")
    weir.assert_balanced(written=30, expired=1, cancelled=1)


def test_a_pause_waits_for_requests_under_way_and_starts_no_more(serve, receiver):
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "concurrency = 2"))
    weir.post([{"n": n} for n in range(6)]).expect(202)
    eventually(lambda: receiver.unanswered == 2)
    assert weir.metric('url_attempts_under_way{queue="t"}') == 2
    assert not weir.pause(timeout=0.2)["completed"]
    receiver.answering.set()
    assert weir.pause()["completed"]
    weir.assert_balanced(written=2, pending=4)
    assert len(receiver.requests) == 2
    weir.resume()
    weir.assert_balanced(written=6)
    assert len(receiver.requests) == 6


def test_a_cancel_takes_a_request_that_waits_and_is_too_late_for_one_under_way(serve, receiver):
    receiver.status = lambda _: time.sleep(0.3) or 200
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "concurrency = 1"))
    first = weir.post({"n": 1}).expect(202)["id"]
    eventually(lambda: receiver.unanswered)
    second, third = (weir.post({"n": n}, delay=delay).expect(202)["id"] for n, delay in [(2, 0), (3, 600)])
    for job in second, third:
        weir.delete(f"/v1/jobs/{job}").expect(200)
    receiver.answering.set()
    weir.delete(f"/v1/jobs/{first}").expect(409)
    weir.assert_balanced(written=1, cancelled=2)
    assert receiver.rows == [{"n": 1}]


def test_a_release_reaches_a_job_that_always_has_a_request_under_way(serve, receiver):
    receiver.status = lambda _: time.sleep(0.1) or 200
    weir = serve(url_queue(receiver.url, "concurrency = 2"))
    job = weir.post([{"n": n} for n in range(400)]).expect(202)["id"]
    eventually(lambda: receiver.unanswered)
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    assert weir.request("POST", f"/v1/jobs/{job}/release", delay=600).expect(200)["state"] == "delayed"
    sent = len(receiver.requests)
    weir.assert_balanced(written=sent, delayed=400 - sent)
    receiver.status = 200
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    weir.assert_balanced(written=400)
    assert len(receiver.requests) == 400


def test_a_purge_erases_requests_that_wait_and_one_that_fails_meanwhile(db, serve, receiver):
    receiver.status = lambda _: time.sleep(0.3) or 422
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "concurrency = 1"))
    weir.post([{"uid": 7}, {"uid": 7}, {"uid": 8}]).expect(202)
    eventually(lambda: receiver.unanswered)
    receiver.answering.set()
    assert weir.request("POST", "/v1/queues/t/purge", contains='{"uid": 7}').expect(200)["completed"]
    weir.assert_balanced(pending=0, failed=1)
    assert [json.loads(row["payload"]) for row in weir.failed()] == [{"uid": 8}]


def test_a_purge_erases_a_reply_from_the_other_rows_of_its_request(serve, receiver):
    receiver.status, receiver.reply_body = 422, b"ann is unknown"
    weir = serve(url_queue(receiver.url, "rows_per_request = 2"))
    weir.post([{"to": "ann"}, {"to": "bob"}], wait=30).expect(422)
    assert [row["detail"] for row in weir.failed()] == ["the receiver answered 422: ann is unknown"] * 2
    assert weir.request("POST", "/v1/queues/t/purge", contains='{"to": "ann"}').expect(200)["failed"] == 1
    assert [row["detail"] for row in weir.failed()] == ["the receiver answered 422"]


def test_a_schedule_sends_its_row(serve, receiver):
    serve(url_queue(receiver.url) + '[schedule tick]\nqueue = t\nevery = 200ms\nrow = {"kind": "digest"}')
    eventually(lambda: len(set(receiver.ids)) > 1)
    assert receiver.rows[0] == {"kind": "digest"} and receiver.data[0]["info"]["name"] == "tick"


def test_groups_and_callbacks_follow_the_replies(db, serve, receiver):
    db.sql(CALLS)
    receiver.status = status_in_row
    weir = serve(url_queue(receiver.url, "on_failure = done") + CALLBACK)
    group = weir.request("POST", "/v1/groups", {"callback": "done"}).expect(201)["id"]
    good = weir.post([{"n": 1}, {"n": 2}], group=group, callback="done", delay=0.05).expect(202)["id"]
    bad = weir.post([{"n": 3}, {"status": 410}], group=group).expect(202)["id"]
    weir.request("POST", f"/v1/groups/{group}/close", {"jobs": 2}).expect(200)
    assert weir.get(f"/v1/groups/{group}", wait=30)["at_end"] and len(receiver.requests) == 4
    assert {data["info"]["group"] for data in receiver.data} == {group}
    eventually(lambda: db.count("calls") == 3)
    assert {info["job"]: (rows, info["status"]) for rows, info in db.rows("select * from calls")} == {
        good: ([{"n": 1}, {"n": 2}], "done"),
        bad: ([{"n": 3}, {"status": 410}], "partial"),
        None: ([], "partial"),
    }
    assert weir.metric('callback_attempts_total{callback="done",result="succeeded"}') == 3
    eventually(lambda: not db.count("weir.job_bodies"))


def test_a_job_from_sql_is_sent_only_if_its_transaction_commits(db, serve, receiver):
    weir = serve(url_queue(receiver.url))
    eventually(lambda: db.count("weir.queues"))
    with db.connect() as connection:
        connection.execute("""select weir.enqueue('t', '{"n": 0}')""")
        connection.rollback()
        (job,) = connection.execute("""select weir.enqueue('t', '[{"n": 1}, {"n": 2}]')""").fetchone()
    assert weir.job(job, wait=30)["state"] == "done" and sorted(row["n"] for row in receiver.rows) == [1, 2]

    caller = db.as_user(f"caller_{db.name}")
    db.admin.sql(f"create role {caller.user} login")
    with pytest.raises(psycopg.errors.InsufficientPrivilege) as refusal:
        caller.sql("select weir.enqueue('t', '{}')")
    db.sql(refusal.value.diag.message_hint.removeprefix("It needs ").rstrip("."))
    caller.sql("select weir.enqueue('t', '{}')")
    weir.assert_balanced(written=3)


def test_a_drain_waits_for_the_requests_that_a_function_enqueued(db, serve, receiver):
    db.sql("create function f(r jsonb) returns uuid language plpgsql as $$ begin return weir.enqueue('t', r); end $$")
    weir = serve(url_queue(receiver.url) + "[queue f]\nfunction = f")
    eventually(lambda: db.count("weir.queues") == 2)
    weir.pause()
    weir.post({"n": 1}, "f", wait=30).expect(201)
    assert not weir.request("POST", "/v1/queues/t/drain", timeout=0.2)["completed"]
    weir.resume()
    weir.drain()
    assert receiver.rows == [{"n": 1}]


def test_the_default_attempts_outlast_a_deployment(db, serve, receiver):
    receiver.status = 502
    weir = serve(url_queue(receiver.url))
    weir.post({"n": 1}).expect(202)
    eventually(lambda: db.sql("update weir.jobs set attempts = 8, run_at = now() where attempts > 0 returning id"))
    eventually(lambda: db.count("weir.jobs where attempts = 9 and run_at > now() + interval '119 minutes'"))


def test_a_backlog_of_requests_fills_the_queue(serve, receiver):
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "capacity = 64KiB"))
    replies = []
    eventually(lambda: replies.append(weir.post({"n": "x" * 4000}).status) or replies[-20:] == [503] * 20)
    receiver.answering.set()
    weir.assert_balanced(written=replies.count(202), pending=0)


def test_the_requests_for_a_slow_receiver_stay_near_capacity(db, serve, receiver):
    receiver.status = lambda _: time.sleep(0.05) or 200
    weir = serve(url_queue(receiver.url, "capacity = 128KiB"))
    for _ in range(200):
        weir.post([{"s": "x" * 1000}] * 10).expect(202, 503)
        time.sleep(0.01)
    assert 0 < db.value("select sum(body_bytes) from weir.jobs") <= 4 * 128 * 1024


def test_a_reload_that_removes_the_queue_still_records_its_replies(db, serve, receiver):
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "concurrency = 2"))
    weir.post([{"n": n} for n in range(5)]).expect(202)
    eventually(lambda: receiver.unanswered == 2)
    weir.reload("; no queue")
    eventually(lambda: weir.post({"n": 0}, dry_run=True).status == 404)
    receiver.answering.set()
    eventually(lambda: db.count("weir.jobs") == 3 and not db.count("weir.leases"), timeout=10)
    weir.reload(url_queue(receiver.url))
    weir.assert_balanced(written=5)
    assert len(receiver.requests) == 5


def test_a_cancel_that_cannot_wait_out_a_request_says_that_it_still_runs(serve, receiver):
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "timeout = 1m"))
    job = weir.post({"n": 1}).expect(202)["id"]
    eventually(lambda: receiver.unanswered)
    assert weir.delete(f"/v1/jobs/{job}").expect(503)["code"] == "still_running"
    receiver.answering.set()
    weir.assert_balanced(written=1)


def test_a_reload_sends_waiting_requests_to_the_new_url_or_table(db, serve, receiver):
    db.sql("create table t (n int)")
    nowhere = url_queue(f"http://127.0.0.1:{free_port()}")
    weir = serve(nowhere)
    for written, config in enumerate([url_queue(receiver.url), "[queue t]"], 1):
        weir.reload(nowhere)
        eventually(lambda: weir.queue()["target"] in nowhere.split())
        weir.post({"n": written}).expect(202)
        eventually(lambda: weir.queue()["state"] == "blocked")
        weir.reload(config)
        weir.assert_balanced(written=written)
        eventually(lambda: weir.queue()["state"] == "running")
    assert receiver.rows == [{"n": 1}] and db.column("select n from t") == [2]


@pytest.mark.parametrize(
    "keys, words",
    [
        ("url = http://127.0.0.1:1", "secret"),
        (f"url = ftp://127.0.0.1\nsecret = {SECRET}", "http"),
        (f"url = http://127.0.0.1:1\nsecret = {SECRET}\ntable = t", "keep one"),
        (f"url = http://127.0.0.1:1\nsecret = {SECRET}\nmode = upsert", "has a url"),
        (f"url = http://127.0.0.1:1\nsecret = {SECRET}\nordered = true", "no order"),
        (f"url = http://127.0.0.1:1\nsecret = {SECRET}\nrate = 20", "20/s"),
        (f"url = http://127.0.0.1:1\nsecret = {SECRET}\nrate = 0/s", "20/s"),
        ("concurrency = 8", "a url"),
    ],
)
def test_a_key_that_cannot_work_is_refused(module_serve, keys, words):
    done = module_serve(f"[queue t]\n{keys}", start=False).run("check")
    assert done.returncode == 2 and words in done.stderr
