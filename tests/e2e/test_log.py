"""The server's log: its formats, request ids, and what a caller can and cannot put in it."""

import json
import os
import re
import signal

import grpc
import networks
import numpy as np
import pytest
import rest
from conftest import servers
from harness import TIMEOUT, Server, sennit, tensors, wait_for
from tritonclient.utils import InferenceServerException

X = tensors(x=np.ones((1, 4), np.float32))
WRONG = tensors(z=np.ones((1, 4), np.float32))
TOKEN = "a-token-for-this-test-only"
HEADERS = {"authorization": f"Bearer {TOKEN}"}


def entries(server):
    """Every line must be JSON."""
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def requests(server):
    return [entry for entry in entries(server) if "request_id" in entry]


def fail(server, *arguments, **options):
    with pytest.raises(InferenceServerException) as caught:
        server.client.infer(*arguments, **options)
    return caught.value


@pytest.fixture(scope="module")
def verbose(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    networks.store(folder, "m", networks.scale(2))
    flags = ["--log-format", "json", "--log-verbose", "--workers", 1]
    with servers(tmp_path_factory) as start:
        yield start(folder, *flags)


def test_a_verbose_log_has_every_request(verbose):
    before = len(requests(verbose))
    verbose.client.infer("m", X, request_id="mine")
    verbose.client.infer("m", X)
    fail(verbose, "m", WRONG)
    fail(verbose, "absent", X, "7")
    named, unnamed, wrong, absent = lines = requests(verbose)[before:]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z", named["time"])
    expected = {"level": "info", "request_id": "mine", "model": "m", "version": "1", "status": "OK"}
    assert expected.items() <= named.items()
    assert unnamed["duration_us"] > 0
    assert len({line["request_id"] for line in lines} - {""}) == 4
    assert (wrong["status"], "'z'" in wrong["error"]) == ("INVALID_ARGUMENT", True)
    assert (absent["status"], absent["model"], absent["version"]) == ("NOT_FOUND", "absent", "7")


def test_rest_requests_are_logged_alike(verbose):
    for changes in [{}, {"name": "z"}, {"datatype": "FP33"}]:
        rest.call(verbose, "/v2/models/m/infer", rest.request(**changes) | {"id": "over REST"})
        line = requests(verbose)[-1]
        assert line["request_id"] == "over REST"
        assert line["status"] == ("INVALID_ARGUMENT" if changes else "OK")


def test_a_body_that_does_not_inflate_is_logged_and_counted(verbose):
    failures = 'nv_inference_request_failure{model="m",version="1",reason="OTHER"}'
    before = verbose.metrics()[failures]
    rest.call(verbose, "/v2/models/m/infer", b"plain", {"Content-Encoding": "gzip"}).error(400)
    assert "Content-Encoding" in requests(verbose)[-1]["error"]
    assert verbose.metrics()[failures] == before + 1


def test_a_callers_text_stays_text_and_short(verbose):
    verbose.client.infer("m", X, request_id='é\\","level":"error"}\n\x1b[2J')
    assert requests(verbose)[-1]["request_id"] == 'é\\","level":"error"}\\x0a\\x1b[2J'
    verbose.client.infer("m", X, request_id="€" * 100_000)
    assert re.fullmatch(r"€{42}(\\x..){2}\.\.\.", requests(verbose)[-1]["request_id"])


def test_a_workers_output_has_the_logs_format(serve, repository):
    # The dynamic linker complains in each process. The front end's comes before it has a log.
    flags = ["--log-format", "json", "--workers", 1]
    server = serve(repository, *flags, env={"LD_PRELOAD": "absent.so"})
    wait_for(lambda: "a worker printed" in server.log)
    lines = map(json.loads, server.log.splitlines()[1:])
    assert any(line["level"] == "warning" and "absent.so" in line["message"] for line in lines)


def test_grpc_keeps_to_the_format_with_its_port_closed(remote_worker, repository, tmp_path):
    flags = ["--no-grpc", "--remote-workers", remote_worker().address, "--log-format", "json"]
    server = Server(repository, tmp_path / "log", *flags, env={"GRPC_VERBOSITY": "debug"})
    try:
        wait_for(lambda: "ready, serving" in server.log or server.process.poll() is not None)
        assert any("ready, serving" in entry["message"] for entry in entries(server))
    finally:
        server.kill()


def test_a_failed_start_has_the_logs_format(tmp_path):
    flags = ["--model-repository", tmp_path / "absent", "--log-format", "json"]
    last = [json.loads(line) for line in sennit("serve", *flags, status=1).stderr.splitlines()][-1]
    assert (last["level"], "absent" in last["message"]) == ("error", True)


def test_no_token_is_logged(serve, repository, tmp_path):
    networks.store(repository, "m", networks.scale(2))
    (tmp_path / "tokens").write_text(TOKEN)
    flags = ["--token-file", tmp_path / "tokens", "--log-verbose", "--workers", 1]
    # With these, gRPC traces every header.
    server = serve(repository, *flags, env={"GRPC_VERBOSITY": "debug", "GRPC_TRACE": "http"})
    server.client.infer("m", X, request_id="let in", headers=HEADERS)
    fail(server, "m", X, headers={"authorization": f"Bearer {TOKEN}x"})
    for headers, status in [(HEADERS, 200), ({"authorization": f"Bearer {TOKEN}x"}, 401)]:
        assert rest.call(server, "/v2/models/m/infer", rest.request(), headers).status == status
    assert 'request_id="let in" model="m" version="1" status="OK"' in server.log
    assert TOKEN not in server.log


def test_bad_requests_and_overload_do_not_flood_the_log(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository, "--log-format", "json", "--workers", 1)
    server.client.infer("m", X)
    before = len(entries(server))
    with grpc.insecure_channel(server.address) as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        for number in range(50):
            fail(server, "m", WRONG)
            fail(server, f"absent{number}", X)
            with pytest.raises(grpc.RpcError):
                # A model name that is not UTF-8, of which Protobuf complains.
                infer(b"\x0a\x01\xff", timeout=TIMEOUT)
    assert requests(server) == []
    assert len(entries(server)) <= before + 1

    worker = server.workers()[0]["pid"]
    os.kill(worker, signal.SIGSTOP)
    replies = []
    for _ in range(100):
        server.client.async_infer("m", X, lambda result, error: replies.append(error), timeout=1000)
    wait_for(lambda: sum(map(bool, replies)) >= 50)
    assert [line["status"] for line in requests(server)] == ["UNAVAILABLE"] * 20


def test_the_servers_own_failure_is_logged_under_the_id_that_the_client_is_told(serve, repository):
    networks.store(repository, "m", networks.long_loop())
    flags = ["--max-run-time", 1, "--workers", 1, *networks.ENDLESS_LOOPS]
    server = serve(repository, "--log-format", "json", *flags)
    error = fail(server, "m", tensors(x=np.int64([2**62])))
    [line] = requests(server)
    assert (line["level"], line["status"]) == ("error", "INTERNAL")
    assert "--max-run-time" in line["error"]
    assert line["request_id"] in error.message()
