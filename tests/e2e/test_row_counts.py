"""One row that is sent may touch several of the table's, or none. The counts are of the rows that were sent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually

STORED = "create table stored (uid int, n int check (n < 100));"
DATA = "insert into stored select uid, 0 from generate_series(1, 40) uid, generate_series(1, 3)"
TARGETS = {
    "view": f"{STORED} create view t as select * from stored",
    "inheritance": "create table t (uid int primary key, n int check (n < 100)); create table stored () inherits (t)",
    "rule": f"""{STORED} create view t as select * from stored;
        create rule r as on delete to stored do instead update stored set n = 1 where uid = old.uid""",
}


@pytest.mark.parametrize("ordered", ["true", "false"])
@pytest.mark.parametrize("mode", ["update", "delete"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_key_that_matches_several_rows_counts_once(db, serve, target, mode, ordered):
    db.sql(f"{TARGETS[target]}; {DATA}")
    weir = serve(f"[queue t]\nmode = {mode}\nconflict = uid\nordered = {ordered}")
    weir.post({"uid": 1, "n": 1}, wait=20).expect(201)
    weir.post([{"uid": uid, "n": 1} for uid in (2, 3, 97, 98, 99)], wait=20).expect(201)
    assert db.value("select count(*) from stored where n = 0") == 37 * 3
    if target == "rule" and mode == "delete":  # PostgreSQL counts nothing for a rule that runs another command
        weir.assert_balanced(accepted=6, pending=0, failed=0)
    else:
        weir.assert_balanced(written=3, skipped=3)


@pytest.mark.parametrize("wait", [{}, {"wait": 20}])
def test_such_a_key_counts_once_among_many_bad_rows(db, serve, wait):
    db.sql(f"{TARGETS['view']}; {DATA}")
    weir = serve("[queue t]\nmode = update\nconflict = uid\nreturning = uid")
    reply = weir.post([{"uid": uid, "n": 1 if uid % 2 else 100} for uid in range(1, 51)], **wait)
    weir.assert_balanced(written=20, failed=20, skipped=10)
    if wait:
        assert reply["returned"] == [{"uid": uid} if uid % 2 and uid <= 40 else None for uid in range(1, 51)]


@pytest.mark.parametrize("ruled", ["t", "inner_view"])
def test_a_rule_that_repeats_drops_and_reorders_rows_misleads_nobody(db, serve, ruled):
    db.sql(
        f"""create table users (uid int, email text);
        insert into users select n, 'mail ' || n from generate_series(1, 500) n, generate_series(1, 2); analyze users;
        create table posts (uid int, email text);
        create view inner_view as select * from posts; create view t as select * from inner_view;
        create rule r as on insert to {ruled} do instead
            insert into posts select u.uid, u.email from users u where u.uid = new.uid returning *"""
    )
    weir = serve("[queue t]\nreturning = email")
    weir.pause()
    with ThreadPoolExecutor(4) as pool:
        replies = {}
        for uid in (3, 999, 2, 1):
            replies[uid] = pool.submit(weir.post, {"uid": uid}, wait=20)
            eventually(lambda: weir.counts()["pending"] == len(replies))
        weir.post([{"uid": 4}, {"uid": 5}]).expect(202)
        weir.resume()
    assert {uid: reply.result()["returned"] for uid, reply in replies.items()} == {
        999: [None],
        **{uid: [{"email": f"mail {uid}"}] for uid in (1, 2, 3)},
    }
    weir.assert_balanced(written=5, skipped=1)
