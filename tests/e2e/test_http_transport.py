"""HTTP itself: framing, limits, tokens, TLS and stopping."""

import contextlib
import gzip
import json
import re
import select
import socket
import ssl
import time
from pathlib import Path

import networks
import numpy as np
import pytest
import tritonclient.http as triton
from batching import pending, stopped_workers
from cluster import Authority
from conftest import servers
from harness import TIMEOUT, wait_for
from rest import INFER, LENGTH, X, call, connect, head, http_tensors, post, receive, request

DOUBLED = (2 * X).ravel().tolist()
BODY = json.dumps(request()).encode()
LIVE = head("/v2/health/live", method="GET")
USER, ADMIN = "user-token-0123456789abcdef", "admin-token-0123456789abcdef"
AS_USER = {"Authorization": f"Bearer {USER}"}


def has_answer(*connections):
    return bool(select.select(connections, [], [], 0)[0])


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    networks.store(folder, "double", networks.scale(2))
    with servers(tmp_path_factory) as start_server:
        yield lambda *flags: start_server(folder, "--workers", 1, *flags)


@pytest.fixture(scope="module")
def limited(start, tmp_path_factory):
    tokens = tmp_path_factory.mktemp("tokens")
    (tokens / "user").write_text(USER)
    (tokens / "admin").write_text(ADMIN)
    flags = ["--token-file", tokens / "user", "--admin-token-file", tokens / "admin"]
    flags += ["--max-message-size", "1M", "--max-inflated-size", "32M"]
    return start(*flags, "--max-connections", 4, "--client-timeout", 1)


def test_one_connection_takes_pipelined_requests_in_order(server):
    paths = [INFER, "/v2/models/absent/infer", INFER]
    with connect(server) as connection:
        connection.sendall(b"\r\n".join(post(path, request()) for path in paths))
        connection.sendall(head("/v2", "Connection: close", method="GET"))
        replies = connection.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"200", b"404", b"200", b"200"]


def test_head_has_no_body(server):
    with connect(server) as connection:
        connection.sendall(head("/v2", method="HEAD") + b"GET /v2 HTTP/1.0\r\n\r\n")
        first, second, body = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert f"Content-Length: {len(body)}\r\n".encode() in first
    assert second.startswith(b"HTTP/1.1 200")


