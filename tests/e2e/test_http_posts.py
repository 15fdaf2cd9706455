"""What a post is answered, and what its parameters and headers do."""

import gzip
import json
import uuid
from datetime import datetime, timedelta

import pytest

from harness import eventually, free_port
from harness.wire import Wire, head, whole_post


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql("create table t (n int, s text); create table paused (n int); create table growing (n int)")
    weir = module_serve("drain_timeout = 0s\n[queue t]\n[queue paused]\n[queue growing]\n[queue twin]\ntable = t")
    weir.pause("paused")
    return weir


@pytest.fixture
def tag():
    return uuid.uuid4().hex


def stored(weir, tag):
    weir.drain()
    return weir.db.column("select n from t where s = %s order by n", [tag])


def assert_problem(reply, status, code, *words):
    reply.expect(status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert (reply["status"], reply["code"]) == (status, code)
    assert all(word in reply["detail"] for word in words), reply.text


@pytest.mark.quick
def test_a_post_is_answered_with_its_job(weir, tag):
    reply = weir.post([{"n": n, "s": tag} for n in range(12)]).expect(202)
    assert reply.json == {"id": str(uuid.UUID(reply["id"])), "state": "queued", "rows": 12}
    assert reply.headers["Content-Type"] == "application/json"
    assert weir.get(reply.headers["Location"], wait=10)["state"] == "done"
    assert stored(weir, tag) == list(range(12))


@pytest.mark.quick
def test_an_empty_array_is_a_job_of_no_rows(weir):
    reply = weir.post([]).expect(202)
    assert reply["rows"] == 0
    assert weir.job(reply["id"], wait=10)["state"] == "done"


def test_a_delayed_post_says_so(weir):
    assert weir.post({"n": 1}, delay=3600).expect(202)["state"] == "delayed"


def test_a_wait_that_runs_out_is_still_an_acceptance(weir):
    reply = weir.post({"n": 1}, queue="paused", wait=0.05).expect(202)
    assert reply["state"] == "queued"
    assert reply.headers["Location"] == f"/v1/jobs/{reply['id']}"


@pytest.mark.parametrize(
    "query, words",
    [
        ("dealy=1", ["dealy", "delay"]),
        ("wiat=1", ["wiat", "wait"]),
        ("format=csv", ["format"]),
        ("delay=-1", ["delay"]),
        ("delay=soon", ["delay", "soon"]),
        ("wait=3601", ["wait", "1h"]),
        ("ttl=0", ["ttl"]),
        ("max_attempts=0", ["max_attempts"]),
        ("on_invalid=ignore", ["on_invalid", "keep"]),
        ("time_zone=Mars/Base", ["time_zone"]),
        ("atomic", ["atomic", "no value"]),
        ("group=", ["group", "no value"]),
        ("group=7", ["group"]),
        ("delay=1&delay=2", ["delay", "twice"]),
        ("name=a%0Ab", ["name", "control character"]),
        ("name=a%00b", ["name", "control character"]),
        ("name=%FF", ["name", "UTF-8"]),
        ("%FF=1", ["no parameter"]),
        ("callback=nobody", ["callback", "nobody"]),
    ],
)
def test_a_wrong_parameter_is_named(weir, query, words):
    assert_problem(weir.request("POST", f"/v1/queues/t/rows?{query}", {"n": 1}), 400, "bad_request", *words)


@pytest.mark.parametrize("query", ["?", "?&", "?name=x&", "?token=unneeded"])
def test_an_empty_query_is_no_mistake(weir, query):
    weir.request("POST", f"/v1/queues/t/rows{query}", {"n": 1}).expect(202)


def test_an_unknown_group_is_refused(weir):
    weir.post({"n": 1}, group=uuid.uuid4()).expect(404)


def test_a_group_that_has_just_ended_is_refused(weir):
    group = weir.request("POST", "/v1/groups").expect(201)["id"]
    weir.post({"n": 1}, group=group).expect(202)
    weir.request("POST", f"/v1/groups/{group}/close", {"jobs": 1}).expect(200)
    assert weir.get(f"/v1/groups/{group}", wait=10)["at_end"]
    weir.post({"n": 2}, group=group).expect(409)


def test_invalid_rows_are_listed_and_nothing_is_stored(weir, tag):
    reply = weir.post([{"n": 1, "s": tag}, {"n": "x"}, 7, {'m"': 1}])
    assert_problem(reply, 422, "invalid", "row 2")
    assert [(error["row"], error["column"]) for error in reply["errors"]] == [(2, "n"), (3, None), (4, 'm"')]
    assert reply["errors"][0]["sqlstate"] == "22P02"
    assert stored(weir, tag) == []


def test_at_most_twenty_invalid_rows_are_listed(weir):
    assert [error["row"] for error in weir.post([{"n": "x"}] * 50).expect(422)["errors"]] == list(range(1, 21))


@pytest.mark.parametrize("content_type", ["application/json", "application/x-ndjson"])
def test_a_syntax_error_is_reported_ahead_of_any_number_of_invalid_rows(weir, content_type):
    reply = weir.post('{"n": "x"}\n' * 30 + '{"n": oops}\n', content_type=content_type)
    assert_problem(reply, 400, "unreadable")
    assert "errors" not in reply.json


def test_kept_lines_count_as_rows(weir, tag):
    body = f'{{"n": 1, "s": "{tag}"}}\nbroken\n{{"n": "x"}}\n'
    assert weir.post(body, content_type="application/x-ndjson", on_invalid="keep").expect(202)["rows"] == 3
    assert stored(weir, tag) == [1]


def test_a_new_column_is_taken_without_a_restart(weir):
    weir.db.sql("alter table growing add column m int")
    eventually(lambda: weir.post({"m": 5}, queue="growing", wait=10).expect(201))
    assert weir.db.column("select m from growing") == [5]


def test_a_queue_whose_table_is_missing_checks_syntax_and_is_ready_even_when_full(db, serve):
    weir = serve("[queue t]\ncapacity = 64KiB")
    eventually(lambda: weir.queue()["state"] == "blocked")
    weir.post("{").expect(400)
    rows = [{"s": "x" * 5000}]
    weir.post(rows).expect(202)
    assert_problem(eventually(lambda: weir.post(rows * 2).expect(503)), 503, "full")
    weir.get("/readyz").expect(200)
    db.sql("create table t (s text)")
    eventually(db.count)


@pytest.mark.no_schema
def test_weir_is_not_ready_until_it_has_looked_for_its_tables(serve):
    weir = serve(f"database = host=127.0.0.1 port={free_port()}\n[queue t]", ready=False)
    assert_problem(weir.get("/readyz"), 503, "database_unavailable", "queue t")
    weir.get("/healthz").expect(200)


def test_a_queue_that_a_reload_removed_is_not_found(db, serve):
    db.sql("create table t (n int)")
    weir = serve("[queue t]\n[queue u]\ntable = t")
    weir.post({"n": 1}, queue="u").expect(202)
    weir.reload("[queue t]")
    eventually(lambda: weir.post({"n": 1}, queue="u").expect(404))
    weir.get("/readyz").expect(200)


def test_a_full_queue_refuses_or_drops(db, serve):
    db.sql("create table t (s text)")
    small = "table = t\nstore = memory\ncapacity = 64KiB\n"
    weir = serve(f"drain_timeout = 0s\n[queue t]\n{small}[queue lossy]\n{small}when_full = drop")
    rows = [{"s": "x" * 5000}] * 2
    weir.pause("lossy")
    eventually(lambda: weir.post(rows, queue="lossy").expect(202).json == {"state": "dropped", "rows": 2})
    eventually(lambda: weir.counts("lossy")["dropped"] == 2)
    weir.get("/readyz").expect(200)

    weir.pause()
    refusal = eventually(lambda: weir.post(rows).expect(503))
    assert_problem(refusal, 503, "full")
    assert refusal.headers["Retry-After"] == "1"
    assert weir.metric('refusals_total{status="503"}') == 1


def keyed(key):
    return {"Idempotency-Key": key}


def test_a_repeat_gets_the_first_id_whether_the_key_is_bare_or_quoted(weir, tag):
    first = weir.post({"n": 1, "s": tag}, headers=keyed(f'{tag}"\\')).expect(202)
    repeat = weir.post({"n": 1, "s": tag}, headers=keyed(f'"{tag}\\"\\\\"'), wait=10).expect(201)
    assert repeat["id"] == first["id"]
    assert (first.headers["Idempotent-Replayed"], repeat.headers["Idempotent-Replayed"]) == (None, "true")
    assert stored(weir, tag) == [1]


def test_a_key_with_another_body_is_refused(weir, tag):
    weir.post({"n": 1, "s": tag}, headers=keyed(tag)).expect(202)
    assert_problem(weir.post({"n": 2, "s": tag}, headers=keyed(tag)), 422, "invalid", "Idempotency-Key")
    assert stored(weir, tag) == [1]


def test_a_key_belongs_to_one_queue(weir, tag):
    for queue in ("t", "twin"):
        weir.post({"n": 1, "s": tag}, queue=queue, headers=keyed(tag), wait=10).expect(201)
    assert stored(weir, tag) == [1, 1]


@pytest.mark.parametrize("second", [1, 2], ids=["the same body", "another body"])
def test_a_cancelled_job_frees_its_key(weir, tag, second):
    first = weir.post({"n": 1, "s": tag}, headers=keyed(tag), delay=3600).expect(202)
    weir.delete(first.headers["Location"]).expect(200)
    assert weir.post({"n": second, "s": tag}, headers=keyed(tag), wait=10).expect(201)["id"] != first["id"]
    assert stored(weir, tag) == [second]


def test_an_expired_job_frees_its_key(weir, tag):
    first = weir.post({"n": 1, "s": tag}, headers=keyed(tag), delay=0.1, ttl=0.01).expect(202)
    assert weir.job(first["id"], wait=10)["state"] == "expired"
    weir.post({"n": 1, "s": tag}, headers=keyed(tag), wait=10).expect(201)
    assert stored(weir, tag) == [1]


def test_a_refused_post_does_not_use_up_its_key(weir, tag):
    weir.post({"n": "x", "s": tag}, headers=keyed(tag)).expect(422)
    weir.post({"n": 1, "s": tag}, headers=keyed(tag), wait=10).expect(201)


@pytest.mark.parametrize("key", ['""', "a\tb", "a\x01b", "\xff", "k" * 256])
def test_a_malformed_key_is_refused(weir, key):
    assert_problem(weir.post({"n": 1}, headers=keyed(key)), 400, "bad_request", "Idempotency-Key")


def test_unknown_paths_and_methods_are_told_apart(weir):
    assert_problem(weir.post({"n": 1}, queue="nowhere"), 404, "not_found", "nowhere")
    assert_problem(weir.get("/v2/anything"), 404, "not_found", "/v2/anything")
    assert_problem(weir.get("/v1/queues/%FF"), 400, "bad_request", "UTF-8")
    assert_problem(weir.post("<a/>", content_type="text/xml"), 415, "unsupported_media_type")
    refusal = weir.put("/v1/queues/t/failed")
    assert_problem(refusal, 405, "method_not_allowed", "PUT")
    assert refusal.headers["Allow"] == "GET, HEAD, DELETE, OPTIONS"


def test_a_nul_in_the_path_does_not_shorten_it(weir):
    assert_problem(weir.request("POST", "/v1/queues/t/rows%00/more", {"n": 1}), 404, "not_found")


def test_head_is_get_without_the_body(weir):
    reply = weir.request("HEAD", "/healthz").expect(200)
    assert (reply.body, int(reply.headers["Content-Length"])) == (b"", len(weir.get("/healthz").body))


def test_the_dashboard_may_load_nothing_from_elsewhere(weir):
    page = weir.get("/").expect(200)
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    weir.get("/dashboard/missing.js").expect(404)


def test_expect_100_continue_is_answered_before_the_body(weir, tag):
    body = gzip.compress(json.dumps({"n": 1, "s": tag}).encode())
    headers = ("Expect: 100-continue", "Content-Encoding: gzip", f"Content-Length: {len(body)}")
    with Wire(weir, head(*headers, path="/v1/queues/nowhere/rows")) as wire:
        wire.reply().expect(404)
    with Wire(weir, head(*headers)) as wire:
        wire.reply().expect(100)
        wire.send(body).reply().expect(202)
    assert stored(weir, tag) == [1]


def test_pipelined_requests_are_answered_in_order_across_refusals(weir):
    bodies = [b'{"n": 1}', b"{", b'{"n": "x"}', b'{"n": 2}']
    with Wire(weir, whole_post(b"{}", "/nowhere") + b"".join(map(whole_post, bodies))) as wire:
        assert [wire.reply().status for _ in range(5)] == [404, 202, 400, 422, 202]


def test_a_large_cookie_fits(weir):
    weir.post({"n": 1}, headers={"Cookie": "c=" + "x" * 7000}).expect(202)


def test_a_job_shows_its_name_and_delay_before_a_worker_has_read_it(db, serve):
    db.sql("create table t (n int)")
    weir = serve()
    weir.pause()
    options = {"name": "import", "delay": 3600, "headers": {"Idempotency-Key": "k"}}
    posted = weir.post({}, wait=0.01, **options).expect(202)
    early = weir.job(posted["id"])
    assert (posted["state"], early["state"], early["name"]) == ("delayed", "delayed", "import")
    assert weir.post({}, **options).expect(202)["state"] == "delayed"

    hurried = weir.post({}, delay=3600).expect(202)["id"]
    weir.request("POST", f"/v1/jobs/{hurried}/release", delay=0).expect(200)
    assert weir.job(hurried)["state"] == "queued"

    weir.resume()
    weir.drain()
    stored = weir.restart().job(posted["id"])["run_at"]  # by now on PostgreSQL's clock
    assert abs(datetime.fromisoformat(stored) - datetime.fromisoformat(early["run_at"])) < timedelta(seconds=10)
