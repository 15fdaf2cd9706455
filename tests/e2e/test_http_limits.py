"""Many clients, slow clients, greedy clients, and requests whose end is in doubt."""

import contextlib
import gzip
import json
import resource
import select
import signal
import socket

import pytest

from harness import eventually
from harness.wire import Wire, head, whole_post

MIB = 1 << 20


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql("create table t (n int, s text)")
    return module_serve("max_body = 1MiB\nbody_budget = 1MiB\nhttp_threads = 2\n[queue t]")


@pytest.fixture
def table(db):
    db.sql("create table t (n int)")


@contextlib.contextmanager
def wires(weir, count):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Wire(weir)) for _ in range(count)]


def post_on_each(clients, first):
    for number, wire in enumerate(clients, first):
        wire.send(whole_post(b'{"n": %d}' % number))
    for wire in clients:
        wire.reply().expect(202)


def connections(weir):
    """Apart from the one that asks."""
    return int(weir.metric("http_connections")) - 1


def row_of(size):
    return json.dumps({"s": "x" * (size - len('{"s": ""}'))}).encode()


@pytest.mark.quick
@pytest.mark.parametrize("count", [128, 256])
def test_a_full_page_of_ready_connections_does_not_stall(db, table, serve, count):
    """With its own epoll loop, libmicrohttpd waits again when a wait gives it exactly 128 events."""
    weir = serve("http_threads = 1\n[queue t]")
    with wires(weir, count) as clients:
        post_on_each(clients, 0)
        weir.signal(signal.SIGSTOP)  # so that all become ready at once
        try:
            for wire in clients:
                wire.send(whole_post(b'{"n": -1}'))
        finally:
            weir.signal(signal.SIGCONT)
        for wire in clients:
            wire.reply().expect(202)
    weir.drain()
    assert db.count() == 2 * count


@pytest.mark.plain
def test_ten_thousand_clients_share_a_few_database_connections(db, table, serve):
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if max_files < 11_000:
        pytest.skip(f"this machine allows only {max_files} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    weir = serve()
    ours = "select count(*) from pg_stat_activity where application_name = 'weir' and datname = current_database()"
    # psycopg can use only low descriptors, so it connects first.
    with db.connect(autocommit=True) as observer, wires(weir, 10_000) as clients:
        for first in (0, 10_000):
            post_on_each(clients, first)
            assert 1 <= observer.execute(ours).fetchone()[0] <= 8
        eventually(lambda: connections(weir) == 10_000)
    weir.drain()
    assert db.rows("select count(*), count(distinct n) from t") == [(20_000, 20_000)]


@pytest.mark.quick
def test_clients_past_the_limit_are_told_to_come_back(table, serve):
    weir = serve("max_clients = 3\n[queue t]")

    def fill():
        with wires(weir, 3) as clients:
            post_on_each(clients, 0)
            return weir.post({"n": 1}).expect(503)

    refusal = eventually(fill)
    assert "max_clients" in refusal["detail"] and refusal.headers["Retry-After"] == "1"
    eventually(lambda: weir.post({"n": 1}).expect(202))


def test_clients_never_take_the_descriptors_that_the_journal_needs(db, table, serve):
    weir = serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300)))
    weir.wait_for_log("limit of 300 open files")
    with wires(weir, 400) as clients:
        clients[-1].reply().expect(503)
        clients[0].send(whole_post(b'{"n": 1}', "/v1/queues/t/rows?wait=10")).reply().expect(201)


def test_a_slow_request_is_ended_at_request_timeout(db, table, serve):
    weir = serve("request_timeout = 500ms\ndrain_timeout = 0s\n[queue t]")
    unfinished = [head("Content-Length: 100000"), head()[:-2] + b"Slow: "]
    with Wire(weir) as silent:
        for start in unfinished:
            with Wire(weir, start) as wire, contextlib.suppress(ConnectionError):
                for _ in range(300):
                    if select.select([wire.socket], [], [], 0.1)[0]:
                        break
                    wire.send(b" ")
                assert "request_timeout" in wire.reply().expect(408)["detail"]
                assert wire.has_ended()
        assert silent.has_ended()
    weir.pause()
    weir.post({"n": 1}, wait=1).expect(202)  # weir's own time does not count


