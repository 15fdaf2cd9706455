"""Idempotency-Key is decided in the batch, so it is exact across restarts and processes."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually


@pytest.fixture(autouse=True)
def table(db):
    db.sql("create table t (n int)")


def post(weir, key, n=1, **query):
    return weir.post({"n": n}, headers={"Idempotency-Key": key}, **query)


@pytest.mark.quick
def test_a_repeat_after_a_restart_is_a_duplicate_of_the_first_job(db, serve):
    weir = serve()
    first = post(weir, "k", wait=30).expect(201)["id"]
    weir.restart(kill=True)
    repeat = weir.job(post(weir, '"k"').expect(202)["id"], wait=30)
    assert (repeat["state"], repeat["duplicate_of"]) == ("duplicate", first)
    weir.restart()
    assert post(weir, "k", wait=30).expect(201)["id"] == first
    assert db.count() == 1
    weir.assert_balanced(written=1, skipped=2)


@pytest.mark.quick
def test_a_key_with_another_body_fails_visibly(db, serve):
    weir = serve()
    post(weir, "k", wait=30).expect(201)
    weir.restart()
    assert "Idempotency-Key" in post(weir, "k", n=2, wait=30).expect(422).text
    assert db.column("select n from t") == [1]
    assert [row["sqlstate"] for row in weir.failed()] == ["WR001"]


@pytest.mark.races
def test_two_processes_racing_for_the_same_keys_write_each_once(db, serve):
    a, b = serve(), serve()
    with ThreadPoolExecutor(2) as pool:
        runs = [(a, range(150)), (b, reversed(range(150)))]
        list(pool.map(lambda run: [post(run[0], f"key {n}", n).expect(202) for n in run[1]], runs))
    a.drain()
    b.drain()
    assert sorted(db.column("select n from t")) == list(range(150))
    a.assert_balanced(written=150, skipped=150, failed=0)


def test_the_window_runs_between_acceptance_times_and_old_keys_are_pruned(db, serve):
    config = "retain = 0s\n[queue t]\nidempotency_window = 1500ms"
    a, b = serve(config), serve(config)
    a.pause()
    post(a, "k").expect(202)
    post(b, "k").expect(202)
    time.sleep(1.7)
    post(a, "k").expect(202)
    a.resume()
    a.assert_balanced(written=2, skipped=1)
    eventually(lambda: db.count("weir.keys") == 0)


def test_a_job_that_ends_cancelled_or_expired_frees_its_key(db, serve):
    weir = serve()
    cancelled = post(weir, "c", 1, delay=600).expect(202)["id"]
    expired = post(weir, "e", 2, delay=600, ttl=0.3).expect(202)["id"]
    weir.drain()
    weir.delete(f"/v1/jobs/{cancelled}").expect(200)
    assert weir.job(expired, wait=30)["state"] == "expired"
    post(weir, "c", 1, wait=30).expect(201)
    post(weir, "e", 2, wait=30).expect(201)
    assert sorted(db.column("select n from t")) == [1, 2]


def test_keys_belong_to_their_queue(db, serve):
    weir = serve("[queue t]\n[queue u]\ntable = t")
    post(weir, "k", wait=30).expect(201)
    post(weir, "k", queue="u", wait=30).expect(201)
    assert db.count() == 2


def test_a_waiting_repeat_gets_the_location_of_the_first_job(serve):
    first = post(serve(), "k", wait=30).expect(201)
    repeat = post(serve(), "k", wait=30).expect(201)
    assert repeat.headers["Location"] == first.headers["Location"]


def test_a_repeat_in_another_group_lets_that_group_end(db, serve):
    weir = serve()
    for _ in range(2):
        group = weir.request("POST", "/v1/groups").expect(201)["id"]
        post(weir, "k", group=group).expect(202)
        weir.request("POST", f"/v1/groups/{group}/close", {"jobs": 1}).expect(200)
        assert weir.get(f"/v1/groups/{group}", wait=30)["at_end"]
    assert db.count() == 1
