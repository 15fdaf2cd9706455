"""The fixtures that harness/__init__.py describes."""

import contextlib
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Postgres, Proxy, Redis, Weir, run_weir
from harness.chromium import Chromium
from harness.dashboard import SCREENS
from harness.receiver import Receiver
from harness.reuse import ReusedDatabase

# Each test copies a database, which is quicker in memory. A container's /dev/shm is too small for that.
CLUSTERS = "/dev/shm" if shutil.disk_usage("/dev/shm").free > os.cpu_count() << 30 else None
AS_IF_JUST_INSTALLED = "update weir.installation set id = {id}; update weir.store_half set since = now()"
MOSTLY_WAITING = ("test_url_", "test_write_errors")  # they run first: at the end they would leave the cores idle


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.path.name.startswith(MOSTLY_WAITING))


@pytest.fixture(scope="session")
def postgres():
    with Postgres(CLUSTERS, autovacuum="off") as cluster:
        yield cluster.create()


@pytest.fixture
def own_postgres():
    with Postgres(CLUSTERS) as cluster:
        yield cluster.create()


@pytest.fixture(scope="session")
def migrated(postgres):
    """A database with weir's schema, which is quicker to copy than to install."""
    database = postgres.database()
    done = run_weir("migrate", "--database", database.url)
    assert done.returncode == 0, done.stderr
    return database


@pytest.fixture(scope="session")
def reused(postgres, migrated):
    with contextlib.closing(ReusedDatabase(postgres, migrated)) as database:
        yield database


def fresh_database(request, postgres):
    has_schema = not request.node.get_closest_marker("no_schema")
    with contextlib.ExitStack() as stack:
        if has_schema and request.scope == "function":
            database = stack.enter_context(request.getfixturevalue("reused").borrow())
        else:
            database = postgres.clone(request.getfixturevalue("migrated")) if has_schema else postgres.database()
            stack.callback(postgres.drop, database)
        if has_schema:
            database.sql(AS_IF_JUST_INSTALLED.format(id=secrets.randbits(60) + 1))
        yield database


@pytest.fixture
def db(request, postgres):
    yield from fresh_database(request, postgres)


@pytest.fixture(scope="module")
def module_db(request, postgres):
    yield from fresh_database(request, postgres)


def starter(default_db, tmp_path_factory):
    def finish(weir):
        print(f"--- the log of weir on port {weir.port}\n{weir.log[-8000:]}")
        weir.close()
        shutil.rmtree(weir.data_dir, ignore_errors=True)

    with contextlib.ExitStack() as stack:

        def start(config="[queue t]", db=default_db, start=True, ready=True, **options):
            weir = Weir(tmp_path_factory.mktemp("weir"), db, config, **options)
            stack.callback(finish, weir)
            return weir.start(ready) if start else weir

        yield start


@pytest.fixture
def serve(request, db, tmp_path_factory):
    for name in ("own_postgres", "redis", "proxy"):  # set up first, so that they outlive weir
        if name in request.fixturenames:
            request.getfixturevalue(name)
    yield from starter(db, tmp_path_factory)


@pytest.fixture(scope="module")
def module_serve(module_db, tmp_path_factory):
    yield from starter(module_db, tmp_path_factory)


@pytest.fixture
def redis(tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            server = Redis(tmp_path_factory.mktemp("redis"), *flags, **options)
            stack.callback(server.kill)
            return server.start()

        yield start


@pytest.fixture
def proxy():
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(contextlib.closing(Proxy(port)))


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver()) as server:
        yield server


@pytest.fixture(scope="session")
def faulty_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("disk") / "faulty_disk.so"
    source = Path(__file__).with_name("faulty_disk.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


@pytest.fixture
def on_faulty_disk(faulty_disk, tmp_path):
    return {
        "LD_PRELOAD": str(faulty_disk),
        "DISK_FAULTS": str(tmp_path),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


@pytest.fixture
def shifted_clock(on_faulty_disk, tmp_path):
    library = tmp_path / "shifted_clock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("shifted_clock.c")], check=True)
    return lambda seconds: {**on_faulty_disk, "LD_PRELOAD": str(library), "CLOCK_SHIFT": str(seconds)}


@pytest.fixture(scope="session")
def chromium():
    with contextlib.closing(Chromium()) as browser:
        wrong_clock = "{ const now = Date.now; Date.now = () => now() + 3 * 3600e3 }"
        browser.command("Page.addScriptToEvaluateOnNewDocument", source=wrong_clock)
        yield browser


@pytest.fixture
def page(request, chromium):
    if "serve" in request.fixturenames:  # set up first, so that the page is gone before its server is
        request.getfixturevalue("serve")
    chromium.emulate(*SCREENS[os.environ.get("SCREEN", "desktop")])
    yield chromium
    faults = chromium.faults()
    chromium.evaluate("location.protocol == 'http:' && sessionStorage.clear()")
    chromium.open("about:blank")
    assert faults == []
