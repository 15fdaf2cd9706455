"""weir check finds what would stop a queue, names the fix, and changes nothing."""

import re

import pytest

from harness import free_port

pytestmark = pytest.mark.no_schema


def findings(done, label):
    return [line.removeprefix(label).strip() for line in done.stdout.splitlines() if line.startswith(label)]


@pytest.mark.quick
def test_a_valid_setup_passes_before_the_first_start_and_is_left_as_it_was(db, serve):
    db.sql("create table t (n int); create function f(jsonb) returns void language sql as ''")
    weir = serve("[queue t]\n[queue calls]\nfunction = f", start=False)
    done = weir.run("check")
    assert done.returncode == 0, done.stdout
    assert {"queue t: writes to public.t", "queue calls: calls public.f"} <= set(findings(done, "ok"))
    assert db.value("select to_regnamespace('weir')") is None
    assert not weir.data_dir.exists()
    weir.start()
    assert "schema: up to date" in findings(weir.run("check"), "ok")


@pytest.mark.quick
def test_every_queue_and_callback_that_cannot_work_is_reported(db, serve):
    db.sql(
        """
        create table t (id int primary key, s text not null, twice int generated always as (id * 2) stored);
        create table keyless (n int);
        create table deferred (n int primary key deferrable);
        create table partly_deferred (n int unique deferrable, m int unique);
        create table twice_keyed (n int primary key);
        alter table twice_keyed add unique (n) deferrable;
        create table ruled (n int primary key);
        create rule nothing as on insert to ruled do instead nothing
        """
    )
    wrong = {
        "table = missing": "does not exist",
        "table = not a name": "does not exist",
        "function = t": "function t(jsonb) does not exist",
        "table = t\ncategory = Reports": "add [category Reports]",
        "table = t\ncolumns = id, s, nope": 'columns names "nope"',
        "table = t\ncolumns = id": '"s" is NOT NULL',
        "table = t\nextra_column = s": "must be jsonb",
        "table = t\nreceived_at = s": "must be timestamptz",
        "table = t\nmode = upsert\nconflict = s": "no unique index",
        "table = t\nmode = upsert\nincrement = s": "must be a number",
        "table = t\nmode = upsert\nincrement = id": "part of the key",
        "table = t\nmode = upsert\nversion_column = twice": "only PostgreSQL may set",
        "table = keyless\nmode = skip_duplicates": "no primary key",
        "table = deferred\nmode = upsert": "primary key of public.deferred is DEFERRABLE or WITHOUT OVERLAPS",
        "table = deferred\nmode = skip_duplicates": "DEFERRABLE key",
        "table = partly_deferred\nmode = skip_duplicates": "DEFERRABLE key",
        "table = twice_keyed\nmode = upsert": "DEFERRABLE key",
        "table = t\naliases = old:new": 'aliases names "new"',
        "table = ruled\nmode = upsert": "rules",
    }
    if db.version >= 18:
        db.sql("create table periods (id int4range, during daterange, primary key (id, during without overlaps))")
        wrong["table = periods\nmode = upsert"] = "WITHOUT OVERLAPS"
    config = "".join(f"[queue q{i}]\n{settings}\n" for i, settings in enumerate(wrong))
    done = serve(config + "[callback a]\nfunction = f\n[callback b]\nfunction = g", start=False).run("check")
    assert done.returncode == 1
    causes = [*wrong.values(), "f(rows jsonb, info jsonb)", "g(rows jsonb, info jsonb)"]
    for problem, cause in zip(findings(done, "problem"), causes, strict=True):
        assert cause in problem


def test_a_category_made_through_the_api_counts(db, serve):
    db.sql("create table t (n int)")
    weir = serve("[queue t]\ncategory = Reports")
    weir.put("/v1/categories/Reports", {"max_workers": 1}).expect(200)
    assert "queue t: writes to public.t" in findings(weir.run("check"), "ok")


