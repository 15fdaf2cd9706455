"""Updates, deletes and identity keys: a batch leaves what the same rows would, one at a time."""

import random

import psycopg
import pytest

from harness import eventually

COLUMNS = "title text not null, note varchar(5) default 'd', v int, likes smallint"
AUDIT = """
create table {t}_log (at serial, id int, op text);
create function {t}_log() returns trigger language plpgsql as
    $$ begin insert into {t}_log (id, op) values (coalesce(new.id, old.id), tg_op); return null; end $$;
create trigger log after update or delete on {t} for each row execute function {t}_log();
"""
PARTITIONS = "".join(
    f"create table {{t}}_{i} partition of {{t}} for values with (modulus 2, remainder {i});" for i in (0, 1)
)
# The table's definition, the queue's settings, and how a key is spelled.
CASES = {
    "plain": (f"(id int primary key, {COLUMNS})", "", int),
    "unordered": (f"(id text primary key, {COLUMNS})", "ordered = false\nincrement = likes", str),
    "checked": (f"(id int primary key, {COLUMNS} check (likes >= 0))", "increment = likes", int),
    "versioned": (f"(id int primary key, {COLUMNS})", "version_column = v", int),
    "twice_unique": (f"(id int primary key, {COLUMNS}, unique (v, title))", "", int),
    "respelled": (f"(id numeric primary key, {COLUMNS})", "", lambda n: f"{n}.{'0' * random.randrange(3)}"),
    "any_case": (
        f"(id text collate any_case primary key, {COLUMNS})",
        "increment = likes",
        lambda n: random.choice("kK") + str(n),
    ),
    "tree": (f"(id int primary key, {COLUMNS}, parent int references {{t}})", "", int),
    "audited": (f"(id int primary key, {COLUMNS}); {AUDIT}", "increment = likes", int),
    "parted": (f"(id int primary key, {COLUMNS}) partition by hash (id); {PARTITIONS}", "", int),
    "identity": (f"(id int generated always as identity primary key, {COLUMNS})", "", int),
}
MODES = {"update": "mode = update", "delete": "mode = delete", "mixed": "mode = upsert\ndelete_when = _deleted"}
RETURNED = "title, note, v, likes"
TABLES = """
create table posts (id bigint generated always as identity primary key, uid int not null, content text);
create table likes (uid int, post int, primary key (uid, post));
create table hot (id int primary key, likes bigint);
create table old (id int generated always as identity primary key, email text unique, name text);
create table base (id int primary key deferrable, n int);
create view shown as select id, n, n * 2 as twice from base;
"""
QUEUES = """
[queue posts]
mode = upsert
[queue own_posts]
table = posts
mode = delete
conflict = id, uid
[queue edits]
table = posts
mode = update
[queue likes]
mode = upsert
delete_when = _deleted
[queue hot]
mode = update
increment = likes
[queue old]
allow_identity = true
[queue old_by_email]
table = old
mode = upsert
conflict = email
allow_identity = true
[queue base]
mode = delete
[queue shown]
mode = update
conflict = id
"""


@pytest.fixture(scope="module")
def cases(module_db):
    """Those that this server can have."""
    if not module_db.create_any_case():
        return {name: case for name, case in CASES.items() if name != "any_case"}
    return CASES


@pytest.fixture(scope="module")
def weir(module_db, module_serve, cases):
    module_db.sql(TABLES)
    config = QUEUES
    for name, (definition, settings, _) in cases.items():
        for table in (name, f"{name}_twin"):
            module_db.sql(f"create table {table} {definition.format(t=table)}")
        for mode, keys in MODES.items():
            own = settings.replace("increment = likes", "") if mode == "delete" else settings
            config += f"[queue {name}_{mode}]\ntable = {name}\n{keys}\nmax_attempts = 1\n{own}\n"
            config += f"returning = {RETURNED}\n"
    return module_serve(config)


def random_rows(name, mode):
    """Stretches of rows with the same keys, as real clients send, over few enough ids to repeat often."""
    values = {
        "title": lambda: random.choice("abc"),
        "note": lambda: random.choice([None, "x", "y\tz"]),
        "v": lambda: random.randrange(12),
        "likes": lambda: random.choice([None, -2, 1, 1, 3, 5]),
    }
    ids = random.choice([4, 40, 120])
    for _ in range(8):
        keys = [key for key in values if random.random() < 0.7 or (key, name) == ("v", "versioned")]
        share = random.choice([0, 0.4, 1])
        for _ in range(random.choice([1, 2, 25])):
            row = {"id": CASES[name][2](random.randrange(ids)), **{key: values[key]() for key in keys}}
            yield {**row, "_deleted": random.random() < share} if mode == "mixed" else row


