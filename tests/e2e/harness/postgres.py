"""Throwaway PostgreSQL clusters and their databases."""

import atexit
import contextlib
import dataclasses
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from .support import clean_environment, eventually, free_port

SYSTEM_USER = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
FAST = {
    **dict.fromkeys(["fsync", "full_page_writes", "jit", "wal_init_zero"], "off"),
    "shared_buffers": "32MB",
    "shared_preload_libraries": "plpgsql",
}


@functools.cache
def program(name):
    directory = subprocess.run(["pg_config", "--bindir"], check=True, capture_output=True, text=True).stdout.strip()
    return f"{directory}/{name}"


@dataclasses.dataclass(frozen=True)
class Database:
    """Each call is a session of its own, so it works across restarts and from any thread."""

    port: int
    name: str
    user: str = "app"
    # Connections to use again, if that is wanted. A new one costs PostgreSQL more than most statements do.
    idle: list | None = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def url(self):
        return f"postgresql://{self.user}@127.0.0.1:{self.port}/{self.name}"

    @property
    def admin(self):
        return self.as_user("postgres")

    def as_user(self, user):
        return dataclasses.replace(self, user=user, idle=None)

    def through(self, proxy):
        """The same database, by way of anything that has a `port`."""
        return dataclasses.replace(self, port=proxy.port, idle=None)

    def connect(self, autocommit=False):
        """For holding a transaction or a lock open: `with db.connect() as connection`."""
        return psycopg.connect(self.url, autocommit=autocommit, client_encoding="UTF8", connect_timeout=30)

    def _take_connection(self):
        with contextlib.suppress(IndexError):
            while self.idle:
                connection = self.idle.pop()
                with contextlib.suppress(psycopg.OperationalError):  # the server has ended it
                    return connection.execute("", prepare=False).connection
                connection.close()
        return self.connect(autocommit=True)

    @contextlib.contextmanager
    def _session(self):
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(self._take_connection())
            yield connection
            if self.idle is not None and connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                connection.execute("discard all", prepare=False)
                stack.pop_all()
                self.idle.append(connection)

    def close_idle(self):
        while self.idle:
            self.idle.pop().close()

    def sql(self, text, parameters=None):
        """Runs one statement, or several without parameters. Returns the rows of the last."""
        with self._session() as connection:
            cursor = connection.execute(text, parameters, prepare=False)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    rows = sql

    def column(self, text, parameters=None):
        return [row[0] for row in self.sql(text, parameters)]

    def value(self, text, parameters=None):
        (value,) = self.column(text, parameters)
        return value

    def count(self, table="t"):
        return self.value(f"select count(*) from {table}")

    @property
    def version(self):
        """The server's major version."""
        return int(self.value("show server_version_num")) // 10000

    def create_any_case(self):
        """Creates the collation any_case, which ignores case. False if the server was built without ICU."""
        if not self.count("pg_collation where collprovider = 'i'"):
            return False
        self.sql("create collation any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
        return True

    def internal(self, function):
        """The full name of one of weir's internal functions."""
        return f"weir.internal_{function}"

    def weir_connections(self):
        return self.count("pg_stat_activity where application_name = 'weir' and datname = current_database()")


class Postgres:
    """A cluster that trusts everyone on loopback. Its files go under `parent`, and keywords are server settings."""

    def __init__(self, parent=None, **settings):
        self.port = free_port()
        self.settings = {**FAST, **settings}
        self.home = Path(tempfile.mkdtemp(prefix="weir-postgres-", dir=parent))
        self.data = self.home / "data"
        self.admin = Database(self.port, "postgres", "postgres", idle=[])
        self._databases = [self.admin]
        self.process = None
        if SYSTEM_USER:
            shutil.chown(self.home, SYSTEM_USER)

    def _as_owner(self):
        return {"user": SYSTEM_USER, "cwd": self.home, "env": clean_environment()}

    def tool(self, name, *arguments):
        """Runs one of PostgreSQL's programs as the cluster's owner."""
        done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **self._as_owner())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self):
        subprocess.run(["cp", "-a", pristine_files(), self.data], check=True)
        self.start()
        self.admin.sql("create role app login")
        return self

    def replica(self, **settings):
        """A started standby of this cluster, which the caller closes."""
        standby = Postgres(self.home.parent, **{**self.settings, **settings})
        source = f"host=127.0.0.1 port={self.port} user=postgres"
        standby.tool("pg_basebackup", "-d", source, "-D", standby.data, "-R", "--checkpoint=fast", "--no-sync")
        standby.start()
        return standby

    def promote(self):
        assert self.admin.value("select pg_promote()")

    def require_standby(self, names):
        """Commits then wait for a standby of that name, or with "" for none."""
        self.admin.sql(f"alter system set synchronous_standby_names = '{names}'")
        self.admin.sql("select pg_reload_conf()")
        eventually(lambda: self.admin.value("show synchronous_standby_names") == names)

    def start(self, **settings):
        self.settings.update(settings)
        fixed = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": self.home}
        flags = [f"--{name}={value}" for name, value in {"timezone": "UTC", **self.settings, **fixed}.items()]
        with open(self.home / "log", "ab") as log:
            command = [program("postgres"), "-D", self.data, *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner())
        eventually(self._answers, "PostgreSQL answers", timeout=120)

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL exited:\n{self.log[-2000:]}")
        try:
            return self.admin.value("select true")
        except psycopg.OperationalError:
            return False

    def _end(self, how):
        for database in self._databases:
            database.close_idle()
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait(120)

    def stop(self):
        self._end(signal.SIGINT)

    def crash(self):
        """Ends every process with no checkpoint, so that the next start has to recover."""
        self._end(signal.SIGQUIT)

    def restart(self, **settings):
        self.stop()
        self.start(**settings)

    @property
    def log(self):
        return (self.home / "log").read_text(errors="replace")

    def _create_database(self, options):
        database = Database(self.port, f"test{len(self._databases)}", idle=[])
        self._databases.append(database)
        self.admin.sql(f"create database {database.name} owner app {options} {self._quick_copy}")
        return database

    def database(self, ddl="", encoding="UTF8"):
        database = self._create_database(f"template template0 encoding '{encoding}'")
        if ddl:
            database.sql(ddl)
        return database

    @functools.cached_property
    def _quick_copy(self):
        return "strategy file_copy" if self.admin.version >= 15 else ""

    def clone(self, template):
        """A copy of a database that nobody else is connected to."""
        template.close_idle()
        return self._create_database(f"template {template.name}")

    def drop(self, database):
        database.close_idle()
        self.admin.sql(f"drop database if exists {database.name} with (force)")

    def close(self):
        self.crash()
        shutil.rmtree(self.home, ignore_errors=True)  # it may be closed twice

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@functools.cache
def pristine_files():
    """Of a new cluster, which is quicker to copy than to make."""
    cluster = Postgres()
    atexit.register(cluster.close)
    cluster.tool("initdb", "-D", cluster.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
    return cluster.data
