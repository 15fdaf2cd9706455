"""What is told about a job and a queue: attempts, times, reasons and refusals, and to whom."""

import contextlib
import datetime
import socket
import time

import jwt
import pytest

from harness import eventually, free_port
from harness.gate import closed_gate, gate_sql, wait_at_gate
from harness.receiver import url_queue

SECRET = "a secret of more than thirty-two bytes"
USERS = f"""admin_token = admin
[queue t]
returning = n
[source t]
column.who = claim:sub or claim:email
column.org = claim:org
column.issued = claim:iat
[source other]
queue = t
column.who = claim:sub
[token users]
jwt_secret = {SECRET}
sources = t, other
[token partners]
jwt_secret = {SECRET[::-1]}
sources = t
"""
POSTS = "create table t (n int check (n > 0), who text, org int, issued bigint)"


def signed_in(key=SECRET, **claims):
    claims = {"exp": time.time() + 600, "iat": 1, "org": 1, **claims}
    return {"Authorization": "Bearer " + jwt.encode(claims, key, "HS256")}


def moment(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def shows(weir, job, **members):
    def has_them():
        report = weir.job(job)
        assert {name: report.get(name) for name in members} == members, report
        return report

    return eventually(has_them)


def test_a_request_to_a_url_shows_each_attempt(serve, receiver):
    receiver.status = 500
    receiver.answering.clear()
    weir = serve(url_queue(receiver.url, "backoff = 1h"))
    other = serve(url_queue(receiver.url, "backoff = 1h"), args=["--no-workers"])
    before = time.time()
    job = weir.post({}).expect(202)["id"]
    eventually(lambda: receiver.requests)
    assert before - 0.001 <= moment(shows(other, job, attempts=0, running=True, reason=None)["accepted_at"])
    receiver.answering.set()
    reason = "it waits for another attempt: the receiver answered 500"
    waiting = shows(other, job, state="delayed", attempts=1, max_attempts=10, running=False, reason=reason)
    assert moment(waiting.pop("run_at")) > before + 3599 and "ended_at" not in waiting
    [listed] = weir.get("/v1/jobs", state="waiting")["items"]
    assert listed.items() >= {name: value for name, value in waiting.items() if name != "errors"}.items()
    assert "1 of 10 attempts used" in (shown := weir.cli("job", "show", job).stdout) and reason in shown

    receiver.status, before = 204, time.time()
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    done = shows(other, job, state="done", attempts=2, reason=None, running=None, accepted_at=waiting["accepted_at"])
    assert before - 0.001 <= moment(done["ended_at"]) <= time.time()

    receiver.status = 500
    cancelled, expired = (weir.post({}, max_attempts=3, **ttl).expect(202)["id"] for ttl in ({}, {"ttl": 2}))
    shows(weir, cancelled, attempts=1, max_attempts=3)
    assert weir.delete(f"/v1/jobs/{cancelled}").expect(200)["attempts"] == 1
    shows(weir, expired, state="expired", attempts=1)


@pytest.mark.quick
@pytest.mark.parametrize("atomic", [False, True])
def test_rows_of_a_table_show_their_attempts(db, serve, atomic):
    db.sql("create table p (n int primary key); create table t (n int references p); insert into p values (1)")
    weir = serve()
    plain = shows(weir, weir.post({"n": 1}, atomic=atomic)["id"], state="done", attempts=1, ended_at=None)
    assert abs(moment(plain["accepted_at"]) - time.time()) < 30
    job = weir.post([{"n": 1}, {"n": 2}], atomic=atomic, max_attempts=3, backoff="10ms,1h")["id"]
    assert "foreign key" in shows(weir, job, attempts=2, max_attempts=3)["reason"]
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    failed = shows(weir, job, state="failed" if atomic else "partial", attempts=3)
    db.sql("insert into p values (2)")
    weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)
    assert shows(weir, job, state="done")["ended_at"] > failed["ended_at"]


def test_a_job_says_why_it_waits(db, serve):
    db.sql("create table t (n int); create table parted (n int primary key) partition by list (n);" + gate_sql("t"))
    absent = url_queue(f"http://127.0.0.1:{free_port()}", name="url")
    weir = serve(f"admin_token = admin\n[queue t]\n[queue parted]\nmode = upsert\n{absent}[token app]\nsecret = app")

    def reason(job):
        return weir.job(job).get("reason", "")

    delayed = weir.post({}, delay=3600)["id"]
    shows(weir, delayed, attempts=0, running=False, reason="it is delayed until run_at")
    first = weir.post({"n": 1}, "parted")["id"]
    eventually(lambda: reason(first).startswith("it waits for a partition: no partition"))
    second = weir.post({"n": 1}, "parted")["id"]
    eventually(lambda: "an earlier row" in reason(second))

    blocked = weir.post({}, "url")["id"]
    eventually(lambda: reason(blocked).startswith("the queue is blocked: the receiver cannot be reached"))
    for reply in (
        weir.get(f"/v1/jobs/{blocked}", headers={"Authorization": "Bearer app"}),
        weir.post({}, "url", wait=0.2, headers={"Authorization": "Bearer app"}),
    ):
        assert reply["reason"] == "the queue is blocked"

    weir.pause()
    paused = weir.post({})["id"]
    assert weir.job(paused)["reason"] == weir.job(delayed)["reason"] == "the queue is paused"
    with closed_gate(db):
        weir.resume()
        wait_at_gate(db)
        shows(weir, paused, running=True)
        assert weir.job(weir.post({})["id"])["running"] is False
    weir.drain()
    with closed_gate(db):
        weir.request("POST", f"/v1/jobs/{delayed}/release").expect(200)
        wait_at_gate(db)
        shows(weir, delayed, running=True)

    weir.restart("admin_token = admin\n[queue t]")
    shows(weir, first, reason="the queue is not configured in any running process")


