"""The REST routes and their bodies."""

import asyncio
import gzip
import json
import zlib

import ml_dtypes
import networks
import numpy as np
import pytest
import tritonclient.http as triton
import tritonclient.http.aio as triton_aio
from conftest import servers
from rest import INFER, LENGTH, X, call, http_tensors, request
from tritonclient.utils import InferenceServerException

DOUBLED = (2 * X).ravel().tolist()
ODD_NAME = 'é 100% "odd"?'


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Has a model for each type, named after it, that returns its input. Tests may add others."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ["bool", "int8", "int64", "uint64", "float16", "float32", "float64"]:
        networks.store(folder, name, networks.identity(["n"], name))
    networks.store(folder, "bfloat16", networks.identity(["n"], ml_dtypes.bfloat16))
    networks.store(folder, ODD_NAME, networks.scale(2))
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1)


def test_health_and_metadata(server):
    client = server.http
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("double", "1")
    assert not client.is_model_ready("double", "2")
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    model = client.get_model_metadata("double", query_params={"any": "thing"})
    assert (model["name"], model["versions"]) == ("double", ["1"])
    assert model["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 4]}]


def test_config_is_bare_with_defaults_and_numbers(server):
    config = server.http.get_model_config("fixed")
    assert (config["name"], config["max_batch_size"]) == ("fixed", 0)
    [tensor] = config["input"]
    assert (tensor["data_type"], tensor["format"]) == ("TYPE_FP32", "FORMAT_NONE")
    assert tensor["dims"] == [1, 4]
    assert "reshape" not in tensor


def test_statistics_count_as_over_grpc(server):
    server.http.infer("double", http_tensors(x=X))
    [stats] = server.http.get_inference_statistics("double", "1")["model_stats"]
    [same] = server.client.get_inference_statistics("double").model_stats
    assert stats["inference_count"] == same.inference_count > 0
    assert stats["inference_stats"]["success"]["ns"] == same.inference_stats.success.ns
    assert stats in server.http.get_inference_statistics()["model_stats"]


@pytest.mark.parametrize("binary_in", [False, True])
@pytest.mark.parametrize("binary_out", [False, True])
def test_every_type(server, binary_in, binary_out):
    arrays = {name: networks.extremes(name) for name in networks.TYPES}
    outputs = [triton.InferRequestedOutput(f"{name}_out", binary_out) for name in arrays]
    result = server.http.infer("echo", http_tensors(binary_in, **arrays), outputs=outputs)
    for name, array in arrays.items():
        assert ("data" in result.get_output(f"{name}_out")) != binary_out
        np.testing.assert_array_equal(result.as_numpy(f"{name}_out"), array, strict=True)


def test_json_and_binary_tensors_mix(server):
    inputs = http_tensors(False, b=np.float32([1, 2])) + http_tensors(a=np.float32([10, 20]))
    outputs = [triton.InferRequestedOutput("difference", False), triton.InferRequestedOutput("sum")]
    result = server.http.infer("pair", inputs, outputs=outputs, request_id='"é"\n')
    assert result.get_response()["id"] == '"é"\n'
    assert result.get_output("difference")["data"] == [9, 18]
    assert result.as_numpy("sum").tolist() == [11, 22]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("rows", [0, 1 << 15])
def test_empty_and_large_batches(server, binary, rows):
    x = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
    outputs = [triton.InferRequestedOutput("y", binary)]
    result = server.http.infer("double", http_tensors(binary, x=x), outputs=outputs)
    np.testing.assert_array_equal(result.as_numpy("y"), 2 * x, strict=True)


def test_asyncio_client(server):
    async def run():
        async with triton_aio.InferenceServerClient(server.http_address) as client:
            assert await client.is_model_ready("double")
            assert (await client.get_model_config("double"))["name"] == "double"
            assert {"double", "pair"} < {
                m["name"] for m in await client.get_model_repository_index()
            }
            calls = [client.infer("double", http_tensors(x=n * X)) for n in range(50)]
            return await asyncio.gather(*calls)

    for n, result in enumerate(asyncio.run(run())):
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * n * X)


