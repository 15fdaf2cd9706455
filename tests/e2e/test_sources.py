"""[source]: paths, selectors, keys and replies."""

import gzip
import urllib.parse

import pytest

from harness import eventually
from harness.receiver import url_queue

FORM = "application/x-www-form-urlencoded"
TABLE = """
    create table t (id text, n numeric, os text default 'none', at timestamptz, ip inet, tags text[], doc jsonb,
                    user_id text);
    create function f(doc jsonb) returns void language sql as $$ insert into t (doc) values (doc) $$;
"""
CONFIG = """
    max_body = 256KiB
    trusted_proxies = 127.0.0.1, 10.0.0.0/8
    [queue t]
    aliases = usr:user_id
    [queue f]
    function = f

    [source batch]
    queue = t
    path = /v1/batch, /other/
    rows = $.batch[*]
    column.id = @.messageId
    column.os = @.context.os.name
    column.at = @.timestamp or @.ms | epoch_ms or $.sentAt
    [source kept]
    queue = t
    rows = $.batch[*]
    column.at = @.ms | epoch_ms
    on_invalid = keep
    [source streams]
    queue = t
    rows = $.streams[*].values[*]
    column.doc = $.streams[*].stream
    column.at = @[0] | epoch_ns
    column.id = @[-1]
    other_keys = drop
    [source request]
    queue = t
    column.id = header:X-Id or query:id or text:no one | else
    column.ip = client_ip
    column.user_id = header:X-User
    [source cells]
    queue = t
    column.user_id = @['User Id']
    column.at = @.when | epoch_s
    column.tags = @.tag
    [source sheet]
    queue = t
    column.id = @['Order No']
    column.os = @.System or @['Sys tem']
    other_keys = drop
    [source otlp]
    queue = t
    column.doc = @.attributes | otlp
    column.os = @.attributes | otlp | @['os.name']
    other_keys = drop
    [source keyed]
    queue = t
    format = json
    key = header:X-Delivery or $.event
    column.id = $.event
    reply = 200
    reply_body = {"code": 0}
    [source mine]
    queue = t
    column.user_id = claim:sub
    [source waits]
    queue = t
    wait = 20
    [source f]
    rows = $.items[*]
    column.shop = $.shop
"""


@pytest.fixture(scope="module")
def server(module_db, module_serve):
    module_db.sql(TABLE)
    return module_serve(CONFIG)


@pytest.fixture
def weir(server):
    server.drain()
    server.db.sql("truncate t")
    return server


def send(weir, source, body, **options):
    return weir.request("POST", source if source.startswith("/") else f"/in/{source}", body, **options)


def stored(weir, columns, queue="t"):
    weir.drain(queue)
    return weir.db.rows(f"select {columns} from t order by 1")


@pytest.mark.quick
def test_selectors_fill_columns_and_every_digit_survives(weir):
    body = """{"batch": [
        {"messageId": "a", "context": {"os": {"name": "iOS"}}, "timestamp": "2024-01-01T00:00:00Z", "n": 9007199254740993.10},
        {"messageId": "b", "timestamp": null, "ms": "1700000000123", "context": 5},
        {"messageId": "c\\u00e9"}
    ], "sentAt": "2025-01-01T00:00:00Z"}"""  # noqa: E501
    assert send(weir, "/v1/batch", body).expect(202)["rows"] == 3
    assert stored(weir, "id, os, extract(epoch from at)::text, n::text") == [
        ("a", "iOS", "1704067200.000000", "9007199254740993.10"),
        ("b", "none", "1700000000.123000", None),
        ("cé", "none", "1735689600.000000", None),
    ]


@pytest.mark.quick
def test_a_source_takes_post_and_put_on_each_path_and_ignores_the_query(weir):
    body = {"batch": [{"messageId": "a"}]}
    send(weir, "/v1/batch/?delay=9999&x=1&x=2", body).expect(202)
    weir.put("/other", body).expect(202)
    assert weir.get("/other").expect(405).headers["Allow"] == "POST, PUT, OPTIONS"
    send(weir, "batch", body).expect(404)
    assert stored(weir, "id") == [("a",), ("a",)]


