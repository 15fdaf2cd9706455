"""weir table: a file makes its own table, and weir send fills it."""

import csv
import datetime
import io
import json
import os
import random
import re
import shlex
import uuid
from decimal import Decimal

import pytest

from harness import run_weir

SEEDS = range(int(os.environ.get("SEEDS", 12)))
NAMES = ["id", "Order ID", "order_id", "ID", "userName", "user", "Cost $", "Cost (%)", "#", "xmin", "Größe", "価格"]
NAMES += ['a "b"', "it's; ${HOME} #1", "a.b", "a, b", "select", "2026", "user_id", "How likely are you? " * 4 + "Say"]
TEXTS = ["02134", "+15550100", "12E345", "1.2.3", "01/02/2026", "1,5", "NA", "today", 'é\n"\\', " a ", "2026-002", "{}"]


def moment(rng):
    return datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=rng.randrange(10**8), microseconds=250)


def zoned(rng):
    return moment(rng).replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=30 * rng.randint(-20, 20))))


SCALARS = [
    lambda rng: rng.randint(-99, 99),
    lambda rng: rng.randint(-(2**63), 2**63 - 1),
    lambda rng: rng.randint(0, 10**25),
    lambda rng: Decimal(rng.randint(-(10**20), 10**20)) / 100,
    lambda rng: rng.random() < 0.5,
    lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    lambda rng: moment(rng).date(),
    lambda rng: moment(rng).time(),
    moment,
    zoned,
    lambda rng: rng.choice(TEXTS),
]


def random_maker(rng, depth):
    """Makes the values of one key: mostly of one kind, and now and then null or of another."""
    usual, rare = rng.choice(SCALARS), rng.choice([None] * 3 + [rng.choice(SCALARS)])
    if depth and rng.random() < 0.4:
        usual = rng.choice([object_maker(rng, depth - 1)] * 3 + [lambda rng: [rng.choice(TEXTS), {"n": 1}]])
    return lambda rng: (rare(rng) if rare else None) if rng.random() < 0.1 else usual(rng)


def object_maker(rng, depth, chance=0.9):
    makers = {name: random_maker(rng, depth) for name in rng.sample(NAMES, rng.randint(2, 7))}
    return lambda rng: {name: make(rng) for name, make in makers.items() if rng.random() < chance}


def as_text(value):
    return str(value).lower() if isinstance(value, bool) else getattr(value, "isoformat", value.__str__)()


