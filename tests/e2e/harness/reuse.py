"""One database that serves test after test, since a reset is cheaper than a new copy and a new connection."""

import contextlib

import psycopg

from .support import eventually

CATALOGS = """select relname from pg_class
              where relnamespace = 'pg_catalog'::regnamespace and relkind = 'r' and not relisshared"""
SHARED_CATALOGS = ["pg_authid", "pg_auth_members", "pg_db_role_setting", "pg_database where datname = current_catalog"]
END_OTHERS = """select pg_terminate_backend(pid) from pg_stat_activity
                where datname = current_catalog and pid <> pg_backend_pid() and pid <> all(%s::int[])"""
DROP_PUBLIC = """select format('drop %s if exists %s cascade', type, identity)
                 from pg_depend, pg_identify_object(classid, objid, 0)
                 where refclassid = 'pg_namespace'::regclass and refobjid = 'public'::regnamespace"""
USED_TABLES = """select oid::regclass::text from pg_class
                 where relnamespace = 'weir'::regnamespace and relkind = 'r' and pg_relation_size(oid) > 0"""
RESTART_COUNTERS = "select setval(seqrelid, seqstart, false) from pg_sequence; select pg_stat_reset()"


class ReusedDatabase:
    """A copy of `template`. After each test, the schema public is emptied and weir's tables get their first rows back.

    If the catalogs show any other change, such as a role, a setting or a new function in weir, the copy is replaced.
    """

    def __init__(self, postgres, template):
        self._postgres, self._template, self._database = postgres, template, None

    @contextlib.contextmanager
    def borrow(self):
        if not self._database:
            self._make()
        yield self._database
        with contextlib.suppress(psycopg.Error):
            if self._reset():
                return
        self.close()

    def close(self):
        if self._database:
            self._admin.close()
            self._postgres.drop(self._database)
            self._database = None

    def _column(self, query, *parameters):
        return [value for (value,) in self._admin.execute(query, parameters or None)]

    def _make(self):
        self._database = self._postgres.clone(self._template)
        self._admin = self._database.admin.connect(autocommit=True)
        insert = "select format('insert into {0} select (%L::{0}).*', first) from {0} first".format
        self._inserts = [row for table in self._column(USED_TABLES) for row in self._column(insert(table))]
        rows = " union all ".join(f"select xmin from {name}" for name in self._column(CATALOGS) + SHARED_CATALOGS)
        self._count_query = f"select count(*), count(*) filter (where age(xmin) < age(%s::xid)) from ({rows}) catalogs"
        self._mark_as_new()
        self._first_counts = self._catalog_counts()

    def _mark_as_new(self):
        (self._new_at,) = self._column("select xid(pg_current_xact_id())::text")

    def _catalog_counts(self):
        """How many rows the catalogs have, and how many of those were written since the database was last as new."""
        return self._admin.execute(self._count_query, [self._new_at]).fetchone()

    def _reset(self):
        """Returns whether the database is as new."""
        ours = [connection.info.backend_pid for connection in self._database.idle]
        eventually(lambda: not self._column(END_OTHERS, ours), "the other sessions end", interval=0.002)
        self._admin.execute(";".join(self._column(DROP_PUBLIC)), prepare=False)
        if self._catalog_counts() != self._first_counts:
            return False
        truncate = f"truncate {', '.join(self._column(USED_TABLES))} cascade"
        self._admin.execute(";".join([truncate, *self._inserts, RESTART_COUNTERS]), prepare=False)
        self._mark_as_new()
        return True