def test_each_json_value_of_a_body_is_a_document(weir):
    lines = '{"batch": [{"messageId": "a"}]}\n{"batch": [{"messageId": "b"}, {"messageId": "c"}]}\n'
    send(weir, "/v1/batch", lines, content_type="application/x-ndjson").expect(202)
    send(weir, "/v1/batch", gzip.compress(lines.replace("\n", "").encode()), headers={"Content-Encoding": "gzip"})
    assert stored(weir, "id") == [(name,) for name in "aabbcc"]


def test_a_row_gets_the_values_of_its_own_ancestors(weir):
    streams = [
        {"values": [["1700000000000001000", "a"], ["1700000000000002000", "b"]], "stream": {"app": 1}},
        {"values": [["1700000000000003000", "c"]]},
        {"stream": {"app": 3}, "values": []},
    ]
    send(weir, "streams", {"streams": streams}).expect(202)
    assert stored(weir, "id, doc, to_char(at, 'US')") == [
        ("a", {"app": 1}, "000001"),
        ("b", {"app": 1}, "000002"),
        ("c", None, "000003"),
    ]


def test_an_empty_list_is_a_job_of_no_rows(weir):
    assert send(weir, "/v1/batch", {"batch": []}).expect(202)["rows"] == 0


@pytest.mark.parametrize(
    "body, options, status, words",
    [
        ({"events": []}, {}, 422, "$.batch[*]"),
        ({"batch": 5}, {}, 422, "$.batch[*]"),
        ({"batch": [{"messageId": "a"}, {"ms": "soon"}]}, {}, 422, "row 2: column.at = @.timestamp or @.ms | epoch_ms"),
        ({"batch": [{"messageId": "a", "colour": 1}]}, {}, 422, "colour"),
        ('{"batch": [{"messageId": "a"},\n {"x": }]}', {}, 400, "line 2"),
        (b"\x0a\x03abc", {"content_type": "application/x-protobuf"}, 415, "format = otlp"),
    ],
)
def test_a_bad_body_is_refused_whole_with_its_cause(weir, body, options, status, words):
    assert words in send(weir, "/v1/batch", body, **options).expect(status)["detail"]
    assert stored(weir, "id") == []


def test_with_keep_a_bad_event_fails_alone(weir):
    events = [{"id": "a", "ms": 1}, {"id": "b", "ms": "soon"}, 7, {"id": "c", "n": "x"}, {"id": "d"}]
    job = send(weir, "kept", {"batch": events}).expect(202)["id"]
    assert stored(weir, "id") == [("a",), ("d",)]
    assert len(weir.failed(job=job)) == 3


def test_values_come_from_the_request(weir):
    send(weir, "request", {"n": 1}, headers={"x-id": 'a "b"', "X-Forwarded-For": "1.1.1.1, 192.0.2.7, 10.1.2.3"})
    send(weir, "request", {"n": 2}, id="é&", headers={"X-Forwarded-For": "[2001:db8::1]:443"})
    send(weir, "request", {"n": 3})
    assert stored(weir, "n::int, id, host(ip)") == [
        (1, 'a "b"', "192.0.2.7"),
        (2, "é&", "2001:db8::1"),
        (3, "no one | else", "127.0.0.1"),
    ]


def test_only_a_trusted_peer_can_name_the_client(db, serve):
    db.sql(TABLE)
    weir = serve("trusted_proxies = 10.0.0.0/8\n[queue t]\n[source t]\ncolumn.ip = client_ip")
    send(weir, "t", {}, headers={"X-Forwarded-For": "192.0.2.7"}).expect(202)
    assert stored(weir, "host(ip)") == [("127.0.0.1",)]


@pytest.mark.parametrize("key", ["user_id", "USER_ID", " user_id ", "usr", "USR", "user\\u005fid"])
def test_no_key_of_a_row_can_set_a_mapped_column(weir, key):
    send(weir, "request", f'{{"n": 1, "{key}": "forged"}}').expect(202)
    send(weir, "request", f'{{"n": 2, "{key}": "forged"}}', headers={"X-User": "real"}).expect(202)
    send(weir, "request", "n,User-Id\n3,forged\n", content_type="text/csv").expect(202)
    assert stored(weir, "n::int, user_id") == [(1, None), (2, "real"), (3, None)]


