"""Workers, partitions, metrics, ports and shutdown."""

import os
import queue
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import networks
import pytest
from faults import freeze
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import PENDING, TIMEOUT, sennit, tensors, wait_for
from tritonclient.grpc import InferInput
from tritonclient.utils import InferenceServerException


@pytest.fixture
def convnet(repository):
    networks.store(repository, "m", networks.convnet())
    return repository


def test_two_partitions_run_on_two_processes(serve, convnet):
    server = serve(convnet, "--workers", 2, "--partitions", 2)
    for batch in [1, 3, 8]:
        x, y = networks.convnet_case(batch, batch)
        networks.assert_close(server.infer("m", x=x), y)
    work = {k: v for k, v in server.metrics().items() if k.startswith("sennit_partition_batches")}
    assert list(work.values()) == [3, 3]
    for label in ['partition="0"', 'partition="1"', 'worker="0"', 'worker="1"']:
        assert sum(label in name for name in work) == 1
    pids = {worker["pid"] for worker in server.workers()}
    assert len(pids - {server.process.pid}) == 2
    for pid in pids:
        assert Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"sennit\0worker")


@pytest.mark.parametrize("flags", [["--workers", 1], ["--workers", 2, "--partitions", 2]])
def test_killed_worker_returns_and_its_requests_are_answered(serve, convnet, flags):
    server = serve(convnet, *flags)
    x, y = networks.convnet_case(0)
    victim = server.workers()[0]["pid"]
    # Stopped first, so that it certainly dies with requests waiting on it.
    os.kill(victim, signal.SIGSTOP)
    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(server.infer, "m", x=x) for _ in range(200)]
        wait_for(lambda: server.metrics()[PENDING] == 8)
        os.kill(victim, signal.SIGKILL)
        for result in results:
            networks.assert_close(result.result(), y)
    wait_for(lambda: all(worker["state"] == "ready" for worker in server.workers()))
    assert server.workers()[0]["pid"] != victim
    assert server.metrics()['sennit_worker_restarts_total{worker="0"}'] == 1


def test_health_follows_the_workers(serve, repository):
    server = serve(repository, "--workers", 1)
    pid, worker = server.process.pid, server.workers()[0]["pid"]
    health = health_pb2.HealthCheckResponse
    with grpc.insecure_channel(server.address) as channel:
        request = health_pb2.HealthCheckRequest()
        changes = health_pb2_grpc.HealthStub(channel).Watch(request, timeout=TIMEOUT)
        assert next(changes).status == health.SERVING
        # With no file to spare, the server cannot start another worker.
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        os.kill(worker, signal.SIGKILL)
        assert next(changes).status == health.NOT_SERVING
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert next(changes).status == health.SERVING
        server.process.terminate()
        assert next(changes).status == health.NOT_SERVING
        with pytest.raises(grpc.RpcError, match="shutting down"):
            next(changes)
    assert server.process.wait(TIMEOUT) == 0


def test_requests_that_cannot_be_decoded_are_counted(serve, convnet):
    server = serve(convnet, "--workers", 1)
    shared = InferInput("x", [1], "FP32").set_shared_memory("region", 4)
    for tensor in [InferInput("x", [1], "float32"), shared]:
        with pytest.raises(InferenceServerException, match="model 'm'"):
            server.client.infer("m", [tensor])
    failures = 'nv_inference_request_failure{model="m",version="1",reason="OTHER"}'
    assert server.metrics()[failures] == 2


def test_an_unloaded_model_leaves_no_metrics(serve, convnet):
    server = serve(convnet, "--workers", 1)
    server.infer("m", x=networks.convnet_case(0)[0])
    assert any(name.startswith("sennit_partition") for name in server.metrics())
    server.client.unload_model("m")
    assert [name for name in server.metrics() if 'model="m"' in name] == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_answers_accepted_requests(serve, convnet, stop):
    server = serve(convnet, "--workers", 1)
    x, y = networks.convnet_case(0)
    worker = server.workers()[0]["pid"]
    replies = queue.Queue()

    def collect(result, error):
        replies.put(error or result)

    freeze(worker)
    server.client.start_stream(collect)
    for _ in range(5):
        server.client.async_stream_infer("m", tensors(x=x))
        server.client.async_infer("m", tensors(x=x), collect)
    wait_for(lambda: server.metrics()[PENDING] == 10)
    # To the whole group, as a terminal or systemd sends it.
    os.killpg(server.process.pid, stop)
    wait_for(lambda: not server.client.is_server_ready())
    os.kill(worker, signal.SIGCONT)

    assert server.process.wait(TIMEOUT) == 0
    outcomes = [replies.get(timeout=TIMEOUT) for _ in range(11)]
    [ending] = [o for o in outcomes if isinstance(o, InferenceServerException)]
    assert "shutting down" in ending.message()
    for outcome in outcomes:
        if outcome is not ending:
            networks.assert_close(outcome.as_numpy("y"), y)
    assert not Path(f"/proc/{worker}").exists()


@pytest.mark.parametrize("flag", ["--grpc-port", "--http-port", "--metrics-port"])
def test_taken_port_is_an_error(server, repository, flag):
    urls = {"--grpc-port": f"//{server.address}", "--http-port": f"//{server.http_address}"}
    url = urls.get(flag, server.metrics_url)
    ports = {"--grpc-port": 0, "--http-port": 0, "--metrics-port": 0, flag: urlsplit(url).port}
    flags = [f"{name}={port}" for name, port in ports.items()]
    result = sennit("serve", "--model-repository", repository, *flags, status=1)
    [complaint] = [line for line in result.stderr.splitlines() if " info " not in line]
    assert flag in complaint


def test_no_metrics_opens_one_port_fewer(server, serve, repository):
    quiet = serve(repository, "--no-metrics", "--workers", 1)
    assert quiet.metrics_url is None
    assert listening_ports(quiet) == listening_ports(server) - 1


def listening_ports(server):
    listing = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True, check=True).stdout
    return listing.count(f"pid={server.process.pid},")


def test_a_command_ignores_the_variables_of_others(server):
    env = os.environ | {"SENNIT_WORKER_MEMORY": "plenty"}
    assert "double" in server.cli("models", env=env).stdout


def test_flags_come_from_the_environment_unless_given(serve, repository):
    env = {"SENNIT_WORKERS": "3", "SENNIT_BACKEND": "cpu"}
    server = serve(repository, "--backend", "reference", env=env)
    assert [worker["backend"] for worker in server.workers()] == ["reference"] * 3
