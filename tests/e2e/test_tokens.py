"""What a [token] may do: its carriers, sources, parameters and rate."""

import base64
import time

import pytest
import yaml

from harness import ROOT, Client, eventually
from harness.receiver import SECRET

CONFIG = """
    admin_token = admin
    trusted_proxies = 127.0.0.1
    [queue t]
    [queue u]
    table = t
    [source t]
    [source other]
    queue = t
    [source u]

    [token queue]
    secret = of-queue
    queues = t
    [token source]
    secret = of-source
    sources = other
    [token few]
    secret = few
    parameters = wait, name
    [token none]
    secret = none
    parameters = none
    [token site]
    secret = site
    public = true
    [token shared]
    secret = shared
    rate = 3/h
    [token each]
    secret = each
    rate = 1/h
    burst = 2
    rate_by = ip
    [token quick]
    secret = quick
    rate = 10/s
    burst = 1
"""


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql("create table t (n int)")
    return module_serve(CONFIG)


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


@pytest.mark.quick
@pytest.mark.parametrize(
    "header, value",
    [
        ("Authorization", lambda secret: basic(f"anyone:{secret}")),
        ("Authorization", lambda secret: basic(f"{secret}:")),
        ("Authorization", "Token {}".format),
        ("Authorization", "Splunk {}".format),
        ("X-API-Key", str),
    ],
)
def test_other_carriers_serve_only_to_post(weir, header, value):
    client = Client(weir.port)
    job = client.post({}, headers={header: value("of-queue")}).expect(202)["id"]
    client.request("POST", "/in/t", {}, headers={header: value("of-queue")}).expect(202)
    client.post({}, headers={header: value("wrong")}).expect(401)
    client.get(f"/v1/jobs/{job}", headers={header: value("of-queue")}).expect(401)
    client.get("/v1/queues", headers={header: value("admin")}).expect(401)


@pytest.mark.quick
@pytest.mark.parametrize(
    "secret, statuses",
    [("of-queue", [202, 202, 202, 403]), ("of-source", [403, 403, 202, 403]), ("admin", [202] * 4), (None, [401] * 4)],
)
def test_a_token_posts_to_its_sources_or_to_those_of_its_queues(weir, secret, statuses):
    paths = ["/v1/queues/t/rows", "/in/t", "/in/other", "/in/u"]
    assert [Client(weir.port, secret).request("POST", path, {}).status for path in paths] == statuses


def test_a_token_sets_only_its_parameters(weir):
    Client(weir.port, "few").post({}, name="a", wait=20).expect(201)
    assert "delay" in Client(weir.port, "few").post({}, name="a", delay=5).expect(403)["detail"]
    Client(weir.port, "none").post({}).expect(202)
    Client(weir.port, "none").post({}, callback="any").expect(403)


def test_a_public_token_sets_only_how_its_body_is_read_and_wait(weir):
    document = yaml.load((ROOT / "openapi.yaml").read_text(), yaml.CSafeLoader)
    listed = document["paths"]["/v1/queues/{queue}/rows"]["post"]["parameters"]
    described = [document["components"]["parameters"][each["$ref"].split("/")[-1]] for each in listed]
    names = [each["name"] for each in described if each["in"] == "query"]
    site = Client(weir.port, "site")
    statuses = {name: site.post({}, **{name: ""}).status for name in [*names, "key", "keep_returned"]}
    allowed = "bytes column_names date_order decimal delimiter epoch_unit header null quote time_zone unknown_keys wait"
    assert statuses == {**dict.fromkeys(statuses, 403), **dict.fromkeys(allowed.split(), 400)}
    assert "callback" in statuses
    site.post("n;x\n1;2", content_type="text/csv", delimiter=";", unknown_keys="ignore", wait=20).expect(201)


def test_a_public_token_fires_a_callback_only_if_its_parameters_say_so(db, serve, receiver):
    db.sql("create table t (n int)")
    config = f"[queue t]\n[source t]\n[callback c]\nurl = {receiver.url}\nsecret = {SECRET}\n"
    config += "[token site]\nsecret = s\npublic = true\n"
    weir = serve(config)
    weir.post({"n": 1}, token="s", callback="c").expect(403)
    weir.post({"n": 2}, token="s", **{"wait\0callback": "c"}).expect(400)
    weir.request("POST", "/v1/groups", {"callback": "c"}, token="s").expect(403)
    weir.request("POST", "/in/t", {"n": 3}, token="s", callback="c").expect(202)  # the query is the sender's own
    weir.reload(config + "parameters = callback")
    eventually(lambda: weir.post({"n": 4}, token="s", callback="c").expect(202))
    eventually(lambda: receiver.requests and db.count("weir.internal_all_calls()") == 0)
    assert len(receiver.requests) == 1 and db.column("select n from t order by n") == [3, 4]