def test_selectors_read_the_cells_of_csv_and_forms(weir):
    send(weir, "cells", "User Id,when,n\r\nann,60,1\r\nbob,,\r\n", content_type="text/csv").expect(202)
    form = urllib.parse.urlencode([("User Id", "cy"), ("when", "120"), ("tag", "x"), ("tag", "y"), ("n", "3")])
    send(weir, "cells", form, content_type=FORM).expect(202)
    assert stored(weir, "user_id, extract(epoch from at)::int, n::int, tags") == [
        ("ann", 60, 1, None),
        ("bob", None, None, None),
        ("cy", 120, 3, ["x", "y"]),
    ]


@pytest.mark.parametrize(
    "body", ["ORDER_NO,System\n7,iOS", "Orders\norder-no;x;System\n7;;iOS", "order no,Order No,System\n8,7,iOS"]
)
def test_a_selector_finds_its_name_in_a_csv_header_however_it_is_spelled(weir, body):
    send(weir, "sheet", body, content_type="text/csv").expect(202)
    assert stored(weir, "id, os") == [("7", "iOS")]


@pytest.mark.parametrize(
    "header, words",
    [("a,b", "such as"), ("order no,ORDER NO", "match one selector"), ("a,sys_tem", "several selectors")],
)
def test_a_csv_header_that_is_ambiguous_or_all_unread_is_refused(weir, header, words):
    assert words in send(weir, "sheet", f"{header}\n7,8", content_type="text/csv").expect(422)["detail"]


def test_otlp_values_become_plain_json(weir):
    values = {
        "os.name": {"stringValue": "linux"},
        "big": {"intValue": "9007199254740993"},
        "list": {"arrayValue": {"values": [{"boolValue": True}, {}]}},
        "map": {"kvlistValue": {"values": [{"key": "x", "value": {"doubleValue": 1.5}}]}},
    }
    send(weir, "otlp", {"attributes": [{"key": key, "value": value} for key, value in values.items()]}).expect(202)
    plain = {"os.name": "linux", "big": 9007199254740993, "list": [True, None], "map": {"x": 1.5}}
    assert stored(weir, "os, doc") == [("linux", plain)]


def test_a_repeated_key_gets_the_usual_reply_whatever_its_body(weir):
    for n, headers in enumerate([{}, {}, {"X-Delivery": "1"}, {"X-Delivery": "1"}]):
        reply = send(weir, "keyed", {"event": "e", "n": n}, headers=headers, content_type=FORM).expect(200)
        assert (reply.json, reply.headers["Content-Type"]) == ({"code": 0}, "application/json")
    for n in (4, 5):  # no key
        send(weir, "keyed", {"n": n}).expect(200)
    assert stored(weir, "n::int") == [(0,), (2,), (4,), (5,)]


def test_a_source_can_wait_for_its_job(weir):
    send(weir, "waits", {"n": 1}).expect(201)
    assert weir.db.rows("select n::int from t") == [(1,)]


def test_a_function_gets_the_mapped_row(weir):
    send(weir, "f", {"shop": "s", "items": [{"sku": 1, "shop": "forged"}]}).expect(202)
    assert stored(weir, "doc", "f") == [({"sku": 1, "shop": "s"},)]


def test_a_function_with_arguments_gets_the_mapped_values(db, serve):
    db.sql(TABLE + "create function g(who text, n int) returns void begin atomic insert into t values (who, n); end")
    weir = serve("[queue t]\nfunction = g\n[source t]\nrows = $.a[*]\ncolumn.who = $.by")
    send(weir, "t", {"by": "ann", "a": [{"n": 1, "WHO": "forged"}]}).expect(202)
    assert stored(weir, "id, n::int") == [("ann", 1)]
    weir.configure("[queue t]\nfunction = g\n[source t]\ncolumn.whom = $.by")
    assert "column.whom" in weir.run("check").stdout


