"""A rolling upgrade from the binary that is named to this one. scripts/check-upgrade runs it."""

import contextlib
import sys
import tempfile
from pathlib import Path

from harness import BINARY, Postgres, Redis, Weir, eventually
from harness.flood import Flood

PROCESSES = "ab"
STORES = ("journal", "redis")


def configuration(redis):
    """Each process is flooded through queues of its own, but both have them all, and so share the Redis lanes."""
    queues = "".join(f"[queue {store}_{name}]\nstore = {store}\n" for store in STORES for name in PROCESSES)
    return f"drain_timeout = 1s\n{queues}[queue later]\n{redis.section('r')}"


def replace(weir):
    weir.binary = BINARY
    weir.restart()
    print(f"replaced process {weir.home.name}")


def upgrade(home, earlier, stack):
    postgres = stack.enter_context(Postgres()).create()
    tables = [f"{store}_{name}" for store in STORES for name in PROCESSES] + ["later"]
    db = postgres.database("".join(f"create table {table} (n int);" for table in tables))
    redis = Redis(home / "redis").start()
    stack.callback(redis.kill)
    servers = {name: Weir(home / name, db, configuration(redis)) for name in PROCESSES}
    for weir in servers.values():
        weir.binary = earlier
        stack.callback(weir.start().close)
    floods = {f"{store}_{name}": Flood(servers[name], f"{store}_{name}") for store in STORES for name in PROCESSES}

    with contextlib.ExitStack() as load:

        def all_go_on_accepting():
            for flood in floods.values():
                flood.more(3000)

        for flood in floods.values():
            load.enter_context(flood)
        delayed = [weir.post({"n": n}, "later", delay=3600)["id"] for n, weir in enumerate(servers.values())]
        all_go_on_accepting()
        replace(servers["a"])
        written = db.count("journal_b")
        all_go_on_accepting()
        eventually(lambda: "upgrade weir" in servers["b"].log)
        assert db.count("journal_b") == written, "the earlier release has written since the migration"
        print("the other process accepts, writes nothing, and says: upgrade weir")
        replace(servers["b"])
        all_go_on_accepting()

    for job in delayed:
        servers["a"].request("POST", f"/v1/jobs/{job}/release").expect(200)
    eventually(lambda: db.column("select n from later order by n") == [0, 1])
    for queue, flood in floods.items():
        servers[queue[-1]].drain(queue)
        rows = flood.assert_written_once(db, queue)
        servers["a"].assert_balanced(queue, accepted=rows, written=rows)
        print(f"{queue}: {len(flood.acknowledged)} rows acknowledged, each written once")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as cleanup:
        upgrade(Path(directory), Path(sys.argv[1]).resolve(), cleanup)
