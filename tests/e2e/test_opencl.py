"""Servers with OpenCL workers: on PoCL, and on PoCL disguised as a GPU that has faults."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import onnx
import onnxruntime
import pytest
from cluster import served_by
from harness import SENNIT, TIMEOUT, sennit, tensors, wait_for
from networks import assert_close, port, store
from onnx import helper
from runner import oracle
from tritonclient.utils import InferenceServerException

BUILD = SENNIT.parents[1]
POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
FAILING_BUILDS = {"POCL_EXTRA_BUILD_FLAGS": "-Dget_global_id=) -Dget_local_id=)"}
ONE_CPU = ["--workers", 1]
OPENCL = [*ONE_CPU, "--backend", "opencl"]
ROWS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


class FakeGpu:
    """See opencl_shim.cc for its faults."""

    def __init__(self, folder):
        self.folder = folder
        shim = BUILD / "tests/libopencl_shim.so"
        self.env = POCL | {"LD_PRELOAD": str(shim), "OPENCL_SHIM_SWITCHES": str(folder)}

    def begin(self, fault):
        (self.folder / fault).touch()

    def end(self, fault):
        (self.folder / fault).unlink()


@pytest.fixture
def gpu(tmp_path_factory):
    before = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, before[1]))
    yield FakeGpu(tmp_path_factory.mktemp("switches"))
    resource.setrlimit(resource.RLIMIT_CORE, before)


@pytest.fixture
def doubling(repository):
    """A repository whose model "m" doubles its input."""
    store(repository, "m", networks.scale(2))
    return repository


def assert_doubles(server, model="m"):
    np.testing.assert_array_equal(server.infer(model, x=ROWS), 2 * ROWS)


def backends(server, model="m"):
    return [partition["backend"] for partition in server.explain(model)["partitions"]]


def host_reasons(server, model="m"):
    partitions = server.explain(model)["partitions"]
    return {host["reason"]: host["nodes"] for p in partitions for host in p["host_reasons"]}


def configure(repository, name, **options):
    store(repository, name, networks.scale(2))
    lines = (
        f'parameters {{ key: "sennit.{key}" value {{ string_value: "{value}" }} }}\n'
        for key, value in options.items()
    )
    (repository / name / "config.pbtxt").write_text("".join(lines))


def products(*between, width=4):
    """Matrix products, with a node of each of these operators between two."""
    random = np.random.default_rng(0)
    nodes, weights, last = [], {}, "x"
    for i, op_type in enumerate([*between, None]):
        weights[f"w{i}"] = random.normal(0, width**-0.5, (width, width))
        product = f"p{i}" if op_type else "y"
        nodes.append(helper.make_node("MatMul", [last, f"w{i}"], [product], f"product{i}"))
        if op_type:
            last = f"b{i}"
            nodes.append(helper.make_node(op_type, [product], [last], f"between{i}"))
    shape = ["batch", width]
    return networks.model(nodes, [port("x", shape)], [port("y", shape)], **weights)


def expected(model, x):
    return onnxruntime.InferenceSession(model).run(None, {"x": x})[0]


def test_lenet_is_one_partition_and_the_front_end_loads_no_driver(serve, repository, tmp_path):
    file = BUILD / "models/lenet/1/model.onnx"
    store(repository, "m", file.read_bytes())
    server = serve(repository, *OPENCL, "--cache-dir", tmp_path / "cache", env=POCL)
    assert backends(server) == ["opencl"]
    session = oracle(file)
    (image,), (scores,) = session.get_inputs(), session.get_outputs()
    feeds = {image.name: np.random.default_rng(0).random((2, *image.shape[1:]), np.float32)}
    assert_close(server.infer("m", scores.name, **feeds), session.run(None, feeds)[0])

    cpu, device = server.workers()
    assert (cpu["backend"], device["backend"]) == ("cpu", "opencl")
    pids = [server.process.pid, cpu["pid"], device["pid"]]
    has_driver = ["libpocl" in Path(f"/proc/{pid}/maps").read_text() for pid in pids]
    assert has_driver == [False, False, True]
    assert any((tmp_path / "cache/opencl").iterdir())


def test_a_host_only_node_runs_between_two_device_partitions(serve, repository, tmp_path):
    model = products("Hardmax")
    file = store(repository, "m", model)
    server = serve(repository, *OPENCL, env=POCL)
    assert backends(server) == ["opencl", "cpu", "opencl"]
    assert_close(server.infer("m", x=ROWS), expected(model, ROWS))
    reason = "the opencl backend has no kernel for this Hardmax"
    assert host_reasons(server) == {reason: ["between0"]}
    assert f"on cpu  between0: {reason}" in server.cli("explain", "m").stdout

    np.save(tmp_path / "x.npy", ROWS)
    flags = ["--backend", "opencl", "--precision", "tf32", "--verify", "--profile"]
    files = ["--input", tmp_path / "x.npy", "--output-dir", tmp_path]
    report = sennit("run", file, *flags, *files, env=os.environ | POCL).stdout
    assert all(word in report for word in ["verified", "product0", "between0", "product1"])
    assert_close(np.load(tmp_path / "y.npy"), expected(model, ROWS))


def test_hints_are_honoured(serve, repository):
    model = onnx.load_from_string(products("Tanh"))
    model.graph.node[0].metadata_props.add(key="sennit.target", value="cpu")
    store(repository, "m", model.SerializeToString())
    server = serve(repository, *OPENCL, env=POCL)
    assert backends(server) == ["cpu", "opencl"]
    assert list(host_reasons(server)) == ["a hint asks for the cpu"]


def test_a_model_chooses_its_backend_and_device(serve, doubling):
    configure(doubling, "any", backend="opencl")
    configure(doubling, "second", backend="auto", devices="1")
    configure(doubling, "absent", backend="opencl", devices="2")
    configure(doubling, "garbled", devices="gpu0")
    groups = {"kind_gpu": "kind: KIND_GPU", "gpu_1": "gpus: 1", "gpu_7": "kind: KIND_GPU gpus: 7"}
    for name, group in groups.items():
        store(doubling, name, networks.scale(2))
        (doubling / name / "config.pbtxt").write_text(f"instance_group {{ {group} }}")
    two_devices = POCL | {"POCL_DEVICES": "pthread pthread"}
    server = serve(doubling, *ONE_CPU, "--backend", "cpu", "--devices", "0,1", env=two_devices)
    assert [worker["backend"] for worker in server.workers()] == ["cpu", "opencl", "opencl"]
    placed = {
        "m": [0],
        "any": [1, 2],
        "second": [2],
        "kind_gpu": [1, 2],
        "gpu_1": [2],
        "gpu_7": [0],
    }
    assert server.log.count("asks for KIND_GPU") == 1
    for name, workers in placed.items():
        assert [p["workers"] for p in server.explain(name)["partitions"]] == [workers]
        assert_doubles(server, name)
    listing = server.cli("models").stdout
    assert "no worker has a device that it names" in listing
    assert "expected device numbers such as 0,1, got 'gpu0'" in listing


def test_auto_takes_only_a_gpu(serve, doubling, gpu):
    assert backends(serve(doubling, *ONE_CPU, env=POCL)) == ["cpu"]
    store(doubling, "host", networks.scale(2))
    (doubling / "host/config.pbtxt").write_text("instance_group { kind: KIND_CPU }")
    server = serve(doubling, *ONE_CPU, env=gpu.env)
    assert (backends(server), backends(server, "host")) == (["opencl"], ["cpu"])


def test_a_remote_worker_offers_its_device(serve, remote_worker, repository):
    model = products("Hardmax")
    workers = [remote_worker("--backend", backend) for backend in ["opencl", "cpu"]]
    server = serve(repository, *served_by(*workers))
    wait_for(lambda: [worker["state"] for worker in server.workers()] == ["ready"] * 2)
    store(repository, "m", model)
    server.client.load_model("m")
    assert backends(server) == ["opencl", "cpu", "opencl"]
    assert_close(server.infer("m", x=ROWS), expected(model, ROWS))


def test_a_device_has_two_batches_in_flight_and_takes_no_core(serve, doubling, gpu):
    configure(doubling, "host", backend="cpu")
    server = serve(doubling, *ONE_CPU, "--threads", 1, env=gpu.env)
    gpu.begin("hold")
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(assert_doubles, server) for _ in range(5)]
        wait_for(lambda: len(list(gpu.folder.glob("held-*"))) == 2)
        assert_doubles(server, "host")
        gpu.end("hold")
        for answer in answers:
            answer.result(TIMEOUT)


def test_a_device_takes_larger_batches(serve, repository):
    configure(repository, "host", backend="cpu")
    for name in ["host", "device"]:
        store(repository, name, networks.convnet())
    server = serve(repository, *OPENCL, env=POCL)
    x, y = networks.convnet_case(0, batch=100, size=2)
    for name, runs in {"host": 2, "device": 1}.items():
        assert_close(server.infer(name, x=x), y)
        assert server.metrics()[f'nv_inference_exec_count{{model="{name}",version="1"}}'] == runs


def test_no_batch_size_waits_for_the_compiler(serve, repository, tmp_path):
    store(repository, "m", networks.integer_product(["batch", 32], 128))
    server = serve(repository, *OPENCL, "--cache-dir", tmp_path / "cache", env=POCL)
    programs = set((tmp_path / "cache/opencl").iterdir())
    assert len(programs) > 1, "these batches should not all choose one kernel"
    for rows in range(1, 33):
        y = server.infer("m", x=np.ones((rows, 32, 8), np.uint8))
        np.testing.assert_array_equal(y, np.full((rows, 32, 128), 8))
    assert set((tmp_path / "cache/opencl").iterdir()) == programs


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no_driver", "there is no OpenCL device: install"),
        ("crash_on_listing", "loads the OpenCL drivers was killed by SIGABRT"),
        ("busy", "the device is not available"),
    ],
)
def test_without_a_usable_device(serve, doubling, gpu, fault, message):
    gpu.begin(fault)
    env = {"OCL_ICD_VENDORS": str(gpu.folder)} if fault == "no_driver" else gpu.env
    server = serve(doubling, *ONE_CPU, env=env)
    assert message in server.log
    assert [worker["backend"] for worker in server.workers()] == ["cpu"]
    assert_doubles(server)
    file = doubling / "m/1/model.onnx"
    assert message in sennit("run", file, *OPENCL[2:], status=1, env=os.environ | env).stderr


def test_wrong_devices_are_refused(doubling):
    def refusal(status, *arguments):
        return sennit(*arguments, status=status, env=os.environ | POCL).stderr

    file = doubling / "m/1/model.onnx"
    assert "there is no OpenCL device 7" in refusal(1, "run", file, "--devices", 7)
    assert "--devices" in refusal(2, "run", file, "--devices", "gpu")
    assert "one device" in refusal(2, "worker", "--listen", "127.0.0.1:0", "--devices", "0,1")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("failing_builds", "cannot build an OpenCL program"),
        ("one_mebibyte", "too little device memory"),
        ("full", "the device is out of memory"),
    ],
)
def test_a_model_that_the_device_cannot_load(serve, repository, tmp_path, gpu, fault, message):
    model = products(width=512)
    store(repository, "m", model)
    configure(repository, "strict", backend="opencl")
    store(repository, "strict", model)
    gpu.begin(fault)
    env = gpu.env | (FAILING_BUILDS if fault == "failing_builds" else {})
    server = serve(repository, *ONE_CPU, "--cache-dir", tmp_path / "cache", env=env)
    assert backends(server) == ["cpu"]
    x = np.ones((1, 512), np.float32)
    assert_close(server.infer("m", x=x), expected(model, x))
    (reason,) = host_reasons(server)
    assert message in reason
    assert "'m' goes on without an OpenCL device" in server.log
    with pytest.raises(InferenceServerException, match=message):
        server.client.load_model("strict")


def test_a_request_that_is_too_large_for_the_device_fails_alone(serve, doubling, gpu):
    gpu.begin("one_mebibyte")
    server = serve(doubling, *ONE_CPU, "--max-batch-size", 1 << 20, env=gpu.env)
    with pytest.raises(InferenceServerException, match=r"RESOURCE_EXHAUSTED.*out of memory"):
        server.infer("m", x=np.ones((1 << 17, 4), np.float32))
    assert_doubles(server)
    assert backends(server) == ["opencl"]


def test_a_model_leaves_a_device_that_hangs(serve, doubling, gpu):
    server = serve(doubling, *ONE_CPU, "--max-run-time", 1, env=gpu.env)
    assert backends(server) == ["opencl"]
    gpu.begin("hang")
    assert_doubles(server)
    assert backends(server) == ["cpu"]
    (reason,) = host_reasons(server)
    assert "--max-run-time" in reason


@pytest.mark.parametrize(
    ("fault", "message"), [("lost", "or was lost"), ("gone", "or was lost"), ("crash", "SIGABRT")]
)
def test_no_request_is_lost_with_the_device(serve, doubling, gpu, fault, message):
    server = serve(doubling, *ONE_CPU, env=gpu.env)
    assert_doubles(server)
    assert backends(server) == ["opencl"]
    gpu.begin(fault)
    replies = server.stream("m", [{"x": ROWS + i} for i in range(40)])
    assert [error for _, error in replies] == [None] * 40
    for result, _ in replies:
        number = int(result.get_response().id)
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * (ROWS + number))
    assert backends(server) == ["cpu"]
    assert message in server.log

    gpu.end(fault)
    wait_for(lambda: server.workers()[1]["state"] == "ready")
    store(doubling, "m", networks.scale(2), version=2)
    server.client.load_model("m")
    assert backends(server) == ["opencl"]
    assert_doubles(server)


def test_a_model_that_must_have_a_device_fails_until_it_is_back(serve, doubling, gpu):
    server = serve(doubling, *OPENCL, env=gpu.env)
    gpu.begin("gone")
    with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*'m' cannot run"):
        server.client.infer("m", tensors(x=ROWS), client_timeout=TIMEOUT)
    assert "or was lost" in server.log
    gpu.end("gone")
    wait_for(lambda: server.client.is_model_ready("m"))
    assert_doubles(server)
    assert backends(server) == ["opencl"]
