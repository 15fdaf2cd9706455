"""The Redis store on a Redis Cluster."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.flood import NumberedLoad
from harness.redis_groups import WEIR_HASH_SLOTS, Cluster

QUEUE = "[queue t]\nstore = redis\n"
BY_CLIENT = QUEUE + "ordered = true\nshard_by = client\n"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, password="secret") as nodes:
        yield nodes


def hash_slots(node, pattern="weir:*:lane:*"):
    return {node.call("CLUSTER", "KEYSLOT", key) for key in node.call("KEYS", pattern)}


@pytest.mark.races
@pytest.mark.parametrize(
    "queue", [QUEUE, pytest.param(BY_CLIENT, marks=pytest.mark.races_only)], ids=["unordered", "ordered"]
)
def test_resharding_under_a_backlog_loses_and_repeats_nothing(db, cluster, serve, queue):
    db.sql(NumberedLoad.TABLE)
    nodes = cluster.start().servers
    processes = first, second = [serve(queue + cluster.section("a")) for _ in range(2)]
    first.pause()
    with NumberedLoad(processes, clients=12) as load:
        load.more()
        assert all(map(hash_slots, nodes))
        if queue == QUEUE:
            assert [len(hash_slots(node)) for node in nodes] == [1, 1, 1]
        for hash_slot in WEIR_HASH_SLOTS:
            cluster.move(hash_slot, nodes[2])
        load.more()
        first.resume()
        for hash_slot in WEIR_HASH_SLOTS:
            cluster.move(hash_slot, nodes[hash_slot // 1024 % 2])
        load.more()
    load.assert_written_once(db, second, ordered=queue == BY_CLIENT)
    assert "has lost" not in first.log + second.log and not nodes[2].call("KEYS", "*")


def test_a_hash_slot_that_is_half_moved_is_neither_written_nor_taken_for_lost(db, cluster, serve):
    db.sql(NumberedLoad.TABLE)
    nodes = cluster.start(primaries=2).servers
    weir = serve(QUEUE + "ordered = true\n" + cluster.section("a"))
    weir.pause()
    weir.post({"n": 1}).expect(202)
    used = [hash_slots(node, "weir:*:lanes:t") for node in nodes]
    assert used[0] | used[1] == set(WEIR_HASH_SLOTS)
    [(hash_slot, source)] = [(hash_slot, node) for node in nodes for hash_slot in hash_slots(node)]
    [target] = set(nodes) - {source}

    with ThreadPoolExecutor() as pool, cluster.moving(hash_slot, target):
        post = pool.submit(weir.post, {"n": 2})
        time.sleep(0.2)
        assert not post.done()
    post.result().expect(202)

    with cluster.moving(hash_slot, source):
        weir.resume()
        assert "redis-cli --cluster fix" in weir.post({"n": 0}).expect(503)["detail"]
        [status] = weir.queue()["servers"]
        assert status["name"] == "a" and not status["reachable"]
        assert f"Redis server a/{hash_slot}: its hash slot is being moved" in weir.run("check").stdout
    eventually(lambda: weir.post({"n": 3}).status == 202)
    weir.assert_balanced(written=3, failed=0)
    assert db.column("select n from t order by id") == [1, 2, 3]


@pytest.mark.races
def test_a_failover_of_the_only_node_in_the_url_loses_and_repeats_nothing(db, cluster, serve):
    db.sql(NumberedLoad.TABLE)
    cluster.start(replicas=1, node_timeout_ms=2000)
    processes = first, second = [serve(BY_CLIENT + cluster.section("a")) for _ in range(2)]
    assert "a replica has it too" in first.run("check").stdout
    first.pause()
    with NumberedLoad(processes, clients=12) as load:
        load.more()
        cluster.fail_over(WEIR_HASH_SLOTS[-1], kill=False)
        load.more()
        assert cluster.fail_over(WEIR_HASH_SLOTS[0], kill=True) is cluster.servers[0]
        for weir in processes:
            eventually(lambda: weir.queue()["servers"][0]["reachable"], "every hash slot is found again")
        load.more()
        first.resume()
    load.assert_written_once(db, second, ordered=True)


def test_an_ordered_queue_moves_from_a_plain_server_to_a_cluster(db, cluster, redis, serve):
    db.sql(NumberedLoad.TABLE)
    cluster.start(primaries=2)
    plain = redis().section("old")
    weir = serve(BY_CLIENT + plain)
    weir.pause()
    with NumberedLoad([weir]) as load:
        load.more()
        weir.reload(BY_CLIENT + plain + "draining = true\n" + cluster.section("new"))
        eventually(lambda: any(map(hash_slots, cluster.servers)))
        load.more()
    weir.resume()
    load.assert_written_once(db, weir, ordered=True)


def test_a_reload_takes_another_url_of_the_cluster_and_refuses_a_malformed_one(db, cluster, serve):
    db.sql(NumberedLoad.TABLE)
    first, second = cluster.start(primaries=2).servers
    weir = serve(BY_CLIENT + cluster.section("a"))
    weir.pause()
    with NumberedLoad([weir]) as load:
        load.more()
        weir.reload(f"{BY_CLIENT}[redis a]\nurl = {cluster.url}/1")
        weir.wait_for_log("no database number")
        load.more()
        weir.reload(BY_CLIENT + cluster.section("a").replace(str(first.port), str(second.port)))
        eventually(lambda: weir.log.count("survives a crash") == 4, "both nodes are reached anew")
        load.more()
    assert load.statuses == {202}
    weir.resume()
    load.assert_written_once(db, weir, ordered=True)
    eventually(lambda: len(weir.queue()["servers"]) == 1)


def test_a_primary_that_is_not_durable_gets_no_jobs(db, cluster, serve):
    db.sql(NumberedLoad.TABLE)
    good, bad = cluster.start(primaries=2).servers
    bad.call("CONFIG", "SET", "appendonly", "no")
    for node in (good, bad):
        node.call(
            "ACL", "SETUSER", "weir", *"on >pw ~weir:* +@all -@dangerous +info +config|get +cluster|slots".split()
        )
    weir = serve(QUEUE + "shard_by = client\n" + cluster.section("a").replace(":secret", "weir:pw"))
    assert "appendonly is no" in weir.run("check").stdout
    for n in range(20):
        weir.post({"client": n, "n": n}).expect(202)
    weir.assert_balanced(written=20)
    assert not hash_slots(bad)
    good.call("CONFIG", "SET", "appendonly", "no")
    assert "appendonly is no" in weir.post({"n": 0}).expect(503)["detail"]


def test_what_cannot_work_on_a_cluster_is_refused_with_its_cause(db, cluster, serve):
    db.sql(NumberedLoad.TABLE)
    [node] = cluster.start(primaries=1).servers
    node.call("ZADD", "weir:changes", 1, "weir:lanes:t")
    weir = serve(start=False)
    for config, cause in [
        (node.section("a"), "its url must begin with redis+cluster://"),
        (f"[redis a]\nurl = redis+sentinel://127.0.0.1:{node.port}/m?sentinel_password=secret", "in cluster mode"),
        (f"[redis a]\nurl = {cluster.url}/1", "no database number"),
        (cluster.section("a").replace("secret", "guess"), "check the user and password"),
        ("source_list = rows\n" + cluster.section("a"), "source_list cannot be used with the cluster [redis a]"),
        (cluster.section("a"), "keys that weir made on a plain server"),
    ]:
        weir.configure(QUEUE + config)
        refused = weir.run("serve")
        assert refused.returncode == 2 and cause in refused.stderr
