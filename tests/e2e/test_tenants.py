"""set.NAME = COLUMN: each row is written under its own settings, and under no other row's."""

import random

import pytest

from harness import eventually
from harness.pgbouncer import PgBouncer

TENANT = "current_setting('app.tenant')"
SET = "set.app.tenant = tenant\n"
COLUMNS = f"id int primary key, tenant int, n int, seen text default {TENANT}"
ARGUMENTS = "id int, tenant int, n int"


def protect(table="t", rule=f"tenant = {TENANT}::int"):
    return f"""alter table {table} enable row level security, force row level security;
        create policy own on {table} using ({rule});"""


TABLE = f"create table t ({COLUMNS}); {protect()}"
TABLES = {
    "table": TABLE,
    "read_once": f"create table t ({COLUMNS}); {protect(rule=f'tenant = (select {TENANT}::int)')}",
    "immutable": f"create function mine() returns int immutable return {TENANT}::int;"
    f"create table t ({COLUMNS}); {protect(rule='tenant = mine()')}",
    "view": f"create table stored ({COLUMNS}); {protect('stored')}"
    "create view t with (security_invoker) as table stored",
    "parted": f"create table t ({COLUMNS}) partition by range (id); create table p partition of t default; {protect()}",
}


def create(db, table):
    if table == "view" and db.version < 15:
        pytest.skip("security_invoker came with PostgreSQL 15")
    db.sql(TABLES[table])


def stored(db, columns="id, tenant, n"):
    table = "stored" if db.value("select to_regclass('stored')") else "t"
    assert db.admin.count(f"{table} where seen is distinct from tenant::text") == 0
    return db.admin.rows(f"select {columns} from {table} order by id")


def apply(rows, mode, row):
    """What becomes of one row. Changes `rows`, which maps an id to its tenant and value."""
    known = rows.get(row["id"])
    is_own = known and known[0] == row["tenant"]
    if mode == "delete" or row.get("gone"):
        return "written" if is_own and rows.pop(row["id"]) else "skipped"
    if (mode == "update" and not is_own) or (mode == "skip_duplicates" and known):
        return "skipped"
    if known and (mode == "insert" or not is_own):
        return "failed"
    rows[row["id"]] = (row["tenant"], row["n"])
    return "written"


@pytest.mark.parametrize("table", TABLES)
def test_every_mode_writes_as_the_tenant_of_each_row(db, serve, table):
    modes = {"insert": "", "update": "", "delete": "", "skip_duplicates": "", "upsert": "delete_when = gone"}
    create(db, table)
    weir = serve(
        f"[defaults]\n{SET}conflict = id\nreturning = n\n"
        + "".join(f"[queue {mode}]\ntable = t\nmode = {mode}\n{more}\n" for mode, more in modes.items())
    )
    chance, expected = random.Random(table), {}
    for mode, more in modes.items():
        rows = [{"id": chance.randrange(60), "tenant": chance.randrange(3), "n": n} for n in range(100)]
        rows = [{**row, "gone": chance.random() < 0.2} if more else row for row in rows]
        before = dict(expected)
        outcomes, returned = [], []
        for row in rows:
            outcomes.append(apply(expected, mode, row))
            value = before.get(row["id"], (0, None))[1] if mode == "delete" or row.get("gone") else row["n"]
            returned.append({"n": value} if outcomes[-1] == "written" else None)
            before = dict(expected)
        assert weir.post(rows, mode, wait=50).expect(200 if "failed" in outcomes else 201)["returned"] == returned, mode
        assert stored(db) == sorted((key, *value) for key, value in expected.items()), mode
        weir.assert_balanced(mode, **{name: outcomes.count(name) for name in ("written", "skipped", "failed")})


