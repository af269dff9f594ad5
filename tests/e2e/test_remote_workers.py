"""`sennit worker --listen`: who may reach it, what it keeps, and what it carries."""

import contextlib
import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import networks
import numpy as np
import onnxruntime
import pytest
from cluster import DIRECT, Authority, health, served_by
from faults import OWN_PIDS, children, unshare
from harness import TIMEOUT, sennit, wait_for
from onnx import helper
from test_memory import MIB, OVERHEAD, WIDTH, dense
from tritonclient.utils import InferenceServerException

X = np.arange(8, dtype=np.float32).reshape(2, 4)


@pytest.fixture
def doubling(repository):
    networks.store(repository, "m", networks.scale(2, shape=("batch", "n")))
    return repository


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def memory(pid, field):
    return int(re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def cached(worker):
    """Each file's inode, which changes if the file is sent again."""
    return {file: file.stat().st_ino for file in worker.cache.iterdir()}


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--listen", "0.0.0.0:0"], "or --insecure on a network that you trust"),
        (["--listen", "[::]:0"], "or --insecure on a network that you trust"),
        (["--listen", "127.0.0.1"], "expected HOST:PORT"),
        (["--listen", ":0"], "expected HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "expected HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--tls-ca", "ca.pem"], "needs all of --tls-cert"),
    ],
)
def test_refuses_to_listen(flags, reason):
    assert reason in sennit("worker", *flags, status=1).stderr


def test_a_taken_port_is_a_clear_error(remote_worker):
    address = remote_worker().address
    [line] = sennit("worker", "--backend", "cpu", "--listen", address, status=1).stderr.splitlines()
    assert f"cannot listen on {address}" in line


def test_bad_tls_files_are_named(authority, tmp_path):
    certificate, key = authority.issue("worker")
    _, other_key = authority.issue("other")
    missing = tmp_path / "missing.pem"
    for files, reason in [
        ((missing, key, authority.certificate), f"certificate: cannot read '{missing}'"),
        ((key, key, authority.certificate), f"'{key}' holds no certificate"),
        ((certificate, certificate, authority.certificate), "holds no private key"),
        ((certificate, other_key, authority.certificate), f"'{other_key}' does not belong"),
        ((certificate, key, other_key), f"'{other_key}' holds no certificate"),
    ]:
        flags = "--tls-cert={} --tls-key={} --tls-ca={}".format(*files).split()
        assert reason in sennit("worker", "--listen", "127.0.0.1:0", *flags, status=1).stderr


def test_reads_the_environment_reports_health_and_stops_on_sigterm(remote_worker):
    worker = remote_worker(listen=None, env={"SENNIT_LISTEN": "127.0.0.1:0"})
    child = worker.child_pid()
    with grpc.insecure_channel(worker.address, DIRECT) as channel:
        assert health(channel) == "SERVING"
        worker.process.terminate()
        assert worker.process.wait(TIMEOUT) == 0
    assert not Path(f"/proc/{child}").exists()


def test_insecure_listens_beyond_loopback_and_pid_1_stops_on_sigterm(remote_worker):
    worker = remote_worker("--insecure", listen="0.0.0.0:0", launcher=unshare("--net", *OWN_PIDS))
    assert f"listening on 0.0.0.0:{worker.port} without TLS" in worker.log
    [listener] = children(worker.process.pid)
    os.kill(listener, signal.SIGTERM)
    assert worker.process.wait(TIMEOUT) == 0


def test_a_front_end_of_another_version_is_refused(remote_worker):
    with grpc.insecure_channel(remote_worker().address, DIRECT) as channel:
        session = channel.stream_stream("/sennit.wire.Worker/Session")
        with pytest.raises(grpc.RpcError) as error:
            next(session(iter([]), TIMEOUT, metadata=[("sennit-version", "0.0.1 (protocol 0)")]))
    assert error.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert re.search(r"worker is Sennit .+ front end is 0\.0\.1", error.value.details())


def test_mutual_tls_serves_and_a_tcp_probe_is_harmless(serve, remote_worker, doubling, authority):
    worker = remote_worker(*authority.flags("--tls", "worker"))
    socket.create_connection(("127.0.0.1", worker.port), TIMEOUT).close()
    server = serve(doubling, *served_by(worker), *authority.flags("--worker-tls", "server"))
    assert (server.infer("m", x=X) == 2 * X).all()
    assert "warning" not in worker.log


