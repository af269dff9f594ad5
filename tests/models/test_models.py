"""Full-size networks through the server, against ONNX Runtime. Too slow for CI:

python tests/models/export.py --dir DIR
SENNIT_TEST_MODELS=DIR scripts/test tests/models
"""

import os
from pathlib import Path

import networks
import numpy as np
import onnx
import onnxruntime
import pytest
from batching import infer_together
from conftest import servers
from harness import TIMEOUT, outside_data, tensors
from PIL import Image
from runner import input_names, relative_error

MODELS = ["resnet50", "resnet18", "mobilenet_v2", "squeezenet1_1"]
MAX_RELATIVE_ERROR = 1e-4
MAX_QUANTISED_ERROR = 0.1
ESPRESSO, CUP = 967, 968


def exported(name):
    if "SENNIT_TEST_MODELS" not in os.environ:
        pytest.skip("SENNIT_TEST_MODELS is not set")
    return Path(os.environ["SENNIT_TEST_MODELS"]) / f"{name}.onnx"


@pytest.fixture(scope="module")
def served(request, tmp_path_factory):
    """A server that has the exported model as "model", and that model's file."""
    path = exported(request.param)
    repository = tmp_path_factory.mktemp("repository")
    networks.store(repository, "model", path.read_bytes())
    with servers(tmp_path_factory) as start:
        yield start(repository, "--cache-dir", tmp_path_factory.mktemp("cache")), path


def imagenet_input(path):
    """The short side scaled to 256, the central 224x224, and ImageNet's mean and deviation."""
    image = Image.open(path).convert("RGB")
    width, height = (round(side * 256 / min(image.size)) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    image = image.resize((width, height), Image.BICUBIC).crop((left, top, left + 224, top + 224))
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


@pytest.mark.parametrize("served", MODELS, indirect=True)
@pytest.mark.parametrize("batch", [1, 3, 8])
def test_matches_onnx_runtime(served, batch):
    server, path = served
    images = np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"input": images})
    actual = server.infer("model", "logits", input=images)
    assert actual.shape == expected.shape
    row_errors = np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert row_errors.max() <= MAX_RELATIVE_ERROR


@pytest.mark.parametrize("served", ["resnet50"], indirect=True)
def test_recognises_coffee(served):
    server, _ = served
    image = imagenet_input(outside_data("images/coffee.png"))
    assert server.infer("model", "logits", input=image).argmax() in (ESPRESSO, CUP)


@pytest.mark.parametrize("name", ["resnet50", "minilm"])
@pytest.mark.parametrize("count", [2, 3])
def test_stages_are_balanced(serve, repository, name, count):
    networks.store(repository, "model", exported(name).read_bytes())
    server = serve(repository, "--partitions", count, "--workers", count)
    costs = [partition["flops"] for partition in server.explain("model")["partitions"]]
    assert len(costs) == count
    assert max(costs) / sum(costs) <= 1.25 / count


def assert_matches(served, feeds, limit=MAX_RELATIVE_ERROR):
    server, path = served
    feeds = {name: feeds[name] for name in input_names(onnx.load(path))}
    session = onnxruntime.InferenceSession(path)
    result = server.client.infer("model", tensors(**feeds), client_timeout=TIMEOUT)
    for output, expected in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        assert relative_error(result.as_numpy(output.name), expected) <= limit, output.name


@pytest.mark.parametrize("served", ["minilm", "minilm_int8", "distilgpt2"], indirect=True)
@pytest.mark.parametrize(("batch", "length"), [(1, 1), (1, 128), (3, 17), (8, 64)])
def test_text_models_match_with_padding(served, batch, length):
    random = np.random.default_rng(length)
    lengths = [length, *random.integers(1, length + 1, batch - 1)]
    feeds = {
        "input_ids": random.integers(1000, 20000, (batch, length)),
        "attention_mask": np.int64(np.arange(length) < np.c_[lengths]),
        "token_type_ids": random.integers(0, 2, (batch, length)),
    }
    is_quantised = served[1].stem.endswith("int8")
    assert_matches(served, feeds, MAX_QUANTISED_ERROR if is_quantised else MAX_RELATIVE_ERROR)


@pytest.mark.parametrize(
    ("served", "merges"),
    [("resnet50", True), ("minilm", True), ("minilm_int8", False)],
    indirect=["served"],
)
def test_requests_merge_unless_the_model_mixes_rows(served, merges):
    server, path = served
    random = np.random.default_rng(0)

    def request():
        if path.stem == "resnet50":
            return {"input": random.standard_normal((1, 3, 224, 224), np.float32)}
        ids = random.integers(1000, 20000, (1, 16))
        return {"input_ids": ids, "attention_mask": ids // ids, "token_type_ids": ids % 2}

    requests = [request() for _ in range(10)]
    results, runs = infer_together(server, "model", requests)
    assert (runs < len(requests)) == merges
    for feeds, result in zip(requests, results, strict=True):
        alone = server.client.infer("model", tensors(**feeds), client_timeout=TIMEOUT)
        name = alone.get_response().outputs[0].name
        assert relative_error(result.as_numpy(name), alone.as_numpy(name)) <= MAX_RELATIVE_ERROR


@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "minilm"])
def test_runs_as_one_opencl_partition(serve, repository, name):
    path = exported(name)
    networks.store(repository, "model", path.read_bytes())
    server = serve(repository, "--backend", "opencl", "--workers", 1)
    assert [p["backend"] for p in server.explain("model")["partitions"]] == ["opencl"]
    random = np.random.default_rng(0)
    feeds = {
        "input": random.standard_normal((2, 3, 224, 224), np.float32),
        "input_ids": random.integers(1000, 20000, (2, 17)),
        "attention_mask": np.int64(np.arange(17) < np.c_[[17, 9]]),
        "token_type_ids": random.integers(0, 2, (2, 17)),
    }
    assert_matches((server, path), feeds)


def photos(batch, height, width):
    names = ["coffee", "chelsea", "astronaut"][:batch]
    images = (Image.open(outside_data(f"images/{name}.png")).convert("RGB") for name in names)
    pixels = np.stack([np.asarray(image.resize((width, height))) for image in images])
    return np.float32(pixels / 127.5 - 1).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("served", ["vit"], indirect=True)
@pytest.mark.parametrize("batch", [1, 2, 3])
def test_vit_matches(served, batch):
    assert_matches(served, {"pixel_values": photos(batch, 224, 224)})


@pytest.mark.parametrize("served", ["detr"], indirect=True)
@pytest.mark.parametrize("shape", [(1, 224, 224), (1, 427, 640), (3, 193, 257)])
def test_detr_matches(served, shape):
    assert_matches(served, {"pixel_values": photos(*shape)})


def test_a_model_of_over_two_gibibytes(serve, repository, tmp_path):
    rows, width = 600_000, 1024
    table = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, width))
    table[-1] = np.arange(width)
    table.flush()
    weights = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=table.shape)
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="table.bin")
    lookup = onnx.helper.make_node("Gather", ["table", "x"], ["y"])
    ports = [networks.port("x", ["n"], "int64")], [networks.port("y", ["n", width])]
    model = onnx.load_from_string(networks.model([lookup], *ports))
    model.graph.initializer.append(weights)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    server = serve(repository, "--cache-dir", tmp_path / "cache")
    server.cli("deploy", tmp_path / "model.onnx", "--name", "large")
    indices = np.array([rows - 1, 0])
    np.testing.assert_array_equal(server.infer("large", x=indices), table[indices])