def as_json(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)}: {as_json(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    is_bare = isinstance(value, (int, Decimal))
    return "null" if value is None else as_text(value) if is_bare else json.dumps(as_text(value))


def as_csv(rows, rng):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;"), lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow(rows[0])
    writer.writerows([None if value is None else as_text(value) for value in row.values()] for row in rows)
    return text.getvalue()


def is_stored_as(value, stored, kind):
    if kind == "jsonb":
        return json.loads(stored, parse_float=Decimal) == json.loads(as_json(value), parse_float=Decimal)
    if kind == "text":
        return stored == as_text(value)
    if type(value) is datetime.date and kind.startswith("timestamp"):
        return stored == datetime.datetime.combine(value, datetime.time())
    return stored == value and isinstance(stored, bool) == isinstance(value, bool)


def table(*arguments, status=0, **options):
    done = run_weir("table", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done


def types_of(db, name):
    query = "select attname, atttypid::regtype::text from pg_attribute where attrelid = %s::regclass and attnum > 0"
    return db.rows(query + " order by attnum", [name])


def load(weir, sql, tmp_path):
    """Runs the weir send that the table's comment shows."""
    command = shlex.split(re.search(r"(?m)^--   weir (send .*)", sql)[1])
    done = weir.cli(*command, env={"XDG_STATE_HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def random_files(module_db, module_serve, tmp_path_factory):
    files, config = {}, ""
    for seed in SEEDS:
        rng = random.Random(seed)
        ending = ["csv", "json", "ndjson"][seed % 3]
        make = object_maker(rng, 0, 1) if ending == "csv" else object_maker(rng, 3)
        rows = [{"n": n, **make(rng)} for n in range(40)]
        path = tmp_path_factory.mktemp("files") / f"my rows.{ending}"
        text = as_json(rows) if ending == "json" else "\n".join(map(as_json, rows))
        path.write_bytes((as_csv(rows, rng) if ending == "csv" else text).encode())
        sql = table(f"t{seed}", path).stdout
        module_db.sql(sql)
        config += table(f"t{seed}", path, "--ini").stdout
        files[seed] = rows, sql
    return module_serve(config), files


@pytest.mark.parametrize("seed", SEEDS)
def test_every_value_of_a_random_file_reaches_a_column(random_files, tmp_path, seed):
    weir, files = random_files
    rows, sql = files[seed]
    load(weir, sql, tmp_path)
    columns = types_of(weir.db, f"t{seed}")
    quoted = ['"' + name.replace('"', '""') + '"' + ("::text" if kind == "jsonb" else "") for name, kind in columns]
    stored = weir.db.rows(f"select {', '.join(quoted)} from t{seed} order by n")
    assert len(stored) == len(rows)

    def check(values, is_required):
        """Some one column has this key's value in every row. So have the keys inside it, if it is always an object."""
        present = [value for value in values if value is not None]
        assert not is_required(present) or any(
            all(
                row[i] is None if value is None else row[i] is not None and is_stored_as(value, row[i], kind)
                for value, row in zip(values, stored)
            )
            for i, (_, kind) in enumerate(columns)
        ), sql
        if all(isinstance(value, dict) for value in present):
            for name in {name for value in present for name in value}:
                inner = [(value or {}).get(name) for value in values]
                check(inner, lambda found: found and not any(isinstance(each, (dict, list)) for each in found))

    for name in {name for row in rows for name in row}:
        check([row.get(name) for row in rows], bool)


@pytest.mark.quick
def test_several_exports_make_one_table_by_all_their_rows(db, serve, tmp_path):
    header = ",Order ID,Zip,Day,Total,Total\n"
    (tmp_path / "a.csv").write_text(
        header + "0,1,10115,01/02/2026,5,EUR\n" * 5000 + "1,9007199254740993,02134,,1.50,\n"
    )
    (tmp_path / "b.csv").write_text("order_id;DAY\n2;31/01/2026\n")
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    unsure = table("t", *files)
    assert '"day" text, -- date, if date_order is set: add --date-order dmy\n' in unsure.stdout
    assert "column day: date, if" in unsure.stderr
    assert table("t", *files, "--date-order", "dmy", "--ini").stdout == "[queue t]\ndate_order = dmy\n"
    sql = table("t", *files, "--date-order", "dmy").stdout
    db.sql(sql)
    assert types_of(db, "t")[1:] == [
        ("order_id", "bigint"),
        ("zip", "text"),
        ("day", "date"),
        ("total", "numeric"),
        ("total_2", "text"),
    ]
    load(serve(), sql, tmp_path)
    summary = "select count(*), max(order_id), min(zip), min(day)::text, sum(total)::text, count(total_2) from t"
    assert db.rows(summary) == [(5002, 9007199254740993, "02134", "2026-01-31", "25001.50", 5000)]


def test_nested_values_get_columns_and_stay_whole(db, serve, tmp_path):
    rows = [{"user": {"name": "Ada", "geo": {"lat": 1.5}}, "seen": {f"k{n}": n}} for n in range(200)]
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"the data": rows}))
    assert "--rows '$['\\''the data'\\''][*]'" in table("t", path).stderr
    arguments = ["t", path, "--rows", "$['the data'][*]"]
    assert "user_geo_lat" not in table(*arguments, "--depth", 1).stdout
    assert "[source" not in table(*arguments, "--depth", 0, "--ini").stdout
    sql = table(*arguments).stdout
    db.sql(sql)
    load(serve(table(*arguments, "--ini").stdout), sql, tmp_path)
    assert db.rows("select * from t where seen ? 'k7'") == [(rows[7]["user"], "Ada", Decimal("1.5"), {"k7": 7})]


@pytest.mark.parametrize(
    "name, text, says",
    [
        ("t", "a,b\n1,2\n3\n", "standard input: line 3: the row has 1 cell"),
        ("t", '{"a": 1}\n{"a": "\\u0000"}', "line 2: PostgreSQL cannot store a NUL"),
        ("t", "[{}, 7]", "line 1"),
        ("t", "a,b\n", "no columns"),
        ("t", "Ada,7,7,\nBo,8,9,1\n", 'has "7", which looks like a value'),
        ("t", "Ada;NA;1,5\nBo;2;3\n", "--column-names"),
        ("t", "".join(f'{{"k{n}": 1}}\n' for n in range(2000)), "line 1601: the rows have more than the 1600"),
        ("a b", "a\n1\n", "must name the table"),
    ],
    ids=range(8),
)
def test_a_file_that_fits_no_table_prints_none(name, text, says):
    done = run_weir("table", name, "-", input=text)
    assert done.returncode and not done.stdout and says in done.stderr, done.stderr


@pytest.mark.parametrize(
    "text, flags",
    [("id,2026\n1,5\n", []), ("land,2026\nPeru,5\n", ["--header", 1]), ("1,2\n3,4\n", ["--column-names", "a,2026"])],
)
def test_a_number_names_a_column_where_that_is_clear(text, flags):
    assert '"2026" integer' in table("t", "-", *flags, input=text).stdout