def test_only_a_client_that_the_authority_signed_gets_in(remote_worker, authority, tmp_path):
    worker = remote_worker(*authority.flags("--tls", "worker"))

    def connect(*files):
        texts = (file.read_bytes() for file in (authority.certificate, *reversed(files)))
        return grpc.secure_channel(worker.address, grpc.ssl_channel_credentials(*texts), DIRECT)

    with connect(*authority.issue("friend")) as channel:
        assert health(channel) == "SERVING"
    stranger = Authority(tmp_path / "other").issue("stranger")
    for channel in [connect(), connect(*stranger), grpc.insecure_channel(worker.address, DIRECT)]:
        with channel, pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            health(channel)


@pytest.mark.parametrize("flaw", ["authority", "name"])
def test_a_server_refuses_a_worker_with_the_wrong(flaw, serve, remote_worker, doubling, authority):
    if flaw == "name":
        flags = authority.flags("--tls", "worker", valid_for="DNS:other.invalid")
    else:
        flags = Authority(authority.folder / "other").flags("--tls", "worker")
        flags[-1] = f"--tls-ca={authority.certificate}"
    worker = remote_worker(*flags)
    remote = ["--remote-workers", worker.address, *authority.flags("--worker-tls", "server")]
    server = serve(doubling, "--workers", 1, *remote)
    reason = {"name": "is not in peer certificate", "authority": "certificate verify failed"}[flaw]
    wait_for(lambda: reason in server.log)
    assert (server.infer("m", x=X) == 2 * X).all()
    assert "joined" not in worker.log


@pytest.mark.parametrize("flaw", ["plain server", "plain worker", "untrusted server"])
def test_a_tls_mismatch_gets_a_hint(flaw, serve, remote_worker, doubling, authority):
    worker = remote_worker(*([] if flaw == "plain worker" else authority.flags("--tls", "worker")))
    flags = Authority(authority.folder / "other").flags("--worker-tls", "server")
    flags[-1] = f"--worker-tls-ca={authority.certificate}"
    hint = "check that the worker uses TLS, and that each end trusts"
    if flaw == "plain server":
        flags, hint = [], "if the worker uses TLS, give --worker-tls-cert"
    server = serve(doubling, *served_by(worker), *flags, ready=False)
    wait_for(lambda: hint in server.log)


def test_a_repeated_handshake_failure_is_logged_once(remote_worker, authority):
    worker = remote_worker(*authority.flags("--tls", "worker"))
    for _ in range(3):
        with socket.create_connection(("127.0.0.1", worker.port), TIMEOUT) as connection:
            connection.sendall(b"PRI * HTTP/2.0\r\n")
            with contextlib.suppress(ConnectionResetError):
                connection.makefile("rb").read()
    assert worker.log.count("wrong version number") == 1


def test_a_model_with_no_device_holds_up_no_other(serve, remote_worker, doubling):
    networks.store(doubling, "a", networks.scale(3))
    config = 'parameters { key: "sennit.backend" value { string_value: "opencl" } }'
    (doubling / "a/config.pbtxt").write_text(config)
    worker = remote_worker("--backend", "cpu")
    start = time.monotonic()
    server = serve(doubling, *served_by(worker))
    assert time.monotonic() - start < 30, "it waited as for a first worker"
    assert (server.infer("m", x=X) == 2 * X).all()
    assert "no worker has an OpenCL device" in server.cli("models").stdout
    assert "not applied" not in server.log


def test_a_model_is_listed_as_unavailable_while_it_has_no_worker(serve, remote_worker, doubling):
    worker = remote_worker()
    server = serve(doubling, *served_by(worker))
    worker.kill()
    wait_for(lambda: re.search("unavailable +no worker is available", server.cli("models").stdout))
    [listed] = server.client.get_model_repository_index().models
    assert listed.state == "UNAVAILABLE"
    assert "no worker is available" in listed.reason
    assert ", on no worker\n" in server.cli("explain", "m").stdout
    remote_worker(listen=worker.address)
    wait_for(lambda: re.search(r"^m +1 +ready$", server.cli("models").stdout, re.MULTILINE))


def test_weights_are_sent_once_and_again_if_damaged(serve, remote_worker, repository):
    networks.store(repository, "m", networks.convnet())
    x, expected = networks.convnet_case(0)

    def serve_once(**options):
        worker = remote_worker(**options)
        networks.assert_close(serve(repository, *served_by(worker)).infer("m", x=x), expected)
        return worker

    first = serve_once()
    before = cached(first)
    assert cached(serve_once(cache=first.cache)) == before

    weights = max(before, key=lambda file: file.stat().st_blocks)
    good = weights.read_bytes()
    with weights.open("r+b") as file:
        file.write(bytes(64))
    serve_once(cache=first.cache)
    assert weights.read_bytes() == good


