"""What the manual says that a queue does with its rows. It knows nothing of batches, lanes, kills or replays.

The table has the columns k (the key), n (a number that no other row has), total (a counter), version, ok (which a
constraint wants true) and parent (a foreign key).
"""

import collections
import copy
import dataclasses

KEYS_PER_PARTITION = 4
COLUMNS = ("k", "n", "total", "version", "ok", "parent")
RETURNING = ("k", "n", "total")
CHECK, FOREIGN_KEY, NO_PARTITION = "23514", "23503", "no partition"


@dataclasses.dataclass(frozen=True)
class Settings:
    mode: str
    ordered: bool = True
    versioned: bool = False
    partitioned: bool = True
    logged: bool = True  # by a trigger. Without that and partitions, weir merges and reorders rows
    store: str = "journal"
    batch_rows: int = 10000


@dataclasses.dataclass(eq=False)
class Row:
    values: dict
    state: str = "waiting"  # or the name of the count that it has ended in
    sqlstate: str = None
    returned: dict = None


@dataclasses.dataclass(eq=False)
class Job:
    name: str
    rows: list
    options: dict  # as in a request
    key: str = None  # its Idempotency-Key
    id: str = None
    duplicate_of: "Job" = None
    is_renumbered: bool = False  # it has lost rows, so its values for `returning` are not promised

    def having(self, *states):
        return [row for row in self.rows if row.state in states]

    def units(self, rows):
        """The groups in which these of its rows succeed, wait or fail."""
        return [Unit(self, each) for each in ([rows] if self.options.get("atomic") else [[row] for row in rows])]

    @property
    def state(self):
        if self.having("waiting"):
            return "waiting"
        if self.duplicate_of:
            return "duplicate"
        if passed := self.having("written", "skipped"):
            return "done" if passed == self.rows else "partial"
        return "failed" if self.having("failed", "forgotten") else self.rows[0].state


Unit = collections.namedtuple("Unit", "job rows")


class Refused(Exception):
    """PostgreSQL would not take the row."""


class Table:
    def __init__(self, settings):
        self.settings = settings
        self.stored = {}  # by k or, in mode insert, by n
        self.deleted_versions = {}
        self.history = []  # k, the operation, and n
        self.parents = 1  # those below these numbers exist
        self.partitions = 0

    def copy(self):
        other = copy.copy(self)
        other.stored, other.deleted_versions = dict(self.stored), dict(self.deleted_versions)
        other.history = list(self.history)
        return other

    def apply(self, sent):
        """Returns the row that was stored or deleted, or None if the one that was sent is skipped."""
        mode, key = self.settings.mode, sent["n" if self.settings.mode == "insert" else "k"]
        old, deletes = self.stored.get(key), mode == "delete" or sent.get("gone")
        if self.settings.versioned:
            latest = old["version"] if old else self.deleted_versions.get(key, 0)
            if sent["version"] < latest:
                return None
            if deletes:
                self.deleted_versions[key] = sent["version"]
        if (mode == "skip_duplicates" and old) or ((deletes or mode == "update") and not old):
            return None
        if deletes:
            self.history.append((key, "DELETE", old["n"]))
            return self.stored.pop(key)
        new = {column: sent.get(column, old and old[column]) for column in COLUMNS}
        if old and "total" in sent:
            new["total"] += old["total"] or 0
        if self.settings.partitioned and new["k"] // KEYS_PER_PARTITION >= self.partitions:
            raise Refused(NO_PARTITION)
        if new["ok"] is False:
            raise Refused(CHECK)
        if (new["parent"] or 0) >= self.parents:
            raise Refused(FOREIGN_KEY)
        self.history.append((new["k"], "UPDATE" if old else "INSERT", new["n"]))
        self.stored[key] = new
        return new


def attempt(table, unit):
    """Returns the table afterwards, and for each row its state, SQLSTATE and values. None for those if it must wait."""
    changed = table.copy()
    try:
        results = [changed.apply(row.values) for row in unit.rows]
    except Refused as refusal:
        (why,) = refusal.args
        waits = why == NO_PARTITION or (why == FOREIGN_KEY and unit.job.options.get("max_attempts") != 1)
        return table, None if waits else [("failed", why, None)] * len(unit.rows)
    return changed, [
        ("written", None, {column: result[column] for column in RETURNING}) if result else ("skipped", None, None)
        for result in results
    ]


class Queue:
    def __init__(self, settings):
        self.settings, self.table = settings, Table(settings)
        self.jobs = []
        self.line = []  # the units that have a place in the order
        self.is_paused = False

    def keys(self, rows):
        """Those by which the rows hold others back."""
        if not self.settings.ordered:
            return set()
        return {"every key" if self.settings.mode == "insert" else row.values["k"] for row in rows}

    def holder(self, unique):
        return next((job for job in self.jobs if job.options.get("unique") == unique and job.having("waiting")), None)

    def accept(self, job, repeats=None):
        job.duplicate_of = repeats or ("unique" in job.options and self.holder(job.options["unique"])) or None
        self.jobs.append(job)
        if job.duplicate_of:
            self.end(job.rows, "skipped")
        elif "delay" not in job.options:
            self.line += job.units(job.rows)

    def end(self, rows, state):
        for row in rows:
            row.state = state
        self.leave_line(rows)

    def leave_line(self, rows):
        left = (Unit(unit.job, [row for row in unit.rows if row not in rows]) for unit in self.line)
        self.line = [unit for unit in left if unit.rows]

    def write(self, unit):
        """False if it must wait."""
        self.table, outcomes = attempt(self.table, unit)
        for row, outcome in zip(unit.rows, outcomes or ()):
            row.state, row.sqlstate, row.returned = outcome
        return bool(outcomes)

    def work(self):
        """Writes all that can be written. A unit that waits holds back the later ones of its keys, and no others."""
        if self.is_paused:
            return
        line, self.line, held = self.line, [], set()
        for unit in line:
            if self.keys(unit.rows) & held or not self.write(unit):
                held |= self.keys(unit.rows)
                self.line.append(unit)

    def would_wait(self, units):
        table = self.table
        for unit in units:
            table, outcomes = attempt(table, unit)
            if not outcomes:
                return True
        return False

    def held_keys(self, apart_from=()):
        return self.keys(row for unit in self.line for row in unit.rows if row not in apart_from)

    def write_out_of_order(self, job, rows):
        """After a delay, a release or a retry."""
        self.leave_line(rows)
        for unit in job.units(rows):
            if not self.write(unit):
                self.end(unit.rows, "waiting")
                self.line.append(unit)

    def purge(self, key):
        for job in self.jobs:
            for row in job.rows:
                if row.values["k"] == key:
                    row.returned = None
                    job.is_renumbered |= row.state in ("waiting", "failed")
                    self.end([row], {"waiting": "cancelled", "failed": "forgotten"}.get(row.state, row.state))

    def counts(self):
        states = collections.Counter(row.state for job in self.jobs for row in job.rows)
        names = ("written", "skipped", "failed", "expired", "cancelled", "forgotten")
        return {"accepted": states.total(), **{name: states[name] for name in names}}