def test_a_user_follows_their_own_jobs_and_no_others(db, serve):
    db.sql(POSTS)
    weir, other = serve(USERS), serve(USERS)
    ann = signed_in(sub="ann")
    weir.pause()
    posted = weir.request("POST", "/in/t", {"n": 1}, headers=ann).expect(202)
    place, job = posted.headers["Location"], posted["id"]
    bobs = weir.request("POST", "/in/t", {"n": 2}, headers=signed_in(sub="bob")).expect(202)
    by_email = weir.request("POST", "/in/t", {"n": 3}, headers=signed_in(email="ann")).expect(202).headers["Location"]
    strangers = [
        signed_in(sub="bob"),
        signed_in(sub="ann", org=2),
        signed_in(sub="ann", iss="another"),
        signed_in(SECRET[::-1], sub="ann"),
        signed_in(email="ann"),
    ]
    for process in (other, weir):
        assert process.get(place, headers=ann).expect(200)["reason"] == "the queue is paused"
        assert process.get(place, headers=signed_in(sub="ann", iat=2)).expect(200)["id"] == job
        process.get(by_email, headers=signed_in(email="ann")).expect(200)
        process.get(by_email, headers=signed_in(email="bob")).expect(404)
        for stranger in strangers:
            process.get(place, headers=stranger).expect(404)
        process.get(bobs.headers["Location"], headers=ann).expect(404)
        process.get(place.replace(job, bobs["id"]), headers=ann).expect(404)
        process.get(place.removesuffix("t") + "other", headers=signed_in(sub="ann", org=2)).expect(404)
    weir.get(place.replace(job + ".", job + ".0")[:-3] + ".t", headers=ann).expect(404)
    weir.get(place, headers=signed_in(sub="ann", exp=1)).expect(401)
    weir.get(place, headers={"Authorization": None}).expect(401)
    for method, path in [
        ("GET", f"/v1/jobs/{job}"),
        ("GET", "/v1/jobs"),
        ("DELETE", place),
        ("POST", place + "/release"),
    ]:
        weir.request(method, path, headers=ann).expect(403)
    assert weir.delete(bobs.headers["Location"]).expect(200)["id"] == bobs["id"]

    weir.resume()
    assert other.get(place, headers=ann, wait=10).expect(200)["state"] == "done"
    weir.restart(kill=True)
    assert weir.get(place, headers=ann).expect(200)["state"] == "done"


def test_a_user_who_lost_a_reply_follows_the_first_job(db, serve):
    db.sql(POSTS)
    weir = serve(USERS)
    weir.pause()
    ann, bob = ({**signed_in(sub=name), "Idempotency-Key": "k"} for name in ("ann", "bob"))
    lost, again, bobs = (weir.request("POST", "/in/t", {"n": 0}, headers=user).expect(202) for user in (ann, ann, bob))
    weir.resume()
    for reply, user, first in [(again, ann, lost), (bobs, bob, bobs)]:
        report = weir.get(reply.headers["Location"], headers=user, wait=10).expect(200)
        assert (report["id"], report["state"]) == (first["id"], "failed")
    weir.get(again.headers["Location"], headers=bob).expect(404)
    assert [row["reported"] for row in weir.failed()] == [True, True]


def test_a_retry_with_a_renewed_jwt_is_written_once(db, serve):
    db.sql(POSTS)
    weir = serve(USERS)
    for claims in ({"iat": 1}, {"iat": 2}, {"iat": 3, "org": 2}):
        weir.request("POST", "/in/t", {"n": 1}, headers={**signed_in(sub="ann", **claims), "Idempotency-Key": "k"})
    weir.drain()
    assert db.column("select issued from t order by 1") == [1, 3]


@pytest.mark.no_schema
def test_a_post_while_postgres_is_away_can_be_followed(db, serve, proxy):
    db.sql(POSTS)
    link = proxy(db.port)
    weir, other = serve(USERS, db=db.through(link)), serve(USERS)
    link.refuse()
    weir.restart(ready=False)
    place = weir.request("POST", "/in/t", {"n": 1}, headers=signed_in(sub="ann")).expect(202).headers["Location"]
    weir.post("{").expect(400)
    assert [(item["status"], item["count"]) for item in weir.queue()["refused"]] == [(400, 1)]
    link.restore()
    eventually(lambda: other.get(place, headers=signed_in(sub="ann"), wait=10).expect(200)["state"] == "done")
    eventually(lambda: other.queue()["refused"])