def test_a_worker_gets_only_its_own_weights_and_keeps_its_budget(serve, remote_worker, repository):
    file = networks.store(repository, "m", dense(6))
    workers = [remote_worker("--worker-memory", "72M") for _ in range(2)]
    idle = memory(workers[0].process.pid, "VmHWM")
    server = serve(repository, *served_by(*workers))
    x = np.random.default_rng(0).standard_normal((64, WIDTH), np.float32)
    expected = onnxruntime.InferenceSession(file).run(None, {"x": x})[0]
    networks.assert_close(server.infer("m", x=x), expected)
    for worker in workers:
        assert worker.cached_bytes() // MIB == 48
        assert memory(worker.child_pid(), "VmHWM") <= 72 * MIB + OVERHEAD
        # The listener passes weights to the disk as they come.
        assert memory(worker.process.pid, "VmHWM") - idle < worker.cached_bytes()


def test_inputs_over_the_budget_are_refused_alone(serve, remote_worker, doubling):
    server = serve(doubling, *served_by(remote_worker("--worker-memory", "8M")))
    with pytest.raises(InferenceServerException, match=r"needs 16\.0 MiB .* limited to 8\.0 MiB"):
        server.infer("m", x=np.zeros((1, 4 * MIB), np.float32))
    assert (server.infer("m", x=X) == 2 * X).all()


def test_two_front_ends_share_a_worker(serve, remote_worker, tmp_path):
    worker = remote_worker()
    servers = {}
    for factor in (2, 3):
        networks.store(tmp_path / str(factor), "m", networks.scale(factor))
        servers[factor] = serve(tmp_path / str(factor), *served_by(worker))

    def query(factor):
        for i in range(100):
            assert (servers[factor].infer("m", x=X + i) == factor * (X + i)).all()

    with ThreadPoolExecutor() as pool:
        list(pool.map(query, servers))
    servers[2].kill()
    wait_for(lambda: "left" in worker.log)
    query(3)


def test_a_load_passes_over_a_worker_that_others_have_filled(serve, remote_worker, tmp_path):
    full, free = (remote_worker("--worker-memory", "52M") for _ in range(2))
    networks.store(tmp_path / "first", "m", dense(2))
    file = networks.store(tmp_path / "second", "m", dense(1))
    serve(tmp_path / "first", *served_by(full))
    refused = serve(tmp_path / "second", *served_by(full))
    assert re.search(r"cannot load 'm' version 1: .*52\.0 MiB", refused.log)

    server = serve(tmp_path / "second", *served_by(full, free))
    wait_for(lambda: server.client.is_model_ready("m"))
    assert re.search(r"worker \d refused 'm': .*52\.0 MiB", server.log)
    x = np.ones((1, WIDTH), np.float32)
    [expected] = onnxruntime.InferenceSession(file).run(None, {"x": x})
    networks.assert_close(server.infer("m", x=x), expected)


def test_a_frozen_front_end_gives_its_memory_back(serve, remote_worker, repository):
    networks.store(repository, "m", dense(3))
    worker = remote_worker()
    server = serve(repository, *served_by(worker))
    x = np.ones((1, WIDTH), np.float32)
    expected = server.infer("m", x=x)
    loaded = memory(worker.child_pid(), "VmRSS")
    server.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "was silent for 5 s" in worker.log)
    assert memory(worker.child_pid(), "VmRSS") < loaded - 40 * MIB
    server.process.send_signal(signal.SIGCONT)
    wait_for(lambda: worker.log.count("joined") == 2 and server.client.is_model_ready("m"))
    networks.assert_close(server.infer("m", x=x), expected)


def test_the_listener_outlives_a_crash(serve, remote_worker, doubling):
    worker = remote_worker()
    server = serve(doubling, *served_by(worker))
    os.kill(worker.child_pid(), signal.SIGABRT)
    assert (server.infer("m", x=X) == 2 * X).all()
    notice = "restarting the worker process: the worker was killed by SIGABRT"
    wait_for(lambda: notice in worker.log)


def test_a_tensor_too_large_for_one_message_crosses_workers(serve, remote_worker, repository):
    nodes = [helper.make_node("Neg", ["x"], ["t"]), helper.make_node("Floor", ["t"], ["y"])]
    ports = ([networks.port(name, [1, "n"])] for name in "xy")
    networks.store(repository, "m", networks.model(nodes, *ports))
    server = serve(repository, *served_by(remote_worker(), remote_worker()), "--partitions", 2)
    assert len(server.explain("m")["partitions"]) == 2
    # A message between a server and a worker holds at most 64 MiB.
    x = np.arange(20 * MIB, dtype=np.float32)[None]
    assert np.array_equal(server.infer("m", x=x), np.negative(x, out=x))
