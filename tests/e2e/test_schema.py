"""The weir schema: what a migration may hold, grants, and releases that run side by side."""

import hashlib
import json
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import BINARY, ROOT, eventually
from harness.flood import Flood

MIGRATIONS = sorted((ROOT / "sql/migrations").iterdir())
TABLE = "create table t (n int)"
NEXT = len(MIGRATIONS) + 1


def test_a_released_migration_never_changes():
    released = [line.split() for line in (ROOT / "tests/fixtures/migrations.sha256").read_text().splitlines()]
    present = [[hashlib.sha256(file.read_bytes()).hexdigest(), file.name] for file in MIGRATIONS]
    assert len(released) >= 10 and present[: len(released)] == released


def test_functions_are_defined_once_and_in_no_new_migration():
    for file in MIGRATIONS[10:]:
        assert not re.search(r"create (or replace )?(function|procedure|view)", file.read_text()), file.name
    text = "".join(file.read_text() for file in (ROOT / "sql/functions").iterdir())
    names = re.findall(r"^create (?:or replace )?function (\S+)\(", text, re.MULTILINE)
    assert len(names) == len(set(names)) > 50


def test_every_internal_function_is_used():
    sql = "".join(file.read_text() for file in (ROOT / "sql/functions").iterdir())
    callers = "".join(file.read_text() for file in [*ROOT.glob("src/**/*.c"), *ROOT.glob("sql/statements/*")])
    for name in re.findall(r"^create function internal\.(\w+)", sql, re.MULTILINE):
        assert sql.count(f"internal.{name}(") > 1 or re.search(rf'("|%s){name}\b', callers), name


def restore_first_release(db):
    for dump in "tables.sql", "weir.sql":
        db.sql((ROOT / "tests/fixtures/0.1.0" / dump).read_text())


def test_a_fresh_install_and_an_upgraded_one_are_the_same(postgres, db, serve):
    upgraded = postgres.database()
    restore_first_release(upgraded)
    dumps = []
    for database in db, upgraded:
        assert serve(db=database, start=False).run("migrate").returncode == 0
        dump = postgres.tool("pg_dump", "--schema-only", "--schema=weir", database.url)
        dumps.append(re.sub(r"^\\(un)?restrict .*", "", dump, flags=re.MULTILINE))
    postgres.drop(upgraded)
    assert "CREATE FUNCTION weir.enqueue" in dumps[0] and dumps[0] == dumps[1]


def test_returned_values_of_schema_14_are_kept(db, serve):
    restore_first_release(db)
    for version, file in enumerate(MIGRATIONS[10:14], 11):
        db.sql(f"{file.read_text()}; insert into weir.migrations (version) values ({version})")
    job = json.loads((ROOT / "tests/fixtures/0.1.0/expected.json").read_text())["key"]["job"]
    for entry in (1, b'{"n": 1}', b'{"id":7}'), (2, None, None):
        db.sql("insert into weir.returned_rows values (%s, %s, now() + '1h', 't', %s, %s)", (job, *entry))
    weir = serve("history = 18000d\n[queue t]\nreturning = n")
    assert weir.job(job)["returned"] == [{"id": 7}, None]
    assert weir.request("POST", "/v1/queues/t/purge", contains='{"n": 1}').expect(200)["copies"] == 1
    assert weir.job(job)["returned"] == [None, None]

    retried = struct.pack("!5I", int(job[-8:], 16), 1, 0, 2, 8) + b'{"id":8}'  # as a batch stores the second row
    db.sql(
        "insert into weir.returned_chunks values (default, %s, %s, now() + '1h', 't', %s, '{}')", (job, job, retried)
    )
    assert weir.job(job)["returned"] == [None, {"id": 8}]


@pytest.fixture
def role(postgres, db):
    name = f"runner_{db.name}"
    postgres.admin.sql(f"create role {name} login")
    yield name
    db.admin.sql(f"drop owned by {name}; drop role {name}")


def test_grant_is_enough_where_nobody_may_run_functions_by_default(db, role, serve):
    db.sql("alter default privileges revoke execute on functions from public")
    db.sql(
        f"""{TABLE}; grant insert on t to {role};
        create function f(r jsonb) returns void language plpgsql as
        $$ begin perform weir.enqueue('t', jsonb_build_object('n', weir.attempt())); end $$;
        grant execute on function f to {role}"""
    )
    assert serve(start=False).run("migrate", "--grant", role).returncode == 0
    weir = serve("auto_migrate = false\n[queue t]\n[queue f]\nfunction = f", db=db.as_user(role))
    assert weir.run("check", "--listen", "127.0.0.1:0").returncode == 0
    eventually(lambda: db.count("weir.queues") == 2)
    weir.post({}, "f", wait=30).expect(201)
    eventually(lambda: db.column("select n from t") == [1])


