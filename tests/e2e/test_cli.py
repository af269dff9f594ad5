"""The `sennit` commands that people type."""

import json
import re
import socket
from pathlib import Path

import networks
import numpy as np
import pytest
from harness import on_terminal, sennit
from onnx import helper, numpy_helper
from PIL import Image


@pytest.fixture(autouse=True)
def work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    def run_model(model, *flags, **options):
        (tmp_path / "model.onnx").write_bytes(model)
        return sennit("run", "model.onnx", "--output-dir", "out", *flags, **options)

    return run_model


@pytest.fixture
def picture():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8))


def test_infer_reads_npy_and_pb_by_name_or_position(server, tmp_path):
    np.save("k=v.npy", np.float32([10, 20]))
    (tmp_path / "b.pb").write_bytes(numpy_helper.from_array(np.float32([1, 2])).SerializeToString())
    for first, second in [("k=v.npy", "b.pb"), ("b=b.pb", "k=v.npy"), ("b.pb", "a=k=v.npy")]:
        server.cli("infer", "--input", first, "--input", second, "pair", "--output-dir", "out")
        assert np.load("out/difference.npy").tolist() == [9, 18]


def test_infer_prints_values_or_classes(server):
    np.save("x.npy", np.float32([[1, 4, 3, 2]]))
    assert server.cli("infer", "double", "--input", "x.npy").stdout == "y FP32 [1,4]\n  2 8 6 4\n"
    top = server.cli("infer", "double", "--input", "x.npy", "--top", 2).stdout
    assert top == "y FP32 [1,4]\n  8.0000  1  one\n  6.0000  2  deux é\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent", "--input", "x.npy"], "sennit models"),
        (["double"], "add --input x=FILE"),
        (["double", "--input", "z=x.npy"], "unknown input 'z': expected 'x'"),
        (["double", "--input", "x.npy", "--input", "x.npy"], "got 2 files"),
        (["double", "--input", "absent.npy"], "absent.npy"),
        (["double", "--input", "x.npy"], "expected type FP32, got FP64"),
        (["double", "--input", "x.npy", "--mean", "0.5"], "apply only to images"),
    ],
)
def test_infer_explains_mistakes(server, arguments, message):
    np.save("x.npy", np.ones((1, 4)))
    assert message in server.cli("infer", *arguments, status=1).stderr


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_files_as_numpy_writes_them(server, version, dtype, order):
    x = np.array([[1, 2, 3, 4], [5, 6, 7, 8.5]], dtype, order=order)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    [y] = json.loads(server.cli("infer", "double", "--input", "x.npy", "--json").stdout)["outputs"]
    assert y == {"name": "y", "datatype": "FP32", "shape": [2, 4], "data": list(2 * x.ravel())}


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((1, 4), np.int64), "expected type FP32, got INT64"),
        (np.ones((1, 4), np.complex64), "got dtype '<c8'"),
        (np.array([["a"]]), "got dtype '<U1'"),
        (np.array([None]), "got dtype '|O'"),
        (np.zeros(1, [("a", "f4")]), "structured"),
    ],
)
def test_npy_files_of_a_wrong_type(server, array, message):
    np.save("x.npy", array)
    assert message in server.cli("infer", "double", "--input", "x.npy", status=1).stderr


def test_json_gives_classes_or_files_in_place_of_data(server):
    np.save("x.npy", np.float32([[1, 4, 3, 2]]))
    flags = ["--input", "x.npy", "--json", "--top", 1, "--output-dir", 'o"ut']
    [y] = json.loads(server.cli("infer", "double", *flags).stdout)["outputs"]
    assert y["top"] == [[{"score": 8, "index": 1, "label": "one"}]]
    assert np.load(y["file"]).tolist() == [[2, 8, 6, 4]]
    assert "data" not in y


def test_deploy_shows_progress_on_a_terminal_only(serve, repository):
    server = serve(repository, "--workers", 1)
    Path("big.onnx").write_bytes(networks.scale(np.ones(1 << 19), shape=[1 << 19]))
    command = ["deploy", "big.onnx", "--name", "big", "--json", "--server", server.address]
    printed, screen = on_terminal(*command)
    assert json.loads(printed) == {"name": "big", "version": 1}
    assert re.findall(r"uploading: (\d+)%", screen) == ["0", "49", "99"]
    assert "loading the model" in screen
    assert screen.endswith(" \r")
    assert "\r" not in sennit(*command).stderr


