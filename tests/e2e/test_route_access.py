"""Every route against every kind of caller."""

import hmac
import re
import time

import jwt
import pytest
import yaml

from harness import ROOT, Client

SIGNING_KEY = "k" * 32
ROW = b'{"n": 1}'
QUEUES = f"""
drain_timeout = 0s
[queue t]
[queue u]
table = t
[source t]
[source signed]
queue = t
verify = github
secret = {SIGNING_KEY}
"""
TOKENS = {
    "public": "queues = t\npublic = true",
    "post": "queues = t",
    "post-elsewhere": "queues = u",
    "metrics": "may = metrics",
    "read": "may = read\nqueues = t",
    "read-elsewhere": "may = read\nqueues = u",
    "control": "may = control\nqueues = t",
    "control-elsewhere": "may = control\nqueues = u",
}
STRANGERS = {"nobody", "wrong"}
CALLERS = [*sorted(STRANGERS), *TOKENS, "jwt", "admin", "open"]

# Who gets in, besides admin_token and anyone at an open server. Strangers get 401, and the others 403.
ANYONE = set(CALLERS)
ADMIN = set()
CONTROL_OF_T = {"control"}
ANY_CONTROL = {"control", "control-elsewhere"}
READ_OF_T = {"read", "control"}
ANY_READ = {"read", "read-elsewhere", *ANY_CONTROL}

# The request, the status for those who get in, and who they are. Every job, group and row is of the queue t.
TABLE = [
    ("POST /v1/queues/{queue}/rows", 202, {"post", "public"}),
    ("POST /in/t", 202, {"post", "public", "jwt"}),
    ("PUT /in/t", 202, {"post", "public", "jwt"}),
    ("POST /in/signed", 202, ANYONE),
    ("PUT /in/signed", 202, ANYONE),
    ("POST /in/signed?without-signature", 401, ANYONE),
    ("GET /v1/jobs", 200, ANY_READ),
    ("GET /v1/jobs?queue=t", 200, READ_OF_T),
    ("GET /v1/jobs/{id}", 200, {"post", *READ_OF_T}),
    ("DELETE /v1/jobs/{id}", 200, CONTROL_OF_T),
    ("POST /v1/jobs/{id}/release?delay=600", 200, CONTROL_OF_T),
    ("GET /v1/queues", 200, ANY_READ),
    ("GET /v1/queues/{queue}", 200, READ_OF_T),
    ("POST /v1/queues/{queue}/drain", 200, CONTROL_OF_T),
    ("POST /v1/queues/{queue}/pause", 200, CONTROL_OF_T),
    ("POST /v1/queues/{queue}/resume", 200, CONTROL_OF_T),
    ("POST /v1/queues/{queue}/purge?contains=%7B%22n%22:7%7D", 200, CONTROL_OF_T),
    ("GET /v1/queues/{queue}/history", 200, READ_OF_T),
    ("GET /v1/history", 200, ANY_READ),
    ("GET /v1/queues/{queue}/failed", 200, READ_OF_T),
    ("DELETE /v1/queues/{queue}/failed?all=true", 200, CONTROL_OF_T),
    ("GET /v1/queues/{queue}/failed/summary", 200, READ_OF_T),
    ("POST /v1/queues/{queue}/failed/retry?all=true", 202, CONTROL_OF_T),
    ("PUT /v1/queues/{queue}/failed/{id}", 202, CONTROL_OF_T),
    ("GET /v1/categories", 200, ANY_READ),
    ("GET /v1/categories/{name}", 200, ANY_READ),
    ("PUT /v1/categories/{name}", 200, ADMIN),
    ("DELETE /v1/categories/{name}", 200, ADMIN),
    ("GET /v1/workers", 200, ANY_READ),
    ("POST /v1/workers/restart", 202, ADMIN),
    ("POST /v1/groups", 201, {"post", "post-elsewhere"}),
    ("GET /v1/groups/{id}", 200, {"post"}),
    ("POST /v1/groups/{id}/close", 200, {"post"}),
    ("GET /v1/calls", 200, ANY_READ),
    ("GET /v1/calls?queue=t", 200, READ_OF_T),
    ("DELETE /v1/calls?all=true", 200, ANY_CONTROL),
    ("DELETE /v1/calls?queue=t", 200, CONTROL_OF_T),
    ("POST /v1/calls/retry?all=true", 202, ANY_CONTROL),
    ("POST /v1/calls/retry?queue=t", 202, CONTROL_OF_T),
    ("GET /v1/schedules", 200, ANY_READ),
    ("GET /v1/sources", 200, ANY_READ),
    ("POST /v1/sources/{name}/try", 200, CONTROL_OF_T),
    ("GET /metrics", 200, {"metrics"}),
    ("GET /healthz", 200, ANYONE),
    ("GET /readyz", 200, ANYONE),
    ("GET /openapi.json", 200, ANY_READ),
    ("GET /", 200, ANYONE),
    ("GET /dashboard/{file}", 200, ANYONE),
]
NOT_FOUND = {("POST /v1/sources/{name}/try", "control-elsewhere")}  # its list of sources does not have that one