@pytest.mark.parametrize("binary", [False, True])
def test_classification(server, binary):
    outputs = [triton.InferRequestedOutput("y", binary, class_count=2)]
    top = server.http.infer("double", http_tensors(x=X), outputs=outputs).as_numpy("y")
    texts = [text.decode() if binary else text for text in top[0]]
    assert texts == ["8.000000:1:one", "6.000000:2:deux é"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_round_trip_through_json(own, dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(1 << 16), dtype)
    # The last is the float32 whose shortest digits change when they are read as a double.
    hard = np.array([-0.0, np.inf, 1e4, 0.1, np.uint32(0x15AE43FD).view(np.float32)], dtype)
    x = np.concatenate([x[~np.isnan(x)], hard])
    data = call(own, f"/v2/models/{dtype}/infer", request(x)).data
    assert np.array(data, dtype).tobytes() == x.tobytes()


def test_bfloat16_is_rounded(own):
    body = request(datatype="BF16", shape=[2], data=[1.001, -3.5])
    assert call(own, "/v2/models/bfloat16/infer", body).data == [1, -3.5]


def echo(server, dtype, text):
    body = json.dumps(request(np.zeros(1, dtype), data="@")).replace('"@"', f"[{text}]")
    return call(server, f"/v2/models/{dtype}/infer", body)


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("int64", "9007199254740993", 2**53 + 1),
        ("int8", "-3.0", -3),
        ("bool", "1", True),
        ("float32", "1e-60", 0),
        ("float32", "1" + "0" * 30, 1e30),
        ("float64", "1e-999", 0),
    ],
)
def test_value_that_fits(own, dtype, text, value):
    assert echo(own, dtype, text).data == [value]


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("int8", "128"),
        ("int8", "1.5"),
        ("int8", "true"),
        ("int64", "NaN"),
        ("uint64", "-1"),
        ("uint64", str(2**64)),
        ("bool", "2"),
        ("float16", "70000"),
        ("float32", "1e39"),
        ("float32", "null"),
    ],
)
def test_value_that_does_not_fit(own, dtype, text):
    assert f"input 'x': element 0 is {text}, which" in echo(own, dtype, text).error(400)


CLEAN = json.dumps(request())
SAME_REQUESTS = {
    "flat": json.dumps(request(data=X.ravel().tolist())),
    "whole numbers with a point": json.dumps(
        request(shape=[2.0, 4.0]) | {"parameters": {"priority": 1.0}}
    ),
    "data before its type": json.dumps(request(), sort_keys=True),
    "saved on Windows": "\ufeff"
    + json.dumps(request(), indent="\t").replace("\n", "\r\n")
    + "\r\n",
    "nulls": json.dumps(request() | {"id": None, "parameters": None, "outputs": None}),
    "brackets in a string": json.dumps({"note": {"a": {"data": ['"]']}}} | request()),
}


@pytest.mark.parametrize("case", SAME_REQUESTS)
def test_spellings_of_a_request(server, case):
    assert call(server, INFER, SAME_REQUESTS[case].encode()).data == DOUBLED


def with_binary(body, binary):
    text = json.dumps(body).encode()
    return text + binary, {LENGTH: len(text)}


BINARY_REQUEST = request(data=None, parameters={"binary_data_size": 32})
BAD_REQUESTS = {
    "empty": (b"", {}, "no 'inputs'"),
    "cut short": (CLEAN[:-20], {}, f"not valid at byte {len(CLEAN) - 20}"),
    "bad data": (CLEAN.replace("4.0", "4.0 5"), {}, f"at byte {CLEAN.index('4.0') + 4}"),
    "trailing bytes": (CLEAN + "\0{}", {}, f"at byte {len(CLEAN)}"),
    "UTF-16": (CLEAN.encode("utf-16"), {}, "UTF-16"),
    "not UTF-8": (b'{"id": "\xf0', {}, "encoding"),
    "an array": ("[]", {}, "must be an object"),
    "deep": ('{"a":' + "[" * 100_000, {}, "100 levels"),
    "deep data": (CLEAN.replace("4.0", "[" * 100_000 + "]" * 100_000), {}, "100 levels"),
    "many values": ({"a": [0] * 100_000}, {}, "100000 values"),
    "no name": (request(name=None), {}, "with a 'name'"),
    "no shape": (request(shape=None), {}, "input 'x': it has no 'shape'"),
    "fractional extent": (request(shape=[2.5, 4]), {}, "whole numbers, not 2.5"),
    "no data": (request(data=None), {}, "exactly one of 'data'"),
    "scalar data": (request(data=1), {}, "'data' must be an array, not 1"),
    "quoted number": (request(data=["]"] * 8), {}, "element 0 is a string"),
    "type": (request(datatype="float"), {}, "'float' is not a datatype"),
    "strings": (request(datatype="BYTES", data=["é"] * 8), {}, "BYTES"),
    "too few": (request(data=[1]), {}, "[2,4] has 8 elements, but its data has 1"),
    "too many": (request(data=[1] * 9), {}, "but its data has 9"),
    "transposed": (request(data=X.T.tolist()), {}, "nested unlike its shape [2,4]"),
    "negative extent": (request(shape=[-2, -4]), {}, "-2"),
    "vast shape": (request(shape=[2**62, 4]), {}, "--max-elements"),
    "rank": (request(shape=[1] * 40), {}, "--max-rank"),
    "id": (request() | {"id": 7}, {}, "'id' must be a string, not 7"),
    "length past the body": (CLEAN, {LENGTH: 999}, f"body's {len(CLEAN)} bytes"),
    "negative length": (CLEAN, {LENGTH: -1}, "'-1'"),
    "short binary": (*with_binary(BINARY_REQUEST, bytes(31)), "only 31 bytes"),
    "long binary": (*with_binary(BINARY_REQUEST, bytes(35)), "3 bytes after the JSON"),
    "not gzip": (CLEAN, {"Content-Encoding": "gzip"}, "not compressed"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], {"Content-Encoding": "gzip"}, "cut short"),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_bad_request_is_explained(server, case):
    body, headers, words = BAD_REQUESTS[case]
    assert words in call(server, INFER, body, headers).error(400)


