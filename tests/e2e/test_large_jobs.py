"""Memory and traffic follow a job's size."""

import json

import pytest

from harness import eventually
from harness.receiver import SECRET

CSV = {"content_type": "text/csv"}


def numbers(count, header="n"):
    return header + "\n" + "".join(f"{n}\n" for n in range(count))


@pytest.mark.plain
def test_a_large_atomic_job_fails_and_is_retried_in_bounded_memory(db, serve):
    db.sql("create table t (n int constraint c check (n <> 7))")
    weir = serve()
    rows = 1500000
    weir.post("n\n" + "1\n" * (rows - 1) + "7\n", atomic=True, **CSV).expect(202)
    eventually(lambda: weir.counts()["failed"] == rows, timeout=120, interval=0.5)
    db.sql("alter table t drop constraint c")
    assert weir.request("POST", "/v1/queues/t/failed/retry", all=True).expect(202)["rows"] == rows
    eventually(lambda: weir.counts()["written"] == rows, timeout=120, interval=0.5)
    assert weir.peak_memory() < 128


@pytest.mark.plain
def test_wide_rows_take_bounded_memory(db, serve):
    names = [f"c{n}" for n in range(1000)]
    db.sql(f"create table t ({', '.join(name + ' text' for name in names)})")
    weir = serve()
    for atomic in False, True:
        weir.post(",".join(names) + "\n" + ("a," * 999 + "a\n") * 4000, atomic=atomic, wait=60, **CSV).expect(201)
    assert weir.peak_memory() < 160 and db.count() == 8000


@pytest.mark.parametrize("cause", ["constraint", "value", "extension"])
def test_the_bad_row_of_a_large_atomic_job_can_be_fixed(db, serve, cause):
    db.admin.sql("create extension ltree")
    db.sql("create table t (n int check (n >= 0), path ltree)")
    bad = {"constraint": "-1,a", "value": "x,a", "extension": "1,a..b"}[cause]
    lines = [bad if n == 70000 else f"{n},a" for n in range(120000)]
    weir = serve()
    job = weir.post("n,path\n" + "\n".join(lines), atomic=True, on_invalid="keep", wait=60, **CSV).expect(422)
    assert job["failed"] == 120000 and db.count() == 0

    entries = weir.failed(limit=1000)
    (own,) = [entry for entry in entries if "atomic" not in entry["detail"]]
    assert (own["row"], own["rows"]) == (70001, 1)
    assert len(json.loads(entries[0]["payload"])) == entries[0]["rows"] > 1
    weir.put(f"/v1/queues/t/failed/{entries[0]['id']}", {"n": 1}).expect(409)
    assert weir.put(f"/v1/queues/t/failed/{own['id']}", {"n": 70000}).expect(202)["rows"] == 120000
    assert weir.job(job["id"], wait=60)["state"] == "done"
    assert db.rows("select count(*), count(distinct n) from t") == [(120000, 120000)]


@pytest.mark.parametrize("setting", ["", "function = f"])
def test_a_large_atomic_job_waits_whole_and_is_tried_again(db, serve, setting):
    db.sql(
        """create table parent (n int primary key); insert into parent select generate_series(0, 59998);
        create table t (n int references parent);
        create function f(r jsonb) returns void language sql as $$ insert into t select (r ->> 'n')::int $$"""
    )
    weir = serve(f"[queue t]\nbackoff = 1ms, 1h\n{setting}")
    job = weir.post(numbers(60000), atomic=True, **CSV).expect(202)["id"]
    eventually(lambda: db.column("select attempts from weir.jobs") == [2])
    weir.assert_balanced(delayed=60000)
    db.sql("insert into parent values (59999)")
    weir.request("POST", f"/v1/jobs/{job}/release").expect(200)
    assert weir.job(job, wait=60)["state"] == "done"
    weir.assert_balanced(written=60000, delayed=0)
    assert weir.metric('waiting_bytes{queue="t"}') == 0