def test_chunks_that_arrive_a_byte_at_a_time(server):
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [BODY[:9], BODY[9:]])
    # A trailer is not a header.
    ending = f"0\r\n{LENGTH}: 1\r\n\r\n".encode()
    with connect(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in head(INFER, "Transfer-Encoding: chunked") + chunks + ending:
            connection.sendall(bytes([byte]))
            time.sleep(0.0002)
        assert receive(connection).data == DOUBLED


def test_expect_continue(server):
    with connect(server) as connection:
        connection.sendall(head(INFER, "Expect: 100-continue", f"Content-Length: {len(BODY)}"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert receive(connection).data == DOUBLED


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (head(INFER, "Content-Length: -1"), 400),
        (head(INFER, "Content-Length: 1", "Transfer-Encoding: chunked"), 400),
        (head(INFER, "Transfer-Encoding: gzip"), 501),
        (head(INFER, "Long: " + "x" * 200_000), 431),
        (head(INFER, "Transfer-Encoding: chunked") + b"1;" + b"x" * 200_000, 431),
        (head("/v2/health/live", "Content-Length: 99999", method="GET"), 400),
    ],
    ids=["HTTP/2", "length", "two lengths", "coding", "head", "chunk head", "health body"],
)
def test_bad_framing_ends_the_connection(server, sent, status):
    with connect(server) as connection:
        connection.sendall(sent)
        assert receive(connection).error(status)
        assert connection.recv(1) == b""


def test_a_declared_length_takes_no_memory(server):
    def address_space():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmSize:\s+(\d+)", status)[1]) << 10

    before = address_space()
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            connection = stack.enter_context(connect(server))
            connection.sendall(head(INFER, "Expect: 100-continue", f"Content-Length: {1 << 30}"))
            assert b"100 Continue" in connection.recv(100)
            connection.sendall(b"{")
        assert call(server, INFER, BODY).data == DOUBLED
        assert address_space() - before < 1 << 30


def test_a_large_body_is_refused_to_a_client_that_sends_it_all_first(start):
    server = start("--max-message-size", "1M")
    x = np.ones((1 << 21, 4), np.float32)
    with pytest.raises(triton.InferenceServerException, match=r"413.*1048576.*--max-message-size"):
        server.http.infer("double", http_tensors(x=x))
    chunks = iter([bytes(1 << 20)] * 16)
    assert "--max-message-size" in call(server, INFER, chunks).error(413)


def test_inflation_stops_at_its_limit(limited):
    body = gzip.compress(bytes(1 << 20)) * 900
    answer = call(limited, INFER, body, AS_USER | {"Content-Encoding": "gzip"})
    assert "--max-inflated-size" in answer.error(413)


def test_connections_past_the_limit_are_told(limited):
    def ask(connection):
        connection.sendall(LIVE)
        return receive(connection)

    def fifth_answer():
        with contextlib.ExitStack() as stack:
            *four, fifth = [ask(stack.enter_context(connect(limited))) for _ in range(5)]
        # The server may not yet have seen an earlier connection close.
        return all(answer.status == 200 for answer in four) and fifth

    assert "4 connections (--max-connections)" in wait_for(fifth_answer).error(503)
    wait_for(lambda: call(limited, "/v2/health/live").status == 200)


def test_unfinished_bodies_are_bounded_together(start):
    server = start("--max-message-size", "64M")
    size = 64 << 20
    all_but_one_byte = head(INFER, f"Content-Length: {size}") + bytes(size - 1)
    with contextlib.ExitStack() as stack:
        # The port holds 1 GiB and four messages, which makes 20.
        connections = [stack.enter_context(connect(server)) for _ in range(21)]
        for connection in connections:
            connection.sendall(all_but_one_byte)
        refused, _, _ = select.select(connections, [], [], TIMEOUT)
        assert "follows --max-message-size" in receive(refused[0]).error(503)
        assert call(server, "/v2/health/live").status == 200
    wait_for(lambda: call(server, INFER, bytes(size)).status == 400)


def test_slow_clients_are_dropped(limited):
    rows = gzip.compress(bytes(30 << 20), 1)
    headers = [f"{LENGTH}: 0", "Content-Encoding: gzip", f"Content-Length: {len(rows)}"]
    with connect(limited) as idle, connect(limited) as reader:
        reader.sendall(head(INFER, f"Authorization: Bearer {USER}", *headers) + rows)
        assert reader.recv(12) == b"HTTP/1.1 200"
        with connect(limited) as trickler:
            for byte in LIVE[:20]:
                if not has_answer(trickler):
                    trickler.sendall(bytes([byte]))
                time.sleep(0.08)
            assert "--client-timeout" in receive(trickler).error(408)
        assert idle.recv(1) == b""
        assert len(reader.makefile("rb").read()) < 30 << 20


def test_tokens(limited):
    unload = "/v2/repository/models/absent/unload"
    for path in ["/v2/health/live", "/v2/health/ready", "/v2/models/double/ready"]:
        assert call(limited, path).status == 200
    for headers in [{}, {"Authorization": "Bearer wrong"}]:
        for path, body in [("/v2", None), (INFER, BODY), (unload, b"")]:
            answer = call(limited, path, body, headers)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert call(limited, INFER, BODY, AS_USER).data == DOUBLED
    assert call(limited, unload, b"", AS_USER).error(403)
    page = {"Authorization": f"Bearer {ADMIN}", "Host": "a.test", "Origin": "https://a.test"}
    assert call(limited, unload, b"", page).status == 200
    assert call(limited, unload, b"", page | {"Origin": "https://b.test"}).error(403)


def test_a_token_is_checked_before_the_body_is_sent(limited):
    with connect(limited) as connection:
        connection.sendall(head(INFER, "Expect: 100-continue", "Content-Length: 999999"))
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_mutual_tls_and_renewal(start, tmp_path):
    authority, stranger = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    server = start(*authority.flags("--tls", "server"))

    def client(signer):
        context = ssl.create_default_context(cafile=authority.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if signer:
            context.load_cert_chain(*signer.issue("client"))
        return context

    trusted = client(authority)
    x = np.arange(1 << 20, dtype=np.float32)
    assert call(server, INFER, x.tobytes(), {LENGTH: 0}, tls=trusted).binary == (2 * x).tobytes()
    for tls in [None, client(None), client(stranger)]:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            call(server, "/v2/health/live", tls=tls)
    authority.issue("server", valid_for="DNS:renewed.test")
    with trusted.wrap_socket(connect(server), server_hostname="renewed.test") as connection:
        connection.sendall(LIVE)
        assert receive(connection).status == 200


def test_rest_can_stay_plain_behind_a_proxy(start, tmp_path):
    server = start(*Authority(tmp_path / "ours").flags("--tls", "server"), "--no-http-tls")
    assert call(server, INFER, BODY).data == DOUBLED


def test_ipv6(start):
    if not Path("/proc/net/if_inet6").exists() or not Path("/proc/net/if_inet6").read_text():
        pytest.skip("this machine has no IPv6")
    server = start("--host", "::1")
    assert server.http_address.startswith("[::1]:")
    assert call(server, INFER, BODY).data == DOUBLED


def test_hanging_up_cancels_and_stopping_answers_the_rest(start):
    server = start()
    cancelled = 'nv_inference_request_failure{model="double",version="1",reason="CANCELED"}'
    with contextlib.ExitStack() as stack:
        idle, *waiting = [stack.enter_context(connect(server)) for _ in range(101)]
        with stopped_workers(server):
            # More than the server has threads, and enough to leave the last one in the queue.
            for connection in waiting:
                connection.sendall(post(INFER, request()))
            wait_for(lambda: pending(server, "double") == 100)
            with connect(server) as leaving:
                leaving.sendall(post(INFER, request()))
                wait_for(lambda: pending(server, "double") == 101)
            wait_for(lambda: server.metrics()[cancelled] == 1)
            server.process.terminate()
            wait_for(lambda: call(server, "/v2/health/ready").status == 400)
            assert "shutting down" in call(server, INFER, BODY).error(503)
        assert all(receive(connection).data == DOUBLED for connection in waiting)
        assert server.process.wait(TIMEOUT) == 0
        assert idle.recv(1) == b""


def test_loads_hold_up_neither_inference_nor_health(start):
    server = start()
    # A model whose files are unchanged would not be loaded again.
    networks.store(server.repository, "double", networks.scale(2))
    with contextlib.ExitStack() as stack:
        loads = [stack.enter_context(connect(server)) for _ in range(12)]
        # No load can finish while the workers are stopped.
        with stopped_workers(server):
            for connection in loads:
                connection.sendall(post("/v2/repository/models/double/load", {}))
            for path in ["/v2/health/ready", "/v2/models/double/ready", "/v2/models/double/config"]:
                assert call(server, path).status == 200
            waiting = stack.enter_context(connect(server))
            waiting.sendall(post(INFER, request()))
            wait_for(lambda: pending(server, "double") == 1)
            assert not has_answer(*loads)
        assert receive(waiting).data == DOUBLED
        assert all(receive(connection).status == 200 for connection in loads)