def test_a_failed_row_says_whether_its_client_was_told(db, serve):
    db.sql(POSTS)
    weir = serve(USERS + "[source fixed]\nqueue = t\nwait = 10\nreply_body = ok\n")
    bad, mixed, ann = {"n": 0}, [{"n": 1}, {"n": 0}], signed_in(sub="ann")

    def reported(**filters):
        return [row["reported"] for row in weir.failed(**filters)]

    weir.post(bad, wait=10).expect(422)
    weir.post(mixed, wait=10).expect(200)
    weir.request("POST", "/in/fixed", bad).expect(422)
    weir.post(bad, headers={"Idempotency-Key": "k"}).expect(202)
    weir.post(bad, headers={"Idempotency-Key": "k"}, wait=10).expect(422)
    place = weir.request("POST", "/in/t", bad, headers=ann).expect(202).headers["Location"]
    assert weir.get(place, headers=ann, wait=10)["state"] == "failed"
    assert reported() == [True] * 5

    weir.job(weir.post(bad)["id"], wait=10)  # as an operator would
    assert weir.request("POST", "/in/fixed", mixed).expect(202).text == "ok"
    weir.pause()
    weir.post(bad, wait=0.1).expect(202)
    with contextlib.closing(weir.connection()) as leaving:
        leaving.request("POST", "/v1/queues/t/rows?wait=60", '{"n": 0}', {"Authorization": "Bearer admin"})
        leaving.sock.shutdown(socket.SHUT_WR)
        assert leaving.sock.recv(1) == b""
    time.sleep(0.5)  # for its look-up to be given up
    weir.resume()
    weir.assert_balanced(failed=9)
    assert (reported(reported=True), reported(reported=False)) == ([True] * 5, [False] * 4)
    assert weir.cli("failed", "list", "t", "--reported", "true").stdout.count("reported to its client") == 5
    weir.get("/v1/queues/t/failed", reported="perhaps").expect(400)

    assert weir.request("POST", "/v1/queues/t/failed/retry", reported=True).expect(202)["rows"] == 5
    eventually(lambda: reported(reported=True) == [True] * 5)
    assert "4 rows forgotten" in weir.cli("failed", "forget", "t", "--reported", "false").stdout
    weir.reload("history = 1s\n" + USERS)
    eventually(lambda: not db.count("weir.outcomes"))
    assert reported() == [True] * 5
    weir.delete("/v1/queues/t/failed", all=True).expect(200)
    assert not db.count("weir.reported_jobs")


def test_every_process_shows_the_refusals_of_the_last_minute(db, serve, shifted_clock):
    db.sql("create table t (n int); create table u (n int)")
    config = "admin_token = admin\n[queue t]\n[queue u]\n[source hook]\nqueue = t\n[source quiet]\nqueue = t"
    first, second = serve(config), serve(config, env=shifted_clock(3600))
    for value in "ab":
        first.post({"n": value}).expect(422)
    # Two processes' times are only as exact as a trip to PostgreSQL, so the last refusal comes after one.
    eventually(lambda: [item["count"] for item in second.queue()["refused"]] == [2])
    second.post({"n": "c"}).expect(422)
    first.request("POST", "/in/hook", {}, headers={"Authorization": "Bearer wrong"}).expect(401)
    second.post({}, headers={"Authorization": None}).expect(401)
    first.request("POST", "/v1/sources/hook/try", "{", content_type="image/png")
    first.get("/v1/queues/u/failed", limit="none").expect(400)
    first.post({}, "unknown").expect(404)

    def counts(refused):
        return {item["status"]: item["count"] for item in refused}

    for weir, shift in [(first, 0), (second, 3600)]:
        eventually(lambda weir=weir: counts(weir.queue()["refused"]) == {401: 2, 422: 3})
        last = weir.queue()["refused"][1]
        assert '"c"' in last["detail"] and abs(moment(last["last_at"]) - shift - time.time()) < 30
        assert [counts(source["refused"]) for source in weir.get("/v1/sources")["items"]] == [{401: 1}, {}]
        assert weir.queue("u")["refused"] == []
    assert "refused 3 with 422 in the last minute: row 1" in first.cli("status").stdout

    second.stop()
    assert counts(first.queue()["refused"]) == {401: 2, 422: 3}
    db.sql("update weir.refusals set last_at = now() - interval '20 s', counts[30] = 10, counts[50] = 100")
    assert counts(first.queue()["refused"]) == {401: 12, 422: 13}
    db.sql("update weir.refusals set last_at = now() - interval '61 s'")
    assert counts(first.queue()["refused"]) == {401: 1, 422: 2}
    eventually(lambda: not db.count("weir.refusals"))
