"""Things that stock clients do, or need, which the protocol's text would not lead one to expect."""

import asyncio
import queue
import uuid

import grpc
import networks
import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.http as triton_http
import tritonclient.http.aio as triton_aio
from batching import pending, stopped_workers
from conftest import servers
from harness import TIMEOUT, tensors, wait_for
from rest import INFER, LENGTH, X, call, connect, head, http_tensors, receive, request
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, shared_memory

A, B = np.float32([10, 20]), np.float32([1, 2])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    networks.store(folder, "double", networks.scale(2))
    networks.store(folder, "pair", networks.sum_and_difference())
    networks.store(folder, "spare", networks.scale(1))
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1, "--allow-shared-memory")


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield service_pb2_grpc.GRPCInferenceServiceStub(channel)


@pytest.fixture
def region(server):
    """Registered as "r". It holds A, and then room for as much again."""
    key = f"/sennit-test-{uuid.uuid4()}"
    handle = shared_memory.create_shared_memory_region("r", key, 16)
    try:
        shared_memory.set_shared_memory_region(handle, [A])
        server.http.register_system_shared_memory("r", key, 16)
        yield handle
        server.http.unregister_system_shared_memory("r")
    finally:
        shared_memory.destroy_shared_memory_region(handle)


def typed_request(input_parameters=None, **fields):
    tensor = {"name": "x", "datatype": "FP32", "shape": X.shape, "parameters": input_parameters}
    tensor["contents"] = {"fp32_contents": X.ravel().tolist()}
    return service_pb2.ModelInferRequest(model_name="double", inputs=[tensor], **fields)


def with_asyncio(server, use):
    async def run():
        async with triton_aio.InferenceServerClient(server.http_address) as client:
            return await use(client)

    return asyncio.run(run())


def test_01_a_typed_request_gets_a_raw_reply(stub):
    reply = stub.ModelInfer(typed_request())
    assert list(reply.raw_output_contents) == [(2 * X).tobytes()]
    np.testing.assert_array_equal(triton.InferResult(reply).as_numpy("y"), 2 * X)


def test_02_every_output_has_a_raw_entry(server, region):
    empty = server.client.infer("pair", tensors(a=A[:0], b=B[:0])).get_response()
    assert list(empty.raw_output_contents) == [b"", b""]
    outputs = [triton.InferRequestedOutput(name) for name in ["sum", "difference"]]
    outputs[0].set_shared_memory("r", 8, offset=8)
    result = server.client.infer("pair", tensors(a=A, b=B), outputs=outputs)
    assert list(result.get_response().raw_output_contents) == [b"", (A - B).tobytes()]
    assert shared_memory.get_contents_as_numpy(region, np.float32, [4])[2:].tolist() == [11, 22]


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_03_a_shared_memory_input_has_no_raw_entry(server, region, protocol):
    module, client, rest = {
        "grpc": (triton, server.client, tensors(b=B)),
        "http": (triton_http, server.http, http_tensors(b=B)),
    }[protocol]
    shared = module.InferInput("a", [2], "FP32").set_shared_memory("r", 8)
    outputs = [module.InferRequestedOutput(name) for name in ["sum", "difference"]]
    outputs[0].set_shared_memory("r", 8, offset=8)
    result = client.infer("pair", [shared, *rest], outputs=outputs)
    if protocol == "http":
        assert result.get_output("sum") == {"name": "sum", "datatype": "FP32", "shape": [2]}
    assert result.as_numpy("difference").tolist() == [9, 18]
    assert shared_memory.get_contents_as_numpy(region, np.float32, [4])[2:].tolist() == [11, 22]


def test_04_content_type_says_nothing(server):
    untyped = server.http.infer("double", http_tensors(x=X))
    mistyped = with_asyncio(server, lambda client: client.infer("double", http_tensors(False, x=X)))
    for result in [untyped, mistyped]:
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * X)


def test_05_only_successful_inference_is_compressed(server):
    long_name = "z" * 1500
    with pytest.raises(InferenceServerException, match=long_name):
        with_asyncio(server, lambda client: client.infer("double", http_tensors(**{long_name: X})))
    offer = {"Accept-Encoding": "gzip, deflate"}
    assert "Content-Encoding" not in call(server, "/v2/openapi.json", headers=offer).headers
    x = np.ones((500, 4), np.float32)
    assert call(server, INFER, request(x), offer).headers["Content-Encoding"] == "gzip"
    result = with_asyncio(server, lambda client: client.infer("double", http_tensors(x=x)))
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_06_header_length_counts_inflated_bytes(server, coding):
    x = np.ones((500, 4), np.float32)
    result = server.http.infer(
        "double",
        http_tensors(x=x),
        request_id="makes the JSON longer than the whole compressed body" * 50,
        request_compression_algorithm=coding,
        response_compression_algorithm=coding,
    )
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)


