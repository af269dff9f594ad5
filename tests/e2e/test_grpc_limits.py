"""What the gRPC port does with large, compressed, slow and numerous clients."""

import contextlib
import queue
import re
import socket
import threading
import time
from pathlib import Path

import grpc
import networks
import numpy as np
import pytest
from cluster import DIRECT
from conftest import servers
from harness import SUCCESSES, TIMEOUT, tensors, wait_for
from tritonclient.grpc import InferenceServerClient, service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

MIB = 1 << 20
ALONE = [*DIRECT, ("grpc.use_local_subchannel_pool", 1)]
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]
DEPLOY = "/sennit.v1.Management/Deploy"
STREAM = "/inference.GRPCInferenceService/ModelStreamInfer"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limited")
    networks.store(folder, "m", networks.identity(["n"], "uint8"))
    flags = ["--max-message-size", 2 * MIB, "--max-inflated-size", 4 * MIB, "--client-timeout", 1]
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1, *flags)


def request(size):
    message = service_pb2.ModelInferRequest(model_name="m", raw_input_contents=[bytes(size)])
    message.inputs.add(name="x", datatype="UINT8", shape=[size])
    return message


def echoes(client, size, compression=None):
    x = np.resize(np.arange(256, dtype=np.uint8), size)
    return (
        client.infer("m", tensors(x=x), compression_algorithm=compression).as_numpy("y") == x
    ).all()


def plain_socket(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), TIMEOUT)


def status(server, field):
    text = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", text)[1])


@contextlib.contextmanager
def open_call(channel, path, *messages):
    """A call whose client sends what is put in a queue, and otherwise stays silent."""
    outbox = queue.SimpleQueue()
    for message in messages:
        outbox.put(message)
    call = channel.stream_stream(path)(iter(outbox.get, None), TIMEOUT)
    try:
        yield call, outbox
    finally:
        outbox.put(None)
        call.cancel()


def test_a_large_message_is_refused_by_name(limited):
    assert echoes(limited.client, 2 * MIB - 100)
    with pytest.raises(InferenceServerException, match=r"EXHAUSTED.* 2097152 .*--max-message-size"):
        echoes(limited.client, 2 * MIB)
    requests = [{"x": np.zeros(size, np.uint8)} for size in (1, 2 * MIB)]
    (answer, _), (_, error) = limited.stream("m", requests)
    assert answer.as_numpy("y") == [0]
    assert "--max-message-size" in error.message()


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_compressed_requests_work_up_to_the_limit(limited, compression):
    for size in [1, 1000, 4 * MIB - 100]:
        assert echoes(limited.client, size, compression)
    with pytest.raises(
        InferenceServerException, match=r"EXHAUSTED.* 4194304 .*--max-inflated-size"
    ):
        echoes(limited.client, 4 * MIB, compression)


def test_inflating_stops_at_the_limit(limited):
    before = status(limited, "VmHWM")
    with pytest.raises(InferenceServerException, match="--max-inflated-size"):
        echoes(limited.client, 48 * MIB, "gzip")
    assert (status(limited, "VmHWM") - before) << 10 < 24 * MIB


def test_a_health_check_must_be_small(limited):
    question = service_pb2.ModelReadyRequest(name="m" * MIB)
    with grpc.insecure_channel(limited.address, DIRECT) as channel:
        ask = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelReady
        for compression in [None, grpc.Compression.Gzip]:
            with pytest.raises(grpc.RpcError, match="at most 65536 bytes"):
                ask(question, TIMEOUT, compression=compression)


def test_a_call_without_a_request_is_refused(limited):
    with grpc.insecure_channel(limited.address, DIRECT) as channel:
        infer = channel.stream_unary("/inference.GRPCInferenceService/ModelInfer")
        with pytest.raises(grpc.RpcError, match="has no request"):
            infer(iter([]), TIMEOUT)


def test_silent_clients_are_dropped_and_idle_ones_that_ping_are_not(limited):
    pings = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    small = request(1).SerializeToString()
    service = "/inference.GRPCInferenceService"
    with (
        grpc.insecure_channel(limited.address, ALONE + pings) as channel,
        open_call(channel, f"{service}/ModelStreamInfer", small) as (stream, outbox),
        open_call(channel, f"{service}/ModelInfer") as (inference, _),
        open_call(channel, DEPLOY) as (upload, _),
        plain_socket(limited.address) as without_handshake,
    ):
        first = next(stream)
        for call in [inference, upload]:
            assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            assert "--client-timeout" in call.details()
        while without_handshake.recv(1000):
            pass
        time.sleep(0.5)
        outbox.put(small)
        assert next(stream) == first


def test_a_stream_that_is_not_read_is_cancelled(limited):
    messages = [request(MIB).SerializeToString()] * 3
    with (
        grpc.insecure_channel(limited.address, ALONE + SMALL_WINDOW) as channel,
        open_call(channel, STREAM, *messages) as (stream, _),
    ):
        wait_for(lambda: "stopped reading for 1 s (--client-timeout)" in limited.log)
        with pytest.raises(grpc.RpcError, match="CANCELLED"):
            list(stream)


def test_a_slow_reader_gets_its_replies_from_a_server_that_stops(serve, repository):
    networks.store(repository, "m", networks.identity(["n"], "uint8"))
    server = serve(repository, "--workers", 1)
    with (
        grpc.insecure_channel(server.address, ALONE + SMALL_WINDOW) as channel,
        open_call(channel, STREAM, *[request(MIB).SerializeToString()] * 3) as (stream, _),
    ):
        wait_for(lambda: server.metrics()[SUCCESSES] == 3)
        server.process.terminate()
        # Longer than the time that calls get once no reply is on its way.
        time.sleep(6)
        assert all(len(next(stream)) > MIB for _ in range(3))
        with pytest.raises(grpc.RpcError, match="shutting down"):
            next(stream)
    assert server.process.wait(TIMEOUT) == 0


def test_a_slow_upload_that_keeps_going_is_served(limited):
    def relay(source, target, pause):
        with contextlib.suppress(OSError):
            while data := source.recv(8192):
                target.sendall(data)
                time.sleep(pause)

    def serve_one():
        with listener.accept()[0] as near, plain_socket(limited.address) as far:
            threading.Thread(target=relay, args=(far, near, 0), daemon=True).start()
            relay(near, far, 0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_one, daemon=True).start()
        with InferenceServerClient(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            assert echoes(client, 40 * 8192)


def test_connections_and_threads_are_bounded(serve, repository):
    server = serve(repository, "--workers", 1, "--max-connections", 2)

    def live():
        client = InferenceServerClient(server.address, channel_args=ALONE)
        with client, contextlib.suppress(InferenceServerException):
            return client.is_server_live()
        return False

    with grpc.insecure_channel(server.address, ALONE) as channel, contextlib.ExitStack() as calls:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        stub.ServerLive(service_pb2.ServerLiveRequest())
        with plain_socket(server.address):
            assert not live()
            assert "limit of 2 (--max-connections)" in server.log
        wait_for(live)

        before = status(server, "Threads")
        for _ in range(40):
            calls.enter_context(open_call(channel, DEPLOY))
            watch, _ = calls.enter_context(open_call(channel, "/grpc.health.v1.Health/Watch", b""))
            next(watch)
        stub.RepositoryIndex(service_pb2.RepositoryIndexRequest(), TIMEOUT)
        assert status(server, "Threads") < before + 10
