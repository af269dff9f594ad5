"""The builder's output is standard ONNX, and .npy files are NumPy's."""

import subprocess

import networks
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import SENNIT, TIMEOUT, sennit


@pytest.mark.parametrize(
    "resave",
    [np.ascontiguousarray, np.asfortranarray, lambda array: array.astype(">f4")],
    ids=["plain", "fortran", "big-endian"],
)
def test_every_layer_agrees_with_onnx_runtime(tmp_path, resave):
    model = tmp_path / "model.onnx"
    subprocess.run([SENNIT.with_name("every_layer"), model], check=True, timeout=TIMEOUT)
    onnx.checker.check_model(model, full_check=True)

    image = np.random.default_rng(0).standard_normal((3, 3, 32, 32), np.float32)
    np.save(tmp_path / "image.npy", resave(image))
    sennit("run", model, "--input", tmp_path / "image.npy", "--output-dir", tmp_path)

    names = ["features", "output"]
    oracle = onnxruntime.InferenceSession(model).run(names, {"image": image})
    for name, expected in zip(names, oracle, strict=True):
        actual = np.load(tmp_path / f"{name}.npy")
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("program", "size", "parameters"),
    # The papers' counts, with batch normalisation's means and variances.
    [("alexnet", 227, 60_965_224), ("mobilenet_v1", 224, 4_253_864)],
)
def test_classic_network_agrees_with_onnx_runtime(tmp_path, program, size, parameters):
    model = tmp_path / "model.onnx"
    subprocess.run([SENNIT.with_name(program), model], check=True, timeout=TIMEOUT)
    assert 0 < model.stat().st_size - 4 * parameters < 50_000

    images = np.random.default_rng(0).standard_normal((2, 3, size, size), np.float32)
    images[1] = images[1] / 4 + 1
    np.save(tmp_path / "images.npy", images)
    engine = [SENNIT.with_name("engine_example"), model, tmp_path / "images.npy"]
    subprocess.run([*engine, tmp_path / "logits.npy"], check=True, timeout=TIMEOUT)

    (expected,) = onnxruntime.InferenceSession(model).run(["logits"], {"image": images})
    model.unlink()
    # The input must reach the output, or the comparison would be of biases alone.
    assert np.linalg.norm(expected[0] - expected[1]) > 0.02 * np.linalg.norm(expected)
    networks.assert_close(np.load(tmp_path / "logits.npy"), expected)
