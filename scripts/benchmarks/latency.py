"""Idle CPU time, and latency for single posts and at a fixed rate."""

import contextlib
import http.client
import statistics
import subprocess
import time

from harness import Database

from .cpu import cpu_seconds
from .lab import FAR, WEIBO, Figures, Lab, drain, node_service
from .load import BODY, CLIENTS, CONTENT, EPOCH, flood_rate, ndjson

LONE_GAP = 0.137  # longer than idle_max, and in step with no timer
# The proxy delays only replies, so a post that does not wait would pay nothing for the distance.
LONE_CASES = {"not waiting": (0.0, ""), "nearby": (0.0, "?wait=30"), "2 ms away": (FAR, "?wait=30")}
SAMPLES_A_SECOND, POLL_GAP, WAIT_TIMEOUT = 500, 0.002, 60


def idle(lab: Lab) -> Figures:
    """the processor time of a weir with nothing to do"""
    with lab.database() as db, lab.weir(db) as weir:
        weir.post(BODY, "weibo", wait=30).expect(201)
        time.sleep(1)
        before, start = cpu_seconds(weir.pid), time.monotonic()
        time.sleep(2 * lab.seconds)
        return {"% of a core": 100 * (cpu_seconds(weir.pid) - before) / (time.monotonic() - start)}


def lone_median(db: Database, port: int, seconds: int, query: str = "") -> float:
    """Milliseconds from a post until another connection sees its row."""
    db.sql("truncate weibo")
    times = []
    with db.connect(autocommit=True) as reader, contextlib.closing(
        http.client.HTTPConnection("127.0.0.1", port)
    ) as link:
        for uid in range(int(seconds / LONE_GAP)):
            time.sleep(LONE_GAP)
            start = time.monotonic()
            link.request("POST", f"/v1/queues/weibo/rows{query}", ndjson([uid]), {"Content-Type": "application/json"})
            reply = link.getresponse().read()
            while not reader.execute("select from weibo where uid = %s", [uid]).rowcount:
                if time.monotonic() - start > WAIT_TIMEOUT:
                    raise RuntimeError(f"a row never came; the reply was {reply!r}")
                time.sleep(0.0001)
            times.append(1000 * (time.monotonic() - start))
    return statistics.median(times)


def lone(lab: Lab) -> Figures:
    """the time until a lone post is in its table, and until one that waits is answered, beside a direct INSERT"""
    figures: Figures = {}
    for case, (delay, query) in LONE_CASES.items():
        with lab.database() as db, lab.line(db, delay) as seen:
            with lab.weir(seen) as weir:
                ours = lone_median(db, weir.port, lab.seconds, query)
            with node_service(seen, "direct") as port:
                peer = lone_median(db, port, lab.seconds)
        figures |= {
            f"weir {case}, median ms": ours,
            f"direct {case}, median ms": peer,
            f"weir / direct, {case}": ours / peer,
        }
    return figures


def watch_table(db: Database, start: float, rate: int, count: int, stride: int) -> list[float]:
    """Milliseconds from when each sampled row was due to be sent until it was seen."""
    seen: dict[int, float] = {}
    first_unseen = 0
    query = f"select uid from weibo where uid %% {stride} = 0 and uid >= %s"
    with db.connect(autocommit=True) as reader:
        reader.execute("set enable_seqscan = off")
        while first_unseen < count:
            time.sleep(POLL_GAP)
            rows, now = reader.execute(query, [first_unseen]).fetchall(), time.monotonic()
            for (uid,) in rows:
                seen.setdefault(uid, 1000 * (now - start - uid / rate))
            while first_unseen in seen:
                first_unseen += stride
            if now > start + count / rate + WAIT_TIMEOUT:
                raise RuntimeError(f"row {first_unseen} never came")
    return list(seen.values())


def paced(lab: Lab) -> Figures:
    """the time to the 202 and to the table, at a steady half of the peak rate"""
    pacer = lab.compiled("pace")
    with lab.database() as db, lab.weir(db) as weir:
        rate = int(flood_rate(db, weir, lab.seconds) / 2)
    count, stride = rate * lab.seconds, max(1, rate // SAMPLES_A_SECOND)
    with lab.database(f"{WEIBO} create index on weibo (uid) where uid % {stride} = 0") as db, lab.weir(db) as weir:
        db.admin.sql("checkpoint")
        start, rest_of_body = time.monotonic() + 1, f'"content":"{CONTENT}","time":{EPOCH}}}'
        command = [pacer, *map(str, (weir.port, 4 * CLIENTS, start, rate, count)), rest_of_body]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            to_table = statistics.quantiles(watch_table(db, start, rate, count, stride), n=100, method="inclusive")
            median, p99 = map(float, process.communicate()[0].split())
        drain(weir)
        if (stored := db.count("weibo")) != count:
            raise RuntimeError(f"{count} rows were acknowledged, but {stored} are stored")
    return {
        "offered, rows/s": rate,
        "to the 202, median ms": median,
        "to the 202, p99 ms": p99,
        "to the table, median ms": to_table[49],
        "to the table, p99 ms": to_table[98],
    }
