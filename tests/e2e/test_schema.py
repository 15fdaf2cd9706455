"""The weir schema: the base schema against the migrations, grants, and which build may write."""

import difflib
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BINARY, ROOT, eventually
from harness.flood import Flood

pytestmark = pytest.mark.no_schema

MIGRATIONS = sorted((ROOT / "sql/migrations").iterdir())
RELEASES = sorted(path.name for path in (ROOT / "tests/fixtures").glob("*.*.*") if "-" not in path.name)
TABLE = "create table t (n int)"
NEXT = int(MIGRATIONS[-1].name[:3]) + 1


@pytest.mark.quick
def test_functions_are_defined_once_and_only_in_their_folder():
    for file in [ROOT / "sql/schema.sql", *MIGRATIONS]:
        assert not re.search(r"create (or replace )?(function|procedure)", file.read_text()), file.name
    text = "".join(file.read_text() for file in (ROOT / "sql/functions").iterdir())
    names = re.findall(r"^create (?:or replace )?function (\S+)\(", text, re.MULTILINE)
    assert len(names) == len(set(names)) > 50


def test_every_internal_function_is_used():
    sql = "".join(file.read_text() for file in (ROOT / "sql/functions").iterdir())
    callers = "".join(file.read_text() for file in [*ROOT.glob("src/**/*.c"), *ROOT.glob("sql/statements/*")])
    for name in re.findall(r"^create function internal\.(\w+)", sql, re.MULTILINE):
        assert sql.count(f"internal.{name}(") > 1 or re.search(rf'("|%s){name}\b', callers), name


def restore(db, release):
    for dump in "tables.sql", "weir.sql":
        db.sql((ROOT / "tests/fixtures" / release / dump).read_text())


def definitions(postgres, db):
    """The lines that make each table, index, constraint, function and grant, by pg_dump's name for it."""
    dump = postgres.tool("pg_dump", "--schema-only", "--schema=weir", db.url)
    # PostgreSQL 18 names these after the parent table, except in a partition that an older pg_dump has restored.
    dump = re.sub(r" CONSTRAINT store_blocks_\w+_not_null", "", dump)
    parts = re.split(r"^-- Name: (.*); Schema: .*", dump, flags=re.MULTILINE)
    return {
        name: [line.rstrip(",") for line in text.splitlines() if line and not line.startswith(("--", "\\"))]
        for name, text in zip(parts[1::2], parts[2::2])
    }


@pytest.mark.parametrize("release", RELEASES)
def test_the_base_schema_equals_an_upgraded_release(postgres, db, serve, release):
    old = postgres.database()
    restore(old, release)
    for database in db, old:
        migrated = serve(db=database, start=False).run("migrate")
        assert migrated.returncode == 0, migrated.stderr
    base, upgraded = definitions(postgres, db), definitions(postgres, old)
    postgres.drop(old)
    assert {"lanes; Type: TABLE", "SCHEMA weir; Type: ACL"} < base.keys()
    differences = [
        line
        for name in sorted(base.keys() | upgraded.keys())
        for line in difflib.unified_diff(
            base.get(name, []), upgraded.get(name, []), f"sql/schema.sql: {name}", f"{release}, migrated", lineterm=""
        )
    ]
    if differences:
        pytest.fail("\n".join(differences), pytrace=False)


def test_a_schema_that_no_release_made_is_refused(db, serve):
    restore(db, "0.1.0")
    db.sql("insert into weir.migrations (version) values (11)")
    refused = serve(start=False).run("migrate")
    assert refused.returncode == 1 and "version 11, which no release made" in refused.stderr


def test_failed_rows_of_the_first_release_get_their_constraint(db, serve):
    restore(db, "0.1.0")
    assert serve(start=False).run("migrate").returncode == 0
    assert db.column('select "constraint" from weir.failed_rows') == ["t_n_check"]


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


@pytest.mark.parametrize("release, migrator", [("0.1.0", "app"), ("0.1.0", "postgres"), ("0.2.0", "app")])
def test_an_upgrade_keeps_the_grants_and_extends_them(db, role, serve, release, migrator):
    restore(db, release)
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