def secret_of(caller):
    if caller == "jwt":
        return jwt.encode({"sub": "ann", "exp": time.time() + 3600}, SIGNING_KEY)
    return None if caller in ("nobody", "open") else f"{caller}-0123456789abcdef"


@pytest.fixture(scope="module")
def guarded(module_db, module_serve):
    module_db.sql("create table t (n int check (n > 0))")
    tokens = "".join(f"[token {name}]\nsecret = {secret_of(name)}\n{keys}\n" for name, keys in TOKENS.items())
    users = f"[token users]\njwt_secret = {SIGNING_KEY}\nsources = t"
    return module_serve(f"admin_token = {secret_of('admin')}\n{QUEUES}{tokens}{users}")


@pytest.fixture(scope="module")
def unguarded(guarded, module_serve):
    return module_serve(QUEUES)


def prepare(weir, request):
    """Makes what the request is about. Returns its address, body and headers."""
    method, template = request.split()
    variables, body, headers = {"queue": "t", "file": "api.js"}, None, {}
    if template.startswith("/v1/jobs/"):
        variables["id"] = weir.post(ROW, delay=600).expect(202)["id"]
    elif template.startswith("/v1/groups/"):
        variables["id"] = Client(weir.port, secret_of("post")).request("POST", "/v1/groups").expect(201)["id"]
        body = {"jobs": 0} if method == "POST" else None
    elif template.endswith("/failed/{id}"):
        job = weir.post({"n": -1}, wait=30).expect(422)["id"]
        variables["id"], body = weir.failed(job=job)[0]["id"], ROW
    elif template.startswith("/v1/categories/"):
        variables["name"] = "Default" if method == "GET" else "Spare"
        weir.put("/v1/categories/Spare", {}).expect(200)
    elif template.startswith("/in/") or template.endswith(("/rows", "/try")):
        variables["name"], body = "t", ROW
    if template == "/in/signed":
        headers["X-Hub-Signature-256"] = "sha256=" + hmac.digest(SIGNING_KEY.encode(), ROW, "sha256").hex()
    return template.format(**variables), body, headers


@pytest.mark.quick
def test_the_table_has_every_route():
    listed = {request.split("?")[0] for request, *_ in TABLE if " /in/" not in request}
    routes = re.findall(r'\{"([A-Z]+)", "(/[^"]*)"', (ROOT / "src/http/routes/routes.c").read_text())
    assert listed == {f"{method} {path}" for method, path in routes}
    paths = yaml.load((ROOT / "openapi.yaml").read_text(), yaml.CSafeLoader)["paths"]
    assert listed == {f"{method.upper()} {path}" for path in paths for method in paths[path] if method != "parameters"}


@pytest.mark.quick
@pytest.mark.parametrize("call, success, admitted", TABLE, ids=[row[0] for row in TABLE])
def test_a_route_admits_just_its_callers(guarded, unguarded, call, success, admitted):
    def expected(caller):
        if caller in admitted or caller in ("admin", "open"):
            return success
        return 401 if caller in STRANGERS else 404 if (call, caller) in NOT_FOUND else 403

    def status(caller):
        weir = unguarded if caller == "open" else guarded
        address, body, headers = prepare(weir, call)
        reply = Client(weir.port, secret_of(caller)).request(call.split()[0], address, body, headers=headers)
        if call.endswith("/pause"):
            weir.resume()
        return reply.status

    assert {caller: status(caller) for caller in CALLERS} == {caller: expected(caller) for caller in CALLERS}
