"""Thousands of rows a request."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import BINARY, Database

from .lab import WEIBO, Figures, Lab, psql, table_rate
from .load import CONTENT, CSV, NDJSON, TIME, batches, csv, ndjson, write_jobs

ROWS_A_SECOND = 100_000  # of --seconds

KEYED = "create table weibo (uid bigint primary key, content text not null, time timestamptz not null)"
FUNCTION = """
create function add_weibo(message jsonb) returns void language plpgsql as $$
begin
    insert into weibo (uid, content, time)
    values ((message ->> 'uid')::bigint, message ->> 'content', to_timestamp((message ->> 'time')::bigint));
end $$;
"""


def weir_rate(lab: Lab, db: Database, jobs: list[bytes], rows: int, keys: str = "", kind: str = NDJSON) -> float:
    with lab.weir(db, f"[queue weibo]\n{keys}") as weir:

        def work() -> int:
            write_jobs(weir, jobs, kind)
            return rows

        return table_rate(db, work)


def psql_rate(db: Database, script: str | Path, rows: int) -> float:
    def work() -> int:
        psql(db, script)
        return rows

    return table_rate(db, work)


def copy(lab: Lab) -> Figures:
    """NDJSON and CSV in bulk, beside psql's \\copy"""
    rows = ROWS_A_SECOND * lab.seconds
    with lab.database() as db, lab.directory() as home:
        as_ndjson = weir_rate(lab, db, [ndjson(batch) for batch in batches(rows)], rows)
        as_csv = weir_rate(lab, db, [csv(batch) for batch in batches(rows)], rows, kind=CSV)
        (home / "rows").write_text("".join(f"{uid}\t{CONTENT}\t{TIME}\n" for uid in range(rows)))
        peer = psql_rate(db, f"\\copy weibo (uid, content, time) from '{home}/rows'", rows)
    return {
        "NDJSON, rows/s": as_ndjson,
        "CSV, rows/s": as_csv,
        "psql, rows/s": peer,
        "NDJSON / psql": as_ndjson / peer,
        "CSV / NDJSON": as_csv / as_ndjson,
    }


def upsert_rate(db: Database, rows: int, work: Callable[[], object]) -> float:
    """Half of the rows exist beforehand."""
    db.admin.sql(f"truncate weibo; insert into weibo select generate_series(0, {rows - 1}, 2), '', now(); checkpoint")
    start = time.monotonic()
    work()
    elapsed = time.monotonic() - start
    if (stored := db.count("weibo where content <> ''")) != rows:
        raise RuntimeError(f"{rows} rows were sent, but {stored} are stored")
    return rows / elapsed


def upsert_statement(uids: range) -> str:
    contents, times = (",".join([f'"{value}"'] * len(uids)) for value in (CONTENT, TIME))
    return f"""
        insert into weibo select * from
        unnest('{{{",".join(map(str, uids))}}}'::bigint[], '{{{contents}}}'::text[], '{{{times}}}'::timestamptz[])
        on conflict (uid) do update set content = excluded.content, time = excluded.time;"""


def upsert(lab: Lab) -> Figures:
    """upserts of whole rows, beside batches of INSERT ... ON CONFLICT on one connection"""
    rows = ROWS_A_SECOND * lab.seconds // 2
    jobs = [ndjson(batch) for batch in batches(rows)]
    with lab.database(KEYED) as db, lab.directory() as home:
        with lab.weir(db, "[queue weibo]\nmode = upsert") as weir:
            ours = upsert_rate(db, rows, lambda: write_jobs(weir, jobs))
        (home / "script").write_text("".join(upsert_statement(batch) for batch in batches(rows)))
        peer = upsert_rate(db, rows, lambda: psql(db, home / "script"))
    return {"weir, rows/s": ours, "by hand, rows/s": peer, "weir / by hand": ours / peer}


def function(lab: Lab) -> Figures:
    """a function queue, beside psql calling the same function on the same rows"""
    rows = ROWS_A_SECOND * lab.seconds // 2
    jobs = [ndjson(batch) for batch in batches(rows)]
    with lab.database(WEIBO + FUNCTION) as db, lab.directory() as home:
        ours = weir_rate(lab, db, jobs, rows, "function = add_weibo")
        alone = weir_rate(lab, db, jobs, rows, "function = add_weibo\nworkers = 1")
        call = b"select count(add_weibo(message)) from jsonb_array_elements('[%s]') message;\n"
        (home / "script").write_bytes(b"".join(call % b",".join(job.splitlines()) for job in jobs))
        peer = psql_rate(db, home / "script", rows)
    return {
        "weir, rows/s": ours,
        "psql, rows/s": peer,
        "weir / psql": ours / peer,
        "weir with one worker / psql": alone / peer,
    }


def bad_rows(lab: Lab) -> Figures:
    """rows of which 1% break a constraint, beside clean ones"""
    rows = ROWS_A_SECOND * lab.seconds // 5
    bad = rows // 100
    spoilt = [ndjson(-uid if uid % 100 == 50 else uid for uid in batch) for batch in batches(rows)]
    with lab.database(WEIBO + "alter table weibo add check (uid >= 0)") as db:
        clean = rows / weir_rate(lab, db, [ndjson(batch) for batch in batches(rows)], rows)
        dirty = (rows - bad) / weir_rate(lab, db, spoilt, rows - bad)
        if (kept := db.count("weir.failed_rows")) != bad:
            raise RuntimeError(f"{bad} rows were bad, but {kept} are kept")
    return {"rows": rows, "clean, s": clean, "1% bad, s": dirty, "1% bad / clean": dirty / clean}


def send_cost(lab: Lab, rows: int) -> tuple[float, float]:
    """MiB at the peak, and rows a second."""
    with lab.database() as db, lab.weir(db) as weir, lab.directory() as home:
        with open(home / "rows.ndjson", "wb") as file:
            file.writelines(ndjson(batch) for batch in batches(rows))

        def work() -> int:
            command = [BINARY, "send", "weibo", "rows.ndjson", "--url", weir.url]
            done = subprocess.run(["time", "-f", "%M", "-o", "peak", *command], cwd=home, capture_output=True)
            if done.returncode:
                raise RuntimeError(done.stderr.decode())
            return rows

        rate = table_rate(db, work)
        return int((home / "peak").read_text()) / 1024, rate


def send(lab: Lab) -> Figures:
    """the memory of `weir send` on a file, beside one a tenth of its size"""
    rows = ROWS_A_SECOND * lab.seconds * 4
    (small, _), (large, rate) = send_cost(lab, rows // 10), send_cost(lab, rows)
    return {"small, MiB": small, "large, MiB": large, "large / small": large / small, "large, rows/s": rate}