@pytest.mark.parametrize("release", RELEASES)
def test_an_upgrade_keeps_what_users_have_built_on_the_schema(db, serve, release):
    restore(db, release)
    db.sql(
        """create view failures as select id, queue, job, payload, sqlstate, detail from weir.failed_rows;
        create view waiting as select job, queue, run_at from weir.jobs;
        create function later(r jsonb) returns uuid return weir.enqueue('t', r, '1 hour');
        create function weir.mine() returns integer return weir.attempt()"""
    )
    migrated = serve(start=False).run("migrate")
    assert migrated.returncode == 0, migrated.stderr
    job = db.value("select later('{}')")
    assert job in db.column("select job from waiting") and db.count("failures") == 1
    assert db.value("select to_regproc('weir.mine')")


def test_a_migration_waits_for_a_transaction_that_enqueues(db, serve):
    restore(db, "0.2.0")
    enqueue = "select weir.enqueue('t', '{}')"
    before = db.count("weir.jobs")
    with ThreadPoolExecutor() as pool, db.connect() as user:
        user.execute(enqueue)
        migration = pool.submit(serve(start=False).run, "migrate")
        eventually(lambda: db.count("pg_locks where relation = 'weir.inbox'::regclass and not granted"))
        user.execute(enqueue)
        user.commit()
        assert migration.result().returncode == 0
        user.execute(enqueue)
        user.commit()
    assert db.count("weir.jobs where queue not like 'callback:%'") == before + 3


def installed_build(db):
    return db.value("select build from weir.migrations order by version desc limit 1")


def other_build(db, directory):
    """A copy of the binary with another hash, as an edit to a SQL function gives it."""
    copy = directory / "other-weir"
    copy.write_bytes(Path(BINARY).read_bytes().replace(installed_build(db).encode(), b"0" * 16))
    shutil.copymode(BINARY, copy)
    return copy


def test_of_two_builds_of_a_release_only_the_last_to_start_writes(db, serve, tmp_path):
    db.sql(TABLE)
    first, second = serve(), serve(start=False)
    second.binary = other_build(db, tmp_path)
    with Flood(first) as flood:
        flood.more()
        second.start()
        written = db.count()
        first.wait_for_log("another build of weir .* upgrade weir")
        flood.more()
    second.post({"n": 0}, wait=30).expect(201)
    assert db.count() == written + 1 and installed_build(db) == "0" * 16

    db.sql("delete from t where n = 0")
    first.restart(kill=True).drain()
    flood.assert_written_once(db)
    second.wait_for_log("another build of weir .* upgrade weir")


def test_the_admin_routes_call_no_function_of_another_build(db, serve):
    db.sql(TABLE)
    weir = serve()
    weir.pause()
    db.sql("insert into weir.migrations (version) values (%s)", (NEXT,))
    assert "upgrade weir" in weir.request("POST", "/v1/queues/t/resume").expect(503)["detail"]
    assert db.count("weir.pauses") == 1


def test_a_later_release_keeps_its_functions_though_the_tables_are_the_same(db, serve):
    weir = serve(start=False)
    assert weir.run("migrate").returncode == 0
    db.sql("update weir.migrations set build = 'later', release = '{10,0,1}'")
    for command in "migrate", "check":
        refused = weir.run(command)
        assert refused.returncode == 1
        assert "weir 10.0.1 has taken over the weir schema: upgrade weir" in refused.stdout + refused.stderr
    assert installed_build(db) == "later"


def test_an_earlier_releases_functions_are_replaced_at_any_time(db, serve):
    """A failover to a replica that lags can bring them back."""
    db.sql(TABLE)
    weir = serve()
    own = installed_build(db)
    db.sql("update weir.migrations set build = 'earlier', release = '{0,2,9}'")
    weir.post({"n": 1}).expect(202)
    eventually(db.count)
    assert installed_build(db) == own


def test_without_auto_migrate_no_function_is_replaced(db, serve):
    db.sql(TABLE)
    weir = serve("auto_migrate = false\n[queue t]", start=False)
    assert weir.run("migrate").returncode == 0
    db.sql("update weir.migrations set build = 'other'")
    weir.start(ready=False).wait_for_log("out of date: run `weir migrate`")
    assert installed_build(db) == "other"
    assert weir.run("migrate").returncode == 0
    weir.wait_ready()
    weir.post({"n": 1}, wait=30).expect(201)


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