@pytest.mark.parametrize("migrator", ["app", "postgres"])
def test_an_upgrade_keeps_the_grants_and_extends_them(db, role, serve, migrator):
    restore_first_release(db)
    db.sql(
        f"""alter default privileges revoke execute on functions from public;
        revoke execute on all functions in schema weir from public;
        grant execute on function weir.enqueue to {role}; grant insert on t to {role};
        grant select, insert, update, delete on all tables in schema weir to {role}"""
    )
    assert serve(db=db.as_user(migrator), start=False).run("migrate").returncode == 0
    for user in role, "app":
        weir = serve("auto_migrate = false\n[queue u]\ntable = t", db=db.as_user(user))
        weir.post({"n": 1}, "u", delay=0.01, wait=30).expect(201)
        weir.stop()
    db.as_user(role).sql("""select weir.enqueue('u', '{"n": 2}')""")


def other_release(db, directory, prefix):
    """A copy of the binary whose internal functions have other names, as those of another release would."""
    own = db.value("select prefix from weir.function_sets order by installed_at limit 1")
    copy = directory / prefix
    copy.write_bytes(Path(BINARY).read_bytes().replace(own.encode(), prefix.encode()))
    shutil.copymode(BINARY, copy)
    return copy


def test_two_releases_work_side_by_side_through_a_compatible_migration(db, serve, tmp_path):
    db.sql(TABLE)
    old, new = serve(), serve(start=False)
    new.binary = other_release(db, tmp_path, "v00000001_")
    tables = db.column("select tablename from pg_tables where schemaname = 'weir'")
    with Flood(old) as flood:
        flood.more()
        new.start()
        for table in tables:
            db.sql(f"alter table weir.{table} add later text")
        db.sql("insert into weir.migrations (version, min_version) values (%s, %s)", (NEXT, NEXT - 1))
        flood.more()
    old.drain()
    flood.assert_written_once(db)
    assert db.count("weir.function_sets") == 2
    for weir in old.restart(), new:
        assert weir.post({"n": 0}, delay=0.01, name="x", headers={"Idempotency-Key": "k"}, wait=30).expect(201)
        assert weir.queue()["state"] == "running"


def test_only_the_last_three_releases_keep_their_functions(db, serve, tmp_path):
    db.sql(TABLE)
    weir = serve()
    binaries = [other_release(db, tmp_path, f"v0000000{n}_") for n in range(3)]
    for weir.binary in binaries:
        weir.restart()
    prefixes = db.column("select distinct left(proname, 10) from pg_proc where proname ~ '^v[0-9a-f]{8}_' order by 1")
    assert prefixes == [binary.name for binary in binaries]
    eventually(lambda: db.count("weir.queues"))
    weir.job(str(db.value("select weir.enqueue('t', '{}')")), wait=30)
    assert db.count() == 1


def test_a_release_that_has_become_too_old_stops_writing_and_says_so(db, serve):
    db.sql(TABLE)
    weir = serve("idle_max = 1h\nidle_step = 1h\n[queue t]")  # so that only the batch can notice
    weir.post({"n": 1}, wait=30).expect(201)
    db.sql("insert into weir.migrations (version) values (%s)", (NEXT,))
    weir.post({"n": 2}).expect(202)
    eventually(lambda: "upgrade weir" in (weir.queue()["reason"] or ""))
    weir.wait_for_log("upgrade weir")
    weir.post({"n": 3}).expect(202)
    assert db.count() == 1

    db.sql("delete from weir.migrations where version = %s", (NEXT,))
    eventually(lambda: db.column("select n from t order by n") == [1, 2, 3])


def test_an_enqueued_jobs_id_has_the_layout_of_any_other(db, serve):
    db.sql(TABLE)
    weir = serve("history = 1s\n[queue t]")
    eventually(lambda: db.count("weir.queues"))
    job = str(db.value("select weir.enqueue('t', '{}')"))
    assert weir.job(job, wait=30)["state"] == "done"
    eventually(lambda: weir.get(f"/v1/jobs/{job}").status == 410, "its age is read from its id")


@pytest.mark.races
def test_admin_routes_answer_while_the_disk_hangs_and_a_table_changes(db, serve, on_faulty_disk, tmp_path):
    db.sql(TABLE)
    weir = serve("[queue t]\n[queue m]\ntable = t\nstore = memory", env=on_faulty_disk)
    job = weir.post({"n": 1}, wait=30).expect(201)["id"]
    (tmp_path / "hanging").touch()
    try:
        db.sql("alter table t add added int")
        weir.post({"n": 2, "added": 2}, "m", wait=30).expect(201)
        assert weir.job(job)["state"] == "done"
        assert weir.pause()["completed"]
    finally:
        (tmp_path / "hanging").unlink()
    eventually(lambda: any(b"added" in note.read_bytes() for note in (weir.data_dir / "notes").glob("table-*")))
