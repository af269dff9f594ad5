"""The builder's output is standard ONNX, and .npy files are NumPy's."""

import subprocess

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