def test_07_a_post_may_have_no_body_and_no_length(server, region):
    assert len(server.http.get_model_repository_index()) == 3
    assert [entry["byte_size"] for entry in server.http.get_system_shared_memory_status()] == [16]
    with connect(server) as connection:
        for path in ["/v2/repository/index", "/v2/systemsharedmemory/unregister"]:
            connection.sendall(head(path))
            assert receive(connection).status == 200
    assert server.http.get_system_shared_memory_status() == []


def test_08_success_is_exactly_200(server):
    for action in ["unload", "load"]:
        assert call(server, f"/v2/repository/models/spare/{action}", b"").status == 200


def test_09_json_holds_nan_and_infinity(server):
    x = np.float32([[np.nan, np.inf, -np.inf, 1]])
    outputs = [triton_http.InferRequestedOutput("y", binary_data=False)]
    result = server.http.infer("double", http_tensors(False, x=x), outputs=outputs)
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)
    assert b"[NaN,Infinity,-Infinity,2.0]" in call(server, INFER, request(x)).body


def test_10_naming_no_outputs_asks_for_all_in_binary(server):
    result = server.http.infer("pair", http_tensors(False, a=A, b=B))
    sizes = {o["name"]: o["parameters"] for o in result.get_response()["outputs"]}
    assert sizes == {name: {"binary_data_size": 8} for name in ["sum", "difference"]}
    assert result.as_numpy("difference").tolist() == [9, 18]
    assert LENGTH not in call(server, INFER, request()).headers


def test_11_health_bodies_have_both_keys(server):
    for route in ["live", "ready"]:
        assert call(server, f"/v2/health/{route}").json == {"live": True, "ready": True}
    assert call(server, "/v2/models/double/ready").json == {"name": "double", "ready": True}


def test_12_priority_is_either_integer_type(server, stub):
    for kind in ["int64_param", "uint64_param"]:
        assert stub.ModelInfer(typed_request(parameters={"priority": {kind: 1}})).outputs
    with pytest.raises(grpc.RpcError, match=r"priority.*negative"):
        stub.ModelInfer(typed_request(parameters={"priority": {"int64_param": -1}}))
    assert call(server, INFER, request() | {"parameters": {"priority": 2**64 - 1}}).status == 200
    assert "negative" in call(server, INFER, request() | {"parameters": {"priority": -1}}).error(
        400
    )


def test_13_a_stream_error_names_its_request_in_the_text(server, stub):
    first, (_, error), last = server.stream("double", [{"x": X}, {"z": X}, {"x": X}])
    assert first[1] is last[1] is None
    assert "request '1'" in error.message()
    assert "'z'" in error.message()
    [reply] = stub.ModelStreamInfer(iter([typed_request(id="a", outputs=[{"name": "z"}])]))
    assert (reply.infer_response.id, bool(reply.error_message)) == ("a", True)


def test_14_a_half_closed_stream_gets_its_replies_and_then_ok(server, stub):
    with stopped_workers(server):
        replies = stub.ModelStreamInfer(iter([typed_request()] * 3), timeout=TIMEOUT)
        wait_for(lambda: pending(server, "double") == 3)
    assert [reply.error_message for reply in replies] == [""] * 3
    assert replies.code() == grpc.StatusCode.OK


def test_15_kserve_names_the_model_in_the_first_field(server, stub):
    stub.RepositoryModelUnload(service_pb2.RepositoryModelUnloadRequest(repository_name="spare"))
    assert not server.client.is_model_ready("spare")
    stub.RepositoryModelLoad(service_pb2.RepositoryModelLoadRequest(repository_name="spare"))
    assert server.client.is_model_ready("spare")


def test_16_unavailable_means_that_a_retry_is_safe(server):
    def code(attempt, *arguments, **options):
        with pytest.raises(InferenceServerException) as caught:
            attempt(*arguments, **options)
        return caught.value.status().removeprefix("StatusCode.")

    client = server.client
    assert code(client.infer, "absent", tensors(x=X)) == "NOT_FOUND"
    assert code(client.infer, "pair", tensors(a=A, b=np.float32([1, 2, 3]))) == "INVALID_ARGUMENT"
    assert code(client.load_model, "bad", files={"file:1/model.onnx": b"?"}) == "INVALID_ARGUMENT"

    def rows():
        return client.get_inference_statistics("double").model_stats[0].inference_count

    before, ahead = rows(), queue.Queue()
    with stopped_workers(server):
        for _ in range(20):
            client.async_infer("double", tensors(x=X), lambda result, error: ahead.put(error))
        wait_for(lambda: pending(server, "double") == 20)
        assert code(client.infer, "double", tensors(x=X), timeout=1000) == "UNAVAILABLE"
    assert [ahead.get(timeout=TIMEOUT) for _ in range(20)] == [None] * 20
    assert rows() - before == 20 * len(X)


def test_17_unknown_keys_and_parameters_are_ignored(server, stub):
    body = request(parameters={"content_type": "np"}, extra=[{}]) | {"model_name": "other"}
    assert call(server, INFER, body).json["model_name"] == "double"
    reply = stub.ModelInfer(typed_request({"binary_data_size": {"int64_param": 32}}))
    assert list(reply.raw_output_contents) == [(2 * X).tobytes()]
