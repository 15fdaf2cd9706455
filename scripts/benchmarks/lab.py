"""The servers that comparisons share, and the one way in which a rate is taken."""

import contextlib
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import ROOT, Database, Postgres, Proxy, Weir, eventually, free_port

Figures = dict[str, float]

PEERS = Path(__file__).parent / "peers"
WEIBO = (ROOT / "sql/examples/weibo.sql").read_text()
DURABLE = {"fsync": "on", "full_page_writes": "on", "shared_buffers": "1GB", "max_wal_size": "8GB"}
DRAIN_TIMEOUT = 3600
FAR = 0.002
PLACES = {"nearby": 0.0, "2 ms away": FAR}


class Lab:
    def __init__(self, home: Path, postgres: Postgres) -> None:
        self.home, self.postgres = home, postgres
        self.seconds = 1

    @contextlib.contextmanager
    def database(self, ddl: str = WEIBO) -> Iterator[Database]:
        db = self.postgres.database(ddl)
        yield db
        self.postgres.drop(db)

    @contextlib.contextmanager
    def line(self, db: Database, delay: float) -> Iterator[Database]:
        """The database as it is seen from `delay` seconds away."""
        if not delay:
            yield db
            return
        with contextlib.closing(Proxy(db.port, delay=delay)) as proxy:
            yield db.through(proxy)

    @contextlib.contextmanager
    def directory(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.home) as path:
            yield Path(path)

    @contextlib.contextmanager
    def weir(self, db: Database, config: str = "[queue weibo]", env: dict[str, str] | None = None) -> Iterator[Weir]:
        with self.directory() as home, contextlib.closing(Weir(home, db, config, env=env)) as weir:
            yield weir.start()

    def compiled(self, name: str, *flags: str) -> str:
        """The path of a program made from peers/NAME.c."""
        program = self.home / name
        if not program.exists():
            source = PEERS / f"{name}.c"
            subprocess.run(
                ["cc", "-O2", "-Wall", "-Werror", "-D_GNU_SOURCE", source, "-o", program, *flags], check=True
            )
        return str(program)


@contextlib.contextmanager
def laboratory() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as home, Postgres(**DURABLE) as postgres:
        yield Lab(Path(home), postgres.create())


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(*command: object, port: int | None = None) -> Iterator[int]:
    """Runs a peer until the end of the block, which begins once it listens on the port. Gives its process id."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: port is None or listens(port), f"{command[0]} listens")
            yield process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def node_service(db: Database, mode: str, secret: str = "") -> Iterator[int]:
    port = free_port()
    with running("node", PEERS / "service.js", mode, port, db.url, secret, port=port):
        yield port


def psql(db: Database, script: str | Path) -> None:
    flag = "-f" if isinstance(script, Path) else "-c"
    subprocess.run(
        ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", db.url, flag, script], check=True, stdout=subprocess.DEVNULL
    )


def drain(weir: Weir, *queues: str) -> None:
    for queue in queues or ["weibo"]:
        weir.drain(queue, timeout=DRAIN_TIMEOUT)


def table_rate(db: Database, work: Callable[[], int], tables: str = "weibo", unanswered: int = 0) -> float:
    """Rows a second. `work` returns when its rows are written, with their number; the table must agree.

    `unanswered` is how many requests may have been cut off at the end, and written although they were not counted.
    """
    db.sql(f"truncate {tables}")
    db.admin.sql("checkpoint")
    start = time.monotonic()
    promised = work()
    elapsed = time.monotonic() - start
    stored = sum(db.count(table) for table in tables.split(","))
    if not promised <= stored <= promised + unanswered:
        raise RuntimeError(f"{promised} rows were acknowledged, but {stored} are stored")
    return promised / elapsed
