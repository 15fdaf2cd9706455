"""The real queue and its database, and how they are held against the model."""

import contextlib
import json

from harness import Database, eventually

from .model import COLUMNS, KEYS_PER_PARTITION, RETURNING

LOG = """
    create function note() returns trigger language plpgsql as $$ begin
        insert into log (k, operation, n) values (coalesce(new.k, old.k), tg_op, coalesce(new.n, old.n));
        return null;
    end $$;
    create trigger note after insert or update or delete on t for each row execute function note()"""


def schema(settings):
    return f"""
        create table parents (id int primary key);
        insert into parents values (0);
        create table log (at serial, k int, operation text, n int);
        create table t (k int {"" if settings.mode == "insert" else "primary key"}, n int, total int, version int,
                        ok boolean check (ok), parent int references parents)
        {"partition by range (k)" if settings.partitioned else ""};
        {LOG if settings.logged else ""}"""


def configuration(settings, redis):
    keys = {
        "store": settings.store,
        "mode": settings.mode,
        "ordered": str(settings.ordered).lower(),
        "batch_rows": settings.batch_rows,
        "returning": ", ".join(RETURNING),
        "max_attempts": 1000000,
        "backoff": "100ms",
        "delete_when": settings.mode == "upsert" and "gone",
        "increment": settings.mode in ("upsert", "update") and "total",
        "version_column": settings.versioned and "version",
    }
    queue = "".join(f"{key} = {value}\n" for key, value in keys.items() if value)
    return f"retain = 1h\nidle_max = 20ms\n[queue t]\n{queue}{redis.section('a') if redis else ''}"


def by_key(history):
    keys = {}
    for key, *change in history:
        keys.setdefault(key, []).append(tuple(change))
    return keys


def same(what, found, expected):
    """Of two dictionaries."""
    wrong = [
        f"{key}: weir has {found.get(key)}, the model {expected.get(key)}"
        for key in {**found, **expected}
        if found.get(key) != expected.get(key)
    ]
    assert not wrong, f"{what} differ from the model: " + "; ".join(wrong[:5])


class System:
    def __init__(self, weir, queue):
        self.weir, self.db, self.queue = weir, weir.db, queue
        self.server = Database(self.db.port, "postgres", "postgres")
        self.connection = self.db.connect(autocommit=True)
        self.compared = {}  # for each job, what it was last found to be

    def add_partition(self, number, rows):
        """With these rows, which the trigger does not see."""
        first = number * KEYS_PER_PARTITION
        partition = f"create table t{number} partition of t for values from ({first}) to ({first + KEYS_PER_PARTITION})"
        self.db.admin.sql(
            f"""set role {self.db.user}; {partition if self.queue.settings.partitioned else ""}; reset role;
            set session_replication_role = replica;
            insert into t select * from json_populate_recordset(null::t, '{json.dumps(rows)}')"""
        )

    @contextlib.contextmanager
    def disconnected(self):
        name = self.db.name
        self.connection.close()
        self.server.sql(f"alter database {name} allow_connections false")
        backends = "select pg_terminate_backend(pid) from pg_stat_activity where datname = %s"
        eventually(lambda: not self.server.sql(backends, [name]), "weir is disconnected")
        yield name
        self.server.sql(f"alter database {name} allow_connections true")
        self.connection = self.db.connect(autocommit=True)

    def copy_database(self):
        with self.disconnected() as name:
            self.server.sql(f"create database {name}_behind template {name} owner {self.db.user}")

    def go_back_to_copy(self):
        """To weir this is a failover to a replica that has missed all commits since."""
        with self.disconnected() as name:
            self.server.sql(f"drop database {name} with (force)")
            self.server.sql(f"alter database {name}_behind rename to {name}")
        self.compared.clear()

    def await_connection(self):
        eventually(lambda: self.weir.get("/v1/queues/t/failed").status == 200, "weir is connected again")

    def compare_tables(self):
        table, settings = self.queue.table, self.queue.settings
        rows = self.connection.execute(f"select {', '.join(COLUMNS)} from t").fetchall()
        log = self.connection.execute("select k, operation, n from log order by at").fetchall()
        waiting = dict(self.connection.execute("select job::text, sum(rows) from weir.jobs group by 1"))
        if settings.logged:
            arrange = list if settings.ordered else sorted
            same("the keys' histories", by_key(arrange(log)), by_key(arrange(table.history)))
        if settings.logged and settings.ordered and settings.mode == "insert":
            same("the places of the rows", dict(enumerate(log)), dict(enumerate(table.history)))
        expected = sorted((tuple(row.values()) for row in table.stored.values()), key=lambda row: row[:2])
        same("the table's rows", by_key(sorted(rows, key=lambda row: row[:2])), by_key(expected))
        names = {job.id: job.name for job in self.queue.jobs}
        same(
            "the numbers of waiting rows",
            {names.get(job, job): count for job, count in waiting.items()},
            {job.name: len(job.having("waiting")) for job in self.queue.jobs if job.having("waiting")},
        )

    def compare_job(self, job):
        expected = {"state": job.state, "failed": len(job.having("failed", "forgotten"))}
        if job.duplicate_of:
            expected["duplicate_of"] = job.duplicate_of.id
        elif "wait" in job.options and job.state in ("done", "partial") and not job.is_renumbered:
            expected["returned"] = [row.returned for row in job.rows]
        if self.compared.get(job) != expected:
            found = {"failed": 0, **self.weir.job(job.id)}
            found["state"] = "waiting" if found["state"] in ("queued", "delayed") else found["state"]
            same(f"the facts of {job.name}", {name: found.get(name) for name in expected}, expected)
            self.compared[job] = expected

    def compare_failed_rows(self):
        found, page = [], {}
        while page is not None:
            reply = self.weir.get("/v1/queues/t/failed", limit=1000, **page).expect(200).json
            found += [(json.loads(item["payload"])["n"], item["job"], item["sqlstate"]) for item in reply["items"]]
            page = {"cursor": reply["next"]} if reply.get("next") else None
        expected = [(row.values["n"], job.id, row.sqlstate) for job in self.queue.jobs for row in job.having("failed")]
        same("the failed rows", by_key(found), by_key(expected))

    def settle(self):
        """Waits until weir has got as far as the model. From there it has nothing to do until the next step."""

        def is_equal():
            self.compare_tables()
            for job in self.queue.jobs:
                self.compare_job(job)
            self.compare_failed_rows()
            return True

        eventually(is_equal, interval=0.01)

    def compare_all(self):
        """Also the counts, which take up to a second to show, and the jobs that should not have changed."""
        self.compared.clear()
        self.settle()
        self.weir.assert_balanced(**self.queue.counts())
