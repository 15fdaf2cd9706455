"""The Redis store on a primary that sentinels name."""

import json
import signal

import pytest

from harness import eventually, free_port
from harness.flood import NumberedLoad
from harness.redis_groups import Sentinel, Sentinels

QUEUE = "[queue t]\nstore = redis\nordered = true\n"


@pytest.fixture
def group(tmp_path):
    with Sentinels(tmp_path, password="secret") as sentinels:
        yield sentinels


def post_until_accepted(weir, n):
    eventually(lambda: weir.post({"n": n}, headers={"Idempotency-Key": str(n)}).status == 202, "a post is accepted")


@pytest.mark.races
def test_a_forced_and_a_real_failover_under_a_backlog_lose_and_repeat_nothing(db, group, serve):
    """After the forced one, the old primary still takes writes, and for a while the other replica confirms them."""
    db.sql(NumberedLoad.TABLE)
    group.start(replicas=2, sentinels=3, sentinel_password="another")
    processes = first, second = [serve(QUEUE + group.section("a")) for _ in range(2)]
    first.pause()
    with NumberedLoad(processes) as load:
        load.more()
        old = group.fail_over(kill=False)
        load.more()
        group.rejoin(old)
        group.sentinels[0].kill()
        group.fail_over(kill=True)
        load.more()
        first.resume()
        load.more()
    load.assert_written_once(db, second, ordered=True)
    assert f"Redis server a is now at 127.0.0.1 port {group.primary.port}" in first.log and "has lost" not in first.log


def test_a_replica_is_awaited_until_the_sentinels_give_it_up(db, group, serve):
    db.sql(NumberedLoad.TABLE)
    primary, replica = group.start(down_after_ms=60000).servers
    weir = serve(QUEUE + group.section("a"))
    assert "a replica has it too" in weir.run("check").stdout
    replica.process.send_signal(signal.SIGSTOP)
    assert "0 of its replicas confirmed" in weir.post({"n": 1}).expect(503)["detail"]
    assert db.count() == 0  # a failover could still take the job back

    group.sentinels[0].call("SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
    post_until_accepted(weir, 2)
    primary.call("CONFIG", "SET", "appendfsync", "no")
    assert "appendfsync is no" in weir.post({"n": 3}).expect(503)["detail"]
    primary.call("CONFIG", "SET", "appendfsync", "always")

    group.sentinels[0].kill()
    post_until_accepted(weir, 4)
    eventually(lambda: {2, 4} <= set(db.column("select n from t")))


def test_a_failover_repeats_no_entry_of_a_source_list(db, group, serve):
    db.sql(NumberedLoad.TABLE)
    group.start()
    weir = serve(f"{QUEUE}source_list = rows\ncapacity = 64KiB\nbatch_rows = 100\nrest = 100ms\n{group.section('a')}")
    group.primary.call("LPUSH", "rows", *(json.dumps({"n": n}) for n in range(4000)))
    eventually(db.count)
    group.fail_over(kill=False)
    eventually(lambda: not group.primary.call("LLEN", "rows"))
    weir.assert_balanced(written=4000, pending=0, failed=0)
    assert db.column("select n from t order by id") == list(range(4000))


def test_the_keys_of_a_plain_server_open_through_the_sentinel_with_the_newest_epoch(db, group, redis, serve, tmp_path):
    db.sql(NumberedLoad.TABLE)
    [server] = group.start(replicas=0).servers
    weir = serve(f"{QUEUE}[redis a]\nurl = {server.url}/2")
    weir.pause()
    weir.post({"n": 1}).expect(202)

    def sentinel(primary, epoch):
        config = f"sentinel monitor other 127.0.0.1 {primary.port} 1\nsentinel config-epoch other {epoch}\n"
        return group.run(Sentinel(tmp_path / f"epoch{epoch}", config)).port

    outdated = redis(password="secret")
    hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), sentinel(outdated, 1), sentinel(server, 2)))
    weir.restart(f"{QUEUE}[redis a]\nurl = redis+sentinel://:secret@{hosts}/other/2")
    weir.post({"n": 2}).expect(202)
    weir.resume()
    weir.drain()
    assert db.column("select n from t order by id") == [1, 2] and not outdated.call("KEYS", "*", database=2)


def test_a_wrong_url_is_refused_with_its_cause(db, group, serve):
    db.sql(NumberedLoad.TABLE)
    group.start(replicas=0, sentinel_password="another")
    group.sentinels[0].call("ACL", "SETUSER", "narrow", "on", ">another", "+ping")
    server, sentinel = (f"127.0.0.1:{each.port}" for each in (group.primary, group.sentinels[0]))
    weir = serve(start=False)
    for url, cause in [
        (f"redis://:another@{sentinel}/1", "it is a sentinel"),
        (f"redis+cluster://:another@{sentinel}", "it is a sentinel"),
        (f"redis+cluster://:secret@{server}", "it is a plain server"),
        (f"redis+sentinel://{server}/main?sentinel_password=secret", "it is a plain server"),
        (f"redis+sentinel://:secret@{sentinel}/main", "?sentinel_password=PASSWORD"),
        (f"redis+sentinel://:secret@{sentinel}/main?sentinel_password=secret", "check sentinel_user and sentinel_pass"),
        (f"redis+sentinel://{sentinel}/main?sentinel_password=another&sentinel_user=narrow", "+sentinel|replicas"),
        (f"redis+sentinel://{sentinel}/main?sentinel_password=another", "its primary: it asks for a password"),
        (f"redis+sentinel://:secret@{sentinel}/mian?sentinel_password=another", "monitors no primary of the name"),
        (f"redis+sentinel://:secret@{sentinel}", "NAME is what the sentinels call the primary"),
    ]:
        weir.configure(f"{QUEUE}[redis a]\nurl = {url}")
        refused = weir.run("serve")
        assert refused.returncode == 2 and cause in refused.stderr
        assert "secret" not in refused.stderr and "another" not in refused.stderr
    assert not group.primary.call("KEYS", "*")