def test_the_suggested_fixes_for_missing_grants_are_enough(db, serve):
    role = f"writer_{db.name}"
    db.admin.sql(f"create role {role} login")
    db.sql(
        """
        create schema shop;
        create table shop.t (id serial, sku text primary key, n int);
        create function done(jsonb, jsonb) returns boolean language sql as 'select true';
        revoke execute on function done from public
        """
    )
    config = "[queue t]\ntable = shop.t\nmode = upsert\n[callback done]\nfunction = done"
    weir = serve(config, db=db.as_user(role), start=False)
    assert "weir migrate --grant" in findings(weir.run("check"), "problem")[0]
    assert weir.run("migrate", "--grant", role, "--database", db.url).returncode == 0
    for _ in range(3):
        for fix in re.findall(r"run: (GRANT .*)", weir.run("check").stdout):
            db.sql(fix)
    assert weir.run("check").returncode == 0
    weir.start().post([{"sku": "a", "n": 1}, {"sku": "a", "n": 2}], wait=30).expect(201)


def test_settings_that_can_lose_rows_are_warned_of(db, serve):
    db.sql(
        f"""
        alter database {db.name} set synchronous_commit = off;
        create unlogged table t (n int);
        create table parts (n int) partition by list (n);
        create unlogged table part partition of parts default
        """
    )
    done = serve("db_connections = 500\n[queue t]\n[queue parts]", start=False).run("check")
    assert done.returncode == 0
    warnings = "\n".join(findings(done, "warning"))
    for fix in ("TABLE t SET LOGGED", "TABLE part SET LOGGED", "lower db_connections"):
        assert fix in warnings
    assert "synchronous_commit" not in warnings, "weir turns it on for its own commits"


@pytest.mark.parametrize(
    "config, says",
    [
        ("database = postgresql://app:hush@127.0.0.1:{port}/x", "database: cannot connect"),
        ("auto_migrate = false", "run `weir migrate`"),
        ("data_dir = weir.ini/data", "data_dir: weir.ini"),
        ("[redis a]\nurl = redis://127.0.0.1:{port}", "redis a: "),
    ],
)
def test_what_weir_depends_on_is_tried(db, serve, config, says):
    db.sql("create table t (n int)")
    done = serve(config.format(port=free_port()) + "\n[queue t]", start=False).run("check")
    (problem,) = findings(done, "problem")
    assert (done.returncode, says in problem, "hush" in problem) == (1, True, False)


def test_a_data_directory_is_not_asked_for_where_no_queue_has_a_journal(db, serve):
    db.sql("create table t (n int)")
    done = serve("data_dir = weir.ini/data\n[queue t]\nstore = postgres", start=False).run("check")
    assert done.returncode == 0 and "data_dir: none is needed" in done.stdout


@pytest.mark.parametrize(
    "config",
    ["tls_cert = weir.ini\ntls_key = weir.ini", "listen = 0.0.0.0:0", "listen = 0.0.0.0:0\nadmin_token = short"],
)
def test_what_serve_refuses_as_wrong_usage_has_the_same_status(db, serve, config):
    db.sql("create table t (n int)")
    weir = serve(config + "\n[queue t]", start=False)
    done = weir.run("check")
    (problem,) = findings(done, "problem")
    assert (done.returncode, weir.run("serve").returncode, "server: " in problem) == (2, 2, True)


def test_a_wrong_file_is_wrong_usage(serve):
    done = serve("[queue t]\nmdoe = upsert", start=False).run("check")
    assert (done.returncode, "mode" in done.stderr) == (2, True)


def test_a_token_for_a_queue_that_is_not_there_is_a_warning(db, serve):
    db.sql("create table t (n int)")
    done = serve("[queue t]\n[token a]\nsecret = a\nqueues = t, tt\n[token b]\nsecret = b", start=False).run("check")
    (warning,) = [line for line in findings(done, "warning") if line.startswith("token")]
    assert warning.startswith('token a: queues names "tt"')
