"""An installed Sennit, and a project outside the checkout that uses it."""

import shutil
import subprocess

import networks
import numpy as np
import onnxruntime
from harness import ROOT


def run(*command, timeout=600, status=0, **options):
    result = subprocess.run(
        [*map(str, command)],
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def install(build, folder):
    """Gives the prefix, which has been moved since it was installed."""
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def configure(project, prefix, *options, status=0):
    arguments = ["-S", project, "-B", project / "build", "-G", "Ninja", *options]
    return run("cmake", *arguments, f"-DCMAKE_PREFIX_PATH={prefix}", status=status)


def build_examples(prefix, folder, *options):
    """Gives the folder of the programs."""
    project = shutil.copytree(ROOT / "examples/cpp", folder / "project")
    configure(project, prefix, *options)
    run("cmake", "--build", project / "build")
    return project / "build"


def check_engine_example(programs, model, folder):
    """`model` is the bundled LeNet."""
    images = np.random.default_rng(0).random((3, 1, 28, 28), np.float32)
    np.save(folder / "images.npy", images)
    result = run(programs / "engine_example", model, folder / "images.npy", folder / "scores.npy")
    assert result.stdout == "probabilities: FP32 [3,10]\n"
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"image": images})
    networks.assert_close(np.load(folder / "scores.npy"), expected)