def apply_alone(connection, table, settings, mode, row, deleted):
    """The meaning of a row, in the plainest SQL. Returns the count that it belongs in, and its returned values.

    `deleted` has the version at which each key was last deleted.
    """
    stored = connection.execute(f"select v, likes from {table} where id = %s", (row["id"],)).fetchone()
    changes = {key: value for key, value in row.items() if key not in ("id", "_deleted")}
    deletes = mode == "delete" or row.get("_deleted")
    if "version_column" in settings:
        if deletes:
            deleted[row["id"]] = max(deleted.get(row["id"], 0), row["v"])
        if (stored[0] if stored else deleted.get(row["id"], 0)) > row["v"]:
            return "skipped", None
    if stored and "increment" in settings and "likes" in row and stored[1] is not None:
        changes["likes"] = stored[1] + (row["likes"] or 0)
    try:
        if stored and deletes:
            sql, values = f"delete from {table} where id = %s", [row["id"]]
        elif stored and changes:
            assignments = ", ".join(f"{key} = %s" for key in changes)
            sql, values = f"update {table} set {assignments} where id = %s", [*changes.values(), row["id"]]
        elif stored or deletes or mode == "update":
            return "skipped", None
        else:
            names, marks = ", ".join(["id", *changes]), ", ".join(["%s"] * (len(changes) + 1))
            sql, values = f"insert into {table} ({names}) values ({marks})", [row["id"], *changes.values()]
        returned = connection.execute(f"{sql} returning {RETURNED}", values).fetchone()
    except (psycopg.IntegrityError, psycopg.errors.GeneratedAlways):
        return "failed", None
    return "written", dict(zip(RETURNED.split(", "), returned, strict=True))


def refill(connection, name):
    rows = [(CASES[name][2](n), random.choice("abc"), n if name == "twice_unique" else 5) for n in range(80)]
    connection.execute("delete from weir.deleted_keys")
    for table in (name, f"{name}_twin"):
        connection.execute(f"truncate {table}")
        connection.cursor().executemany(
            f"insert into {table} (id, title, v, likes) overriding system value values (%s, %s, %s, 1)", rows
        )
        if name == "tree":
            connection.execute(f"update {table} set parent = id / 2 where id % 3 = 1")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_a_batch_equals_the_same_rows_one_at_a_time(weir, module_db, cases, name, mode):
    if name not in cases:
        pytest.skip("this PostgreSQL was built without ICU")
    counts = {"written": 0, "skipped": 0, "failed": 0}
    contents = "select id::text, title, note, v, likes from {} order by id"
    with module_db.connect(autocommit=True) as connection:
        for seed in range(3):
            random.seed(f"{name} {mode} {seed}")
            refill(connection, name)
            rows = list(random_rows(name, mode))
            twin, deleted = f"{name}_twin", {}
            kinds, returned = zip(*(apply_alone(connection, twin, CASES[name][1], mode, row, deleted) for row in rows))
            counts = {kind: count + kinds.count(kind) for kind, count in counts.items()}
            if seed == 0:  # rows that return their values are never merged, so both ways are tried
                assert weir.post(rows, f"{name}_{mode}", wait=30)["returned"] == list(returned)
            else:
                weir.job(weir.post(rows, f"{name}_{mode}").expect(202)["id"], wait=30)
            stored, wanted = (connection.execute(contents.format(t)).fetchall() for t in (name, f"{name}_twin"))
            assert stored == wanted, f"seed {seed}"
    weir.assert_balanced(f"{name}_{mode}", **counts)
    if name == "audited":
        log = "select id, op from {}_log order by " + ("id, at" if mode == "mixed" else "at")
        assert module_db.rows(log.format(name)) == module_db.rows(log.format(f"{name}_twin"))
        module_db.sql("truncate audited_log, audited_twin_log")


@pytest.mark.quick
@pytest.mark.parametrize(
    "queue, row",
    [
        ("edits", {"content": "x"}),
        ("edits", {"id": None, "content": "x"}),
        ("own_posts", {"id": 1}),
        ("own_posts", {}),
        ("likes", {"uid": 1, "_deleted": True}),
    ],
)
def test_a_row_without_its_key_is_refused(weir, queue, row):
    assert "part of the key" in weir.post(row, queue).expect(422)["errors"][0]["detail"]


def test_an_identity_key_names_a_row_but_makes_none(weir, module_db):
    weir.post([{"uid": 7, "content": "a"}, {"uid": 8}], "posts", wait=30).expect(201)
    rows = [{"id": 1, "content": "b"}, {"id": 9, "uid": 1}]
    (error,) = weir.post(rows, "posts", wait=30).expect(200)["errors"]
    assert (error["row"], error["sqlstate"], error["column"]) == (2, "428C9", "id")
    assert "allow_identity" in error["detail"]
    weir.post([{"id": 1, "uid": 8}, {"id": 2, "uid": 8}], "own_posts", wait=30).expect(201)
    assert module_db.rows("select * from posts") == [(1, 7, "b")]
    weir.assert_balanced("own_posts", written=1, skipped=1)


def test_allow_identity_fills_in_old_ids(weir, module_db):
    weir.post([{"id": 50, "email": "a"}, {"email": "b"}], "old", wait=30).expect(201)
    rows = [{"id": 60, "email": "c"}, {"id": 70, "email": "a", "name": "A"}]
    weir.post(rows, "old_by_email", wait=30).expect(201)
    assert module_db.rows("select * from old order by id") == [(1, "b", None), (50, "a", "A"), (60, "c", None)]