def test_a_public_token_must_name_what_signs_or_vouches_for_rows(db, serve, receiver):
    db.sql("create table t (n int, uid text)")
    signs = f"url = {receiver.url}\nsecret = {SECRET}"
    weir = serve(
        f"""[queue t]\n[source t]\n[source fires]\nqueue = t\ncallback = c\n[callback c]\n{signs}
        [queue url]\n{signs}\n[source url]
        [queue tells]\ntable = t\non_failure = c
        [queue hook]\ntable = t\n[source hook]\nverify = github\nsecret = of-the-sender
        [queue users]\ntable = t\n[source users]\ncolumn.uid = claim:sub or text:visitor
        [source beside]\nqueue = users
        [token all]\nsecret = all\npublic = true
        [token stars]\nsecret = stars\npublic = true\nqueues = *\nsources = *
        [token queues]\nsecret = queues\npublic = true\nqueues = t, url, tells, hook, users
        [token sources]\nsecret = sources\npublic = true\nsources = t, fires, url, users, beside
        [token app]\nsecret = app""".replace(
            "        ", ""
        )
    )
    admitted = {
        "/v1/queues/t/rows": "all stars queues app",
        "/v1/queues/url/rows": "queues app",
        "/v1/queues/tells/rows": "queues app",
        "/v1/queues/hook/rows": "queues app",
        "/v1/queues/users/rows": "queues app",
        "/in/t": "all stars queues sources app",
        "/in/users": "all stars queues sources app",
        "/in/fires": "sources app",
        "/in/url": "queues sources app",
        "/in/beside": "queues sources app",
    }

    def is_admitted(token, path):
        return Client(weir.port, token).request("POST", path, {"n": 1}).expect(202, 403).status == 202

    tokens = admitted["/in/t"].split()
    assert {path: " ".join(token for token in tokens if is_admitted(token, path)) for path in admitted} == admitted
    assert "queues = url" in Client(weir.port, "all").post({}, "url")["detail"]


def test_a_call_is_out_of_reach_of_the_routes_for_jobs(db, serve, receiver):
    db.sql("create table t (n int)")
    receiver.status = 500
    weir = serve(f"[queue t]\n[callback c]\nurl = {receiver.url}\nsecret = {SECRET}\n[token app]\nsecret = app")
    weir.token = "app"
    weir.post({"n": 1}, callback="c").expect(202)
    (call,) = eventually(lambda: db.column("select job from weir.jobs"))
    weir.get(f"/v1/jobs/{call}").expect(404)


def test_an_empty_variable_does_not_give_a_token_every_queue(serve):
    weir = serve("[queue t]\n[token support]\nsecret = s\nmay = control\nqueues = ${QUEUES}", start=False)
    refused = weir.run("check", env={"QUEUES": ""})
    assert (refused.returncode, "queues = *" in refused.stderr) == (2, True)


def test_past_its_rate_a_token_is_told_how_long_to_wait(weir):
    client = Client(weir.port, "shared")
    for address in ("192.0.2.1", "192.0.2.2", "192.0.2.3"):
        client.post({"n": 429}, headers={"X-Forwarded-For": address}).expect(202)
    refusal = client.request("POST", "/in/t", {"n": 429}).expect(429)
    assert refusal["code"] == "rate_limited" and 1100 < int(refusal.headers["Retry-After"]) <= 1200
    weir.drain()
    assert weir.db.count("t where n = 429") == 3


def test_each_address_or_ipv6_network_has_its_own_rate(weir):
    def statuses(*addresses):
        return [Client(weir.port, "each").post({}, headers={"X-Forwarded-For": each}).status for each in addresses]

    assert statuses("192.0.2.1", "192.0.2.1", "1.2.3.4, 192.0.2.1", "192.0.2.2") == [202, 202, 429, 202]
    assert statuses("2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:0:1::1") == [202, 202, 429, 202]


def test_a_rate_comes_back_with_time(weir):
    client, start = Client(weir.port, "quick"), time.monotonic()
    for _ in range(4):
        eventually(lambda: client.post({}).expect(202))
    assert time.monotonic() - start >= 0.29
