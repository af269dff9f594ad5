"""Encoded images through a server. The models return their pixels, which Pillow checks."""

import io
import json
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import harness
import networks
import numpy as np
import onnx
import pytest
import sennit
from batching import infer_together, pending, runs, stopped_workers
from conftest import servers
from harness import wait_for
from networks import identity, port
from onnx import helper
from PIL import Image
from rest import LENGTH, call, http_tensors
from test_opencl import POCL
from tritonclient.utils import InferenceServerException
from vision import noise

SIZE = (6, 8)
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
COLOURS = ["red", "green", "blue"]
MEAN_COLOUR = networks.model(
    [helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)],
    [port("x", ["n", 3, *SIZE])],
    [port("y", ["n", 3])],
)


def encoded(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def speckled(height, width):
    return encoded(Image.fromarray(noise(height, width, 3)[0]))


def strings(*elements):
    return np.array(elements, object)


def stretched(*files, size=SIZE):
    """Across and then down. In one call, the order depends on Pillow's version."""
    images = (Image.open(io.BytesIO(file)).convert("RGB") for file in files)
    narrowed = (image.resize((size[1], image.height), Image.BILINEAR) for image in images)
    return np.stack([image.resize(size[::-1], Image.BILINEAR) for image in narrowed])


def assert_pixels(actual, expected, tolerance=1e-3):
    """Both are on the scale of 0 to 255."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)


def claiming_size(png, side):
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


# The largest travels in shared memory, and the others inside messages.
FILES = [speckled(*size) for size in [(1, 1), (9, 4), (70, 90), (6, 8), (33, 17)]]
BLUE = encoded(Image.new("RGB", (40, 30), "blue"), "JPEG")


def deploy(server, folder, model, *flags, name="m", **options):
    (folder / "model.onnx").write_bytes(model)
    return server.cli("deploy", folder / "model.onnx", "--name", name, *flags, **options)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """A server with the models "pixels" and "colour"."""
    folder = tmp_path_factory.mktemp("files")
    (folder / "labels.txt").write_text("\n".join(COLOURS))
    with servers(tmp_path_factory) as start:
        server = start(tmp_path_factory.mktemp("repository"), "--workers", 1, "--max-batch-size", 8)
        deploy(server, folder, identity(["n", *SIZE, 3], "uint8"), "--image-input", name="pixels")
        labels = ["--labels", folder / "labels.txt"]
        deploy(server, folder, MEAN_COLOUR, "--image-input", *labels, name="colour")
        yield server


def stored(server, name):
    return server.repository / name / "1/model.onnx"


@pytest.mark.parametrize(
    ("shape", "dtype", "layout", "flags"),
    [
        (["n", 3, *SIZE], "float32", "NCHW", []),
        ([2, *SIZE, 3], "float16", "NHWC", []),
        ([None, 3, "h", "w"], "uint8", "NCHW", ["6x8"]),
        (["n", "c", "h", "w"], "float32", "NCHW", ["6x8"]),
        (None, "float64", "NCHW", ["6x8"]),
        (["n", 1, *SIZE], "float32", "N1HW", []),
        (["n", *SIZE], "uint8", "NHW", []),
        ([3, *SIZE], "float32", "CHW", []),
        (SIZE, "float32", "HW", []),
    ],
)
def test_any_layout_and_type(images, tmp_path, shape, dtype, layout, flags):
    deploy(images, tmp_path, identity(shape, dtype), "--image-input", *flags)
    files = FILES[1:3] if "N" in layout else FILES[1:2]
    expected = stretched(*files)
    if "C" not in layout:
        expected = expected @ [[0.299], [0.587], [0.114]]
    kept = layout.replace("1", "C")
    expected = np.einsum(f"NHWC->{kept}", expected.astype(float))
    actual = images.infer("m", x=strings(*files))
    assert actual.dtype == dtype
    # Grey is rounded, and FP16 has 11 bits.
    tolerance = 0.51 if "C" not in layout else 0.07 if dtype == "float16" else 1e-3
    assert_pixels(actual.astype(float) * (1 if dtype == "uint8" else 255), expected, tolerance)


@pytest.mark.parametrize("flags", [[], ["--bgr"]], ids=["rgb", "bgr"])
def test_the_preset_scales_crops_and_normalises(images, tmp_path, flags):
    deploy(images, tmp_path, identity(["n", 3, "h", "w"]), "--image-input", "imagenet", *flags)
    actual = images.infer("m", x=strings(FILES[2])).transpose(0, 2, 3, 1)
    if flags:
        actual = actual[..., ::-1]
    mean, deviation = IMAGENET
    expected = stretched(FILES[2], size=(256, 329))[:, 16:240, 52:276]
    assert_pixels((actual * deviation + mean) * 255, expected)


def test_explicit_fit_mean_and_deviation(images, tmp_path):
    flags = ["--image-input", 4, "--fit", "crop", "--mean", "0.1,0.2,0.3", "--deviation", 0.5]
    deploy(images, tmp_path, identity(["n", "h", "w", 3]), *flags)
    actual = images.infer("m", x=strings(speckled(8, 16)))
    expected = stretched(speckled(8, 16), size=(4, 8))[:, :, 2:6]
    assert_pixels((actual * 0.5 + [0.1, 0.2, 0.3]) * 255, expected)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("dtype", "flags", "mean"),
    [
        ("uint8", [], 0),
        ("float32", ["--deviation", 0.00392157], 0),
        (
            "float32",
            ["--mean", "0.407843,0.458824,0.482353", "--deviation", 0.00392157],
            [104, 117, 123],
        ),
    ],
    ids=["bytes", "floats", "caffe"],
)
def test_bgr_from_0_to_255(images, tmp_path, layout, dtype, flags, mean):
    expected = np.einsum(f"NHWC->{layout}", stretched(*FILES[1:3])[..., ::-1] - np.float32(mean))
    deploy(images, tmp_path, identity(expected.shape, dtype), "--image-input", "--bgr", *flags)
    assert_pixels(images.infer("m", x=strings(*FILES[1:3])), expected)


def test_with_no_size_each_request_keeps_its_own(images, tmp_path):
    deploy(images, tmp_path, identity(["n", "h", "w", 3], "uint8"), "--image-input", name="own")
    results, _ = infer_together(images, "own", [{"x": strings(file)} for file in FILES])
    for result, file in zip(results, FILES, strict=True):
        np.testing.assert_array_equal(result.as_numpy("y")[0], Image.open(io.BytesIO(file)))


def test_an_old_file_with_external_data_a_subgraph_and_another_input(images, tmp_path):
    def branch(operator):
        node = helper.make_node(operator, ["x", "w"], [operator])
        return helper.make_graph([node], operator, [], [port(operator, None)])

    choice = helper.make_node(
        "If", ["add"], ["y"], then_branch=branch("Add"), else_branch=branch("Sub")
    )
    shape = [1, *SIZE, 3]
    inputs = [port("add", [1], "bool"), port("w", shape), port("x", shape)]
    model = onnx.load_from_string(
        networks.model([choice], inputs, [port("y", shape)], w=np.full(shape, 2))
    )
    model.opset_import[0].version, model.ir_version = 7, 3
    onnx.save(model, tmp_path / "old.onnx", save_as_external_data=True, size_threshold=0)
    images.cli("deploy", tmp_path / "old.onnx", "--name", "m", "--image-input")
    actual = images.infer("m", add=np.array([True]), x=strings(FILES[2]))
    assert_pixels((actual - 2) * 255, stretched(FILES[2]))


TWO_IMAGES = networks.model(
    [helper.make_node("Add", ["a", "b"], ["y"])],
    [port(name, [1, 3, 4, 4]) for name in "ab"],
    [port("y", None)],
)


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        (identity(["n", 784]), [], "exactly one input of grey or RGB images"),
        (identity([1, 3, 4, 4], "int64"), [], "it has 'x' INT64 [1,3,4,4]"),
        (TWO_IMAGES, [], "'a' FP32 [1,3,4,4], 'b' FP32"),
        (identity([1, 3, 4, 4]), ["5x4"], "cannot hold images that are 5 high and 4 wide"),
        (identity([1, 3, 32, "w"]), [], "leaves the size open"),
        (identity([1, 1, 4, 4]), ["imagenet"], "it is grey"),
        (identity([1, 1, 4, 4]), ["--bgr"], "--bgr does not apply"),
        (identity([4, 4]), ["--bgr"], "--bgr does not apply"),
        (identity([1, 3, 4, 4]), ["--mean", "1,2"], "each of 3 channel(s), not 2"),
        (identity([1, 3, 4, 4]), ["--deviation", "0"], "'deviation'"),
        (identity([1, 3, 4, 4], "uint8"), ["--deviation", "2"], "do not apply to UINT8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_take_images(images, tmp_path, model, flags, message):
    refused = deploy(images, tmp_path, model, "--image-input", *flags, name="never", status=1)
    assert message in refused.stderr
    assert not (images.repository / "never").exists()


def test_wrong_flags(images, tmp_path):
    for flags in [["--image-input", "coco"], ["--image-input", "0x4"], ["--mean", 1], ["--bgr"]]:
        assert "--image-input" in deploy(images, tmp_path, b"", *flags, status=2).stderr
    twice = deploy(
        images, tmp_path, stored(images, "pixels").read_bytes(), "--image-input", status=1
    )
    assert "takes encoded images already" in twice.stderr


def test_other_operators_refuse_strings(images, tmp_path):
    query = helper.make_node("Shape", ["x"], ["y"])
    measured = networks.model([query], [port("x", [1], "object")], [port("y", [1], "int64")])
    assert "got BYTES" in deploy(images, tmp_path, measured, status=1).stderr
    echoed = deploy(images, tmp_path, identity([1], "object"), status=1)
    assert "output 'y' is a string tensor" in echoed.stderr


def test_requests_with_images_of_mixed_sizes_share_a_run(images):
    requests = [FILES[:1], FILES[1:3], FILES[3:4], FILES[4:], FILES[::2]]
    results, run_count = infer_together(images, "pixels", [{"x": strings(*r)} for r in requests])
    assert run_count <= 2
    for result, files in zip(results, requests, strict=True):
        assert_pixels(result.as_numpy("y"), stretched(*files))


def test_a_large_request_is_split(images):
    files = FILES * 4
    before = runs(images, "pixels")
    assert_pixels(images.infer("pixels", x=strings(*files)), stretched(*files))
    assert runs(images, "pixels") == before + 3
    files[10] = b"text"
    with pytest.raises(InferenceServerException, match=r"among rows 8 to 15: .*image 2"):
        images.infer("pixels", x=strings(*files))


def test_a_bad_image_fails_only_its_own_request(images):
    bad = {
        b"": "empty",
        encoded(Image.new("RGB", (4, 4)), "GIF"): "expected a JPEG or PNG image, got a GIF",
        FILES[2][:2000]: "truncated",
        BLUE[:300]: "truncated",
        claiming_size(FILES[2], 30000): "too large",
    }
    files = [file for pair in zip(FILES, bad, strict=True) for file in pair]
    workers = images.workers()
    with ThreadPoolExecutor(len(files)) as pool, stopped_workers(images):
        answers = [pool.submit(images.infer, "pixels", x=strings(file)) for file in files]
        wait_for(lambda: pending(images, "pixels") == len(files))
    for file, answer in zip(files, answers, strict=True):
        if file in bad:
            assert answer.exception().status() == "StatusCode.INVALID_ARGUMENT"
            assert bad[file] in answer.exception().message()
        else:
            assert_pixels(answer.result(), stretched(file))
    assert images.workers() == workers


def test_rest(images):
    result = images.http.infer("pixels", http_tensors(x=strings(*FILES)))
    assert_pixels(result.as_numpy("y"), stretched(*FILES))

    route = "/v2/models/colour/infer"
    assert call(images, route, BLUE).data == pytest.approx([0, 0, 1], abs=0.02)
    raw = call(images, route, BLUE, {LENGTH: "0"}).binary
    assert np.frombuffer(raw, np.float32) == pytest.approx([0, 0, 1], abs=0.02)
    (best,) = call(images, f"{route}?other=1&classification=1", BLUE).data
    assert best.endswith(":2:blue")
    assert "whole number" in call(images, f"{route}?classification=all", BLUE).error(400)
    assert "above 0" in call(images, f"{route}?classification=0", BLUE).error(400)
    assert "JPEG" in call(images, route, b"GIF89a").error(400)


def test_an_image_for_a_model_of_tensors_says_what_to_do(server):
    assert "--image-input" in call(server, "/v2/models/convnet/infer", BLUE).error(400)


def test_python_sdk(images, sdk):
    client = sdk(images.address)
    assert client.describe_model("pixels").inputs == [
        sennit.TensorSpec(name="x", dtype=np.dtype(object), shape=(None,))
    ]
    for single in [FILES[2], bytearray(FILES[2]), memoryview(FILES[2])]:
        assert_pixels(client.infer("pixels", x=single)["y"], stretched(FILES[2]))
    for several in [FILES, tuple(map(bytearray, FILES)), strings(*FILES)]:
        assert_pixels(client.infer("pixels", x=several)["y"], stretched(*FILES))
    for wrong in ["photo.jpg", [BLUE, "photo.jpg"]]:
        with pytest.raises(sennit.InvalidArgumentError, match=r"expected bytes.*'photo\.jpg'"):
            client.infer("pixels", x=wrong)


def test_commands(images, tmp_path):
    (tmp_path / "blue.jpg").write_bytes(BLUE)
    photo = ["--input", tmp_path / "blue.jpg"]
    assert "blue" in images.cli("infer", "colour", *photo, "--top", 1).stdout
    ran = harness.sennit("run", stored(images, "colour"), *photo, "--top", 1, "--verify")
    assert "blue" in ran.stdout
    figures = json.loads(images.cli("bench", "colour", *photo, "--seconds", 1, "--json").stdout)
    assert figures["succeeded"] > 0
    assert "--input x=FILE" in images.cli("bench", "colour", status=1).stderr
    assert "decodes" in images.cli("infer", "colour", *photo, "--mean", 1, status=1).stderr


STRING_INPUT = 'max_batch_size: 4 input { name: "x" data_type: TYPE_STRING dims: [1] %s }'
CONFIGURED = """
    response_cache { enable: true }
    model_warmup { name: "photo" batch_size: 2 inputs { key: "x" value {
        data_type: TYPE_STRING dims: [1] input_data_file: "blue.jpg" } } }
"""
ENSEMBLE = """
    platform: "ensemble"
    output { name: "y" data_type: TYPE_FP32 dims: [3] }
    ensemble_scheduling { step { model_name: "colour" model_version: -1
        input_map { key: "x" value: "x" } output_map { key: "y" value: "y" } } }
"""


def test_a_config_an_ensemble_and_a_remote_worker(images, serve, repository, remote_worker):
    networks.store(repository, "colour", stored(images, "colour").read_bytes())
    config = STRING_INPUT % "reshape { shape: [] }" + CONFIGURED
    (repository / "colour/config.pbtxt").write_text(config)
    (repository / "colour/warmup").mkdir()
    (repository / "colour/warmup/blue.jpg").write_bytes(BLUE)
    (repository / "outer/1").mkdir(parents=True)
    (repository / "outer/config.pbtxt").write_text(STRING_INPUT % "" + ENSEMBLE)
    server = serve(repository, "--remote-workers", remote_worker().address)

    for files in [FILES[:3], FILES[2:], FILES[:3]]:
        actual = server.infer("outer", x=strings(*files)[:, None])
        assert_pixels(actual * 255, stretched(*files).mean(axis=(1, 2)))
    assert runs(server, "colour") == 2
    assert np.argmax(call(server, "/v2/models/outer/infer", BLUE).data) == 2


def test_a_device_takes_over_after_decoding(serve, repository, tmp_path):
    server = serve(repository, "--backend", "opencl", "--workers", 1, env=POCL)
    deploy(server, tmp_path, identity([len(FILES), 3, *SIZE]), "--image-input")
    assert [part["backend"] for part in server.explain("m")["partitions"]] == ["cpu", "opencl"]
    actual = server.infer("m", x=strings(*FILES)).transpose(0, 2, 3, 1)
    assert_pixels(actual * 255, stretched(*FILES))