def test_a_client_that_leaves_its_wait_frees_its_connection_and_keeps_its_row(db, table, serve):
    weir = serve()
    weir.pause()
    with Wire(weir, whole_post(b'{"n": 1}', "/v1/queues/t/rows?wait=600")):
        eventually(lambda: weir.counts()["accepted"] == 1)
    eventually(lambda: connections(weir) == 0)
    weir.resume()
    eventually(lambda: db.count() == 1)


@pytest.mark.parametrize("rest", [b"", b"POST /v1/qu"])
def test_a_client_that_closes_its_side_gets_its_answer_and_then_the_end(weir, rest):
    with Wire(weir, whole_post(b'{"n": 1}')) as wire:
        wire.reply().expect(202)
        weir.signal(signal.SIGSTOP)  # so that the close comes together with the data
        try:
            wire.send(whole_post(b'{"n": 2}') + rest).socket.shutdown(socket.SHUT_WR)
        finally:
            weir.signal(signal.SIGCONT)
        wire.reply().expect(202)
        assert wire.has_ended()


def test_max_body_is_exact(weir):
    weir.post(row_of(MIB)).expect(202)
    assert "max_body" in weir.post(row_of(MIB + 1)).expect(413)["detail"]


def test_a_content_length_past_max_body_is_refused_before_the_body(weir):
    with Wire(weir, head(f"Content-Length: {1 << 40}")) as wire:
        assert wire.reply().expect(413)["code"] == "too_large"
        assert wire.has_ended()


def test_a_client_that_sends_everything_before_it_reads_sees_the_refusal(weir):
    weir.post(b" " * (20 * MIB)).expect(413)
    weir.post(iter([b" " * MIB] * 20)).expect(413)


def test_endless_chunks_are_refused_without_their_end(weir):
    with Wire(weir, head("Transfer-Encoding: chunked") + b"%x\r\n" % (1 << 30) + b" " * (MIB + 1)) as wire:
        wire.reply().expect(413)


def test_a_body_that_inflates_past_the_limit_is_refused(weir):
    weir.post(gzip.compress(row_of(MIB + 1)), headers={"Content-Encoding": "gzip"}).expect(413)


@pytest.mark.parametrize("name, status", [("x" * 100, 422), ("x" * 1000, 413), ("\x01" * 100, 413)], ids=range(3))
def test_a_header_may_not_grow_without_bound_by_being_repeated_for_each_row(weir, name, status):
    body = f"n,{name}\n" + "1,2\n" * 50_000
    weir.post(body, content_type="text/csv").expect(status)


def test_bodies_share_one_budget_that_single_rows_do_not_need(weir):
    held, other = row_of(900_000), row_of(500_000)

    def hold_the_budget():
        with Wire(weir, whole_post(held)[:-1]) as hog:
            refusal = eventually(lambda: weir.post(other).expect(503), timeout=1)
            weir.post(gzip.compress(other), headers={"Content-Encoding": "gzip"}).expect(503)
            weir.post({"n": 1}).expect(202)
            hog.send(held[-1:]).reply().expect(202)
        return refusal

    assert "body_budget" in eventually(hold_the_budget)["detail"]  # the other body may get there first
    weir.post(other).expect(202)


def test_an_upload_that_is_broken_off_gives_its_budget_back(weir):
    Wire(weir, whole_post(row_of(900_000))[:-1]).close()
    eventually(lambda: connections(weir) == 0, timeout=10)
    weir.post(row_of(900_000)).expect(202)


@pytest.mark.parametrize(
    "headers, word",
    [
        (["Content-Length: 2", "Content-Length: 60"], "Content-Length"),
        (["Content-Length: 2", "Transfer-Encoding: chunked"], "both"),
        (["Transfer-Encoding: gzip, chunked"], "-Encoding"),
        (["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"], "two"),
        (["Content-Length : 2"], "space"),
        (["Content-Length: 2", "Host: elsewhere"], "Host"),
        (["Content-Length: 2", "Idempotency-Key: a", "Idempotency-Key: b"], "Idempotency-Key"),
    ],
)
def test_a_request_that_can_be_read_two_ways_ends_its_connection(weir, headers, word):
    with Wire(weir, head(*headers) + b"{}" + head(method="GET", path="/healthz")) as wire:
        assert word in wire.reply().expect(400).text  # libmicrohttpd 1.0 answers some by itself
        assert wire.has_ended()


