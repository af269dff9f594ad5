"""Inference through the Python SDK: values of every kind, options and streams."""

import asyncio
import itertools
import pickle
import queue
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import networks
import numpy as np
import pytest
import sennit
from conftest import servers
from harness import TIMEOUT
from onnx import helper
from sennit import InvalidArgumentError, NotFoundError, Options

X = np.arange(8, dtype=np.float32).reshape(2, 4)
TYPES = [*networks.TYPES, "float16", "bfloat16"]
AWKWARD_NAMES = ["input.1", "model", "timeout", "self", "inputs", "options"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in TYPES:
        networks.store(folder, name, networks.identity(None, name))
    networks.store(folder, "m", networks.scale(1))
    networks.store(folder, "m", networks.scale(2), version=2)
    (folder / "m/config.pbtxt").write_text("version_policy { all {} }")
    (folder / "m/labels.txt").write_text("zero\nun é\n")
    networks.store(folder, "pair", networks.sum_and_difference())
    total = helper.make_node("Sum", AWKWARD_NAMES, ["y"])
    ports = [networks.port(name, [1]) for name in [*AWKWARD_NAMES, "y"]]
    networks.store(folder, "awkward", networks.model([total], ports[:-1], ports[-1:]))
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1).address


@pytest.fixture
def client(sdk, address):
    return sdk(address, timeout=TIMEOUT)


@pytest.fixture(scope="module")
def echo(address):
    with sennit.Client(address, timeout=TIMEOUT) as client:
        yield lambda name, x: client.infer(name, x=x)["y"]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_outputs_are_a_dict_of_writable_arrays(client):
    outputs = client.infer("pair", a=X[1], b=[1, 1, 1, 1])
    assert list(outputs) == ["sum", "difference"]
    outputs["sum"] -= 1
    assert_same(outputs["sum"], X[1])
    assert_same(outputs["difference"], X[1] - 1)


@pytest.mark.parametrize("name", [*networks.TYPES, "float16"])
def test_extreme_values_survive_in_every_form(echo, name):
    x = networks.extremes(name)
    for given in [x, x.tolist(), tuple(x), x.astype(x.dtype.newbyteorder())]:
        assert_same(echo(name, given), x)


def test_arrays_of_any_layout(echo):
    class Foreign:
        def __array__(self, dtype=None, copy=None):
            return X

    layouts = [X.T, X[::-1, ::2], np.broadcast_to(X, (3, 2, 4)), X[:0], X[1, 1], np.array(X[1, 1])]
    for x in [*layouts, Foreign()]:
        assert_same(echo("float32", x), np.asarray(x))


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("int64", [2**53 + 1, 2.0, True], [2**53 + 1, 2, 1]),
        ("uint64", [2**64 - 1, np.int8(1)], [2**64 - 1, 1]),
        ("int8", [np.array([1, 2]), np.array([3.0, 4.0])], [[1, 2], [3, 4]]),
        ("int32", [[], []], [[], []]),
        ("int32", 7, 7),
        ("bool", [0, 1], [False, True]),
        ("float32", [0.1, 10**30, -np.inf, np.nan], [0.1, 1e30, -np.inf, np.nan]),
        ("bfloat16", [1.5, 3e38], [1.5, 3e38]),
        ("bfloat16", np.array([0.3], ml_dtypes.bfloat16), [0.3]),
    ],
)
def test_values_take_the_inputs_type(echo, name, given, expected):
    assert_same(echo(name, given), np.array(expected, name))


@pytest.mark.parametrize(
    ("name", "given", "complaint"),
    [
        ("int32", [[1, 2], [3, 4.5]], "INT32 cannot hold 4.5, at [1, 1]"),
        ("uint8", [255, 256], "UINT8 cannot hold 256, at [1]"),
        ("uint64", [2**63, -1], "UINT64 cannot hold -1"),
        ("int64", [2**63], "INT64 cannot hold 9223372036854775808"),
        ("int64", [np.nan], "INT64 cannot hold nan"),
        ("bool", 2, "BOOL cannot hold 2"),
        ("float16", [70000], "FP16 cannot hold 70000"),
        ("float32", [1e39], "FP32 cannot hold 1e+39"),
        ("float32", [10**400], "FP32 cannot hold"),
        ("float32", [1, None], "FP32 cannot hold None, at [1]"),
        ("float32", [1, "2"], "FP32 cannot hold '2', at [1]"),
        ("float32", [1j], "FP32 cannot hold 1j"),
        ("float32", [[1], [2, 3]], "differ in length"),
        ("float32", np.ones(1, complex), "array of complex128"),
        ("float32", np.ones(1), "FP64"),
        ("float32", np.ma.masked_less(X, 1), "masked"),
        ("float32", np.broadcast_to(np.float32(0), 2**29), "2 GiB"),
    ],
)
def test_values_that_would_change_are_refused(echo, name, given, complaint):
    with pytest.raises(InvalidArgumentError, match=f"'x'.*{re.escape(complaint)}"):
        echo(name, given)