@pytest.mark.quick
def test_a_function_runs_as_the_tenant_of_each_row_and_keeps_its_output(db, serve):
    db.sql(
        f"""{TABLE}
        create function typed({ARGUMENTS}) returns text language plpgsql as $$
        begin
            insert into t values (id, tenant, n);
            raise notice '% for %', id, {TENANT};
            return set_config('app.tenant', '99', true) || weir.attempt(); -- the next row must not see it
        end $$;
        create function whole(r jsonb) returns text language sql as
        $$ select typed((r ->> 'id')::int, (r ->> 'tenant')::int, 0) $$"""
    )
    weir = serve(
        f"[defaults]\n{SET}returning = result\n[queue typed]\nfunction = typed\n[queue whole]\nfunction = whole"
    )
    for first, queue in enumerate(("typed", "whole")):
        rows = [{"id": 10 * first + n, "tenant": n // 2, "n": 0} for n in range(6)]
        group = weir.request("POST", "/v1/groups", {"output": True}).expect(201)["id"]
        assert weir.post(rows, queue, wait=30, group=group).expect(201)["returned"] == [{"result": "991"}] * 6
        weir.request("POST", f"/v1/groups/{group}/close", {"jobs": 1}).expect(200)
        output = weir.get(f"/v1/groups/{group}", wait=30)["output"]
        assert output == [f"{row['id']} for {row['tenant']}" for row in rows]
    assert len(stored(db)) == 12


def test_delayed_retried_repaired_and_enqueued_rows_keep_their_tenant(db, serve):
    db.sql(f"{TABLE} create table parents (n int primary key); insert into parents values (1)")
    db.admin.sql("alter table t add foreign key (n) references parents, add check (n > 0)")
    weir = serve(f"[queue t]\n{SET}backoff = 200ms\nmax_attempts = 100")
    weir.post({"id": 1, "tenant": 1, "n": 1}, delay=0.2).expect(202)
    weir.post([{"id": 2, "tenant": 2, "n": 2}, {"id": 3, "tenant": 3, "n": -1}, {"id": 4, "tenant": 4, "n": 1}])
    weir.assert_balanced(written=2, failed=1)
    db.sql("insert into parents values (2)")
    weir.put(f"/v1/queues/t/failed/{weir.failed()[0]['id']}", {"id": 3, "tenant": 30, "n": 1}).expect(202)
    db.sql("""select weir.enqueue('t', '{"id": 5, "tenant": 5, "n": 1}')""")
    eventually(lambda: stored(db, "tenant") == [(1,), (2,), (30,), (4,), (5,)])


def test_a_deferred_trigger_sees_its_own_rows_tenant_and_stays_deferred(db, serve):
    db.sql(
        f"""{TABLE}
        create table parts (id int, tenant int); {protect("parts")}
        create table checked (id int, seen text);
        create table sorted (n int constraint at_once unique deferrable initially immediate);
        create function has_part() returns trigger language plpgsql as $$
        begin
            if not exists (select from parts p where p.id = new.id) then raise check_violation; end if;
            insert into checked values (new.id, {TENANT});
            return null;
        end $$;
        create constraint trigger has_part after insert on t initially deferred
            for each row execute function has_part();
        create function f({ARGUMENTS}) returns void language plpgsql as $$
        begin
            insert into t values (id, tenant, n);
            if n > 0 then insert into parts values (id, tenant); end if;
            begin
                insert into sorted values (1), (1);
            exception when unique_violation then null;
            end;
        end $$"""
    )
    weir = serve(f"[queue t]\nfunction = f\n{SET}max_attempts = 1")
    rows = [{"id": n, "tenant": n // 2 % 5, "n": n % 9} for n in range(90)]
    weir.post(rows, wait=50).expect(200)
    for first in range(100, 112, 3):  # the later batches assume that all is well, and leave the last check to COMMIT
        rows += [{"id": first + n, "tenant": n, "n": 1} for n in range(3)]
        weir.post(rows[-3:], wait=30, atomic=True).expect(201)
    assert db.rows("table checked order by id") == [(row["id"], str(row["tenant"])) for row in rows if row["n"]]
    weir.assert_balanced(failed=10)


def test_a_setting_has_the_columns_value_and_a_null_leaves_it_empty(db, serve):
    seen = f"{TENANT} || '/' || current_setting('a.b.c')"
    db.sql(f'create table t (id int, tenant int, "Who" text, seen text default {seen})')
    db.admin.sql(f"alter role app in database {db.name} set a.b.c = 'admin'")
    weir = serve(f"[queue t]\n{SET}set.a.b.c = Who")
    odd = '\'); reset role; -- \\ "{é}"'
    rows = [{"tenant": "007", "Who": odd}, {"tenant": None, "Who": None}, {"tenant": 1, "Who": "NULL"}, {}]
    weir.post([{"id": n, **row} for n, row in enumerate(rows)], wait=30).expect(201)
    assert db.column("select seen from t order by id") == [f"7/{odd}", "/", "1/NULL", "/"]


def test_plans_are_kept_unless_a_function_could_fix_a_setting_in_them(db, serve):
    db.sql("create table t (tenant int, plans text default current_setting('plan_cache_mode'))")
    weir = serve(f"[queue t]\n{SET}returning = plans")
    for sql, is_planned_anew in [
        ("create function twice(n int) returns int immutable return 2 * n", False),
        ("create function read(name text) returns text immutable return current_setting(name)", True),
        ("alter function read stable", False),
        ("create function mine() returns text immutable return read('app.tenant')", True),
        ("alter extension plpgsql add function mine", False),
    ]:
        db.admin.sql(sql)
        [row] = weir.post({"tenant": 1}, wait=30).expect(201)["returned"]
        assert (row["plans"] == "force_custom_plan") == is_planned_anew, sql


def test_rows_of_more_shapes_than_one_loop_takes_are_all_written(db, serve):
    db.sql(f"create table t ({COLUMNS}, {', '.join(f'c{bit} int default 0' for bit in range(7))}); {protect()}")
    weir = serve(f"[queue t]\n{SET}returning = seen")
    rows = [{"id": n, "tenant": n, **{f"c{bit}": 1 for bit in range(7) if n >> bit & 1}} for n in range(128)]
    assert weir.post(rows, wait=30).expect(201)["returned"] == [{"seen": str(n)} for n in range(128)]


def test_a_row_is_refused_if_its_column_could_differ_from_the_setting(db, serve):
    db.sql(f"{TABLE} create table defaulted (id int, tenant int not null default 1)")
    weir = serve(f"[defaults]\n{SET}[queue t]\nmode = update\n[queue d]\ntable = t\nmode = delete\n[queue defaulted]")
    for queue, row in [("t", {"n": 1}), ("d", {}), ("defaulted", {}), ("defaulted", {"tenant": None})]:
        assert weir.post({"id": 1, **row}, queue).expect(422)["errors"][0]["column"] == "tenant"


@pytest.mark.parametrize("table", ["table", "view"])
def test_a_delete_keeps_out_no_other_tenants_rows(db, serve, table):
    create(db, table)
    weir = serve(f"[queue t]\n{SET}mode = upsert\nconflict = id\nversion_column = n\ndelete_when = gone")
    deletes = [{"id": n, "tenant": 2, "n": 9, "gone": True} for n in (1, 2)]
    weir.post([*deletes, {"id": 1, "tenant": 1, "n": 1}, {"id": 2, "tenant": 2, "n": 1}], wait=30).expect(201)
    assert stored(db) == [(1, 1, 1)]


def test_rows_keep_their_tenants_in_postgres_and_through_a_hand_over(db, serve):
    db.sql(f"{TABLE} alter table t add check (n > 0)")
    config = f"[defaults]\n{SET}[queue shared]\ntable = t\nstore = postgres\n[queue local]\ntable = t"
    leaving, staying = serve(config), serve(config)
    for first, queue in [(0, "shared"), (10, "local")]:
        leaving.pause(queue)
        leaving.post([{"id": first + n, "tenant": first + n, "n": n} for n in range(3)], queue).expect(202)
    leaving.stop()
    for queue in ("shared", "local"):
        staying.resume(queue)
        staying.assert_balanced(queue, written=2, failed=1)
    assert stored(db, "tenant") == [(1,), (2,), (11,), (12,)]


def test_a_locked_row_holds_up_no_other_tenant(db, serve):
    db.sql(TABLE)
    db.admin.sql("insert into t values (1, 1, 0, '1'), (2, 2, 0, '2')")
    weir = serve(f"[queue t]\nmode = update\nordered = false\nlock_timeout = 100ms\n{SET}")
    with db.admin.connect() as holder:
        holder.execute("select from t where id = 1 for update")
        weir.post([{"id": n, "tenant": n, "n": 1} for n in (1, 2)]).expect(202)
        weir.assert_balanced(written=1)
    weir.assert_balanced(written=2)


def test_many_tenants_share_two_round_trips_and_reach_no_other_client_of_a_pooler(db, serve, proxy):
    db.sql(f"{TABLE} create table other (id int, seen text default current_setting('app.tenant', true))")
    with PgBouncer(db, pool_size=1) as pooler:
        line = proxy(pooler.port)
        weir = serve(f"[queue t]\n{SET}[queue other]", db=db.through(line))
        for batch in range(6):
            line.forget()
            weir.post([{"id": 100 * batch + n, "tenant": n} for n in range(100)], wait=30).expect(201)
        assert line.round_trips(b"assume_start") == 2
        assert db.through(pooler).value(f"select {TENANT}") == ""
        weir.post({"id": 1}, "other", wait=30).expect(201)
        weir.stop()
    assert db.value("select seen from other") == ""
    assert len(stored(db)) == 600 and db.admin.value("select count(distinct xmin::text) from t") == 6


@pytest.mark.parametrize(
    "lines, cause",
    [
        *((f"set.{name} = tenant", "of your own") for name in ("role", "search_path", "app.", "a..b", "a.1", "a.b'c")),
        ("set.Weir.job = tenant", "how they are written"),
        ("set.plpgsql.check_asserts = tenant", "how they are written"),
        ("set.app.a = tenant\nset.App.A = id", "twice"),
        (f"url = http://127.0.0.1:1/\nsecret = whsec_{'s' * 32}\nset.app.a = tenant", "needs a table or a function"),
    ],
)
def test_a_setting_that_rows_must_not_choose_is_refused(serve, lines, cause):
    done = serve(f"[queue t]\n{lines}", start=False).run("check")
    assert done.returncode == 2 and cause in done.stderr


def test_check_fails_a_queue_whose_policy_reads_a_setting_that_nothing_sets(db, serve):
    user, bypass = "current_setting('app.user', true)", "current_setting('app.bypass', true) = 'on'"
    rules = {
        "t": f"tenant = {TENANT}::int",
        "lenient": f"seen = {user}",
        "two": f"tenant = {TENANT}::int and seen = {user}",
        "either": f"tenant = {TENANT}::int or {bypass}",
        "admins": f"tenant = {TENANT}::int",
        "supabase": "seen = (select auth.uid())",
        "regional": "seen = current_setting('app.region')",
        "unforced": f"tenant = {TENANT}::int",
        "audited": "true",
    }
    db.admin.sql(f"alter database {db.name} set app.region = 'eu'")
    db.sql(
        """create schema auth;
        create function auth.jwt() returns jsonb return current_setting('request.jwt.claims', true)::jsonb;
        create function auth.uid() returns text language sql stable as
        $$ select coalesce(current_setting('request.jwt.claim.sub', true), auth.jwt() ->> 'sub') $$;"""
        + "".join(f"create table {name} ({COLUMNS}); {protect(name, rule)}" for name, rule in rules.items())
        + f"""create policy admin on admins using ({bypass});
        create policy erase on audited as restrictive for delete using (seen = {user});
        alter table unforced no force row level security;
        create function f({ARGUMENTS}) returns void language sql as 'insert into t values (id, tenant, n)';
        create function own({ARGUMENTS}) returns void language sql as
        $$ select set_config('app.tenant', tenant::text, true); insert into public.t values (id, tenant, n) $$"""
    )
    queues = {
        "table = t": "policy own of t reads app.tenant, which nothing sets; add set.app.tenant = COLUMN",
        "table = t\nset.App.Tenant = tenant": None,
        "table = t\nset.app.tennant = tenant": "reads app.tenant",
        "table = t\nset.app.tenant = nope": "no such column",
        f"table = t\n{SET}columns = id": "add it to columns",
        "table = lenient": "reads app.user",
        f"table = two\n{SET}": "reads app.user",
        f"table = either\n{SET}": None,
        f"table = admins\n{SET}": None,
        "table = supabase\nset.request.jwt.claim.sub = seen": None,
        "table = supabase\nset.request.jwt.claims = seen": None,
        "table = regional": None,
        "table = unforced": None,
        f"table = unforced\n{SET}": None,
        "table = audited": None,
        "table = audited\nmode = delete": "policy erase",
        "function = f": "reads app.tenant",
        f"function = f\n{SET}": None,
        "function = f\nset.app.tenant = nope": "no such argument",
        "function = own": None,
    }
    if db.version >= 15:
        db.sql("create view seen with (security_invoker) as table t")
        queues["table = seen"] = "reads app.tenant"
    config = "".join(f"[queue q{i}]\n{settings}\n" for i, settings in enumerate(queues))
    done = serve(f"{config}[source s]\nqueue = q1\ncolumn.seen = claim:sub", start=False).run("check")
    assert done.returncode == 1, done.stderr
    problems = [line for line in done.stdout.splitlines() if line.startswith("problem")]
    causes = [(f"queue q{i}: ", cause) for i, cause in enumerate(queues.values()) if cause]
    assert len(problems) == len(causes), done.stdout
    for problem, (queue, cause) in zip(problems, causes):
        assert queue in problem and cause in problem
    assert "source s: each user can choose App.Tenant" in done.stdout
    assert done.stdout.count("is exempt from the policies") == 1