def test_chunks_may_be_split_anywhere(weir):
    request = head("Transfer-Encoding: chunked") + b'9\r\n{"n": 71}\r\n9\r\n{"n": 71}\r\n0\r\nTrailer: z\r\n\r\n'
    with Wire(weir) as wire:
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in request[:-2]:
            wire.send(bytes([byte]))
            assert not select.select([wire.socket], [], [], 0.002)[0]
        assert wire.send(request[-2:]).reply().expect(202)["rows"] == 2


def test_a_chunk_with_an_extension_is_stored_whole_or_refused(weir):
    with Wire(weir, head("Transfer-Encoding: chunked") + b'a;x=y\r\n{"n": 70}\n\r\n0\r\n\r\n') as wire:
        reply = wire.reply().expect(202, 400)  # libmicrohttpd 1.0.1 cannot read extensions
    weir.drain()
    assert weir.db.count("t where n = 70") == (reply.status == 202)


@pytest.mark.parametrize(
    "unfinished",
    [
        head("Content-Length: 100") + b'{"n": 72}',
        head("Transfer-Encoding: chunked") + b'9\r\n{"n": 72}\r\n',
        head("Transfer-Encoding: chunked") + b'9\r\n{"n": 72}\r\nnot a size\r\n\r\n',
    ],
    ids=["short", "no last chunk", "a broken chunk"],
)
def test_a_body_that_never_ends_stores_nothing(weir, unfinished):
    with Wire(weir, unfinished) as wire:
        wire.socket.shutdown(socket.SHUT_WR)
        wire.has_ended()
    weir.drain()
    assert weir.db.count("t where n = 72") == 0


def test_headers_that_leave_no_room_for_the_reply_store_nothing(weir):
    accepted = 0
    for size in range(14_000, 16_400, 40):
        with Wire(weir, head("Filler: " + "x" * size, "Content-Length: 9") + b'{"n": 73}') as wire:
            with contextlib.suppress(AssertionError, ConnectionError):
                accepted += wire.reply().status == 202
    weir.drain()
    assert weir.db.count("t where n = 73") == accepted > 0


def test_only_http_1_0_may_leave_out_the_host(weir):
    for version, status in ((b"1.0", 200), (b"1.1", 400)):
        with Wire(weir, b"GET /healthz HTTP/%s\r\n\r\n" % version) as wire:
            wire.reply().expect(status)


@pytest.mark.races
def test_a_target_may_be_a_whole_url_whose_host_then_counts(weir):
    with Wire(weir) as wire:
        wire.send(whole_post(b'{"n": 1}', "http://127.0.0.1:80/v1/queues/t/rows?wait=20")).reply().expect(201)
        assert "<title>weir" in wire.send(head(method="GET", path="HTTP://localhost")).reply().expect(200).text
        refusal = wire.send(whole_post(b'{"n": 1}', "https://elsewhere.example/v1/queues/t/rows")).reply()
        assert "elsewhere.example" in refusal.expect(403)["detail"]


def test_a_clean_stop_answers_what_is_in_flight(db, table, serve):
    weir = serve("drain_timeout = 100ms\nhttp_threads = 2\n[queue t]")
    weir.pause()
    with wires(weir, 21) as (sending, *waiting):
        sending.send(whole_post(b'{"n": 1}')[:-1])
        for wire in waiting:
            wire.send(whole_post(b'{"n": 1}', "/v1/queues/t/rows?wait=600"))
        eventually(lambda: weir.counts()["accepted"] == len(waiting))
        weir.signal(signal.SIGTERM)
        assert {wire.reply().expect(202)["state"] for wire in waiting} == {"queued"}
        assert sending.reply().expect(503)["code"] == "stopping"
    assert weir.wait() == 0
    weir.start().resume()
    weir.drain()
    assert db.count() == len(waiting)


def test_a_port_that_is_taken_is_an_error(weir, serve):
    second = serve(f"listen = 127.0.0.1:{weir.port}\n[queue t]", start=False).run("serve")
    assert second.returncode == 1 and f"cannot listen on 127.0.0.1:{weir.port}" in second.stderr


def test_port_zero_picks_a_port_and_logs_it(table, serve):
    weir = serve("listen = 127.0.0.1:0\n[queue t]")
    assert weir.port != 0
    weir.post({"n": 1}).expect(202)