def test_a_url_gets_the_mapped_rows_once_for_each_key(serve, receiver):
    source = "[source t]\nkey = $.id\nrows = $.a[*]\ncolumn.shop = $.shop\ncolumn.n = @.deep.n\non_invalid = keep"
    weir = serve(url_queue(receiver.url) + source)
    body = {"id": 1, "shop": "s", "a": [{"deep": {"n": 9007199254740993}, "Shop": "forged", "sku": "x"}, 7]}
    for _ in range(2):
        send(weir, "t", body).expect(202)
    weir.assert_balanced(written=1, failed=1, pending=0)
    assert receiver.rows == [{"sku": "x", "shop": "s", "n": 9007199254740993}]


def test_a_body_that_mapping_would_multiply_is_refused(weir):
    stream = {"stream": {"large": "x" * 100_000}, "values": [["1", "a"]] * 10_000}
    assert "4 times max_body" in send(weir, "streams", {"streams": [stream]}).expect(413)["detail"]
    stream["values"] = stream["values"][:5]
    assert send(weir, "streams", {"streams": [stream]}).expect(202)["rows"] == 5


def test_a_trial_shows_the_rows_and_stores_nothing(weir):
    body = {"batch": [{"id": "a", "ms": 1000}, {"n": "x"}]}
    trial = weir.request("POST", "/v1/sources/kept/try", body).expect(200).json
    assert (trial["accepted"], trial["rows"], trial["invalid"], trial["errors"][0]["column"]) == (True, 2, 1, "n")
    assert trial["sample"][0]["at"].startswith("1970-01-01T00:00:01")
    weir.request("POST", "/v1/sources/nothing/try", body).expect(404)
    assert stored(weir, "id") == []


@pytest.mark.parametrize("way", ["run", "cli"], ids=["by the file", "by the server"])
def test_weir_source_try_prints_the_rows_and_their_errors(weir, tmp_path, way):
    def attempt(source, name, body, *flags):
        (tmp_path / name).write_text(body)
        return getattr(weir, way)("source", "try", source, tmp_path / name, *flags)

    done = attempt("request", "a.json", '{"n": 9007199254740993.10}', "--header", "X-User: ann", "--query", "id=a&b")
    assert (done.returncode, done.stdout) == (
        0,
        '{"n":9007199254740993.10,"id":"a&b","ip":"127.0.0.1","user_id":"ann"}\n',
    )
    done = attempt("cells", "a.csv", "User Id,n\nann,1\nbob,x\n")
    assert done.returncode == 1 and "row 2: " in done.stderr and "would be refused" in done.stderr, done.stderr
    assert "$.batch[*]" in attempt("batch", "a.json", "{}").stderr
    assert "absent" in attempt("absent", "a.json", "{}").stderr
    assert attempt("mine", "a.json", "{}", "--claims", '{"sub": 7}').stdout == '{"user_id":7}\n'
    assert stored(weir, "id") == []


def test_weir_source_try_asks_the_url_whatever_weir_config_says(weir, tmp_path):
    (tmp_path / "a.json").write_text("{}")
    arguments = ["source", "try", "mine", tmp_path / "a.json", "--claims", '{"sub": 7}', "--url", weir.url]
    assert weir.cli(*arguments, env={"WEIR_CONFIG": "absent.ini"}).stdout == '{"user_id":7}\n'
    assert "either --config" in weir.cli(*arguments, "--config", "absent.ini").stderr


def test_weir_check_holds_each_selector_against_the_table(db, serve):
    db.sql("create table t (id int generated always as identity, a int not null, b int)")
    sources = {
        "column.c = @.c": "column.c is no column",
        "column.id = @.c": "column.id is a column that rows cannot set",
        "column.b = @.c\ncolumn.B = @.d": "maps already",
        "column.b = @.c\nother_keys = drop": "add column.a",
    }
    config = "".join(f"[source s{n}]\nqueue = t\n{keys}\n" for n, keys in enumerate(sources))
    done = serve("[queue t]\n" + config, start=False).run("check")
    assert done.returncode == 1 and [words for words in sources.values() if words not in done.stdout] == [], done