def test_deploy_checks_labels(serve, repository):
    server = serve(repository, "--workers", 1)
    Path("m.onnx").write_bytes(networks.scale(2))

    def deploy(labels, status):
        Path("labels").write_bytes(labels)
        flags = ["--name", "m", "--labels", "labels"]
        return server.cli("deploy", "m.onnx", *flags, status=status).stderr

    assert deploy(b"a\nb\nc\nd\n", 0) == ""
    assert "labels, but" not in server.log
    assert "there are 3 labels" in deploy(b"a\nb\nc\n", 0)
    assert "there are 3 labels" in server.log
    assert "line 2 of labels is not UTF-8" in deploy("a\nété\nc\nd".encode("cp1252"), 1)
    assert "no labels" in deploy(b"", 1)


def test_a_stray_argument_shows_the_help():
    assert "Subcommands" in sennit("serv", status=2).stderr
    assert "--input" in sennit("infer", "m", "x.png", status=2).stderr


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", sennit("--help").stdout, re.MULTILINE)
    assert {"serve", "health", "tune"} <= set(commands)
    for command in commands:
        assert f"Example:\n  sennit {command} " in sennit(command, "--help").stdout


def test_listings(server):
    models = json.loads(server.cli("models", "--json").stdout)
    assert {"name": "double", "version": 1, "state": "ready", "reason": ""} in models
    assert re.search(r"^double +1 +ready$", server.cli("models").stdout, re.MULTILINE)
    assert [(w["id"], w["state"]) for w in server.workers()] == [(0, "ready"), (1, "ready")]
    assert server.cli("workers").stdout.split()[:4] == ["ID", "PID", "BACKEND", "STATE"]


def test_no_server():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = sennit("models", "--server", f"127.0.0.1:{unused.getsockname()[1]}", status=3)
    assert "sennit serve" in result.stderr


@pytest.mark.parametrize("form", ["http://{}", "grpc://{}", "{}/v2", "127.0.0.1", "127.0.0.1:grpc"])
def test_a_malformed_address_is_a_wrong_flag(server, form):
    result = sennit("models", "--server", form.format(server.address), status=2)
    assert "HOST:PORT" in result.stderr


def test_usage_errors():
    assert "serve" in sennit(status=2).stderr
    assert "--model-repository" in sennit("serve", status=2).stderr
    result = sennit("serve", "--model-repository", ".", "--partitions", "0", status=2)
    assert "--partitions" in result.stderr
    assert "absent" in sennit("serve", "--model-repository", "absent", status=1).stderr


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_run_matches_onnx_runtime(run, backend):
    x, y = networks.convnet_case(0, batch=2)
    np.save("x.npy", np.asfortranarray(x))
    run(networks.convnet(), "--input", "x.npy", "--backend", backend)
    networks.assert_close(np.load("out/y.npy"), y)


def test_run_makes_up_the_same_inputs_each_time(run):
    outputs = []
    for _ in range(2):
        run(networks.identity(["batch", "length"]))
        outputs.append(np.load("out/y.npy"))
    assert outputs[0].shape == (1, 128)
    assert outputs[0].std() > 0
    np.testing.assert_array_equal(*outputs)


def test_run_says_when_made_up_inputs_may_be_at_fault(run):
    node = helper.make_node("Add", ["x", "three"], ["y"])
    x, y = networks.port("x", ["batch", "n"]), networks.port("y", ["batch", 3])
    assert "try --input" in run(networks.model([node], [x], [y], three=[1, 2, 3]), status=1).stderr


def test_run_profiles_and_times(run):
    output = run(networks.convnet(), "--profile", "--repeat", 3, "--threads", 1).stdout
    assert "conv0+relu0" in output
    assert re.search(r"^median [\d.]+ ms .* 3 run.* 1 thread", output, re.MULTILINE)
    passes = re.search(r"--disable-pass.*\{(.*)\}", sennit("run", "--help").stdout)[1]
    assert "+" not in run(networks.convnet(), "--profile", "--disable-pass", passes).stdout


