"""Holds batches in the middle of their writes."""

import contextlib

from .support import eventually

KEY = 4242


def gate_sql(*tables):
    """Makes each insert into the tables wait while the gate is closed."""
    function = f"""create function gate() returns trigger language plpgsql as
        $$ begin perform pg_advisory_xact_lock_shared({KEY}); return new; end $$;"""
    triggers = (f"create trigger gate before insert on {table} execute function gate();" for table in tables)
    return function + "".join(triggers)


@contextlib.contextmanager
def closed_gate(db):
    """Gives the process id of the backend that keeps it closed."""
    with db.connect() as connection:
        connection.execute(f"select pg_advisory_xact_lock({KEY})")
        yield connection.info.backend_pid


def wait_at_gate(db, batches=1):
    """A batch's first try gives up after 100 ms. This waits for a try that stays."""
    waiting = f"""pg_locks where locktype = 'advisory' and objid = {KEY} and not granted
        and database = (select oid from pg_database where datname = current_database())"""
    eventually(lambda: db.count(f"{waiting} and waitstart < now() - interval '300 ms'"), "a batch stays at the gate")
    eventually(lambda: db.count(waiting) >= batches, "a batch waits at the gate")
