"""Compares the tables and the counts with what the clients were told."""

import dataclasses
from pathlib import Path

from psycopg import sql
from psycopg.rows import dict_row

from harness import eventually

from . import changes
from .deliveries import check_deliveries
from .load import NOTES
from .ticks import check_ticks, read_ticks

QUERY = sql.SQL(Path(__file__).with_name("findings.sql").read_text())
SENT = """
    create temporary table sent (
        job int primary key, queue text, client int, rows int, has_bad_row boolean, answer text, resends int)"""


def await_rest(stage, queue):
    eventually(lambda: stage.skip_reported_gaps() or not stage.weir.counts(queue)["pending"], "all is written", 300)
    for server in stage.servers:
        server.drain(queue, timeout=300)
    # Retries are not pending, and there may be a long backlog of them.
    eventually(lambda: not stage.db.count(f"weir.jobs where queue = '{queue}'"), "no job waits", 300)


def check_counts(stage, queue, jobs):
    written = stage.db.count(queue)
    failed = stage.db.value("select coalesce(sum(rows), 0) from weir.failed_rows where queue = %s", [queue])
    repeats = sum(job.resends * (job.rows + job.has_bad_row) for job in jobs if job.queue == queue)
    nothing = dict.fromkeys(["pending", "delayed", "expired", "cancelled", "forgotten", "dropped"], 0)
    try:
        skipped = stage.weir.assert_balanced(queue, written=written, failed=failed, **nothing)["skipped"]
    except AssertionError as error:
        return [f"{queue}: {written} rows are written and {failed} failed, but the counts say {error}"]
    return [f"{queue}: {skipped} rows are skipped, but {repeats} were sent again"] if skipped > repeats else []


def check_rows(stage, jobs):
    findings, values = [], {"notes": NOTES, "may_have_gaps": stage.may_have_gaps}
    with stage.db.connect() as connection, connection.cursor(row_factory=dict_row) as cursor:
        cursor.execute(f"set work_mem = '128MB'; {SENT}")
        with cursor.copy("copy sent from stdin") as copy:
            for job in jobs:
                copy.write_row(dataclasses.astuple(job))
        cursor.execute("analyze sent")
        for queue in stage.queues:
            cursor.execute(QUERY.format(table=sql.Identifier(queue)), {"queue": queue, **values})
            findings += ["{queue}: {finding}, in {jobs} jobs such as {examples}".format(**row) for row in cursor]
    return findings


def check(stage, jobs):
    """Returns a sentence for each kind of broken promise."""
    for queue in (*stage.queues, "url", changes.QUEUE):
        await_rest(stage, queue)
    counts = [finding for queue in stage.queues for finding in check_counts(stage, queue, jobs)]
    return [
        *check_rows(stage, jobs),
        *counts,
        *check_deliveries(stage, stage.url_jobs, stage.endpoint.deliveries()),
        *changes.check_changes(stage, stage.change_jobs),
        *check_ticks(read_ticks(stage), stage.outages),
    ]
