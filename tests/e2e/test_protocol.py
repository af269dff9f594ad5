"""The inference service, as stock clients see it."""

import grpc
import networks
import numpy as np
import pytest
import tritonclient.grpc as triton
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import TIMEOUT, tensors
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X = np.float32([[1, 4, 3, 2], [8, 5, 6, 7]])


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return service_pb2_grpc.GRPCInferenceServiceStub(channel)


def raw_request(data=None, datatype="FP32", shape=(2, 4), **fields):
    return service_pb2.ModelInferRequest(
        model_name="double",
        inputs=[{"name": "x", "datatype": datatype, "shape": shape, **fields}],
        raw_input_contents=[X.tobytes()] if data is None else data,
    )


def test_liveness_and_readiness(server):
    assert server.client.is_server_live()
    assert server.client.is_server_ready()
    assert server.client.is_model_ready("double")
    assert server.client.is_model_ready("double", "1")
    assert not server.client.is_model_ready("double", "2")
    assert not server.client.is_model_ready("absent")


def test_metadata(server):
    about = server.client.get_server_metadata()
    assert about.name == "sennit"
    assert "classification" in about.extensions
    model = server.client.get_model_metadata("double")
    assert (model.name, model.versions) == ("double", ["1"])
    assert [(t.name, t.datatype, t.shape) for t in [*model.inputs, *model.outputs]] == [
        ("x", "FP32", [-1, 4]),
        ("y", "FP32", [-1, 4]),
    ]


def test_health(channel):
    for service in ["", "inference.GRPCInferenceService"]:
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(channel).Check(request)
        assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_health_of_an_unknown_service(channel):
    health = health_pb2_grpc.HealthStub(channel)
    request = health_pb2.HealthCheckRequest(service="other")
    with pytest.raises(grpc.RpcError) as caught:
        health.Check(request)
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND
    first = next(health.Watch(request, timeout=TIMEOUT))
    assert first.status == health_pb2.HealthCheckResponse.SERVICE_UNKNOWN


def test_bytes_that_are_no_request_fail_only_their_call(server, channel):
    infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    # More than the server has calls waiting.
    for _ in range(40):
        with pytest.raises(grpc.RpcError) as caught:
            infer(b"\xff", timeout=TIMEOUT)
        assert caught.value.code() == grpc.StatusCode.INTERNAL
    np.testing.assert_array_equal(server.infer("double", x=X), 2 * X)


def test_reflection_describes_every_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    services = set(database.get_services())
    assert services >= {
        "inference.GRPCInferenceService",
        "sennit.v1.Management",
        "grpc.health.v1.Health",
    }
    pool = DescriptorPool(database)
    assert all(pool.FindServiceByName(name).methods for name in services)


def test_messages_have_tritons_field_numbers(channel):
    pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    ours = pool.FindServiceByName("inference.GRPCInferenceService").file
    messages = list(ours.message_types_by_name.values())
    for message in messages:
        messages.extend(message.nested_types)
        theirs = service_pb2.DESCRIPTOR.pool.FindMessageTypeByName(message.full_name)
        for field in message.fields:
            other = theirs.fields_by_name[field.name]
            assert (field.number, field.type) == (other.number, other.type), field.full_name
            assert field.is_repeated == other.is_repeated, field.full_name


def test_reply_names_the_request_and_version(server):
    result = server.client.infer("double", tensors(x=X), request_id="r1", priority=2, timeout=10**9)
    reply = result.get_response()
    assert (reply.id, reply.model_name, reply.model_version) == ("r1", "double", "1")
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * X)


@pytest.mark.parametrize("rows", [0, 1, 1 << 20])
def test_batches_from_empty_to_past_the_default_message_limit(server, rows):
    x = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
    np.testing.assert_array_equal(server.infer("double", x=x), 2 * x)


def test_compressed_request(server):
    result = server.client.infer("double", tensors(x=X), compression_algorithm="gzip")
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * X)


def test_inputs_in_any_order_and_outputs_as_requested(server):
    inputs = tensors(b=np.float32([1, 2]), a=np.float32([10, 20]))
    for names in [["difference"], ["difference", "sum"]]:
        outputs = [triton.InferRequestedOutput(name) for name in names]
        result = server.client.infer("pair", inputs, outputs=outputs)
        assert [output.name for output in result.get_response().outputs] == names
        assert result.as_numpy("difference").tolist() == [9, 18]


def typed_request(arrays):
    fields = {"float32": "fp32", "float64": "fp64"}
    fields |= {name: name.rstrip("12368") for name in networks.TYPES if "int" in name}
    fields |= {name: name for name in ["bool", "int64", "uint64"]}
    inputs = [
        {
            "name": name,
            "datatype": np_to_triton_dtype(np.dtype(name)),
            "shape": array.shape,
            "contents": {f"{fields[name]}_contents": array.tolist()},
        }
        for name, array in arrays.items()
    ]
    return service_pb2.ModelInferRequest(model_name="echo", inputs=inputs)


def test_every_type_raw_and_typed(server, stub):
    arrays = {name: networks.extremes(name) for name in networks.TYPES}
    raw = server.client.infer("echo", tensors(**arrays))
    typed = triton.InferResult(stub.ModelInfer(typed_request(arrays)))
    for name, array in arrays.items():
        np.testing.assert_array_equal(raw.as_numpy(f"{name}_out"), array, strict=True)
        np.testing.assert_array_equal(typed.as_numpy(f"{name}_out"), array, strict=True)


