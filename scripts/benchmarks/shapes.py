"""Ordinary work that is much harder than the plain case, each beside that case."""

import contextlib
import gzip
import json
import os
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Database, Weir, eventually

from .bulk import KEYED
from .cpu import postgres_seconds
from .lab import DRAIN_TIMEOUT, FAR, WEIBO, Figures, Lab, drain
from .load import BODY, NDJSON, batches, flood, ndjson, write_jobs

COUNTERS = 1000
COUNTING = f"""
create table counts (uid bigint primary key, posts bigint not null) with (fillfactor = 50);
insert into counts select generate_series(0, {COUNTERS - 1}), 0;
create function count_post() returns trigger language plpgsql as
    $$ begin update counts set posts = posts + 1 where uid = new.uid; return null; end $$;
create trigger count_post after insert on weibo for each row execute function count_post();
"""
TOUCHED = """
create table weibo (uid bigint primary key, posts bigint, updated_at timestamptz);
create function touch() returns trigger language plpgsql as $$ begin new.updated_at = now(); return new; end $$;
create trigger touch before update on weibo for each row execute function touch();
"""


def require(db: Database, query: str, wanted: int) -> None:
    if (found := db.value(query)) != wanted:
        raise RuntimeError(f"{query} gives {found}, not {wanted}")


def random_uids(jobs: int, rows: int) -> list[list[int]]:
    chance = random.Random(1)
    return [chance.choices(range(COUNTERS), k=rows) for _ in range(jobs)]


def counters(lab: Lab) -> Figures:
    """four workers whose trigger updates the same 1,000 counters, beside one worker"""
    jobs = [ndjson(uids) for uids in random_uids(60 * lab.seconds, 500)]

    def rate(workers: int) -> float:
        config = f"[queue weibo]\n[category Default]\ndefault_workers = {workers}"
        with lab.database(WEIBO + COUNTING) as db, lab.weir(db, config) as weir:
            seconds = write_jobs(weir, jobs)
            require(db, "select sum(posts) from counts", 500 * len(jobs))
            return 500 * len(jobs) / seconds

    one, four = rate(1), rate(4)
    return {"one worker, rows/s": one, "four workers / one": four / one}


def processes(lab: Lab) -> Figures:
    """three processes that upsert the same 1,000 keys through a trigger, beside one process"""
    jobs = [
        "".join(json.dumps({"uid": uid, "posts": 1}) + "\n" for uid in uids).encode()
        for uids in random_uids(300 * lab.seconds, 100)
    ]

    def rate(count: int) -> float:
        with lab.database(TOUCHED) as db, contextlib.ExitStack() as stack, ThreadPoolExecutor(count) as pool:
            config = "[queue weibo]\nmode = upsert\nincrement = posts"
            servers = [stack.enter_context(lab.weir(db, config)) for _ in range(count)]
            seconds = max(pool.map(write_jobs, servers, [jobs[first::count] for first in range(count)]))
            require(db, "select sum(posts) from weibo", 100 * len(jobs))
        return 100 * len(jobs) / seconds

    one, three = rate(1), rate(3)
    return {"one process, rows/s": one, "three processes / one": three / one}


def taken_keys(lab: Lab) -> Figures:
    """rows of which a fifth, or all, have a key that is taken, with PostgreSQL 2 ms away, beside clean ones"""
    rows = 10_000 * lab.seconds
    jobs = [ndjson(batch) for batch in batches(rows)]

    def seconds(taken: range) -> float:
        with lab.database(KEYED) as db, lab.line(db, FAR) as seen:
            db.sql("insert into weibo select unnest(%s::bigint[]), '', now()", [list(taken)])
            with lab.weir(seen) as weir:
                elapsed = write_jobs(weir, jobs)
            require(db, "select count(*) from weir.failed_rows", len(taken))
            return elapsed

    clean, fifth, every = seconds(range(0)), seconds(range(0, rows, 5)), seconds(range(rows))
    return {"clean, s": clean, "a fifth taken / clean": fifth / clean, "all taken / clean": every / clean}


def stale_plan(lab: Lab) -> Figures:
    """PostgreSQL's time for a burst of keyed posts after a trickle and an ANALYZE, beside the burst alone"""

    def cost(trickle: int) -> float:
        with lab.database() as db, lab.weir(db) as weir:
            for number in range(trickle):
                weir.post(BODY, "weibo", headers={"Idempotency-Key": f"trickle {number}"}, wait=30).expect(201)
                if number == trickle // 2:
                    db.admin.sql("analyze")
            before = postgres_seconds(lab.postgres)
            answered = flood(weir.port, lab.seconds, has_keys=True)
            drain(weir)
            return 1e6 * (postgres_seconds(lab.postgres) - before) / answered

    alone, after = cost(0), cost(100)
    return {"alone, µs a row": alone, "after a trickle / alone": after / alone}


