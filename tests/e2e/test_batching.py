"""Requests that share runs, and requests that give up waiting."""

import queue
from concurrent.futures import ThreadPoolExecutor

import networks
import numpy as np
import onnxruntime
import pytest
import tritonclient.grpc as triton
from batching import infer_together, pending, runs, stopped_workers
from harness import TIMEOUT, outside_data, tensors, wait_for
from networks import port
from onnx import helper
from tritonclient.utils import InferenceServerException
from zoo import ZooCase

TABLE = np.random.default_rng(0).normal(size=(100, 8)).astype(np.float32)
X = np.ones((1, 4), np.float32)


def lookup():
    """Rows of a table times a gain that has no batch axis, their peaks, and that gain negated."""
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["found"]),
        helper.make_node("Mul", ["found", "gain"], ["scaled"]),
        helper.make_node("ReduceMax", ["scaled"], ["peak"], axes=[1], keepdims=0),
        helper.make_node("Neg", ["gain"], ["loss"]),
    ]
    inputs = [port("ids", ["batch", "length"], "int64"), port("gain", [1])]
    outputs = [port(name, None) for name in ["scaled", "peak", "loss"]]
    return networks.model(nodes, inputs, outputs, table=TABLE)


@pytest.mark.parametrize("partitions", [1, 2])
def test_64_clients_each_get_their_own_rows(serve, repository, partitions):
    networks.store(repository, "m", lookup())
    server = serve(repository, "--workers", 2, "--partitions", partitions, "--max-batch-size", 8)
    out_of_range, wrong_rank = {5, 40}, {13, 50}

    def run_client(number):
        random = np.random.default_rng(number)
        rows = 21 if number % 16 == 0 else random.integers(1, 4)
        ids = random.integers(0, len(TABLE), (rows, random.choice([3, 40])))
        gain = np.float32([random.choice([2, 3])])
        scaled = TABLE[ids] * gain
        expected = {"scaled": scaled, "peak": scaled.max(1), "loss": -gain}
        names = random.permutation(list(expected))[: random.integers(1, 4)].tolist()
        if number in out_of_range:
            ids[-1, -1] = 1000 + number
        inputs = tensors(ids=ids[0] if number in wrong_rank else ids, gain=gain)
        outputs = [triton.InferRequestedOutput(name) for name in names]
        with triton.InferenceServerClient(server.address) as client:
            if number in out_of_range | wrong_rank:
                cause = str(1000 + number) if number in out_of_range else "expected shape"
                with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{cause}"):
                    client.infer("m", inputs, outputs=outputs, client_timeout=TIMEOUT)
                return
            result = client.infer("m", inputs, outputs=outputs, client_timeout=TIMEOUT)
        assert [output.name for output in result.get_response().outputs] == names
        for name in names:
            np.testing.assert_array_equal(result.as_numpy(name), expected[name], strict=True)

    with ThreadPoolExecutor(64) as pool, stopped_workers(server):
        clients = [pool.submit(run_client, number) for number in range(64)]
        wait_for(lambda: pending(server, "m") == 64 - len(wrong_rank))
    for client in clients:
        client.result()
    assert runs(server, "m") < 60
    metrics = server.metrics()
    assert metrics['nv_inference_exec_count{model="m",version="1"}'] == runs(server, "m")
    if partitions == 1:
        batches = [n for name, n in metrics.items() if name.startswith("sennit_partition_batches")]
        assert sum(batches) == runs(server, "m")


@pytest.mark.parametrize("name", ["ppocr_cls", "nnsplit_bilstm"])
def test_trained_models_merge_with_no_config(serve, repository, name):
    case = ZooCase(outside_data(f"zoo/{name}"))
    networks.store(repository, name, case.file.read_bytes())
    server = serve(repository, "--workers", 1)
    requests = [{k: np.roll(v, 7 * i, -1) for k, v in case.inputs.items()} for i in range(5)]
    results, run_count = infer_together(server, name, requests)
    assert run_count == 2
    oracle = onnxruntime.InferenceSession(case.file)
    for feeds, result in zip(requests, results, strict=True):
        for output, expected in zip(case.outputs, oracle.run(None, feeds), strict=True):
            networks.assert_close(result.as_numpy(output), expected)


ROW_MIXERS = {
    "mean": [
        helper.make_node("ReduceMean", ["x"], ["mean"], axes=[0]),
        helper.make_node("Sub", ["x", "mean"], ["y"]),
    ],
    "softmax": [helper.make_node("Softmax", ["x"], ["y"], axis=0)],
    "size": [
        helper.make_node("Shape", ["x"], ["rows"], end=1),
        helper.make_node("CastLike", ["rows", "x"], ["divisor"]),
        helper.make_node("Div", ["x", "divisor"], ["y"]),
    ],
    "quantisation": [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ],
}


@pytest.mark.parametrize("name", ROW_MIXERS)
def test_a_model_that_mixes_rows_is_never_merged_or_split(serve, repository, name):
    model = networks.model(ROW_MIXERS[name], [port("x", ["n", 4])], [port("y", ["n", 4])])
    networks.store(repository, "m", model)
    server = serve(repository, "--workers", 1, "--max-batch-size", 4)
    random = np.random.default_rng(0)
    requests = [{"x": random.normal(size=(rows, 4)).astype(np.float32)} for rows in [2, 2, 2, 2, 9]]
    results, run_count = infer_together(server, "m", requests)
    assert run_count == len(requests)
    for feeds, result in zip(requests, results, strict=True):
        [expected] = onnxruntime.InferenceSession(model).run(None, feeds)
        networks.assert_close(result.as_numpy("y"), expected)


@pytest.fixture
def doubler(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    return serve(repository, "--workers", 1)


def test_requests_that_give_up_leave_the_queue_and_never_run(doubler):
    client, outcomes = doubler.client, queue.Queue()

    def collect(result, error):
        outcomes.put(error or result)

    def wait_for_pending(count):
        wait_for(lambda: pending(doubler, "m") == count)

    with stopped_workers(doubler):
        client.async_infer("m", tensors(x=X), collect)
        wait_for_pending(1)
        with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*timeout expired"):
            client.infer("m", tensors(x=X), timeout=20_000)
        with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
            client.infer("m", tensors(x=X), client_timeout=0.3)
        wait_for_pending(1)

        call = client.async_infer("m", tensors(x=X), lambda result, error: None)
        client.start_stream(lambda result, error: None)
        for _ in range(3):
            client.async_stream_infer("m", tensors(x=X))
        wait_for_pending(5)
        call.cancel()
        wait_for_pending(4)
        client.stop_stream(cancel_requests=True)
        wait_for_pending(1)

    np.testing.assert_array_equal(outcomes.get(timeout=TIMEOUT).as_numpy("y"), 2 * X)
    assert runs(doubler, "m") == 1
    failures = {k: n for k, n in doubler.metrics().items() if "request_failure" in k}
    assert [n for name, n in failures.items() if "REJECTED" in name] == [1]
    assert sum(n for name, n in failures.items() if "CANCELED" in name) >= 4


def test_requests_of_different_priorities_do_not_share_a_run(doubler):
    with ThreadPoolExecutor(5) as pool, stopped_workers(doubler):
        for count, priority in enumerate([0, 2, 1, 2, 1], 1):
            pool.submit(doubler.client.infer, "m", tensors(x=X), priority=priority)
            wait_for(lambda count=count: pending(doubler, "m") == count)
    assert runs(doubler, "m") == 3