def test_typed_value_out_of_range(stub):
    with pytest.raises(grpc.RpcError, match="input 'int8': 128 does not fit INT8"):
        stub.ModelInfer(typed_request({"int8": np.array([0, 128])}))


def classify(server, model, x, count):
    outputs = [triton.InferRequestedOutput("y", class_count=count)]
    return server.client.infer(model, tensors(x=x), outputs=outputs).as_numpy("y").tolist()


def test_classification_has_labels_from_a_windows_file(server):
    assert classify(server, "double", X, 2) == [
        [b"8.000000:1:one", "6.000000:2:deux é".encode()],
        [b"16.000000:0:zero", b"14.000000:3"],
    ]


def test_classification_without_a_batch_axis_is_flat_and_puts_nan_last(server):
    top = classify(server, "fixed", np.float32([[np.nan, 1, 1, 2]]), 9)
    assert top == [b"2.000000:3", b"1.000000:1", b"1.000000:2", b"nan:0"]


def with_outputs(*outputs):
    request = raw_request()
    request.MergeFrom(service_pb2.ModelInferRequest(outputs=outputs))
    return request


BAD_REQUESTS = {
    "name": (raw_request(name="z"), ["'z'", "'x'"]),
    "type": (raw_request(datatype="INT32"), ["'x'", "FP32", "INT32"]),
    "strings": (
        raw_request([], "BYTES", [2], contents={"bytes_contents": [b"", b"abc"]}),
        ["'x'", "FP32", "BYTES"],
    ),
    "shape": (raw_request(shape=(1, 8)), ["'x'", "[batch,4]", "[1,8]"]),
    "short buffer": (raw_request([bytes(31)]), ["'x'", "32", "31"]),
    "negative extent": (raw_request(shape=(-2, -4)), ["'x'", "-2"]),
    "overflowing shape": (raw_request([b""], shape=(1 << 62, 4)), ["'x'", str(1 << 62)]),
    "unknown type": (raw_request(datatype="FLOAT"), ["'x'", "FLOAT"]),
    "no data": (raw_request([]), ["'x'", "32", "got 0"]),
    "wrong field": (raw_request([], contents={"fp64_contents": [1]}), ["'x'", "another datatype"]),
    "extra data": (raw_request([X.tobytes()] * 2), ["expected 1", "got 2"]),
    "typed and raw": (raw_request(contents={"fp32_contents": [1]}), ["'x'", "mixed"]),
    "no input": (service_pb2.ModelInferRequest(model_name="double"), ["'x'", "missing"]),
    "long name": (raw_request(name="é" * 50_000), ["éé", "..."]),
    "output": (with_outputs({"name": "z"}), ["'z'", "'y'"]),
    "output twice": (with_outputs({"name": "y"}, {"name": "y"}), ["'y'", "twice"]),
    "no classes": (
        with_outputs({"name": "y", "parameters": {"classification": {"int64_param": -1}}}),
        ["'y'", "-1"],
    ),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_bad_request_is_explained(server, stub, case):
    request, words = BAD_REQUESTS[case]
    with pytest.raises(grpc.RpcError) as caught:
        stub.ModelInfer(request)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    for word in words:
        assert word in caught.value.details()
    np.testing.assert_array_equal(server.infer("double", x=X), 2 * X)


@pytest.mark.parametrize(("model", "version"), [("absent", ""), ("double", "2")])
def test_unknown_model(server, model, version):
    with pytest.raises(InferenceServerException, match=r"NOT_FOUND. Request for unknown model"):
        server.client.infer(model, tensors(x=X), model_version=version)


def test_shared_memory_is_refused(server):
    tensor = triton.InferInput("x", X.shape, "FP32").set_shared_memory("region", X.nbytes)
    with pytest.raises(InferenceServerException, match=r"UNIMPLEMENTED.*'x'"):
        server.client.infer("double", [tensor])


def test_stream_keeps_order_when_later_requests_finish_first(server):
    cases = [networks.convnet_case(0, batch=4, size=64), networks.convnet_case(1, size=2)] * 100
    replies = server.stream("convnet", ({"x": x} for x, _ in cases))
    for number, ((result, error), (_, y)) in enumerate(zip(replies, cases, strict=True)):
        assert error is None
        assert result.get_response().id == str(number)
        assert result.get_response().parameters["triton_final_response"].bool_param
        networks.assert_close(result.as_numpy("y"), y)


def test_stream_can_end_on_an_error(stub):
    requests = iter([raw_request(), raw_request(name="z"), raw_request()])
    replies = stub.ModelStreamInfer(requests, metadata=[("triton_grpc_error", "true")])
    assert not next(replies).error_message
    with pytest.raises(grpc.RpcError) as caught:
        next(replies)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_stream_holds_back_a_client_that_does_not_read(server):
    total, sent = 400, []
    request = raw_request([bytes(1 << 20)], shape=(1 << 16, 4))

    def requests():
        for number in range(total):
            sent.append(number)
            yield request

    with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        replies = stub.ModelStreamInfer(requests(), timeout=TIMEOUT)
        with pytest.raises(grpc.FutureTimeoutError):
            replies.result(timeout=1.5)
        assert len(sent) < total / 2
        assert sum(not reply.error_message for reply in replies) == total


def test_cancelled_streams_do_no_harm(server, stub):
    for _ in range(20):
        replies = stub.ModelStreamInfer(iter([raw_request()] * 200))
        next(replies)
        replies.cancel()
    np.testing.assert_array_equal(server.infer("double", x=X), 2 * X)