ROWS = [{"n": n, "s": f'line {n}\n"quoted", ' + "x" * 200} for n in range(4000)]
BODIES = {
    "application/json": json.dumps(ROWS, indent=1),
    "application/x-ndjson": "".join(json.dumps(row) + "\n" for row in ROWS),
    "text/csv": "n,s\r\n" + "".join(f'{row["n"]},"{row["s"].replace(chr(34), chr(34) * 2)}"\r\n' for row in ROWS),
}


@pytest.mark.parametrize("way", [*BODIES, "on_failure", "enqueue"])
def test_a_job_crosses_the_network_a_few_times_however_many_batches_it_takes(db, serve, proxy, way):
    db.sql("create table t (n int check (n % 200 <> 7), s text); create table calls (rows int)")
    db.sql(
        """create function f(r jsonb, i jsonb) returns boolean language sql as
        'insert into calls select jsonb_array_length(r); select true'"""
    )
    link = proxy(db.port)
    config = "idle_max = 1s\n[queue t]\nbatch_rows = 200\non_failure = f\n[callback f]\nfunction = f"
    weir = serve(config, db=db.through(link))
    eventually(lambda: db.count("weir.queues"))
    body, before = BODIES.get(way, BODIES["application/json"]), link.bytes
    if way == "enqueue":
        db.sql("select weir.enqueue('t', %s)", (body,))
    else:
        weir.post(body, content_type=way if way in BODIES else "application/json", delay=0.2 * (way in BODIES))
    assert eventually(lambda: db.column("select rows from calls")) == [4000]
    assert link.bytes - before < 10 * len(body)
    assert db.rows("select n, s from t order by n") == [(row["n"], row["s"]) for row in ROWS if row["n"] % 200 != 7]
    assert db.count("weir.job_bodies") == 0


def test_a_public_token_cannot_make_jobs_wait_past_capacity(db, serve):
    db.sql("create table t (s text)")
    weir = serve(
        "admin_token = admin-0123456789\n[queue t]\ncapacity = 256KiB\n"
        "[token site]\nsecret = site-0123456789\npublic = true\nparameters = delay, backoff"
    )
    public = {"headers": {"Authorization": None}, "token": "site-0123456789"}
    jobs = []
    for _ in range(9):
        jobs.append(weir.post({"s": "x" * 30000}, delay=3600, **public).expect(202)["id"])
        weir.drain()
    weir.assert_balanced(delayed=9)
    for parameter in {"delay": 1}, {"backoff": "100d"}:
        assert "capacity" in weir.post({}, **parameter, **public).expect(503)["detail"]
    weir.post({}, **public).expect(202)
    weir.post({}, delay=1).expect(202)

    weir.delete(f"/v1/jobs/{jobs[0]}").expect(200)
    eventually(lambda: weir.post({}, delay=1, **public).status == 202)


@pytest.mark.plain
@pytest.mark.parametrize("kind", ["function", "url"])
def test_a_callback_gets_a_csv_job_with_long_names_in_bounded_memory(db, serve, receiver, kind):
    names = [letter * 63 for letter in "abcdefghij"]
    db.sql(f"create table t ({', '.join(name + ' int' for name in names)})")
    db.sql("create table seen (numbers int[])")
    db.sql(
        f"""create function note(rows jsonb, info jsonb) returns boolean language sql as $$
            insert into seen select array(select (r ->> '{names[0]}')::int from jsonb_array_elements(rows) r)
            returning true $$"""
    )
    target = "function = note" if kind == "function" else f"url = {receiver.url}\nsecret = {SECRET}"
    weir = serve(f"[queue t]\n[callback c]\ntimeout = 1m\n{target}")
    rows = 120000  # 3 MB as CSV, and 84 MB as JSON
    body = ",".join(names) + "\n" + "".join(f"{n}{',1' * 9}\n" for n in range(rows))
    weir.post(body, callback="c", **CSV).expect(202)
    eventually(lambda: receiver.requests or db.count("seen"), timeout=60)
    if kind == "function":
        assert db.sql("select numbers from seen") == [(list(range(rows)),)]
    else:
        assert [int(row[names[0]]) for row in receiver.rows] == list(range(rows))
    assert weir.peak_memory() < 96
