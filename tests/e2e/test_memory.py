"""`--worker-memory`, against what the kernel says that the workers took."""

import os
import re
from pathlib import Path

import networks
import numpy as np
import onnxruntime
import pytest
from harness import sennit
from onnx import helper
from tritonclient.utils import InferenceServerException

MIB = 1 << 20
# As docs/scheduling.md states it.
OVERHEAD = 48 * MIB
WIDTH = 2048


def dense(layers):
    """16 MiB of weights in each layer."""
    random = np.random.default_rng(0)
    values = ["x", *(f"h{i}" for i in range(1, layers)), "y"]
    nodes = [
        helper.make_node("MatMul", [values[i], f"w{i}"], [values[i + 1]], f"layer{i}")
        for i in range(layers)
    ]
    weights = {
        f"w{i}": (random.random((WIDTH, WIDTH), np.float32) - 0.5) / 13 for i in range(layers)
    }
    ports = [networks.port("x", ["n", WIDTH])], [networks.port("y", ["n", WIDTH])]
    return networks.model(nodes, *ports, **weights)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A model with 192 MiB of weights, alone in its repository."""
    return networks.store(tmp_path_factory.mktemp("repository"), "large", dense(12))


def assert_within(server, limit):
    for worker in server.workers():
        status = Path(f"/proc/{worker['pid']}/status").read_text()
        peak = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024
        print(f"worker {worker['id']} peaked at {peak / MIB:.1f} MiB")
        assert peak <= limit + OVERHEAD


def test_a_model_larger_than_the_limit_is_spread_over_workers(serve, large):
    server = serve(large.parents[2], "--workers", 3, "--worker-memory", "96M")
    partitions = server.explain("large")["partitions"]
    assert sorted(partition["workers"] for partition in partitions) == [[0], [1], [2]]
    assert all(partition["memory_bytes"] <= 96 * MIB for partition in partitions)
    assert all("memory" in partition["cut_reason"] for partition in partitions[1:])
    oracle = onnxruntime.InferenceSession(large)
    for rows in [1, 7, 64]:
        x = np.random.default_rng(rows).standard_normal((rows, WIDTH), np.float32)
        networks.assert_close(server.infer("large", x=x), oracle.run(None, {"x": x})[0])
    assert_within(server, 96 * MIB)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (
            ["--workers", 2, "--worker-memory", "96MiB"],
            "needs 208.0 MiB, which takes 3 empty worker(s) of 96.0 MiB; "
            "the server has 2, with 192.0 MiB free in all",
        ),
        (["--workers", 3, "--worker-memory", "96m", "--partitions", 2], "allows 2 partition(s)"),
        (
            ["--workers", 1, "--worker-memory", 20 * MIB],
            "'layer0' (MatMul) needs 32.0 MiB and cannot be cut; "
            "a worker's memory is limited to 20.0 MiB",
        ),
    ],
)
def test_a_model_that_cannot_fit_is_refused_with_both_numbers(serve, large, flags, reason):
    assert reason in serve(large.parents[2], *flags).cli("models").stdout


def test_models_share_the_budget_and_give_it_back(serve, repository):
    model = dense(3)
    networks.store(repository, "a", model)
    server = serve(repository, "--workers", 1, env={"SENNIT_WORKER_MEMORY": "96M"})
    networks.store(repository, "b", model)
    x = np.ones((1, WIDTH), np.float32)
    expected = server.infer("a", x=x)
    with pytest.raises(InferenceServerException, match=r"needs 64\.0 MiB.* 32\.0 MiB free"):
        server.client.load_model("b")
    server.client.unload_model("a")
    server.client.load_model("b")
    networks.assert_close(server.infer("b", x=x), expected)
    assert_within(server, 96 * MIB)


def test_a_request_that_does_not_fit_fails_alone(serve, repository):
    networks.store(repository, "convnet", networks.convnet())
    networks.store(repository, "double", networks.scale(2, shape=(4, "n")))
    server = serve(repository, "--workers", 1, "--worker-memory", "48M")
    # Its input and output would fit, but not with the arena.
    with pytest.raises(
        InferenceServerException, match=r"request needs .* of its 48\.0 MiB"
    ) as error:
        server.infer("convnet", x=np.zeros((1, 16, 560, 560), np.float32))
    assert error.value.status() == "StatusCode.RESOURCE_EXHAUSTED"
    x, expected = networks.convnet_case(0, size=256)
    networks.assert_close(server.infer("convnet", x=x), expected)

    # Each fits by itself, and waits in shared memory of its own.
    requests = [{"x": np.full((4, MIB), i, np.float32)} for i in range(8)]
    for i, (result, error) in enumerate(server.stream("double", requests)):
        assert error is None, error.message()
        assert (result.as_numpy("y") == 2 * i).all()
    assert_within(server, 48 * MIB)


@pytest.mark.parametrize("size", ["0", "-1G", "much", "1.5G", "12X", "99999999999T"])
def test_a_wrong_size_is_refused(repository, size):
    command = [
        "serve",
        "--model-repository",
        repository,
        "--grpc-port",
        0,
        "--no-http",
        "--no-metrics",
    ]
    for result in [
        sennit(*command, f"--worker-memory={size}", status=2),
        sennit(*command, status=2, env=os.environ | {"SENNIT_WORKER_MEMORY": size}),
    ]:
        assert "--worker-memory: expected a size such as 512M" in result.stderr
