"""A throwaway PgBouncer in transaction mode."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from .postgres import SYSTEM_USER
from .support import eventually, free_port

SETTINGS = """
[databases]
* = host=127.0.0.1 port={db.port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = {pool_size}
; so that one client's transactions really land on different connections
server_round_robin = 1
log_connections = 0
log_disconnections = 0
"""


class PgBouncer:
    """`with PgBouncer(db) as bouncer`, then db.through(bouncer)."""

    def __init__(self, db, pool_size=4):
        self.db, self.port = db, free_port()
        self.home = Path(tempfile.mkdtemp(prefix="weir-pgbouncer-"))
        self.home.chmod(0o755)
        (self.home / "users").write_text(f'"{db.user}" ""\n')
        (self.home / "settings.ini").write_text(SETTINGS.format(db=db, port=self.port, pool_size=pool_size))
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        self.process = subprocess.Popen([program, "settings.ini"], cwd=self.home, user=SYSTEM_USER)

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError("PgBouncer exited")
        with contextlib.suppress(psycopg.OperationalError):
            return self.db.through(self).value("select true")

    def __enter__(self):
        eventually(self._answers, "PgBouncer answers")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home)