def test_sources_are_listed_described_and_counted(weir):
    def listed():
        return next(item for item in weir.get("/v1/sources")["items"] if item["name"] == "streams")

    before = listed()
    send(weir, "streams", {"streams": [{"values": [["1", "a"], ["2", "b"]]}]}).expect(202)
    send(weir, "streams", {}).expect(422)
    assert [listed()[name] - before[name] for name in ("requests", "refused_requests", "accepted_rows")] == [2, 1, 2]
    eventually(lambda: 'weir_source_refusals_total{source="streams",status="422"} 1' in weir.get("/metrics").text)
    paths = weir.get("/openapi.json")["paths"]
    assert "200" in paths["/in/keyed"]["post"]["responses"] and "/other" in paths


@pytest.mark.parametrize("store", ["journal", "memory", "redis", "postgres"])
def test_a_key_holds_across_processes_on_every_store(db, serve, redis, store):
    db.sql(TABLE)
    config = f"[queue t]\nstore = {store}\nworkers = 4\n[source t]\nkey = $.id\nrows = $.rows[*]\ncolumn.id = $.id\n"
    if store == "redis":
        config += f"[redis main]\nurl = {redis().url}"
    processes = [serve(config), serve(config)]
    for n, weir in enumerate(processes):
        for key in range(20):
            send(weir, "t", {"id": key, "rows": [{"n": n}] * 3}).expect(202)
    for weir in processes:
        weir.drain()
    assert db.rows("select count(*), count(distinct id) from t") == [(60, 20)]
    processes[0].assert_balanced(written=60, failed=0)


def test_rows_accepted_before_the_table_is_known_are_mapped_alike(db, serve):
    weir = serve("[queue t]\n[source t]\ncolumn.user_id = @.who\ncolumn.os = @.id", ready=False)
    send(weir, "t", {"who": "ann", "id": "a", "User_Id": "forged"}).expect(202)
    db.sql(TABLE)
    assert stored(weir, "id, os, user_id") == [("a", "a", "ann")]


def test_a_reload_changes_the_sources(db, serve):
    db.sql(TABLE)
    weir = serve("[queue t]\n[source t]")
    weir.reload("[queue t]\n[source t]\npath = /new\ncolumn.id = text:new")
    eventually(lambda: send(weir, "/new", {}).expect(202))
    send(weir, "t", {}).expect(404)
    assert stored(weir, "id") == [("new",)]


@pytest.mark.parametrize(
    "lines, words",
    [
        ("column.a = @.b[", "column.a: expected"),
        ("column.a = @.b[*]", "[*] only where"),
        ("column.a = @.b | epoch", "epoch_s"),
        ("column.a = b", "header:"),
        ("when = @.a = 1", "when: expected ==, !="),
        ("when = @.a == b", "'text' in quotes"),
        ("when = @.a == 1 and @.b", "&&, ||"),
        ("when = !@.a == 1", "needs brackets"),
        ("when = true", "expected =="),
        ("when = search(@.a, '(')", "regular expression is wrong"),
        ("when = search(@.a, @.b)", "'text' in quotes"),
        ("when = " + "(" * 40, "32 deep"),
        ("column.a = @.b == 1", "a condition in (...)"),
        ("token = text:secret", "belongs in a [token]"),
        ("rows = batch", "is no path"),
        ("path = /v1/queues/x/rows", "weir's own routes"),
        ("path = /", "weir's own routes"),
        ("queue = u", "[queue u]"),
        ("verify = github", "needs a secret"),
        ("rows = $.a[*]\nkey = @.id", "skip_duplicates"),
        ("reply_header.X Y = 1", "letters, digits and hyphens"),
        ("reply_header.content-length = 1", "weir sets this header itself"),
        ("reply_header.X-A = 1\nreply_header.x-a = 2", "already given"),
        ("max_body = 1GiB", "body_budget"),
        ("reply = 200\nredirect = /thanks", "redirect"),
    ],
)
def test_a_mistake_in_a_source_names_its_line(serve, lines, words):
    weir = serve(f"[queue t]\n[source t]\n{lines}", start=False)
    done = weir.run("check")
    last_line = len(weir.config_path.read_text().splitlines())
    assert done.returncode == 2 and f"line {last_line}" in done.stderr and words in done.stderr, done.stderr