def test_delete_when_is_read_as_a_boolean(weir, module_db):
    flags = ["", "false", "0", "off", "true", " TRUE ", "1", "on", "yes"]
    weir.post([{"uid": 1, "post": n} for n in range(len(flags))], "likes", wait=30).expect(201)
    body = "UID,Post,_Deleted\n" + "".join(f"1,{n},{flag}\n" for n, flag in enumerate(flags))
    weir.post(body, "likes", content_type="text/csv", wait=30).expect(201)
    assert module_db.column("select post from likes order by 1") == [0, 1, 2, 3]
    (error,) = weir.post({"uid": 1, "post": 0, "_deleted": "maybe"}, "likes").expect(422)["errors"]
    assert error["column"] == "_deleted" and "boolean" in error["detail"]


def test_a_row_that_deletes_may_have_nulls_for_its_other_columns(weir):
    weir.post({"id": 999, "title": None, "likes": None, "_deleted": "true"}, "plain_mixed", dry_run=True).expect(202)
    weir.post({"id": 999, "title": None, "_deleted": False}, "plain_mixed", dry_run=True).expect(422)


def test_a_hot_key_is_updated_once_and_a_missing_one_is_skipped_each_time(weir, module_db):
    module_db.sql("insert into hot values (1, 0)")
    weir.post([{"id": n % 2, "likes": 1} for n in range(5000)], "hot", wait=30).expect(201)
    assert module_db.rows("select *, pg_relation_size('hot') from hot") == [(1, 2500, 8192)]
    weir.assert_balanced("hot", written=2500, skipped=2500)


def test_a_view_and_a_deferrable_key_can_be_changed(weir, module_db):
    module_db.sql("insert into base values (1, 1), (2, 2)")
    weir.post({"id": 1, "n": 5}, "shown", wait=30).expect(201)
    weir.post({"id": 2}, "base", wait=30).expect(201)
    assert module_db.rows("select * from shown") == [(1, 5, 10)]


def test_openapi_describes_the_rows_of_each_mode(weir):
    schemas = weir.get("/openapi.json")["components"]["schemas"]
    assert list(schemas["Row_own_posts"]["properties"]) == schemas["Row_own_posts"]["required"] == ["id", "uid"]
    assert (list(schemas["Row_edits"]["properties"]), schemas["Row_edits"]["required"]) == (
        ["id", "uid", "content"],
        ["id"],
    )
    assert schemas["Row_likes"]["properties"]["_deleted"]["type"] == ["boolean", "string", "null"]


def test_enqueuing_a_delete_needs_the_right_to_delete(weir, module_db):
    module_db.admin.sql(
        """create role deleter login; grant usage on schema weir to deleter;
           grant insert, update on likes to deleter; grant update on hot to deleter"""
    )
    caller = module_db.as_user("deleter")
    weir.assert_balanced("likes")
    for queue in ("likes", "base"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="GRANT DELETE"):
            caller.sql("select weir.enqueue(%s, '{}')", (queue,))
    caller.sql("select weir.enqueue('hot', '[]')")


def test_a_missing_right_to_delete_blocks_the_queue_and_fails_no_row(db, serve):
    db.sql("create table t (id int primary key, n int); insert into t values (1, 1); revoke delete on t from app")
    weir = serve("[queue t]\nmode = upsert\ndelete_when = gone")
    assert "GRANT DELETE" in weir.run("check").stdout
    job = weir.post([{"id": 1, "gone": True}, {"id": 2, "n": 2}]).expect(202)["id"]
    weir.wait_for_log("is blocked: .*(permission denied|42501)")
    db.sql("grant delete on t to app")
    assert weir.job(job, wait=30)["state"] == "done"
    assert db.rows("select * from t") == [(2, 2)]


@pytest.mark.parametrize(
    "settings, finding",
    [
        ("mode = update\ncolumns = n", 'rows need their key, "id"'),
        ("mode = delete\nconflict = n", "no unique index"),
        ("mode = upsert\ncolumns = n", "no row can be updated"),
        ("columns = id, n", "set allow_identity"),
    ],
)
def test_check_finds_a_key_that_cannot_work(db, serve, settings, finding):
    db.sql("create table t (id int generated always as identity primary key, n int)")
    done = serve(f"[queue t]\n{settings}", start=False).run("check")
    assert finding in done.stdout and done.returncode == 1


@pytest.mark.parametrize("mode", ["update", "delete", "upsert"])
def test_a_batch_reads_only_its_own_rows(db, serve, mode):
    db.sql("create table t (id int primary key, n int, required int not null)")
    db.sql("insert into t select n, 0, 0 from generate_series(1, 50000) n; analyze t")
    weir = serve(f"[queue t]\nmode = {mode}")
    weir.post([{"id": n, "n": 1} for n in range(25, 50001, 25)], wait=30).expect(201)
    weir.stop()
    read = (
        "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 't' and n_tup_upd + n_tup_del > 0"
    )
    assert 2000 <= eventually(lambda: db.column(read))[0] < 10000