def idle_percent(lab: Lab) -> float:
    time.sleep(lab.seconds)
    before, start = postgres_seconds(lab.postgres), time.monotonic()
    time.sleep(2 * lab.seconds)
    return 100 * (postgres_seconds(lab.postgres) - before) / (time.monotonic() - start)


@contextlib.contextmanager
def many_queues(lab: Lab, count: int) -> Iterator[tuple[Weir, list[str]]]:
    names = [f"t{number}" for number in range(count)]
    with lab.database("".join(f"create table {name} (n int);" for name in names)) as db:
        with lab.weir(db, "".join(f"[queue {name}]\n" for name in names)) as weir:
            yield weir, names


def idle_queues(lab: Lab) -> Figures:
    """PostgreSQL's time and weir's threads with many idle queues (200 for each second)"""
    with many_queues(lab, 200 * lab.seconds) as (weir, names):
        for name in names:
            weir.post({"n": 1}, name).expect(202)
        drain(weir, *names[-10:])
        return {"PostgreSQL, % of a core": idle_percent(lab), "threads": len(os.listdir(f"/proc/{weir.pid}/task"))}


def old_transaction(lab: Lab) -> Figures:
    """PostgreSQL's time for an idle weir while an old transaction keeps 200,000 finished jobs, beside none"""
    jobs = 40_000 * lab.seconds
    with many_queues(lab, 1) as (weir, (name,)), weir.db.connect() as bystander:
        bystander.execute("select pg_current_xact_id()")
        before = idle_percent(lab)
        weir.db.sql("select count(weir.enqueue(%s, '{\"n\": 1}')) from generate_series(1, %s)", [name, jobs])
        eventually(lambda: weir.db.count(name) == jobs, "the jobs are written", DRAIN_TIMEOUT, interval=0.2)
        return {"before, % of a core": before, "after, % of a core": idle_percent(lab)}


def timed(action: Callable[[], object], seconds: float, gap: float) -> list[float]:
    """Milliseconds for each of the times that the action runs."""
    times: list[float] = []
    until = time.monotonic() + seconds
    while time.monotonic() < until or len(times) < 2:
        start = time.monotonic()
        action()
        times.append(1000 * (time.monotonic() - start))
        time.sleep(gap)
    return times


@contextlib.contextmanager
def in_background(actions: Iterable[Callable[[], object]], gap: float) -> Iterator[None]:
    """Repeats each action on a thread of its own."""
    ended = threading.Event()

    def repeat(action: Callable[[], object]) -> None:
        while not ended.wait(gap):
            action()

    with ThreadPoolExecutor(16) as pool:
        results = pool.map(repeat, actions)
        try:
            yield
        finally:
            ended.set()
        list(results)


def locked_tables(lab: Lab) -> Figures:
    """the time until a post is written beside six locked tables, and beside the same tables without locks"""
    with many_queues(lab, 7) as (weir, (healthy, *others)):

        def median() -> float:
            return statistics.median(timed(lambda: weir.post({"n": 1}, healthy, wait=60).expect(201), lab.seconds, 0.1))

        with in_background([lambda: [weir.post({"n": 1}, name).expect(202) for name in others]], 0.1):
            usual = median()
            with weir.db.connect() as holder:
                holder.execute(f"lock {', '.join(others)} in share mode")
                time.sleep(lab.seconds)
                return {"usual, median ms": usual, "locked / usual": median() / usual}


def large_bodies(lab: Lab) -> Figures:
    """small posts while 16 MB ones are checked, beside the time of such a large post"""
    body = gzip.compress(ndjson(range(16_000_000 // len(ndjson([100_000])))), 1)
    with lab.database() as db, lab.weir(db, "[queue weibo]\n[queue large]\ntable = weibo") as weir:

        def post_large() -> None:
            weir.post(body, "large", content_type=NDJSON, headers={"Content-Encoding": "gzip"}).expect(202)

        weir.pause("large")
        large = statistics.median(timed(post_large, 0, 0))
        with in_background([post_large], 0.2):
            small = timed(lambda: weir.post(BODY, "weibo").expect(202), lab.seconds, 0.01)
    p99 = statistics.quantiles(small, n=100, method="inclusive")[98]
    return {"large, median ms": large, "small, p99 ms": p99, "small / large": p99 / large}
