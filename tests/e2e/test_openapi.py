"""openapi.yaml against the route table, against real replies, and in the hands of public tools."""

import copy
import os
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest
import yaml

from harness import ROOT, Client, eventually, run_weir

DOCUMENT = yaml.load((ROOT / "openapi.yaml").read_text(), yaml.CSafeLoader)
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
NODE_MODULES = ROOT / "tests/node_modules"


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql(
        """
        create type mood as enum ('glad', 'sad');
        create table posts (id bigint generated always as identity, uid bigint not null, content varchar(140) not null,
                            price numeric, mood mood, tags text[], extra jsonb, time timestamptz default now());
        create type address as (street text, zip int, moods mood[]);
        create table people (name text not null, owner text not null, seen timestamptz not null, born timestamptz,
                             home address, homes address[]);
        create table stock (sku text unique, version int, n int not null default 0);
        create table t (n int check (n > 0));
        create table likes (post int primary key, total int not null, hidden text);
        create function f(one jsonb) returns void language sql as '';
        create function broken(rows jsonb, info jsonb) returns boolean language sql as 'select 1 / 0 = 1';
        """
    )
    return module_serve(
        """
        admin_token = the-admin-token
        drain_timeout = 0s
        max_body = 1MiB
        [queue t]
        [queue posts]
        returning = id, price, mood, time
        [queue likes]
        mode = upsert
        columns = post, total
        unknown_keys = ignore
        [queue f]
        function = f
        [source in]
        queue = t
        rows = $.batch[*]
        column.n = @.number or header:X-N
        reply = 200
        reply_body = ok
        [queue stock]
        mode = upsert
        conflict = sku
        version_column = version
        [queue people]
        received_at = seen
        returning = home
        [source signup]
        queue = people
        rows = $.event.users[*]
        column.owner = $.tenant.id
        column.name = @.profile.name
        column.born = @.born_ms | epoch_ms
        column.home = @.addresses[0] or $.office
        [source wrapped]
        queue = people
        rows = $.Message | json | @.Records[*]
        when = $.Type == 'Notification'
        column.owner = text:me
        [source mine]
        queue = people
        column.owner = text:me
        [callback broken]
        function = broken
        max_attempts = 1
        """
    )


def resolved(node):
    if "$ref" not in node:
        return node
    kind, name = node["$ref"].split("/")[2:]
    return DOCUMENT["components"][kind][name]


def parameters_of(operation):
    return [found for found in map(resolved, operation.get("parameters", [])) if found["in"] == "query"]


