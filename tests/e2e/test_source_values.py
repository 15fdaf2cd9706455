"""What a source makes of nulls, JSON in strings, bodies without rows and bad bytes; and where it finds a token."""

import gzip
import json
import urllib.parse

import pytest

from harness import eventually

FORM = "application/x-www-form-urlencoded"
TABLE = "create table t (id int primary key, name text default 'unset', team text not null default 'none', doc jsonb)"
CONFIG = """
    [queue t]
    mode = upsert
    [source t]
    column.name = @.owner.login or @.login
    column.team = @.owner.team.name
    [source kept]
    queue = t
    column.name = @.owner.login
    on_invalid = keep
    [source filtered]
    queue = t
    column.name = @.attributes | otlp | @.owner.login
    [source point]
    queue = t
    column.doc = @.point | otlp
    [source inside]
    queue = t
    column.id = @.payload | json | @.user.id
    column.doc = @.payload | json
    column.name = header:X-Meta | json | @.name
    [source either]
    queue = t
    column.name = @.line | json | @.message or @.line
    [source nested]
    queue = t
    rows = $.data.items[*]
    [source sns]
    queue = t
    rows = $.Message | json | @.Records[*].body | json
    column.team = $.Message | json | @.Records[*].team
    [source sqs]
    queue = t
    rows = $.Records[*].body.items[*]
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
    return weir.request("POST", f"/in/{source}", body, **options)


def stored(weir, columns):
    weir.drain()
    return weir.db.rows(f"select {columns} from t order by id")


@pytest.mark.quick
@pytest.mark.parametrize(
    "change, name",
    [
        ({}, "kit"),
        ({"owner": {}}, "kit"),
        ({"owner": None}, None),
        ({"login": None}, None),
        ({"owner": None, "login": "ann"}, "ann"),
    ],
)
def test_a_null_on_the_way_clears_a_column_and_a_missing_value_does_not(weir, change, name):
    send(weir, "t", [{"id": 1, "owner": {"login": "kit"}}, {"id": 1, **change}]).expect(202)
    assert stored(weir, "name, team") == [(name, "none")]


@pytest.mark.quick
def test_a_null_is_also_met_after_a_filter(weir):
    send(weir, "filtered", {"id": 1, "attributes": [{"key": "owner", "value": {}}]}).expect(202)
    assert stored(weir, "name") == [(None,)]


def test_only_an_empty_list_of_attributes_becomes_an_object(weir):
    send(weir, "point", {"id": 1, "point": {"attributes": [], "exemplars": [], "bucketCounts": []}}).expect(202)
    assert stored(weir, "doc") == [({"attributes": {}, "exemplars": [], "bucketCounts": []},)]


def test_nulls_mean_the_same_before_the_table_is_known(db, serve):
    weir = serve(CONFIG, ready=False)
    send(weir, "t", [{"id": 1, "owner": None}, {"id": 2, "owner": {"team": {"name": "a"}}}]).expect(202)
    db.sql(TABLE)
    assert stored(weir, "name, team") == [(None, "none"), ("unset", "a")]


def test_json_in_a_string_is_read(weir):
    def payload(id):
        return '{\n"user": {"id": %d},\r\n"n": 9007199254740993.10}' % id

    send(weir, "inside", urllib.parse.urlencode({"payload": payload(1)}), content_type=FORM).expect(202)
    lines = json.dumps({"payload": payload(2)}) + "\n" + json.dumps({"payload": {"user": {"id": 3}}})
    send(weir, "inside", lines, content_type="application/x-ndjson", headers={"X-Meta": '{"name": "h"}'}).expect(202)
    digits = "9007199254740993.10"
    assert stored(weir, "id, name, doc ->> 'n'") == [(1, "unset", digits), (2, "h", digits), (3, "h", None)]


def test_or_takes_over_where_a_string_holds_no_json(weir):
    send(weir, "either", [{"id": 1, "line": '{"message": "a"}'}, {"id": 2, "line": "{plain"}]).expect(202)
    assert stored(weir, "name") == [("a",), ("{plain",)]


def test_rows_can_lie_in_strings(weir):
    records = [{"team": team, "body": json.dumps({"id": id})} for id, team in enumerate("ab")]
    send(weir, "sns", {"Message": json.dumps({"Records": records})}).expect(202)
    assert stored(weir, "id, team") == [(0, "a"), (1, "b")]


@pytest.mark.parametrize(
    "source, body, words",
    [
        ("t", {"id": 1, "owner": '\n{"login": "kit"}', "login": "x"}, "`| json`"),
        ("filtered", {"id": 1, "attributes": [{"key": "owner", "value": {"stringValue": "{}"}}]}, "`| json`"),
        ("inside", {"payload": "{oops"}, "is not JSON"),
        ("inside", {"payload": '{"user": {"id": 1}, "s": "\ud800"}'}, "is not JSON"),
        ("nested", {"data": {"records": [{"id": 1}]}}, "nothing at rows"),
        ("nested", {"data": [{"items": [{"id": 1}]}]}, "nothing at rows"),
        ("nested", {"data": None}, "nothing at rows"),
        ("nested", {"data": '{"items": [{"id": 1}]}'}, "`| json`"),
        ("nested", {"data": {"items": '[{"id": 1}]'}}, "`| json`"),
        ("sqs", {"Records": [{"body": '{"items": [{"id": 1}]}'}]}, "`| json`"),
    ],
)
def test_a_body_that_would_be_misread_is_refused(weir, source, body, words):
    assert words in send(weir, source, json.dumps(body)).expect(422)["detail"]


def test_with_keep_unread_json_fails_its_row_with_the_cause_and_the_value(weir):
    job = send(weir, "kept", [{"id": 1, "owner": '{"login": "kit"}'}, {"id": 2, "owner": "{no"}]).expect(202)["id"]
    assert stored(weir, "id") == [(2,)]
    [(detail, payload)] = weir.db.rows(f"select detail, payload::text from weir.failed_rows where job = '{job}'")
    assert "column.name = @.owner.login" in detail and "`| json`" in detail
    assert json.loads(payload) == {"weir:invalid": detail, "id": 1, "name": '{"login": "kit"}'}


@pytest.mark.parametrize(
    "content_type, body",
    [
        ("application/json", b'[{"id": 1}, {"id": 2, "team": "caf\xe9"}, {"id": 3, "team": "\xc3\xa9"}]'),
        ("application/json", b'[{"id": 1}, {"id": 2, "team": "\\\xe9"}, {"id": 3}]'),
        ("application/json", b'[{"id": 1}, {"id": 2, "doc": {"\\ud83d\xe9": 1}}, {"id": 3}]'),
        ("application/x-ndjson", b'{"id": 1}\n{"id": 2}\xe9\n{"id": 3}'),
        ("text/csv", b"id,team\n1,a\n2,caf\xe9\n3,b\n"),
    ],
)
@pytest.mark.parametrize("path", ["/in/kept", "/v1/queues/t/rows?on_invalid=keep"])
def test_with_keep_a_bad_byte_costs_only_its_row(weir, path, content_type, body):
    send(weir, "t", body, content_type=content_type).expect(400)
    job = weir.request("POST", path, body, content_type=content_type).expect(202)["id"]
    assert stored(weir, "id") == [(1,), (3,)]
    [(payload,)] = weir.db.rows(f"select payload::text from weir.failed_rows where job = '{job}'")
    assert "u0000xE9" in payload


def test_a_token_is_found_where_the_source_says(db, serve):
    db.sql(TABLE)
    tokens = "[token app]\nsecret = private\n[token site]\nsecret = anyone\npublic = true\nsources = t\n"
    tokens += "[token other]\nsecret = elsewhere\nsources = u\n[source u]\nqueue = t\n"
    source = "[source t]\nrows = $.batch[*]\ntoken = header:X-Key or query:key or $.writeKey"
    weir = serve(f"max_body = 1MiB\n[queue t]\n{tokens}{source}")
    zipped = {"Content-Encoding": "gzip"}
    cases = [
        (202, {"writeKey": "private"}, {}, {}),
        (202, {}, {"X-Key": "private"}, {}),
        (202, {}, {}, {"key": "anyone"}),
        (202, {"writeKey": "wrong"}, {"Authorization": "Bearer private"}, {}),
        (202, {"padding": "x" * 900_000, "writeKey": "private"}, zipped, {}),
        (413, {"padding": "x" * 2_000_000, "writeKey": "private"}, zipped, {}),
        (401, {}, {}, {"key": "private"}),
        (401, {"writeKey": "wrong"}, {}, {}),
        (401, {"writeKey": {"a": 1}}, {}, {}),
        (401, {}, {}, {}),
        (403, {"writeKey": "elsewhere"}, {}, {}),
    ]
    for id, (status, members, headers, query) in enumerate(cases):
        body = json.dumps({"batch": [{"id": id}], **members}).encode()
        send(weir, "t", gzip.compress(body) if headers is zipped else body, headers=headers, **query).expect(status)
    assert "$.writeKey" in send(weir, "t", "{oops").expect(401)["detail"]
    eventually(lambda: db.rows("select id from t order by 1") == [(id,) for id in range(5)])