def test_any_name_is_an_input(client):
    inputs = {name: [10**power] for power, name in enumerate(AWKWARD_NAMES)}
    assert client.infer("awkward", inputs)["y"] == 111111
    assert client.infer("awkward", **inputs)["y"] == 111111
    with pytest.raises(InvalidArgumentError, match="'model' is given twice"):
        client.infer("awkward", inputs, model=[1])
    with pytest.raises(InvalidArgumentError, match=r"only the inputs \['x'\].*sennit\.Options"):
        client.infer("m", x=X, timeout=1)
    with pytest.raises(TypeError, match="dict of inputs"):
        client.infer("m", X)


def test_options(client):
    assert_same(client.infer("m", x=X)["y"], 2 * X)
    assert_same(client.infer("m", {"x": X.tolist()}, Options(version=1, priority=2))["y"], X)
    assert list(client.infer("pair", {"a": [1], "b": [2]}, Options(outputs=["sum"]))) == ["sum"]
    with pytest.raises(NotFoundError) as error:
        client.infer("m", {"x": X}, Options(version=3))
    assert repr(pickle.loads(pickle.dumps(error.value))) == repr(error.value)


def test_messages_past_grpcs_default_limit(client):
    x = np.arange(1_200_000, dtype=np.int32)
    assert_same(client.infer("int32", x=x)["y"], x)


def test_models_and_health(client):
    assert client.is_live() and client.is_ready() and client.is_ready("m")
    assert not client.is_ready("absent")
    assert sennit.ModelStatus(name="m", version=1, state="ready", reason="") in client.list_models()
    model = client.describe_model("m")
    assert (model.version, model.labels) == (2, ["zero", "un é"])
    assert model.inputs == [sennit.TensorSpec(name="x", dtype=X.dtype, shape=(None, 4))]
    assert client.describe_model("int8").outputs[0].shape is None


def test_threads_and_tasks_share_a_client(address, echo):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(echo, itertools.repeat("int32"), range(50))) == list(range(50))

    async def gather():
        async with sennit.AsyncClient(address) as client:
            return await asyncio.gather(*(client.infer("int32", x=i) for i in range(50)))

    assert [outputs["y"] for outputs in asyncio.run(gather())] == list(range(50))


def test_a_stream_answers_in_order(client):
    replies = client.stream("int32", ({"x": [i]} for i in range(200)))
    assert [outputs["y"].item() for outputs in replies] == list(range(200))
    assert list(client.stream("m", [])) == []


def test_a_failed_request_keeps_its_place_in_a_stream(client):
    requests = [{"x": X}, {"x": X.T}, {"x": [[1], []]}, {"x": X + 1}]
    first, refused, ragged, last = client.stream("m", requests, return_exceptions=True)
    assert_same(first["y"], 2 * X)
    assert isinstance(refused, InvalidArgumentError) and "[4,2]" in str(refused)
    assert isinstance(ragged, InvalidArgumentError) and "differ in length" in str(ragged)
    assert_same(last["y"], 2 * X + 2)

    replies = client.stream("m", requests)
    assert_same(next(replies)["y"], 2 * X)
    with pytest.raises(InvalidArgumentError, match=r"\[4,2\]"):
        next(replies)
    with pytest.raises(NotFoundError):
        next(client.stream("absent", requests))


def test_a_streams_source_raises_after_earlier_replies(client):
    def source():
        yield {"x": X}
        raise KeyError("camera")

    replies = client.stream("m", source(), return_exceptions=True)
    assert_same(next(replies)["y"], 2 * X)
    with pytest.raises(KeyError, match="camera"):
        next(replies)


@pytest.mark.parametrize("x", [X, [None]], ids=["good", "bad"])
def test_an_endless_source_is_read_a_window_ahead_and_then_let_go(client, x):
    taken, dropped = itertools.count(), threading.Event()

    def source():
        try:
            for _ in taken:
                yield {"x": x}
        finally:
            dropped.set()

    replies = client.stream("m", source(), return_exceptions=True)
    assert len(list(itertools.islice(replies, 3))) == 3
    replies.close()
    assert dropped.wait(TIMEOUT)
    assert next(taken) <= 3 + 128
    assert_same(client.infer("m", x=X)["y"], 2 * X)


def test_a_request_may_depend_on_the_last_reply(address):
    requests = queue.SimpleQueue()
    requests.put({"x": X})
    with sennit.Client(address) as client:
        for turn, outputs in enumerate(client.stream("m", iter(requests.get, None))):
            requests.put({"x": outputs["y"]} if turn < 2 else None)
    assert_same(outputs["y"], 8 * X)


def test_an_idle_asynchronous_stream_ends_at_its_timeout(address):
    async def source():
        await asyncio.Event().wait()
        yield {"x": X}

    async def read():
        async with sennit.AsyncClient(address) as client:
            await anext(client.stream("m", source(), Options(timeout=0.05)))

    with pytest.raises(sennit.DeadlineExceededError):
        asyncio.run(read())