def test_run_prints_one_json_object(run):
    flags = ["--json", "--verify", "--profile", "--repeat", 3]
    report = json.loads(run(networks.convnet(), *flags).stdout)
    assert report["outputs"][0]["file"] == "out/y.npy"
    assert report["verified_within"] == 0.001
    timing = report["timing"]
    assert timing["runs"] == 3
    assert 0 < timing["min_ms"] <= timing["median_ms"] <= timing["max_ms"]
    assert any("conv0+relu0" in node["node"] and node["flops"] > 0 for node in report["profile"])


def test_run_writes_a_chrome_trace(run):
    run(networks.convnet(), "--trace", "trace.json", "--repeat", 2)
    events = json.loads(Path("trace.json").read_text())
    convolutions = [event for event in events if "conv0+relu0" in event["name"]]
    assert len([event for event in convolutions if "Conv" in event["cat"]]) == 2
    assert all(event["ph"] == "X" and event["dur"] > 0 for event in convolutions)
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_output_names_cannot_leave_the_folder(run, tmp_path):
    run(networks.identity([1], output="../up"))
    assert [str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*.npy")] == ["out/_.._up.npy"]


@pytest.mark.parametrize(
    ("shape", "mode", "size", "axes"),
    [
        (["n", 3, 12, 20], "RGB", (20, 12), (2, 0, 1)),
        ([1, 64, 70, 3], "RGB", (70, 64), (0, 1, 2)),
        ([3, "h", "w"], "RGB", (50, 30), (2, 0, 1)),
        (["n", 1, 28, 28], "L", (28, 28), (0, 1)),
    ],
)
@pytest.mark.parametrize("file", ["image.png", "image.jpg"])
def test_images_are_resized_as_pillow_does(run, picture, *, shape, mode, size, axes, file):
    picture.save(file)
    run(networks.identity(shape), "--input", file)
    expected = np.asarray(Image.open(file).convert(mode).resize(size, Image.Resampling.BILINEAR))
    # Pillow rounds to 8 bits after each of its three steps.
    np.testing.assert_allclose(
        np.load("out/y.npy").squeeze() * 255, expected.transpose(axes), atol=1.5
    )


@pytest.mark.parametrize("mode", ["RGBA", "P", "L", "LA", "1"])
def test_png_variants(run, picture, mode):
    picture.putalpha(100)
    picture.convert(mode).save("image.png")
    run(networks.identity([30, 50, 3], "uint8"), "--input", "image.png")
    np.testing.assert_array_equal(
        np.load("out/y.npy"), np.asarray(Image.open("image.png").convert("RGBA"))[..., :3]
    )


def test_an_image_is_not_a_batch_of_vectors(run, picture):
    picture.save("image.png")
    result = run(networks.identity(["batch", 784]), "--input", "image.png", status=1)
    assert "use a .npy file" in result.stderr


def test_image_normalisation(run, picture):
    picture.save("image.png")
    model = networks.identity([30, 50, 3])
    run(model, "--input", "image.png", "--mean", "0.1,0.2,0.3", "--deviation", "0.5")
    expected = (np.asarray(picture) / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(np.load("out/y.npy"), expected, atol=1e-6)
    assert "3 channel" in run(model, "--input", "image.png", "--mean", "1,2", status=1).stderr


@pytest.mark.parametrize("name", ["image.png", "image.jpg"])
def test_cut_images_are_refused(run, picture, tmp_path, name):
    file = tmp_path / name
    picture.save(file)
    file.write_bytes(file.read_bytes()[:1000])
    assert name in run(networks.identity([30, 50, 3]), "--input", name, status=1).stderr


def test_verify(run):
    assert "verified" in run(networks.convnet(), "--verify").stdout


def test_verify_fails_and_names_the_node(run):
    # Step by step, the offset rounds the product away. Folded into the bias, it cancels.
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["product"], "conv"),
        helper.make_node("Add", ["product", "up"], ["raised"], "raise"),
        helper.make_node("Add", ["raised", "down"], ["y"], "lower"),
    ]
    x, y = (networks.port(name, [1, 1, 4, 4]) for name in "xy")
    model = networks.model(nodes, [x], [y], w=np.ones((1, 1, 1, 1)), up=1e9, down=-1e9)
    result = run(model, "--verify", status=1)
    assert "conv+raise+lower" in result.stderr
    assert "verified" not in result.stdout
    assert "verified" in run(model, "--verify", "--disable-pass", "fold_channel_arithmetic").stdout