def closed_components():
    """The document leaves room for later members. Today's replies may have none that it does not name."""
    components = copy.deepcopy(DOCUMENT["components"])
    for schema in components["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    return components


class Described:
    """Calls operations by their ids, and holds each reply against the document."""

    def __init__(self, client):
        self.client, self.succeeded, self.components = client, set(), closed_components()

    def __call__(self, name, status, body=None, /, path=None, **options):
        method, template, operation = OPERATIONS[name]
        address = template.format(**{"queue": "t", **(path or {})})
        reply = self.client.request(method, address, body, **options).expect(status)
        response = resolved(operation["responses"][str(status)])
        media_type = reply.headers.get_content_type()
        schema = (response["content"].get(media_type) or response["content"]["*/*"])["schema"]
        value = reply.json if media_type.endswith("json") else reply.text
        validator = jsonschema.Draft202012Validator
        validator({**schema, "components": self.components}, format_checker=jsonschema.FormatChecker()).validate(value)
        if status < 300:
            self.succeeded.add(name)
        return value


def test_the_document_has_exactly_the_routes_of_the_table():
    table = re.findall(r'\{"([A-Z]+)", "(/[^"]*)", ACCESS_(\w+)', (ROOT / "src/http/routes/routes.c").read_text())
    access = {
        "": "ANYONE",
        "adminToken token publicToken": "POSTER",
        "adminToken token": "PRIVATE_POSTER",
        "adminToken token readToken": "FOLLOWER",
        "adminToken metricsToken": "METRICS",
        "adminToken readToken": "READER",
        "adminToken controlToken": "CONTROLLER",
        "adminToken": "ADMIN",
    }

    def access_of(operation):
        return access[" ".join(name for choice in operation.get("security", DOCUMENT["security"]) for name in choice)]

    assert sorted(table) == sorted((method, path, access_of(each)) for method, path, each in OPERATIONS.values())


def test_the_document_and_the_manual_name_every_route_parameter_and_code():
    manual = (ROOT / "docs/api.md").read_text()
    visible = (ROOT / "src/job/options.c").read_text().split("const Setting JOB_HIDDEN_SETTINGS")[0]
    parameters = {"wait", "dry_run", "source", *re.findall(r"\{FIELD\((\w+),", visible)}
    assert {parameter["name"] for parameter in parameters_of(OPERATIONS["postRows"][2])} == parameters
    sources = "".join(path.read_text() for path in (ROOT / "src/http").rglob("*.c"))
    codes = set(re.findall(r'\{[45]\d\d, "(\w+)"\}', sources))
    assert set(DOCUMENT["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]) == codes
    words = {*parameters, *codes, *DOCUMENT["paths"]} - {"internal", "/dashboard/{file}"}
    assert [word for word in words if not re.search(rf"[` ]{re.escape(word)}[`=]", manual)] == []


def test_the_document_has_the_programs_version():
    assert run_weir("--version").stdout.split()[-1] == DOCUMENT["info"]["version"]


def test_every_parameter_in_the_document_is_known_to_its_route(weir):
    """A known parameter without a value is refused for that, and nothing is done."""
    for method, path, operation in OPERATIONS.values():
        for parameter in parameters_of(operation):
            address = path.format(queue="t", id="1", name="Default")
            refusal = weir.request(method, f"{address}?{parameter['name']}=").expect(400)
            assert f"{parameter['name']} has no value" in refusal["detail"]


def follow_jobs(call):
    call("postRows", 202, {"n": 1})
    call("postRows", 201, {"n": 1}, wait=20, name="labelled")
    call("postRows", 202, {"n": 1}, wait=0.2, delay=3600, name="later")
    call("postRows", 422, {"n": "x"})
    call("postRows", 400, "{")
    call("postRows", 404, {}, path={"queue": "nowhere"})
    call("postRows", 413, " " * 2_000_000)
    call("postRows", 415, "<a/>", content_type="text/xml")
    job = {"id": call("postRows", 202, {"n": 1}, delay=3600)["id"]}
    call("releaseJob", 200, path=job, delay=7200)
    assert "run_at" in call("getJob", 200, path=job)
    assert call("listJobs", 200, state="waiting")["items"]
    call("purgeQueue", 200, contains='{"n": 77}')
    call("getHistory", 200)
    call("getQueueHistory", 200)
    call("cancelJob", 200, path=job)
    call("releaseJob", 409, path=job)
    call("getJob", 404, path={"id": "unknown"})


def fix_rows(call):
    call("postRows", 200, [{"n": 1}, {"n": -1}], wait=20)
    job = {"id": call("postRows", 422, [{"n": -2}, {"n": -3}], wait=20)["id"]}
    assert call("getJob", 200, path=job)["errors"]
    assert call("summarizeFailedRows", 200)["items"]
    page = call("listFailedRows", 200, limit=2)
    call("listFailedRows", 200, cursor=page["next"])
    call("mendFailedRow", 202, {"n": 5}, path={"id": page["items"][0]["id"]})
    call("retryFailedRows", 202, id=page["items"][1]["id"])
    call("forgetFailedRows", 200, all=True)
    call("forgetFailedRows", 400)


def follow_groups(call):
    group = {"id": call("createGroup", 201, {"output": True, "callback": "broken"})["id"]}
    call("postRows", 201, {"n": 1}, group=group["id"], wait=20)
    call("getGroup", 200, path=group)
    call("closeGroup", 200, {"jobs": 1}, path=group)
    call("getGroup", 200, path=group, wait=20)
    call("postRows", 409, {"n": 1}, group=group["id"])
    eventually(lambda: call("listCalls", 200, state="failed")["items"])
    call("retryCalls", 202, all=True)
    call("dropCalls", 200, all=True)
    call("listSchedules", 200)


def control_queues(call):
    assert call("listWorkers", 200)["items"]
    for name in ("drainQueue", "pauseQueue", "getQueue", "resumeQueue", "listQueues", "listCategories"):
        call(name, 200)
    category = {"name": "Reports"}
    call("putCategory", 200, {"max_workers": 3}, path=category)
    call("getCategory", 200, path=category)
    call("deleteCategory", 200, path=category)
    call("deleteCategory", 409, path={"name": "Default"})
    call("restartWorkers", 202)
    for name in ("getMetrics", "getHealth", "getReadiness", "getOpenApi", "getDashboard"):
        call(name, 200)
    call("getDashboardFile", 200, path={"file": "api.js"})


def try_sources(call):
    assert call("listSources", 200)["items"]
    assert call("trySource", 200, {"batch": [{"number": 1}, {"number": "x"}]}, path={"name": "in"})["errors"]
    call("trySource", 422, {}, path={"name": "in"})


def test_every_operation_replies_as_the_document_says(weir):
    call = Described(weir)
    for scenario in (try_sources, follow_jobs, fix_rows, follow_groups, control_queues):
        scenario(call)
    assert call.succeeded == set(OPERATIONS)
    Described(Client(weir.port))("listQueues", 401)


def test_a_redis_queue_and_an_outage_are_described_too(db, redis, proxy, serve):
    db.sql("create table t (n int)")
    way = proxy(db.port)
    config = f"drain_timeout = 0s\n[queue t]\nstore = redis\n[redis a]\nurl = redis://127.0.0.1:{redis().port}"
    call = Described(serve(config, db=db.through(way)))
    call("postRows", 201, {"n": 1}, wait=20)
    assert call("getQueue", 200)["servers"]
    way.close()
    call("listFailedRows", 503)
    call("listQueues", 200)
    call("postRows", 202, {"n": 1}, wait=0.1)


def test_a_queues_rows_are_typed_after_its_table_and_settings(weir):
    served = weir.get("/openapi.json").json
    schemas = served["components"]["schemas"]
    assert {name: column.get("type") for name, column in schemas["Row_posts"]["properties"].items()} == {
        "uid": ["integer", "string"],
        "content": "string",
        "price": ["number", "string", "null"],
        "mood": ["string", "null"],
        "tags": ["array", "null"],
        "extra": ["object", "array", "string", "number", "boolean", "null"],
        "time": ["string", "number", "null"],
    }
    assert schemas["Row_posts"]["properties"]["content"]["maxLength"] == 140
    assert (schemas["Row_posts"]["required"], schemas["Row_posts"]["additionalProperties"]) == (
        ["uid", "content"],
        False,
    )
    likes = schemas["Row_likes"]
    assert (list(likes["properties"]), likes["required"], likes["additionalProperties"]) == (
        ["post", "total"],
        ["post"],
        True,
    )
    any_rows = OPERATIONS["postRows"][2]["requestBody"]["content"]["application/json"]
    assert served["paths"]["/v1/queues/f/rows"]["post"]["requestBody"]["content"] == {"application/json": any_rows}


USER = {"profile": {"name": "a"}}


def signup(*users, **others):
    return {"tenant": {"id": "x"}, "event": {"users": list(users)}, **others}


@pytest.mark.parametrize(
    "path, body, is_right",
    [
        ("/v1/queues/people/rows", {"name": "a", "owner": "b", "homes": [{"zip": 1, "moods": ["sad"]}, None]}, True),
        ("/v1/queues/people/rows", {"name": "a", "owner": "b", "homes": [{"moods": ["bored"]}]}, False),
        ("/v1/queues/people/rows", {"name": "a", "owner": "b", "home": {"town": "c"}}, False),
        ("/v1/queues/stock/rows", {"sku": "a", "version": 1}, True),
        ("/v1/queues/stock/rows", {"sku": "a"}, False),
        ("/v1/queues/stock/rows", {"version": 1}, False),
        ("/v1/queues/stock/rows", {"sku": None, "version": 1}, False),
        ("/in/wrapped", {"Type": "Notification", "Message": '{"Records": [{"name": "a"}]}'}, True),
        ("/in/wrapped", {"Type": "Notification", "Message": {"Records": [{"name": "a"}]}}, True),
        ("/in/wrapped", {"Type": "Notification"}, False),
        ("/in/mine", [{"name": "a"}], True),
        ("/in/mine", {"born": 1}, False),
        ("/in/signup", signup(USER, other=1, office={"zip": 1}), True),
        ("/in/signup", signup({**USER, "born_ms": 1, "addresses": [{"zip": 1}], "homes": []}), True),
        ("/in/signup", signup({**USER, "addresses": [{"zip": "far"}]}), False),
        ("/in/signup", signup({**USER, "unknown": 1}), False),
        ("/in/signup", signup({"profile": {}}), False),
        ("/in/signup", signup(USER, tenant={}), False),
        ("/in/signup", {"tenant": {"id": "x"}}, False),
    ],
)
def test_the_schema_of_a_body_takes_what_weir_takes(weir, path, body, is_right):
    served = weir.get("/openapi.json").json
    schema = served["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator({**schema, "components": served["components"]})
    assert (validator.is_valid(body), weir.request("POST", path, body).status) == (is_right, 202 if is_right else 422)


def run(*command, cwd, **variables):
    assert NODE_MODULES.exists(), "run `npm ci` in tests/, as scripts/test does"
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **variables}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


def node(*arguments, cwd):
    run("node", *arguments, cwd=cwd)


@pytest.mark.plain
def test_a_public_linter_finds_nothing(weir, tmp_path):
    (tmp_path / "served.json").write_bytes(weir.get("/openapi.json").body)
    (tmp_path / "3.0.json").write_bytes(weir.get("/openapi.json", version="3.0").body)
    node(ROOT / "tests/sdk/lint-openapi.js", ROOT / "openapi.yaml", "served.json", "3.0.json", cwd=tmp_path)


@pytest.mark.plain
def test_a_generated_sdk_checks_types_and_keeps_every_digit(weir, tmp_path):
    (tmp_path / "openapi.json").write_bytes(weir.get("/openapi.json").body)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    shutil.copy(ROOT / "tests/sdk/client.ts", tmp_path)
    node("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.d.ts", cwd=tmp_path)
    flags = "--strict --skipLibCheck --module nodenext --target es2022 --types node".split()
    node("node_modules/.bin/tsc", *flags, "client.ts", cwd=tmp_path)
    node("client.js", weir.url, weir.token, cwd=tmp_path)
    assert weir.db.rows("select uid, price::text, tags from posts where content in ('big', 'small') order by uid") == [
        (7, None, None),
        (9007199254740993, "19.90", ["a", None]),
    ]


def assert_each_mistake_fails_to_compile(directory, variables):
    source = ROOT / "tests/sdk/mistakes.go"
    command = ["go", "build", "-gcflags=-e", source]
    done = subprocess.run(command, cwd=directory, env={**os.environ, **variables}, capture_output=True, text=True)
    wrong = {str(number) for number, line in enumerate(source.read_text().splitlines(), 1) if "// wrong: " in line}
    assert wrong and set(re.findall(r"mistakes\.go:(\d+)", done.stderr)) == wrong, done.stderr


@pytest.mark.plain
@pytest.mark.parametrize("language, kind", [("go", "go-experimental"), ("python", "python")])
def test_an_sdk_that_is_generated_from_the_older_version_works(weir, tmp_path, language, kind):
    (tmp_path / "openapi.json").write_bytes(weir.get("/openapi.json", version="3.0").body)
    generator = NODE_MODULES / "@openapitools/openapi-generator-cli/bin/openapi-generator.jar"
    options = f"generate -i openapi.json -g {kind} -o src/weir --package-name weir".split()
    run("java", "-XX:TieredStopAtLevel=1", "-jar", generator, *options, cwd=tmp_path)
    if language == "go":
        (tmp_path / "src/weir/go.mod").unlink()  # its libraries come from Debian
        variables = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:/usr/share/gocode"}
        run("go", "run", ROOT / "tests/sdk/client.go", weir.url, weir.token, cwd=tmp_path, **variables)
        assert_each_mistake_fails_to_compile(tmp_path, variables)
    else:
        run(sys.executable, ROOT / "tests/sdk/client.py", weir.url, weir.token, cwd=tmp_path, PYTHONPATH="src/weir")
    assert weir.db.rows(f"select uid, price::text, extra from posts where content = '{language}'") == [
        (9007199254740993, "19.90", {"n": [1]})
    ]