def test_bare_tensor(server):
    for rows in [X[:1], X]:
        answer = call(server, INFER, rows.tobytes(), {LENGTH: 0})
        assert answer.json["outputs"][0]["shape"] == list(rows.shape)
        assert answer.binary == (2 * rows).tobytes()
    for model, words in [
        ("double", "got 17"),
        ("pair", "one input"),
        ("convnet", "cannot be told"),
    ]:
        assert words in call(server, f"/v2/models/{model}/infer", bytes(17), {LENGTH: 0}).error(400)


@pytest.mark.parametrize(
    ("offer", "coding"),
    [("br, GZIP", "gzip"), ("gzip;q=0.5, deflate", "deflate"), ("gzip; q=0, br", None)],
)
def test_reply_is_compressed_as_offered(server, offer, coding):
    x = np.ones((500, 4), np.float32)
    answer = call(server, INFER, request(x), {"Accept-Encoding": offer})
    assert answer.headers["Content-Encoding"] == coding
    inflate = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[coding]
    assert json.loads(inflate(answer.body))["outputs"][0]["data"] == [2] * 2000


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v2/models/absent/infer", CLEAN, 404, "Request for unknown model"),
        ("/v2/models/double/versions/2", None, 404, "Request for unknown model"),
        ("/v2/models/%FF%0A%22/config", None, 404, r'\xff\x0a"'),
        ("/v1/models", None, 404, "no route '/v1/models'"),
        (INFER, None, 405, "takes POST"),
        ("/v2/logging", None, 501, "logging"),
        ("/v2/models/double/trace/setting", "{}", 501, "trace"),
        ("/v2/models/double/generate", "{}", 501, "generate"),
        ("/v2/cudasharedmemory/region/r/register", "{}", 501, "CUDA"),
    ],
)
def test_statuses(server, path, body, status, words):
    assert words in call(server, path, body).error(status)


def test_unknown_coding(server):
    assert "'br'" in call(server, INFER, CLEAN, {"Content-Encoding": "br"}).error(415)


def test_cuda_clean_up_succeeds(server):
    server.http.unregister_cuda_shared_memory()
    assert server.http.get_cuda_shared_memory_status() == []


def test_names_are_percent_decoded(own):
    result = own.http.infer(ODD_NAME, http_tensors(x=X))
    assert result.get_response()["model_name"] == ODD_NAME


def test_upload_unload_and_load(own):
    def state():
        [entry] = [m for m in own.http.get_model_repository_index() if m["name"] == "sent"]
        return entry["state"]

    config = json.dumps({"max_batch_size": 8, "parameters": {"k": {"string_value": "v"}}})
    own.http.load_model("sent", config=config, files={"file:1/model.onnx": networks.scale(3)})
    assert own.http.get_model_config("sent")["parameters"] == {"k": {"string_value": "v"}}
    own.http.unload_model("sent")
    assert state() == "UNAVAILABLE"
    assert "sent" not in [
        m["name"] for m in call(own, "/v2/repository/index", {"ready": True}).json
    ]
    with pytest.raises(InferenceServerException):
        own.http.infer("sent", http_tensors(x=X))
    own.http.load_model("sent")
    assert state() == "READY"
    np.testing.assert_array_equal(own.http.infer("sent", http_tensors(x=X)).as_numpy("y"), 3 * X)


@pytest.mark.parametrize(
    ("parameters", "words"), [({"file:1/model.onnx": "?!"}, "base64"), ({"config": {}}, "a string")]
)
def test_bad_load_parameters(own, parameters, words):
    answer = call(own, "/v2/repository/models/bad/load", {"parameters": parameters})
    assert words in answer.error(400)


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"Host": "behind.a.proxy.test"}, True),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, True),
        ({"Origin": "http://[::1]:1", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Origin": "https://page.test"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, False),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Host": "rebound.test:8000", "Origin": "http://rebound.test:8000"}, False),
        ({"Host": "127.0.0.1.rebound.test", "Origin": "http://127.0.0.1.rebound.test"}, False),
    ],
)
def test_web_pages_cannot_make_admin_calls(own, headers, allowed):
    answer = call(own, "/v2/repository/models/absent/unload", b"", headers)
    assert answer.status == (200 if allowed else 403)
    assert not [name for name in answer.headers if name.lower().startswith("access-control")]
    if not allowed:
        assert "web page" in call(own, "/v2/systemsharedmemory/unregister", b"", headers).error(403)
