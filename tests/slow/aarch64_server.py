"""The cross-built server under QEMU. `.ci/aarch64-server` builds it and runs this."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from harness import ROOT, TIMEOUT
from test_accuracy import read_test_set

BUILD = ROOT / "build/ci/aarch64-server"
PROGRAM = ["qemu-aarch64", BUILD / "bin/sennit"]
LENET = BUILD / "models/lenet/1/model.onnx"


@pytest.fixture(params=["max", "cortex-a53"])
def emulator(request):
    """QEMU's settings, as variables, which the server's children inherit."""
    return {
        "QEMU_CPU": request.param,
        "QEMU_LD_PREFIX": os.environ["SENNIT_SYSROOT"],
        "QEMU_SET_ENV": f"LD_PRELOAD={BUILD / 'tests/libspawn_through_qemu.so'}",
    }


def test_lenet_is_served_and_outlives_its_worker(serve, emulator):
    server = serve(BUILD / "models", "--workers", 1, program=[*PROGRAM, "serve"], env=emulator)
    images = read_test_set(Path("/usr/share/datasets/fashion-mnist"))[0][:100]
    [expected] = onnxruntime.InferenceSession(LENET).run(None, {"image": images})
    for _ in range(2):
        scores = server.infer("lenet", "probabilities", image=images)
        np.testing.assert_allclose(scores, expected, atol=1e-5)
        [worker] = json.loads(emulate(emulator, "workers", "--json", "--server", server.address))
        assert worker["backend"] == "cpu"
        os.kill(worker["pid"], signal.SIGKILL)
    assert server.http.is_server_live()


def test_the_kernels_are_neon(emulator):
    profile = json.loads(emulate(emulator, "run", LENET, "--profile", "--json"))["profile"]
    kernels = [node["kernel"] for node in profile if "Conv" in node["operator"]]
    assert kernels
    assert all("neon" in kernel for kernel in kernels)


def emulate(emulator, *arguments):
    return subprocess.check_output(
        [*PROGRAM, *arguments], env=os.environ | emulator, timeout=TIMEOUT
    )
