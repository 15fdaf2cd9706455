"""Work that any released version left unfinished is all there for this one. See scripts/make-fixture."""

import json
import shutil
import subprocess

import pytest

from harness import ROOT, eventually
from harness.receiver import SECRET

pytestmark = pytest.mark.no_schema

FIXTURES = ROOT / "tests/fixtures"


def test_a_released_fixture_is_never_made_anew():
    refused = subprocess.run([ROOT / "scripts/make-fixture", "0.2.0"], capture_output=True, text=True)
    assert refused.returncode == 1 and "never changes" in refused.stderr


def restore(fixture, db, serve, redis):
    for dump in "tables.sql", "weir.sql":
        db.sql((fixture / dump).read_text())
    config = (fixture / "weir.ini").read_text().removeprefix("[server]\n")
    if (fixture / "redis.json").exists():
        server = redis()
        for command in json.loads((fixture / "redis.json").read_text()):
            server.call(*command)
        config += server.section("a")
    weir = serve(config, start=False)
    if (fixture / "data").exists():
        shutil.copytree(fixture / "data", weir.data_dir)
        verified = weir.run("journal", "verify")
        assert verified.returncode == 0, verified.stdout + verified.stderr
    return weir.start()


def repeat_key(weir, queue, key, body, job):
    assert weir.post(body, queue, headers={"Idempotency-Key": key}, wait=30).expect(201)["id"] == job


def fix_failed_row(weir, queue, payload, mended):
    (row,) = weir.failed(queue)
    assert json.loads(row["payload"]) == payload
    weir.put(f"/v1/queues/{queue}/failed/{row['id']}", mended).expect(202)


@pytest.mark.quick
@pytest.mark.parametrize("version", sorted(path.name for path in FIXTURES.iterdir() if path.is_dir()))
def test_what_a_version_left_is_finished(db, serve, redis, version):
    expected = json.loads((FIXTURES / version / "expected.json").read_text())
    weir = restore(FIXTURES / version, db, serve, redis)
    for queue in expected["paused"]:
        eventually(lambda: weir.queue(queue)["state"] == "paused")
        weir.resume(queue)
    repeat_key(weir, **expected["key"])
    for job, values in expected.get("returned", {}).items():
        assert weir.job(job)["returned"] == values
    fix_failed_row(weir, **expected["failed"])
    for job in expected["delayed"]:
        assert weir.job(job)["state"] == "delayed"
        weir.request("POST", f"/v1/jobs/{job}/release").expect(200)

    for job in expected["done"] + expected["delayed"]:
        assert weir.job(job, wait=30)["state"] == "done"
    group = weir.get(f"/v1/groups/{expected['group']['id']}", wait=30).expect(200)
    assert (group["at_end"], group["output"]) == (True, expected["group"]["output"])
    for queue, counts in expected["counts"].items():
        weir.assert_balanced(queue, **counts)
    eventually(lambda: not db.count("weir.internal_all_calls()"))
    for query, rows in expected["queries"].items():
        assert [list(row) for row in db.rows(query)] == rows


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("state, run_at", [("waiting", "now() + interval '1 hour'"), ("failed", "null")])
def test_a_stored_webhook_keeps_its_id_its_attempts_and_its_rows(db, serve, receiver, version, state, run_at):
    for dump in "tables.sql", "weir.sql":
        db.sql((FIXTURES / version / dump).read_text())
    stored = db.value(f"update weir.calls set attempts = 3, detail = 'no', run_at = {run_at} returning id::text")
    weir = serve(f"[queue t]\n[callback done]\nurl = {receiver.url}\nsecret = {SECRET}")
    eventually(lambda: f'weir_calls_{state}{{callback="done"}} 1' in weir.get("/metrics").text)
    (call,) = weir.get("/v1/calls")["items"]
    assert call.items() >= {"id": stored, "state": state, "attempts": 3, "detail": "no", "queue": "t"}.items()
    assert not receiver.requests
    assert weir.request("POST", "/v1/calls/retry", id=stored).expect(202)["calls"] == 1
    eventually(lambda: not weir.get("/v1/calls")["total"])
    assert receiver.ids == [stored] and receiver.rows == [{"n": 2, "note": "called"}]
    assert receiver.data[0]["info"].items() >= {"job": call["job"], "status": "done"}.items()


def test_failed_rows_of_0_2_0_keep_what_their_messages_told(db, serve):
    for dump in "tables.sql", "weir.sql":
        db.sql((FIXTURES / "0.2.0" / dump).read_text())
    db.sql(
        """insert into weir.failed_rows (queue, job, "row", payload, options, accepted_at, sqlstate, detail, attempts,
                                         atomic)
        select 'old', gen_random_uuid(), 1, '{}', '', now(), 'P0001', detail, 1, true
        from unnest(array['no', 'the job is atomic, and its row 1 failed: no', 'the receiver answered 400: no'])
             detail"""
    )
    db.sql("create table other (n int)")
    serve("[queue other]")
    assert db.column("select failed_with from weir.failed_rows where queue = 'old' order by id") == [
        None,
        "job",
        "request",
    ]
